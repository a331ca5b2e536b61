/* The references that the application holds, by handle. */
#include "faulty.h"

#include <search.h>

static void *entries;
static char misuse[256];

static int compare(const void *a, const void *b) {
  const char *x = ((const entry *)a)->handle;
  const char *y = ((const entry *)b)->handle;
  return (x > y) - (x < y);
}

entry *references_find(const void *handle) {
  entry **found = tfind(&(entry){.handle = handle}, &entries, compare);
  return found ? *found : NULL;
}

entry *references_add(const void *handle, const char *maker) {
  entry *held = references_find(handle);
  if (!held) {
    held = calloc(1, sizeof *held);
    *held = (entry){.handle = handle, .maker = maker};
    tsearch(held, &entries, compare);
  }
  held->references++;
  return held;
}

void references_drop(entry *held) {
  if (--held->references) return;
  tdelete(held, &entries, compare);
  free(held);
}

void references_blame(const char *call, const char *what) {
  if (!misuse[0]) snprintf(misuse, sizeof misuse, "%s was given %s", call, what);
}

static void count(const void *node, VISIT visit, void *L) {
  if (visit != leaf && visit != postorder) return;
  const entry *held = *(entry *const *)node;
  lua_getfield(L, -1, held->maker);
  lua_pushinteger(L, lua_tointeger(L, -1) + held->references);
  lua_setfield(L, -3, held->maker);
  lua_pop(L, 1);
}

/* faulty.held() -> the references held, by the call that made their objects. Stop the collector first. */
int references_held(lua_State *L) {
  lua_newtable(L);
  twalk_r(entries, count, L);
  return 1;
}

/* faulty.misuse() -> the first double release, use after release or malformed wait list, or nil */
int references_misuse(lua_State *L) {
  lua_pushstring(L, misuse[0] ? misuse : NULL);
  return 1;
}
