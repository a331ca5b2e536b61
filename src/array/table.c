/* Whole tables to arrays and back. */
#include "array.h"

#include <limits.h>

/* Values are popped a batch at a time, which saves a call for each. */
enum { BATCH = 64, LARGE_TABLE = 1 << 19 };

/* Stores numbers that fit as they are, from element `i` on. Returns the index of the first that needs lucl_store. */
static size_t store_plain(lua_State *L, int table, lucl_scalar scalar, void *data, size_t i, size_t count) {
  int top = lua_gettop(L);
  /* lua_geti is the faster, and is raw for a table with no metatable. */
  int (*get)(lua_State *, int, lua_Integer) = lua_getmetatable(L, table) ? lua_rawgeti : lua_geti;
  for (; i < count && get(L, table, (lua_Integer)i + 1) == LUA_TNUMBER && lucl_store_number(L, -1, scalar, data, i);
       i++)
    if (i % BATCH == 0) lua_settop(L, top);
  lua_settop(L, top);
  return i;
}

/* The length of the list on top of the stack, which is made a plain table. */
static size_t check_list(lua_State *L) {
  int list = lua_gettop(L);
  lucl_make_plain(L, list);
  size_t count = lua_rawlen(L, list);
  if (lua_rawgeti(L, list, 0) != LUA_TNIL) lucl_error(L, "the table has an element 0, but indices start at 1");
  if (count == 0 && lua_next(L, list)) lucl_error(L, "expected a list of elements, got a table with other keys");
  lua_settop(L, list);
  return count;
}

/* The lengths of the table's first row, of that row's first row, and so on, less the lists that make one element. */
static lucl_shape find_shape(lua_State *L, int table, const lucl_type *type) {
  lucl_shape shape = {0};
  int top = lua_gettop(L);
  for (lua_pushvalue(L, table); lua_istable(L, -1); lua_rawgeti(L, -1, 1), lua_remove(L, -2)) {
    lucl_make_plain(L, -1);
    if (shape.axes && !lua_rawlen(L, -1)) break;
    if (shape.axes == LUCL_MOST_AXES) lucl_error(L, "the table is nested more than %d deep", LUCL_MOST_AXES);
    shape.lengths[shape.axes++] = lua_rawlen(L, -1);
  }
  lua_settop(L, top);
  for (; shape.axes > 1 && !lucl_is_scalar(type) && type->scalar != LUCL_STRUCT; type = lucl_member(type, 0).type)
    shape.axes--;
  return shape;
}

/* Stores the list on top of the stack, which is row `row`, from 0, of those that run along this axis. */
// NOLINTNEXTLINE(misc-no-recursion): once for each axis
static void store_rows(lua_State *L, const lucl_array *array, const lucl_shape *shape, size_t axis, size_t row) {
  const lucl_type *type = array->type;
  size_t count = shape->lengths[axis];
  int list = lua_gettop(L);
  if (!lua_istable(L, list) || check_list(L) != count)
    lucl_error(L, "the table's rows differ: row %I is not a list of %I, as the first is", (lua_Integer)row + 1,
               (lua_Integer)count);
  bool is_last = axis + 1 == shape->axes;
  char *data = array->block->data + row * count * type->size; /* No finalizer can reach the new array. */
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    if (is_last && lucl_is_scalar(type)) i = store_plain(L, list, type->scalar, data, i, count);
    if (i == count) break;
    lua_rawgeti(L, list, (lua_Integer)i + 1);
    if (!is_last) {
      store_rows(L, array, shape, axis + 1, row * count + i);
    } else if (!lucl_store(L, -1, type, data + i * type->size)) {
      const char *why = lua_tostring(L, -1);
      lucl_error(L, "element %I%s of the table for %s: %s", (lua_Integer)(row * count + i) + 1,
                 lucl_push_place(L, shape, row * count + i), type->name, why);
    }
  }
}

lucl_array *lucl_array_from_table(lua_State *L, int type_index, int table) {
  table = lua_absindex(L, table);
  lucl_make_plain(L, table);
  lucl_need_stack(L, BATCH + 2 * LUCL_MOST_AXES + LUA_MINSTACK);
  lucl_shape shape = find_shape(L, table, lucl_check_type(L, type_index));
  size_t count = 1;
  for (size_t axis = 0; axis < shape.axes; axis++) count = lucl_product(count, shape.lengths[axis]);
  lucl_array *array = lucl_new_array(L, type_index, count);
  int index = lua_gettop(L);
  if (shape.axes > 1) {
    lucl_push_sizes(L, shape.lengths, shape.axes);
    lucl_set_data(L, index, "shape");
  } else {
    lucl_prefault(array->block->data, lucl_array_size(array));
  }
  lua_pushvalue(L, table);
  store_rows(L, array, &shape, 0, 0);
  lua_settop(L, index);
  return array;
}

lucl_array *lucl_check_host_data(lua_State *L, int index, int type_index, const char *what) {
  if (lua_istable(L, index)) {
    lucl_array_from_table(L, lua_absindex(L, type_index), index);
    lua_replace(L, index);
  }
  if (!lucl_test(L, index, &lucl_array_class))
    lucl_error(L, "%s: expected an array or a table, got %s", what, lucl_push_shown(L, index));
  return lucl_check(L, index, &lucl_array_class);
}

lucl_array *lucl_check_source(lua_State *L, int index, int owner, const char *what) {
  lucl_push_type_of(L, owner);
  lucl_array *array = lucl_check_host_data(L, index, -1, what);
  const lucl_type *type = lucl_check_type(L, -1);
  if (!lucl_same_type(array->type, type))
    lucl_error(L, "%s: expected an array of %s, got %s", what, type->name, lucl_push_shown(L, index));
  lua_pop(L, 1);
  return array;
}

typedef struct {
  lua_State *L;
  lua_Alloc allocate;
  void *context;
  char *items; /* the large block */
  size_t size;
} allocator;

/* Replaces Lua's allocator while a table is made, to find the table's large block and fault in its pages. It puts the
   old allocator back after that block, and after a failure, since Lua may then raise. */
static void *allocate_at_once(void *context, void *old, size_t old_size, size_t size) {
  allocator *own = context;
  char *block = own->allocate(own->context, old, old_size, size);
  if (size >= LARGE_TABLE || (size && !block)) lua_setallocf(own->L, own->allocate, own->context);
  if (size >= LARGE_TABLE && block) {
    lucl_prefault(block, size);
    own->items = block;
    own->size = size;
  }
  return block;
}

/* An item of a table as Lua 5.4 stores it. `push_list` checks this layout before anything relies on it. */
typedef struct {
  union {
    lua_Number real;
    lua_Integer integer;
  };
  unsigned char tag;
} table_item;

/* Pushes a table with room for `count` items. Filling a large one through Lua's API is slow, so this returns its items
   to be written in place. To check their layout it first sets the last item through the API, which also leaves a
   number's tag there for the caller to copy. Returns NULL for a small table, or if the check fails. */
static table_item *push_list(lua_State *L, int count, bool of_reals) {
  allocator own = {.L = L};
  own.allocate = lua_getallocf(L, &own.context);
  if (count >= LARGE_TABLE / (int)sizeof(lua_Number)) lua_setallocf(L, allocate_at_once, &own);
  lua_createtable(L, count, 0);
  if (!own.items || own.size != count * sizeof(table_item)) return NULL;
  table_item *items = (table_item *)own.items;
  const table_item probe = {.real = M_PI};
  unsigned char empty = items[count - 1].tag;
  if (of_reals)
    lua_pushnumber(L, probe.real);
  else
    lua_pushinteger(L, probe.integer);
  lua_rawseti(L, -2, count);
  return items[count - 1].tag != empty && items[count - 1].integer == probe.integer ? items : NULL;
}

static int to_table(lua_State *L) {
  const lucl_array *array = lucl_check(L, 1, &lucl_array_class);
  if (array->count > INT_MAX / 2)
    lucl_error(L, "a table cannot hold %I elements; take a slice", (lua_Integer)array->count);
  int count = (int)array->count;
  table_item *items = push_list(L, count, lucl_is_real(array->type));
  unsigned char number_tag = items ? items[count - 1].tag : 0;
  int table = lua_gettop(L);
  const void *data = lucl_array_contents(L, array);
  /* Backwards, since the end of the new table is still in the cache. */
#define SET_ALL(push, member, c_type, value_type)                                                                      \
  for (int i = count - 1; i >= 0; i--) {                                                                               \
    value_type value = (value_type)((const c_type *)data)[i];                                                          \
    if (items) {                                                                                                       \
      items[i].member = value;                                                                                         \
      items[i].tag = number_tag;                                                                                       \
    } else {                                                                                                           \
      push(L, value);                                                                                                  \
      lua_rawseti(L, table, i + 1);                                                                                    \
    }                                                                                                                  \
  }                                                                                                                    \
  break;
  switch (lucl_is_scalar(array->type) ? array->type->scalar : LUCL_STRUCT) {
#define CASE(name, c_type, least, greatest)                                                                            \
  case LUCL_##name:                                                                                                    \
    SET_ALL(lua_pushinteger, integer, c_type, lua_Integer)
    LUCL_INTEGERS(CASE)
  case LUCL_FLOAT:
    SET_ALL(lua_pushnumber, real, float, double)
  case LUCL_DOUBLE:
    SET_ALL(lua_pushnumber, real, double, double)
  default:
    for (int i = 0; i < count; i++) {
      lucl_push_element(L, array, (size_t)i);
      lua_rawseti(L, table, i + 1);
    }
  }
  return 1;
}

void lucl_open_array_table(lua_State *L) {
  lucl_add_methods(L, &lucl_array_class, (const luaL_Reg[]){{"totable", to_table}, {NULL, NULL}});
}
