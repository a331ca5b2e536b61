/* The shape of an array or a buffer, which is the list `shape` among its plain fields. */
#include "array.h"

size_t lucl_check_axes(lua_State *L, int list, size_t *values, const char *what) {
  if (!lua_istable(L, list))
    lucl_error(L, "%s must be a list, such as {480, 640}, got %s", what, lucl_push_shown(L, list));
  lucl_make_plain(L, list);
  size_t axes = lua_rawlen(L, list);
  if (axes > LUCL_MOST_AXES) lucl_error(L, "%s has at most %d axes", what, LUCL_MOST_AXES);
  for (size_t i = 0; i < axes; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, list, (lua_Integer)i + 1);
    values[i] = lucl_check_size(L, -1, 0, "the length of an axis");
  }
  return axes;
}

void lucl_set_shape(lua_State *L, int array, const size_t *region, size_t count) {
  size_t shape[3];
  for (size_t i = 0; i < count; i++) shape[i] = region[count - 1 - i];
  array = lua_absindex(L, array);
  lucl_push_sizes(L, shape, count);
  lucl_set_data(L, array, "shape");
}

lucl_shape lucl_shape_of(lua_State *L, int index) {
  const lucl_array *array = lucl_test(L, index, &lucl_array_class);
  lucl_shape shape = {0};
  int top = lua_gettop(L);
  if (lua_getiuservalue(L, index, 1) == LUA_TTABLE && lucl_option(L, top + 1, "shape")) {
    size_t count = 1;
    while (shape.axes < LUCL_MOST_AXES && lua_rawgeti(L, top + 2, (lua_Integer)shape.axes + 1) != LUA_TNIL) {
      shape.lengths[shape.axes] = (size_t)lua_tointeger(L, -1);
      count = lucl_product(count, shape.lengths[shape.axes++]);
      lua_pop(L, 1);
    }
    if (array && count != array->count) shape.axes = 0;
  }
  lua_settop(L, top);
  return shape;
}

/* Scripts call this in their innermost loops, so it reads the shape once and in place. */
size_t lucl_check_place(lua_State *L, int first, const lucl_array *array) {
  int top = lua_gettop(L), given = top - first + 1, outside = 0;
  size_t place = 0, count = 1;
  bool fits = lua_getiuservalue(L, 1, 1) == LUA_TTABLE && lua_getfield(L, -1, "shape") == LUA_TTABLE &&
              lua_rawlen(L, -1) == (size_t)given;
  for (int axis = 0; fits && axis < given; axis++, lua_pop(L, 1)) {
    lua_rawgeti(L, top + 2, axis + 1);
    size_t length = (size_t)lua_tointeger(L, -1), index = lucl_check_size(L, first + axis, 1, "an index");
    if (index > length) outside = axis + 1;
    place = place * length + index - 1;
    count = lucl_product(count, length);
  }
  if (fits && given && !outside && count == array->count) return place;
  lucl_need_stack(L, LUCL_MOST_AXES + 8);
  lucl_shape shape = lucl_shape_of(L, 1);
  if (!shape.axes) lucl_error(L, "an array with no shape takes one index; array:reshape gives it a shape");
  const char *extent = lucl_push_extent(L, shape.lengths, shape.axes);
  if (!outside) lucl_error(L, "an array of shape %s takes an index for each axis, got %d", extent, given);
  lucl_error(L, "index %I is out of range for axis %d of an array of shape %s", lua_tointeger(L, first + outside - 1),
             outside, extent);
}

const char *lucl_push_shape_conflict(lua_State *L, int first, int second) {
  if (!lucl_to_object(L, first) || !lucl_to_object(L, second)) return NULL;
  lucl_shape a = lucl_shape_of(L, first), b = lucl_shape_of(L, second);
  if (!a.axes || !b.axes || memcmp(&a, &b, sizeof a) == 0) return NULL;
  lucl_push_extent(L, a.lengths, a.axes);
  lua_pushliteral(L, " vs ");
  lucl_push_extent(L, b.lengths, b.axes);
  lua_concat(L, 3);
  return lua_tostring(L, -1);
}

/* core.shape_conflict(a, b) -> text or nil */
static int shape_conflict(lua_State *L) { return lucl_push_shape_conflict(L, 1, 2) != NULL; }

void lucl_check_rows(lua_State *L, int index, size_t row, const char *what) {
  lucl_shape shape = lucl_shape_of(L, index);
  size_t length = 1;
  for (size_t axis = shape.axes; axis > 0 && length < row; axis--) length *= shape.lengths[axis - 1];
  if (shape.axes < 2 || length == row) return;
  lucl_error(L, "%s: an array of shape %s has no rows of %I elements; array:reshape changes a shape on purpose", what,
             lucl_push_extent(L, shape.lengths, shape.axes), (lua_Integer)row);
}

void lucl_copy_shape(lua_State *L, int to, int from) {
  int top = lua_gettop(L);
  if (lua_getiuservalue(L, from, 1) == LUA_TTABLE && lucl_option(L, top + 1, "shape")) lucl_set_data(L, to, "shape");
  lua_settop(L, top);
}

void lucl_reshape(lua_State *L, int index, size_t count, int list) {
  index = lua_absindex(L, index);
  size_t shape[LUCL_MOST_AXES], axes = lucl_check_axes(L, list, shape, "a shape"), held = 1;
  for (size_t i = 0; i < axes; i++) held = lucl_product(held, shape[i]);
  lucl_need_stack(L, LUCL_MOST_AXES + 8);
  if (held != count)
    lucl_error(L, "the shape {%s} does not hold the %s's %I elements", lucl_push_extent(L, shape, axes),
               lucl_to_object(L, index)->class->name, (lua_Integer)count);
  lucl_push_sizes(L, shape, axes);
  lucl_set_data(L, index, "shape");
}

/* array:reshape(shape) -> an array over the same memory */
static int reshape(lua_State *L) {
  const lucl_array *array = lucl_check(L, 1, &lucl_array_class);
  lua_settop(L, 2);
  lucl_push_view(L, 0, array->count);
  lucl_reshape(L, -1, array->count, 2);
  return 1;
}

void lucl_open_shapes(lua_State *L) {
  lucl_set_function_field(L, "shape_conflict", shape_conflict);
  lucl_add_methods(L, &lucl_array_class, (const luaL_Reg[]){{"reshape", reshape}, {NULL, NULL}});
}
