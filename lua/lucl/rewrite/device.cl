/* What a rewritten kernel calls, in both modes. plan.lua puts it before the source, after the LUCL_ constants and
   before counting.cl or checking.cl. Code that is inlined at each access is kept short, since it decides how long the
   driver compiles. OpenCL C 1.1 has no `static`, and NVIDIA then allows no macro with `...`.

   The report is ulongs, which report.lua reads: three uses for each parameter (read, written, and written before it
   was read), each a site; eight for each site's faults; and then room for the accesses that are not made. */
#if __OPENCL_C_VERSION__ >= 120
#define LUCL_STATIC static
#else
#define LUCL_STATIC
#endif
#define LUCL_INLINE LUCL_STATIC __attribute__((always_inline))
/* PoCL 3 may send all work-items the same way at a branch after a barrier. It does so if the ways first meet in code
   that can also be reached without that barrier. A call that is neither inlined nor merged gives them an earlier place
   to meet, so one finishes each of a kernel's ends, and each block with a barrier (lucl_join). */
#define LUCL_APART LUCL_STATIC __attribute__((noinline, nomerge))
#define LUCL_FAULTS (3 * LUCL_PARAMETERS)
#define lucl_let(name, value) __typeof__((void)0, value) name = value
#define lucl_rarely(condition) __builtin_expect(condition, 0)

enum { lucl_private = 1, lucl_global, lucl_constant, lucl_local };

/* An argument or an array. `mapped` is its address in traces and in the maps of touched bytes. An id of 0 means that
   it is not known. */
typedef struct {
  ulong start, size, mapped;
  uint id, where;
} lucl_span;

#define lucl_unknown ((lucl_span){0, 0, 0, 0, 0})
#define lucl_variable(name, id, where) ((lucl_span){(ulong)&(name), sizeof(name), (ulong)(id) << 28, id, where})
#define lucl_argument(name, id, where) \
  lucl_span lucl_span##id = {(ulong)(name), lucl_size##id, lucl_mapped(id), id, where}
#define lucl_know(slot, span) if (LUCL_KNOWN) lucl_s->known[slot] = span
#define lucl_fits(offset, bytes, size) ((offset) <= (size) - (bytes) & (size) >= (bytes))

/* The known object that holds an address, or else the one that starts nearest below it. The last is an unknown one. */
LUCL_APART int lucl_look_up(__private lucl_span *known, ulong address, uint where) {
  int best = LUCL_KNOWN;
  for (int i = 0; i < LUCL_KNOWN; i++) {
    if (known[i].where != where || known[i].start > address) continue;
    ulong end = known[i].start + known[i].size;
    if (end > known[best].start + known[best].size) best = i;
  }
  return best;
}

/* Fills in a span that is not known. Where the address may lie in an object that is not known, anything fits. */
LUCL_INLINE lucl_span lucl_resolve(__private lucl_span *known, lucl_span span, ulong address, uint where) {
  bool are_all_known = where == lucl_local || where == lucl_global && !LUCL_HAS_GLOBALS;
#if LUCL_KNOWN
  if (span.id) return span;
  span = known[lucl_look_up(known, address, where)];
  if (!are_all_known && address - span.start >= span.size) span = lucl_unknown, span.size = ~0ul;
#endif
  return span;
}

/* The first work-item to fault at a site describes its fault. */
LUCL_APART void lucl_fault(__global ulong *report, uint site, uint id, ulong offset, ulong size, ulong x, ulong y,
                           ulong z) {
  __global ulong *record = report + LUCL_FAULTS + 8 * (site - 1);
  if (*(__global uint *)record >> 30 || atomic_inc((__global uint *)record)) return;
  record[1] = id, record[2] = offset, record[3] = size, record[4] = x, record[5] = y, record[6] = z;
}

/* Each of these macros counts or checks an access through a pointer, and gives the pointer to use. */
#define lucl_at(pointer, space, count, span, s, place, live, skip, bytes, read, write) \
  ((__typeof__(pointer))lucl_at_##space((__##space char *)(pointer), span, s, place, live, skip, bytes, read, write))

/* A generic pointer has one around it for each space. Only that of the object's own space acts. */
#if defined(__opencl_c_generic_address_space) || __OPENCL_C_VERSION__ == 200
#define lucl_generic(pointer, space, count, span, s, place, live, skip, bytes, read, write) ({ \
  lucl_let(lucl_p, pointer); \
  __##space char *lucl_named = (__##space char *)(char *)lucl_p; \
  lucl_span lucl_o = lucl_resolve(s->known, span, (ulong)lucl_named, lucl_##space); \
  if (lucl_o.where == lucl_##space && ((span).id || (ulong)lucl_named - lucl_o.start < lucl_o.size)) \
    (void)(count), lucl_p = (__typeof__(lucl_p))(char *) \
      lucl_at_##space(lucl_named, lucl_o, s, place, live, skip, bytes, read, write); \
  lucl_p; })
#else
#define lucl_generic(pointer, space, count, span, s, place, live, skip, bytes, read, write) (pointer)
#endif

#define lucl_unaligned(pointer) \
  (*({ typedef __typeof__(*pointer) __attribute__((aligned(1))) lucl_loose; (lucl_loose *)pointer; }))
