/* Sets of user events. A wait behind one that is open could never end, since only the waiting thread can complete
   it, and drivers hang on one that has failed. So each command knows which it depends on. */
#include "queue.h"

/* A single gate lists itself. A set never changes once made. */
struct lucl_gates {
  size_t references, count;
  cl_int status; /* of a single gate */
  lucl_gates *members[];
};

lucl_gates *lucl_gates_new(void) {
  lucl_gates *gate = malloc(sizeof *gate + sizeof gate);
  if (!gate) return NULL;
  *gate = (lucl_gates){1, 1, CL_SUBMITTED};
  gate->members[0] = gate;
  return gate;
}

void lucl_gates_set(lucl_gates *gate, cl_int status) { gate->status = status; }

cl_int lucl_gates_status(const lucl_gates *gates) {
  cl_int status = CL_COMPLETE;
  for (size_t i = 0; gates && i < gates->count && status >= 0; i++)
    if (gates->members[i]->status != CL_COMPLETE) status = gates->members[i]->status;
  return status;
}

bool lucl_gates_open(const lucl_gates *gates) {
  for (size_t i = 0; gates && i < gates->count; i++)
    if (gates->members[i]->status > 0) return true;
  return false;
}

void lucl_gates_drop(lucl_gates *gates) {
  if (!gates || --gates->references) return;
  for (size_t i = 0; i < gates->count; i++)
    if (gates->members[i] != gates && --gates->members[i]->references == 0) free(gates->members[i]);
  free(gates);
}

static bool contains(const lucl_gates *gates, const lucl_gates *gate) {
  for (size_t i = 0; i < gates->count; i++)
    if (gates->members[i] == gate) return true;
  return false;
}

bool lucl_gates_join(lucl_gates **gates, lucl_gates *more) {
  lucl_gates *old = *gates;
  if (old == more || lucl_gates_status(more) == CL_COMPLETE) return true;
  if (lucl_gates_status(old) == CL_COMPLETE) {
    more->references++;
    *gates = more;
    return lucl_gates_drop(old), true;
  }
  lucl_gates *both = malloc(sizeof *both + (old->count + more->count) * sizeof both);
  if (!both) return false;
  *both = (lucl_gates){1, 0, CL_COMPLETE};
  for (size_t i = 0; i < old->count + more->count; i++) {
    lucl_gates *gate = i < old->count ? old->members[i] : more->members[i - old->count];
    if (gate->status == CL_COMPLETE || (i >= old->count && contains(old, gate))) continue;
    gate->references++;
    both->members[both->count++] = gate;
  }
  *gates = both;
  return lucl_gates_drop(old), true;
}
