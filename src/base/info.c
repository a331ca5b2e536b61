/* The one decoder of info queries. */
#include "base.h"

#include <stdio.h>

static cl_ulong read_number(const char *bytes, size_t size) {
  cl_ulong wide = 0;
  cl_uint narrow = 0;
  if (size == sizeof wide) {
    memcpy(&wide, bytes, size);
    return wide;
  }
  if (size == sizeof narrow) memcpy(&narrow, bytes, size);
  return narrow;
}

static void append(lua_State *L) { lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1); }

static void push_version(lua_State *L, cl_version version) {
  lua_pushfstring(L, "%d.%d.%d", (int)CL_VERSION_MAJOR(version), (int)CL_VERSION_MINOR(version),
                  (int)CL_VERSION_PATCH(version));
}

static void push_list(lua_State *L, const lucl_info_row *row, const char *bytes, size_t size) {
  lua_newtable(L);
  if (row->kind == LUCL_INFO_WORDS) {
    for (const char *word = bytes; *(word += strspn(word, " ;")); word += strcspn(word, " ;")) {
      lua_pushlstring(L, word, strcspn(word, " ;"));
      append(L);
    }
  } else if (row->kind == LUCL_INFO_FLAGS) {
    for (const lucl_enum *flag = row->names; flag->name; flag++) {
      if (read_number(bytes, size) & (cl_ulong)flag->value) {
        lucl_push_lower(L, flag->name);
        append(L);
      }
    }
  } else if (row->kind == LUCL_INFO_NAME_VERSIONS) {
    cl_name_version item;
    for (size_t at = 0; at + sizeof item <= size; at += sizeof item) {
      memcpy(&item, bytes + at, sizeof item);
      lua_createtable(L, 0, 2);
      lua_pushlstring(L, item.name, strnlen(item.name, sizeof item.name));
      lua_setfield(L, -2, "name");
      push_version(L, item.version);
      lua_setfield(L, -2, "version");
      append(L);
    }
  } else {
    for (size_t at = 0; at + sizeof(size_t) <= size; at += sizeof(size_t)) {
      cl_long value = (cl_long)read_number(bytes + at, sizeof(size_t));
      if (row->kind == LUCL_INFO_SIZES) {
        lua_pushinteger(L, value);
        append(L);
      } else if (value) {
        lucl_push_enum(L, row->names, value);
        append(L);
      }
    }
  }
}

static void decode(lua_State *L, const lucl_info_row *row, const char *bytes, size_t size) {
  cl_ulong number = read_number(bytes, size);
  switch (row->kind) {
  case LUCL_INFO_STRING:
    /* Intel and AMD pad names with spaces. */
    bytes += strspn(bytes, " ");
    for (size = strlen(bytes); size && bytes[size - 1] == ' ';) size--;
    lua_pushlstring(L, bytes, size);
    break;
  case LUCL_INFO_BOOLEAN:
    lua_pushboolean(L, number != 0);
    break;
  case LUCL_INFO_NUMBER:
    lua_pushinteger(L, (lua_Integer)number);
    break;
  case LUCL_INFO_ENUM:
    lucl_push_enum(L, row->names, size == sizeof(cl_int) ? (cl_int)number : (cl_long)number);
    break;
  case LUCL_INFO_VERSION:
    push_version(L, (cl_version)number);
    break;
  case LUCL_INFO_HEX: {
    char digits[65] = "";
    for (size_t i = 0; i < size && i < 32; i++) snprintf(digits + 2 * i, 3, "%02x", (unsigned char)bytes[i]);
    lua_pushstring(L, digits);
    break;
  }
  default:
    push_list(L, row, bytes, size);
  }
}

static cl_int query(lua_State *L, lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  if (object->released) lucl_error(L, "this %s has been released", object->class->name);
  return object->class->query(object, id, size, value, needed);
}

void lucl_push_info(lua_State *L, lucl_object *object, const lucl_info_row *row) {
  size_t size = 0;
  bool listed = !row->extension || object->class->has_extension(object, row->extension);
  cl_int code = listed ? query(L, object, row->id, 0, NULL, &size) : CL_INVALID_VALUE;
  if (code == CL_SUCCESS) {
    char *bytes = memset(lua_newuserdatauv(L, size + 1, 0), 0, size + 1);
    if (size) code = query(L, object, row->id, size, bytes, NULL);
    if (code == CL_SUCCESS) {
      decode(L, row, bytes, size);
      lua_insert(L, -2);
    }
    lua_pop(L, 1);
  }
  if (code == CL_INVALID_VALUE || code == CL_INVALID_OPERATION || code == CL_INVALID_PROGRAM_EXECUTABLE)
    lua_pushnil(L);
  else if (code != CL_SUCCESS)
    lucl_raise(L, code, "clGetInfo",
               lua_pushfstring(L, "cannot read %s.%s", object->class->name, lucl_push_lower(L, row->name)));
}
