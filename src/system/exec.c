/* Becoming another program, which is how `lucl` opens Lua's own REPL. */
#include "../base/base.h"

#include <errno.h>
#include <unistd.h>

/* core.exec(program, argument...) */
static int exec(lua_State *L) {
  const char *words[16] = {luaL_checkstring(L, 1)};
  luaL_argcheck(L, lua_gettop(L) < (int)LUCL_COUNT(words), 1, "too many arguments");
  for (int i = 2; i <= lua_gettop(L); i++) words[i - 1] = luaL_checkstring(L, i);
  execvp(words[0], (char *const *)words);
  lucl_error(L, "cannot run %s: %s", words[0], strerror(errno));
}

void lucl_open_exec(lua_State *L) { lucl_set_function_field(L, "exec", exec); }
