/* What a kernel calls that is rewritten to check its bounds. It follows device.cl.

   An access that does not fit goes to a sink in its own space: one of zeros for reads, and another for writes. */
#define LUCL_SINKS ((LUCL_FAULTS + 8 * LUCL_SITES + 15) / 16 * 16)
#define LUCL_ALIGNMENT(room) (room > 16 ? 128 : 16)
#define LUCL_WORDS(room) ((room + LUCL_ALIGNMENT(room) - 1) / LUCL_ALIGNMENT(room) * LUCL_ALIGNMENT(room) / 4)
#define LUCL_SINK(name, room, count) \
  uint name[count * LUCL_WORDS(room) + 1] __attribute__((aligned(LUCL_ALIGNMENT(room))))

/* One for each work-item. Arrays that may be indexed by a variable lie apart, so that the rest stays in registers. */
typedef struct {
  __global ulong *report;
  __private lucl_span *known;
  __private uint *uses, *sink_private;
  __local uint *sink_local;
} lucl_state;

LUCL_STATIC __constant LUCL_SINK(lucl_zeros, LUCL_CONSTANT_ROOM, 1) = {0};

LUCL_INLINE void lucl_use(__private lucl_state *s, lucl_span span, uint read, uint write) {
  if (span.id - 1 >= LUCL_PARAMETERS || span.where == lucl_local) return;
  __private uint *uses = s->uses + 3 * (span.id - 1);
  if (read) uses[0] = uses[0] ? uses[0] : read;
  if (write) uses[1] = write, uses[2] = uses[0] ? uses[2] : write;
}

/* Whether an access may be made. */
LUCL_INLINE bool lucl_check(__private lucl_state *s, lucl_span span, ulong address, ulong bytes, uint where, uint read,
                            uint write) {
  span = lucl_resolve(s->known, span, address, where);
  if (where == lucl_global || where == lucl_constant) lucl_use(s, span, read, write);
  if (!lucl_rarely(!lucl_fits(address - span.start, bytes, span.size))) return true;
  lucl_fault(s->report, write ? write : read, span.id, address - span.start, span.size, get_global_id(0),
             get_global_id(1), get_global_id(2));
  return false;
}

#define LUCL_ACCESS(space, sink) \
  LUCL_INLINE __##space char *lucl_at_##space(__##space char *p, lucl_span span, __private lucl_state *s, uint place, \
                                              int live, uint skip, uint bytes, uint read, uint write) { \
    return lucl_check(s, span, (ulong)p + skip, bytes, lucl_##space, read, write) ? p : (__##space char *)(sink); \
  }
#define LUCL_CLEARED(sink) ({ \
  for (uint i = skip / 4; i < (skip + bytes + 3) / 4; i++) sink[i] = 0; \
  sink; })

LUCL_ACCESS(global, s->report + LUCL_SINKS + (write ? LUCL_WORDS(LUCL_GLOBAL_ROOM) / 2 : 0))
LUCL_ACCESS(constant, lucl_zeros)
LUCL_ACCESS(local, write ? s->sink_local + LUCL_WORDS(LUCL_LOCAL_ROOM) : LUCL_CLEARED(s->sink_local))
LUCL_ACCESS(private, LUCL_CLEARED(s->sink_private))

LUCL_INLINE bool lucl_check_range(__private lucl_state *s, lucl_span span, ulong address, ulong size, ulong count,
                                  ulong stride, uint where, uint read, uint write) {
  ulong last = address + (count - 1) * (where == lucl_global ? stride : 1) * size;
  return !count ||
         lucl_check(s, span, address, size, where, read, write) && lucl_check(s, span, last, size, where, read, write);
}

/* A copy that does not fit copies nothing. */
#define lucl_checked_copy(to_span, to_space, write, from_span, from_space, read, to, from, count, stride, event) ({ \
  lucl_let(lucl_to, (to) + 0); \
  lucl_let(lucl_from, (from) + 0); \
  size_t lucl_n = count, lucl_step = stride, lucl_size = sizeof *lucl_to; \
  if (!lucl_check_range(lucl_s, from_span, (ulong)lucl_from, lucl_size, lucl_n, lucl_step, from_space, read, 0) | \
      !lucl_check_range(lucl_s, to_span, (ulong)lucl_to, lucl_size, lucl_n, lucl_step, to_space, 0, write)) \
    lucl_n = 0; \
  async_work_group_strided_copy(lucl_to, lucl_from, lucl_n, lucl_step, event); })

/* A kernel's end has no branch of its own on a CPU, where PoCL 3 may lose the loop over its work-items. */
#if LUCL_IS_ON_HOST
LUCL_APART
#else
LUCL_INLINE
#endif
void lucl_tell(__global ulong *told, uint read, uint written, uint written_first) {
  if (read && !told[0]) told[0] = read;
  if (written && !told[1]) told[1] = written;
  if (written_first && !told[2]) told[2] = written_first;
}

#define lucl_join(s) lucl_tell(s->report, 0, 0, 0)
#define lucl_leave(s, id) \
  lucl_tell(s->report + 3 * id - 3, s->uses[3 * id - 3], s->uses[3 * id - 2], s->uses[3 * id - 1])
#define lucl_end(s) lucl_join(s)

#define lucl_sizes(id) ulong lucl_size##id
#define lucl_mapped(id) 0
#define lucl_parameters __global ulong *lucl_report
#define lucl_begin() \
  __local LUCL_SINK(lucl_sink_local, LUCL_LOCAL_ROOM, 2); \
  LUCL_SINK(lucl_sink_private, LUCL_PRIVATE_ROOM, 1); \
  uint lucl_uses[LUCL_FAULTS + 1] = {0}; \
  lucl_span lucl_known[LUCL_KNOWN + 1] = {{0}}; \
  lucl_state lucl_own = {lucl_report, lucl_known, lucl_uses, lucl_sink_private, lucl_sink_local}; \
  __private lucl_state *lucl_s = &lucl_own; \
  const uint lucl_place = 0; \
  const int lucl_live = 0
