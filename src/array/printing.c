/* Arrays as text: a line for a plain one, and rows for one with a shape. Only the ends of a long axis are shown. */
#include "array.h"

typedef struct {
  const lucl_array *array;
  luaL_Buffer text;
  void *element;                  /* room for a copy, since a finalizer may release the array while text is added */
  size_t rows, columns, channels; /* of a slice; channels is 0 unless they are an axis */
  size_t width;                   /* of the longest number so far, to which all are padded */
} printer;

/* The last of three axes holds a picture's channels, if it is short enough. */
static size_t count_channels(const lucl_shape *shape) {
  return shape->axes == 3 && shape->lengths[2] <= 4 ? shape->lengths[2] : 0;
}

/* Pushes "2, 1" for the indices of `i` in the first `axes` axes. */
static const char *push_indices(lua_State *L, const lucl_shape *shape, size_t axes, size_t i) {
  if (axes > 1) push_indices(L, shape, axes - 1, i / shape->lengths[axes - 1]);
  lua_pushfstring(L, axes > 1 ? ", %I" : "%I", (lua_Integer)(i % shape->lengths[axes - 1]) + 1);
  if (axes > 1) lua_concat(L, 2);
  return lua_tostring(L, -1);
}

const char *lucl_push_place(lua_State *L, const lucl_shape *shape, size_t i) {
  if (shape->axes < 2) return lua_pushliteral(L, "");
  size_t channels = count_channels(shape);
  size_t axes = channels ? 2 : shape->axes;
  size_t cell = channels ? i / channels : i;
  size_t rows = shape->lengths[axes - 2];
  size_t columns = shape->lengths[axes - 1];
  if (!rows || !columns) return lua_pushliteral(L, "");
  int top = lua_gettop(L);
  lua_pushstring(L, axes > 2 ? " (slice " : " (");
  if (axes > 2) push_indices(L, shape, axes - 2, cell / columns / rows);
  lua_pushfstring(L, "%srow %I, column %I", axes > 2 ? ", " : "", (lua_Integer)(cell / columns % rows) + 1,
                  (lua_Integer)(cell % columns) + 1);
  if (channels) lua_pushfstring(L, ", channel %I", (lua_Integer)(i % channels) + 1);
  lua_pushliteral(L, ")");
  lua_concat(L, lua_gettop(L) - top);
  return lua_tostring(L, -1);
}

/* Whether the middle of an axis is left out from position `i` on. */
static bool skips(size_t i, size_t length, size_t ends) { return i == ends && length > 2 * ends + 2; }

static void add_element(printer *p, size_t i) {
  const lucl_type *type = p->array->type;
  memcpy(p->element, lucl_array_contents(p->text.L, p->array) + i * type->size, type->size);
  lucl_add_value_text(&p->text, type, p->element);
}

static void add_cell(printer *p, size_t cell) {
  if (!p->channels) {
    add_element(p, cell);
    return;
  }
  for (size_t i = 0; i < p->channels; i++) {
    luaL_addstring(&p->text, i ? ", " : "{");
    add_element(p, cell * p->channels + i);
  }
  luaL_addchar(&p->text, '}');
}

/* Moves the text from `start` on to the right, to fill the width. */
static void align(printer *p, size_t start) {
  size_t length = luaL_bufflen(&p->text) - start;
  if (length > p->width) p->width = length;
  size_t padding = p->width - length;
  char *cell = luaL_prepbuffsize(&p->text, padding) - length;
  memmove(cell + padding, cell, length);
  memset(cell, ' ', padding);
  luaL_addsize(&p->text, padding);
}

static void add_row(printer *p, size_t row) {
  const lucl_type *type = p->array->type;
  size_t ends = 1;
  if (lucl_is_builtin(type)) ends = type->count == 1 && p->channels <= 1 ? 4 : 2;
  luaL_addchar(&p->text, '{');
  for (size_t i = 0; i < p->columns; i++) {
    if (i) luaL_addstring(&p->text, ", ");
    if (skips(i, p->columns, ends)) {
      luaL_addstring(&p->text, "..., ");
      i = p->columns - ends;
    }
    size_t start = luaL_bufflen(&p->text);
    add_cell(p, row * p->columns + i);
    if (p->rows) align(p, start);
  }
  luaL_addchar(&p->text, '}');
}

static void add_rows(printer *p, size_t slice, size_t ends) {
  for (size_t i = 0; i < p->rows; i++) {
    if (skips(i, p->rows, ends)) {
      luaL_addstring(&p->text, "\n  ...");
      i = p->rows - ends;
    }
    luaL_addstring(&p->text, "\n  ");
    add_row(p, slice * p->rows + i);
  }
}

static void add_slices(printer *p, const lucl_shape *shape) {
  if (shape->axes == 2 || p->channels) {
    add_rows(p, 0, 4);
    return;
  }
  size_t slices = 1;
  for (size_t axis = 0; axis + 2 < shape->axes; axis++) slices *= shape->lengths[axis];
  for (size_t i = 0; i < slices; i++) {
    if (skips(i, slices, 1)) {
      luaL_addstring(&p->text, "\n...");
      i = slices - 1;
    }
    luaL_addstring(&p->text, "\nslice ");
    push_indices(p->text.L, shape, shape->axes - 2, i);
    luaL_addvalue(&p->text);
    add_rows(p, i, 2);
  }
}

int lucl_array_text(lua_State *L) {
  const lucl_array *array = lucl_check(L, 1, &lucl_array_class);
  lucl_shape shape = lucl_shape_of(L, 1);
  if (shape.axes < 2) shape = (lucl_shape){1, {array->count}};
  lucl_need_stack(L, LUCL_MOST_AXES + 8);
  printer p = {.array = array, .element = lua_newuserdatauv(L, array->type->size, 0), .columns = array->count};
  lua_pushfstring(L, "%s[%s]", array->type->name, lucl_push_extent(L, shape.lengths, shape.axes));
  const char *gone = array->block ? array->block->gone : "released";
  if (gone) {
    lua_pushfstring(L, "%s (%s)", lua_tostring(L, -1), gone);
    return 1;
  }
  luaL_buffinit(L, &p.text);
  if (shape.axes == 1 || array->count == 0) {
    luaL_addchar(&p.text, ' ');
    add_row(&p, 0);
  } else {
    p.channels = count_channels(&shape);
    size_t axes = p.channels ? 2 : shape.axes;
    p.rows = shape.lengths[axes - 2];
    p.columns = shape.lengths[axes - 1];
    /* The first pass only finds the width. */
    add_slices(&p, &shape);
    luaL_buffsub(&p.text, luaL_bufflen(&p.text));
    add_slices(&p, &shape);
  }
  luaL_pushresult(&p.text);
  lua_concat(L, 2);
  return 1;
}
