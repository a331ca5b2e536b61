/* The objects that the program holds: how many from each place are unreleased, which memory a handle names, and which
   command an event stands for. */
#include "plan.h"

#define FEW 8 /* unreleased objects from one place */

typedef struct {
  _Atomic int64_t references; /* the program's */
  place *maker;
  int64_t memory, bytes; /* an id and the bytes that it allocated, or 0 */
  int64_t command;
  _Atomic bool was_seen;
} object;

static map objects;
static place *makers; /* those whose count has been logged */

static object *find_object(const void *handle) {
  object *found = map_get(&objects, (uintptr_t)handle);
  return found && found->references > 0 ? found : NULL;
}

/* Fewer than FEW are logged as none, since their release is not logged. */
static void log_unreleased(place *maker) {
  int64_t live = maker->live;
  maker->logged = live > 0 ? live : 1;
  log_write(RECORD_UNRELEASED, NUMBERS(maker->id, live < FEW ? 0 : live, live < FEW ? 0 : maker->bytes, maker->passes),
            TEXTS(text_of(maker->call)));
}

/* A count is logged whenever it has doubled or halved, so the log has it roughly, however the process ends. */
static void count_object(const object *self, int64_t change) {
  place *maker = self->maker;
  int64_t live = atomic_fetch_add(&maker->live, change) + change, last = maker->logged;
  if (self->bytes) maker->bytes += change * self->bytes;
  if (change > 0 ? live < FEW || live < 2 * last : last < FEW || 2 * live > last) return;
  pthread_mutex_lock(&state_lock);
  if (!maker->logged) {
    maker->next_maker = makers;
    makers = maker;
  }
  log_unreleased(maker);
  pthread_mutex_unlock(&state_lock);
}

void log_all_unreleased(void) {
  pthread_mutex_lock(&state_lock);
  for (place *maker = makers; maker; maker = maker->next_maker) log_unreleased(maker);
  pthread_mutex_unlock(&state_lock);
}

static void add_object(const char *call, const void *handle, object made) {
  object *self = map_get(&objects, (uintptr_t)handle);
  if (!self) self = map_record(&objects, (uintptr_t)handle, sizeof *self);
  if (!self) return;
  *self = made;
  place *maker = made.maker;
  maker->call = call;
  int64_t work = latest_work;
  if (atomic_exchange(&maker->last_work, work) != work) maker->passes++;
  count_object(self, 1);
}

void note_object(const char *call, const void *handle) {
  if (settings.sample) add_object(call, handle, (object){.references = 1, .maker = find_place()});
}

void note_event(const command *self) {
  add_object(self->call, *self->event, (object){.references = 1, .maker = self->from, .command = self->number});
}

void note_memory_object(const char *call, cl_mem handle, int64_t began, cl_mem_flags added) {
  static _Atomic int64_t memory_count;
  int64_t ended = now();
  size_t size = 0, offset = 0;
  cl_mem_flags flags = 0;
  cl_mem_object_type type = 0;
  cl_mem parent = NULL;
  driver.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof size, &size, NULL);
  driver.clGetMemObjectInfo(handle, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
  driver.clGetMemObjectInfo(handle, CL_MEM_TYPE, sizeof type, &type, NULL);
  driver.clGetMemObjectInfo(handle, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL);
  if (parent) driver.clGetMemObjectInfo(handle, CL_MEM_OFFSET, sizeof offset, &offset, NULL);
  object made = {.references = 1, .maker = find_place(), .memory = ++memory_count, .bytes = parent ? 0 : (int64_t)size};
  log_write(RECORD_MEMORY,
            NUMBERS(began, ended, thread_number(), made.maker->id, made.memory, size, flags & ~added, type,
                    memory_id(parent), offset),
            TEXTS(text_of(call)));
  add_object(call, handle, made);
}

void count_reference(const void *handle, int64_t change) {
  object *self = find_object(handle);
  if (self && atomic_fetch_add(&self->references, change) + change == 0) count_object(self, -1);
}

int64_t memory_id(const void *handle) {
  const object *found = find_object(handle);
  return found ? found->memory : 0;
}

int64_t command_of(cl_event event) {
  const object *found = find_object(event);
  return found ? found->command : 0;
}

void note_seen(cl_event event) {
  object *found = find_object(event);
  if (!found || !atomic_exchange(&found->was_seen, true))
    log_write(RECORD_SEEN, NUMBERS(found ? found->command : 0, 0), NO_TEXTS);
}
