/* Images, mappings, shared virtual memory, and the other objects that go beyond plain buffers. */
#ifndef LUCL_MEMORY_H
#define LUCL_MEMORY_H

#include "../lucl.h"

/* ---- common.c ---- */

/* Origins count from 0 here, and from 1 in Lua. Axes that an object lacks have origin 0 and length 1. */
typedef struct {
  size_t origin[3], region[3];
} lucl_box;

/* Reads a number, or a list of up to `most`, into the start of `values`. Returns how many it read. */
size_t lucl_check_sizes(lua_State *L, int index, size_t most, size_t *values, const char *what);
size_t lucl_option_sizes(lua_State *L, int options, const char *key, size_t most, size_t *values);
void lucl_option_origin(lua_State *L, int options, const char *key, size_t most, size_t origin[3]);
void lucl_push_sizes(lua_State *L, const size_t *values, size_t count);
/* "640 x 480" */
const char *lucl_push_extent(lua_State *L, const size_t *extent, size_t count);
/* Sets the array's shape to the box's lengths, slowest axis first. */
void lucl_set_shape(lua_State *L, int array, const size_t *region, size_t count);
/* Stops at SIZE_MAX instead of wrapping. */
size_t lucl_product(size_t a, size_t b);
static inline size_t lucl_volume(const size_t region[3]) {
  return lucl_product(lucl_product(region[0], region[1]), region[2]);
}
cl_long lucl_option_enum(lua_State *L, int options, const char *key, const lucl_enum *names, cl_long fallback);
/* Reads `first` and `count` within `length` elements. Returns the count, and sets the offset in elements. */
size_t lucl_option_span(lua_State *L, int options, size_t length, size_t *offset, const char *what);
/* A whole-number, boolean or bit-field query; 0 where the driver does not know it. */
cl_ulong lucl_device_number(lua_State *L, cl_device_id device, cl_device_info id);
/* Raises "DEVICE has no FEATURE", with the code CL_INVALID_OPERATION. */
_Noreturn void lucl_lacks(lua_State *L, cl_device_id device, const char *call, const char *feature);
void lucl_check_context(lua_State *L, cl_context context, const lucl_stream *stream, const char *what);
/* Refuses an argument unless its parameter is of this kind, and its context the queue's. */
void lucl_check_parameter(lua_State *L, const lucl_binding *binding, lucl_parameter_kind kind, cl_context context);
static inline bool lucl_out_of_memory(cl_int code) {
  return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES || code == CL_OUT_OF_HOST_MEMORY;
}
/* The array at `index`. A table there is replaced with an array of the type at `type_index`. */
lucl_array *lucl_check_host_data(lua_State *L, int index, int type_index, const char *what);
void lucl_check_same_type(lua_State *L, const lucl_type *given, const lucl_type *wanted, const char *what);
/* Call after lucl_begin. Returns the array's memory, which then lives until the command has ended. A transfer that
   would wait for ever is refused here, so that it cannot touch the array later. */
char *lucl_lend(lua_State *L, lucl_command *command, const lucl_array *array, bool wait);
/* For work done in several commands with the same `after`. Call after lucl_begin: the command then waits for the event
   at `earlier`, if there is one. */
void lucl_follow(lua_State *L, lucl_command *command, int earlier);
/* Ends a transfer and returns its results: the array at `array` (unless 0), then the event. */
int lucl_end_transfer(lua_State *L, lucl_command *command, cl_int code, const char *call, bool wait, int array);

/* ---- formats.c ---- */

extern const lucl_enum lucl_channel_orders[], lucl_channel_types[], lucl_image_kinds[];
/* The host's type for one pixel, or NULL where the order and the channel type do not go together. */
const lucl_type *lucl_pixel_type(cl_image_format format);
/* Reads `order` and `channel`, with defaults that suit elements of type `data` (or NULL). */
cl_image_format lucl_option_format(lua_State *L, int options, const lucl_type *data);
void lucl_need_images(lua_State *L, cl_device_id device, const char *call);
void lucl_need_format(lua_State *L, const lucl_stream *stream, cl_mem_object_type kind, cl_mem_flags access,
                      cl_image_format format);
/* "rgba unorm_int8" */
const char *lucl_push_format(lua_State *L, cl_image_format format);
/* Converts a colour into the 16 bytes that clEnqueueFillImage takes. */
void lucl_check_colour(lua_State *L, int index, cl_image_format format, cl_uint colour[4]);
int lucl_image_formats(lua_State *L);

/* ---- image.c, new_image.c, image_commands.c, image_copy.c ---- */

typedef struct {
  lucl_object object;
  cl_mem handle;
  cl_context context;
  cl_mem_object_type kind;
  cl_image_format format;
  cl_mem_flags access;
  const lucl_type *type;
  size_t axes, extent[3];       /* the layers of an array of images are its last axis */
  size_t held;                  /* bytes of its own */
  cl_mem buffer;                /* under it, or NULL */
  struct lucl_storage *storage; /* of that buffer */
} lucl_image;

extern const lucl_class lucl_image_class;
lucl_image *lucl_check_image(lua_State *L, int index, const lucl_stream *stream);
/* Raises unless memory of this type holds the image's pixels, whole or channel by channel. */
void lucl_check_pixels(lua_State *L, const lucl_image *image, const lucl_type *type);
/* The array of pixels at `index`, where a table is replaced with one. */
lucl_array *lucl_check_pixel_data(lua_State *L, int index, const lucl_image *image, size_t pixels);
/* Reads the origin under `key`, and `region`, which defaults to `fallback` or else to the rest of the image. */
lucl_box lucl_option_box(lua_State *L, int options, const char *key, const lucl_image *image, const size_t *fallback);
int lucl_new_image(lua_State *L);
int lucl_read_image(lua_State *L), lucl_write_image(lua_State *L), lucl_copy_image(lua_State *L),
    lucl_fill_image(lua_State *L);

/* ---- svm.c, svm_commands.c ---- */

/* Part of an allocation of shared virtual memory: a coarse-grained `svm`, or a fine-grained array. */
typedef struct {
  lucl_block *block;
  cl_context context;
  char *data;
  const lucl_type *type;
  size_t count;
} lucl_shared;

extern const lucl_class lucl_svm_class;
bool lucl_is_shared(lua_State *L, int index);
/* Raises unless the value is live shared memory, of the stream's context where there is a stream. */
lucl_shared lucl_check_shared(lua_State *L, int index, const lucl_stream *stream);
int lucl_read_svm(lua_State *L), lucl_write_svm(lua_State *L), lucl_copy_svm(lua_State *L), lucl_fill_svm(lua_State *L);

/* Each adds its part to the module's table, which is on top of the stack. */
#define LUCL_MEMORY_PARTS(PART)                                                                                        \
  PART(images)                                                                                                         \
  PART(samplers)                                                                                                       \
  PART(rectangles)                                                                                                     \
  PART(mappings) PART(migration) PART(svm) PART(pointers) PART(pipes) PART(partitions) PART(sub_groups) PART(layout)
LUCL_MEMORY_PARTS(LUCL_DECLARE_PART)

#endif
