/* The code that a rewritten kernel calls. plan.lua puts it before the source, after the LUCL_ constants.

   The report is ulongs: three uses for each parameter (read, written, written before it was read), each the first
   site that did so; eight for each site's faults; and then the room for the accesses that are not made. report.lua
   reads it. */
#if __OPENCL_C_VERSION__ >= 120
#define LUCL_STATIC static
#else
#define LUCL_STATIC
#endif
#define LUCL_INLINE LUCL_STATIC __attribute__((always_inline))
#define LUCL_APART LUCL_STATIC __attribute__((noinline))
#define LUCL_FAULTS (3 * LUCL_PARAMETERS)
#define LUCL_SINKS ((LUCL_FAULTS + 8 * LUCL_SITES + 15) / 16 * 16)
#define LUCL_WORDS(space) ((LUCL_ROOM_##space + 3) / 4)
#define LUCL_ALIGNED(space) __attribute__((aligned(LUCL_ROOM_##space > 16 ? 128 : 16)))
#define LUCL_PADDED(space) (LUCL_ROOM_##space > 16 ? (LUCL_WORDS(space) + 31) / 32 * 32 : 4)
#define lucl_let(name, value) __typeof__((void)0, value) name = value

enum { lucl_private = 1, lucl_global, lucl_constant, lucl_local };

/* An argument or an array. `mapped` is its address in traces and in the maps of touched bytes. An id of 0 means that
   it is not known. */
typedef struct {
  ulong start, size, mapped;
  uint id, where;
} lucl_span;

/* One for each work-item. Arrays that may be indexed by a variable lie apart, so that the rest stays in registers. */
typedef struct {
  __global ulong *report;
  __private lucl_span *known;
#if LUCL_COUNTS
  ulong counts[LUCL_REGIONS + 2]; /* The last two are the bytes that it was the first to read, and to write. */
  __global uint *totals, *work, *lengths, *maps[2];
  __global ulong2 *events;
  uint length, capacity;
  int iterations;
#else
  __private uint *uses, *sink_private;
  __local uint *sink_local;
#endif
} lucl_state;

/* ---- Spans ---- */

#define lucl_unknown ((lucl_span){0, 0, 0, 0, 0})
#define lucl_variable(name, id, space) \
  ((lucl_span){(ulong)&(name), sizeof(name), (ulong)(id) << 28, id, space})
#define lucl_argument(name, id, space) \
  lucl_span lucl_span##id = {(ulong)(name), lucl_size##id, lucl_mapped(id), id, space}
#define lucl_know(slot, span) if (LUCL_KNOWN) lucl_s->known[slot] = span

/* The known object that starts nearest below an address. */
LUCL_INLINE lucl_span lucl_look_up(__private lucl_state *s, ulong address, uint space) {
  lucl_span best = lucl_unknown;
  for (int i = 0; i < LUCL_KNOWN; i++) {
    lucl_span span = s->known[i];
    bool is_better = span.start > best.start || span.start == best.start && span.size > best.size || address - span.start < span.size;
    if (span.where == space && span.start <= address && is_better && address - best.start >= best.size) best = span;
  }
  return best;
}

/* The first work-item to fault at a site describes its fault. */
LUCL_APART void lucl_fault(__global ulong *record, uint id, ulong offset, ulong size, ulong x, ulong y, ulong z) {
  if (*(__global uint *)record >> 30 || atomic_inc((__global uint *)record)) return;
  record[1] = id, record[2] = offset, record[3] = size, record[4] = x, record[5] = y, record[6] = z;
}

/* Whether an access may be made. It fills in a span that was not known. */
LUCL_INLINE bool lucl_fits(__private lucl_state *s, ulong address, ulong bytes, __private lucl_span *span, uint space,
                           uint site) {
  if (!span->id) {
    bool are_all_known = space == lucl_local || space == lucl_global && !LUCL_HAS_GLOBALS;
    *span = lucl_look_up(s, address, space);
    if (!are_all_known && address - span->start >= span->size) return *span = lucl_unknown, true;
  }
  ulong offset = address - span->start;
  if (__builtin_expect(offset < (span->size >= bytes ? span->size - bytes + 1 : 0), 1)) return true;
  lucl_fault(s->report + LUCL_FAULTS + 8 * (site - 1), span->id, offset, span->size, get_global_id(0),
             get_global_id(1), get_global_id(2));
  return false;
}

/* ---- Accesses: each macro gives the pointer to use ---- */

#define lucl_at(pointer, space, count, span, ...) \
  ((__typeof__(pointer))lucl_at_##space((__##space char *)(pointer), span, __VA_ARGS__))

#if defined(__opencl_c_generic_address_space) || __OPENCL_C_VERSION__ == 200
#define lucl_generic(pointer, space, count, span, ...) ({ \
  lucl_let(lucl_p, pointer); \
  __##space char *lucl_named = (__##space char *)lucl_p; \
  lucl_span lucl_o = span; \
  if (!lucl_o.id) lucl_o = lucl_look_up(lucl_s, (ulong)lucl_named, lucl_##space); \
  if (lucl_o.where == lucl_##space && ((span).id || (ulong)lucl_named - lucl_o.start < lucl_o.size)) \
    (void)(count), lucl_p = (__typeof__(lucl_p))lucl_at_##space(lucl_named, lucl_o, __VA_ARGS__); \
  lucl_p; })
#else
#define lucl_generic(pointer, ...) (pointer)
#endif

#define lucl_unaligned(pointer) \
  (*({ typedef __typeof__(*pointer) __attribute__((aligned(1))) lucl_loose; (lucl_loose *)pointer; }))

#define LUCL_ACCESS(space, instead) \
  LUCL_INLINE __##space char *lucl_at_##space(__##space char *p, lucl_span span, __private lucl_state *s, uint place, \
                                              int live, uint skip, uint bytes, uint read, uint write) { \
    bool fits = lucl_fits(s, (ulong)p + skip, bytes, &span, lucl_##space, write ? write : read); \
    lucl_note(s, place, live, (ulong)p + skip, bytes, span, lucl_##space, fits, read, write); \
    return fits ? p : (__##space char *)(instead); \
  }

#if LUCL_COUNTS /* ---- Counting and tracing ---- */

LUCL_INLINE ulong lucl_event(__private lucl_state *s, uint place, int live, uint site, ulong value) {
  if (live && s->length++ < s->capacity) s->events[s->length - 1] = (ulong2)((ulong)site << 32 | place, value);
  return value;
}

/* Sets the bits of some bytes. Returns how many were not set before. */
LUCL_APART uint lucl_mark(__global uint *map, ulong at, uint bytes) {
  uint fresh = 0;
  for (uint part; bytes; at += part, bytes -= part) {
    part = bytes < 32 - at % 32 ? bytes : 32 - at % 32;
    uint mask = ~0u >> (32 - part) << at % 32;
    if (mask & ~map[at / 32]) fresh += __builtin_popcount(mask & ~atomic_or(map + at / 32, mask));
  }
  return fresh;
}

LUCL_INLINE void lucl_touch(__private lucl_state *s, int is_write, ulong at, uint bytes) {
  ulong mask = bytes > 32 ? ~0ul : ((1ul << bytes) - 1) << at % 32;
  if (mask & ~(ulong)s->maps[is_write][at / 32])
    s->counts[LUCL_REGIONS + is_write] += lucl_mark(s->maps[is_write], at, bytes);
}

LUCL_INLINE void lucl_note(__private lucl_state *s, uint place, int live, ulong address, uint bytes, lucl_span span,
                           uint space, bool fits, uint read, uint write) {
  ulong at = address - span.start + span.mapped;
  bool is_mapped = fits && space != lucl_local && span.id - 1 < LUCL_PARAMETERS;
  if (read) lucl_event(s, place, live, read, at);
  if (write) lucl_event(s, place + 1, live, write, at);
  if (read && is_mapped) lucl_touch(s, 0, at, bytes);
  if (write && is_mapped) lucl_touch(s, 1, at, bytes);
}

LUCL_ACCESS(global, p)
LUCL_ACCESS(constant, p)
LUCL_ACCESS(local, p)

/* Adds to a ulong with the atomics that every device has. */
LUCL_APART void lucl_add(__global uint *sum, ulong amount) {
  uint high = (uint)(amount >> 32) + (atomic_add(sum, (uint)amount) > ~(uint)amount);
  if (high) atomic_add(sum + 1, high);
}

#define LUCL_HAND_OVER(region, sites) \
  if (s->counts[region]) lucl_add(s->totals + 2 * (region), s->counts[region]), work += s->counts[region] * sites;

LUCL_INLINE void lucl_end(__private lucl_state *s) {
  ulong work = 0;
  if (s->lengths) *s->lengths = s->length;
  if (!s->totals) return;
  LUCL_EACH_REGION(LUCL_HAND_OVER) LUCL_HAND_OVER(LUCL_REGIONS, 0) LUCL_HAND_OVER(LUCL_REGIONS + 1, 0)
  if (work) lucl_add(s->work, work);
}

/* The settings are those of run.lua. The first work-item writes the sizes that the driver chose into them. Returns
   whether this group runs. */
LUCL_INLINE bool lucl_start(__private lucl_state *s, __global ulong *settings, __global uint *totals,
                            __global uint *work, __global uint *lengths, __global ulong2 *events) {
  ulong group = get_group_id(0) + get_num_groups(0) * (get_group_id(1) + (ulong)get_num_groups(1) * get_group_id(2));
  ulong lane = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
  s->maps[1] = s->maps[0] + settings[6];
  if (!settings[7]) {
    s->totals = totals + 2 * (LUCL_REGIONS + 2) * (group % 256), s->work = work + 2 * (group & settings[8]);
    if (group == 0 && lane == 0) {
      settings[0] = get_local_size(0), settings[1] = get_local_size(1), settings[2] = get_local_size(2);
      settings[3] = get_num_groups(0), settings[4] = get_num_groups(1), settings[5] = get_num_groups(2);
    }
    return true;
  }
  uint slot = work[2 * (group & settings[8])]; /* When tracing, `work` says which groups to trace. */
  if (!slot || group > settings[8]) return settings[9];
  lane += (slot - 1) * settings[0] * settings[1] * settings[2];
  s->capacity = settings[7], s->iterations = settings[10];
  s->lengths = lengths + lane, s->events = events + lane * s->capacity;
  return true;
}

#define lucl_sizes(id) ulong lucl_size##id, ulong lucl_map##id
#define lucl_mapped(id) lucl_map##id
#define lucl_parameters \
  __global ulong *lucl_report, __global ulong *lucl_settings, __global uint *lucl_totals, __global uint *lucl_work, \
  __global uint *lucl_maps, __global uint *lucl_lengths, __global ulong2 *lucl_events
#define lucl_begin() \
  lucl_span lucl_known[LUCL_KNOWN + 1] = {{0}}; \
  lucl_state lucl_own = {lucl_report, lucl_known}; \
  __private lucl_state *lucl_s = &lucl_own; \
  lucl_own.maps[0] = lucl_maps; \
  if (!lucl_start(lucl_s, lucl_settings, lucl_totals, lucl_work, lucl_lengths, lucl_events)) return; \
  const uint lucl_place = 0; \
  const int lucl_live = lucl_own.iterations

/* Sets a flag if two buffers differ. Their sizes are in bytes. */
#ifdef LUCL_FIRST_UNIT
__kernel void lucl_compare(__global uint *differs, __global const uint *a, __global const uint *b, ulong size) {
  for (ulong i = get_global_id(0); i < size / 4; i += get_global_size(0))
    if (a[i] != b[i]) *differs = 1;
  ulong last = size / 4 * 4 + get_global_id(0);
  if (last < size && ((__global const uchar *)a)[last] != ((__global const uchar *)b)[last]) *differs = 1;
}
#endif

#else /* ---- Checking bounds ---- */

LUCL_INLINE void lucl_use(__private lucl_state *s, lucl_span span, uint read, uint write) {
  if (span.id - 1 >= LUCL_PARAMETERS || span.where == lucl_local) return;
  __private uint *uses = s->uses + 3 * (span.id - 1);
  if (read && !uses[0]) uses[0] = read;
  if (write && !uses[1]) uses[1] = write, uses[2] = uses[0] ? 0 : write;
}

#define lucl_note(s, place, live, address, bytes, span, space, fits, read, write) \
  if (space != lucl_private && fits) lucl_use(s, span, read, write)

/* An access that does not fit goes to a sink: one of zeros for reads, and another for writes. */
LUCL_STATIC __constant uint lucl_zeros[LUCL_WORDS(constant) + 1] LUCL_ALIGNED(constant) = {0};
#define LUCL_CLEARED(space, is_write) ({ \
  __##space uint *sink = s->sink_##space + (is_write ? LUCL_PADDED(space) : 0); \
  for (uint i = skip / 4; i < (skip + bytes + 3) / 4; i++) sink[i] = 0; \
  sink; })

LUCL_ACCESS(global, s->report + LUCL_SINKS + (write ? (LUCL_ROOM_global + 127) / 128 * 16 : 0))
LUCL_ACCESS(constant, lucl_zeros)
LUCL_ACCESS(local, LUCL_CLEARED(local, write))
LUCL_ACCESS(private, LUCL_CLEARED(private, 0))

LUCL_INLINE bool lucl_fits_range(__private lucl_state *s, ulong address, ulong size, ulong count, ulong stride,
                                 lucl_span span, uint space, uint read, uint write) {
  ulong last = address + (count - 1) * (space == lucl_global ? stride : 1) * size;
  bool fits = !count || lucl_fits(s, address, size, &span, space, read | write) &&
                            lucl_fits(s, last, size, &span, space, read | write);
  if (count && fits) lucl_use(s, span, read, write);
  return fits;
}

/* A copy that does not fit copies nothing. */
#define lucl_checked_copy(to_span, to_space, write, from_span, from_space, read, to, from, count, stride, event) ({ \
  lucl_let(lucl_to, (to) + 0); \
  lucl_let(lucl_from, (from) + 0); \
  size_t lucl_n = count, lucl_step = stride; \
  if (!lucl_fits_range(lucl_s, (ulong)lucl_from, sizeof *lucl_to, lucl_n, lucl_step, from_span, from_space, read, 0) | \
      !lucl_fits_range(lucl_s, (ulong)lucl_to, sizeof *lucl_to, lucl_n, lucl_step, to_span, to_space, 0, write)) \
    lucl_n = 0; \
  async_work_group_strided_copy(lucl_to, lucl_from, lucl_n, lucl_step, event); })

LUCL_INLINE void lucl_end(__private lucl_state *s) {
#pragma unroll
  for (int i = 0; i < LUCL_FAULTS; i++)
    if (s->uses[i] && !s->report[i]) s->report[i] = s->uses[i];
}

#define lucl_sizes(id) ulong lucl_size##id
#define lucl_mapped(id) 0
#define lucl_parameters __global ulong *lucl_report
#define lucl_begin() \
  __local uint lucl_sink_local[LUCL_PADDED(local) + LUCL_WORDS(local)] LUCL_ALIGNED(local); \
  uint lucl_sink_private[LUCL_WORDS(private) + 1] LUCL_ALIGNED(private), lucl_uses[LUCL_FAULTS + 1] = {0}; \
  lucl_span lucl_known[LUCL_KNOWN + 1] = {{0}}; \
  lucl_state lucl_own = {lucl_report, lucl_known, lucl_uses, lucl_sink_private, lucl_sink_local}; \
  __private lucl_state *lucl_s = &lucl_own; \
  const uint lucl_place = 0; \
  const int lucl_live = 0

#endif
