/* Buffers for the results of lucl's own kernels. Allocating a large buffer takes longer than a pass over it, so when
   one is freed its memory is kept as a spare for the next of about that size. */
#include "memory.h"

enum { LEAST_SPARE = 1 << 20, MOST_SPARES = 8 };

/* A list from the newest. Each has a storage's only reference, and no command uses its memory. */
typedef struct lucl_spare {
  struct lucl_spare *next;
  lucl_storage *storage;
} spare;

/* Takes a spare off the list. Spares do not count as held. */
static lucl_storage *take(spare **link) {
  spare *taken = *link;
  lucl_storage *storage = taken->storage;
  *link = taken->next;
  free(taken);
  lucl_count_allocated(storage->state, storage->size);
  return storage;
}

/* Keeps the newest spares that fit in these bytes. */
static void trim(lucl_state *state, size_t room) {
  spare **link = &state->spares;
  for (int kept = 0; *link && kept < MOST_SPARES && (*link)->storage->size <= room; kept++) {
    room -= (*link)->storage->size;
    link = &(*link)->next;
  }
  while (*link) lucl_destroy_storage(&take(link)->block);
}

static void free_spares(lucl_state *state) { trim(state, 0); }

static void keep(void *payload) {
  lucl_storage *storage = payload;
  lucl_state *state = storage->state;
  const lucl_stream *stream = state->streams;
  while (stream && stream->context != storage->context) stream = stream->next;
  spare *kept = stream && !storage->parts ? malloc(sizeof *kept) : NULL;
  if (!kept) {
    lucl_destroy_storage(&storage->block);
    return;
  }
  *kept = (spare){state->spares, storage};
  state->spares = kept;
  state->free_spares = free_spares;
  state->memory.held -= storage->size;
  trim(state, stream->max_allocation / 2);
}

static void keep_after_commands(lucl_block *block) {
  lucl_storage *storage = (lucl_storage *)block;
  storage->state->memory.freed += storage->size; /* so that lucl_throttle lets few of them wait */
  lucl_after_commands(storage->state, storage->context, keep, storage);
}

static spare **find(const lucl_stream *stream, size_t size) {
  size_t slack = stream->quirks.is_simulated ? 0 : size / 8; /* Oclgrind would miss an overrun into it */
  for (spare **link = &stream->state->spares; *link; link = &(*link)->next) {
    const lucl_storage *storage = (*link)->storage;
    if (storage->context == stream->context && storage->size >= size && storage->size - size <= slack) return link;
  }
  return NULL;
}

/* Has q:buffer make it. That fills it with zeros, and so finds a lack of memory in time to collect garbage. */
static int new_zeroed(lua_State *L, size_t size) {
  lua_settop(L, 3);
  lua_getfield(L, 1, "buffer");
  lua_insert(L, 1);
  lua_call(L, 3, 1);
  lucl_buffer *buffer = lucl_check(L, -1, &lucl_buffer_class);
  if (size >= LEAST_SPARE) buffer->storage->block.destroy = keep_after_commands;
  return 1;
}

/* core.result_buffer(q, type, count) -> a buffer with any contents, for a kernel to overwrite. The count may be 0. */
static int result_buffer(lua_State *L) {
  const lucl_type *type = lucl_check_type(L, 2);
  size_t count = lucl_check_size(L, 3, 0, "the count"), size = lucl_byte_count(L, type, count ? count : 1);
  lucl_state *state = lucl_state_of(L);
  lucl_check_allocation(L, lucl_check_stream(L, 1), size);
  if (size >= LEAST_SPARE) state->reap(state);
  if (size < LEAST_SPARE) lucl_before_allocating(L, size);
  lucl_buffer *buffer = lucl_push_buffer(L, 2, count, CL_MEM_READ_WRITE);
  const lucl_stream *stream = lucl_check_stream(L, 1);
  spare **link = find(stream, size);
  /* Old bytes would show in the padding of a float3, and where a user event fails the kernel. */
  bool may_show = (lucl_is_builtin(type) && type->count == 3) || lucl_user_events_status(stream->user_events);
  if (count && (may_show || (size >= LEAST_SPARE && !link))) return new_zeroed(L, size);
  lucl_storage *storage = buffer->storage = link ? take(link) : lucl_new_storage(L, stream, size);
  storage->block.references = 1;
  cl_int code = CL_SUCCESS;
  if (!link) storage->handle = clCreateBuffer(stream->context, CL_MEM_READ_WRITE, size, NULL, &code);
  lucl_check_code(L, code, "clCreateBuffer");
  LUCL_CALL(L, clRetainMemObject, storage->handle);
  buffer->handle = storage->handle;
  buffer->context = stream->context;
  return 1;
}

void lucl_open_spares(lua_State *L) { lucl_set_function_field(L, "result_buffer", result_buffer); }
