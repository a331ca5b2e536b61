/* Queues, the commands on them and their events.

   A stream is lucl's record of a driver's queue. A command has ended when it has completed or failed. A user event is
   open until it has ended, and a command is behind it if the command waits for it, directly or through others. */
#ifndef LUCL_QUEUE_H
#define LUCL_QUEUE_H

#include "../array/array.h"
#include "../device/device.h"

/* ---- user_event_sets.c: the user events that a command is behind ---- */

typedef struct lucl_user_events lucl_user_events;
lucl_user_events *lucl_user_events_new(void);
/* Sets the status of the one user event in a set made by lucl_user_events_new: CL_COMPLETE, or negative. */
void lucl_user_events_end(lucl_user_events *single, cl_int status);
/* Negative if any has failed, else CL_SUBMITTED if any is open, else CL_COMPLETE. NULL is the empty set. */
cl_int lucl_user_events_status(const lucl_user_events *user_events);
bool lucl_user_events_open(const lucl_user_events *user_events);
/* Adds the members of `more` to *set. */
void lucl_depend_on(lua_State *L, lucl_user_events **set, lucl_user_events *more);
void lucl_user_events_drop(lucl_user_events *user_events);

/* ---- stream.c ---- */

/* It outlives its Lua queue for as long as events and unfinished commands need it. */
typedef struct lucl_stream {
  size_t references;
  lucl_state *state;
  cl_command_queue handle;
  cl_context context;
  cl_device_id device;
  int version;
  lucl_quirks quirks;
  bool profiling, out_of_order;
  bool on_host;     /* the device shares the host's cores, so a wait must sleep */
  bool reorders;    /* the driver's queue is out of order too */
  bool busy;        /* something was enqueued since the last finish */
  bool unmarked;    /* a deferred call waits for its commands, but has no event to tell when they end */
  bool interrupted; /* Ctrl-C ended a wait, so what runs here may never end */
  size_t max_group, max_items[3];
  cl_ulong local_memory, constant_memory, max_allocation;
  lucl_user_events *user_events; /* those that any command here is behind */
  lucl_user_events *barrier;     /* those that every later command will be behind */
  struct lucl_event *last;       /* the newest command's event, or NULL if it has none with a handle */
  cl_event checkpoint;           /* a marker; see lucl_throttle */
  size_t since_checkpoint, freed_at_checkpoint;
  struct lucl_stream *setup, *next, *previous;
} lucl_stream;

typedef struct {
  lucl_object object;
  lucl_stream *stream;
} lucl_queue;

extern const lucl_class lucl_queue_class;
/* Pushes a new stream, with one reference. Set `profiling` and `out_of_order`, then open it. */
lucl_stream *lucl_push_stream(lua_State *L);
void lucl_stream_open(lua_State *L, lucl_stream *stream, cl_context context, cl_device_id device);
cl_int lucl_flush(const lucl_stream *stream);
/* Blocks until every command has ended. Ctrl-C does not end it. */
cl_int lucl_block_until_idle(const lucl_stream *stream);
static inline lucl_stream *lucl_stream_keep(lucl_stream *stream) {
  stream->references++;
  return stream;
}
void lucl_stream_drop(void *stream);
/* Drops the stream once its commands have ended. */
void lucl_stream_retire(lucl_stream *stream);
/* A stream of the context on which something was enqueued since its last finish, or NULL. */
lucl_stream *lucl_busy_stream(const lucl_state *state, cl_context context);
/* Calls done(payload) once every command that is now enqueued in the context has ended: at once, if there is none. */
void lucl_after_commands(lucl_state *state, cl_context context, void (*done)(void *), void *payload);
void lucl_check_context(lua_State *L, cl_context context, const lucl_stream *stream, const char *what);
/* A second queue on the same device, for set-up that must not wait behind the user's commands. */
lucl_stream *lucl_setup_stream(lua_State *L, lucl_stream *stream);
/* The queue's stream. It stays valid while the queue is on the stack, even if the queue is then released. */
lucl_stream *lucl_check_stream(lua_State *L, int index);

/* ---- shutdown.c ---- */

void lucl_shut_down(lucl_state *state);
/* Sees to it that commands have ended before the process does, even if the state is never closed. */
void lucl_watch_exit(lucl_state *state);

/* ---- pending.c ---- */

/* Calls done(payload) on Lua's thread, some time after the event has ended. If the event is NULL or cannot be retained,
   the call waits until no stream is busy. */
void lucl_defer(lucl_state *state, cl_event event, void (*done)(void *), void *payload);
/* The same for a marker that stands for all of the stream's commands so far. */
void lucl_defer_to_marker(lucl_stream *stream, cl_event marker, void (*done)(void *), void *payload);
/* Makes every deferred call whose event has ended. */
void lucl_reap(lucl_state *state);
/* The same for the oldest calls only, which takes constant time on average. */
void lucl_reap_some(lucl_state *state);
/* Makes all deferred calls, once every stream has been finished. Returns false if there were none. */
bool lucl_close_pending(lucl_state *state);

/* ---- wait.c ---- */

/* Waits for a driver's event of this stream. Never raises. Returns CL_COMPLETE, a negative code, or LUCL_INTERRUPTED,
   after which the caller tidies up and calls lucl_interrupt. Runs no Lua code. */
cl_int lucl_await(lua_State *L, lucl_stream *stream, cl_event event);
#define LUCL_INTERRUPTED 1000
bool lucl_interrupt_pending(lua_State *L);
_Noreturn void lucl_interrupt(lua_State *L);
/* Waits for every command of the stream. Raises on failure, on Ctrl-C, and where a user event holds one back. */
void lucl_finish(lua_State *L, lucl_stream *stream);
/* Raises where a wait behind these user events would fail or never end. */
void lucl_check_can_wait(lua_State *L, const lucl_user_events *user_events, const char *call);
/* Keeps the host from running without bound ahead of the device. Now and then it enqueues a marker, and waits for the
   one before. */
void lucl_throttle(lua_State *L, lucl_stream *stream);
cl_int lucl_event_status(cl_event event);

/* ---- event.c, event_list.c, user_event.c, handlers.c ---- */

typedef struct lucl_event {
  lucl_object object;
  cl_event handle;     /* NULL after lucl_event_settle */
  lucl_stream *stream; /* NULL for a user event */
  cl_context context;
  lucl_user_events *user_events;
  struct lucl_event *older, *newer;
  const char *kind;
  size_t bytes;
  bool profiled;
  cl_int status, stamp_error;
  cl_ulong stamps[4];
} lucl_event;

extern const lucl_class lucl_event_class;
#define LUCL_NAME_VALUE 1 /* the user value for a kernel's name */
/* Pushes an event with no handle yet. */
lucl_event *lucl_new_event(lua_State *L, lucl_state *state, const char *kind);
/* Call once the handle is set. */
void lucl_event_track(lucl_event *event);
/* Copies an ended command's status and timestamps, and releases the driver's event. */
void lucl_event_settle(lucl_event *event, cl_int status);
void lucl_event_release_handle(lucl_event *event);
cl_int lucl_event_poll(lucl_event *event);
const char *lucl_status_name(cl_int status);
/* Call before making an event. May collect. */
void lucl_trim_events(lua_State *L, lucl_state *state);
void lucl_wait_event(lua_State *L, int index);
/* Sets a user event's status. */
cl_int lucl_end_user_event(lucl_event *event, cl_int status);
/* Runs the completion handlers of events that have ended. Call it last in a function that waited. */
int lucl_run_handlers(lua_State *L);

/* ---- command.c ----

   lucl_command command;
   lucl_begin(L, &command, 1, "copy", options);      pushes the event; read handles and pointers only after this
   LUCL_ENQUEUE(L, &command, clEnqueueCopyBuffer, from, to, 0, 0, size);
   lucl_wait_event(L, command.index);                if the call blocks */

typedef struct {
  lucl_queue *queue;
  lucl_stream *stream;
  lucl_event *event; /* set its `bytes` */
  int index, queue_index, kernel_index, after, after_count;
  int64_t began; /* the host's time, or 0 unless core.observe has set a function */
  cl_uint wait_count;
  cl_event *wait_list, few[8];
  struct lucl_proxy *proxy;
  struct lucl_block *block; /* set it to keep host memory alive until the command has ended */
} lucl_command;
#define LUCL_EVENTS(command) (command)->wait_count, (command)->wait_list, &(command)->event->handle

/* `kind` is a static string. `options` (or 0) may hold `after`. Leaves the event on top of the stack. */
void lucl_begin(lua_State *L, lucl_command *command, int queue_index, const char *kind, int options);
/* The same in two steps, between which a caller may allocate. The first makes the event, unless `kind` is NULL. The
   second makes the wait list. */
void lucl_command_open(lua_State *L, lucl_command *command, lucl_queue *queue, int queue_index, const char *kind,
                       int options);
void lucl_command_resolve(lua_State *L, lucl_command *command);
/* Call before enqueuing a marker or a barrier. With no wait list, it is behind every user event of the stream. */
void lucl_command_marks(lua_State *L, lucl_command *command, bool is_barrier);
/* Begins a command on the queue's setup stream. */
void lucl_begin_setup(lua_State *L, lucl_command *command, int queue_index, const char *kind);
void lucl_observe_wait(lua_State *L, const char *name, int64_t began);
/* Raises if `code` is an error. Otherwise records the command, and passes it to the function of core.observe. */
void lucl_end(lua_State *L, lucl_command *command, cl_int code, const char *call);
/* Calls a driver's function with the command's queue, these arguments and the command's events, and then lucl_end. */
#define LUCL_ENQUEUE(L, command, function, ...)                                                                        \
  lucl_end(L, command, function((command)->stream->handle, __VA_ARGS__, LUCL_EVENTS(command)), #function)
#define LUCL_ENQUEUE_NEWER(L, command, function, ...)                                                                  \
  lucl_end(L, command, lucl_loader.function((command)->stream->handle, __VA_ARGS__, LUCL_EVENTS(command)), #function)

/* ---- intel_user_events.c ---- */

/* Makes the command wait for an event that is, or is behind, an open user event. */
void lucl_wait_through_proxy(lua_State *L, lucl_command *command, const lucl_event *event);
/* Call when a user event has ended. */
void lucl_end_proxies(lucl_state *state);

#endif
