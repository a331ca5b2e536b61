/* Launches with every kind of argument. Its source includes "types.h" from the folder "headers". */
#include "host.h"

typedef struct {
  cl_float3 position;
  cl_int end[2];
  cl_char flag;
} body;

static const char *source =
    "#include \"types.h\"\n"
    "kernel void values(global real *end, constant real *cl, real by, long large, uchar2 pair, Body body,\n"
    "                   global Body *bodies, global int *absent, Either either, global void *bytes) {\n"
    "  int i = get_global_id(0);\n"
    "  end[i] = cl[i] * by * SCALE + (large >> 40) + pair.y + body.position.z + body.end[1] + either.real;\n"
    "  bodies[i].end[0] = i + (absent == 0) + ((global uchar *)bytes)[6];\n"
    "}\n"
    "kernel void reverse(global real *x, local real *shared) {\n"
    "  shared[get_local_id(0)] = x[get_global_id(0)];\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  x[get_global_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];\n"
    "}\n"
    "kernel void twice(global real *a, global real *b) { a[get_global_id(0)] += 1; b[get_global_id(0)] *= 2; }\n"
    "kernel void apart(global real *a, global real *b) { a[get_global_id(0)] = b[get_global_id(0)]; }\n"
    "kernel void within(global real *whole, global int *part) { whole[1024] = 5; part[0] += 1; }\n"
    "kernel void hidden(global real *x) { x[get_global_id(0)] = sqrt(x[get_global_id(0)] - 0.5f); }\n"
    "kernel void sample(write_only image2d_t to, read_only image2d_t from, sampler_t how) {\n"
    "  int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "  write_imagef(to, at, read_imagef(from, how, at - (int2)(1, 0)).zyxw);\n"
    "}\n"
    "kernel void gated(global real *x) { x[0] = 1; }\n"
    "kernel void shared(global real *x) { x[0] = 1; }\n";

static cl_program program;

static cl_kernel with_buffers(const char *name, cl_mem a, cl_mem b) {
  cl_kernel kernel = kernel_of(program, name);
  SET(kernel, 0, a);
  if (b) SET(kernel, 1, b);
  return kernel;
}

static cl_mem part_of(cl_mem whole, size_t first) {
  cl_buffer_region region = {first * sizeof(float), 16 * sizeof(float)};
  return clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
}

static void launch_values(void) {
  cl_kernel kernel = with_buffers("values", ramp(0, 16), ramp(CL_MEM_READ_ONLY, 16));
  cl_long large = (cl_long)3 << 40;
  cl_uchar2 pair = {{1, 200}};
  body one = {{{1, 2, 0.1F}}, {4, 5}, 6}, all[16] = {{.flag = 7}};
  cl_mem bodies = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof all, all, NULL), bytes = ramp(0, 3);
  SET(kernel, 3, large);
  SET(kernel, 4, pair);
  SET(kernel, 5, one);
  SET(kernel, 6, bodies);
  CHECK(clSetKernelArg(kernel, 7, sizeof(cl_mem), NULL));
  SET(kernel, 8, (float){1.5F});
  SET(kernel, 9, bytes);
  for (int i = 1; i <= 3; i++) {
    SET(kernel, 2, (float){(float)i / 10});
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, &(size_t){4}, &(size_t){12}, NULL, 0, NULL, NULL));
  }
}

static void launch_images(void) {
  cl_uchar pixels[8 * 4 * 4];
  for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = i;
  cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
  cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 4};
  cl_mem to = clCreateImage(context, CL_MEM_WRITE_ONLY, &format, &shape, NULL, NULL);
  cl_mem from = clCreateImage(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, NULL);
  cl_sampler how = clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, NULL);
  cl_kernel kernel = with_buffers("sample", to, from);
  SET(kernel, 2, how);
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){8, 4}, (size_t[]){4, 2}, 0, NULL, NULL));
}

static void launch_uncapturable(void) {
  cl_event gate = clCreateUserEvent(context, NULL);
  CHECK(clEnqueueNDRangeKernel(queue, with_buffers("gated", ramp(0, 1), NULL), 1, NULL, &(size_t){1}, NULL, 1, &gate,
                               NULL));
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  cl_device_svm_capabilities has_shared = 0;
  clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof has_shared, &has_shared, NULL);
  if (!has_shared) return;
  cl_kernel kernel = kernel_of(program, "shared");
  CHECK(clSetKernelArgSVMPointer(kernel, 0, clSVMAlloc(context, CL_MEM_READ_WRITE, 4, 0)));
  CHECK(launch(kernel, 1, 0));
}

int main(int count, char **words) {
  start();
  program = build(source, "-I headers -DSCALE=2 -cl-mad-enable");
  launch_values();
  cl_kernel reverse = with_buffers("reverse", ramp(0, 16), NULL);
  CHECK(clSetKernelArg(reverse, 1, 4 * sizeof(float), NULL));
  CHECK(launch(reverse, 16, 4));
  cl_mem x = ramp(0, 2048);
  CHECK(launch(with_buffers("twice", x, x), 16, 0));
  CHECK(launch(with_buffers("apart", part_of(x, 0), part_of(x, 1024)), 16, 0));
  CHECK(launch(with_buffers("within", x, part_of(x, 1024)), 1, 0));
  CHECK(launch(with_buffers("hidden", ramp(CL_MEM_HOST_NO_ACCESS, 16), NULL), 16, 0));
  launch_images();
  if (count > 1 && strcmp(words[1], "more") == 0) launch_uncapturable();
  CHECK(clFinish(queue));
  printf("%.6f\n", first_of(x));
}
