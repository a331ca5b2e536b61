/* Typed host memory: making, sharing and releasing arrays. */
#include "array.h"

#include <sys/mman.h>
#include <unistd.h>

/* long16 needs 128 bytes. Intel uses host memory in place only from the start of a page. */
enum { ALIGNMENT = 128, PAGE = 4096, HUGE_PAGE = 1 << 21, MAPPED_FROM = 1 << 20 };
#define MOST_BYTES ((size_t)1 << 46)

typedef struct {
  lucl_block block;
  lucl_state *state;
  size_t size;
} host_block;

void lucl_block_drop(void *payload) {
  lucl_block *block = payload;
  if (block && --block->references == 0) block->destroy(block);
}

void lucl_block_unuse(void *payload) {
  lucl_block *block = payload;
  block->users--;
  block->touches++;
  lucl_block_drop(block);
}

/* Linux starts a mapping on a huge page only if it is a whole number of them. Small pages are slow to fault in. */
static size_t mapped_size(size_t size) { return -size % HUGE_PAGE > size / 4 ? size : size + -size % HUGE_PAGE; }

static void destroy_host_block(lucl_block *block) {
  host_block *host = (host_block *)block;
  if (host->size >= MAPPED_FROM)
    munmap(block->data, mapped_size(host->size));
  else
    free(block->data);
  lucl_count_freed(host->state, host->size);
  free(host);
}

void lucl_prefault(char *data, size_t size) {
  enum { POPULATE_WRITE = 23 }; /* Linux 5.14. Like the other advice, it is free to fail. */
  size_t skipped = -(uintptr_t)data % PAGE;
  if (size < skipped + (size_t)16 * PAGE) return;
  madvise(data + skipped, (size - skipped) / PAGE * PAGE, MADV_HUGEPAGE);
  madvise(data + skipped, (size - skipped) / PAGE * PAGE, POPULATE_WRITE);
}

static char *allocate_zeros(size_t size) {
  void *data = NULL;
  if (size < MAPPED_FROM)
    return posix_memalign(&data, size < PAGE ? ALIGNMENT : PAGE, size ? size : 1) ? NULL : memset(data, 0, size);
  data = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return NULL;
  madvise(data, mapped_size(size), MADV_HUGEPAGE);
  return data;
}

static lucl_block *new_host_block(lucl_state *state, size_t size) {
  host_block *host = malloc(sizeof *host);
  char *data = host ? allocate_zeros(size) : NULL;
  if (!data) {
    free(host);
    return NULL;
  }
  *host = (host_block){{.references = 1, .data = data, .destroy = destroy_host_block}, state, size};
  lucl_count_allocated(state, size);
  return &host->block;
}

size_t lucl_byte_count(lua_State *L, const lucl_type *type, size_t count) {
  if (count > MOST_BYTES / type->size)
    lucl_error(L, "%I elements of %s are too many: they would take %s", (lua_Integer)count, type->name,
               lucl_push_bytes(L, (double)count * (double)type->size));
  return count * type->size;
}

void lucl_check_host_memory(lua_State *L, size_t bytes) {
  if (bytes < MAPPED_FROM) return;
  double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  if ((double)bytes <= installed) return;
  const char *wanted = lucl_push_bytes(L, (double)bytes);
  lucl_error(L, "an array of %s is too large: this machine has %s of memory", wanted, lucl_push_bytes(L, installed));
}

lucl_array *lucl_new_bare_array(lua_State *L, const lucl_class *class, int type_index, size_t count) {
  type_index = lua_absindex(L, type_index);
  const lucl_type *type = lucl_check_type(L, type_index);
  lucl_array *array = lucl_new(L, class, 0);
  array->type = type;
  array->count = count;
  lua_pushvalue(L, type_index);
  lua_setiuservalue(L, -2, LUCL_TYPE_VALUE);
  return array;
}

lucl_array *lucl_new_array(lua_State *L, int type_index, size_t count) {
  size_t size = lucl_byte_count(L, lucl_check_type(L, type_index), count);
  lucl_check_host_memory(L, size);
  lucl_before_allocating(L, size);
  lucl_array *array = lucl_new_bare_array(L, &lucl_array_class, type_index, count);
  array->block = new_host_block(array->object.state, size);
  if (!array->block) {
    lucl_collect(L);
    array->block = new_host_block(array->object.state, size);
  }
  if (!array->block) lucl_error(L, "not enough memory for an array of %s", lucl_push_bytes(L, (double)size));
  return array;
}

void lucl_push_view(lua_State *L, size_t skipped, size_t count) {
  const lucl_array *whole = lua_touserdata(L, 1);
  lucl_push_type_of(L, 1);
  lucl_array *view = lucl_new_bare_array(L, whole->object.class, -1, count);
  lucl_array_contents(L, whole); /* raises if a finalizer has released it */
  view->offset = whole->offset + skipped * whole->type->size;
  view->block = whole->block;
  view->block->references++;
}

void lucl_push_type_of(lua_State *L, int index) { lua_getiuservalue(L, index, LUCL_TYPE_VALUE); }

int lucl_get_type(lua_State *L) {
  lucl_check_live(L, 1);
  lucl_push_type_of(L, 1);
  return 1;
}

void lucl_ignore_read_event(lua_State *L) {
  if (lua_gettop(L) < 2 || !lucl_test(L, -2, &lucl_array_class)) return;
  const lucl_object *last = lucl_to_object(L, -1);
  if (last && last->class->has_completed && last->class->has_completed(last)) lua_pop(L, 1);
}

static lucl_array *check_array(lua_State *L) { return lucl_check(L, 1, &lucl_array_class); }

/* cl.array(type, table), cl.array(type, count [, function]) */
static int new_array(lua_State *L) {
  lucl_check_type(L, 1);
  lua_settop(L, 3);
  if (lua_istable(L, 2)) {
    if (lua_isfunction(L, 3)) lucl_error(L, "an array is made from a table, or from a count and a function, not both");
    lucl_array_from_table(L, 1, 2);
    return 1;
  }
  const lucl_array *array = lucl_new_array(L, 1, lucl_check_size(L, 2, 0, "an array's count"));
  if (lua_isfunction(L, 3)) lucl_fill_by_function(L, array, 3);
  return 1;
}

/* cl.frombytes(type, string) */
static int from_bytes(lua_State *L) {
  const lucl_type *type = lucl_check_type(L, 1);
  size_t size = 0;
  const char *bytes = lucl_check_string(L, 2, &size, "the bytes");
  if (size % type->size)
    lucl_error(L, "%I bytes are not a whole number of %s elements, which take %I each", (lua_Integer)size, type->name,
               (lua_Integer)type->size);
  memcpy(lucl_array_data(L, lucl_new_array(L, 1, size / type->size)), bytes, size);
  return 1;
}

static int get_length(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_array(L)->count);
  return 1;
}

static int get_size(lua_State *L) {
  const lucl_array *array = check_array(L);
  lua_pushinteger(L, (lua_Integer)lucl_array_size(array));
  return 1;
}

static int bytes(lua_State *L) {
  const lucl_array *array = check_array(L);
  lua_pushlstring(L, lucl_array_contents(L, array), lucl_array_size(array));
  return 1;
}

static int copy(lua_State *L) {
  const lucl_array *array = check_array(L);
  lua_settop(L, 1);
  lucl_push_type_of(L, 1);
  char *to = lucl_array_data(L, lucl_new_array(L, 2, array->count));
  memcpy(to, lucl_array_contents(L, array), lucl_array_size(array));
  lucl_copy_shape(L, 3, 1);
  return 1;
}

/* array:slice(first [, count]) */
static int slice(lua_State *L) {
  const lucl_array *array = check_array(L);
  size_t first = lucl_check_size(L, 2, 1, "first");
  size_t count = lua_isnoneornil(L, 3) ? lucl_rest(first, array->count) : lucl_check_size(L, 3, 0, "count");
  lucl_check_span(L, first, count, array->count, "array");
  lucl_push_view(L, first - 1, count);
  return 1;
}

/* array:set(array or table [, first]) */
static int set(lua_State *L) {
  lucl_ignore_read_event(L);
  const lucl_array *array = check_array(L);
  size_t first = lua_isnoneornil(L, 3) ? 1 : lucl_check_size(L, 3, 1, "first");
  lua_settop(L, 2);
  const lucl_array *from = lucl_check_source(L, 2, 1, "set");
  lucl_check_span(L, first, from->count, array->count, "array");
  if (from->count == array->count && lucl_push_shape_conflict(L, 1, 2))
    lucl_error(L, "set: the shapes differ: %s", lua_tostring(L, -1));
  lucl_shape shape = lucl_shape_of(L, 2);
  if (shape.axes > 1 && shape.lengths[0] > 1) lucl_check_rows(L, 1, from->count / shape.lengths[0], "set");
  memmove(lucl_array_data(L, array) + (first - 1) * array->type->size, lucl_array_contents(L, from),
          lucl_array_size(from));
  lua_settop(L, 1);
  return 1;
}

/* Padding does not count. NaN equals NaN here, so that an array equals its copy. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
static bool same_values(const lucl_type *type, const char *a, const char *b) {
  if (memcmp(a, b, type->size) == 0) return true;
  if (lucl_is_scalar(type)) {
    double x = lucl_get_real(type->scalar, a, 0), y = lucl_get_real(type->scalar, b, 0);
    return lucl_is_real(type) && (x == y || (isnan(x) && isnan(y)));
  }
  for (size_t i = 0; i < type->count; i++) {
    lucl_field member = lucl_member(type, i);
    if (!same_values(member.type, a + member.offset, b + member.offset)) return false;
  }
  return true;
}

static bool has_contents(const lucl_array *array) { return array && array->block && !array->block->gone; }

static int equal(lua_State *L) {
  const lucl_array *a = lucl_test(L, 1, &lucl_array_class), *b = lucl_test(L, 2, &lucl_array_class);
  bool same = has_contents(a) && has_contents(b) && a->count == b->count && lucl_same_type(a->type, b->type) &&
              !lucl_push_shape_conflict(L, 1, 2);
  const char *left = same ? lucl_array_contents(L, a) : NULL, *right = same ? lucl_array_contents(L, b) : NULL;
  if (same && memcmp(left, right, lucl_array_size(a)) != 0)
    for (size_t at = 0; same && at < lucl_array_size(a); at += a->type->size)
      same = same_values(a->type, left + at, right + at);
  lua_pushboolean(L, same);
  return 1;
}

static const char *describe(lua_State *L, int index) {
  const lucl_array *array = lua_touserdata(L, index);
  return lucl_push_with_article(L, array->type->name, "array");
}

static void release_array(lucl_object *object) {
  lucl_array *array = (lucl_array *)object;
  lucl_block *block = array->block;
  array->block = NULL;
  lucl_block_drop(block);
  object->state->releases++;
  object->state->reap_some(object->state);
}

/* array:release() and __close */
static int close_array(lua_State *L) {
  lucl_array *array = lucl_test(L, 1, &lucl_array_class);
  if (!array) array = check_array(L);
  if (array->on_close && array->block) array->on_close(array->block);
  lucl_release(&array->object);
  return 0;
}

const lucl_class lucl_array_class = {
    .name = "array",
    .size = sizeof(lucl_array),
    .user_values = LUCL_TYPE_VALUE,
    .methods = (const luaL_Reg[]){{"get", lucl_copy_element},
                                  {"bytes", bytes},
                                  {"copy", copy},
                                  {"slice", slice},
                                  {"set", set},
                                  {"release", close_array},
                                  {NULL, NULL}},
    .fields =
        (const luaL_Reg[]){{"type", lucl_get_type}, {"size", get_size}, {"shape", lucl_get_nothing}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__index", lucl_get_element},
                                      {"__newindex", lucl_set_element},
                                      {"__len", get_length},
                                      {"__eq", equal},
                                      {"__close", close_array},
                                      {"__tostring", lucl_array_text},
                                      {NULL, NULL}},
    .release = release_array,
    .describe = describe,
};

void lucl_open_array(lua_State *L) {
  lucl_register(L, &lucl_array_class);
  lucl_open_element_tables(L);
  lucl_open_shapes(L);
  lucl_publish(L, (const luaL_Reg[]){{"array", new_array}, {"frombytes", from_bytes}, {NULL, NULL}});
}
