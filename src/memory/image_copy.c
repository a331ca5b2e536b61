/* q:copy, where either side is an image. */
#include "memory.h"

enum { QUEUE = 1, TO, FROM, OPTIONS };

typedef struct {
  const lucl_image *image; /* NULL for a buffer */
  lucl_box box;
  size_t offset; /* bytes into a buffer */
} side;

static void place_in_buffer(lua_State *L, side *side, const lucl_buffer *buffer, size_t first, const lucl_image *image,
                            size_t bytes) {
  lucl_check_pixels(L, image, buffer->type);
  lucl_check_span(L, first, bytes / buffer->type->size, buffer->count, "buffer");
  side->offset = buffer->origin + (first - 1) * buffer->type->size;
}

/* Call it after lucl_begin. */
static lucl_place place_of(lua_State *L, const side *side, int index, const lucl_stream *stream) {
  if (side->image) return lucl_image_place(lucl_check_image(L, index, stream), &side->box);
  return (lucl_place){.handle = lucl_whole_buffer(lucl_check_buffer(L, index, stream)), .offset = side->offset};
}

static cl_int enqueue(lucl_command *command, lucl_place to, lucl_place from, const char **call) {
#define COPY(function, ...)                                                                                            \
  (*call = #function, function(command->stream->handle, from.handle, to.handle, __VA_ARGS__, LUCL_EVENTS(command)))
  if (from.box && to.box) return COPY(clEnqueueCopyImage, from.box->origin, to.box->origin, to.box->region);
  if (to.box) return COPY(clEnqueueCopyBufferToImage, from.offset, to.box->origin, to.box->region);
  if (from.box) return COPY(clEnqueueCopyImageToBuffer, from.box->origin, from.box->region, to.offset);
  return COPY(clEnqueueCopyBuffer, from.offset, to.offset, command->event->bytes);
}

/* Reads one side into the array, or writes the array to the other. Pushes the event. */
static void stage(lua_State *L, const side *side, int index, const lucl_array *array, int options) {
  lucl_command command;
  lucl_begin(L, &command, QUEUE, index == FROM ? "read" : "write", options);
  command.event->bytes = lucl_array_size(array);
  lucl_place place = place_of(L, side, index, command.stream);
  lucl_enqueue_transfer(L, &command, place, lucl_use_array(L, &command, array, false), false);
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
  lucl_place target = place_of(L, &to, TO, stream), source = place_of(L, &from, FROM, stream);
  if (to.image == from.image && lucl_boxes_meet(&to.box, &from.box))
    lucl_raise(L, CL_MEM_COPY_OVERLAP, "clEnqueueCopyImage", NULL);
  if (to.image != from.image && lucl_overlap(lucl_extent_of(L, TO), lucl_extent_of(L, FROM)))
    lucl_error(L, "copy: the two sides lie in one buffer, so they share memory");
  const char *call = NULL;
  bool miscopied = stream->quirks.miscopies_1d_arrays && target.box && source.box &&
                   (to.image->kind == CL_MEM_OBJECT_IMAGE1D_ARRAY) != (image->kind == CL_MEM_OBJECT_IMAGE1D_ARRAY);
  cl_int code = miscopied ? CL_INVALID_VALUE : enqueue(&command, target, source, &call);
  if (code != CL_INVALID_VALUE) {
    lucl_end(L, &command, code, call);
    return 1;
  }

  /* What the driver cannot copy goes through the host. NVIDIA refuses a valid copy from a 1d_array to a buffer. */
  command.event->handle = NULL;
  lua_pushstring(L, image->type->name);
  const lucl_array *array = lucl_new_array(L, -1, lucl_volume(region));
  stage(L, &from, FROM, array, options);
  /* NVIDIA takes the bytes of a small write as soon as it is enqueued, whatever it is to wait for. */
  lucl_wait_event(L, -1);
  stage(L, &to, TO, array, options);
  return 1;
}
