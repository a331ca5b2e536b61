/* Where the memory of an object lies, so that two objects can be tested for sharing some. */
#include "memory.h"

lucl_extent lucl_extent_of(lua_State *L, int index) {
  const lucl_object *object = lucl_to_object(L, index);
  const lucl_class *class = object && !object->released ? object->class : NULL;
  if (class == &lucl_array_class || class == &lucl_svm_class) {
    const lucl_array *array = (const lucl_array *)object;
    return (lucl_extent){NULL, (size_t)lucl_array_contents(L, array), lucl_array_size(array)};
  }
  if (class == &lucl_buffer_class) {
    const lucl_buffer *buffer = (const lucl_buffer *)object;
    const lucl_storage *storage = buffer->storage;
    return (lucl_extent){storage->host ? NULL : storage, storage->address + buffer->origin,
                         buffer->count * buffer->type->size};
  }
  if (class == &lucl_image_class) {
    const lucl_image *image = (const lucl_image *)object;
    return image->storage ? image->under : (lucl_extent){image->handle, 0, image->held};
  }
  return (lucl_extent){0};
}

/* core.overlaps(a, b) -> boolean */
static int overlaps(lua_State *L) {
  lua_pushboolean(L, lucl_overlap(lucl_extent_of(L, 1), lucl_extent_of(L, 2)));
  return 1;
}

/* core.start_of(memory) -> integer */
static int start_of(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)lucl_extent_of(L, 1).start);
  return 1;
}

void lucl_open_overlap(lua_State *L) {
  lucl_set_function_field(L, "overlaps", overlaps);
  lucl_set_function_field(L, "start_of", start_of);
}
