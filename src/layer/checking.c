/* Launches a checked kernel in the place of the program's own, and has the driver read its report afterwards. At a
   kernel's first launch check/server.lua is asked for the checked text. rewrite/bounds.lua describes the arguments that
   such a kernel takes after its own. */
#include "checking.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define UNKNOWN_SIZE ((uint64_t)1 << 62)
#define PATIENCE 2000000000 /* nanoseconds for the read after a launch that has ended */

/* check/reports.lua lists these in the same order. */
enum { CHECKED, CHECKED_BUT_SVM, NO_ANSWER, NOT_REWRITTEN, HIDDEN_ARGUMENTS, NOT_BUILT, REFUSED };

/* The server's file for one checked kernel. Offsets are from its start. */
typedef struct {
  int64_t number;
  size_t report_size, word_count; /* the words are the part that is read back */
  size_t recipe, name;            /* 0 where the kernel could not be rewritten */
  size_t sized_count, sized[];    /* twice the position from 0, plus 1 for local memory */
} answer;

typedef struct {
  int64_t kernel, queue; /* ids in the log */
  size_t local[3];       /* zeros for a kernel that takes groups of any size */
} question;

typedef volatile uint64_t *_Atomic last_word; /* of the report of an event's launch */

const char *check_folder;

static cl_icd_dispatch earlier;
static map answers, answers_by_question, spare_buffers, awaited_words;

/* The number of the answer, or 0. The socket is reached through its folder, whose path may be too long for an address.
 */
static int64_t ask_server(const question *asked) {
  int folder = open(check_folder, O_PATH | O_CLOEXEC), server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder);
  int64_t number = 0;
  if (server >= 0 && TEMP_FAILURE_RETRY(connect(server, (struct sockaddr *)&address, sizeof address)) == 0) {
    send(server, asked, sizeof *asked, MSG_NOSIGNAL);
    send(server, log_path(), strlen(log_path()), MSG_NOSIGNAL);
    shutdown(server, SHUT_WR);
    TEMP_FAILURE_RETRY(recv(server, &number, sizeof number, MSG_WAITALL));
  }
  if (server >= 0) close(server);
  if (folder >= 0) close(folder);
  return number;
}

static const answer *find_answer(question asked) {
  const answer *_Atomic *known =
      map_record(&answers_by_question, digest(DIGEST_START, &asked, sizeof asked), sizeof *known);
  if (!known) return NULL;
  if (*known) return atomic_load(known);
  int64_t number = ask_server(&asked);
  const answer *_Atomic *mapped = map_record(&answers, (uintptr_t)number, sizeof *mapped);
  char path[PATH_MAX];
  struct stat status;
  snprintf(path, sizeof path, "%s/%" PRId64 ".kernel", check_folder, number);
  if (mapped && !*mapped && stat(path, &status) == 0) *mapped = map_file(path, 0, (size_t)status.st_size);
  if (mapped) *known = atomic_load(mapped);
  return atomic_load(known);
}

/* The bytes behind an argument that is a pointer. */
static uint64_t size_of(const argument *given, bool is_local) {
  size_t size = UNKNOWN_SIZE;
  if (given->kind == LOCAL) return is_local ? given->size : 0;
  if (!pointer_in(given)) return 0;
  if (given->kind == BYTES) driver.clGetMemObjectInfo(pointer_in(given), CL_MEM_SIZE, sizeof size, &size, NULL);
  return size;
}

static cl_mem _Atomic *spare_of(cl_command_queue queue) {
  return map_record(&spare_buffers, (uintptr_t)queue, sizeof(cl_mem));
}

/* A buffer that is zeros by the time the queue's next command runs. An in-order queue uses one again and again. */
static cl_mem take_buffer(cl_command_queue queue, cl_mem _Atomic *spare, size_t size, cl_int *status) {
  static char zeros[LARGEST_REPORT];
  cl_mem buffer = spare ? atomic_exchange(spare, NULL) : NULL;
  cl_context context = NULL;
  if (buffer) *status = driver.clEnqueueFillBuffer(queue, buffer, zeros, 4, 0, (size + 3) / 4 * 4, 0, NULL, NULL);
  if (buffer) return buffer;
  memory_changes++; /* it may get the handle of an earlier one */
  driver.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
  return driver.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, spare ? sizeof zeros : size, zeros, status);
}

static void put_buffer(cl_mem _Atomic *spare, cl_mem buffer) {
  if (spare) buffer = atomic_exchange(spare, buffer);
  if (buffer) driver.clReleaseMemObject(buffer);
}

/* Returns whether the driver took the launch. */
static bool submit_checked(const answer *self, stand_in *to, launch_call call, const command *launch, report *result) {
  const argument_list *own = find_arguments(call.kernel);
  argument values[own->count + self->sized_count + 1], *end = values;
  uint64_t sizes[self->sized_count + 1];
  for (size_t i = 0; i < own->count; i++) *end++ = own->items[i];
  for (size_t i = 0; i < self->sized_count; i++) {
    size_t position = self->sized[i] / 2;
    sizes[i] = position < own->count ? size_of(&values[position], self->sized[i] % 2) : 0;
    if (sizes[i] == UNKNOWN_SIZE) result->outcome = CHECKED_BUT_SVM;
    *end++ = make_argument(BYTES, sizeof *sizes, &sizes[i]);
  }
  cl_int status = CL_SUCCESS;
  cl_mem _Atomic *spare = launch->queue->out_of_order ? NULL : spare_of(call.queue);
  cl_mem buffer = take_buffer(call.queue, spare, self->report_size, &status);
  *end++ = make_argument(BYTES, sizeof buffer, &buffer);
  cl_event own_event = NULL;
  if (!call.event && !spare) call.event = &own_event;
  if (status == CL_SUCCESS)
    call.kernel = prepare_stand_in(to, &(argument_list){.count = (size_t)(end - values), .items = values}, &status);
  if (status == CL_SUCCESS) status = submit_launch(&call);
  bool is_launched = status == CL_SUCCESS;
  last_word *awaited = is_launched && launch->gives_event && call.event
                           ? map_record(&awaited_words, (uintptr_t)*call.event, sizeof *awaited)
                           : NULL;
  if (awaited) *awaited = &result->words[result->count - 1];
  if (is_launched)
    status = driver.clEnqueueReadBuffer(call.queue, buffer, CL_FALSE, 0, result->count * sizeof *result->words,
                                        result + 1, spare ? 0 : 1, spare ? NULL : call.event, NULL);
  if (status != CL_SUCCESS) cancel_report(result, REFUSED, status);
  if (own_event) driver.clReleaseEvent(own_event);
  put_buffer(spare, buffer);
  return is_launched;
}

/* Sets the outcome in `head`. */
static bool try_checked(question asked, const launch_call *call, const command *launch, report *head) {
  const answer *self = find_answer(asked);
  const argument_list *own = find_arguments(call->kernel);
  const char *file = (const char *)self;
  *head = (report){.command = launch->number, .answer = self ? self->number : 0};
  head->outcome = !self                               ? NO_ANSWER
                  : !self->recipe                     ? NOT_REWRITTEN
                  : !own || !are_arguments_known(own) ? HIDDEN_ARGUMENTS
                                                      : CHECKED;
  cl_int status = CL_SUCCESS;
  stand_in *borrowed = head->outcome
                           ? NULL
                           : borrow_stand_in(launch->kernel->owner, launch->queue->device_handle,
                                             (const recipe *)(file + self->recipe), file + self->name, &status);
  if (status != CL_SUCCESS) head->outcome = NOT_BUILT, head->status = status;
  if (borrowed) head->count = self->word_count;
  report *result = add_report(head);
  bool is_launched = borrowed && result && submit_checked(self, borrowed, *call, launch, result);
  if (borrowed && !is_launched) head->outcome = REFUSED;
  if (borrowed) return_stand_in(borrowed);
  return is_launched;
}

/* A checked kernel needs more registers, so a GPU may refuse its group. One that is built for that size keeps to them.
 */
bool enqueue_checked(const launch_call *call, const command *launch) {
  if (!launch->number || !launch->kernel) return false;
  question asked = {launch->kernel->id, launch->queue->id, {0}};
  report head;
  if (try_checked(asked, call, launch, &head)) return true;
  if (head.outcome != REFUSED || !launch->range->local[0]) return false;
  memcpy(asked.local, launch->range->local, sizeof asked.local);
  return try_checked(asked, call, launch, &head);
}

/* The program may end as soon as it has seen a launch's event, which comes before the read of the report. */
static cl_int wait_for_events(cl_uint count, const cl_event *events) {
  cl_int status = PASS_ON(earlier, clWaitForEvents)(count, events);
  for (cl_uint i = 0; status == CL_SUCCESS && i < count; i++) {
    last_word *awaited = map_get(&awaited_words, (uintptr_t)events[i]);
    const volatile uint64_t *word = awaited ? atomic_exchange(awaited, NULL) : NULL;
    if (word && *word == AWAITED) await_event(events[i], true); /* which flushes its queue */
    for (int64_t began = now(); word && *word == AWAITED && now() - began < PATIENCE;) sched_yield();
  }
  return status;
}

static cl_int release_queue(cl_command_queue handle) {
  const queue_record *queue = find_queue(handle);
  if (queue && queue->references == 1) put_buffer(spare_of(handle), NULL);
  return PASS_ON(earlier, clReleaseCommandQueue)(handle);
}

void hook_checks(cl_icd_dispatch *table) {
  earlier = *table;
  table->clWaitForEvents = wait_for_events;
  table->clReleaseCommandQueue = release_queue;
}
