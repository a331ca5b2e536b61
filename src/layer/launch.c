/* Launches: logged, and captured or replaced where the plan says so. */
#include "variants.h"

static launch_range make_range(cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local) {
  launch_range range = {.dimensions = dimensions <= 3 ? dimensions : 0};
  for (size_t i = 0; i < range.dimensions; i++) {
    range.global[i] = global ? global[i] : 0;
    range.offset[i] = offset ? offset[i] : 0;
    range.local[i] = local ? local[i] : 0;
  }
  return range;
}

static bool is_empty(const launch_range *range) {
  for (size_t i = 0; i < range->dimensions; i++)
    if (!range->global[i]) return true;
  return false;
}

cl_int submit_launch(const launch_call *call, cl_uint dimensions, const size_t *offset, const size_t *global,
                     const size_t *local) {
  if (call->is_task) return driver.clEnqueueTask(call->queue, call->kernel, call->count, call->after, call->event);
  return driver.clEnqueueNDRangeKernel(call->queue, call->kernel, dimensions, offset, global, local, call->count,
                                       call->after, call->event);
}

static cl_int enqueue_launch(command self, cl_command_queue handle, cl_kernel kernel, cl_uint dimensions,
                             const size_t *offset, const size_t *global, const size_t *local, cl_uint count,
                             const cl_event *after, cl_event *event) {
  launch_range range = make_range(dimensions, offset, global, local);
  self.range = &range;
  self.handle = kernel;
  self.after = after;
  self.after_count = count;
  self.gives_event = event;
  self.kernel = find_kernel(kernel);
  queue_record *queue = self.kernel ? find_queue(handle) : NULL;
  plan_rule *rule = queue && !is_empty(&range) ? match_plan(self.kernel) : NULL;
  series *owner = rule && rule->action == CAPTURE_SPREAD ? series_if_due(self.kernel, queue, &range) : NULL;
  bool is_wanted = owner || (rule && rule->action == CAPTURE_ONE);
  capture *captured = is_wanted ? begin_capture(handle, kernel, count, after, owner) : NULL;

  cl_event own = NULL; /* a capture waits for the launch's event */
  event = begin_command(&self, queue, captured && !event ? &own : event);
  launch_call call = {self.type == CL_COMMAND_TASK, handle, kernel, range, count, after, event};
  bool may_replace = queue && self.kernel->variants && (!local || range.local[0]);
  bool is_replaced = may_replace && enqueue_variant(&call, self.kernel, queue);
  cl_int status = is_replaced ? CL_SUCCESS : submit_launch(&call, dimensions, offset, global, local);
  end_command(&self, status);
  if (captured) end_capture(captured, &self, status);
  if (own) driver.clReleaseEvent(own);
  return status;
}

static cl_int enqueue_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                            const size_t *global, const size_t *local, cl_uint count, const cl_event *after,
                            cl_event *event) {
  command self = {.call = "clEnqueueNDRangeKernel", .type = CL_COMMAND_NDRANGE_KERNEL};
  return enqueue_launch(self, queue, kernel, dimensions, offset, global, local, count, after, event);
}

/* A task is a launch of one work-item. */
static cl_int enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *after,
                           cl_event *event) {
  static const size_t one = 1;
  command self = {.call = "clEnqueueTask", .type = CL_COMMAND_TASK};
  return enqueue_launch(self, queue, kernel, 1, NULL, &one, &one, count, after, event);
}

void hook_launches(cl_icd_dispatch *table) {
  hook_programs(table);
  table->clEnqueueNDRangeKernel = enqueue_range;
  table->clEnqueueTask = enqueue_task;
  if (settings.sample || has_variants) hook_arguments(table);
  if (settings.limit) hook_memory(table);
  if (settings.limit || has_variants) hook_callbacks(table);
  if (has_variants) hook_stand_ins(table);
}
