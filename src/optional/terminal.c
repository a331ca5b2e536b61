/* lucl.terminal: the REPL's Ctrl-C, and line editing through GNU Readline, which is opened at run time. Signals and
   the terminal belong to the process, so this module's state does too. */
#include <lauxlib.h>
#include <lua.h>

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define COMPLETER "lucl.completer"
enum { HISTORY_LINES = 2000, POLL_MS = 100 };

/* ---- Ctrl-C ---- */

static lua_State *main_thread;
static lua_State *volatile coroutine; /* the one that is running, if any */
static volatile sig_atomic_t reading_line;
static volatile sig_atomic_t presses; /* of Ctrl-C, since the prompt */

static void stop(lua_State *L, lua_Debug *unused);

static bool is_interrupted(void) { return lua_gethook(main_thread) == stop; }

static void raise_interrupt(lua_State *L) {
  lua_pushliteral(L, "interrupted!");
  lua_error(L);
}

/* Raises at each instruction of the user's code, so that no pcall can go on. lucl's own code is left to clean up. */
static void insist(lua_State *L, lua_Debug *frame) {
  if (presses < 2)
    lua_sethook(L, NULL, 0, 0);
  else if (lua_getinfo(L, "S", frame) && !(frame->source[0] == '@' && strstr(frame->source, "/lucl/")))
    raise_interrupt(L);
}

/* Also called by a wait of lucl's that has answered Ctrl-C itself. */
static int after_interrupt(lua_State *L) {
  lua_sethook(L, presses > 1 ? insist : NULL, LUA_MASKCOUNT, 1);
  return 0;
}

static void stop(lua_State *L, lua_Debug *unused) {
  (void)unused;
  after_interrupt(L);
  raise_interrupt(L);
}

/* Sets the same hook as Lua's interpreter does, which is what lucl's waits look for. Unlike the interpreter's handler,
   this one stays, so that a second Ctrl-C does not end the process. */
static void on_interrupt(int number) {
  static const char stuck[] = "\nlucl: waiting for a call that cannot be interrupted; Ctrl-\\ ends the process\n";
  enum { EVERY_EVENT = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT };
  (void)number;
  int saved = errno;
  if (is_interrupted() && !reading_line) (void)!write(STDERR_FILENO, stuck, sizeof stuck - 1);
  presses++;
  lua_sethook(main_thread, stop, EVERY_EVENT, 1);
  if (coroutine) lua_sethook(coroutine, stop, EVERY_EVENT, 1);
  errno = saved;
}

/* Upvalue: coroutine.resume, or a function from coroutine.wrap; then that function's coroutine. A hook belongs to one
   thread, so the handler must know which is running. */
static int resume(lua_State *L) {
  lua_State *resumed = lua_tothread(L, lua_isthread(L, lua_upvalueindex(2)) ? lua_upvalueindex(2) : 1);
  lua_State *outer = coroutine;
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  /* The stack holds the coroutine for as long as the handler can see it. */
  lua_pushvalue(L, lua_gettop(L) > 1 ? 2 : 1);
  lua_insert(L, 1);
  coroutine = resumed;
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
  coroutine = outer;
  if (resumed && resumed != main_thread && lua_gethook(resumed) == stop) lua_sethook(resumed, NULL, 0, 0);
  if (outer && is_interrupted()) lua_sethook(outer, stop, LUA_MASKCOUNT, 1);
  if (status != LUA_OK) return lua_error(L);
  return lua_gettop(L) - 1;
}

/* terminal.interruptible(resumer) -> the same function, in whose coroutine Ctrl-C is noticed too */
static int interruptible(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  if (!lua_getupvalue(L, 1, 1)) lua_pushnil(L);
  lua_pushcclosure(L, resume, 2);
  return 1;
}

/* terminal.loop(step) calls step() until it returns false. The loop is in C, where no hook can end it. */
static int loop(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  main_thread = lua_tothread(L, -1);
  lua_pushcfunction(L, after_interrupt);
  lua_setfield(L, LUA_REGISTRYINDEX, "lucl.interrupted");
  const struct sigaction action = {.sa_handler = on_interrupt};
  struct sigaction earlier;
  sigaction(SIGINT, NULL, &earlier);
  for (bool more = true; more;) {
    sigaction(SIGINT, &action, NULL);
    if (is_interrupted()) lua_sethook(main_thread, NULL, 0, 0);
    presses = 0;
    clearerr(stdin);
    lua_settop(L, 1);
    lua_pushvalue(L, 1);
    if (lua_pcall(L, 0, 1, 0) == LUA_OK)
      more = lua_toboolean(L, -1);
    else
      fprintf(stderr, "%s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error that cannot be shown");
  }
  sigaction(SIGINT, &earlier, NULL);
  return 0;
}

/* terminal.size() -> lines, columns; or nothing, where standard output is no terminal */
static int size(lua_State *L) {
  struct winsize window = {0};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) || !window.ws_col) return 0;
  lua_pushinteger(L, window.ws_row);
  lua_pushinteger(L, window.ws_col);
  return 2;
}

/* ---- Readline ---- */

typedef char *generator(const char *word, int position);

/* Its functions and variables, under their own names. */
static struct {
  char *(*readline)(const char *prompt);
  int (*rl_getc)(FILE *stream);
  void (*rl_check_signals)(void);
  void (*rl_cleanup_after_signal)(void);
  char **(*rl_completion_matches)(const char *word, generator *next);
  void (*add_history)(const char *line);
  struct {
    char *line;
  } * *(*history_list)(void);
  int (*read_history)(const char *path);
  int (*write_history)(const char *path);
  int (*append_history)(int count, const char *path);
  int (*history_truncate_file)(const char *path, int lines);
  int (**rl_getc_function)(FILE *stream);
  char **(**rl_attempted_completion_function)(const char *word, int start, int end);
  const char **rl_completer_word_break_characters;
  const char **rl_readline_name;
  char **rl_line_buffer;
  int *rl_attempted_completion_over;
  int *rl_completion_append_character;
} library;

static lua_State *reader; /* the thread that is in read_line */
static jmp_buf cancelled;

/* Readline would go back to waiting after a signal. It has tidied its line by then, so it can be left by a jump. */
static int next_key(FILE *stream) {
  struct pollfd input = {.fd = fileno(stream), .events = POLLIN};
  for (bool ready = false;; ready = poll(&input, 1, POLL_MS) > 0) {
    library.rl_check_signals();
    if (is_interrupted()) {
      library.rl_cleanup_after_signal();
      longjmp(cancelled, 1);
    }
    if (ready) return library.rl_getc(stream);
  }
}

/* The candidates are the list on top of the stack. */
static char *next_candidate(const char *word, int position) {
  (void)word;
  lua_rawgeti(reader, -1, position + 1);
  char *candidate = lua_type(reader, -1) == LUA_TSTRING ? strdup(lua_tostring(reader, -1)) : NULL;
  lua_pop(reader, 1);
  return candidate;
}

static int call_completer(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, COMPLETER);
  lua_pushlstring(L, *library.rl_line_buffer, (size_t)lua_tointeger(L, 1));
  lua_pushstring(L, lua_touserdata(L, 2));
  lua_call(L, 2, 1);
  return 1;
}

static char **complete(const char *word, int start, int end) {
  (void)end;
  char **matches = NULL;
  lua_pushcfunction(reader, call_completer);
  lua_pushinteger(reader, start);
  lua_pushlightuserdata(reader, (void *)word);
  bool failed = lua_pcall(reader, 2, 1, 0) != LUA_OK;
  /* Otherwise Readline goes on to file names. */
  *library.rl_attempted_completion_over = failed || lua_istable(reader, -1);
  *library.rl_completion_append_character = '\0';
  if (!failed && lua_istable(reader, -1)) matches = library.rl_completion_matches(word, next_candidate);
  lua_pop(reader, 1);
  return matches;
}

/* editor.read(prompt) -> a line; nil at the end of input; false after Ctrl-C */
static int read_line(lua_State *L) {
  const char *prompt = luaL_checkstring(L, 1);
  luaL_argcheck(L, main_thread && !reading_line, 1, "only terminal.loop's step can read");
  reader = L;
  if (setjmp(cancelled)) {
    reading_line = false;
    lua_sethook(main_thread, NULL, 0, 0);
    lua_pushboolean(L, false);
    return 1;
  }
  reading_line = true;
  char *line = library.readline(prompt);
  reading_line = false;
  lua_pushstring(L, line);
  free(line);
  return 1;
}

/* The history's file has a line for each entry, so there another character stands for a block's newlines. */
#define STORED_NEWLINE "\x1f"

static void restore_newlines(void) {
  for (int i = 0; library.history_list() && library.history_list()[i]; i++)
    for (char *at = library.history_list()[i]->line; (at = strchr(at, *STORED_NEWLINE));) *at = '\n';
}

/* editor.remember(entry). Upvalue: the history's path. Each entry is written at once, so that a crash loses none. */
static int remember(lua_State *L) {
  const char *path = lua_tostring(L, lua_upvalueindex(1));
  library.add_history(luaL_gsub(L, luaL_checkstring(L, 1), "\n", STORED_NEWLINE));
  if (path && library.append_history(1, path) == ENOENT) library.write_history(path);
  restore_newlines();
  return 0;
}

static bool open_library(const char *name) {
  void *handle = dlopen(name, RTLD_NOW);
#define FIND(symbol) (*(void **)&library.symbol = dlsym(handle, #symbol))
  return handle && FIND(readline) && FIND(rl_getc) && FIND(rl_check_signals) && FIND(rl_cleanup_after_signal) &&
         FIND(rl_completion_matches) && FIND(add_history) && FIND(history_list) && FIND(read_history) &&
         FIND(write_history) && FIND(append_history) && FIND(history_truncate_file) && FIND(rl_getc_function) &&
         FIND(rl_attempted_completion_function) && FIND(rl_completer_word_break_characters) && FIND(rl_readline_name) &&
         FIND(rl_line_buffer) && FIND(rl_attempted_completion_over) && FIND(rl_completion_append_character);
#undef FIND
}

/* terminal.editor(library, completer [, history]) -> {read, remember}; nil off a terminal; or nil and a reason */
static int editor(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  const char *history = luaL_optstring(L, 3, NULL);
  lua_settop(L, 3);
  if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) return 0;
  if (!open_library(name)) {
    luaL_pushfail(L);
    lua_pushstring(L, dlerror());
    return 2;
  }
  *library.rl_readline_name = "lucl";
  *library.rl_getc_function = next_key;
  *library.rl_attempted_completion_function = complete;
  /* A word keeps its dots and colons, and the slashes and dashes of a file's name. */
  *library.rl_completer_word_break_characters = " \t\n\"'(){}[],;=<>+*%^#&|";
  if (history) {
    library.history_truncate_file(history, HISTORY_LINES);
    library.read_history(history);
    restore_newlines();
  }
  lua_pushvalue(L, 2);
  lua_setfield(L, LUA_REGISTRYINDEX, COMPLETER);
  lua_newtable(L);
  lua_pushvalue(L, 3);
  luaL_setfuncs(L, (const luaL_Reg[]){{"read", read_line}, {"remember", remember}, {NULL, NULL}}, 1);
  return 1;
}

__attribute__((visibility("default"))) int luaopen_lucl_terminal(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"loop", loop}, {"interruptible", interruptible}, {"size", size}, {"editor", editor}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
