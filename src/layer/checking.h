/* lucl check: launching, in the place of each of the program's kernels, one that checks its accesses. */
#ifndef LUCL_LAYER_CHECKING_H
#define LUCL_LAYER_CHECKING_H

#include "variants.h"

/* reports.c */

#define LARGEST_REPORT ((size_t)512 << 10)
#define AWAITED 0x8badf00d8badf00dU /* each word of a report, until the read overwrites it */

/* What became of one launch. check/reports.lua reads these. */
typedef struct {
  int64_t command;
  int64_t answer;  /* the number of its checked kernel */
  int64_t outcome; /* as checking.c lists them */
  int64_t status;  /* the driver's, or a stand-in's */
  size_t count;
  volatile uint64_t words[];
} report;

/* Room in a file, for a read to fill. NULL where there is none. */
report *add_report(const report *head);
/* For a report that no read will fill. */
void cancel_report(report *self, int64_t outcome, cl_int status);

/* checking.c */

/* Where the socket of check/server.lua is, or NULL where the run is no check. */
extern const char *check_folder;

/* Whether a checked kernel was enqueued in the place of this launch. */
bool enqueue_checked(const launch_call *call, const command *launch);
void hook_checks(cl_icd_dispatch *table);

#endif
