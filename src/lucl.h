/* The whole internal interface of lucl.core. */
#ifndef LUCL_H
#define LUCL_H

#include "base.h"
#include "commands.h"
#include "data.h"
#include "kernels.h"

/* Each adds its part to the module's table, which is on top of the stack. */
// clang-format off
#define LUCL_PARTS(PART) \
  PART(state) PART(errors) PART(text) PART(options) PART(objects) PART(pressure) PART(types) PART(array) \
  PART(array_table) PART(array_fill) PART(array_reduce) PART(allclose) PART(platform) PART(device) PART(context) \
  PART(queue) PART(event) PART(user_event) PART(handlers) PART(command) PART(buffer) PART(pinned) PART(transfer) \
  PART(program) PART(kernel) PART(wrappers) PART(launch) PART(exec) PART(memory) PART(measure) PART(sweep) \
  PART(search)
// clang-format on
#define LUCL_DECLARE_PART(name) void lucl_open_##name(lua_State *L);
LUCL_PARTS(LUCL_DECLARE_PART)

#endif
