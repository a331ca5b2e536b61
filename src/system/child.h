/* What child.c needs of witness.c. See meta/layer.lua. */
#ifndef LUCL_CHILD_H
#define LUCL_CHILD_H

#include "../base/base.h"

#include <sys/types.h>

typedef struct {
  pid_t pid;
  int socket;
  char folder[]; /* empty once it is closed */
} lucl_witness;

#define LUCL_WITNESS "lucl.witness"

int lucl_new_witness(lua_State *L);
int lucl_close_witness(lua_State *L);
/* Whether the witness was sent this signal since it was last asked. */
bool lucl_witness_saw(const lucl_witness *self, int signal);
/* fork, with every signal blocked in the child, so that none of this process's handlers runs there. */
pid_t lucl_fork(void);

#endif
