/* Element types: OpenCL C's own, and structs laid out as a device's compiler reported. */
#include "array.h"

enum { WIDTHS = 6, DEEPEST = 32, LARGEST = 1 << 24, ANCHORS = 2 };
static const size_t widths[WIDTHS] = {1, 2, 3, 4, 8, 16};

#define VECTOR(name, scalar, size, count)                                                                              \
  { #name #count, scalar, (size_t)(size) * ((count) == 3 ? 4 : (count)), count, NULL }
#define FAMILY(name, scalar, size)                                                                                     \
  {                                                                                                                    \
    {#name, scalar, size, 1, NULL}, VECTOR(name, scalar, size, 2), VECTOR(name, scalar, size, 3),                      \
        VECTOR(name, scalar, size, 4), VECTOR(name, scalar, size, 8), VECTOR(name, scalar, size, 16)                   \
  }
static const lucl_type builtins[LUCL_STRUCT][WIDTHS] = {
    FAMILY(char, LUCL_CHAR, 1),     FAMILY(uchar, LUCL_UCHAR, 1),   FAMILY(short, LUCL_SHORT, 2),
    FAMILY(ushort, LUCL_USHORT, 2), FAMILY(int, LUCL_INT, 4),       FAMILY(uint, LUCL_UINT, 4),
    FAMILY(long, LUCL_LONG, 8),     FAMILY(ulong, LUCL_ULONG, 8),   FAMILY(half, LUCL_HALF, 2),
    FAMILY(float, LUCL_FLOAT, 4),   FAMILY(double, LUCL_DOUBLE, 8),
};

typedef struct {
  lucl_object object;
  lucl_type type;
  int depth;
  lucl_field fields[];
} type_object;

const lucl_type *lucl_builtin(lucl_scalar scalar, size_t components) {
  for (int i = 0; i < WIDTHS; i++)
    if (widths[i] == components) return &builtins[scalar][i];
  return NULL;
}

/* Pushes a table from each built-in type's name to its size. */
static void push_builtins(lua_State *L) {
  lua_newtable(L);
  for (int scalar = 0; scalar < LUCL_STRUCT; scalar++) {
    for (int i = 0; i < WIDTHS; i++) {
      lucl_set_integer_field(L, builtins[scalar][i].name, (lua_Integer)builtins[scalar][i].size);
    }
  }
}

const lucl_type *lucl_check_type(lua_State *L, int index) {
  const type_object *object = lucl_test(L, index, &lucl_type_class);
  if (object) return &object->type;
  if (lua_type(L, index) != LUA_TSTRING)
    lucl_error(L, "expected a type, such as \"float\" or program:type(\"Body\"), got %s", lucl_push_shown(L, index));
  size_t length = 0;
  const char *name = lua_tolstring(L, index, &length);
  for (int scalar = 0; scalar < LUCL_STRUCT && length == strlen(name); scalar++)
    for (int i = 0; i < WIDTHS && name[0] == builtins[scalar][0].name[0]; i++)
      if (strcmp(name, builtins[scalar][i].name) == 0) return &builtins[scalar][i];
  push_builtins(L);
  lucl_error(L,
             "unknown type '%s'%s; the types are char, uchar, short, ushort, int, uint, long, ulong, half, float, "
             "double, their vectors such as float4, and what program:type gives",
             name, lucl_push_suggestion(L, name, -1));
}

bool lucl_same_type(const lucl_type *a, const lucl_type *b) {
  if (a == b) return true;
  if (lucl_is_builtin(a) || a->scalar != b->scalar || a->size != b->size || a->count != b->count) return false;
  for (size_t i = 0; i < (a->scalar == LUCL_LIST ? 1 : a->count); i++) {
    const lucl_field *x = &a->fields[i], *y = &b->fields[i];
    if (x->offset != y->offset || strcmp(x->name, y->name) != 0 || !lucl_same_type(x->type, y->type)) return false;
  }
  return true;
}

bool lucl_type_fits(const lucl_type *given, const lucl_type *wanted) {
  if (!wanted || given == wanted) return true;
  if (wanted->scalar == LUCL_LIST && lucl_type_fits(given, wanted->fields[0].type)) return true;
  /* Scalars and vectors of one kind fit each other, except vectors of 3, which have padding. */
  if (lucl_is_builtin(given)) return given->scalar == wanted->scalar && given->count != 3 && wanted->count != 3;
  return lucl_same_type(given, wanted);
}

/* Pushes a type with room for its fields, then the table that keeps their names and types alive. */
static type_object *new_type(lua_State *L, lucl_scalar scalar, size_t fields) {
  type_object *made = lucl_new(L, &lucl_type_class, fields * sizeof(lucl_field));
  made->type = (lucl_type){"", scalar, 0, 0, made->fields};
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, -3, ANCHORS);
  return made;
}

/* Pops a value into the table of anchors below it. */
static void anchor(lua_State *L) { lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1); }

static const char *anchor_string(lua_State *L) {
  const char *text = lucl_check_string(L, -1, NULL, "a name");
  anchor(L);
  return text;
}

static const lucl_type *anchor_member(lua_State *L, type_object *owner) {
  const lucl_type *type = lucl_check_type(L, -1);
  const type_object *member = lucl_test(L, -1, &lucl_type_class);
  if (member && member->depth >= owner->depth) owner->depth = member->depth + 1;
  if (owner->depth > DEEPEST) lucl_error(L, "types may nest at most %d deep", DEEPEST);
  anchor(L);
  return type;
}

static void check_largest(lua_State *L, double size) {
  if (size > LARGEST) lucl_error(L, "a struct may take at most %s", lucl_push_bytes(L, LARGEST));
}

/* core.struct_type(name, size, {{name, type, offset}, ...}) */
static int struct_type(lua_State *L) {
  size_t size = lucl_check_size(L, 2, 1, "a struct's size"), end = 0;
  luaL_checktype(L, 3, LUA_TTABLE);
  size_t count = lua_rawlen(L, 3);
  check_largest(L, (double)(count > size ? count : size));
  lua_settop(L, 3);
  lua_pushnil(L);
  type_object *made = new_type(L, LUCL_STRUCT, count);
  lua_pushvalue(L, 1);
  made->type.name = anchor_string(L);
  made->type.size = size;
  for (size_t i = 0; i < count; i++) {
    lucl_field *field = &made->fields[i];
    lua_rawgeti(L, 3, (lua_Integer)i + 1);
    lua_replace(L, 4);
    luaL_checktype(L, 4, LUA_TTABLE);
    field->offset = lucl_option_size(L, 4, "offset", 0, 0);
    lua_getfield(L, 4, "name");
    field->name = anchor_string(L);
    lua_getfield(L, 4, "type");
    field->type = anchor_member(L, made);
    if (field->offset < end || field->offset + field->type->size > size)
      lucl_error(L, "field '%s' of %s overlaps another or lies outside", field->name, made->type.name);
    end = field->offset + field->type->size;
    made->type.count++;
  }
  lua_pushvalue(L, 3);
  lucl_set_data(L, 5, "fields");
  lua_settop(L, 5);
  return 1;
}

/* core.list_type(item, count) */
static int list_type(lua_State *L) {
  size_t count = lucl_check_size(L, 2, 1, "an array field's length");
  lua_settop(L, 2);
  type_object *made = new_type(L, LUCL_LIST, 1);
  lua_pushvalue(L, 1);
  const lucl_type *item = anchor_member(L, made);
  check_largest(L, (double)count * (double)item->size);
  size_t stem = strcspn(item->name, "[");
  lua_pushlstring(L, item->name, stem);
  lua_pushfstring(L, "[%I]%s", (lua_Integer)count, item->name + stem);
  lua_concat(L, 2);
  made->fields[0] = (lucl_field){"", 0, item};
  made->type = (lucl_type){anchor_string(L), LUCL_LIST, count * item->size, count, made->fields};
  lua_pushvalue(L, 1);
  lucl_set_data(L, 3, "item");
  lua_pushvalue(L, 2);
  lucl_set_data(L, 3, "count");
  lua_settop(L, 3);
  return 1;
}

static int get_name(lua_State *L) {
  lua_pushstring(L, lucl_check_type(L, 1)->name);
  return 1;
}
static int get_size(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)lucl_check_type(L, 1)->size);
  return 1;
}

static int type_equal(lua_State *L) {
  const type_object *a = lucl_test(L, 1, &lucl_type_class);
  const type_object *b = lucl_test(L, 2, &lucl_type_class);
  lua_pushboolean(L, a && b && lucl_same_type(&a->type, &b->type));
  return 1;
}

static int type_text(lua_State *L) {
  const lucl_type *type = lucl_check_type(L, 1);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  luaL_addstring(&text, type->name);
  if (type->scalar == LUCL_STRUCT) {
    luaL_addstring(&text, " {");
    for (const lucl_field *field = type->fields; field < type->fields + type->count; field++) {
      lua_pushfstring(L, " %s %s at %I;", field->type->name, field->name, (lua_Integer)field->offset);
      luaL_addvalue(&text);
    }
    lua_pushfstring(L, " }  %I bytes", (lua_Integer)type->size);
    luaL_addvalue(&text);
  }
  luaL_pushresult(&text);
  return 1;
}

const lucl_class lucl_type_class = {
    .name = "type",
    .size = sizeof(type_object),
    .user_values = ANCHORS,
    .fields = (const luaL_Reg[]){{"name", get_name},
                                 {"size", get_size},
                                 {"fields", lucl_get_nothing},
                                 {"item", lucl_get_nothing},
                                 {"count", lucl_get_nothing},
                                 {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", type_text}, {"__eq", type_equal}, {NULL, NULL}},
};

void lucl_open_types(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"struct_type", struct_type}, {"list_type", list_type}, {"sizeof", get_size}, {NULL, NULL}};
  lucl_register(L, &lucl_type_class);
  luaL_setfuncs(L, functions, 0);
  push_builtins(L);
  lua_setfield(L, -2, "builtin_sizes");
}
