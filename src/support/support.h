/* Hot loops and system calls for the upper Lua layers. */
#ifndef LUCL_SUPPORT_H
#define LUCL_SUPPORT_H

#include "../queue/queue.h"

/* The most parameters that a search space may have. */
enum { LUCL_MAX_PARAMETERS = 256 };

#endif
