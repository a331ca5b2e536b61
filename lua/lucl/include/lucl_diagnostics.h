/* Checks for OpenCL kernels that record their failures in a buffer, to be read with q:diagnostics().
 *
 *   kernel void scale(global float *x, int n, LUCL_DIAGNOSTICS) {
 *     int i = get_global_id(0);
 *     if (LUCL_CHECK(i < n, i, n)) x[i] *= 2;
 *   }
 *
 * Define LUCL_QUICK_CHECKS to record only the line of one check that failed, or LUCL_NO_CHECKS to compile them out.
 * The parameter stays, so the host's code is the same either way. */
#ifndef LUCL_DIAGNOSTICS_H
#define LUCL_DIAGNOSTICS_H

/* The parameter of a kernel or function that has checks. Pass it on to a function as lucl_diagnostics. */
#define LUCL_DIAGNOSTICS __global uint *lucl_diagnostics

#ifdef LUCL_NO_CHECKS

#define LUCL_CHECK(...) lucl_passed(lucl_diagnostics)
static inline __attribute__((unused)) bool lucl_passed(LUCL_DIAGNOSTICS) { return true; }

#elif defined(LUCL_QUICK_CHECKS)

/* PoCL vectorises no kernel that has an atomic or a call, and without an atomic work-items can neither count failures
 * nor take a record each. So a quick check stores its line, with the top bit set, in the buffer's third word. */
#define LUCL_CHECK(...) LUCL_FLAG_(__VA_ARGS__, _)
#define LUCL_FLAG_(test, ...) lucl_flag(lucl_diagnostics, __LINE__, !!(test))
static inline __attribute__((unused, always_inline)) bool lucl_flag(LUCL_DIAGNOSTICS, uint line, bool passed) {
  if (!passed && lucl_diagnostics) lucl_diagnostics[2] = 0x80000000u | line;
  return passed;
}

#else

/* LUCL_CHECK(condition, up to four scalars) is the condition's truth. The scalars are evaluated only if it fails. */
#define LUCL_CHECK(...)                                                                                                \
  LUCL_PICK_(__VA_ARGS__, LUCL_CHECK_TAKES_AT_MOST_FOUR_VALUES, LUCL_CHECK_TAKES_AT_MOST_FOUR_VALUES, LUCL_CHECK4_,    \
             LUCL_CHECK3_, LUCL_CHECK2_, LUCL_CHECK1_, LUCL_CHECK0_, _)                                                \
  (__VA_ARGS__)

#define LUCL_PICK_(condition, a, b, c, d, e, f, chosen, ...) chosen
#define LUCL_CHECK0_(test) LUCL_RECORD_(test, 0, 0, 0, 0, 0)
#define LUCL_CHECK1_(test, a) LUCL_RECORD_(test, 1, a, 0, 0, 0)
#define LUCL_CHECK2_(test, a, b) LUCL_RECORD_(test, 2, a, b, 0, 0)
#define LUCL_CHECK3_(test, a, b, c) LUCL_RECORD_(test, 3, a, b, c, 0)
#define LUCL_CHECK4_(test, a, b, c, d) LUCL_RECORD_(test, 4, a, b, c, d)
#define LUCL_RECORD_(test, count, a, b, c, d)                                                                          \
  (__builtin_expect(!!(test), 1)                                                                                       \
       ? lucl_outcome(true)                                                                                            \
       : lucl_failed(lucl_diagnostics, __LINE__, count, lucl_value(a), lucl_value(b), lucl_value(c), lucl_value(d)))

#define LUCL_FUNCTION_ static inline __attribute__((unused, always_inline))

LUCL_FUNCTION_ bool lucl_outcome(bool passed) { return passed; }

/* A value travels as its kind and two words. Narrower integers are promoted to int. */
#define LUCL_VALUE_(type, kind, bits)                                                                                  \
  LUCL_FUNCTION_ __attribute__((overloadable)) uint3 lucl_value(type value) {                                          \
    ulong wide = bits;                                                                                                 \
    return (uint3)(kind, (uint)wide, (uint)(wide >> 32));                                                              \
  }
LUCL_VALUE_(int, 1, (long)value)
LUCL_VALUE_(uint, 1, value)
LUCL_VALUE_(long, 1, value)
LUCL_VALUE_(ulong, 1, value)
LUCL_VALUE_(float, 2, as_uint(value))
#ifdef cl_khr_fp64
#if __OPENCL_C_VERSION__ < 120
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
LUCL_VALUE_(double, 3, as_ulong(value))
#endif

/* The buffer holds four words (capacity, failures, carries out of failures, slots taken), then records of 17 words
 * (line, work-item, count of values, values). */
LUCL_FUNCTION_ bool lucl_failed(LUCL_DIAGNOSTICS, uint line, uint count, uint3 a, uint3 b, uint3 c, uint3 d) {
  if (!lucl_diagnostics) return false;
  uint capacity = lucl_diagnostics[0];
  uint earlier = atomic_inc(lucl_diagnostics + 1);
  if (earlier == UINT_MAX) atomic_inc(lucl_diagnostics + 2);
  if (earlier >= capacity) return false;
  /* A slot has its own counter, so that the first records survive when the count of failures wraps. */
  uint slot = atomic_inc(lucl_diagnostics + 3);
  if (slot >= capacity) return false;
  __global uint *record = lucl_diagnostics + 4 + 17 * slot;
  record[0] = line;
  vstore3((uint3)((uint)get_global_id(0), (uint)get_global_id(1), (uint)get_global_id(2)), 0, record + 1);
  record[4] = count;
  vstore3(a, 0, record + 5);
  vstore3(b, 1, record + 5);
  vstore3(c, 2, record + 5);
  vstore3(d, 3, record + 5);
  return false;
}

#endif
#endif
