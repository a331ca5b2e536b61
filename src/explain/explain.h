/* A model of how a GPU serves memory. Work-items run in warps, and one access by a warp's lanes is a request. */
#ifndef LUCL_EXPLAIN_H
#define LUCL_EXPLAIN_H

#include "../base/base.h"

enum {
  LUCL_MOST_LANES = 64,
  LUCL_MOST_PARTS = 64,
  LUCL_WIDEST_ACCESS = 1024, /* bytes of one part, and the farthest that it lies from the first */
  LUCL_LINE_SLOTS = 1 << 14,
};

#define LUCL_EACH_LANE(lane, mask)                                                                                     \
  for (uint64_t rest_ = (mask), (lane); rest_ && ((lane) = (uint64_t)__builtin_ctzll(rest_), true); rest_ &= rest_ - 1)

/* What a site did in the traces. Each figure is a sum over its requests. */
typedef struct {
  double requests, cost, ideal; /* cost: sectors or bank passes, of the whole request that it was a part of */
  double issued, cycles, least; /* its own share: of requests, of their cycles, and of the cycles that would do */
  double unused;                /* bytes that came in its sectors, and that nothing in the group used */
} lucl_traffic;

/* Components of one vector or struct are parts of one request. Each lies at the same offset in every lane. */
typedef struct {
  uint64_t mask, addresses[LUCL_MOST_LANES];
  bool writes;
  int count;
  struct {
    int offset, bytes;
    lucl_traffic *traffic;
  } parts[LUCL_MOST_PARTS];
} lucl_request;

/* The 128-byte lines of global memory that a group has touched, as a hash table. Zeroed, it is empty. */
typedef struct {
  struct lucl_line {
    uint64_t key, now[2], ever[2]; /* a bit for each byte: of this request, and of all so far */
    lucl_traffic *first;           /* NULL in a free slot */
  } slots[LUCL_LINE_SLOTS];
  struct lucl_line *used[LUCL_LINE_SLOTS], *touched[LUCL_LINE_SLOTS];
  size_t used_count;
} lucl_lines;

void lucl_serve_global(const lucl_request *request, lucl_lines *lines);
void lucl_serve_local(const lucl_request *request);
/* Empties the table, and charges each line's unused bytes to the site that first asked for it. */
void lucl_forget_lines(lucl_lines *lines);

#endif
