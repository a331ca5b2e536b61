/* A small Lua interpreter for sanitized runs, with an eager collector: lua [-e CODE]... [SCRIPT [ARGUMENT]...] */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static lua_State *running;

/* Drivers leak, so leaks are checked only on request: ASAN_OPTIONS=detect_leaks=1. */
const char *__asan_default_options(void) { /* NOLINT(bugprone-reserved-identifier) */
  return "detect_leaks=0:allocator_may_return_null=1:handle_sigfpe=0:use_sigaltstack=0:quarantine_size_mb=32"
         ":new_delete_type_mismatch=0"; /* Oclgrind deletes an image as a buffer. */
}

static void stop(lua_State *L, lua_Debug *where) {
  (void)where;
  lua_sethook(L, NULL, 0, 0);
  luaL_error(L, "interrupted!");
}

static void on_interrupt(int number) {
  signal(number, SIG_DFL);
  /* NOLINTNEXTLINE(bugprone-signal-handler): Lua allows this call in a handler. */
  lua_sethook(running, stop, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT, 1);
}

static int run(lua_State *L) {
  int count = (int)lua_tointeger(L, 1), script = 1;
  char **words = lua_touserdata(L, 2);
  luaL_openlibs(L);
  while (script + 1 < count && strcmp(words[script], "-e") == 0) script += 2;
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    lua_pushstring(L, words[i]);
    lua_rawseti(L, -2, i - (script < count ? script : 0));
  }
  lua_setglobal(L, "arg");
  for (int i = 2; i < script; i += 2)
    if (luaL_dostring(L, words[i])) return lua_error(L);
  if (script >= count) return 0;
  if (luaL_loadfile(L, words[script]) != LUA_OK) return lua_error(L);
  luaL_checkstack(L, count, NULL);
  for (int i = script + 1; i < count; i++) lua_pushstring(L, words[i]);
  lua_call(L, count - script - 1, 0);
  return 0;
}

static int to_text(lua_State *L) {
  luaL_tolstring(L, 1, NULL);
  return 1;
}

int main(int count, char **words) {
  lua_State *L = running = luaL_newstate();
  lua_gc(L, LUA_GCINC, 110, 400, 10);
  signal(SIGINT, on_interrupt);
  lua_pushcfunction(L, to_text);
  lua_pushcfunction(L, run);
  lua_pushinteger(L, count);
  lua_pushlightuserdata(L, words);
  int failed = lua_pcall(L, 2, 0, 1) != LUA_OK;
  signal(SIGINT, SIG_DFL);
  if (failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
