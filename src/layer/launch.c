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

static cl_int enqueue_launch(command self, cl_command_queue handle, cl_kernel kernel, cl_uint dimensions,
                             const size_t *offset, const size_t *global, const size_t *local, cl_uint count,
                             const cl_event *after, cl_event *event) {
  launch_range range = make_range(dimensions, offset, global, local);
  self.range = &range;
  self.kernel = find_kernel(kernel);
  queue_record *queue = self.kernel ? find_queue(handle) : NULL;
  plan_rule *rule = queue ? match_plan(self.kernel, queue, &range) : NULL;
  series *owner = rule && rule->action == CAPTURE_SPREAD ? series_if_due(self.kernel, queue, &range) : NULL;
  bool is_wanted = owner || (rule && rule->action == CAPTURE_ONE);
  capture *captured = is_wanted ? begin_capture(handle, kernel, count, after, owner) : NULL;

  cl_event own = NULL; /* a capture waits for the launch's event */
  event = begin_command(&self, queue, captured && !event ? &own : event);
  cl_int status = CL_INVALID_OPERATION; /* until the driver has accepted a launch */
  if (rule && rule->action == RESIZE && self.type != CL_COMMAND_TASK)
    status =
        driver.clEnqueueNDRangeKernel(handle, kernel, dimensions, offset, global, rule->local, count, after, event);
  if (status == CL_SUCCESS && !rule->was_applied && !atomic_exchange(&rule->was_applied, true))
    log_write(RECORD_RESIZED, NUMBERS(rule->number), NO_TEXTS);
  if (self.type == CL_COMMAND_TASK)
    status = driver.clEnqueueTask(handle, kernel, count, after, event);
  else if (status != CL_SUCCESS)
    status = driver.clEnqueueNDRangeKernel(handle, kernel, dimensions, offset, global, local, count, after, event);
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
  if (!settings.limit) return;
  hook_arguments(table);
  hook_memory(table);
  hook_callbacks(table);
}
