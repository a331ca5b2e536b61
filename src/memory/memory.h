/* Memory on the device: buffers, images, shared virtual memory, and transfers between them and the host. */
#ifndef LUCL_MEMORY_H
#define LUCL_MEMORY_H

#include "../kernel/kernel.h"

/* ---- overlap.c ---- */

/* A range of bytes in a storage or an image. With no owner it is in the host's memory, and `start` is an address. */
typedef struct {
  const void *owner;
  size_t start, size;
} lucl_extent;

static inline bool lucl_overlap(lucl_extent a, lucl_extent b) {
  return a.owner == b.owner && a.size && b.size && a.start < b.start + b.size && b.start < a.start + a.size;
}
/* The memory of the array, buffer, image or svm at `index`. It is empty for any other value, or a released one. */
lucl_extent lucl_extent_of(lua_State *L, int index);
/* The memory that is `size` bytes from `offset` of the value at `index`. */
static inline lucl_extent lucl_part_of(lua_State *L, int index, size_t offset, size_t size) {
  lucl_extent whole = lucl_extent_of(L, index);
  return (lucl_extent){whole.owner, whole.start + offset, size};
}
void lucl_open_overlap(lua_State *L);

/* ---- storage.c ---- */

typedef struct {
  cl_mem handle;
  cl_mem_flags access;
  cl_buffer_region region;
} lucl_part;

/* What a buffer shares with its views and sub-buffers. Each of those owns one reference to its own cl_mem. */
typedef struct {
  lucl_block block; /* counts the references */
  size_t size;
  lucl_state *state;
  cl_mem handle;
  cl_context context;
  lucl_quirks quirks;
  lucl_block *host; /* of a zero-copy buffer */
  size_t address;   /* of its first byte there */
  lucl_part *parts; /* the sub-buffers from the oldest, on PoCL and NVIDIA */
  size_t part_count, part_room;
} lucl_storage;

/* One reference, and no handle yet. `size` is what it adds to the memory held. */
lucl_storage *lucl_new_storage(lua_State *L, const lucl_stream *stream, size_t size);
/* Frees a storage that has no references. */
void lucl_destroy_storage(lucl_block *block);
/* Gives `*handle` a reference to a sub-buffer. It is the caller's to release, even if this then raises. */
void lucl_storage_part(lua_State *L, lucl_storage *storage, cl_mem_flags access, cl_buffer_region region,
                       cl_mem *handle);
static inline lucl_storage *lucl_storage_keep(lucl_storage *storage) {
  storage->block.references++;
  return storage;
}
static inline void lucl_storage_drop(lucl_storage *storage) { lucl_block_drop(storage); }

/* ---- buffer.c ---- */

typedef struct {
  lucl_object object;
  cl_mem handle;
  cl_context context;
  const lucl_type *type;
  size_t count;
  lucl_storage *storage; /* shared with its views and sub-buffers */
  size_t origin;         /* bytes into the storage */
  cl_mem_flags access;
} lucl_buffer;

extern const lucl_class lucl_buffer_class;
extern const lucl_enum lucl_accesses[];
/* The handle that `buffer->origin` counts from. PoCL crashes on a sub-buffer in a rectangular or image copy. */
static inline cl_mem lucl_whole_buffer(const lucl_buffer *buffer) { return buffer->storage->handle; }
/* Pushes a buffer that has no memory yet. */
lucl_buffer *lucl_push_buffer(lua_State *L, int type_index, size_t count, cl_mem_flags access);
/* Raises unless the buffer is live and of the stream's context. */
lucl_buffer *lucl_check_buffer(lua_State *L, int index, const lucl_stream *stream);
/* Reads the option `access`: "read_write", "read_only" or "write_only", as kernels see it. */
static inline cl_mem_flags lucl_option_access(lua_State *L, int options) {
  return (cl_mem_flags)lucl_option_enum(L, options, "access", lucl_accesses, CL_MEM_READ_WRITE);
}
/* Raises unless the device can make one allocation of this size. */
void lucl_check_allocation(lua_State *L, const lucl_stream *stream, size_t bytes);
static inline bool lucl_out_of_memory(cl_int code) {
  return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES || code == CL_OUT_OF_HOST_MEMORY;
}

/* ---- transfer.c ---- */

/* Origins count from 0 here, and from 1 in Lua. Axes that an object lacks have origin 0 and length 1. */
typedef struct {
  size_t origin[3], region[3];
} lucl_box;

/* Where a command reads or writes: a box of an image, an offset in a buffer, or an address in shared memory. */
typedef struct {
  cl_mem handle;
  const lucl_box *box;
  size_t offset;
  char *address;
} lucl_place;

/* Call these after lucl_begin. This returns the array's memory, which then lives until the command has ended. A command
   of kind "read" may write to it. With `wait`, it raises if that wait would hang, so that nothing is enqueued. */
char *lucl_use_array(lua_State *L, lucl_command *command, const lucl_array *array, bool wait);
/* Moves the event's `bytes` to the host for a command of kind "read", and otherwise from it. */
void lucl_enqueue_transfer(lua_State *L, lucl_command *command, lucl_place place, char *host, bool blocks);
void lucl_enqueue_fill(lua_State *L, lucl_command *command, lucl_place place, const void *pattern, size_t size);
/* Waits if asked, and returns a transfer's results: the array at `array` (unless 0), then the event. */
int lucl_transfer_results(lua_State *L, const lucl_command *command, bool wait, int array);

/* The stack of q:buffer, q:svm and q:pinned. */
enum { LUCL_NEW_QUEUE = 1, LUCL_NEW_TYPE, LUCL_NEW_CONTENTS, LUCL_NEW_OPTIONS, LUCL_NEW_RESULT };
/* Brings (type, count or table [, options]) or (array [, options]) into that order. Returns the contents, or NULL for
   zeros. `what` is such as "a buffer". */
const lucl_array *lucl_check_contents(lua_State *L, size_t *count, const char *what);
/* Copies the contents or zeros into new memory, and waits. */
void lucl_initialize(lua_State *L, lucl_place place, size_t bytes, const lucl_array *contents);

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

/* ---- image.c, image_commands.c, image_copy.c ---- */

static inline bool lucl_boxes_meet(const lucl_box *a, const lucl_box *b) {
  for (int i = 0; i < 3; i++)
    if (a->origin[i] >= b->origin[i] + b->region[i] || b->origin[i] >= a->origin[i] + a->region[i]) return false;
  return true;
}

typedef struct {
  lucl_object object;
  cl_mem handle;
  cl_context context;
  cl_mem_object_type kind;
  cl_image_format format;
  cl_mem_flags access;
  const lucl_type *type;
  size_t axes, extent[3]; /* the layers of an array of images are its last axis */
  size_t held;            /* bytes of its own */
  cl_mem buffer;          /* under it, or NULL */
  lucl_extent under;      /* the memory of that buffer */
  lucl_storage *storage;  /* of that buffer */
} lucl_image;

extern const lucl_class lucl_image_class;
lucl_image *lucl_check_image(lua_State *L, int index, const lucl_stream *stream);
/* Raises unless memory of this type holds the image's pixels, whole or channel by channel. */
void lucl_check_pixels(lua_State *L, const lucl_image *image, const lucl_type *type);
/* The array of pixels at `index`, where a table is replaced with one. */
lucl_array *lucl_check_pixel_data(lua_State *L, int index, const lucl_image *image, const size_t region[3]);
/* Reads the origin under `key`, and `region`, which defaults to `fallback` or else to the rest of the image. */
lucl_box lucl_option_box(lua_State *L, int options, const char *key, const lucl_image *image, const size_t *fallback);
/* For a 1d_buffer image it is in the buffer under it. PoCL crashes when asked to fill or copy such an image, and
   rusticl 22 takes its origin for bytes. */
lucl_place lucl_image_place(const lucl_image *image, const lucl_box *box);
int lucl_read_image(lua_State *L);
int lucl_write_image(lua_State *L);
int lucl_copy_image(lua_State *L);
int lucl_fill_image(lua_State *L);

/* ---- picture.c ---- */

/* Few devices have images of 2 or 3 channels. Replaces a picture that has fewer than an rgba image with one of 4. */
void lucl_widen_picture(lua_State *L, int index, const lucl_image *image, size_t pixels);
/* Where `data` is a picture, puts options at `slot` that have its sizes and default format too. Returns the index of
 * the options to use. */
int lucl_add_picture_options(lua_State *L, int data, int options, int slot);

/* ---- svm.c ---- */

/* A coarse-grained `svm` is a lucl_array of this class. Fine-grained shared memory is an ordinary array. */
extern const lucl_class lucl_svm_class;
bool lucl_is_shared(lua_State *L, int index);
/* Raises unless the value is live shared memory, of the stream's context where there is a stream. */
const lucl_array *lucl_check_shared(lua_State *L, int index, const lucl_stream *stream);
cl_context lucl_shared_context(const lucl_array *shared);

/* ---- map.c ----

   These raise if a mapping forbids a command to use the memory. They may run the collector, so call them before
   lucl_begin and before reading any handle. */

void lucl_check_extent_unmapped(lua_State *L, lucl_extent extent, bool writes, const char *what);
void lucl_check_unmapped(lua_State *L, int index, bool writes, const char *what);
static inline void lucl_check_argument_unmapped(lua_State *L, const lucl_binding *binding) {
  if (!binding->stream->state->mappings) return;
  const lucl_parameter *parameter = binding->parameter;
  const lucl_buffer *buffer = lucl_test(L, binding->index, &lucl_buffer_class);
  bool writes =
      (parameter->writes || parameter->kind == LUCL_UNKNOWN) && !(buffer && buffer->access == CL_MEM_READ_ONLY);
  lucl_check_unmapped(L, binding->index, writes, binding->kernel->name);
}

#endif
