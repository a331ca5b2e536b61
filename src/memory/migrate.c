/* q:migrate: moves memory to a queue's device, or to the host, ahead of its use. */
#include "memory.h"

/* NULL for what stays where it is. NVIDIA crashes on sending a sub-buffer to the host. */
static cl_mem check_memory(lua_State *L, int index, const lucl_stream *stream, bool to_host, size_t *bytes) {
  if (lucl_test(L, index, &lucl_image_class)) {
    const lucl_image *image = lucl_check_image(L, index, stream);
    *bytes += lucl_volume(image->extent) * image->type->size;
    return image->handle;
  }
  if (!lucl_test(L, index, &lucl_buffer_class))
    lucl_error(L, "migrate: expected buffers and images, or else shared memory, got %s", lucl_push_shown(L, index));
  const lucl_buffer *buffer = lucl_check_buffer(L, index, stream);
  *bytes += buffer->count * buffer->type->size;
  return to_host && buffer->handle != lucl_whole_buffer(buffer) ? NULL : buffer->handle;
}

/* q:migrate(object or list [, {to, discard, after}]) -> event */
static int migrate(lua_State *L) {
  static const char *const keys[] = {"to", "discard", "after", NULL};
  static const lucl_enum places[] = {{"device", 0}, {"host", CL_MIGRATE_MEM_OBJECT_HOST}, {NULL, 0}};
  lua_settop(L, 3);
  const lucl_stream *stream = lucl_check_stream(L, 1);
  int options = lucl_options(L, 3, keys, "migrate");
  cl_mem_migration_flags flags = lucl_option_enum(L, options, "to", places, 0);
  bool to_host = flags != 0;
  if (lucl_option_boolean(L, options, "discard", false)) flags |= CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
  if (!lua_istable(L, 2)) {
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, 2);
    lua_rawseti(L, -2, 1);
    lua_replace(L, 2);
  }
  cl_uint count = (cl_uint)lua_rawlen(L, 2);
  if (!count) lucl_error(L, "migrate: there is nothing to migrate");
  for (cl_uint i = 1; i <= count; lua_pop(L, 1), i++) {
    lua_rawgeti(L, 2, i);
    lucl_check_unmapped(L, lua_gettop(L), flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, "migrate");
  }
  lua_rawgeti(L, 2, 1);
  bool shared = lucl_is_shared(L, -1);
  if (shared) lucl_need_version(L, stream->device, 210, "migrating shared memory");
  if (shared) lucl_need_loader(L, 210, "migrating shared memory");
  /* NVIDIA reads the list only when the command runs. So it is an array's memory, lent to the command. */
  lua_pushliteral(L, "ulong");
  lucl_block *list = lucl_new_array(L, lua_gettop(L), 2 * (size_t)count)->block;
  void **items = (void **)list->data; /* handles, or pointers to shared memory */
  size_t *sizes = (size_t *)(items + count);
  cl_uint listed = 0;

  lucl_command command;
  lucl_begin(L, &command, 1, "migrate", options);
  for (cl_uint i = 0; i < count; lua_pop(L, 1), i++) {
    lua_rawgeti(L, 2, (lua_Integer)i + 1);
    if (shared) {
      const lucl_array *memory = lucl_check_shared(L, -1, stream);
      items[listed++] = lucl_array_data(L, memory);
      command.event->bytes += sizes[i] = lucl_array_size(memory);
    } else {
      cl_mem handle = check_memory(L, -1, stream, to_host, &command.event->bytes);
      if (handle) items[listed++] = handle;
    }
  }
  /* A CPU's memory is the host's already. PoCL would add a command of its own, and abort if a user event failed it. */
  if (!listed || (stream->on_host && to_host)) {
    lucl_command_marks(L, &command, false);
    lucl_end(L, &command, clEnqueueMarkerWithWaitList(stream->handle, LUCL_EVENTS(&command)),
             "clEnqueueMarkerWithWaitList");
    return 1;
  }
  command.block = list;
  if (shared)
    LUCL_ENQUEUE_NEWER(L, &command, clEnqueueSVMMigrateMem, listed, (const void **)items, sizes, flags);
  else
    LUCL_ENQUEUE(L, &command, clEnqueueMigrateMemObjects, listed, (cl_mem *)items, flags);
  return 1;
}

void lucl_open_migration(lua_State *L) {
  lucl_add_methods(L, &lucl_queue_class, (const luaL_Reg[]){{"migrate", migrate}, {NULL, NULL}});
}
