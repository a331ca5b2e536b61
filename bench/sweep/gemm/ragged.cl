// Kernels for small matrices of any size and alignment, where padding would cost more than the product. A routine
// that needs them defines WITH_RAGGED.
#include "vectors.h"

#ifdef WITH_RAGGED

// Elements `first` onwards of a row of `count`, with zeros past its end. The row need not be aligned.
HELPER realM gather_m(const __global real *restrict row, const int first, const int count) {
  realM result;
  real zero;
  SET_ZERO(zero);
#if VECTOR_M == 1
  result = first + 0 < count ? row[first + 0] : zero;
#elif VECTOR_M == 2
  result.x = first + 0 < count ? row[first + 0] : zero;
  result.y = first + 1 < count ? row[first + 1] : zero;
#elif VECTOR_M == 4
  result.x = first + 0 < count ? row[first + 0] : zero;
  result.y = first + 1 < count ? row[first + 1] : zero;
  result.z = first + 2 < count ? row[first + 2] : zero;
  result.w = first + 3 < count ? row[first + 3] : zero;
#elif VECTOR_M == 8
  result.s0 = first + 0 < count ? row[first + 0] : zero;
  result.s1 = first + 1 < count ? row[first + 1] : zero;
  result.s2 = first + 2 < count ? row[first + 2] : zero;
  result.s3 = first + 3 < count ? row[first + 3] : zero;
  result.s4 = first + 4 < count ? row[first + 4] : zero;
  result.s5 = first + 5 < count ? row[first + 5] : zero;
  result.s6 = first + 6 < count ? row[first + 6] : zero;
  result.s7 = first + 7 < count ? row[first + 7] : zero;
#elif VECTOR_M == 16
  result.s0 = first + 0 < count ? row[first + 0] : zero;
  result.s1 = first + 1 < count ? row[first + 1] : zero;
  result.s2 = first + 2 < count ? row[first + 2] : zero;
  result.s3 = first + 3 < count ? row[first + 3] : zero;
  result.s4 = first + 4 < count ? row[first + 4] : zero;
  result.s5 = first + 5 < count ? row[first + 5] : zero;
  result.s6 = first + 6 < count ? row[first + 6] : zero;
  result.s7 = first + 7 < count ? row[first + 7] : zero;
  result.s8 = first + 8 < count ? row[first + 8] : zero;
  result.s9 = first + 9 < count ? row[first + 9] : zero;
  result.sA = first + 10 < count ? row[first + 10] : zero;
  result.sB = first + 11 < count ? row[first + 11] : zero;
  result.sC = first + 12 < count ? row[first + 12] : zero;
  result.sD = first + 13 < count ? row[first + 13] : zero;
  result.sE = first + 14 < count ? row[first + 14] : zero;
  result.sF = first + 15 < count ? row[first + 15] : zero;
#endif
  return result;
}

// Elements `first` onwards of a row of `count`, with zeros past its end. The row need not be aligned.
HELPER realN gather_n(const __global real *restrict row, const int first, const int count) {
  realN result;
  real zero;
  SET_ZERO(zero);
#if VECTOR_N == 1
  result = first + 0 < count ? row[first + 0] : zero;
#elif VECTOR_N == 2
  result.x = first + 0 < count ? row[first + 0] : zero;
  result.y = first + 1 < count ? row[first + 1] : zero;
#elif VECTOR_N == 4
  result.x = first + 0 < count ? row[first + 0] : zero;
  result.y = first + 1 < count ? row[first + 1] : zero;
  result.z = first + 2 < count ? row[first + 2] : zero;
  result.w = first + 3 < count ? row[first + 3] : zero;
#elif VECTOR_N == 8
  result.s0 = first + 0 < count ? row[first + 0] : zero;
  result.s1 = first + 1 < count ? row[first + 1] : zero;
  result.s2 = first + 2 < count ? row[first + 2] : zero;
  result.s3 = first + 3 < count ? row[first + 3] : zero;
  result.s4 = first + 4 < count ? row[first + 4] : zero;
  result.s5 = first + 5 < count ? row[first + 5] : zero;
  result.s6 = first + 6 < count ? row[first + 6] : zero;
  result.s7 = first + 7 < count ? row[first + 7] : zero;
#elif VECTOR_N == 16
  result.s0 = first + 0 < count ? row[first + 0] : zero;
  result.s1 = first + 1 < count ? row[first + 1] : zero;
  result.s2 = first + 2 < count ? row[first + 2] : zero;
  result.s3 = first + 3 < count ? row[first + 3] : zero;
  result.s4 = first + 4 < count ? row[first + 4] : zero;
  result.s5 = first + 5 < count ? row[first + 5] : zero;
  result.s6 = first + 6 < count ? row[first + 6] : zero;
  result.s7 = first + 7 < count ? row[first + 7] : zero;
  result.s8 = first + 8 < count ? row[first + 8] : zero;
  result.s9 = first + 9 < count ? row[first + 9] : zero;
  result.sA = first + 10 < count ? row[first + 10] : zero;
  result.sB = first + 11 < count ? row[first + 11] : zero;
  result.sC = first + 12 < count ? row[first + 12] : zero;
  result.sD = first + 13 < count ? row[first + 13] : zero;
  result.sE = first + 14 < count ? row[first + 14] : zero;
  result.sF = first + 15 < count ? row[first + 15] : zero;
#endif
  return result;
}

// Writes those lanes that fall inside a row of `count`.
HELPER void scatter_m(__global real *row, const int first, const int count, const realM vector) {
#if VECTOR_M == 1
  if (first + 0 < count) row[first + 0] = vector;
#elif VECTOR_M == 2
  if (first + 0 < count) row[first + 0] = vector.x;
  if (first + 1 < count) row[first + 1] = vector.y;
#elif VECTOR_M == 4
  if (first + 0 < count) row[first + 0] = vector.x;
  if (first + 1 < count) row[first + 1] = vector.y;
  if (first + 2 < count) row[first + 2] = vector.z;
  if (first + 3 < count) row[first + 3] = vector.w;
#elif VECTOR_M == 8
  if (first + 0 < count) row[first + 0] = vector.s0;
  if (first + 1 < count) row[first + 1] = vector.s1;
  if (first + 2 < count) row[first + 2] = vector.s2;
  if (first + 3 < count) row[first + 3] = vector.s3;
  if (first + 4 < count) row[first + 4] = vector.s4;
  if (first + 5 < count) row[first + 5] = vector.s5;
  if (first + 6 < count) row[first + 6] = vector.s6;
  if (first + 7 < count) row[first + 7] = vector.s7;
#elif VECTOR_M == 16
  if (first + 0 < count) row[first + 0] = vector.s0;
  if (first + 1 < count) row[first + 1] = vector.s1;
  if (first + 2 < count) row[first + 2] = vector.s2;
  if (first + 3 < count) row[first + 3] = vector.s3;
  if (first + 4 < count) row[first + 4] = vector.s4;
  if (first + 5 < count) row[first + 5] = vector.s5;
  if (first + 6 < count) row[first + 6] = vector.s6;
  if (first + 7 < count) row[first + 7] = vector.s7;
  if (first + 8 < count) row[first + 8] = vector.s8;
  if (first + 9 < count) row[first + 9] = vector.s9;
  if (first + 10 < count) row[first + 10] = vector.sA;
  if (first + 11 < count) row[first + 11] = vector.sB;
  if (first + 12 < count) row[first + 12] = vector.sC;
  if (first + 13 < count) row[first + 13] = vector.sD;
  if (first + 14 < count) row[first + 14] = vector.sE;
  if (first + 15 < count) row[first + 15] = vector.sF;
#endif
}

// row = alpha * product + beta * row, from `first` onwards.
HELPER void update_row(__global real *row, const int first, const int count, const real alpha, const realM product,
                       const real beta) {
  if (IS_ZERO(beta)) {
    scatter_m(row, first, count, scaled(alpha, product));
  } else {
    scatter_m(row, first, count, combined(alpha, product, beta, gather_m(row, first, count)));
  }
}

// Each work-item computes a block of VECTOR_M x VECTOR_N elements, straight from global memory.
__kernel void gemm_ragged(const int size_m, const int size_n, const int size_k, const real_argument alpha,
                          const real_argument beta, const __global real *restrict a, const int leading_a,
                          const __global real *restrict b, const int leading_b, __global real *c, const int leading_c) {
  const int m = get_global_id(0) * VECTOR_M, n = get_global_id(1) * VECTOR_N;
  realM sums[VECTOR_N];
#pragma unroll
  for (int j = 0; j < VECTOR_N; j++) sums[j] = zero_vector();

  for (int k = 0; k < size_k; k++) {
    const realM from_a = conjugated_m(gather_m(a + k * leading_a, m, size_m));
    const realN from_b = conjugated_n(gather_n(b + k * leading_b, n, size_n));
#if VECTOR_N == 1
    sums[0] = add_scaled(sums[0], from_a, from_b);
#elif VECTOR_N == 2
    sums[0] = add_scaled(sums[0], from_a, from_b.x);
    sums[1] = add_scaled(sums[1], from_a, from_b.y);
#elif VECTOR_N == 4
    sums[0] = add_scaled(sums[0], from_a, from_b.x);
    sums[1] = add_scaled(sums[1], from_a, from_b.y);
    sums[2] = add_scaled(sums[2], from_a, from_b.z);
    sums[3] = add_scaled(sums[3], from_a, from_b.w);
#elif VECTOR_N == 8
    sums[0] = add_scaled(sums[0], from_a, from_b.s0);
    sums[1] = add_scaled(sums[1], from_a, from_b.s1);
    sums[2] = add_scaled(sums[2], from_a, from_b.s2);
    sums[3] = add_scaled(sums[3], from_a, from_b.s3);
    sums[4] = add_scaled(sums[4], from_a, from_b.s4);
    sums[5] = add_scaled(sums[5], from_a, from_b.s5);
    sums[6] = add_scaled(sums[6], from_a, from_b.s6);
    sums[7] = add_scaled(sums[7], from_a, from_b.s7);
#elif VECTOR_N == 16
    sums[0] = add_scaled(sums[0], from_a, from_b.s0);
    sums[1] = add_scaled(sums[1], from_a, from_b.s1);
    sums[2] = add_scaled(sums[2], from_a, from_b.s2);
    sums[3] = add_scaled(sums[3], from_a, from_b.s3);
    sums[4] = add_scaled(sums[4], from_a, from_b.s4);
    sums[5] = add_scaled(sums[5], from_a, from_b.s5);
    sums[6] = add_scaled(sums[6], from_a, from_b.s6);
    sums[7] = add_scaled(sums[7], from_a, from_b.s7);
    sums[8] = add_scaled(sums[8], from_a, from_b.s8);
    sums[9] = add_scaled(sums[9], from_a, from_b.s9);
    sums[10] = add_scaled(sums[10], from_a, from_b.sA);
    sums[11] = add_scaled(sums[11], from_a, from_b.sB);
    sums[12] = add_scaled(sums[12], from_a, from_b.sC);
    sums[13] = add_scaled(sums[13], from_a, from_b.sD);
    sums[14] = add_scaled(sums[14], from_a, from_b.sE);
    sums[15] = add_scaled(sums[15], from_a, from_b.sF);
#endif
  }

  for (int j = 0; j < min(VECTOR_N, size_n - n); j++) {
    update_row(c + (n + j) * leading_c, m, size_m, FROM_ARGUMENT(alpha), sums[j], FROM_ARGUMENT(beta));
  }
}

// y = alpha A x + beta y, for N = 1. Each work-item computes VECTOR_M elements, and takes x VECTOR_N at a time.
__kernel void gemv_ragged(const int size_m, const int size_k, const real_argument alpha, const real_argument beta,
                          const __global real *restrict a, const int leading_a, const __global real *restrict x,
                          __global real *y) {
  const int m = get_global_id(0) * VECTOR_M;
  realM sum = zero_vector();
  for (int k = 0; k < size_k; k += VECTOR_N) {
    const realN from_x = gather_n(x, k, size_k);
#if VECTOR_N == 1
    if (k + 0 < size_k) sum = add_scaled(sum, gather_m(a + (k + 0) * leading_a, m, size_m), from_x);
#elif VECTOR_N == 2
    if (k + 0 < size_k) sum = add_scaled(sum, gather_m(a + (k + 0) * leading_a, m, size_m), from_x.x);
    if (k + 1 < size_k) sum = add_scaled(sum, gather_m(a + (k + 1) * leading_a, m, size_m), from_x.y);
#elif VECTOR_N == 4
    if (k + 0 < size_k) sum = add_scaled(sum, gather_m(a + (k + 0) * leading_a, m, size_m), from_x.x);
    if (k + 1 < size_k) sum = add_scaled(sum, gather_m(a + (k + 1) * leading_a, m, size_m), from_x.y);
    if (k + 2 < size_k) sum = add_scaled(sum, gather_m(a + (k + 2) * leading_a, m, size_m), from_x.z);
    if (k + 3 < size_k) sum = add_scaled(sum, gather_m(a + (k + 3) * leading_a, m, size_m), from_x.w);
#elif VECTOR_N == 8
    if (k + 0 < size_k) sum = add_scaled(sum, gather_m(a + (k + 0) * leading_a, m, size_m), from_x.s0);
    if (k + 1 < size_k) sum = add_scaled(sum, gather_m(a + (k + 1) * leading_a, m, size_m), from_x.s1);
    if (k + 2 < size_k) sum = add_scaled(sum, gather_m(a + (k + 2) * leading_a, m, size_m), from_x.s2);
    if (k + 3 < size_k) sum = add_scaled(sum, gather_m(a + (k + 3) * leading_a, m, size_m), from_x.s3);
    if (k + 4 < size_k) sum = add_scaled(sum, gather_m(a + (k + 4) * leading_a, m, size_m), from_x.s4);
    if (k + 5 < size_k) sum = add_scaled(sum, gather_m(a + (k + 5) * leading_a, m, size_m), from_x.s5);
    if (k + 6 < size_k) sum = add_scaled(sum, gather_m(a + (k + 6) * leading_a, m, size_m), from_x.s6);
    if (k + 7 < size_k) sum = add_scaled(sum, gather_m(a + (k + 7) * leading_a, m, size_m), from_x.s7);
#elif VECTOR_N == 16
    if (k + 0 < size_k) sum = add_scaled(sum, gather_m(a + (k + 0) * leading_a, m, size_m), from_x.s0);
    if (k + 1 < size_k) sum = add_scaled(sum, gather_m(a + (k + 1) * leading_a, m, size_m), from_x.s1);
    if (k + 2 < size_k) sum = add_scaled(sum, gather_m(a + (k + 2) * leading_a, m, size_m), from_x.s2);
    if (k + 3 < size_k) sum = add_scaled(sum, gather_m(a + (k + 3) * leading_a, m, size_m), from_x.s3);
    if (k + 4 < size_k) sum = add_scaled(sum, gather_m(a + (k + 4) * leading_a, m, size_m), from_x.s4);
    if (k + 5 < size_k) sum = add_scaled(sum, gather_m(a + (k + 5) * leading_a, m, size_m), from_x.s5);
    if (k + 6 < size_k) sum = add_scaled(sum, gather_m(a + (k + 6) * leading_a, m, size_m), from_x.s6);
    if (k + 7 < size_k) sum = add_scaled(sum, gather_m(a + (k + 7) * leading_a, m, size_m), from_x.s7);
    if (k + 8 < size_k) sum = add_scaled(sum, gather_m(a + (k + 8) * leading_a, m, size_m), from_x.s8);
    if (k + 9 < size_k) sum = add_scaled(sum, gather_m(a + (k + 9) * leading_a, m, size_m), from_x.s9);
    if (k + 10 < size_k) sum = add_scaled(sum, gather_m(a + (k + 10) * leading_a, m, size_m), from_x.sA);
    if (k + 11 < size_k) sum = add_scaled(sum, gather_m(a + (k + 11) * leading_a, m, size_m), from_x.sB);
    if (k + 12 < size_k) sum = add_scaled(sum, gather_m(a + (k + 12) * leading_a, m, size_m), from_x.sC);
    if (k + 13 < size_k) sum = add_scaled(sum, gather_m(a + (k + 13) * leading_a, m, size_m), from_x.sD);
    if (k + 14 < size_k) sum = add_scaled(sum, gather_m(a + (k + 14) * leading_a, m, size_m), from_x.sE);
    if (k + 15 < size_k) sum = add_scaled(sum, gather_m(a + (k + 15) * leading_a, m, size_m), from_x.sF);
#endif
  }
  update_row(y, m, size_m, FROM_ARGUMENT(alpha), sum, FROM_ARGUMENT(beta));
}

#endif
