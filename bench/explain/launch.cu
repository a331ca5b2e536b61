// Runs the kernels of kernels.cl as CUDA. The arguments are the files of `x` and `index`, and then for each launch the
// kernel's name, its range in two dimensions, and its group's size in two. KERNELS(X) lists the names.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define KERNEL(name) extern "C" __global__ void name(float *y, const float *x, const int *index)
#define SYNC __syncthreads()
#define __global
#define __local __shared__
#define get_local_id(d) (d ? threadIdx.y : threadIdx.x)
#define get_group_id(d) (d ? blockIdx.y : blockIdx.x)
#define get_local_size(d) (d ? blockDim.y : blockDim.x)
#define get_global_id(d) (get_group_id(d) * get_local_size(d) + get_local_id(d))
#include "kernels.cl"

static void *upload(const char *path) {
  std::vector<char> bytes(16 * N * N);
  FILE *file = path ? fopen(path, "rb") : nullptr;
  if (path && (!file || fread(bytes.data(), 1, bytes.size(), file) != bytes.size())) exit(2);
  void *memory;
  cudaMalloc(&memory, bytes.size());
  cudaMemcpy(memory, bytes.data(), bytes.size(), cudaMemcpyHostToDevice);
  return memory;
}

int main(int count, char **words) {
  float *y = (float *)upload(nullptr), *x = (float *)upload(words[1]);
  int *index = (int *)upload(words[2]);
  for (char **launch = words + 3; launch + 4 < words + count; launch += 5) {
    dim3 group(atoi(launch[3]), atoi(launch[4])), groups(atoi(launch[1]) / group.x, atoi(launch[2]) / group.y);
#define X(name) \
  if (!strcmp(launch[0], #name)) name<<<groups, group>>>(y, x, index);
    KERNELS(X)
  }
  return cudaDeviceSynchronize() != cudaSuccess;
}
