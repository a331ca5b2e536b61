// The tuning parameters, with values that work on any device, and what follows from them.
#ifndef GEMM_PARAMETERS_H
#define GEMM_PARAMETERS_H

// Rows of C that a work-group computes.
#ifndef TILE_M
#define TILE_M 16
#endif

// Columns of C that a work-group computes.
#ifndef TILE_N
#define TILE_N 16
#endif

// How deep a slice of A and B a work-group takes at a time.
#ifndef TILE_K
#define TILE_K 16
#endif

// Work-items along M.
#ifndef ITEMS_M
#define ITEMS_M 8
#endif

// Work-items along N.
#ifndef ITEMS_N
#define ITEMS_N 8
#endif

// Work-items along M when the work-group is reshaped to copy a slice of A.
#ifndef LOADERS_M
#define LOADERS_M 8
#endif

// Work-items along N when it is reshaped to copy a slice of B.
#ifndef LOADERS_N
#define LOADERS_N 8
#endif

// How often the loop over a slice is unrolled.
#ifndef UNROLL_K
#define UNROLL_K 2
#endif

// Elements in each load of A and each store of C: 1, 2, 4, 8 or 16.
#ifndef VECTOR_M
#define VECTOR_M 1
#endif

// Elements in each load of B.
#ifndef VECTOR_N
#define VECTOR_N 1
#endif

// 1 spreads a work-item's rows across the tile, so that neighbours touch neighbouring addresses.
#ifndef STRIDED_M
#define STRIDED_M 0
#endif

// The same for its columns.
#ifndef STRIDED_N
#define STRIDED_N 0
#endif

// 1 stages each slice of A in local memory.
#ifndef LOCAL_A
#define LOCAL_A 0
#endif

// 1 stages each slice of B in local memory.
#ifndef LOCAL_B
#define LOCAL_B 0
#endif

// What one work-item computes.
#define WORK_M (TILE_M / ITEMS_M)
#define WORK_N (TILE_N / ITEMS_N)
#define VECTORS_M (WORK_M / VECTOR_M)
#define VECTORS_N (WORK_N / VECTOR_N)

// What one work-item copies of a slice.
#define ITEMS (ITEMS_M * ITEMS_N)
#define LOADERS_KA (ITEMS / LOADERS_M)
#define LOADERS_KB (ITEMS / LOADERS_N)
#define COPIES_M (TILE_M / LOADERS_M / VECTOR_M)
#define COPIES_N (TILE_N / LOADERS_N / VECTOR_N)
#define COPIES_KA (TILE_K / LOADERS_KA)
#define COPIES_KB (TILE_K / LOADERS_KB)

// The width of a tile, in vectors.
#define ROW_A (TILE_M / VECTOR_M)
#define ROW_B (TILE_N / VECTOR_N)

#if TILE_M % (ITEMS_M * VECTOR_M) != 0 || TILE_N % (ITEMS_N * VECTOR_N) != 0
#error "a tile must divide into whole vectors for each work-item"
#endif
#if TILE_K % UNROLL_K != 0
#error "UNROLL_K must divide TILE_K"
#endif

#endif
