/* lucl.libzip: the files in a zip archive. It is a module of its own so that the core needs no libzip. */
#include <errno.h>
#include <lauxlib.h>
#include <zip.h>

static int close_archive(lua_State *L) {
  zip_t **archive = luaL_checkudata(L, 1, "lucl.zip");
  zip_discard(*archive);
  *archive = NULL;
  return 0;
}

/* libzip.open(path) -> archive, entries; or nil and why */
static int open_archive(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  zip_t **archive = lua_newuserdatauv(L, sizeof(zip_t *), 0);
  int code = 0;
  *archive = NULL;
  luaL_setmetatable(L, "lucl.zip");
  *archive = zip_open(path, ZIP_RDONLY, &code);
  if (!*archive) {
    char reason[128];
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    snprintf(reason, sizeof reason, "%s", zip_error_strerror(&error));
    zip_error_fini(&error);
    luaL_pushfail(L);
    lua_pushstring(L, reason);
    return 2;
  }
  lua_newtable(L);
  zip_stat_t entry;
  for (lua_Integer i = 0; zip_stat_index(*archive, (zip_uint64_t)i, 0, &entry) == 0; i++) {
    lua_createtable(L, 0, 2);
    lua_pushstring(L, entry.name);
    lua_setfield(L, -2, "name");
    lua_pushnumber(L, (double)entry.size);
    lua_setfield(L, -2, "size");
    lua_rawseti(L, -2, i + 1);
  }
  return 2;
}

static ssize_t read_entry(void *entry, char *to, size_t size) {
  zip_int64_t count = zip_fread(entry, to, size);
  if (count < 0) errno = EBADMSG;
  return count;
}

static int close_entry(void *entry) { return zip_fclose(entry) ? EOF : 0; }

static int close_stream(lua_State *L) {
  return luaL_fileresult(L, fclose(((luaL_Stream *)luaL_checkudata(L, 1, LUA_FILEHANDLE))->f) == 0, NULL);
}

/* libzip.file(archive, position) -> a file that cannot seek; or nil and why */
static int open_entry(lua_State *L) {
  zip_t **archive = luaL_checkudata(L, 1, "lucl.zip");
  lua_Integer position = luaL_checkinteger(L, 2);
  enum { BUFFER = 1 << 17 };
  luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream + BUFFER, 0);
  *stream = (luaL_Stream){0};
  luaL_setmetatable(L, LUA_FILEHANDLE);
  luaL_argcheck(L, *archive, 1, "it is closed");
  zip_file_t *entry = zip_fopen_index(*archive, (zip_uint64_t)position - 1, 0);
  if (!entry) {
    luaL_pushfail(L);
    lua_pushstring(L, zip_strerror(*archive));
    return 2;
  }
  stream->f = fopencookie(entry, "rb", (cookie_io_functions_t){.read = read_entry, .close = close_entry});
  if (!stream->f) {
    zip_fclose(entry);
    return luaL_fileresult(L, 0, NULL);
  }
  setvbuf(stream->f, (char *)(stream + 1), _IOFBF, BUFFER);
  stream->closef = close_stream;
  return 1;
}

__attribute__((visibility("default"))) int luaopen_lucl_libzip(lua_State *L) {
  static const luaL_Reg functions[] = {{"open", open_archive}, {"file", open_entry}, {NULL, NULL}};
  luaL_newmetatable(L, "lucl.zip");
  luaL_setfuncs(L, (const luaL_Reg[]){{"__gc", close_archive}, {"__close", close_archive}, {NULL, NULL}}, 0);
  luaL_newlib(L, functions);
  return 1;
}
