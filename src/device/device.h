/* Platforms, devices and contexts. */
#ifndef LUCL_DEVICE_H
#define LUCL_DEVICE_H

#include "../base/base.h"
#include "quirks.h"

/* ---- platform.c, device.c, context.c ---- */

typedef struct {
  lucl_object object;
  cl_device_id handle;
} lucl_device;

typedef struct {
  lucl_object object;
  cl_context handle;
} lucl_context;

extern const lucl_class lucl_device_class, lucl_context_class;
extern const lucl_info_row lucl_device_rows[];
extern const lucl_enum lucl_queue_flags[], lucl_affinity_domains[];
static inline cl_device_id lucl_check_device(lua_State *L, int index) {
  return ((lucl_device *)lucl_check(L, index, &lucl_device_class))->handle;
}
/* Raises unless the context is live and has the device. Allocates nothing. */
void lucl_check_pair(lua_State *L, int context_index, int device_index, cl_context *context, cl_device_id *device);
/* Pushes the context of a queue or a program: a new wrapper of *handle, if the one it keeps has been released. */
void lucl_push_context(lua_State *L, int owner, const cl_context *handle);
/* Pushes a new wrapper of *handle, which the object at `owner` holds. */
void lucl_wrap_context(lua_State *L, const cl_context *handle, int owner);
#define LUCL_CONTEXT_VALUE 2 /* the user value that keeps it */
/* Pushes the one wrapper of a device or of a platform, which lasts as long as the state. */
void lucl_push_device(lua_State *L, cl_device_id handle);
void lucl_push_platform(lua_State *L, cl_platform_id handle);
/* 120 for OpenCL 1.2. */
int lucl_device_version(cl_device_id device);
bool lucl_device_has(cl_device_id device, const char *extension);
/* Raises "NAME needs OpenCL 2.0; DEVICE has 1.2", with the code CL_INVALID_OPERATION. */
void lucl_need_version(lua_State *L, cl_device_id device, int version, const char *feature);
/* A whole-number, boolean or bit-field query; 0 where the driver does not know it. */
cl_ulong lucl_device_number(lua_State *L, cl_device_id device, cl_device_info id);
/* Raises "DEVICE has no FEATURE", with the code CL_INVALID_OPERATION. */
_Noreturn void lucl_raise_unsupported(lua_State *L, cl_device_id device, const char *call, const char *feature);

/* ---- loader.c ----

   Functions newer than OpenCL 1.2 are looked up, not linked, so that the module loads with a loader that lacks them.
   Call one as lucl_loader.clSVMAlloc(...), once lucl_need_loader has passed for its version. */

// clang-format off
#define LUCL_NEWER_FUNCTIONS(X) \
  X(clSVMAlloc, 200) X(clSVMFree, 200) X(clEnqueueSVMMap, 200) X(clEnqueueSVMUnmap, 200) X(clEnqueueSVMMemcpy, 200) \
  X(clEnqueueSVMMemFill, 200) X(clSetKernelArgSVMPointer, 200) X(clSetKernelExecInfo, 200) X(clCreatePipe, 200) \
  X(clGetPipeInfo, 200) X(clEnqueueSVMMigrateMem, 210) X(clCreateProgramWithIL, 210) X(clGetKernelSubGroupInfo, 210)
// clang-format on
#define LUCL_FUNCTION_POINTER(name, version) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
extern struct lucl_newer_functions { LUCL_NEWER_FUNCTIONS(LUCL_FUNCTION_POINTER) } lucl_loader;
#define LUCL_CALL_NEWER(L, function, ...) lucl_check_code(L, lucl_loader.function(__VA_ARGS__), #function)
/* Raises, with the code CL_INVALID_OPERATION, unless the loader has the functions of this version: 200 for 2.0. */
void lucl_need_loader(lua_State *L, int version, const char *feature);

/* ---- driver.c ---- */

lucl_quirks lucl_quirks_of(lua_State *L, cl_device_id device);
int lucl_push_quirks(lua_State *L);
/* The most work-items in a group. AMD gives a preferred size for the standard query, and this under one of its own. */
size_t lucl_largest_group(lua_State *L, cl_device_id device);
#define LUCL_AMD_QUERIES "cl_amd_device_attribute_query"

/* Call these around a call that starts a driver or its compiler, and do not raise in between.
   PoCL and Intel install LLVM's signal handlers then. One SIGINT would remove the handler that PoCL needs for a
   division by zero, so the process's own are put back. The compiler also gets the C locale to read numbers in. */
typedef struct {
  _Alignas(16) char actions[1024];
  locale_t locale;
} lucl_process_settings;
void lucl_enter_driver(lucl_process_settings *saved);
void lucl_leave_driver(const lucl_process_settings *saved);

/* ---- compiler_output.c ---- */

/* Call these around a build, and do not raise in between. Pass the first one's result to the second. */
bool lucl_hold_stderr(void);
void lucl_release_stderr(bool is_held);

#endif
