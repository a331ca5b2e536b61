/* The plan: the settings, and rules that say which launches to capture or to resize. layer/plan.lua writes it. */
#include "plan.h"

#include <limits.h>
#include <stdio.h>

#define MAGIC "lucl-plan\2\0\0\0\0\0"

typedef struct header {
  uint64_t digest; /* 0 stands for no file */
  struct header *next;
  char path[];
} header;

layer_settings settings;

static plan_rule *rules;
static size_t rule_count;

/* All of a plan's numbers have 64 bits. */
static bool read_number(FILE *file, void *number) { return fread(number, sizeof(int64_t), 1, file) == 1; }

static bool read_sizes(FILE *file, size_t sizes[3]) { return fread(sizes, sizeof *sizes, 3, file) == 3; }

static bool read_header(FILE *file, plan_rule *rule) {
  size_t length;
  header *listed = read_number(file, &length) && length < PATH_MAX ? calloc(1, sizeof *listed + length + 1) : NULL;
  if (!listed) return false;
  listed->next = rule->headers;
  rule->headers = listed;
  return fread(listed->path, 1, length, file) == length && read_number(file, &listed->digest);
}

static bool read_rule(FILE *file, plan_rule *rule) {
  launch_range *range = &rule->range;
  int64_t action, header_count;
  bool ok = read_number(file, &action) && read_number(file, &rule->number) && read_number(file, &rule->program) &&
            read_number(file, &rule->name) && read_number(file, &rule->device) &&
            read_number(file, &range->dimensions) && read_sizes(file, range->global) &&
            read_sizes(file, range->offset) && read_sizes(file, range->local) && read_number(file, &header_count);
  for (int64_t i = 0; ok && i < header_count; i++) ok = read_header(file, rule);
  if (!ok) return false;
  rule->action = (rule_action)action;
  switch (rule->action) {
  case CAPTURE_ONE:
    settings.clears_memory = true;
    return read_number(file, &rule->launch);
  case CAPTURE_SPREAD:
    return read_number(file, &settings.room) && read_number(file, &settings.allowance) && start_spreading();
  case RESIZE:
    return read_sizes(file, rule->local);
  }
  return false;
}

static bool read_all(FILE *file) {
  char magic[sizeof MAGIC];
  bool ok = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, MAGIC, sizeof magic) == 0 &&
            read_number(file, &settings.sample) && read_number(file, &settings.limit) && read_number(file, &rule_count);
  rules = ok ? calloc(rule_count + 1, sizeof *rules) : NULL;
  ok = rules;
  for (size_t i = 0; ok && i < rule_count; i++) ok = read_rule(file, &rules[i]);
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

static uint64_t digest_file(const char *path) {
  FILE *file = fopen(path, "rbe");
  if (!file) return 0;
  uint64_t found = DIGEST_START;
  char bytes[4096];
  for (size_t size; (size = fread(bytes, 1, sizeof bytes, file)) > 0;) found = digest(found, bytes, size);
  fclose(file);
  return found;
}

void check_headers(uint64_t program) {
  for (plan_rule *rule = rules; rule < rules + rule_count; rule++)
    for (const header *listed = rule->headers; listed && rule->program == program; listed = listed->next)
      if (digest_file(listed->path) != listed->digest) rule->is_stale = true;
}

static bool fits(uint64_t wanted, uint64_t found) { return !wanted || wanted == found; }

static bool is_launch_to_capture(plan_rule *rule, uint64_t name) {
  pthread_mutex_lock(&state_lock);
  void **place = map_place(&rule->launches, name);
  if (place && !*place) *place = calloc(1, sizeof(int64_t));
  int64_t *count = place ? *place : NULL;
  bool wanted = count && ++*count == rule->launch;
  pthread_mutex_unlock(&state_lock);
  return wanted;
}

plan_rule *match_plan(const kernel_record *kernel, const queue_record *queue, const launch_range *range) {
  for (size_t i = 0; i < rule_count; i++) {
    plan_rule *rule = &rules[i];
    if (!fits(rule->name, kernel->name) || !fits(rule->program, kernel->program)) continue;
    if (!fits(rule->device, queue->device) || rule->is_stale) continue;
    if (rule->range.dimensions && memcmp(&rule->range, range, sizeof *range) != 0) continue;
    if (rule->action != CAPTURE_ONE || is_launch_to_capture(rule, kernel->name)) return rule;
  }
  return NULL;
}
