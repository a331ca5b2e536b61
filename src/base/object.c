/* Classes of userdata: making, checking, indexing and releasing their objects. */
#include "base.h"

/* Its address is the key under which a metatable holds its class. */
static const char class_key = 0;
/* Where a metatable holds its table of methods, and its table of getters and info rows. */
enum { METHODS = 1, FIELDS };

lucl_object *lucl_to_object(lua_State *L, int index) {
  lucl_object *object = lua_touserdata(L, index);
  if (!object || !lua_getmetatable(L, index)) return NULL;
  bool ours = lua_rawgetp(L, -1, &class_key) == LUA_TLIGHTUSERDATA;
  lua_pop(L, 2);
  return ours ? object : NULL;
}

void *lucl_test(lua_State *L, int index, const lucl_class *class) {
  lucl_object *object = lucl_to_object(L, index);
  return object && object->class == class ? object : NULL;
}

void *lucl_check(lua_State *L, int index, const lucl_class *class) {
  lucl_object *object = lucl_test(L, index, class);
  if (object && !object->released) return object;
  if (object) lucl_error(L, "this %s has been released", class->name);
  lua_Debug call;
  bool named = lua_getstack(L, 0, &call) && lua_getinfo(L, "n", &call) && call.name;
  bool dotted = named && index == 1 && strcmp(call.namewhat, "field") == 0;
  const char *shown = lucl_push_shown(L, index);
  lucl_error(L, "%s%sexpected %s %s, got %s%s", named ? call.name : "", named ? ": " : "",
             strchr("aeio", class->name[0]) ? "an" : "a", class->name, shown,
             dotted ? " (methods are called with ':')" : "");
}

static lucl_object *check_any(lua_State *L, int index) {
  lucl_object *object = lucl_to_object(L, index);
  if (!object) lucl_error(L, "expected a lucl object, got %s", lucl_push_shown(L, index));
  return object;
}

lucl_object *lucl_check_live(lua_State *L, int index) { return lucl_check(L, index, check_any(L, index)->class); }

void *lucl_new(lua_State *L, const lucl_class *class, size_t extra) {
  return lucl_new_in(L, lucl_state_of(L), class, extra);
}

void *lucl_new_in(lua_State *L, lucl_state *state, const lucl_class *class, size_t extra) {
  if (state->closed) lucl_error(L, "lucl has shut down");
  lucl_object *object = lua_newuserdatauv(L, class->size + extra, class->user_values);
  memset(object, 0, class->size + extra);
  object->class = class;
  object->state = state;
  lua_rawgetp(L, LUA_REGISTRYINDEX, class);
  lua_setmetatable(L, -2);
  return object;
}

void lucl_release(lucl_object *object) {
  if (object->released || !object->class->release) return;
  object->released = true;
  void **slot = lucl_recent_slot(object->state, object);
  if (*slot == object) *slot = NULL;
  if (object->class->bind) object->state->releases++;
  object->class->release(object);
}

/* :release(), __close and __gc */
static int release(lua_State *L) {
  lucl_release(check_any(L, 1));
  return 0;
}

void lucl_push_data(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (lua_getiuservalue(L, index, 1) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, index, 1);
}

void lucl_set_data(lua_State *L, int index, const char *key) {
  lucl_push_data(L, index);
  lua_insert(L, -2);
  lua_setfield(L, -2, key);
  lua_pop(L, 1);
}

int lucl_get_nothing(lua_State *L) {
  lua_pushnil(L);
  return 1;
}

/* core.data(object) -> its table of plain fields */
static int data(lua_State *L) {
  check_any(L, 1);
  lucl_push_data(L, 1);
  return 1;
}

/* core.class_of(value) -> name, released; or nil */
static int class_of(lua_State *L) {
  const lucl_object *object = lucl_to_object(L, 1);
  lua_pushstring(L, object ? object->class->name : NULL);
  lua_pushboolean(L, object && object->released);
  return 2;
}

/* Replaces the getter or info row on top of the stack with its value for the object at index 1. */
static void evaluate(lua_State *L, lucl_object *object) {
  if (lua_isfunction(L, -1)) {
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
  } else {
    lucl_push_info(L, object, lua_touserdata(L, -1));
    lua_remove(L, -2);
  }
}

/* Copies the string keys of the table on top of the stack into `to`, and pops it. */
static void copy_fields(lua_State *L, int to) {
  if (lua_istable(L, -1)) {
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
      if (lua_type(L, -2) != LUA_TSTRING) continue;
      lua_pushvalue(L, -2);
      lua_pushvalue(L, -2);
      lua_rawset(L, to);
    }
  }
  lua_pop(L, 1);
}

/* Upvalues: methods, fields. */
int lucl_index(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(METHODS)) != LUA_TNIL) return 1;
  lucl_object *object = check_any(L, 1);
  if (lua_getiuservalue(L, 1, 1) == LUA_TTABLE) {
    lua_pushvalue(L, 2);
    if (lua_rawget(L, -2) != LUA_TNIL) return 1;
  }
  lua_getmetatable(L, 1);
  lua_rawgeti(L, -1, FIELDS);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, -2) != LUA_TNIL) {
    evaluate(L, object);
    return 1;
  }

  const char *key = lua_tostring(L, 2);
  if (key[0] == '_') return 0; /* Test libraries and serializers look for hooks such as __pairs. */
  lua_newtable(L);
  int names = lua_gettop(L);
  for (int i = METHODS; i <= FIELDS; i++) {
    lua_pushvalue(L, lua_upvalueindex(i));
    copy_fields(L, names);
  }
  lua_getiuservalue(L, 1, 1);
  copy_fields(L, names);
  lucl_error(L, "%s has no field '%s'%s", object->class->name, key, lucl_push_suggestion(L, key, -1));
}

static int refuse_assignment(lua_State *L) { lucl_error(L, "the fields of %s cannot be set", lucl_push_shown(L, 1)); }

/* object:info() -> every field that the driver answers */
static int info(lua_State *L) {
  lucl_object *object = lucl_check_live(L, 1);
  lua_settop(L, 1);
  lua_newtable(L);
  lua_getmetatable(L, 1);
  lua_rawgeti(L, 3, FIELDS);
  for (lua_pushnil(L); lua_next(L, 4);) {
    evaluate(L, object);
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, 2);
  }
  lua_getiuservalue(L, 1, 1);
  copy_fields(L, 2);
  lua_settop(L, 2);
  return 1;
}

/* Upvalue: the class's own __tostring. */
static int object_text(lua_State *L) {
  const lucl_object *object = check_any(L, 1);
  if (object->released) {
    lua_pushfstring(L, "%s (released)", object->class->name);
    return 1;
  }
  lua_CFunction own = lua_tocfunction(L, lua_upvalueindex(1));
  if (own) return own(L);
  lua_pushstring(L, object->class->name);
  return 1;
}

static void set_function(lua_State *L, int table, const char *name, lua_CFunction function) {
  lua_pushcfunction(L, function);
  lua_setfield(L, table, name);
}

/* Makes `table` reachable as core[group][class name]. */
static void publish(lua_State *L, int module, const char *group, const lucl_class *class, int table) {
  luaL_getsubtable(L, module, group);
  lua_pushvalue(L, table);
  lua_setfield(L, -2, class->name);
  lua_pop(L, 1);
}

void lucl_register(lua_State *L, const lucl_class *class) {
  int module = lua_gettop(L), meta = module + 1, methods = module + 2, fields = module + 3;
  lua_createtable(L, 2, 64); /* Roomy, so that Lua finds __index at its first probe. */
  lua_newtable(L);
  lua_newtable(L);
  for (const lucl_info_row *row = class->rows; row && row->name; row++) {
    lucl_push_lower(L, row->name);
    lua_pushlightuserdata(L, (void *)row);
    lua_rawset(L, fields);
  }
  if (class->release) {
    set_function(L, methods, "release", release);
    set_function(L, meta, "__close", release);
    set_function(L, meta, "__gc", release);
  }
  for (const luaL_Reg *f = class->fields; f && f->name; f++) set_function(L, fields, f->name, f->func);
  for (const luaL_Reg *f = class->methods; f && f->name; f++) set_function(L, methods, f->name, f->func);
  set_function(L, meta, "__newindex", refuse_assignment);
  for (const luaL_Reg *f = class->metamethods; f && f->name; f++) set_function(L, meta, f->name, f->func);
  if (class->rows) set_function(L, methods, "info", info);
  publish(L, module, "methods", class, methods);
  publish(L, module, "fields", class, fields);

  lua_getfield(L, meta, "__tostring");
  lua_pushcclosure(L, object_text, 1);
  lua_setfield(L, meta, "__tostring");
  lua_getfield(L, meta, "__index");
  lua_CFunction index = lua_tocfunction(L, -1);
  lua_pop(L, 1);
  lua_pushvalue(L, methods);
  lua_pushvalue(L, fields);
  lua_pushcclosure(L, index ? index : lucl_index, 2);
  lua_setfield(L, meta, "__index");
  lua_rawseti(L, meta, FIELDS);
  lua_rawseti(L, meta, METHODS);
  lua_pushfstring(L, "lucl.%s", class->name);
  lua_pushvalue(L, -1);
  lua_setfield(L, meta, "__name");
  lua_setfield(L, meta, "__metatable");
  lua_pushlightuserdata(L, (void *)class);
  lua_rawsetp(L, meta, &class_key);
  lua_rawsetp(L, LUA_REGISTRYINDEX, class);
}

void lucl_add_methods(lua_State *L, const lucl_class *class, const luaL_Reg *methods) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, class);
  lua_rawgeti(L, -1, METHODS);
  luaL_setfuncs(L, methods, 0);
  lua_pop(L, 2);
}

/* Upvalues: the object, its class's __index. */
static int index_for_object(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, 2);
  lua_call(L, 2, 1);
  return 1;
}

void lucl_shortcut_methods(lua_State *L, const char *const *names) {
  int object = lua_gettop(L), shared = object + 1, own = object + 2, shortcuts = object + 3;
  lua_getmetatable(L, object);
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, shared); lua_rawset(L, own)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
  }
  lua_newtable(L);
  lua_rawgeti(L, shared, METHODS);
  for (; *names; names++) {
    lua_getfield(L, -1, *names);
    lua_setfield(L, shortcuts, *names);
  }
  lua_createtable(L, 0, 1);
  lua_pushvalue(L, object);
  lua_getfield(L, shared, "__index");
  lua_pushcclosure(L, index_for_object, 2);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, shortcuts);
  lua_pop(L, 1);
  lua_setfield(L, own, "__index");
  lua_setmetatable(L, object);
  lua_pop(L, 1);
}

void lucl_publish(lua_State *L, const luaL_Reg *functions) {
  luaL_getsubtable(L, -1, "public");
  luaL_setfuncs(L, functions, 0);
  lua_pop(L, 1);
}

void lucl_open_objects(lua_State *L) {
  static const luaL_Reg functions[] = {{"data", data}, {"class_of", class_of}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
