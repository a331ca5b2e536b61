/* A hash table from handles to records, and the digest. */
#include "layer.h"

#include <errno.h>

struct map_entry {
  uintptr_t key;
  void *value;
};

pthread_mutex_t map_lock = PTHREAD_MUTEX_INITIALIZER;

static struct map_entry *find(const map *self, uintptr_t key) {
  size_t at = (key * 0x9e3779b97f4a7c15U) >> 32;
  for (;; at++) {
    struct map_entry *entry = &self->entries[at & (self->capacity - 1)];
    if (entry->key == key || !entry->key) return entry;
  }
}

static bool grow(map *self) {
  map larger = {.capacity = self->capacity ? 2 * self->capacity : 64, .count = self->count};
  larger.entries = calloc(larger.capacity, sizeof *larger.entries);
  if (!larger.entries) return false;
  for (size_t i = 0; i < self->capacity; i++)
    if (self->entries[i].key) *find(&larger, self->entries[i].key) = self->entries[i];
  free(self->entries);
  *self = larger;
  return true;
}

void *map_get(const map *self, uintptr_t key) {
  pthread_mutex_lock(&map_lock);
  void *record = self->capacity ? find(self, key)->value : NULL;
  pthread_mutex_unlock(&map_lock);
  return record;
}

void *map_record(map *self, uintptr_t key, size_t size) {
  if (!key) return NULL;
  pthread_mutex_lock(&map_lock);
  struct map_entry *entry = 2 * self->count < self->capacity || grow(self) ? find(self, key) : NULL;
  if (entry && !entry->key) {
    *entry = (struct map_entry){key, calloc(1, size)};
    self->count++;
  }
  void *record = entry ? entry->value : NULL;
  pthread_mutex_unlock(&map_lock);
  if (!record) log_give_up(ENOMEM);
  return record;
}

/* FNV-1a */
uint64_t digest(uint64_t so_far, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) so_far = (so_far ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
  return so_far;
}
