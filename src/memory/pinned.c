/* q:pinned: an array in page-locked memory, which a device can reach without a copy on the host. OpenCL gives that
   as a mapping of a buffer that the driver allocates on the host. */
#include "memory.h"

typedef struct {
  lucl_block block;
  lucl_stream *stream;
  cl_mem handle;
  size_t size;
} pinned_block;

static void destroy_pinned(lucl_block *block) {
  pinned_block *pinned = (pinned_block *)block;
  lucl_stream *stream = pinned->stream;
  if (block->data &&
      clEnqueueUnmapMemObject(stream->handle, pinned->handle, block->data, 0, NULL, NULL) == CL_SUCCESS) {
    stream->busy = true;
    stream->last = NULL;
  }
  if (pinned->handle) clReleaseMemObject(pinned->handle);
  lucl_count_freed(stream->state, pinned->size);
  lucl_stream_retire(stream);
  free(pinned);
}

/* q:pinned(type, count or table) */
static int new_pinned(lua_State *L) {
  lucl_stream *stream = lucl_check_stream(L, 1);
  size_t count = 0;
  const lucl_array *contents = lucl_check_contents(L, &count, "a pinned array");
  size_t size = lucl_byte_count(L, lucl_check_type(L, LUCL_NEW_TYPE), count);
  lucl_check_host_memory(L, size);
  lucl_check_allocation(L, stream, size);
  lucl_before_allocating(L, size);
  lucl_array *array = lucl_new_bare_array(L, &lucl_array_class, LUCL_NEW_TYPE, count);
  lucl_stream *setup = lucl_setup_stream(L, stream);
  pinned_block *pinned = malloc(sizeof *pinned);
  if (!pinned) lucl_error(L, "not enough memory");
  *pinned = (pinned_block){{.references = 1, .destroy = destroy_pinned}, lucl_stream_keep(setup), NULL, size};
  array->block = &pinned->block;
  lucl_count_allocated(stream->state, size);

  cl_int code = CL_SUCCESS;
  cl_mem handle = clCreateBuffer(setup->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size, NULL, &code);
  lucl_check_code(L, code, "clCreateBuffer");
  pinned->handle = handle;
  char *data =
      clEnqueueMapBuffer(setup->handle, handle, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &code);
  lucl_check_code(L, code, "clEnqueueMapBuffer");
  pinned->block.data = contents ? memcpy(data, lucl_array_contents(L, contents), size) : memset(data, 0, size);
  if (contents) lucl_copy_shape(L, LUCL_NEW_RESULT, LUCL_NEW_CONTENTS);
  return 1;
}

void lucl_open_pinned(lua_State *L) {
  lucl_add_methods(L, &lucl_queue_class, (const luaL_Reg[]){{"pinned", new_pinned}, {NULL, NULL}});
}
