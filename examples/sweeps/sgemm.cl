// C = A B for row-major floats: A is m x k, B is k x n. The sizes are multiples of the tile's.
//
//   TILE_M, TILE_N  the block of C that a work-group computes
//   TILE_K          how deep a slice of A and B it stages in local memory at a time
//   WORK_M, WORK_N  the block of C that a work-item keeps in registers
//   VECTOR          floats in each load and store: 1, 2 or 4
//   PAD             floats added to each row of the staged A, against bank conflicts
//   STAGES          2 fetches the next slice while this one is multiplied
//   STRIP           how many neighbouring work-items lie along a row of C
//   UNROLL          of the loop over a slice

#if VECTOR == 1
typedef float floatv;
#elif VECTOR == 2
typedef float2 floatv;
#else
typedef float4 floatv;
#endif

typedef union {
  floatv whole;
  float part[VECTOR];
} lanes;

#define ITEMS_M (TILE_M / WORK_M)
#define ITEMS_N (TILE_N / WORK_N)
#define ITEMS (ITEMS_M * ITEMS_N)
#define LOADS_A (TILE_M * TILE_K / VECTOR / ITEMS)
#define LOADS_B (TILE_N * TILE_K / VECTOR / ITEMS)
#define PRAGMA(text) _Pragma(#text)
#define UNROLLED(times) PRAGMA(unroll times)
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// From global memory into registers. `a` and `b` point at the slice's corner.
#define FETCH()                                                                                  \
  EACH(i, LOADS_A) {                                                                             \
    const int at = (i * ITEMS + id) * VECTOR;                                                    \
    next_a[i].whole = *(global const floatv *)(a + at / TILE_K * k + at % TILE_K);               \
  }                                                                                              \
  EACH(i, LOADS_B) {                                                                             \
    const int at = (i * ITEMS + id) * VECTOR;                                                    \
    next_b[i] = *(global const floatv *)(b + at / TILE_N * n + at % TILE_N);                     \
  }                                                                                              \
  a += TILE_K;                                                                                   \
  b += TILE_K * n

// From registers into local memory. A is transposed on the way, so that both are read along their rows.
#define STAGE(stage)                                                                             \
  EACH(i, LOADS_A) {                                                                             \
    const int at = (i * ITEMS + id) * VECTOR;                                                    \
    EACH(v, VECTOR)((local float *)slice_a[stage][at % TILE_K + v])[at / TILE_K] = next_a[i].part[v]; \
  }                                                                                              \
  EACH(i, LOADS_B) {                                                                             \
    const int at = i * ITEMS + id;                                                               \
    slice_b[stage][at / (TILE_N / VECTOR)][at % (TILE_N / VECTOR)] = next_b[i];                  \
  }

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
sgemm(global float *restrict c, global const float *restrict a, global const float *restrict b, int n, int k) {
  local floatv slice_a[STAGES][TILE_K][(TILE_M + PAD) / VECTOR];
  local floatv slice_b[STAGES][TILE_K][TILE_N / VECTOR];
  const int id = get_local_id(0) & (ITEMS - 1);
  const int column = id % STRIP + id / (STRIP * ITEMS_M) * STRIP, row = id / STRIP % ITEMS_M;
  const int top = get_group_id(1) * TILE_M, left = get_group_id(0) * TILE_N;
  a += top * k;
  b += left;

  lanes next_a[LOADS_A];
  floatv next_b[LOADS_B], sum[WORK_M][WORK_N / VECTOR];
  EACH(i, WORK_M) EACH(j, WORK_N / VECTOR) sum[i][j] = 0;

#if STAGES == 2
  FETCH();
  STAGE(0);
#endif
  const int slices = k / TILE_K;
  for (int slice = 0; slice < slices; slice++) {
    const int stage = slice & (STAGES - 1);
#if STAGES == 2
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice + 1 < slices) { FETCH(); }
#else
    FETCH();
    barrier(CLK_LOCAL_MEM_FENCE);
    STAGE(0);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    // A work-item's vectors are spread across the tile, so that neighbours read neighbouring addresses.
    UNROLLED(UNROLL) for (int depth = 0; depth < TILE_K; depth++) {
      lanes from_a[WORK_M / VECTOR];
      floatv from_b[WORK_N / VECTOR];
      EACH(i, WORK_M / VECTOR) from_a[i].whole = slice_a[stage][depth][i * ITEMS_M + row];
      EACH(j, WORK_N / VECTOR) from_b[j] = slice_b[stage][depth][j * ITEMS_N + column];
      EACH(i, WORK_M) EACH(j, WORK_N / VECTOR) sum[i][j] += from_a[i / VECTOR].part[i % VECTOR] * from_b[j];
    }
#if STAGES == 2
    if (slice + 1 < slices) { STAGE(1 - stage); }
#endif
  }

  EACH(i, WORK_M) {
    const int y = top + (i / VECTOR * ITEMS_M + row) * VECTOR + i % VECTOR;
    EACH(j, WORK_N / VECTOR)((global floatv *)(c + y * n + left))[j * ITEMS_N + column] = sum[i][j];
  }
}
