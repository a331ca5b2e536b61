/* The plan: the settings, and rules that say which launches to capture or to resize. layer/plan.lua writes it. */
#include "plan.h"

#include <limits.h>
#include <stddef.h>
#include <stdio.h>

#define MAGIC "lucl-plan\3\0\0\0\0\0"

typedef struct header {
  uint64_t digest; /* 0 stands for no file */
  char *path;
} header;

layer_settings settings;

static plan_rule *rules;

static bool read_rule(FILE *file, plan_rule *rule) {
  if (!fread(rule, offsetof(plan_rule, headers), 1, file)) return false;
  rule->headers = calloc(rule->header_count + 1, sizeof *rule->headers);
  if (!rule->headers) return false;
  for (header *listed = rule->headers; listed < rule->headers + rule->header_count; listed++)
    if (!fread(&listed->digest, sizeof listed->digest, 1, file) ||
        getdelim(&listed->path, &(size_t){0}, '\0', file) < 0)
      return false;
  if (rule->action == CAPTURE_ONE) settings.clears_memory = true;
  return rule->action != CAPTURE_SPREAD || start_spreading();
}

bool read_plan(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/plan", settings.folder);
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  char magic[sizeof MAGIC];
  bool ok = fread(magic, sizeof magic, 1, file) && memcmp(magic, MAGIC, sizeof magic) == 0 &&
            fread(&settings, offsetof(layer_settings, folder), 1, file);
  rules = ok ? calloc(settings.rule_count + 1, sizeof *rules) : NULL;
  ok = rules;
  for (size_t i = 0; ok && i < settings.rule_count; i++) ok = read_rule(file, &rules[i]);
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
  for (plan_rule *rule = rules; rule < rules + settings.rule_count; rule++)
    for (size_t i = 0; i < rule->header_count && rule->program == program; i++)
      if (digest_file(rule->headers[i].path) != rule->headers[i].digest) rule->is_stale = true;
}

static bool fits(uint64_t wanted, uint64_t found) { return !wanted || wanted == found; }

plan_rule *match_plan(const kernel_record *kernel, const queue_record *queue, const launch_range *range) {
  for (size_t i = 0; i < settings.rule_count; i++) {
    plan_rule *rule = &rules[i];
    if (!fits(rule->name, kernel->name) || !fits(rule->program, kernel->program)) continue;
    if (!fits(rule->device, queue->device) || rule->is_stale) continue;
    if (rule->range.dimensions && memcmp(&rule->range, range, sizeof *range) != 0) continue;
    if (rule->action != CAPTURE_ONE) return rule;
    _Atomic int64_t *count = map_record(&rule->launches, kernel->name, sizeof *count);
    if (count && ++*count == rule->launch) return rule;
  }
  return NULL;
}
