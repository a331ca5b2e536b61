/* What waiting.c needs to know of every command, while launches are captured. */
#ifndef LUCL_WAITING_H
#define LUCL_WAITING_H

#include "layer.h"

void note_wait_list(cl_uint count, const cl_event *events);
/* These two enclose the call that enqueues a command. The first waits a little while another thread holds the rest. */
void enter_command(const command *self);
void leave_command(void);
/* Holding returns once the commands that other threads were enqueueing are in their queues. */
void hold_other_threads(bool holds);

#endif
