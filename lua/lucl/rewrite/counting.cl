/* What a kernel calls that is rewritten to count and trace. It follows device.cl. */

/* One for each work-item. It stays in registers as long as only inlined functions see it. */
typedef struct {
  __global ulong *report;
  __private lucl_span *known;
  __private ulong *counts; /* for each region */
  __global uchar *maps[2]; /* what has been read, and written: a byte for each 4-byte word, with a bit for each byte */
  __global uint *totals, *work, *length;
  __global ulong2 *events;
  __global uchar *last; /* the mark of the last word that it touched, which it may still have to set */
  uint capacity, last_value;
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

/* Marks any access in a map, or notes that it is out of bounds. Others may be marking the rest of a word. */
LUCL_APART void lucl_mark(__global uchar *map, ulong mapped, ulong offset, ulong size, uint bytes,
                          __global ulong *report, uint site, uint id) {
  if (!lucl_fits(offset, bytes, size)) lucl_fault(report, site, id, offset, size, 0, 0, 0), bytes = 0;
  uint part;
  for (ulong at = mapped + offset; bytes; at += part, bytes -= part) {
    part = bytes < 4 - at % 4 ? bytes : 4 - at % 4;
    uint mask = ((1 << part) - 1) << at % 4;
    if (!(mask & ~map[at / 4])) continue;
    if (part == 4) map[at / 4] = 15;
    else atomic_or((__global uint *)map + at / 16, mask << at / 4 % 4 * 8);
  }
}

LUCL_INLINE void lucl_settle(__private lucl_state *s) {
  if (!LUCL_IS_ON_HOST && s->last_value != 15) *s->last = 15;
}

/* The usual access is to whole words, and needs no atomic. Those would queue up where many groups read the same. */
LUCL_INLINE void lucl_touch(__private lucl_state *s, int is_write, ulong offset, ulong size, ulong mapped, uint id,
                            uint bytes, uint site) {
  ulong at = mapped + offset;
  __global uchar *marks = s->maps[is_write] + at / 4;
  if (lucl_rarely(!lucl_fits(offset, bytes, size) ||
                  (bytes < 4 ? ((1 << bytes) - 1) << at % 4 & ~*marks : bytes > 16 || (bytes | at) % 4)))
    lucl_mark(s->maps[is_write], mapped, offset, size, bytes, s->report, site, id);
  else if (bytes == 4 && !LUCL_IS_ON_HOST) /* Set one access later, so that a GPU loads the mark beside the data. */
    lucl_settle(s), s->last = marks, s->last_value = *marks;
  else
    for (uint i = 0; i < bytes / 4; i++)
      if (marks[i] != 15) marks[i] = 15;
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

LUCL_STATIC __constant uint lucl_sites[LUCL_REGIONS + 1] = {LUCL_SITES_OF_REGIONS};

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
  for (int i = 0; i < LUCL_REGIONS; i++) lucl_add(totals + 2 * i, counts[i]), work += counts[i] * lucl_sites[i];
  lucl_add(group, work);
}

#define lucl_join(s) lucl_add(s->work, 0)
#define lucl_end(s) lucl_settle(s), lucl_hand_over(s->counts, s->totals, s->work)

/* As run.lua writes it. When counting, the first work-item fills in the sizes that the driver chose. */
typedef struct {
  ulong local_size[3], groups[3];
  ulong map_size, last_group, capacity, runs_all, iterations;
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
  s->last_value = 15, s->maps[1] = s->maps[0] + given->map_size;
  s->totals = totals + 2 * LUCL_REGIONS * (group % 256);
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
  __global uint *lucl_work, __global uchar *lucl_maps, __global uint *lucl_lengths, __global ulong2 *lucl_events
#define lucl_begin() \
  lucl_span lucl_known[LUCL_KNOWN + 1] = {{0}}; \
  ulong lucl_counts[LUCL_REGIONS + 1] = {0}; \
  lucl_state lucl_own = {lucl_report, lucl_known, lucl_counts, {lucl_maps}}; \
  __private lucl_state *lucl_s = &lucl_own; \
  if (!lucl_start(lucl_s, lucl_given, lucl_totals, lucl_work, lucl_lengths, lucl_events)) return; \
  const uint lucl_place = 0; \
  const int lucl_live = lucl_own.iterations

#ifdef LUCL_FIRST_UNIT
/* Adds up the bits in which two buffers differ, or those that are set in `a` if `b` is NULL. `size` is in bytes, and a
   work-item takes 256 of them. */
__kernel void lucl_differ(__global uint *sum, __global const uchar *a, __global const uchar *b, ulong size) {
  uint bits = 0;
  for (ulong at = 256 * (ulong)get_global_id(0), end = min(at + 256, size); at < end; at += end - at < 4 ? 1 : 4) {
    uint x = end - at < 4 ? a[at] ^ (b ? b[at] : 0)
                          : *(__global const uint *)(a + at) ^ (b ? *(__global const uint *)(b + at) : 0);
    x -= x >> 1 & 0x55555555, x = (x & 0x33333333) + (x >> 2 & 0x33333333); /* OpenCL C 1.1 has no popcount */
    bits += (x + (x >> 4) & 0x0f0f0f0f) * 0x01010101 >> 24;
  }
  lucl_add(sum, bits);
}
#endif
