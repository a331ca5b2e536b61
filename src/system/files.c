/* What replacing a file safely needs beyond Lua's io and os. */
#include "../base/base.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* core.file_kind(path) -> "file", "folder" or "other", the path with its links resolved, and a string that only
 * hard links to that file share; or nothing */
static int file_kind(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  struct stat status;
  char resolved[PATH_MAX];
  if (stat(path, &status)) return 0;
  lua_pushstring(L, S_ISREG(status.st_mode) ? "file" : S_ISDIR(status.st_mode) ? "folder" : "other");
  lua_pushstring(L, realpath(path, resolved) ? resolved : path);
  lua_pushfstring(L, "%I:%I", (lua_Integer)status.st_dev, (lua_Integer)status.st_ino);
  return 3;
}

/* core.create_draft(folder, target) -> the path of a new empty file with the target's permissions; or nil and why */
static int create_draft(lua_State *L) {
  const char *folder = luaL_checkstring(L, 1);
  const char *target = luaL_checkstring(L, 2);
  struct stat status;
  bool exists = stat(target, &status) == 0;
  if (exists && access(target, W_OK)) return luaL_fileresult(L, 0, NULL);
  for (int attempt = 1;; attempt++) {
    const char *draft = lua_pushfstring(L, "%s.lucl-%d-%d.tmp", folder, (int)getpid(), attempt);
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
      if (exists) fchmod(descriptor, status.st_mode & 0777);
      close(descriptor);
      return 1;
    }
    if (errno != EEXIST) return luaL_fileresult(L, 0, NULL);
    lua_pop(L, 1);
  }
}

void lucl_open_files(lua_State *L) {
  static const luaL_Reg functions[] = {{"file_kind", file_kind}, {"create_draft", create_draft}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
