/* The plan: the settings, and rules that say which launches to capture. layer/plan.lua writes it. */
#include "checking.h"

#include <limits.h>
#include <stddef.h>
#include <stdio.h>

#define MAGIC "lucl-plan\4\0\0\0\0\0"

layer_settings settings;

static plan_rule *rules;

static bool read_rule(FILE *file, plan_rule *rule) {
  if (!fread(rule, offsetof(plan_rule, launches), 1, file)) return false;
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
  const char *server = getenv("LUCL_CHECK_SERVER");
  check_folder = server ? strdup(server) : NULL;
  if (ok) read_variants();
  return ok;
}

uint64_t digest_file(const char *path) {
  FILE *file = fopen(path, "rbe");
  if (!file) return 0;
  uint64_t found = DIGEST_START;
  char bytes[4096];
  for (size_t size; (size = fread(bytes, 1, sizeof bytes, file)) > 0;) found = digest(found, bytes, size);
  fclose(file);
  return found;
}

plan_rule *match_plan(const kernel_record *kernel) {
  for (size_t i = 0; i < settings.rule_count; i++) {
    plan_rule *rule = &rules[i];
    if (rule->name && rule->name != kernel->name) continue;
    if (rule->action != CAPTURE_ONE) return rule;
    _Atomic int64_t *count =
        map_record(&rule->launches, digest(kernel->name, &kernel->program, sizeof kernel->program), sizeof *count);
    if (count && ++*count == rule->launch) return rule;
  }
  return NULL;
}
