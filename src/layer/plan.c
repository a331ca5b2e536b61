/* The plan: the settings, and which launches to capture or to give another work-group size. */
#include "plan.h"

#include <limits.h>
#include <stdio.h>

#define MAGIC "lucl-plan\1\0\0\0\0\0"

typedef struct header {
  uint64_t program, digest;
  struct header *next;
  char path[PATH_MAX];
} header;

layer_settings settings;

static plan_entry *entries;
static size_t entry_count;
static header *headers;

/* All of a plan's numbers have 64 bits. */
static bool read_number(FILE *file, void *number) { return fread(number, sizeof(int64_t), 1, file) == 1; }

static bool read_sizes(FILE *file, size_t sizes[3]) { return fread(sizes, sizeof *sizes, 3, file) == 3; }

static bool read_entry(FILE *file, plan_entry *entry) {
  launch_range *range = &entry->range;
  return read_number(file, &entry->number) && read_number(file, &entry->program) && read_number(file, &entry->name) &&
         read_number(file, &entry->device) && read_number(file, &entry->launch) &&
         read_number(file, &range->dimensions) && read_sizes(file, range->global) && read_sizes(file, range->offset) &&
         read_sizes(file, range->local) && read_sizes(file, entry->local);
}

static bool read_header(FILE *file) {
  header *read = calloc(1, sizeof *read);
  if (!read) return false;
  read->next = headers;
  headers = read;
  size_t length;
  return read_number(file, &read->program) && read_number(file, &read->digest) && read_number(file, &length) &&
         length < PATH_MAX && fread(read->path, 1, length, file) == length;
}

static bool read_all(FILE *file) {
  char magic[sizeof MAGIC];
  int64_t refuse, verifies, header_count;
  if (fread(magic, sizeof magic, 1, file) != 1 || memcmp(magic, MAGIC, sizeof magic) != 0) return false;
  if (!(read_number(file, &settings.sample) && read_number(file, &settings.limit) && read_number(file, &refuse) &&
        read_number(file, &verifies) && read_number(file, &entry_count) && read_number(file, &header_count)))
    return false;
  settings.refuse_binaries = refuse;
  settings.verifies = verifies;
  entries = calloc(entry_count + 1, sizeof *entries);
  bool ok = entries;
  for (size_t i = 0; ok && i < entry_count; i++) ok = read_entry(file, &entries[i]);
  for (int64_t i = 0; ok && i < header_count; i++) ok = read_header(file);
  return ok;
}

bool read_plan(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/plan", settings.folder);
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  bool ok = read_all(file);
  fclose(file);
  return ok;
}

static bool is_unchanged(const header *listed) {
  FILE *file = fopen(listed->path, "rbe");
  if (!file) return !listed->digest;
  uint64_t found = DIGEST_START;
  char bytes[4096];
  for (size_t size; (size = fread(bytes, 1, sizeof bytes, file)) > 0;) found = digest(found, bytes, size);
  fclose(file);
  return found == listed->digest;
}

bool headers_unchanged(uint64_t program) {
  for (const header *listed = headers; listed; listed = listed->next)
    if (listed->program == program && !is_unchanged(listed)) return false;
  return true;
}

static bool fits(uint64_t wanted, uint64_t found) { return !wanted || wanted == found; }

static bool is_launch_to_capture(plan_entry *entry, uint64_t name) {
  pthread_mutex_lock(&state_lock);
  void **place = map_place(&entry->launches, name);
  if (place && !*place) *place = calloc(1, sizeof(int64_t));
  int64_t *count = place ? *place : NULL;
  bool wanted = count && ++*count == entry->launch;
  pthread_mutex_unlock(&state_lock);
  return wanted;
}

plan_entry *match_plan(const kernel_record *kernel, const queue_record *queue, const launch_range *range) {
  for (size_t i = 0; i < entry_count; i++) {
    plan_entry *entry = &entries[i];
    if (!fits(entry->name, kernel->name) || !fits(entry->program, kernel->program)) continue;
    if (!fits(entry->device, queue->device)) continue;
    if (entry->range.dimensions && memcmp(&entry->range, range, sizeof *range) != 0) continue;
    if (!entry->launch || is_launch_to_capture(entry, kernel->name)) return entry;
  }
  return NULL;
}
