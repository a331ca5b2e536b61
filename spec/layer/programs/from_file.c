/* Usage: FILE OPTIONS ITEMS GROUP [cached|binary|linked|again]
   Launches the kernel `work` of a file five times on one buffer, and prints a sum of the result. With `cached`, it
   keeps the binary in work.bin; with `binary`, it has nothing else. With `again`, it ends with another build. */
#include "host.h"

static unsigned char bytes[8 << 20];

static size_t read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  size_t size = file ? fread(bytes, 1, sizeof bytes - 1, file) : 0;
  if (file) fclose(file);
  bytes[size] = 0;
  return size;
}

static cl_program from_binary(void) {
  size_t size = read_file("work.bin");
  const unsigned char *binary = bytes;
  cl_program program = size ? clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL) : NULL;
  if (program) CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  return program;
}

static void save_binary(cl_program program) {
  size_t size;
  unsigned char *binary = bytes;
  CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
  CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
  FILE *file = fopen("work.bin", "wb");
  fwrite(bytes, 1, size, file);
  fclose(file);
}

static cl_program from_parts(const char *source, const char *options) {
  const char *texts[] = {source, "#include \"given.h\"\nfloat helper(float x) { return x + GIVEN; }",
                         "#define GIVEN 2"};
  cl_program parts[3];
  for (int i = 0; i < 3; i++) parts[i] = clCreateProgramWithSource(context, 1, &texts[i], NULL, NULL);
  for (int i = 0; i < 2; i++)
    CHECK(clCompileProgram(parts[i], 1, &device, options, 1, &parts[2], (const char *[]){"given.h"}, NULL, NULL));
  return clLinkProgram(context, 1, &device, NULL, 2, parts, NULL, NULL, NULL);
}

int main(int count, char **words) {
  if (count < 5) return 2;
  const char *how = count > 5 ? words[5] : "";
  start();
  cl_program program = *how == 'c' || *how == 'b' ? from_binary() : NULL;
  if (!program && *how == 'b') return 4;
  if (!program) {
    read_file(words[1]);
    program = *how == 'l' ? from_parts((char *)bytes, words[2]) : build((char *)bytes, words[2]);
    if (*how == 'c') save_binary(program);
  }
  size_t items = atol(words[3]);
  cl_kernel kernel = kernel_of(program, "work");
  cl_mem x = ramp(0, items);
  SET(kernel, 0, x);
  for (int i = 0; i < 5; i++) CHECK(launch(kernel, items, atol(words[4])));
  float *result = clEnqueueMapBuffer(queue, x, CL_TRUE, CL_MAP_READ, 0, items * sizeof *result, 0, NULL, NULL, NULL);
  double sum = 0;
  for (size_t i = 0; i < items; i++) sum += result[i];
  printf("%.17g\n", sum);
  if (*how != 'a') return 0;
  CHECK(clReleaseKernel(kernel));
  CHECK(clBuildProgram(program, 0, NULL, "-DSTEP=2", NULL, NULL));
}
