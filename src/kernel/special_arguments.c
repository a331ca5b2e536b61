/* The arguments that are neither plain values nor memory: cl.scratch, cl.null and cl.as. */
#include "kernel.h"

typedef struct {
  lucl_object object;
  const lucl_type *type; /* NULL for the parameter's own */
  size_t count;          /* of a scratch */
  bool is_raw;           /* the value was given as a string of its bytes */
  char bytes[];          /* of a typed value */
} special;

static const lucl_class scratch_class, null_class, as_class;

static special *push_special(lua_State *L, const lucl_class *class, int type_index, size_t extra) {
  const lucl_type *type = lua_isnil(L, type_index) ? NULL : lucl_check_type(L, type_index);
  special *made = lucl_new(L, class, extra);
  made->type = type;
  lua_pushvalue(L, type_index);
  lua_setiuservalue(L, -2, LUCL_TYPE_VALUE);
  return made;
}

/* cl.scratch(count [, type]) */
static int new_scratch(lua_State *L) {
  size_t count = lucl_check_size(L, 1, 1, "the count of a scratch");
  lua_settop(L, 2);
  push_special(L, &scratch_class, 2, 0)->count = count;
  return 1;
}

/* cl.as(type, value) */
static int new_as(lua_State *L) {
  const lucl_type *type = lucl_check_type(L, 1);
  lua_settop(L, 2);
  special *made = push_special(L, &as_class, 1, type->size);
  /* "1024" has the size of an int, and is surely not meant as its bytes. */
  bool is_numeral = lucl_is_scalar(type) && lua_isnumber(L, 2);
  made->is_raw = lua_type(L, 2) == LUA_TSTRING && lua_rawlen(L, 2) == type->size && !is_numeral;
  if (made->is_raw)
    memcpy(made->bytes, lua_tostring(L, 2), type->size);
  else if (!lucl_store(L, 2, type, made->bytes))
    lucl_error(L, "cl.as: %s", lua_tostring(L, -1));
  return 1;
}

static void bind_scratch(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const special *scratch = (const special *)object;
  const lucl_parameter *parameter = binding->parameter;
  const lucl_type *type = scratch->type ? scratch->type : parameter->type;
  if (parameter->kind != LUCL_LOCAL && (parameter->kind != LUCL_UNKNOWN || lucl_takes_pointer(binding)))
    lucl_refuse_kind(L, binding);
  if (type && !lucl_type_fits(type, lucl_wanted_type(parameter, type)))
    lucl_refuse(L, binding, "its type is not the parameter's");
  size_t size = type ? type->size : parameter->size;
  if (!size)
    lucl_refuse(L, binding, "the size of an element is not known; give its type, as in cl.scratch(count, \"float\")");
  /* Too much is refused with the launch, where the whole is known. */
  size_t most = (size_t)1 << 48, bytes = scratch->count > most / size ? most : scratch->count * size;
  binding->scratch += bytes;
  if (bytes <= binding->stream->local_memory) lucl_set_argument(L, binding, bytes, NULL);
}

static void bind_null(lua_State *L, lucl_object *object, lucl_binding *binding) {
  (void)object;
  if (!lucl_takes_pointer(binding)) lucl_refuse_kind(L, binding);
  lucl_set_argument(L, binding, sizeof(cl_mem), &(cl_mem){NULL});
}

static void bind_as(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const special *value = (const special *)object;
  const lucl_parameter *parameter = binding->parameter;
  if (parameter->kind == LUCL_UNKNOWN && lucl_takes_pointer(binding)) lucl_refuse(L, binding, "it needs a buffer");
  if (parameter->kind != LUCL_UNKNOWN && parameter->kind != LUCL_VALUE) lucl_refuse_kind(L, binding);
  if (parameter->type ? !lucl_same_type(value->type, lucl_wanted_type(parameter, value->type))
                      : parameter->size && parameter->size != value->type->size)
    lucl_refuse(L, binding, parameter->type ? "the types differ" : "the sizes differ");
  lucl_set_argument(L, binding, value->type->size, value->bytes);
}

static int get_count(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)((special *)lucl_check(L, 1, &scratch_class))->count);
  return 1;
}
static int get_value(lua_State *L) {
  const special *value = lucl_check(L, 1, &as_class);
  if (value->is_raw)
    lua_pushlstring(L, (const char *)value->bytes, value->type->size);
  else
    lucl_push_value(L, value->type, value->bytes);
  return 1;
}

static int scratch_text(lua_State *L) {
  const special *scratch = lucl_check(L, 1, &scratch_class);
  lua_pushfstring(L, scratch->type ? "cl.scratch(%I, %s)" : "cl.scratch(%I)", (lua_Integer)scratch->count,
                  scratch->type ? scratch->type->name : "");
  return 1;
}

static int null_text(lua_State *L) {
  lua_pushliteral(L, "cl.null");
  return 1;
}

static int as_text(lua_State *L) {
  const special *value = lucl_check(L, 1, &as_class);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  lua_pushfstring(L, "cl.as(%s, ", value->type->name);
  luaL_addvalue(&text);
  lucl_add_value_text(&text, value->type, value->bytes);
  luaL_addchar(&text, ')');
  luaL_pushresult(&text);
  return 1;
}

static const char *describe(lua_State *L, int index) { return luaL_tolstring(L, index, NULL); }

static const lucl_class scratch_class = {
    .name = "scratch",
    .size = sizeof(special),
    .user_values = LUCL_TYPE_VALUE,
    .fields = (const luaL_Reg[]){{"count", get_count}, {"type", lucl_get_type}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", scratch_text}, {NULL, NULL}},
    .bind = bind_scratch,
    .describe = describe,
};

static const lucl_class null_class = {
    .name = "null",
    .size = sizeof(special),
    .user_values = 1,
    .metamethods = (const luaL_Reg[]){{"__tostring", null_text}, {NULL, NULL}},
    .bind = bind_null,
    .describe = describe,
};

static const lucl_class as_class = {
    .name = "as",
    .size = sizeof(special),
    .user_values = LUCL_TYPE_VALUE,
    .fields = (const luaL_Reg[]){{"type", lucl_get_type}, {"value", get_value}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__tostring", as_text}, {NULL, NULL}},
    .bind = bind_as,
    .describe = describe,
};

void lucl_open_special_arguments(lua_State *L) {
  lucl_register(L, &scratch_class);
  lucl_register(L, &null_class);
  lucl_register(L, &as_class);
  lucl_publish(L, (const luaL_Reg[]){{"scratch", new_scratch}, {"as", new_as}, {NULL, NULL}});
  lua_getfield(L, -1, "public");
  lucl_new(L, &null_class, 0);
  lua_setfield(L, -2, "null");
  lua_pop(L, 1);
}
