/* Fills its heap with a word that it never gives to OpenCL, frees it, and launches on memory that it has not written in
   full: a buffer, a sub-buffer, two images, and structs with that word in their padding. Prints the memory's flags. */
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "host.h"

static const char *source =
    "typedef struct { char tag; long value; } Padded;\n"
    "kernel void fresh(global int *out, global int *half_written, global int *part, write_only image2d_t picture,\n"
    "                  write_only image2d_t old_picture, global Padded *padded) {\n"
    "  out[0] = half_written[0] + 1;\n"
    "  part[0] = padded[1].value++;\n"
    "  write_imagef(picture, (int2)0, 1);\n"
    "  write_imagef(old_picture, (int2)0, 1);\n"
    "}\n"
    "kernel void cast(global int *out, global Padded *padded) { out[0] = ((global int *)padded)[1]; }";

enum { SIZE = 16384, BLOCKS = 256 };

static char *secrets(size_t size) {
  char *bytes = malloc(size);
  if (!bytes) abort();
  for (size_t i = 0; i < size; i++) bytes[i] = "SECRET.."[i % 8];
  return bytes;
}

static void print_flags(cl_mem memory) {
  cl_mem_flags flags;
  CHECK(clGetMemObjectInfo(memory, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
  printf("%d\n", (int)flags);
}

int main(void) {
  start();
  cl_program program = build(source, NULL);
  cl_kernel fresh = kernel_of(program, "fresh"), cast = kernel_of(program, "cast");
  static char *blocks[BLOCKS];
  for (int i = 0; i < BLOCKS; i++) blocks[i] = secrets(SIZE);
  for (int i = 0; i < BLOCKS; i++)
    if (i % 16) free(blocks[i]);

  char *padded = secrets(32);
  memset(padded + 8, 1, 8);
  memset(padded + 24, 1, 8);
  cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
  cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 64, .image_height = 64};
  cl_mem whole = clCreateBuffer(context, CL_MEM_READ_WRITE, (size_t)2 * SIZE, NULL, NULL);
  cl_mem memory[] = {
      clCreateBuffer(context, CL_MEM_WRITE_ONLY, SIZE, NULL, NULL),
      clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, SIZE, NULL, NULL),
      clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){SIZE, SIZE}, NULL),
      clCreateImage(context, CL_MEM_WRITE_ONLY, &format, &shape, NULL, NULL),
      clCreateImage2D(context, CL_MEM_WRITE_ONLY, &format, 64, 64, 0, NULL, NULL),
      clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 32, padded, NULL),
  };
  CHECK(clEnqueueWriteBuffer(queue, memory[1], CL_TRUE, 0, 4, &(cl_int){6}, 0, NULL, NULL));
  for (int i = 0; i < 6; i++) {
    SET(fresh, i, memory[i]);
    print_flags(memory[i]);
  }
  CHECK(launch(fresh, 1, 1));
  SET(cast, 0, memory[0]);
  SET(cast, 1, memory[5]);
  CHECK(launch(cast, 1, 1));
  CHECK(clFinish(queue));
}
