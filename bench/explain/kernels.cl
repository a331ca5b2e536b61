// Kernels of many kinds, which are both OpenCL C and, through launch.cu, CUDA. All take the same three arrays, of
// 4 * N * N elements each. `index` holds random numbers below N * N.
#ifndef KERNEL
#define KERNEL(name) kernel void name(__global float *y, __global const float *x, __global const int *index)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define I ((int)get_global_id(0))
#define J ((int)get_global_id(1))
#define LI ((int)get_local_id(0))
#define LJ ((int)get_local_id(1))

KERNEL(saxpy) { y[I] += 2.5f * x[I]; }
KERNEL(misaligned) { y[I] = x[I + 1] * 3; }
KERNEL(every_second) { y[I] = x[2 * I]; }
KERNEL(broadcast) { y[I] = x[get_group_id(0)] + x[I]; }
KERNEL(gather) { y[I] = x[index[I]]; }
KERNEL(scatter) { y[index[I]] = 1; }
KERNEL(single_bytes) { ((__global unsigned char *)y)[I] = ((__global const unsigned char *)x)[I] ^ 85; }
KERNEL(doubles) { ((__global double *)y)[I] = 3 * ((__global const double *)x)[I] + 1; }

KERNEL(components) {
  __global const float4 *v = (__global const float4 *)x;
  y[I] = v[I].x + v[I].y + v[I].z + v[I].w;
}

typedef struct {
  float mass, charge, radius, age;
} particle;
KERNEL(one_member) { y[I] = 0.5f * ((__global const particle *)x)[I].charge; }

KERNEL(transpose) { y[I * N + J] = x[J * N + I]; }

#define TILED_TRANSPOSE(width)                                        \
  __local float tile[32][width];                                        \
  for (int k = 0; k < 32; k += 8)                                     \
    tile[LJ + k][LI] = x[(get_group_id(1) * 32 + LJ + k) * N + I];    \
  SYNC;                                                               \
  for (int k = 0; k < 32; k += 8)                                     \
    y[(get_group_id(0) * 32 + LJ + k) * N + get_group_id(1) * 32 + LI] = tile[LI][LJ + k];
KERNEL(tiled_transpose) { TILED_TRANSPOSE(32) }
KERNEL(padded_transpose) { TILED_TRANSPOSE(33) }

KERNEL(stencil) {
  int at = J * N + I;
  if (I > 0 && I < N - 1 && J > 0 && J < N - 1) y[at] = 0.25f * (x[at - 1] + x[at + 1] + x[at - N] + x[at + N]);
}

KERNEL(naive_product) {
  float sum = 0;
  for (int k = 0; k < N; k++) sum += x[J * N + k] * x[N * N + k * N + I];
  y[J * N + I] = sum;
}

KERNEL(tiled_product) {
  __local float a[16][16], b[16][16];
  float sum = 0;
  for (int tile = 0; tile < N; tile += 16) {
    a[LJ][LI] = x[J * N + tile + LI];
    b[LJ][LI] = x[N * N + (tile + LJ) * N + I];
    SYNC;
    for (int k = 0; k < 16; k++) sum += a[LJ][k] * b[k][LI];
    SYNC;
  }
  y[J * N + I] = sum;
}

KERNEL(along_rows) {
  float sum = 0;
  for (int k = 0; k < N; k++) sum += x[I * N + k] * x[N * N + k];
  y[I] = sum;
}

KERNEL(along_columns) {
  float sum = 0;
  for (int k = 0; k < N; k++) sum += x[k * N + I] * x[N * N + k];
  y[I] = sum;
}

KERNEL(uneven_rows) {
  float sum = 0;
  for (int k = 0, length = index[I] % 24; k < length; k++) sum += x[I + k * 64];
  y[I] = sum;
}

KERNEL(odd_and_even) {
  float v = x[I];
  if (I % 2)
    for (int k = 0; k < 40; k++) v = v * v + 0.125f;
  else
    for (int k = 0; k < 20; k++) v = v * 0.75f + 0.5f;
  y[I] = v;
}

#define REDUCTION(steps)              \
  __local float part[256];              \
  part[LI] = x[I];                    \
  SYNC;                               \
  steps;                              \
  if (LI == 0) y[get_group_id(0)] = part[0];
KERNEL(interleaved_sum) {
  REDUCTION(for (int s = 1; s < (int)get_local_size(0); s *= 2) {
    if (LI % (2 * s) == 0) part[LI] += part[LI + s];
    SYNC;
  })
}
KERNEL(strided_sum) {
  REDUCTION(for (int s = 1; s < (int)get_local_size(0); s *= 2) {
    if (2 * s * LI < 256) part[2 * s * LI] += part[2 * s * LI + s];
    SYNC;
  })
}
KERNEL(sequential_sum) {
  REDUCTION(for (int s = get_local_size(0) / 2; s > 0; s /= 2) {
    if (LI < s) part[LI] += part[LI + s];
    SYNC;
  })
}

// Each work-item stores one element of a local table, and then reads the one at `place`.
#define LOOK_UP(type, place)                          \
  __local type table[256];                              \
  table[LI] = ((__global const type *)x)[I];            \
  SYNC;                                               \
  ((__global type *)y)[I] = table[(place) % 256];
KERNEL(local_random) { LOOK_UP(float, index[I]) }
KERNEL(local_bytes) { LOOK_UP(unsigned char, LI * 8) }
KERNEL(local_doubles) { LOOK_UP(double, LI + 32) }
KERNEL(local_doubles_apart) { LOOK_UP(double, LI * 2) }
KERNEL(local_doubles_in_pairs) { LOOK_UP(double, LI / 2) }
KERNEL(local_doubles_twice) { LOOK_UP(double, LI % 16) }
KERNEL(local_vectors) { LOOK_UP(float4, LI + 32) }
KERNEL(local_vectors_apart) { LOOK_UP(float4, LI * 4) }
KERNEL(local_vectors_in_pairs) { LOOK_UP(float4, LI / 2) }
KERNEL(local_vectors_four_times) { LOOK_UP(float4, LI % 8) }
KERNEL(local_vectors_alternate) { LOOK_UP(float4, LI % 2) }
KERNEL(local_vector_broadcast) { LOOK_UP(float4, get_group_id(0)) }
KERNEL(local_vectors_random) { LOOK_UP(float4, index[I]) }

KERNEL(bodies) {
  __local float4 others[256];
  float4 me = ((__global const float4 *)x)[I];
  float pull = 0;
  for (int tile = 0; tile < N; tile += 256) {
    others[LI] = ((__global const float4 *)x)[tile + LI];
    SYNC;
    for (int k = 0; k < 256; k++) {
      float dx = others[k].x - me.x, dy = others[k].y - me.y, dz = others[k].z - me.z;
      pull += others[k].w * (dx * dx + dy * dy + dz * dz);
    }
    SYNC;
  }
  y[I] = pull;
}
