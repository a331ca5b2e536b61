// "My kernels take 0 ms and the first read takes 770 ms."
//   c++ -g slow_first_read.cpp -lOpenCL -o app && lucl profile -- ./app [STEPS]
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_CL_1_2_DEFAULT_BUILD
#include <CL/opencl.hpp>
#include <chrono>
#include <iostream>

static const char *SOURCE = R"(
  kernel void settle(global float *a, global float *b, int steps) {
    float x = 0.1f + 0.8f * get_global_id(0) / get_global_size(0);
    for (int i = 0; i < steps; i++) x = 3.7f * x * (1 - x);
    a[get_global_id(0)] = x, b[get_global_id(0)] = 1 - x;
  })";

static void lap(const char *label) {
  static auto last = std::chrono::steady_clock::now();
  auto now = std::chrono::steady_clock::now();
  if (label) std::cout << label << ": " << std::chrono::duration<double, std::milli>(now - last).count() << " ms\n";
  last = now;
}

int main(int count, char **words) {
  cl::Context context = cl::Context::getDefault();
  cl::CommandQueue queue(context);
  cl::Program program(context, SOURCE, true);
  cl::KernelFunctor<cl::Buffer, cl::Buffer, int> settle(program, "settle");
  std::vector<float> result(64);
  size_t bytes = result.size() * sizeof(float);
  cl::Buffer a(context, CL_MEM_WRITE_ONLY, bytes), b(context, CL_MEM_WRITE_ONLY, bytes);
  int steps = count > 1 ? std::stoi(words[1]) : 5000000;

  lap(nullptr);
  settle(cl::EnqueueArgs(queue, result.size()), a, b, steps);
  cl::finish();
  lap("kernel");
  queue.enqueueReadBuffer(a, CL_TRUE, 0, bytes, result.data());
  lap("first read");
  queue.enqueueReadBuffer(b, CL_TRUE, 0, bytes, result.data());
  lap("second read");
}
