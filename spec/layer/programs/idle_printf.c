/* "A printf that never runs makes my kernel many times slower." Only `checked` can print. */
#include "host.h"

int main(void) {
  start();
  cl_program program = build("#define COMPLAIN(x) printf(\"negative: %f\\n\", x)\n"
                             "kernel void checked(global float *x) { if (*x < 0) COMPLAIN(*x); }\n"
                             "kernel void quiet(global float *x) { // printf(\"here\");\n"
                             "#ifdef DEBUG\n"
                             "  printf(\"%f\\n\", *x);\n"
                             "#endif\n"
                             "}\n",
                             NULL);
  cl_mem x = ramp(0, 1);
  for (int i = 0; i < 2; i++) {
    cl_kernel kernel = kernel_of(program, i ? "quiet" : "checked");
    SET(kernel, 0, x);
    CHECK(launch(kernel, 1, 1));
  }
  CHECK(clFinish(queue));
}
