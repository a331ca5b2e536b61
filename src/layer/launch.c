/* Launches: logged, and captured or resized where the plan says so. */
#include "plan.h"

static launch_range make_range(cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local) {
  launch_range range = {.dimensions = dimensions <= 3 ? dimensions : 0};
  for (size_t i = 0; i < range.dimensions; i++) {
    range.global[i] = global ? global[i] : 0;
    range.offset[i] = offset ? offset[i] : 0;
    range.local[i] = local ? local[i] : 0;
  }
  return range;
}

/* The arguments of clEnqueueNDRangeKernel. */
typedef struct {
  cl_command_queue queue;
  cl_kernel kernel;
  cl_uint dimensions;
  const size_t *offset, *global, *local;
  cl_uint count;
  const cl_event *after;
} launch_call;

static cl_int pass_on(const command *self, const launch_call *call, const size_t *local, cl_event *event) {
  if (self->type == CL_COMMAND_TASK)
    return driver.clEnqueueTask(call->queue, call->kernel, call->count, call->after, event);
  return driver.clEnqueueNDRangeKernel(call->queue, call->kernel, call->dimensions, call->offset, call->global, local,
                                       call->count, call->after, event);
}

static cl_int enqueue_launch(command self, const launch_call *call, cl_event *event) {
  launch_range range = make_range(call->dimensions, call->offset, call->global, call->local);
  self.range = &range;
  self.kernel = find_kernel(call->kernel);
  queue_record *queue = self.kernel ? find_queue(call->queue) : NULL;
  plan_rule *rule = queue ? match_plan(self.kernel, queue, &range) : NULL;
  series *owner = rule && rule->action == CAPTURE_SPREAD ? series_if_due(self.kernel, queue, &range) : NULL;
  bool is_wanted = owner || (rule && rule->action == CAPTURE_ONE);
  capture *captured = is_wanted ? begin_capture(call->queue, call->kernel, call->count, call->after, owner) : NULL;

  cl_event own = NULL; /* a capture waits for the launch's event */
  event = begin_command(&self, queue, captured && !event ? &own : event);
  bool is_resized = rule && rule->action == RESIZE && pass_on(&self, call, rule->local, event) == CL_SUCCESS;
  if (is_resized && !rule->was_applied && !atomic_exchange(&rule->was_applied, true))
    log_write(RECORD_RESIZED, NUMBERS(rule->number), NO_TEXTS);
  cl_int status = is_resized ? CL_SUCCESS : pass_on(&self, call, call->local, event);
  end_command(&self, status);
  if (captured) end_capture(captured, &self, status);
  if (own) driver.clReleaseEvent(own);
  return status;
}

static cl_int enqueue_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                            const size_t *global, const size_t *local, cl_uint count, const cl_event *after,
                            cl_event *event) {
  return enqueue_launch((command){.call = "clEnqueueNDRangeKernel", .type = CL_COMMAND_NDRANGE_KERNEL},
                        &(launch_call){queue, kernel, dimensions, offset, global, local, count, after}, event);
}

/* A task is a launch of one work-item. */
static cl_int enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after,
                           cl_event *event) {
  static const size_t one = 1;
  return enqueue_launch((command){.call = "clEnqueueTask", .type = CL_COMMAND_TASK},
                        &(launch_call){queue, kernel, 1, NULL, &one, &one, count, after}, event);
}

void hook_launches(cl_icd_dispatch *table) {
  hook_programs(table);
  table->clEnqueueNDRangeKernel = enqueue_range;
  table->clEnqueueTask = enqueue_task;
  if (!settings.limit) return;
  hook_arguments(table);
  hook_memory(table);
  hook_callbacks(table);
}
