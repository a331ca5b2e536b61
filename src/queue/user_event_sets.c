/* Sets of user events. Each command knows the set that it is behind, so that lucl can refuse a wait that would hang.
   An open user event can be completed only by the thread that would be waiting, and drivers hang on a failed one. */
#include "queue.h"

/* A set of one user event lists itself. A set never changes once made. */
struct lucl_user_events {
  size_t references, count;
  cl_int status; /* of a set of one */
  lucl_user_events *members[];
};

lucl_user_events *lucl_user_events_new(void) {
  lucl_user_events *single = malloc(sizeof *single + sizeof single);
  if (!single) return NULL;
  *single = (lucl_user_events){1, 1, CL_SUBMITTED};
  single->members[0] = single;
  return single;
}

void lucl_user_events_end(lucl_user_events *single, cl_int status) { single->status = status; }

cl_int lucl_user_events_status(const lucl_user_events *set) {
  cl_int status = CL_COMPLETE;
  for (size_t i = 0; set && i < set->count && status >= 0; i++)
    if (set->members[i]->status != CL_COMPLETE) status = set->members[i]->status;
  return status;
}

bool lucl_user_events_open(const lucl_user_events *set) {
  for (size_t i = 0; set && i < set->count; i++)
    if (set->members[i]->status > 0) return true;
  return false;
}

void lucl_user_events_drop(lucl_user_events *set) {
  if (!set || --set->references) return;
  for (size_t i = 0; i < set->count; i++)
    if (set->members[i] != set && --set->members[i]->references == 0) free(set->members[i]);
  free(set);
}

static bool contains(const lucl_user_events *set, const lucl_user_events *single) {
  for (size_t i = 0; i < set->count; i++)
    if (set->members[i] == single) return true;
  return false;
}

void lucl_depend_on(lua_State *L, lucl_user_events **set, lucl_user_events *more) {
  lucl_user_events *old = *set;
  if (old == more || lucl_user_events_status(more) == CL_COMPLETE) return;
  if (lucl_user_events_status(old) == CL_COMPLETE) {
    more->references++;
    *set = more;
    lucl_user_events_drop(old);
    return;
  }
  lucl_user_events *both = malloc(sizeof *both + (old->count + more->count) * sizeof both);
  if (!both) lucl_error(L, "not enough memory");
  *both = (lucl_user_events){1, 0, CL_COMPLETE};
  for (size_t i = 0; i < old->count + more->count; i++) {
    lucl_user_events *single = i < old->count ? old->members[i] : more->members[i - old->count];
    if (single->status == CL_COMPLETE || (i >= old->count && contains(old, single))) continue;
    single->references++;
    both->members[both->count++] = single;
  }
  *set = both;
  lucl_user_events_drop(old);
}
