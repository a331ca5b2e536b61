/* Launching another kernel in the place of the program's own. A stand-in is a kernel that the layer builds and the
   program never sees. A variant is a stand-in, or the program's own kernel with another group size, together with what
   it assumes of a launch. */
#ifndef LUCL_LAYER_VARIANTS_H
#define LUCL_LAYER_VARIANTS_H

#include "plan.h"

/* The hook that was set before this file's own, or else the driver. `earlier` is a copy of the table of hooks. */
#define PASS_ON(earlier, call) ((earlier).call ? (earlier).call : driver.call)

/* build_cache.c */

/* What a stand-in's program is built from. */
typedef struct {
  uint64_t digest;   /* of the texts */
  int64_t is_cached; /* it includes no file, so the texts alone decide its binary */
  char texts[];      /* the options, which start with -w, and then the source, each ended by a zero */
} recipe;

/* A private folder, or NULL to cache nothing. */
extern const char *cache_folder;

/* A built program for one device, from the cache if it is there. NULL with `status` set. */
cl_program build_recipe(const recipe *self, cl_context context, cl_device_id device, cl_int *status);
/* NULL where the cache has no sound item with that key. The caller frees the bytes. */
char *read_cache(uint64_t key, size_t *size);
void write_cache(uint64_t key, const void *bytes, size_t size);
/* As `device` in a queue's record. */
uint64_t digest_device(cl_device_id device);

/* stand_in.c */

/* Statuses beside OpenCL's own, which are negative. layer/variants.lua words them. */
enum { WAS_IN_CALLBACK = 1, HAS_GLOBAL_VARIABLES };

typedef struct stand_in stand_in;

/* The kernel `name` of a recipe, for the caller alone until it is returned. It lasts as long as the program holds `own`
   or one of its kernels. NULL with `status` set; a build that failed is not tried again. */
stand_in *borrow_stand_in(cl_program own, cl_device_id device, const recipe *from, const char *name, cl_int *status);
/* Sets those of the list's arguments that have their BIT in `wanted`. Returns the kernel to launch, or NULL. */
cl_kernel update_stand_in(stand_in *self, const argument_list *list, uint64_t wanted, cl_int *status);
static inline cl_kernel prepare_stand_in(stand_in *self, const argument_list *list, cl_int *status) {
  return update_stand_in(self, list, UINT64_MAX, status);
}
void return_stand_in(stand_in *self);
/* These count the program's references to a cl_program and to its kernels. */
void hold_program(cl_program own, int change);
void hold_kernel(cl_kernel own, int change);
cl_program program_of(cl_kernel kernel);
void hook_stand_ins(cl_icd_dispatch *table);

/* overlap.c */

/* `positions` are those of images and of pointers to global or constant memory. Returns the position, from 1, of one
   of the first `apart_count` that may share bytes with any other; or 0. */
size_t find_overlap(const argument_list *list, const size_t *positions, size_t count, size_t apart_count);

/* variants.c */

extern bool has_variants;

void read_variants(void);
/* Call it before each build, with the program's key. */
void check_variant_headers(uint64_t program);
/* Notes that the program took a binary, so that a later run which loads it knows its source. */
void remember_binary(uint64_t binary, uint64_t program);
/* The key of the source that a binary came from, or else `binary`. */
uint64_t recall_binary(uint64_t binary);
/* Gives a new kernel its variants. Unless the first is built now, the program times that build as part of a launch. */
void add_routes(kernel_record *kernel, bool build_now);
/* Counts the program's references to a kernel. After the last one, its stand-ins are returned. */
void hold_routes(kernel_record *kernel, int change);
/* Whether a variant was enqueued in the place of this launch. */
bool enqueue_variant(const launch_call *call, const kernel_record *kernel, const queue_record *queue);

#endif
