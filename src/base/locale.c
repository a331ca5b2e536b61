/* Independence from the process's locale, which a script or the program that embeds Lua may have set. */
#include "base.h"

#include <stdarg.h>
#include <stdio.h>

/* glibc gives a static object for "C", so this cannot fail and there is nothing to free. */
locale_t lucl_use_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }

void lucl_format(char *text, size_t size, const char *format, ...) {
  locale_t before = lucl_use_c_locale();
  va_list values;
  va_start(values, format);
  vsnprintf(text, size, format, values);
  va_end(values);
  uselocale(before);
}

const char *lucl_push_real(lua_State *L, double value) {
  char text[32];
  lucl_format(text, sizeof text, "%.14g", value);
  bool looks_whole = text[strspn(text, "-0123456789")] == '\0';
  return lua_pushfstring(L, "%s%s", text, looks_whole ? ".0" : "");
}

/* core.in_c_locale(action, ...) -> its results */
static int in_c_locale(lua_State *L) {
  luaL_checkany(L, 1);
  locale_t before = lucl_use_c_locale();
  int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  uselocale(before);
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

void lucl_open_locale(lua_State *L) { lucl_set_function_field(L, "in_c_locale", in_c_locale); }
