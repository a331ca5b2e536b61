#include "step.h"
kernel void work(global float *x) {
  float value = 0.1f + x[get_global_id(0)] / 2;
  HUNDRED(value = 3.7f * value * (1 - value);)
  x[get_global_id(0)] = value;
}
