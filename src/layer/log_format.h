/* The format of the layer's log. It is private to one release: log.c writes it, and timeline/layer_log.c and
   layer/log.lua read it.

   Each process writes TIME-PID.log into the folder that LUCL_LAYER names. A log is LOG_MAGIC and then records, in the
   host's byte order. A record is a head, `count` numbers of 64 bits, and then strings, each after a length of 32 bits.
   Its size is written last, and a size of 0 ends the log, so a kill leaves whole records. A reader skips a type that it
   does not know. The host's times are nanoseconds of CLOCK_MONOTONIC. Commands are numbered from 1 in the order logged,
   and 0 stands for none. */
#ifndef LUCL_LOG_FORMAT_H
#define LUCL_LOG_FORMAT_H

#include <stdint.h>

#define LOG_MAGIC "lucl-log\2\0\0\0\0\0\0"
#define LARGEST_LOG ((size_t)512 << 20) /* the layer stops at the first record past this */

typedef struct {
  uint32_t size; /* of the whole record, padded to a multiple of 8 */
  uint16_t type, count;
} record_head;

/* Each type's numbers, and after a semicolon its strings. */
enum {
  RECORD_PROCESS = 1, /* pid, time; name. Always the first */
  RECORD_QUEUE,       /* id, device, device type, whether it is out of order, the quirks compiles_at_launch,
                         hides_local_memory and hides_private_memory, the device's local memory, largest allocation,
                         largest group and 3 largest sizes; device name, driver version, platform name */
  RECORD_KERNEL,      /* id, program; name */
  RECORD_RANGE,       /* kernel, dimensions, 3 each of global size, offset and local size. Holds for later launches */
  RECORD_COMMAND,   /* cl_command_type, queue, kernel or 0, bytes, time, thread, command_timing, place, and its memory.
                       For a launch that is id * ARGUMENT_STEP + index for each argument that is memory, and then 0 if
                       it repeats the kernel's last launch. Otherwise it is the id and the offset of what it reads, and
                       of what it writes; -1 is an unknown offset */
  RECORD_OUTCOME,   /* command, when its call returned, status, the device's stamps: queued or 0, started, ended */
  RECORD_WAIT,      /* began, ended, thread, place, the queue that it finished or 0, the command that blocked or 0;
                       call. A blocking command's wait begins at the command's own time */
  RECORD_FAILURE,   /* code, time, thread, command, place, and then a launch's unset arguments, or the arguments of a
                       call that is no command; call, a build's log or a kernel's name and the names that there are */
  RECORD_EXIT,      /* time */
  RECORD_LOST,      /* errno, time. Nothing follows it */
  RECORD_EXTENSION, /* time; the name of an extension's clEnqueue function that the program looked up */
  RECORD_PLACE,     /* id, an address for each frame, the innermost first; the file that each is in */
  RECORD_CALL,      /* began, ended, thread, place; call. Only for builds and for calls that were slow */
  RECORD_MEMORY,    /* began, ended, thread, place, id, size, flags, type, parent or 0, offset in that; call */
  RECORD_AFTER,     /* command, and commands of its wait list. 0 is any other event */
  RECORD_SEEN,      /* a command or else a queue whose end the host has learnt, or will be told. 0, 0 is any event */
  RECORD_LIMITS,    /* a launch, and its kernel's largest group, multiple, local and private memory, 3 required sizes */
  RECORD_UNRELEASED, /* place, objects, their bytes, how many were made with a launch since the one before; call */
  RECORD_RUNNING,    /* a command that ran when the process crashed */
  RECORD_CRASH,      /* signal, time, place or 0 on a thread that never called OpenCL */
  FIRST_PLAN_RECORD = 32,
};

#define ARGUMENT_STEP 65536

typedef enum { NOT_SAMPLED, TIMED, NOT_PROFILED } command_timing;

#endif
