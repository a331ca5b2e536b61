/* What a kernel calls that is rewritten to count and trace. It follows device.cl. */

/* One for each work-item. It stays in registers as long as only inlined functions see it. */
typedef struct {
  __global ulong *report;
  __private lucl_span *known;
  __private ulong *counts; /* for each region; then the bytes that it was the first to read, and to write */
  __global uint *maps[2]; /* a bit for each byte that has been read, and written */
  __global uint *totals, *work, *length;
  __global ulong2 *events;
  uint capacity;
  int iterations;
} lucl_state;

LUCL_APART void lucl_record(__global ulong2 *events, __global uint *length, uint capacity, ulong what, ulong value) {
  uint at = (*length)++;
  if (at < capacity) events[at] = (ulong2)(what, value);
}

LUCL_AT_SITE ulong lucl_event(__private lucl_state *s, uint place, int live, uint site, ulong value) {
  if (lucl_rarely(live)) lucl_record(s->events, s->length, s->capacity, (ulong)site << 32 | place, value);
  return value;
}

/* Sets the bits of an access, or notes that it strays. Returns how many were not set before. */
LUCL_APART uint lucl_mark(__global uint *map, ulong mapped, ulong offset, ulong size, uint bytes,
                          __global ulong *report, uint site, uint id) {
  if (!lucl_fits(offset, bytes, size)) return lucl_fault(report, site, id, offset, size, 0, 0, 0), 0;
  uint fresh = 0, part;
  for (ulong at = mapped + offset; bytes; at += part, bytes -= part) {
    part = bytes < 32 - at % 32 ? bytes : 32 - at % 32;
    uint mask = ~0u >> (32 - part) << at % 32;
    if (!(mask & ~map[at / 32])) continue;
    for (mask &= ~atomic_or(map + at / 32, mask); mask; mask &= mask - 1) fresh++; /* 1.1 has no popcount */
  }
  return fresh;
}

LUCL_INLINE void lucl_touch(__private lucl_state *s, int is_write, ulong offset, ulong size, ulong mapped, uint id,
                            uint bytes, uint site) {
  ulong at = mapped + offset, mask = bytes > 32 ? ~0ul : ((1ul << bytes) - 1) << at % 32;
  if (lucl_rarely(!lucl_fits(offset, bytes, size) || mask & ~(ulong)s->maps[is_write][at / 32]))
    s->counts[LUCL_REGIONS + is_write] +=
        lucl_mark(s->maps[is_write], mapped, offset, size, bytes, s->report, site, id);
}

/* It takes no struct, since PoCL would keep a copy for each call and work-item on its stack. */
LUCL_AT_SITE void lucl_access(__private lucl_state *s, ulong offset, ulong size, ulong mapped, uint id, uint place,
                              int live, uint bytes, uint read, uint write) {
  bool is_mapped = id - 1 < LUCL_PARAMETERS;
  if (read) lucl_event(s, place, live, read, mapped + offset);
  if (write) lucl_event(s, place + 1, live, write, mapped + offset);
  if (read && is_mapped) lucl_touch(s, 0, offset, size, mapped, id, bytes, read);
  if (write && is_mapped) lucl_touch(s, 1, offset, size, mapped, id, bytes, write);
}

#define LUCL_ACCESS(space) \
  LUCL_INLINE __##space char *lucl_at_##space(__##space char *p, lucl_span span, __private lucl_state *s, uint place, \
                                              int live, uint skip, uint bytes, uint read, uint write) { \
    span = lucl_resolve(s->known, span, (ulong)p + skip, lucl_##space); \
    uint id = lucl_##space == lucl_local ? 0 : span.id; \
    lucl_access(s, (ulong)p + skip - span.start, span.size, span.mapped, id, place, live, bytes, read, write); \
    return p; \
  }

LUCL_ACCESS(global)
LUCL_ACCESS(constant)
LUCL_ACCESS(local)

/* Adds to a ulong with the atomics that every device has. */
LUCL_APART void lucl_add(__global uint *sum, ulong amount) {
  if (!amount) return;
  uint high = (uint)(amount >> 32) + (atomic_add(sum, (uint)amount) > ~(uint)amount);
  if (high) atomic_add(sum + 1, high);
}

LUCL_STATIC __constant uint lucl_sites[LUCL_REGIONS + 2] = {LUCL_SITES_OF_REGIONS};

/* Counters are quickest in registers. On a CPU many would spill and take long to compile, so they stay in memory. */
#define LUCL_IN_MEMORY (LUCL_IS_ON_HOST && LUCL_REGIONS > 16)
#if LUCL_IN_MEMORY
LUCL_APART
#else
LUCL_INLINE
#endif
void lucl_hand_over(__private ulong *counts, __global uint *totals, __global uint *group) {
  ulong work = 0;
#if !LUCL_IN_MEMORY
#pragma unroll
#endif
  for (int i = 0; i < LUCL_REGIONS + 2; i++) lucl_add(totals + 2 * i, counts[i]), work += counts[i] * lucl_sites[i];
  lucl_add(group, work);
}

#define lucl_join(s) lucl_add(s->work, 0)
#define lucl_end(s) lucl_hand_over(s->counts, s->totals, s->work)

/* As run.lua writes it. When counting, the first work-item fills in the sizes that the driver chose. */
typedef struct {
  ulong local_size[3], groups[3];
  ulong map_words, last_group, capacity, runs_all, iterations;
} lucl_settings;

/* Returns whether this group runs. When tracing, `work` holds each group's place in the trace, from 1. */
LUCL_INLINE bool lucl_start(__private lucl_state *s, __global lucl_settings *given, __global uint *totals,
                            __global uint *work, __global uint *lengths, __global ulong2 *events) {
  ulong group = get_group_id(0) + get_num_groups(0) * (get_group_id(1) + (ulong)get_num_groups(1) * get_group_id(2));
  ulong lane = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
  ulong slot = given->capacity && group <= given->last_group ? work[2 * group] : 0;
  if (!given->capacity && group == 0 && lane == 0) {
    __global ulong *size = given->local_size, *groups = given->groups;
    size[0] = get_local_size(0), size[1] = get_local_size(1), size[2] = get_local_size(2);
    groups[0] = get_num_groups(0), groups[1] = get_num_groups(1), groups[2] = get_num_groups(2);
  }
  s->maps[1] = s->maps[0] + given->map_words;
  s->totals = totals + 2 * (LUCL_REGIONS + 2) * (group % 256);
  s->work = given->capacity ? s->totals : work + 2 * (group & given->last_group);
  if (slot) lane += (slot - 1) * given->local_size[0] * given->local_size[1] * given->local_size[2];
  s->capacity = given->capacity, s->iterations = slot ? given->iterations : 0;
  s->length = lengths + lane, s->events = events + lane * s->capacity;
  return slot || given->runs_all;
}

#define lucl_sizes(id) ulong lucl_size##id, ulong lucl_map##id
#define lucl_mapped(id) lucl_map##id
#define lucl_parameters \
  __global ulong *lucl_report, __global lucl_settings *lucl_given, __global uint *lucl_totals, \
  __global uint *lucl_work, __global uint *lucl_maps, __global uint *lucl_lengths, __global ulong2 *lucl_events
#define lucl_begin() \
  lucl_span lucl_known[LUCL_KNOWN + 1] = {{0}}; \
  ulong lucl_counts[LUCL_REGIONS + 2] = {0}; \
  lucl_state lucl_own = {lucl_report, lucl_known, lucl_counts, {lucl_maps}}; \
  __private lucl_state *lucl_s = &lucl_own; \
  if (!lucl_start(lucl_s, lucl_given, lucl_totals, lucl_work, lucl_lengths, lucl_events)) return; \
  const uint lucl_place = 0; \
  const int lucl_live = lucl_own.iterations

#ifdef LUCL_FIRST_UNIT
/* Sets a flag if two buffers differ. Their size is in bytes. */
__kernel void lucl_compare(__global uint *differs, __global const uint *a, __global const uint *b, ulong size) {
  for (ulong i = get_global_id(0); i < size / 4; i += get_global_size(0))
    if (a[i] != b[i]) *differs = 1;
  ulong last = size / 4 * 4 + get_global_id(0);
  if (last < size && ((__global const uchar *)a)[last] != ((__global const uchar *)b)[last]) *differs = 1;
}
#endif
