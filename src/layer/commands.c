/* Logs commands and waits. The layer holds a timed command's event until the command has ended. To "collect" is to log
   the times of those that have, and release their events. The program's own threads do that at every wait and at some
   enqueues, so the layer holds little more than the driver's backlog.

   On NVIDIA, reading an event's times costs about 5 µs while its queue is busy, and a tenth of that after a finish.
   Long commands hide the cost, so they are collected early, in case the program is killed. Brief ones are left until
   after a finish. */
#include "plan.h"
#include "waiting.h"

#include <errno.h>
#include <unistd.h>

#define STRIDE ((size_t)64)         /* commands between two collections from a queue */
#define BRIEF_STRIDE ((size_t)4096) /* the same, where they are brief */
#define MOST_LISTED 64              /* memory objects or events in one record */
#define BRIEF 20000                 /* nanoseconds */

typedef struct pending {
  cl_event event;
  int64_t number, returned;
  struct pending *next;
} pending;

/* WHILE_WAITING is for a queue that the program is about to finish: it waits for long commands up to the last stride,
   and leaves brief ones for later. RELEASING_MEMORY keeps no event. */
typedef enum { IN_A_CALL, WHILE_WAITING, RELEASING_MEMORY, AT_THE_END } occasion;

static cl_icd_dispatch plain; /* the calls that hook_waits replaced */
static queue_record *watched;
static int64_t command_count;
_Atomic int64_t latest_work;
static _Atomic bool exit_needs_thread;
static pid_t owner; /* a forked child must not touch its parent's events */

cl_ulong stamp_of(cl_event event, cl_profiling_info name) {
  cl_ulong stamp = 0;
  driver.clGetEventProfilingInfo(event, name, sizeof stamp, &stamp, NULL);
  return stamp;
}

/* Returns the command's duration. The queued stamp serves only to relate the two clocks, so a few of those will do. */
static cl_ulong log_outcome(const pending *at, cl_int status, bool with_queued) {
  bool is_complete = status == CL_COMPLETE;
  cl_ulong queued = is_complete && with_queued ? stamp_of(at->event, CL_PROFILING_COMMAND_QUEUED) : 0;
  cl_ulong started = is_complete ? stamp_of(at->event, CL_PROFILING_COMMAND_START) : 0;
  cl_ulong ended = is_complete ? stamp_of(at->event, CL_PROFILING_COMMAND_END) : 0;
  log_write(RECORD_OUTCOME, NUMBERS(at->number, at->returned, status, queued, started, ended), NO_TEXTS);
  return ended - started;
}

/* Outside a call of the program's, the loader may be gone. Every object begins with its driver's own table. */
static void bypass_loader(cl_event event) { driver_table = *(const cl_icd_dispatch **)event; }

static void on_end(cl_event event, cl_int status, void *held) {
  const cl_icd_dispatch *outer = driver_table;
  bypass_loader(event);
  log_outcome(held, status, true);
  driver.clReleaseEvent(event);
  driver_table = outer;
  free(held);
}

/* A held event keeps its queue, its context and on rusticl its buffers alive, and the program may make no further call
   in which to release it. Callbacks are too slow for every command. */
static void leave_to_callbacks(pending *first) {
  for (pending *next; first; first = next) {
    next = first->next;
    if (driver.clSetEventCallback(first->event, CL_COMPLETE, on_end, first) == CL_SUCCESS) continue;
    driver.clReleaseEvent(first->event);
    free(first);
  }
}

/* At the end the driver may have shut down, so an error there says nothing about the command. */
static cl_int status_of(cl_event event, occasion when) {
  cl_int status = CL_QUEUED;
  cl_int error = driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  return error && when != AT_THE_END ? error : status;
}

/* The last of the next STRIDE commands, or of as many as there are. */
static pending *stride_end(pending *from) {
  for (size_t i = 1; i < STRIDE && from->next; i++) from = from->next;
  return from;
}

/* Returns whether the queue had commands to collect. */
static bool collect_queue(queue_record *queue, occasion when) {
  bool wait = when == WHILE_WAITING;
  pthread_mutex_lock(&state_lock);
  pending *first = queue->first;
  if (wait && queue->is_brief) {
    pthread_mutex_unlock(&state_lock);
    return first;
  }
  pending *last = queue->last;
  bool out_of_order = queue->out_of_order;
  queue->first = queue->last = NULL;
  pthread_mutex_unlock(&state_lock);
  if (!first) return false;
  if (when == AT_THE_END) bypass_loader(first->event);

  size_t done = 0;
  cl_ulong busy = 0;
  pending **link = &first;
  pending *kept = NULL;
  while (*link) {
    pending *at = *link;
    cl_int status = status_of(at->event, when);
    if (status > CL_COMPLETE && wait && stride_end(at)->next) {
      queue->awaited = at;
      wait = driver.clWaitForEvents(1, &stride_end(at)->event) == CL_SUCCESS;
      queue->awaited = NULL;
      status = status_of(at->event, when);
    }
    if (status <= CL_COMPLETE) {
      busy += log_outcome(at, status, done < STRIDE);
      driver.clReleaseEvent(at->event);
      *link = at->next;
      free(at);
      done++;
    } else if (out_of_order) {
      kept = at;
      link = &at->next;
    } else {
      kept = last;
      break;
    }
  }

  pthread_mutex_lock(&state_lock);
  bool keeps = queue->references > 0 && when != RELEASING_MEMORY;
  if (kept && keeps) {
    kept->next = queue->first;
    queue->first = first;
    if (!queue->last) queue->last = kept;
  }
  queue->pending_count -= done;
  for (const pending *at = first; at && !keeps; at = at->next) queue->pending_count--;
  if (done) queue->is_brief = busy / done < BRIEF;
  /* Collecting from an out-of-order queue asks about every command, so it waits until their number has doubled. */
  queue->collect_at = (out_of_order ? 2 : 1) * queue->pending_count + (queue->is_brief ? BRIEF_STRIDE : STRIDE);
  pthread_mutex_unlock(&state_lock);
  if (!keeps) leave_to_callbacks(first);
  return true;
}

void collect(queue_record *queue) { collect_queue(queue, IN_A_CALL); }

/* The list can be walked without the lock held throughout, since it only grows at its front. */
static void collect_all(occasion when) {
  pthread_mutex_lock(&state_lock);
  for (queue_record *queue = watched; queue; queue = queue->next) {
    if (!queue->first) continue;
    pthread_mutex_unlock(&state_lock);
    collect_queue(queue, when);
    pthread_mutex_lock(&state_lock);
  }
  pthread_mutex_unlock(&state_lock);
}

void collect_at_end(void) {
  if (getpid() != owner) return;
  log_write(RECORD_EXIT, NUMBERS(now()), NO_TEXTS);
  const cl_icd_dispatch *outer = driver_table;
  collect_all(AT_THE_END);
  driver_table = outer;
  log_all_unreleased();
}

bool log_running(void) {
  bool found = false;
  if (getpid() != owner || pthread_mutex_trylock(&state_lock)) return false;
  for (const queue_record *queue = watched; queue; queue = queue->next) {
    const pending *awaited = queue->awaited;
    for (const pending *at = awaited ? awaited : queue->first; at; at = at->next) {
      bypass_loader(at->event);
      if (status_of(at->event, AT_THE_END) != CL_RUNNING) continue;
      log_write(RECORD_RUNNING, NUMBERS(at->number), NO_TEXTS);
      found = true;
    }
  }
  pthread_mutex_unlock(&state_lock);
  return found;
}

static void *collect_on_thread(void *unused) {
  collect_at_end();
  return unused;
}

static void collect_at_exit(void) {
  pthread_t thread;
  if (!exit_needs_thread)
    collect_at_end();
  else if (getpid() == owner && pthread_create(&thread, NULL, collect_on_thread, NULL) == 0)
    pthread_join(thread, NULL);
}

void watch_queue(queue_record *queue, bool spoils_exiting_thread) {
  static bool has_handler;
  if (spoils_exiting_thread) exit_needs_thread = true;
  /* Registered this late, it runs before the handlers with which a driver shuts down. */
  if (needs_atexit && !has_handler) has_handler = atexit(collect_at_exit) == 0;
  if (!watched) owner = getpid();
  queue->next = watched;
  watched = queue;
}

bool holds_event(queue_record *queue, cl_event event) {
  pthread_mutex_lock(&state_lock);
  const pending *at = queue->first;
  while (at && at->event != event) at = at->next;
  pthread_mutex_unlock(&state_lock);
  return at;
}

/* A kernel's first launch is timed, and then one in each `sample`. Which one varies, so that the choice cannot
   fall into step with a loop of the program's. */
static bool is_sampled(kernel_record *kernel) {
  int64_t launch = kernel->launches++;
  if (launch != kernel->next_timed) return false;
  uint64_t scattered = digest(DIGEST_START, &launch, sizeof launch) >> 16;
  kernel->next_timed = (launch / settings.sample + 1) * settings.sample + (int64_t)(scattered % settings.sample);
  return true;
}

static void log_range(kernel_record *kernel, const launch_range *range) {
  if (memcmp(&kernel->range, range, sizeof *range) == 0) return;
  kernel->range = *range;
  kernel->launched_with = 0;
  int64_t numbers[11] = {kernel->id, (int64_t)range->dimensions};
  memcpy(numbers + 2, range, 9 * sizeof *numbers);
  log_write(RECORD_RANGE, numbers, COUNT(numbers), NO_TEXTS);
}

/* Whether the kernel's last launch had this range and these arguments. Only commands that can overlap need to know. */
static bool is_same_launch(const command *self) {
  const argument_list *list = self->queue->out_of_order || watched->next ? find_arguments(self->handle) : NULL;
  uint64_t before = self->kernel->launched_with, given = DIGEST_START;
  for (size_t i = 0; list && i < list->count; i++)
    if (list->items[i].bytes) given = digest(given, list->items[i].bytes, list->items[i].size);
  self->kernel->launched_with = list ? given : 0;
  return given == before;
}

/* Returns how many numbers it added to a RECORD_COMMAND. */
static size_t list_memory(const command *self, int64_t *numbers) {
  if (!self->kernel) {
    memcpy(numbers, self->transfer, sizeof self->transfer);
    return COUNT(self->transfer);
  }
  size_t count = 0;
  const argument_list *list = find_arguments(self->handle);
  for (size_t i = 0; list && i < list->count && count < MOST_LISTED; i++) {
    void *handle = NULL;
    const argument *given = &list->items[i];
    if (given->kind == BYTES && given->size == sizeof handle) memcpy(&handle, given->bytes, sizeof handle);
    int64_t id = handle ? memory_id(handle) : 0;
    if (id) numbers[count++] = id * ARGUMENT_STEP + (int64_t)i;
  }
  return count;
}

static void log_wait_list(const command *self) {
  for (size_t first = 0; self->after && first < self->after_count; first += MOST_LISTED) {
    int64_t numbers[1 + MOST_LISTED];
    size_t count = 0;
    numbers[0] = self->number;
    for (; count < MOST_LISTED && first + count < self->after_count; count++)
      numbers[1 + count] = command_of(self->after[first + count]);
    log_write(RECORD_AFTER, numbers, 1 + count, NO_TEXTS);
  }
}

static void log_wait(const char *call, int64_t began, const place *from, const queue_record *queue, int64_t command) {
  log_write(RECORD_WAIT, NUMBERS(began, now(), thread_number(), from->id, queue ? queue->id : 0, command),
            TEXTS(text_of(call)));
}

cl_event *begin_command(command *self, queue_record *queue, cl_event *event) {
  self->queue = queue;
  self->event = event;
  if (settings.limit) enter_command(self);
  if (!queue || !settings.sample) return event;
  enum { FIXED = 8 };
  int64_t numbers[FIXED + MOST_LISTED + 1];
  size_t count = FIXED + list_memory(self, numbers + FIXED);
  kernel_record *kernel = self->kernel;
  self->from = find_place();
  pthread_mutex_lock(&state_lock);
  if (kernel) {
    self->is_first = !kernel->range.dimensions;
    log_range(kernel, self->range);
    if (is_same_launch(self)) numbers[count++] = 0;
  }
  if (kernel || self->type == CL_COMMAND_READ_BUFFER)
    atomic_store_explicit(&latest_work, command_count + 1, memory_order_relaxed);
  bool sampled = !kernel || settings.sample == 1 || is_sampled(kernel);
  self->timed = sampled && queue->profiled;
  self->number = ++command_count;
  self->began = now();
  int64_t timing = !queue->profiled ? NOT_PROFILED : sampled ? TIMED : NOT_SAMPLED;
  const int64_t fixed[FIXED] = {self->type,      queue->id, kernel ? kernel->id : 0, (int64_t)self->bytes, self->began,
                                thread_number(), timing,    self->from->id};
  log_write(RECORD_COMMAND, memcpy(numbers, fixed, sizeof fixed), count, NO_TEXTS);
  log_wait_list(self);
  pthread_mutex_unlock(&state_lock);
  if (self->is_first) keep_watching();
  if (self->timed && !event) self->event = &self->own;
  return self->event;
}

/* Keeps the command's event. Returns whether it is time to collect. */
static bool hold(command *self) {
  pending *held = malloc(sizeof *held);
  if (!held) {
    if (self->own) driver.clReleaseEvent(self->own);
    log_give_up(ENOMEM);
    return false;
  }
  *held = (pending){.event = *self->event, .number = self->number, .returned = now()};
  if (!self->own) driver.clRetainEvent(held->event);
  queue_record *queue = self->queue;
  pthread_mutex_lock(&state_lock);
  *(queue->last ? &queue->last->next : &queue->first) = held;
  queue->last = held;
  bool is_due = ++queue->pending_count > queue->collect_at;
  pthread_mutex_unlock(&state_lock);
  return is_due;
}

void end_command(command *self, cl_int status) {
  if (settings.limit) leave_command();
  if (status != CL_SUCCESS) {
    if (self->number && self->kernel) log_limits(self);
    log_failed_command(self, status);
    return;
  }
  if (self->number && self->blocks) log_wait(self->call, self->began, self->from, NULL, self->number);
  bool is_due = self->timed && *self->event && hold(self);
  if (self->is_first) log_limits(self);
  if (self->number && self->gives_event) note_event(self);
  if (self->number && (is_due || self->blocks)) collect(self->queue);
}

static cl_int finish(cl_command_queue handle) {
  int64_t began = now();
  const place *from = find_place();
  queue_record *queue = find_queue(handle);
  bool was_empty = queue && !collect_queue(queue, WHILE_WAITING);
  cl_int status = plain.clFinish(handle);
  log_wait("clFinish", began, from, queue, 0);
  if (!was_empty) collect_all(IN_A_CALL); /* The `queue` finding needs the program's own time to its next wait. */
  return status;
}

static cl_int wait_for_events(cl_uint count, const cl_event *events) {
  int64_t began = now();
  const place *from = find_place();
  cl_int status = plain.clWaitForEvents(count, events);
  log_wait("clWaitForEvents", began, from, NULL, 0);
  for (cl_uint i = 0; status == CL_SUCCESS && i < count; i++) note_seen(events[i]);
  collect_all(IN_A_CALL);
  return status;
}

/* A callback may enqueue commands that rely on its event, and the log cannot tell which. So setting one counts as a
   wait for the event. The barriers of OpenCL 1.1, which are not logged as commands, count as waits too. */
static cl_int set_event_callback(cl_event event, cl_int when, void(CL_CALLBACK *callback)(cl_event, cl_int, void *),
                                 void *data) {
  note_seen(event);
  return plain.clSetEventCallback(event, when, callback, data);
}

static cl_int enqueue_barrier(cl_command_queue handle) {
  const queue_record *queue = find_queue(handle);
  if (queue && queue->out_of_order) log_write(RECORD_SEEN, NUMBERS(0, queue->id), NO_TEXTS);
  return plain.clEnqueueBarrier(handle);
}

static cl_int enqueue_wait(cl_command_queue handle, cl_uint count, const cl_event *events) {
  cl_int status = plain.clEnqueueWaitForEvents(handle, count, events);
  for (cl_uint i = 0; status == CL_SUCCESS && i < count; i++) note_seen(events[i]);
  return status;
}

static _Atomic bool awaits_destruction;

static cl_int set_memory_callback(cl_mem memory, void(CL_CALLBACK *callback)(cl_mem, void *), void *data) {
  awaits_destruction = true;
  return plain.clSetMemObjectDestructorCallback(memory, callback, data);
}

static cl_int release_memory(cl_mem memory) {
  if (awaits_destruction) collect_all(RELEASING_MEMORY);
  return plain.clReleaseMemObject(memory);
}

void hook_waits(cl_icd_dispatch *table) {
  plain = *table;
  table->clSetMemObjectDestructorCallback = set_memory_callback;
  table->clReleaseMemObject = release_memory;
  table->clSetEventCallback = set_event_callback;
  table->clEnqueueBarrier = enqueue_barrier;
  table->clEnqueueWaitForEvents = enqueue_wait;
  table->clFinish = finish;
  table->clWaitForEvents = wait_for_events;
}
