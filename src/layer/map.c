/* A hash table from handles to records, and the digest. */
#include "layer.h"

#include <errno.h>

typedef struct {
  _Atomic uintptr_t key; /* set last */
  void *value;
} map_entry;

/* A table that has been outgrown is kept, since a reader takes no lock. */
struct map_table {
  struct map_table *outgrown;
  size_t capacity;
  map_entry entries[];
};

pthread_mutex_t map_lock = PTHREAD_MUTEX_INITIALIZER;

/* The key's entry, or else one that was empty. */
static map_entry *find(struct map_table *table, uintptr_t key) {
  for (size_t at = (key * 0x9e3779b97f4a7c15U) >> 32;; at++) {
    map_entry *entry = &table->entries[at & (table->capacity - 1)];
    uintptr_t found = entry->key;
    if (found == key || !found) return entry;
  }
}

static void *put(struct map_table *table, uintptr_t key, void *value) {
  map_entry *entry = find(table, key);
  entry->value = value;
  entry->key = key;
  return value;
}

static bool make_room(map *self) {
  struct map_table *old = self->table;
  if (old && 2 * self->count < old->capacity) return true;
  size_t capacity = old ? 2 * old->capacity : 64;
  struct map_table *larger = calloc(1, sizeof *larger + capacity * sizeof *larger->entries);
  if (!larger) return false;
  *larger = (struct map_table){old, capacity};
  for (size_t i = 0; old && i < old->capacity; i++)
    if (old->entries[i].key) put(larger, old->entries[i].key, old->entries[i].value);
  self->table = larger;
  return true;
}

void *map_get(const map *self, uintptr_t key) {
  struct map_table *table = self->table;
  const map_entry *entry = table && key ? find(table, key) : NULL;
  return entry && entry->key == key ? entry->value : NULL;
}

void *map_record(map *self, uintptr_t key, size_t size) {
  if (!key) return NULL;
  pthread_mutex_lock(&map_lock);
  void *record = map_get(self, key);
  if (!record && make_room(self)) {
    record = put(self->table, key, calloc(1, size));
    self->count++;
  }
  pthread_mutex_unlock(&map_lock);
  if (!record) log_give_up(ENOMEM);
  return record;
}

/* FNV-1a */
uint64_t digest(uint64_t so_far, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) so_far = (so_far ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
  return so_far;
}
