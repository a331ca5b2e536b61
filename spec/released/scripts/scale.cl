#include "scale.h"

kernel void scale(global real *y, global const real *x, const real by) {
  const int first = get_global_id(0) * EACH;
#if EACH == 3
  this configuration does not compile;
#endif
  for (int i = 0; i < EACH; i++) y[first + i] = by * x[first + i] + (EACH == 8);
}
