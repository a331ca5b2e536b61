/* The table that `array[i]` gives for a vector or a struct.

   It reads as a copy of the element, made when the array was indexed. An assignment to it changes both that copy and
   the array. Lua reports only assignments to absent keys, so the table holds nothing but one hidden entry, its `part`,
   and metamethods do the rest. */
#include "array.h"

/* An element, or a vector, struct or list inside one. Its user value OWNER is its parent, or else its array. */
typedef struct part {
  lucl_object object;
  const lucl_array *array;
  struct part *parent;
  const lucl_type *type;
  size_t element, offset; /* from 0; in bytes into that element */
  bool changed;           /* assigned to, and not stored back since */
  char bytes[];
} part;

enum { OWNER = 2 };
static const lucl_class part_class = {.name = "element", .size = sizeof(part), .user_values = OWNER};
static const char hidden_key = 0; /* Its address is also the metatable's key in the registry. */

/* Pushes the table. The caller fills in the part's bytes. */
static part *push_part(lua_State *L, int owner, const lucl_array *array, size_t element, const lucl_type *type) {
  lua_createtable(L, 0, 1);
  part *made = lucl_new_in(L, array->object.state, &part_class, type->size);
  made->array = array;
  made->element = element;
  made->type = type;
  lua_pushvalue(L, owner);
  lua_setiuservalue(L, -2, OWNER);
  lua_rawsetp(L, -2, &hidden_key);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &hidden_key);
  lua_setmetatable(L, -2);
  return made;
}

void lucl_push_element_table(lua_State *L, int index, size_t i) {
  const lucl_array *array = lua_touserdata(L, index);
  part *made = push_part(L, index, array, i, array->type);
  memcpy(made->bytes, lucl_array_contents(L, array) + i * array->type->size, array->type->size);
}

/* Replaces the table at index 1 with its part. */
static part *check_part(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_rawgetp(L, 1, &hidden_key);
  lua_replace(L, 1);
  return lucl_check(L, 1, &part_class);
}

/* The position, from 0, of the member that the key at index 2 names. With no such member, it is out of range. */
static size_t find_member(lua_State *L, const lucl_type *type) {
  if (type->scalar != LUCL_STRUCT) return lua_type(L, 2) == LUA_TNUMBER ? (size_t)lua_tointeger(L, 2) - 1 : SIZE_MAX;
  const char *name = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
  size_t i = 0;
  while (i < type->count && strcmp(type->fields[i].name, name) != 0) i++;
  return i;
}

static void push_member(lua_State *L, part *self, size_t i) {
  lucl_field member = lucl_member(self->type, i);
  if (lucl_is_scalar(member.type)) {
    lucl_push_value(L, member.type, self->bytes + member.offset);
    return;
  }
  part *child = push_part(L, 1, self->array, self->element, member.type);
  child->parent = self;
  child->offset = self->offset + member.offset;
  memcpy(child->bytes, self->bytes + member.offset, member.type->size);
}

static int get_member(lua_State *L) {
  part *self = check_part(L);
  size_t i = find_member(L, self->type);
  if (i < self->type->count) push_member(L, self, i);
  return i < self->type->count;
}

static const char *element_address(lua_State *L, const part *self) {
  return lucl_array_contents(L, self->array) + self->element * self->array->type->size;
}

static int set_member(lua_State *L) {
  part *self = check_part(L);
  size_t i = find_member(L, self->type);
  if (i >= self->type->count) lucl_error(L, "%s has no member '%s'", self->type->name, luaL_tolstring(L, 2, NULL));
  lucl_field member = lucl_member(self->type, i);
  size_t offset = self->offset + member.offset, size = member.type->size;
  if (memcmp(element_address(L, self) + offset, self->bytes + member.offset, size) != 0)
    lucl_error(L,
               "element %I has changed since this table was read from it; index the array again, or take a copy of "
               "your own with array:get(i)",
               (lua_Integer)self->element + 1);
  const char *bytes = lucl_assign(L, 3, self->array, self->element, member.type, offset);
  for (; self; self = self->parent) {
    memcpy(self->bytes + (offset - self->offset), bytes, size);
    self->changed = true;
  }
  return 0;
}

static int next_member(lua_State *L) {
  part *self = check_part(L);
  size_t i = lua_isnoneornil(L, 2) ? 0 : find_member(L, self->type) + 1;
  if (i >= self->type->count) return 0;
  if (self->type->scalar == LUCL_STRUCT)
    lua_pushstring(L, self->type->fields[i].name);
  else
    lua_pushinteger(L, (lua_Integer)i + 1);
  push_member(L, self, i);
  return 2;
}

static int get_pairs(lua_State *L) {
  lua_pushcfunction(L, next_member);
  lua_pushvalue(L, 1);
  return 2;
}

static int get_length(lua_State *L) {
  const lucl_type *type = check_part(L)->type;
  lua_pushinteger(L, type->scalar == LUCL_STRUCT ? 0 : (lua_Integer)type->count);
  return 1;
}

static int to_text(lua_State *L) {
  const part *self = check_part(L);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  lucl_add_value_text(&text, self->type, self->bytes);
  luaL_pushresult(&text);
  return 1;
}

/* Called when the table is given to lucl as a value. A script that edits an element and then stores it elsewhere has
   probably taken it for a copy, and does not know that the array has changed. */
static int to_plain(lua_State *L) {
  part *self = check_part(L);
  if (self->changed && element_address(L, self) != self->object.state->assigned_element)
    lucl_error(L,
               "this table is element %I of an array, and assigning to it has changed that array; to edit a copy "
               "and use it elsewhere, take one with array:get(i)",
               (lua_Integer)self->element + 1);
  self->changed = false;
  lucl_push_value(L, self->type, self->bytes);
  return 1;
}

void lucl_open_element_tables(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__index", get_member},
                                         {"__newindex", set_member},
                                         {"__pairs", get_pairs},
                                         {"__len", get_length},
                                         {"__tostring", to_text},
                                         {LUCL_PLAIN, to_plain},
                                         {NULL, NULL}};
  lucl_register(L, &part_class);
  luaL_newlib(L, metamethods);
  lucl_set_string_field(L, "__metatable", "lucl.element");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &hidden_key);
}
