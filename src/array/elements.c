/* An array's elements, one at a time. Plain numbers take a short path, since scripts loop over millions of them. */
#include "array.h"

enum { SMALL_ELEMENT = 128 };

/* Room for one element: `small`, or a userdata that is pushed. */
static void *element_room(lua_State *L, const lucl_type *type, char small[SMALL_ELEMENT]) {
  return type->size <= SMALL_ELEMENT ? small : lua_newuserdatauv(L, type->size, 0);
}

void lucl_push_element(lua_State *L, const lucl_array *array, size_t i) {
  char small[SMALL_ELEMENT];
  size_t size = array->type->size;
  void *copy = element_room(L, array->type, small);
  lucl_push_value(L, array->type, memcpy(copy, lucl_array_contents(L, array) + i * size, size));
  if (copy != small) lua_remove(L, -2);
}

/* The element that the value at index 2 names: a number, or a list with an index for each axis. */
static size_t check_position(lua_State *L, const lucl_array *array) {
  if (lua_istable(L, 2)) {
    lucl_make_plain(L, 2);
    int top = lua_gettop(L);
    lua_Integer axes = (lua_Integer)lua_rawlen(L, 2);
    lucl_need_stack(L, LUCL_MOST_AXES + 8);
    for (lua_Integer axis = 1; axis <= axes && axis <= LUCL_MOST_AXES + 1; axis++) lua_rawgeti(L, 2, axis);
    size_t place = lucl_check_place(L, top + 1, array);
    lua_settop(L, top);
    return place;
  }
  int whole = 0;
  lua_Integer position = lua_type(L, 2) == LUA_TNUMBER ? lua_tointegerx(L, 2, &whole) : 0;
  if (!whole) lucl_error(L, "an array's index must be a whole number, got %s", lucl_push_shown(L, 2));
  if (position < 1 || (size_t)position > array->count)
    lucl_error(L, "index %I is out of range: the array has elements 1 to %I", position, (lua_Integer)array->count);
  return (size_t)position - 1;
}

/* ipairs reads one past the end, and must see nil there. Any other reader gets an error. */
static bool called_by_ipairs(lua_State *L) {
  lua_Debug caller;
  if (!lua_getstack(L, 1, &caller) || !lua_getinfo(L, "Sn", &caller)) return false;
  return caller.what[0] == 'C' && caller.name && strcmp(caller.name, "for iterator") == 0;
}

/* Stores the value at `index` if it is a number that fits a scalar as it is. Allocates nothing. */
__attribute__((always_inline)) static inline bool store_number(lua_State *L, int index, const lucl_array *array,
                                                               size_t i) {
  if (array->type->count != 1 || !array->block || array->block->gone || array->block->read_only ||
      lua_type(L, index) != LUA_TNUMBER)
    return false;
  array->block->touches++;
  return lucl_store_number(L, index, array->type->scalar, array->block->data + array->offset, i);
}

const char *lucl_assign(lua_State *L, int index, const lucl_array *array, size_t i, const lucl_type *type,
                        size_t offset) {
  char small[SMALL_ELEMENT];
  void *value = element_room(L, type, small);
  lucl_state *state = array->object.state;
  state->assigned_element = lucl_array_data(L, array) + i * array->type->size;
  bool stored = lucl_store(L, index, type, value);
  state->assigned_element = NULL;
  if (!stored)
    lucl_error(L, "element %I of this %s array: %s", (lua_Integer)i + 1, array->type->name, lua_tostring(L, -1));
  return memcpy(lucl_array_data(L, array) + i * array->type->size + offset, value, type->size);
}

int lucl_copy_element(lua_State *L) {
  const lucl_array *array = lucl_check(L, 1, &lucl_array_class);
  lucl_push_element(L, array, lua_isnoneornil(L, 3) ? check_position(L, array) : lucl_check_place(L, 2, array));
  return 1;
}

/* The slow paths. They are not inlined, so that the fast ones keep a small stack frame. */
__attribute__((noinline)) static int get_any(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) return lucl_index(L);
  const lucl_array *array = lucl_check(L, 1, &lucl_array_class);
  bool is_past_end = lua_isinteger(L, 2) && (size_t)lua_tointeger(L, 2) - 1 == array->count;
  if (is_past_end && called_by_ipairs(L)) return 0;
  if (lucl_is_scalar(array->type)) return lucl_copy_element(L);
  lucl_push_element_table(L, 1, check_position(L, array));
  return 1;
}

__attribute__((noinline)) static int set_any(lua_State *L) {
  const lucl_array *array = lucl_check(L, 1, &lucl_array_class);
  lucl_assign(L, 3, array, check_position(L, array), array->type, 0);
  return 0;
}

/* In __index or __newindex, returns the array if the key is an integer within it, and sets `i` to that key from 0.
   The metatable is hidden, so only lucl's userdata can arrive here, and reading its class is check enough. */
static inline const lucl_array *indexed_array(lua_State *L, size_t *i) {
  if (!lua_isinteger(L, 2)) return NULL;
  *i = (size_t)lua_tointeger(L, 2) - 1;
  const lucl_array *array = lua_touserdata(L, 1);
  bool is_array = array && array->object.class == &lucl_array_class && !array->object.released;
  return is_array && *i < array->count ? array : NULL;
}

int lucl_get_element(lua_State *L) {
  size_t i = 0;
  const lucl_array *array = indexed_array(L, &i);
  if (__builtin_expect(!array || !lucl_is_scalar(array->type), 0)) return get_any(L);
  const lucl_type *type = array->type;
  const void *data = lucl_array_contents(L, array);
  if (__builtin_expect(type->scalar == LUCL_FLOAT, 1))
    lua_pushnumber(L, ((const float *)data)[i]);
  else if (lucl_is_real(type))
    lua_pushnumber(L, lucl_get_real(type->scalar, data, i));
  else
    lua_pushinteger(L, lucl_get_integer(type->scalar, data, i));
  return 1;
}

int lucl_set_element(lua_State *L) {
  size_t i = 0;
  const lucl_array *array = indexed_array(L, &i);
  return __builtin_expect(array && store_number(L, 3, array, i), 1) ? 0 : set_any(L);
}

void lucl_fill_by_function(lua_State *L, const lucl_array *array, int function) {
  int top = lua_gettop(L);
  for (size_t i = 0; i < array->count; i++) {
    lua_pushvalue(L, function);
    lua_pushinteger(L, (lua_Integer)i + 1);
    lua_call(L, 1, 1);
    if (!store_number(L, top + 1, array, i)) lucl_assign(L, top + 1, array, i, array->type, 0);
    lua_settop(L, top);
  }
}
