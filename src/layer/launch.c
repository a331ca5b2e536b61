/* Launches: logged, and captured, verified or resized where the plan says so. */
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

static void note_resized(plan_entry *entry) {
  pthread_mutex_lock(&state_lock);
  if (!entry->applied) log_write(RECORD_RESIZED, NUMBERS(entry->number), NO_TEXTS);
  entry->applied = true;
  pthread_mutex_unlock(&state_lock);
}

static cl_int enqueue_range(cl_command_queue handle, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                            const size_t *global, const size_t *local, cl_uint count, const cl_event *after,
                            cl_event *event) {
  launch_range range = make_range(dimensions, offset, global, local);
  command self = {.call = "clEnqueueNDRangeKernel",
                  .type = CL_COMMAND_NDRANGE_KERNEL,
                  .kernel = find_kernel(kernel),
                  .range = &range};
  queue_record *queue = self.kernel ? find_queue(handle) : NULL;
  plan_entry *entry = queue ? match_plan(self.kernel, queue, &range) : NULL;
  launch_memory *captured = entry && entry->launch ? begin_capture(handle, kernel, count, after) : NULL;
  bool has_size = entry && !entry->launch;
  launch_memory *verified =
      has_size && settings.verifies ? begin_verifying(handle, kernel, count, after, &range, entry) : NULL;

  event = begin_command(&self, queue, event);
  cl_int status = CL_INVALID_WORK_GROUP_SIZE;
  if (has_size && !settings.verifies) {
    status =
        driver.clEnqueueNDRangeKernel(handle, kernel, dimensions, offset, global, entry->local, count, after, event);
    if (status == CL_SUCCESS) note_resized(entry);
  }
  if (status != CL_SUCCESS)
    status = driver.clEnqueueNDRangeKernel(handle, kernel, dimensions, offset, global, local, count, after, event);
  end_command(&self, status);
  if (captured) end_capture(captured, &self, entry, status);
  if (verified) end_verifying(verified, entry, status);
  return status;
}

/* A task is a launch of one work-item. */
static cl_int enqueue_task(cl_command_queue handle, cl_kernel kernel, cl_uint count, const cl_event *after,
                           cl_event *event) {
  static const launch_range range = {.global = {1}, .local = {1}, .dimensions = 1};
  command self = {.call = "clEnqueueTask", .type = CL_COMMAND_TASK, .kernel = find_kernel(kernel), .range = &range};
  queue_record *queue = self.kernel ? find_queue(handle) : NULL;
  plan_entry *entry = queue ? match_plan(self.kernel, queue, &range) : NULL;
  launch_memory *captured = entry && entry->launch ? begin_capture(handle, kernel, count, after) : NULL;
  cl_int status = driver.clEnqueueTask(handle, kernel, count, after, begin_command(&self, queue, event));
  end_command(&self, status);
  if (captured) end_capture(captured, &self, entry, status);
  return status;
}

void hook_launches(cl_icd_dispatch *table) {
  hook_programs(table);
  if (settings.limit) hook_arguments(table);
  table->clEnqueueNDRangeKernel = enqueue_range;
  table->clEnqueueTask = enqueue_task;
}
