// The vector types that the parameters choose, and arithmetic on them. Complex vectors are structs, so every
// operation is spelt out for each lane.
#ifndef GEMM_VECTORS_H
#define GEMM_VECTORS_H

#include "parameters.h"
#include "precision.h"

#if VECTOR_M == 1
typedef real realM;
#elif VECTOR_M == 2
typedef real2 realM;
#elif VECTOR_M == 4
typedef real4 realM;
#elif VECTOR_M == 8
typedef real8 realM;
#elif VECTOR_M == 16
typedef real16 realM;
#endif

#if VECTOR_N == 1
typedef real realN;
#elif VECTOR_N == 2
typedef real2 realN;
#elif VECTOR_N == 4
typedef real4 realN;
#elif VECTOR_N == 8
typedef real8 realN;
#elif VECTOR_N == 16
typedef real16 realN;
#endif

HELPER realM zero_vector(void) {
  realM result;
#if VECTOR_M == 1
  SET_ZERO(result);
#elif VECTOR_M == 2
  SET_ZERO(result.x);
  SET_ZERO(result.y);
#elif VECTOR_M == 4
  SET_ZERO(result.x);
  SET_ZERO(result.y);
  SET_ZERO(result.z);
  SET_ZERO(result.w);
#elif VECTOR_M == 8
  SET_ZERO(result.s0);
  SET_ZERO(result.s1);
  SET_ZERO(result.s2);
  SET_ZERO(result.s3);
  SET_ZERO(result.s4);
  SET_ZERO(result.s5);
  SET_ZERO(result.s6);
  SET_ZERO(result.s7);
#elif VECTOR_M == 16
  SET_ZERO(result.s0);
  SET_ZERO(result.s1);
  SET_ZERO(result.s2);
  SET_ZERO(result.s3);
  SET_ZERO(result.s4);
  SET_ZERO(result.s5);
  SET_ZERO(result.s6);
  SET_ZERO(result.s7);
  SET_ZERO(result.s8);
  SET_ZERO(result.s9);
  SET_ZERO(result.sA);
  SET_ZERO(result.sB);
  SET_ZERO(result.sC);
  SET_ZERO(result.sD);
  SET_ZERO(result.sE);
  SET_ZERO(result.sF);
#endif
  return result;
}

// sum + column * factor
HELPER realM add_scaled(realM sum, const realM column, const real factor) {
#if VECTOR_M == 1
  MULTIPLY_ADD(sum, column, factor);
#elif VECTOR_M == 2
  MULTIPLY_ADD(sum.x, column.x, factor);
  MULTIPLY_ADD(sum.y, column.y, factor);
#elif VECTOR_M == 4
  MULTIPLY_ADD(sum.x, column.x, factor);
  MULTIPLY_ADD(sum.y, column.y, factor);
  MULTIPLY_ADD(sum.z, column.z, factor);
  MULTIPLY_ADD(sum.w, column.w, factor);
#elif VECTOR_M == 8
  MULTIPLY_ADD(sum.s0, column.s0, factor);
  MULTIPLY_ADD(sum.s1, column.s1, factor);
  MULTIPLY_ADD(sum.s2, column.s2, factor);
  MULTIPLY_ADD(sum.s3, column.s3, factor);
  MULTIPLY_ADD(sum.s4, column.s4, factor);
  MULTIPLY_ADD(sum.s5, column.s5, factor);
  MULTIPLY_ADD(sum.s6, column.s6, factor);
  MULTIPLY_ADD(sum.s7, column.s7, factor);
#elif VECTOR_M == 16
  MULTIPLY_ADD(sum.s0, column.s0, factor);
  MULTIPLY_ADD(sum.s1, column.s1, factor);
  MULTIPLY_ADD(sum.s2, column.s2, factor);
  MULTIPLY_ADD(sum.s3, column.s3, factor);
  MULTIPLY_ADD(sum.s4, column.s4, factor);
  MULTIPLY_ADD(sum.s5, column.s5, factor);
  MULTIPLY_ADD(sum.s6, column.s6, factor);
  MULTIPLY_ADD(sum.s7, column.s7, factor);
  MULTIPLY_ADD(sum.s8, column.s8, factor);
  MULTIPLY_ADD(sum.s9, column.s9, factor);
  MULTIPLY_ADD(sum.sA, column.sA, factor);
  MULTIPLY_ADD(sum.sB, column.sB, factor);
  MULTIPLY_ADD(sum.sC, column.sC, factor);
  MULTIPLY_ADD(sum.sD, column.sD, factor);
  MULTIPLY_ADD(sum.sE, column.sE, factor);
  MULTIPLY_ADD(sum.sF, column.sF, factor);
#endif
  return sum;
}

// alpha * product
HELPER realM scaled(const real alpha, const realM product) {
  realM result;
#if VECTOR_M == 1
  MULTIPLY(result, alpha, product);
#elif VECTOR_M == 2
  MULTIPLY(result.x, alpha, product.x);
  MULTIPLY(result.y, alpha, product.y);
#elif VECTOR_M == 4
  MULTIPLY(result.x, alpha, product.x);
  MULTIPLY(result.y, alpha, product.y);
  MULTIPLY(result.z, alpha, product.z);
  MULTIPLY(result.w, alpha, product.w);
#elif VECTOR_M == 8
  MULTIPLY(result.s0, alpha, product.s0);
  MULTIPLY(result.s1, alpha, product.s1);
  MULTIPLY(result.s2, alpha, product.s2);
  MULTIPLY(result.s3, alpha, product.s3);
  MULTIPLY(result.s4, alpha, product.s4);
  MULTIPLY(result.s5, alpha, product.s5);
  MULTIPLY(result.s6, alpha, product.s6);
  MULTIPLY(result.s7, alpha, product.s7);
#elif VECTOR_M == 16
  MULTIPLY(result.s0, alpha, product.s0);
  MULTIPLY(result.s1, alpha, product.s1);
  MULTIPLY(result.s2, alpha, product.s2);
  MULTIPLY(result.s3, alpha, product.s3);
  MULTIPLY(result.s4, alpha, product.s4);
  MULTIPLY(result.s5, alpha, product.s5);
  MULTIPLY(result.s6, alpha, product.s6);
  MULTIPLY(result.s7, alpha, product.s7);
  MULTIPLY(result.s8, alpha, product.s8);
  MULTIPLY(result.s9, alpha, product.s9);
  MULTIPLY(result.sA, alpha, product.sA);
  MULTIPLY(result.sB, alpha, product.sB);
  MULTIPLY(result.sC, alpha, product.sC);
  MULTIPLY(result.sD, alpha, product.sD);
  MULTIPLY(result.sE, alpha, product.sE);
  MULTIPLY(result.sF, alpha, product.sF);
#endif
  return result;
}

// alpha * product + beta * old
HELPER realM combined(const real alpha, const realM product, const real beta, const realM old) {
  realM result;
#if VECTOR_M == 1
  COMBINE(result, alpha, product, beta, old);
#elif VECTOR_M == 2
  COMBINE(result.x, alpha, product.x, beta, old.x);
  COMBINE(result.y, alpha, product.y, beta, old.y);
#elif VECTOR_M == 4
  COMBINE(result.x, alpha, product.x, beta, old.x);
  COMBINE(result.y, alpha, product.y, beta, old.y);
  COMBINE(result.z, alpha, product.z, beta, old.z);
  COMBINE(result.w, alpha, product.w, beta, old.w);
#elif VECTOR_M == 8
  COMBINE(result.s0, alpha, product.s0, beta, old.s0);
  COMBINE(result.s1, alpha, product.s1, beta, old.s1);
  COMBINE(result.s2, alpha, product.s2, beta, old.s2);
  COMBINE(result.s3, alpha, product.s3, beta, old.s3);
  COMBINE(result.s4, alpha, product.s4, beta, old.s4);
  COMBINE(result.s5, alpha, product.s5, beta, old.s5);
  COMBINE(result.s6, alpha, product.s6, beta, old.s6);
  COMBINE(result.s7, alpha, product.s7, beta, old.s7);
#elif VECTOR_M == 16
  COMBINE(result.s0, alpha, product.s0, beta, old.s0);
  COMBINE(result.s1, alpha, product.s1, beta, old.s1);
  COMBINE(result.s2, alpha, product.s2, beta, old.s2);
  COMBINE(result.s3, alpha, product.s3, beta, old.s3);
  COMBINE(result.s4, alpha, product.s4, beta, old.s4);
  COMBINE(result.s5, alpha, product.s5, beta, old.s5);
  COMBINE(result.s6, alpha, product.s6, beta, old.s6);
  COMBINE(result.s7, alpha, product.s7, beta, old.s7);
  COMBINE(result.s8, alpha, product.s8, beta, old.s8);
  COMBINE(result.s9, alpha, product.s9, beta, old.s9);
  COMBINE(result.sA, alpha, product.sA, beta, old.sA);
  COMBINE(result.sB, alpha, product.sB, beta, old.sB);
  COMBINE(result.sC, alpha, product.sC, beta, old.sC);
  COMBINE(result.sD, alpha, product.sD, beta, old.sD);
  COMBINE(result.sE, alpha, product.sE, beta, old.sE);
  COMBINE(result.sF, alpha, product.sF, beta, old.sF);
#endif
  return result;
}

#if IS_COMPLEX && defined(CONJUGATE_A)
HELPER realM conjugated_m(realM vector) {
#if VECTOR_M == 1
  CONJUGATE(vector);
#elif VECTOR_M == 2
  CONJUGATE(vector.x);
  CONJUGATE(vector.y);
#elif VECTOR_M == 4
  CONJUGATE(vector.x);
  CONJUGATE(vector.y);
  CONJUGATE(vector.z);
  CONJUGATE(vector.w);
#elif VECTOR_M == 8
  CONJUGATE(vector.s0);
  CONJUGATE(vector.s1);
  CONJUGATE(vector.s2);
  CONJUGATE(vector.s3);
  CONJUGATE(vector.s4);
  CONJUGATE(vector.s5);
  CONJUGATE(vector.s6);
  CONJUGATE(vector.s7);
#elif VECTOR_M == 16
  CONJUGATE(vector.s0);
  CONJUGATE(vector.s1);
  CONJUGATE(vector.s2);
  CONJUGATE(vector.s3);
  CONJUGATE(vector.s4);
  CONJUGATE(vector.s5);
  CONJUGATE(vector.s6);
  CONJUGATE(vector.s7);
  CONJUGATE(vector.s8);
  CONJUGATE(vector.s9);
  CONJUGATE(vector.sA);
  CONJUGATE(vector.sB);
  CONJUGATE(vector.sC);
  CONJUGATE(vector.sD);
  CONJUGATE(vector.sE);
  CONJUGATE(vector.sF);
#endif
  return vector;
}
#else
#define conjugated_m(vector) (vector)
#endif

#if IS_COMPLEX && defined(CONJUGATE_B)
HELPER realN conjugated_n(realN vector) {
#if VECTOR_N == 1
  CONJUGATE(vector);
#elif VECTOR_N == 2
  CONJUGATE(vector.x);
  CONJUGATE(vector.y);
#elif VECTOR_N == 4
  CONJUGATE(vector.x);
  CONJUGATE(vector.y);
  CONJUGATE(vector.z);
  CONJUGATE(vector.w);
#elif VECTOR_N == 8
  CONJUGATE(vector.s0);
  CONJUGATE(vector.s1);
  CONJUGATE(vector.s2);
  CONJUGATE(vector.s3);
  CONJUGATE(vector.s4);
  CONJUGATE(vector.s5);
  CONJUGATE(vector.s6);
  CONJUGATE(vector.s7);
#elif VECTOR_N == 16
  CONJUGATE(vector.s0);
  CONJUGATE(vector.s1);
  CONJUGATE(vector.s2);
  CONJUGATE(vector.s3);
  CONJUGATE(vector.s4);
  CONJUGATE(vector.s5);
  CONJUGATE(vector.s6);
  CONJUGATE(vector.s7);
  CONJUGATE(vector.s8);
  CONJUGATE(vector.s9);
  CONJUGATE(vector.sA);
  CONJUGATE(vector.sB);
  CONJUGATE(vector.sC);
  CONJUGATE(vector.sD);
  CONJUGATE(vector.sE);
  CONJUGATE(vector.sF);
#endif
  return vector;
}
#else
#define conjugated_n(vector) (vector)
#endif

#endif
