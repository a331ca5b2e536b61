// C = alpha A B + beta C, for the benchmarks of sweeps. It is laid out as BLAS libraries lay out theirs: several files,
// a precision chosen under #if, vector types chosen by parameters, and the kernels of other routines in dead branches.
//
// A is stored as a[k * M + m], B as b[k * N + n], and C as c[n * M + m]. The sizes are multiples of the tile's.
// parameters.h explains the parameters.
#include "layout.cl"
#include "ragged.cl"
#include "tile.cl"

#if defined(ROUTINE_SYRK)

// The tiles on and above the diagonal of a square C, or on and below it.
__kernel __attribute__((reqd_work_group_size(ITEMS_M, ITEMS_N, 1))) void
gemm_triangle(const int upper, const int size_n, const int size_k, const real_argument alpha, const real_argument beta,
              const __global realM *restrict a, const __global realN *restrict b, __global realM *c) {
  const int top = get_group_id(0) * TILE_M, left = get_group_id(1) * TILE_N;
  if (upper ? left + TILE_N <= top : top + TILE_M <= left) return;
  MULTIPLY_TILE(size_n, size_n, size_k, FROM_ARGUMENT(alpha), FROM_ARGUMENT(beta), a, b, c);
}

#elif defined(ROUTINE_BATCHED)

// One product for each work-group in the third dimension. The matrices lie one after another.
__kernel __attribute__((reqd_work_group_size(ITEMS_M, ITEMS_N, 1))) void
gemm_batched(const int size_m, const int size_n, const int size_k, const __constant real_argument *alphas,
             const __constant real_argument *betas, const __global realM *restrict a,
             const __global realN *restrict b, __global realM *c) {
  const int batch = get_group_id(2);
  a += batch * size_k * (size_m / VECTOR_M);
  b += batch * size_k * (size_n / VECTOR_N);
  c += batch * size_n * (size_m / VECTOR_M);
  MULTIPLY_TILE(size_m, size_n, size_k, FROM_ARGUMENT(alphas[batch]), FROM_ARGUMENT(betas[batch]), a, b, c);
}

#else

__kernel __attribute__((reqd_work_group_size(ITEMS_M, ITEMS_N, 1))) void
gemm(const int size_m, const int size_n, const int size_k, const real_argument alpha, const real_argument beta,
     const __global realM *restrict a, const __global realN *restrict b, __global realM *c) {
  MULTIPLY_TILE(size_m, size_n, size_k, FROM_ARGUMENT(alpha), FROM_ARGUMENT(beta), a, b, c);
}

#endif
