/* Which handles are memory objects, and clearing new ones. A driver makes a buffer from whatever the process, or
   another one on the same GPU, last freed. To keep that out of a captured folder, memory that the program creates
   without contents is created as a copy of zeros. */
#include "plan.h"

/* NVIDIA may give a new object the handle of an old one before it calls back for the old one's end. */
typedef struct {
  _Atomic memory_origin origin; /* of the newest object with this handle */
  _Atomic int unended;
} memory_record;

static map origins;

memory_origin origin_of(const void *handle) {
  const memory_record *record = map_get(&origins, (uintptr_t)handle);
  return record && record->unended ? record->origin : NOT_MEMORY;
}

static void forget_memory(cl_mem handle, void *record) {
  (void)handle;
  ((memory_record *)record)->unended--;
}

/* A sub-buffer, or an image over a buffer, has its parent's origin. */
static cl_mem note_memory(cl_mem handle, memory_origin origin) {
  memory_record *kept = map_record(&origins, (uintptr_t)handle, sizeof *kept);
  if (!kept) return handle;
  cl_mem parent = NULL;
  driver.clGetMemObjectInfo(handle, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL);
  kept->origin = origin_of(parent) ? origin_of(parent) : origin;
  kept->unended++;
  driver.clSetMemObjectDestructorCallback(handle, forget_memory, kept);
  return handle;
}

/* NULL where the memory need not or cannot be cleared. The pages of a large calloc cost nothing while only read. */
static void *zeros_for(cl_mem_flags flags, const void *host, size_t count, size_t size) {
  bool has_contents = host || flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
  return settings.clears_memory && !has_contents && count && count <= (size_t)settings.limit ? calloc(count, size)
                                                                                             : NULL;
}

/* The body of a hook, which has the parameters `flags` and `host`. The memory has `count` elements of at most `size`
   bytes. If the driver refuses the zeros, it gets the program's own call. */
#define CREATE_CLEARED(count, size, call)                                                                              \
  void *zeros = zeros_for(flags, host, count, size);                                                                   \
  if (zeros) {                                                                                                         \
    int64_t began = now();                                                                                             \
    flags |= CL_MEM_COPY_HOST_PTR, host = zeros;                                                                       \
    cl_mem cleared = driver.call;                                                                                      \
    flags ^= CL_MEM_COPY_HOST_PTR, host = NULL;                                                                        \
    free(zeros);                                                                                                       \
    if (cleared) note_memory_object("clCreateBuffer", cleared, began, CL_MEM_COPY_HOST_PTR);                           \
    if (cleared) return note_memory(cleared, CLEARED);                                                                 \
  }                                                                                                                    \
  return note_memory(logged.call, host ? FROM_PROGRAM : UNCLEARED)

#define LARGEST_PIXEL 16

void image_region(const cl_image_desc *shape, size_t region[3]) {
  cl_mem_object_type type = shape->image_type;
  region[0] = shape->image_width;
  region[1] = type == CL_MEM_OBJECT_IMAGE1D || type == CL_MEM_OBJECT_IMAGE1D_BUFFER ? 1 : shape->image_height;
  region[2] = type == CL_MEM_OBJECT_IMAGE3D ? shape->image_depth : 1;
  if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY) region[1] = shape->image_array_size;
  if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY) region[2] = shape->image_array_size;
}

/* 0 for an image over a buffer, and for one with a pitch, which is an error without contents. */
static size_t count_pixels(const cl_image_desc *shape) {
  if (!shape || shape->buffer || shape->image_row_pitch || shape->image_slice_pitch) return 0;
  size_t region[3];
  image_region(shape, region);
  return region[0] * region[1] * region[2];
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
  CREATE_CLEARED(size, 1, clCreateBuffer(context, flags, size, host, status));
}

static cl_mem create_buffer_with_properties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                            size_t size, void *host, cl_int *status) {
  CREATE_CLEARED(size, 1, clCreateBufferWithProperties(context, properties, flags, size, host, status));
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *status) {
  CREATE_CLEARED(count_pixels(shape), LARGEST_PIXEL, clCreateImage(context, flags, format, shape, host, status));
}

static cl_mem create_image_with_properties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                           const cl_image_format *format, const cl_image_desc *shape, void *host,
                                           cl_int *status) {
  CREATE_CLEARED(count_pixels(shape), LARGEST_PIXEL,
                 clCreateImageWithProperties(context, properties, flags, format, shape, host, status));
}

static cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
                              size_t height, size_t pitch, void *host, cl_int *status) {
  CREATE_CLEARED(pitch ? 0 : width * height, LARGEST_PIXEL,
                 clCreateImage2D(context, flags, format, width, height, pitch, host, status));
}

static cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
                              size_t height, size_t depth, size_t pitch, size_t slice_pitch, void *host,
                              cl_int *status) {
  CREATE_CLEARED(pitch || slice_pitch ? 0 : width * height * depth, LARGEST_PIXEL,
                 clCreateImage3D(context, flags, format, width, height, depth, pitch, slice_pitch, host, status));
}

static cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                                cl_int *status) {
  return note_memory(logged.clCreateSubBuffer(parent, flags, type, region, status), FROM_PROGRAM);
}

/* The program sees the flags that it gave. */
static cl_int get_memory_info(cl_mem handle, cl_mem_info name, size_t room, void *value, size_t *size) {
  cl_int status = logged.clGetMemObjectInfo(handle, name, room, value, size);
  if (status == CL_SUCCESS && name == CL_MEM_FLAGS && value && origin_of(handle) == CLEARED)
    *(cl_mem_flags *)value &= ~(cl_mem_flags)CL_MEM_COPY_HOST_PTR;
  return status;
}

void hook_memory(cl_icd_dispatch *table) {
  table->clCreateBuffer = create_buffer;
  table->clCreateBufferWithProperties = create_buffer_with_properties;
  table->clCreateImage = create_image;
  table->clCreateImageWithProperties = create_image_with_properties;
  table->clCreateImage2D = create_image_2d;
  table->clCreateImage3D = create_image_3d;
  table->clCreateSubBuffer = create_sub_buffer;
  table->clGetMemObjectInfo = get_memory_info;
}
