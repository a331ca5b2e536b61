// The element type and its arithmetic. PRECISION is 16, 32 or 64 for real numbers, and 3232 or 6464 for complex ones.
#ifndef GEMM_PRECISION_H
#define GEMM_PRECISION_H

#ifndef PRECISION
#define PRECISION 32
#endif

// A kernel cannot take a half by value, so scalars arrive as `real_argument`. There are no vectors of complex
// numbers, so structs with the same members stand in for them.
#if PRECISION == 16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half real;
typedef half2 real2;
typedef half4 real4;
typedef half8 real8;
typedef half16 real16;
typedef float real_argument;
#define REAL_ZERO 0
#define REAL_ONE 1

#elif PRECISION == 32
typedef float real;
typedef float2 real2;
typedef float4 real4;
typedef float8 real8;
typedef float16 real16;
typedef float real_argument;
#define REAL_ZERO 0.0f
#define REAL_ONE 1.0f

#elif PRECISION == 64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double2 real2;
typedef double4 real4;
typedef double8 real8;
typedef double16 real16;
typedef double real_argument;
#define REAL_ZERO 0.0
#define REAL_ONE 1.0

#elif PRECISION == 3232
typedef float2 real;
typedef struct {
  real x, y;
} real2;
typedef struct {
  real x, y, z, w;
} real4;
typedef struct {
  real s0, s1, s2, s3, s4, s5, s6, s7;
} real8;
typedef struct {
  real s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, sA, sB, sC, sD, sE, sF;
} real16;
typedef float2 real_argument;
#define REAL_ZERO 0.0f
#define REAL_ONE 1.0f
#define IS_COMPLEX 1

#elif PRECISION == 6464
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double2 real;
typedef struct {
  real x, y;
} real2;
typedef struct {
  real x, y, z, w;
} real4;
typedef struct {
  real s0, s1, s2, s3, s4, s5, s6, s7;
} real8;
typedef struct {
  real s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, sA, sB, sC, sD, sE, sF;
} real16;
typedef double2 real_argument;
#define REAL_ZERO 0.0
#define REAL_ONE 1.0
#define IS_COMPLEX 1

#else
#error "PRECISION must be 16, 32, 64, 3232 or 6464"
#endif

#ifndef IS_COMPLEX
#define IS_COMPLEX 0
#endif

// mad() may round differently from a product and a sum, so it is used only where asked for.
#ifndef USE_MAD
#define USE_MAD 0
#endif

#if PRECISION == 16
#define FROM_ARGUMENT(value) ((half)(value))
#else
#define FROM_ARGUMENT(value) (value)
#endif

#if IS_COMPLEX

#define PRODUCT_RE(a, b) ((a).x * (b).x - (a).y * (b).y)
#define PRODUCT_IM(a, b) ((a).x * (b).y + (a).y * (b).x)
#define SET_ZERO(to) ((to) = (real)(REAL_ZERO, REAL_ZERO))
#define SET_ONE(to) ((to) = (real)(REAL_ONE, REAL_ZERO))
#define IS_ZERO(value) ((value).x == REAL_ZERO && (value).y == REAL_ZERO)
#define CONJUGATE(value) ((value).y = -(value).y)
#define DROP_IMAGINARY(value) ((value).y = REAL_ZERO)
#define MULTIPLY(to, a, b) ((to) = (real)(PRODUCT_RE(a, b), PRODUCT_IM(a, b)))
#define MULTIPLY_ADD(to, a, b) ((to) += (real)(PRODUCT_RE(a, b), PRODUCT_IM(a, b)))
#define COMBINE(to, alpha, u, beta, v)                                                                                 \
  ((to) = (real)(PRODUCT_RE(alpha, u) + PRODUCT_RE(beta, v), PRODUCT_IM(alpha, u) + PRODUCT_IM(beta, v)))

#else

#define SET_ZERO(to) ((to) = REAL_ZERO)
#define SET_ONE(to) ((to) = REAL_ONE)
#define IS_ZERO(value) ((value) == REAL_ZERO)
#define CONJUGATE(value)
#define DROP_IMAGINARY(value)
#define MULTIPLY(to, a, b) ((to) = (a) * (b))
#if USE_MAD
#define MULTIPLY_ADD(to, a, b) ((to) = mad((a), (b), (to)))
#else
#define MULTIPLY_ADD(to, a, b) ((to) += (a) * (b))
#endif
#define COMBINE(to, alpha, x, beta, y) ((to) = (alpha) * (x) + (beta) * (y))

#endif

// Some compilers refuse `inline`, and others leave a function out of line without it.
#ifndef USE_INLINE
#define USE_INLINE 0
#endif
#if USE_INLINE
#define HELPER static inline
#else
#define HELPER
#endif

#endif
