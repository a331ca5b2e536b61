/* A hash table from handles to pointers, and the digest. */
#include "layer.h"

#include <errno.h>

struct map_entry {
  uintptr_t key;
  void *value;
};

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

void *map_get(const map *self, uintptr_t key) { return self->capacity ? find(self, key)->value : NULL; }

void **map_place(map *self, uintptr_t key) {
  struct map_entry *entry = self->capacity ? find(self, key) : NULL;
  if (entry && entry->key) return &entry->value;
  if (2 * self->count >= self->capacity && !grow(self)) {
    log_give_up(ENOMEM);
    return NULL;
  }
  entry = find(self, key);
  entry->key = key;
  self->count++;
  return &entry->value;
}

/* FNV-1a */
uint64_t digest(uint64_t so_far, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) so_far = (so_far ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
  return so_far;
}
