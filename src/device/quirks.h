/* What lucl knows of each driver and cannot ask it. Other code tests a named quirk, and never a driver's name.
   C reads them as `stream->quirks.NAME`, and Lua as `drivers.NAME(device)`. The layer includes this file too, so it
   uses no Lua and calls OpenCL only through the pointers that it is given. */
#ifndef LUCL_QUIRKS_H
#define LUCL_QUIRKS_H

#include <CL/cl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* X(name, the drivers that have it). The conditions use the variables of lucl_read_quirks. */
// clang-format off
#define LUCL_QUIRKS(X) \
  /* ---- Devices ---- */ \
  /* It has no cache to evict, and takes minutes over what a real device does in a millisecond. */ \
  X(is_simulated, oclgrind) \
  /* Its kernels run on the host's cores, whatever type of device it reports. */ \
  X(runs_on_host, cpu || oclgrind || llvmpipe) \
  /* Linux may put two of its threads on one core, unless they are pinned. */ \
  X(leaves_threads_unpinned, pocl && cpu) \
  /* A work-group that has started runs on while others spin, and sees their volatile stores, each of 64 bits whole.
     OpenCL promises neither, so only here may a group wait for an earlier one. */ \
  X(lets_groups_wait, nvidia) \
  /* It ends a work-item's loops after 65,535 turns in all, and says nothing. */ \
  X(limits_loop_turns, llvmpipe) \
  /* Its calls write to a thread-local object, which `exit` frees before it runs the exit handlers. */ \
  X(spoils_exiting_thread, oclgrind) \
  /* ---- Programs ---- */ \
  /* It compiles a kernel again at the first launch with each local size. */ \
  X(compiles_at_launch, pocl) \
  /* Such a launch can be compiled ahead, and then held in an event's callback. From 7, PoCL calls callbacks on a
     thread of their own, which holds nothing. Its other CPU devices run kernels on the calling thread. */ \
  X(can_stage, pocl && version <= 600 && pocl_thread_pool) \
  /* It needs -cl-kernel-arg-info again to link or to load a binary. Intel rejects the option there. */ \
  X(needs_argument_info_at_link, pocl) \
  /* After one build with -w or -Werror, every build of the process has that option. */ \
  X(keeps_warning_options, nvidia) \
  /* It ends the process on a constant that one SPIR-V instruction cannot hold, which is about 64 KiB. */ \
  X(exits_on_large_constant, rusticl) \
  /* It reports 0 for the local memory that a kernel declares. */ \
  X(hides_local_memory, pocl && version >= 500 && version < 700) \
  /* It reports the same private memory for every kernel. */ \
  X(hides_private_memory, pocl) \
  /* ---- Arguments and launches ---- */ \
  /* It ignores `aligned` and `packed` on a struct that is passed by value. */ \
  X(misplaces_aligned_structs, pocl && cpu && version <= 600) \
  /* It takes a typedef of an image or a sampler for a pointer, and then reads zeros or aborts. */ \
  X(misreads_image_typedefs, pocl) \
  /* It reads through a NULL argument for an image. */ \
  X(crashes_on_null_image, rusticl) \
  /* It does not check the number of work-items in a group. */ \
  X(skips_group_size_check, rusticl) \
  /* It counts a launch's work-groups in 32 bits. */ \
  X(limits_group_count, pocl) \
  /* ---- Queues and events ---- */ \
  /* It runs nothing until a flush, and then runs it inside the flush. */ \
  X(runs_in_flush, oclgrind) \
  /* It gives an event's times even on a queue without profiling. */ \
  X(always_tells_times, oclgrind) \
  /* Oclgrind ignores the barriers of an out-of-order queue, Intel's CPU runtime crashes when a user event fails the
     commands of one, and rusticl runs one in order. */ \
  X(cannot_reorder, oclgrind || intel_cpu || rusticl) \
  /* A query of an event's status blocks until its command has ended. */ \
  X(blocks_status_queries, rusticl) \
  /* Its clFinish waits only for commands that were not flushed before. */ \
  X(finish_skips_flushed, rusticl) \
  /* It aborts if a user event's failure reaches a command by two paths. */ \
  X(aborts_on_double_failure, intel_cpu) \
  /* ---- Memory ---- */ \
  /* It crashes if the last release of a sub-buffer falls to one of its own threads. */ \
  X(needs_sub_buffers_held, pocl || nvidia) \
  /* It makes sub-buffers of its own for the bytes that the program's leave out. It frees them with their buffer, though
     a command that reads as complete may not have released them yet. */ \
  X(frees_gaps_early, pocl && cpu && version >= 700) \
  /* It crashes if the older of two overlapping sub-buffers is released first. */ \
  X(crashes_on_sub_buffer_overlap, nvidia) \
  /* A copy between a 1d_array image and another kind gives wrong pixels. */ \
  X(miscopies_1d_arrays, rusticl || nvidia) \
  /* It maps a 1d_array image from its first layer, whichever is asked for. */ \
  X(maps_1d_arrays_from_start, rusticl)

/* X(the drivers, a variable of the environment whose value they add to every build's options). Tuned files store a
   digest of the values in this order. */
#define LUCL_OPTION_VARIABLES(X) \
  X(pocl, "POCL_EXTRA_BUILD_FLAGS") X(amd, "AMD_OCL_BUILD_OPTIONS") X(amd, "AMD_OCL_BUILD_OPTIONS_APPEND") \
  X(oclgrind, "OCLGRIND_BUILD_OPTIONS")
// clang-format on

#define LUCL_QUIRK_FIELD(name, drivers) bool name;
#define LUCL_QUIRK_VALUE(name, drivers) .name = (drivers),
#define LUCL_VARIABLE_IF_READ(drivers, variable) (drivers) ? (variable) : NULL,
#define LUCL_VARIABLE_NAME(drivers, variable) variable,

typedef struct {
  LUCL_QUIRKS(LUCL_QUIRK_FIELD)
  const char *option_variables[4]; /* NULL for each that this driver does not read */
} lucl_quirks;

static inline bool lucl_starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* Returns the code of the first query that fails. */
static inline cl_int lucl_read_quirks(lucl_quirks *quirks, cl_device_id device, __typeof__(clGetDeviceInfo) *ask_device,
                                      __typeof__(clGetPlatformInfo) *ask_platform) {
  cl_platform_id handle = NULL;
  cl_device_type type = 0;
  char platform[256] = "", vendor[256] = "", name[1024] = "", release[256] = "", *rest = NULL;
  cl_int code = ask_device(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &handle, NULL);
  if (!code) code = ask_device(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
  if (!code) code = ask_device(device, CL_DEVICE_VENDOR, sizeof vendor - 1, vendor, NULL);
  if (!code) code = ask_device(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
  if (!code) code = ask_device(device, CL_DRIVER_VERSION, sizeof release - 1, release, NULL);
  if (!code) code = ask_platform(handle, CL_PLATFORM_NAME, sizeof platform - 1, platform, NULL);
  long version = 100 * strtol(release, &rest, 10); /* 301 for 3.1 */
  if (*rest == '.') version += strtol(rest + 1, NULL, 10);

  bool cpu = type & CL_DEVICE_TYPE_CPU;
  bool pocl = lucl_starts_with(platform, "Portable Computing"), oclgrind = lucl_starts_with(platform, "Oclgrind");
  bool nvidia = lucl_starts_with(platform, "NVIDIA CUDA"), amd = lucl_starts_with(platform, "AMD");
  bool rusticl = lucl_starts_with(platform, "rusticl"), llvmpipe = lucl_starts_with(name, "llvmpipe");
  bool intel_cpu = cpu && !pocl && lucl_starts_with(vendor, "Intel(R) Corporation");
  bool pocl_thread_pool =
      lucl_starts_with(name, "pthread-") || (lucl_starts_with(name, "cpu-") && !lucl_starts_with(name, "cpu-minimal"));
  *quirks =
      (lucl_quirks){.option_variables = {LUCL_OPTION_VARIABLES(LUCL_VARIABLE_IF_READ)}, LUCL_QUIRKS(LUCL_QUIRK_VALUE)};
  return code;
}

#endif
