#include "sweep.h"

void lucl_open_sweep(lua_State *L) {
  lucl_open_digest(L);
  lucl_open_hold(L);
  lucl_open_store(L);
  lucl_open_process(L);
}
