/* q:copy, where either side is an image. */
#include "memory.h"

enum { QUEUE = 1, TO, FROM, OPTIONS };

typedef struct {
  const lucl_image *image; /* NULL for a buffer */
  lucl_box box;
  size_t offset; /* bytes into a buffer */
  cl_mem handle;
  bool linear; /* the driver is given a buffer */
} side;

static void place_in_buffer(lua_State *L, side *side, const lucl_buffer *buffer, size_t first, const lucl_image *image,
                            size_t bytes) {
  lucl_check_pixels(L, image, buffer->type);
  lucl_check_span(L, first, bytes / buffer->type->size, buffer->count, "buffer");
  side->offset = buffer->origin + (first - 1) * buffer->type->size;
}

/* PoCL refuses or crashes on copies of a 1d_buffer image, so the buffer under it stands in. */
static void take_handle(lua_State *L, side *side, int index, const lucl_stream *stream) {
  const lucl_image *image = side->image ? lucl_check_image(L, index, stream) : NULL;
  const lucl_buffer *buffer = image ? NULL : lucl_check_buffer(L, index, stream);
  side->linear = !image || image->kind == CL_MEM_OBJECT_IMAGE1D_BUFFER;
  side->handle = !image ? lucl_whole_buffer(buffer) : side->linear ? image->buffer : image->handle;
  if (image) side->offset = side->box.origin[0] * image->type->size;
}

static bool is_miscopied(const lucl_stream *stream, const side *to, const side *from) {
  return stream->quirks.miscopies_1d_arrays && !to->linear && !from->linear &&
         (to->image->kind == CL_MEM_OBJECT_IMAGE1D_ARRAY) != (from->image->kind == CL_MEM_OBJECT_IMAGE1D_ARRAY);
}

static cl_int enqueue(lucl_command *command, const side *to, const side *from, const size_t *region,
                      const char **call) {
#define COPY(function, ...)                                                                                            \
  (*call = #function, function(command->stream->handle, from->handle, to->handle, __VA_ARGS__, LUCL_EVENTS(command)))
  if (from->linear && to->linear) return COPY(clEnqueueCopyBuffer, from->offset, to->offset, command->event->bytes);
  if (from->linear) return COPY(clEnqueueCopyBufferToImage, from->offset, to->box.origin, region);
  if (to->linear) return COPY(clEnqueueCopyImageToBuffer, from->box.origin, region, to->offset);
  return COPY(clEnqueueCopyImage, from->box.origin, to->box.origin, region);
}

/* Reads one side into the array, or writes the array to the other. Pushes the event. */
static void stage(lua_State *L, side *side, int index, const lucl_array *array, const size_t *region, int options) {
  lucl_command command;
  lucl_begin(L, &command, QUEUE, index == FROM ? "read" : "write", options);
  take_handle(L, side, index, command.stream);
  size_t bytes = command.event->bytes = lucl_array_size(array);
  char *data = lucl_use_array(L, &command, array, false);
#define STAGE(function, ...)                                                                                           \
  lucl_end(L, &command,                                                                                                \
           function(command.stream->handle, side->handle, CL_FALSE, __VA_ARGS__, data, LUCL_EVENTS(&command)),         \
           #function)
  if (side->linear && index == FROM)
    STAGE(clEnqueueReadBuffer, side->offset, bytes);
  else if (side->linear)
    STAGE(clEnqueueWriteBuffer, side->offset, bytes);
  else if (index == FROM)
    STAGE(clEnqueueReadImage, side->box.origin, region, 0, 0);
  else
    STAGE(clEnqueueWriteImage, side->box.origin, region, 0, 0);
}

/* q:copy(to, from [, options]) -> event */
int lucl_copy_image(lua_State *L) {
  const lucl_stream *stream = lucl_check_stream(L, QUEUE);
  side to = {.image = lucl_test(L, TO, &lucl_image_class)};
  side from = {.image = lucl_test(L, FROM, &lucl_image_class)};
  const char *const keys[] = {to.image ? "origin" : "first", from.image ? "from_origin" : "from_first", "region",
                              "after", NULL};
  int options = lucl_options(L, OPTIONS, keys, "copy");
  if (from.image) from.box = lucl_option_box(L, options, keys[1], lucl_check_image(L, FROM, stream), NULL);
  if (to.image)
    to.box = lucl_option_box(L, options, keys[0], lucl_check_image(L, TO, stream), from.image ? from.box.region : NULL);
  const lucl_image *image = from.image ? from.image : lucl_check_image(L, TO, stream);
  const size_t *region = from.image ? from.box.region : to.box.region;
  size_t bytes = lucl_volume(region) * image->type->size;
  if (!to.image) {
    place_in_buffer(L, &to, lucl_check_buffer(L, TO, stream), lucl_option_size(L, options, keys[0], 1, 1), image,
                    bytes);
  } else if (!from.image) {
    place_in_buffer(L, &from, lucl_check_buffer(L, FROM, stream), lucl_option_size(L, options, keys[1], 1, 1), image,
                    bytes);
  } else if (memcmp(&to.image->format, &image->format, sizeof image->format) != 0) {
    const char *to_format = lucl_push_format(L, to.image->format);
    const char *from_format = lucl_push_format(L, image->format);
    lucl_error(L, "copy: the formats differ, %s and %s", to_format, from_format);
  }

  lucl_command command;
  lucl_begin(L, &command, QUEUE, "copy", options);
  command.event->bytes = bytes;
  take_handle(L, &to, TO, stream);
  take_handle(L, &from, FROM, stream);
  if (to.image == from.image && lucl_boxes_meet(&to.box, &from.box))
    lucl_raise(L, CL_MEM_COPY_OVERLAP, "clEnqueueCopyImage", NULL);
  if (to.image != from.image && lucl_overlap(lucl_extent_of(L, TO), lucl_extent_of(L, FROM)))
    lucl_error(L, "copy: the two sides lie in one buffer, so they share memory");
  const char *call = NULL;
  cl_int code = is_miscopied(stream, &to, &from) ? CL_INVALID_VALUE : enqueue(&command, &to, &from, region, &call);
  if (code != CL_INVALID_VALUE) {
    lucl_end(L, &command, code, call);
    return 1;
  }

  /* What the driver cannot copy goes through the host. NVIDIA refuses a valid copy from a 1d_array to a buffer. */
  command.event->handle = NULL;
  lua_pushstring(L, image->type->name);
  const lucl_array *array = lucl_new_array(L, -1, lucl_volume(region));
  stage(L, &from, FROM, array, region, options);
  /* NVIDIA takes the bytes of a small write as soon as it is enqueued, whatever it is to wait for. */
  lucl_wait_event(L, -1);
  stage(L, &to, TO, array, region, options);
  return 1;
}
