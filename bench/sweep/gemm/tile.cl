// One work-group's tile of C.
#include "loads.cl"

// Writes one vector of a work-item's results. With beta = 0, C is not read, and may hold anything.
HELPER void store_c(__global realM *c, const realM product, const int i, const int j, const int size_m,
                    const real alpha, const real beta) {
  const int m = get_group_id(0) * ROW_A + place_m(i);
  const int n = get_group_id(1) * TILE_N + place_n(j / VECTOR_N) * VECTOR_N + j % VECTOR_N;
  const int at = n * (size_m / VECTOR_M) + m;
  if (IS_ZERO(beta)) {
    c[at] = scaled(alpha, product);
  } else {
    c[at] = combined(alpha, product, beta, c[at]);
  }
}

HELPER void multiply_tile(const int size_m, const int size_n, const int size_k, const real alpha, const real beta,
                          const __global realM *restrict a, const __global realN *restrict b, __global realM *c
#if LOCAL_A
                          ,
                          __local realM *slice_a
#endif
#if LOCAL_B
                          ,
                          __local realN *slice_b
#endif
) {
  realM from_a[VECTORS_M];
  realN from_b[VECTORS_N];
  realM sums[WORK_N * VECTORS_M];
#if LOCAL_A || LOCAL_B
  const int item = get_local_id(0) + ITEMS_M * get_local_id(1);
#endif

#pragma unroll
  for (int i = 0; i < WORK_N * VECTORS_M; i++) sums[i] = zero_vector();

  for (int depth = 0; depth < size_k; depth += TILE_K) {
#if LOCAL_A
    stage_a(a, slice_a, size_m, item, depth);
#endif
#if LOCAL_B
    stage_b(b, slice_b, size_n, item, depth);
#endif
#if LOCAL_A || LOCAL_B
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    for (int step = 0; step < TILE_K; step += UNROLL_K) {
#pragma unroll
      for (int unrolled = 0; unrolled < UNROLL_K; unrolled++) {
        const int k = step + unrolled;
#pragma unroll
        for (int i = 0; i < VECTORS_M; i++) {
#if LOCAL_A
          from_a[i] = fetch_a(slice_a, i, k);
#else
          from_a[i] = fetch_a(a, size_m, i, depth + k);
#endif
        }
#pragma unroll
        for (int j = 0; j < VECTORS_N; j++) {
#if LOCAL_B
          from_b[j] = fetch_b(slice_b, j, k);
#else
          from_b[j] = fetch_b(b, size_n, j, depth + k);
#endif
        }

        // The outer product of the two, added to the sums.
#pragma unroll
        for (int j = 0; j < VECTORS_N; j++) {
#pragma unroll
          for (int i = 0; i < VECTORS_M; i++) {
            const int at = j * VECTOR_N * VECTORS_M + i;
#if VECTOR_N == 1
            sums[at + 0 * VECTORS_M] = add_scaled(sums[at + 0 * VECTORS_M], from_a[i], from_b[j]);
#elif VECTOR_N == 2
            sums[at + 0 * VECTORS_M] = add_scaled(sums[at + 0 * VECTORS_M], from_a[i], from_b[j].x);
            sums[at + 1 * VECTORS_M] = add_scaled(sums[at + 1 * VECTORS_M], from_a[i], from_b[j].y);
#elif VECTOR_N == 4
            sums[at + 0 * VECTORS_M] = add_scaled(sums[at + 0 * VECTORS_M], from_a[i], from_b[j].x);
            sums[at + 1 * VECTORS_M] = add_scaled(sums[at + 1 * VECTORS_M], from_a[i], from_b[j].y);
            sums[at + 2 * VECTORS_M] = add_scaled(sums[at + 2 * VECTORS_M], from_a[i], from_b[j].z);
            sums[at + 3 * VECTORS_M] = add_scaled(sums[at + 3 * VECTORS_M], from_a[i], from_b[j].w);
#elif VECTOR_N == 8
            sums[at + 0 * VECTORS_M] = add_scaled(sums[at + 0 * VECTORS_M], from_a[i], from_b[j].s0);
            sums[at + 1 * VECTORS_M] = add_scaled(sums[at + 1 * VECTORS_M], from_a[i], from_b[j].s1);
            sums[at + 2 * VECTORS_M] = add_scaled(sums[at + 2 * VECTORS_M], from_a[i], from_b[j].s2);
            sums[at + 3 * VECTORS_M] = add_scaled(sums[at + 3 * VECTORS_M], from_a[i], from_b[j].s3);
            sums[at + 4 * VECTORS_M] = add_scaled(sums[at + 4 * VECTORS_M], from_a[i], from_b[j].s4);
            sums[at + 5 * VECTORS_M] = add_scaled(sums[at + 5 * VECTORS_M], from_a[i], from_b[j].s5);
            sums[at + 6 * VECTORS_M] = add_scaled(sums[at + 6 * VECTORS_M], from_a[i], from_b[j].s6);
            sums[at + 7 * VECTORS_M] = add_scaled(sums[at + 7 * VECTORS_M], from_a[i], from_b[j].s7);
#elif VECTOR_N == 16
            sums[at + 0 * VECTORS_M] = add_scaled(sums[at + 0 * VECTORS_M], from_a[i], from_b[j].s0);
            sums[at + 1 * VECTORS_M] = add_scaled(sums[at + 1 * VECTORS_M], from_a[i], from_b[j].s1);
            sums[at + 2 * VECTORS_M] = add_scaled(sums[at + 2 * VECTORS_M], from_a[i], from_b[j].s2);
            sums[at + 3 * VECTORS_M] = add_scaled(sums[at + 3 * VECTORS_M], from_a[i], from_b[j].s3);
            sums[at + 4 * VECTORS_M] = add_scaled(sums[at + 4 * VECTORS_M], from_a[i], from_b[j].s4);
            sums[at + 5 * VECTORS_M] = add_scaled(sums[at + 5 * VECTORS_M], from_a[i], from_b[j].s5);
            sums[at + 6 * VECTORS_M] = add_scaled(sums[at + 6 * VECTORS_M], from_a[i], from_b[j].s6);
            sums[at + 7 * VECTORS_M] = add_scaled(sums[at + 7 * VECTORS_M], from_a[i], from_b[j].s7);
            sums[at + 8 * VECTORS_M] = add_scaled(sums[at + 8 * VECTORS_M], from_a[i], from_b[j].s8);
            sums[at + 9 * VECTORS_M] = add_scaled(sums[at + 9 * VECTORS_M], from_a[i], from_b[j].s9);
            sums[at + 10 * VECTORS_M] = add_scaled(sums[at + 10 * VECTORS_M], from_a[i], from_b[j].sA);
            sums[at + 11 * VECTORS_M] = add_scaled(sums[at + 11 * VECTORS_M], from_a[i], from_b[j].sB);
            sums[at + 12 * VECTORS_M] = add_scaled(sums[at + 12 * VECTORS_M], from_a[i], from_b[j].sC);
            sums[at + 13 * VECTORS_M] = add_scaled(sums[at + 13 * VECTORS_M], from_a[i], from_b[j].sD);
            sums[at + 14 * VECTORS_M] = add_scaled(sums[at + 14 * VECTORS_M], from_a[i], from_b[j].sE);
            sums[at + 15 * VECTORS_M] = add_scaled(sums[at + 15 * VECTORS_M], from_a[i], from_b[j].sF);
#endif
          }
        }
      }
    }
#if LOCAL_A || LOCAL_B
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
  }

#pragma unroll
  for (int j = 0; j < WORK_N; j++) {
#pragma unroll
    for (int i = 0; i < VECTORS_M; i++) store_c(c, sums[j * VECTORS_M + i], i, j, size_m, alpha, beta);
  }
}

// A kernel's last statement: local memory can be declared only there.
#if LOCAL_A && LOCAL_B
#define MULTIPLY_TILE(m, n, k, alpha, beta, a, b, c) \
  __local realM slice_a[TILE_K * ROW_A];             \
  __local realN slice_b[TILE_K * ROW_B];             \
  multiply_tile(m, n, k, alpha, beta, a, b, c, slice_a, slice_b)
#elif LOCAL_A
#define MULTIPLY_TILE(m, n, k, alpha, beta, a, b, c) \
  __local realM slice_a[TILE_K * ROW_A];             \
  multiply_tile(m, n, k, alpha, beta, a, b, c, slice_a)
#elif LOCAL_B
#define MULTIPLY_TILE(m, n, k, alpha, beta, a, b, c) \
  __local realN slice_b[TILE_K * ROW_B];             \
  multiply_tile(m, n, k, alpha, beta, a, b, c, slice_b)
#else
#define MULTIPLY_TILE(m, n, k, alpha, beta, a, b, c) multiply_tile(m, n, k, alpha, beta, a, b, c)
#endif
