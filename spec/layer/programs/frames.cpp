// Launches through the C++ bindings. With LIBRARY it is a shared library, and with CALLER the program that uses it.
void work();

#ifndef CALLER
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_CL_1_2_DEFAULT_BUILD
#include <CL/opencl.hpp>

__attribute__((noinline)) void work() {
  cl::KernelFunctor<cl::Buffer> mark(cl::Program("kernel void mark(global int *x) { *x = 1; }", true), "mark");
  cl::Buffer x(CL_MEM_READ_WRITE, 4);
  for (int i = 0; i < 2; i++) {
    mark(cl::EnqueueArgs(1), x);        // one
    mark(cl::EnqueueArgs(1), x).wait(); // another
  }
}
#endif

#ifndef LIBRARY
#include <thread>

// The bindings release their defaults at exit, when Oclgrind can take no call from a thread that has used it before.
int main() { std::thread(work).join(); }
#endif
