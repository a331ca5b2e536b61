// Moving A and B from global memory, through local memory if the parameters say so, into registers.
#include "vectors.h"

#if LOCAL_A
// Copies the slice of A that starts at `depth` into local memory. The work-group is reshaped for this, to
// LOADERS_M x LOADERS_KA work-items.
HELPER void stage_a(const __global realM *restrict a, __local realM *slice, const int size_m, const int item,
                    const int depth) {
  const int along = item % LOADERS_M;
  const int down = item / LOADERS_M;
#pragma unroll
  for (int i = 0; i < COPIES_M; i++) {
#pragma unroll
    for (int j = 0; j < COPIES_KA; j++) {
#if STRIDED_M
      const int m = along + i * LOADERS_M;
#else
      const int m = i + along * COPIES_M;
#endif
      const int k = j + down * COPIES_KA;
      const int from = (depth + k) * (size_m / VECTOR_M) + get_group_id(0) * ROW_A + m;
      slice[k * ROW_A + m] = conjugated_m(a[from]);
    }
  }
}
#endif

// Where in a row of the tile a work-item's vector number `i` lies.
HELPER int place_m(const int i) {
#if STRIDED_M
  return get_local_id(0) + i * ITEMS_M;
#else
  return i + get_local_id(0) * VECTORS_M;
#endif
}

#if LOCAL_A
HELPER realM fetch_a(__local const realM *slice, const int i, const int k) {
  return slice[k * ROW_A + place_m(i)];
}
#else
HELPER realM fetch_a(const __global realM *restrict a, const int size_m, const int i, const int k) {
  return conjugated_m(a[k * (size_m / VECTOR_M) + get_group_id(0) * ROW_A + place_m(i)]);
}
#endif

#if LOCAL_B
// Copies the slice of B that starts at `depth` into local memory. The work-group is reshaped for this, to
// LOADERS_N x LOADERS_KB work-items.
HELPER void stage_b(const __global realN *restrict b, __local realN *slice, const int size_n, const int item,
                    const int depth) {
  const int along = item % LOADERS_N;
  const int down = item / LOADERS_N;
#pragma unroll
  for (int i = 0; i < COPIES_N; i++) {
#pragma unroll
    for (int j = 0; j < COPIES_KB; j++) {
#if STRIDED_N
      const int n = along + i * LOADERS_N;
#else
      const int n = i + along * COPIES_N;
#endif
      const int k = j + down * COPIES_KB;
      const int from = (depth + k) * (size_n / VECTOR_N) + get_group_id(1) * ROW_B + n;
      slice[k * ROW_B + n] = conjugated_n(b[from]);
    }
  }
}
#endif

// Where in a row of the tile a work-item's vector number `i` lies.
HELPER int place_n(const int i) {
#if STRIDED_N
  return get_local_id(1) + i * ITEMS_N;
#else
  return i + get_local_id(1) * VECTORS_N;
#endif
}

#if LOCAL_B
HELPER realN fetch_b(__local const realN *slice, const int i, const int k) {
  return slice[k * ROW_B + place_n(i)];
}
#else
HELPER realN fetch_b(const __global realN *restrict b, const int size_n, const int i, const int k) {
  return conjugated_n(b[k * (size_n / VECTOR_N) + get_group_id(1) * ROW_B + place_n(i)]);
}
#endif
