/* What every part of lucl.core stands on: per-state data, classes of objects, errors, options and info tables.

   One rule keeps Lua code from crashing the process. Any call that allocates Lua memory may run a finalizer, and a
   finalizer may release any object. So read an object's handle or data pointer after the last such call. */
#ifndef LUCL_BASE_H
#define LUCL_BASE_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <lauxlib.h>
#include <locale.h>
#include <lua.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if LUA_VERSION_NUM != 504
#error "lucl needs Lua 5.4 (with LuaRocks, pass --lua-version 5.4)"
#endif

#define LUCL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Stops at SIZE_MAX instead of wrapping. */
static inline size_t lucl_product(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}
static inline size_t lucl_volume(const size_t region[3]) {
  return lucl_product(lucl_product(region[0], region[1]), region[2]);
}

/* Each sets a field of the table on top of the stack. */
static inline void lucl_set_string_field(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}
static inline void lucl_set_integer_field(lua_State *L, const char *key, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}
static inline void lucl_set_function_field(lua_State *L, const char *key, lua_CFunction value) {
  lua_pushcfunction(L, value);
  lua_setfield(L, -2, key);
}

/* ---- state.c ---- */

typedef struct lucl_state {
  lua_State *main;
  bool closed;
  bool observed;     /* core.observe has set a function */
  bool prints;       /* some kernel's source mentions printf */
  uint64_t commands; /* counts those enqueued, on any queue */
  uint64_t releases; /* counts the releases of objects that can be kernel arguments */
  struct {
    size_t held, kept, freed; /* kept: held after the last full collection */
  } memory;                   /* bytes outside Lua's heap; see pressure.c */
  struct {
    struct lucl_event *oldest, *newest;
    size_t count, made; /* made: since the last step of the collector */
    int64_t next_step;
  } events; /* the wrappers that hold a driver's event */
  struct {
    lua_Integer first, end;
    bool running;
  } handlers; /* see handlers.c */
  struct {
    struct lucl_pending *first, *last;
    size_t count, reap_at;
    bool reaping, may_fail; /* may_fail: a user event has failed */
  } pending;
  /* Set by queue/, so that the layers below it can have ended commands let go of their memory. */
  void (*reap)(struct lucl_state *state);
  void (*reap_some)(struct lucl_state *state);
  void (*shut_down)(struct lucl_state *state);
  void (*free_spares)(struct lucl_state *state); /* set once there has been a spare */
  struct lucl_spare *spares;                     /* see memory/spares.c */
  void *recent[64];                              /* see lucl_recognize */
  struct lucl_stream *streams;
  struct lucl_mapping *mappings; /* see memory/map.c */
  const char *assigned_element;  /* see array/element_table.c */
  struct lucl_proxy *proxies;    /* see intel_user_events.c */
  size_t live_streams, dead_streams;
  struct lucl_state **exit_handle; /* see shutdown.c */
  uint64_t unseeded;               /* counts the calls of array:random and array:normal without a seed */
} lucl_state;

lucl_state *lucl_state_of(lua_State *L);
/* Monotonic wall time in nanoseconds. */
int64_t lucl_now(void);
/* pthread_create, with every signal blocked in the thread, so that Ctrl-C reaches the interpreter's. */
int lucl_start_thread(pthread_t *thread, void *(*run)(void *), void *data);

/* ---- errors.c ---- */

/* Raises a string that blames the first caller outside lucl. The format is lua_pushfstring's: %I is a lua_Integer. */
_Noreturn void lucl_error(lua_State *L, const char *format, ...);
/* Raises a driver error object. `detail` (or NULL) says what went wrong in the user's terms. */
_Noreturn void lucl_raise(lua_State *L, cl_int code, const char *call, const char *detail);
/* Lua does not tell which of the two causes keeps its stack from growing. */
static inline void lucl_need_stack(lua_State *L, int slots) {
  luaL_checkstack(L, slots, "not enough memory, or calls are nested too deeply");
}
static inline void lucl_check_code(lua_State *L, cl_int code, const char *call) {
  if (code != CL_SUCCESS) lucl_raise(L, code, call, NULL);
}
#define LUCL_CALL(L, function, ...) lucl_check_code(L, function(__VA_ARGS__), #function)
#define LUCL_USER_FAILURE (-9000) /* the status of a user event that has failed */
const char *lucl_code_name(cl_int code);
/* What the code says in the user's terms, or NULL. */
const char *lucl_code_meaning(cl_int code);

/* ---- locale.c ---- */

/* Switches this thread to the C locale. Pass the result to uselocale afterwards, and do not raise in between. */
locale_t lucl_use_c_locale(void);
/* snprintf in the C locale. Use it, or lucl_push_real, for every number that is not whole. */
__attribute__((format(printf, 3, 4))) void lucl_format(char *text, size_t size, const char *format, ...);
/* Pushes a float's text, as Lua writes it in the C locale. */
const char *lucl_push_real(lua_State *L, double value);
/* For ASCII only. In a Turkish locale, tolower('I') is not 'i'. */
static inline char lucl_lower(char letter) {
  return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* ---- text.c: each pushes a string and returns it ---- */

/* A value as an error message shows it: 2.5, "abc", a table, a float buffer. */
const char *lucl_push_shown(lua_State *L, int index);
/* "an int array". `adjective` may be NULL. */
const char *lucl_push_with_article(lua_State *L, const char *adjective, const char *noun);
const char *lucl_push_seconds(lua_State *L, double seconds);
const char *lucl_push_bytes(lua_State *L, double bytes);
const char *lucl_push_rate(lua_State *L, double rate, const char *unit);
/* "640 x 480" */
const char *lucl_push_extent(lua_State *L, const size_t *extent, size_t count);
/* " (did you mean 'x'?)" for the string key of the table that is nearest to `word`, or "". */
const char *lucl_push_suggestion(lua_State *L, const char *word, int table);

/* ---- options.c: tables are read raw, so no metamethod runs ---- */

/* Raises on a key outside the NULL-ended list. Returns the table's absolute index, or 0 for none or nil; the
   functions below take 0 as an empty table. */
int lucl_options(lua_State *L, int index, const char *const *keys, const char *what);
_Noreturn void lucl_unknown_key(lua_State *L, int key, const char *const *keys, const char *what);
/* Pushes the option and returns true, or pushes nothing. */
bool lucl_option(lua_State *L, int options, const char *key);
bool lucl_option_boolean(lua_State *L, int options, const char *key, bool fallback);
size_t lucl_option_size(lua_State *L, int options, const char *key, size_t least, size_t fallback);
/* A whole number of at least `least`. Strings are not numbers. */
size_t lucl_check_size(lua_State *L, int index, size_t least, const char *what);
const char *lucl_check_string(lua_State *L, int index, size_t *length, const char *what);
/* An array's vector or struct element is a table with no raw items (see array/element_table.c). If the value is one,
   this replaces it with a plain copy and returns true. Like an allocation, it may run Lua code. */
bool lucl_make_plain(lua_State *L, int index);
#define LUCL_PLAIN "__lucl_plain" /* the metamethod that makes the copy */
/* Reads a number, or a list of up to `most`, into the start of `values`. Returns how many it read. */
size_t lucl_check_sizes(lua_State *L, int index, size_t most, size_t *values, const char *what);
size_t lucl_option_sizes(lua_State *L, int options, const char *key, size_t most, size_t *values);
void lucl_option_origin(lua_State *L, int options, const char *key, size_t most, size_t origin[3]);
void lucl_push_sizes(lua_State *L, const size_t *values, size_t count);
/* Checks that `count` elements from `first` (from 1) lie within `length`. */
void lucl_check_span(lua_State *L, size_t first, size_t count, size_t length, const char *what);
/* The number of elements from `first` to the end. */
static inline size_t lucl_rest(size_t first, size_t length) { return first > length ? 0 : length - first + 1; }
/* Reads `first` and `count` within `length` elements. Returns the count, and sets the offset in elements. */
size_t lucl_option_span(lua_State *L, int options, size_t length, size_t *offset, const char *what);

/* Enumerations end with a NULL name. Names are spelled as in the standard and reach Lua in lower case. */
typedef struct {
  const char *name;
  cl_long value;
} lucl_enum;
cl_long lucl_check_enum(lua_State *L, int index, const lucl_enum *names, const char *what);
cl_long lucl_option_enum(lua_State *L, int options, const char *key, const lucl_enum *names, cl_long fallback);
/* Pushes the name, or the number where it has none. */
void lucl_push_enum(lua_State *L, const lucl_enum *names, cl_long value);
const char *lucl_push_lower(lua_State *L, const char *name);

/* ---- info.c ---- */

typedef enum {
  LUCL_INFO_STRING,
  LUCL_INFO_WORDS, /* a list, from a string of words between spaces or semicolons */
  LUCL_INFO_BOOLEAN,
  LUCL_INFO_NUMBER, /* unsigned, of any width */
  LUCL_INFO_SIZES,
  LUCL_INFO_ENUM,
  LUCL_INFO_ENUMS, /* a list of intptr_t or cl_ulong */
  LUCL_INFO_FLAGS, /* a list of the names of the bits set */
  LUCL_INFO_VERSION,
  LUCL_INFO_NAME_VERSIONS,
  LUCL_INFO_HEX,
} lucl_info_kind;

/* A query. Rows end with a NULL name. A query that the driver does not know reads as nil. */
typedef struct {
  const char *name;
  cl_uint id;
  lucl_info_kind kind;
  const lucl_enum *names;
  const char *extension; /* asked only of a device that lists it */
} lucl_info_row;
#define LUCL_ROW(prefix, name, kind)                                                                                   \
  { #name, prefix##name, LUCL_INFO_##kind, NULL, NULL }
#define LUCL_NAMED_ROW(prefix, name, kind, names)                                                                      \
  { #name, prefix##name, LUCL_INFO_##kind, names, NULL }
#define LUCL_NAME(prefix, name)                                                                                        \
  { #name, prefix##name }

/* ---- object.c ---- */

typedef struct lucl_class lucl_class;
typedef struct lucl_binding lucl_binding;

/* The first member of every userdata. */
typedef struct {
  const lucl_class *class;
  lucl_state *state;
  bool released;
} lucl_object;

struct lucl_class {
  const char *name;
  size_t size;
  int user_values;             /* the first is the table of lucl_push_data, where that is used */
  const luaL_Reg *methods;     /* also core.methods[name], where Lua layers add theirs */
  const luaL_Reg *fields;      /* getters, called with the object */
  const luaL_Reg *metamethods; /* an __index here must pass strings on to lucl_index */
  const lucl_info_row *rows;
  cl_int (*query)(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed);
  /* Frees what the object holds, once. It may find the object only half made, and must not raise. */
  void (*release)(lucl_object *object);
  /* Sets the object as a kernel's argument, or calls lucl_refuse. NULL where it cannot be one. */
  void (*bind)(lua_State *L, lucl_object *object, lucl_binding *binding);
  /* Pushes the live object at `index` as a message shows it. NULL for "a NAME". */
  const char *(*describe)(lua_State *L, int index);
  bool (*has_extension)(const lucl_object *object, const char *extension); /* needed by rows that name one */
  bool (*has_completed)(const lucl_object *object);                        /* only events have it */
};

/* With the module's table on top of the stack. */
void lucl_register(lua_State *L, const lucl_class *class);
/* The __index of every class: a method, a plain field, a getter or an info query. */
int lucl_index(lua_State *L);
/* Lets Lua find these methods of the object on top of the stack without a call, at the price of its own metatable. */
void lucl_shortcut_methods(lua_State *L, const char *const *names);
/* Adds functions to core.public, and so to the table that users get. */
void lucl_publish(lua_State *L, const luaL_Reg *functions);
/* Adds methods to a class that is already registered. */
void lucl_add_methods(lua_State *L, const lucl_class *class, const luaL_Reg *methods);
/* Pushes a zeroed object with `extra` bytes after it. Make it first, then acquire what it holds. */
void *lucl_new(lua_State *L, const lucl_class *class, size_t extra);
void *lucl_new_in(lua_State *L, lucl_state *state, const lucl_class *class, size_t extra);
/* Any lucl object, released or not, else NULL. */
lucl_object *lucl_to_object(lua_State *L, int index);
static inline void **lucl_recent_slot(lucl_state *state, const void *object) {
  return &state->recent[(uintptr_t)object * 0x9e3779b97f4a7c15 >> 58];
}
/* The same for a launch, in one call of Lua's API for an object seen lately. An object is remembered only until its
   release, which comes before its memory is freed. */
static inline lucl_object *lucl_recognize(lua_State *L, lucl_state *state, int index) {
  lucl_object *object = lua_touserdata(L, index);
  void **slot = lucl_recent_slot(state, object);
  if (!object || *slot == object) return object;
  object = lucl_to_object(L, index);
  if (object && object->class->release && !object->released) *slot = object;
  return object;
}
void *lucl_test(lua_State *L, int index, const lucl_class *class);
/* Raises unless the value is of this class and not released. */
void *lucl_check(lua_State *L, int index, const lucl_class *class);
/* The same for any class. */
lucl_object *lucl_check_live(lua_State *L, int index);
void lucl_release(lucl_object *object);
/* Pushes the object's table of plain fields. Its string keys read as fields of the object. */
void lucl_push_data(lua_State *L, int index);
/* Pops a value into that table. */
void lucl_set_data(lua_State *L, int index, const char *key);
/* The getter of a plain field that only some objects have. */
int lucl_get_nothing(lua_State *L);
/* Pushes the answer to one query, or nil. */
void lucl_push_info(lua_State *L, lucl_object *object, const lucl_info_row *row);

/* ---- pressure.c: lets the collector feel memory that it cannot see ---- */

/* Call before taking `bytes` outside Lua's heap. May collect. */
void lucl_before_allocating(lua_State *L, size_t bytes);
/* Starts a minor collection, or a large incremental step. False where the collector is stopped. */
bool lucl_collect_young(lua_State *L);
/* Collects everything possible, for a second try at an allocation. */
void lucl_collect(lua_State *L);
static inline void lucl_count_allocated(lucl_state *state, size_t bytes) { state->memory.held += bytes; }
static inline void lucl_count_freed(lucl_state *state, size_t bytes) {
  state->memory.held -= bytes;
  state->memory.freed += bytes;
}

#endif
