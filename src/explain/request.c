/* What one request costs: 32-byte sectors of global memory, or passes over the 32 banks of local memory. */
#include "explain.h"

enum { SECTOR = 32, LINE = 128, BANKS = 32, WORD = 4, WIDEST_LOAD = 16 };

static void charge(const lucl_request *request, int cost, int ideal, int cycles, int least) {
  for (int i = 0; i < request->count; i++) {
    lucl_traffic *traffic = request->parts[i].traffic;
    traffic->requests++;
    traffic->cost += cost;
    traffic->ideal += ideal;
    traffic->issued += 1.0 / request->count;
    traffic->cycles += (double)cycles / request->count;
    traffic->least += (double)least / request->count;
  }
}

/* ---- global memory ---- */

static int sectors_in(const uint64_t bits[2]) {
  return ((uint32_t)bits[0] != 0) + (bits[0] >> 32 != 0) + ((uint32_t)bits[1] != 0) + (bits[1] >> 32 != 0);
}

static int bytes_in(const uint64_t bits[2]) { return __builtin_popcountll(bits[0]) + __builtin_popcountll(bits[1]); }

void lucl_forget_lines(lucl_lines *lines) {
  while (lines->used_count > 0) {
    struct lucl_line *line = lines->used[--lines->used_count];
    line->first->unused += SECTOR * sectors_in(line->ever) - bytes_in(line->ever);
    *line = (struct lucl_line){0};
  }
}

static struct lucl_line *find_line(lucl_lines *lines, uint64_t key, lucl_traffic *asker) {
  size_t slot = (key * 0x9e3779b97f4a7c15 >> 32) % LUCL_LINE_SLOTS;
  while (lines->slots[slot].first && lines->slots[slot].key != key) slot = (slot + 1) % LUCL_LINE_SLOTS;
  struct lucl_line *line = &lines->slots[slot];
  if (!line->first) {
    *line = (struct lucl_line){.key = key, .first = asker};
    lines->used[lines->used_count++] = line;
  }
  return line;
}

/* A request takes a cycle for each line. Its ideal is its distinct bytes, packed. */
void lucl_serve_global(const lucl_request *request, lucl_lines *lines) {
  /* A request adds at most 26 lines for each lane, so the table never fills. */
  if (lines->used_count > LUCL_LINE_SLOTS / 2) lucl_forget_lines(lines);
  int touched = 0, sectors = 0, bytes = 0;
  LUCL_EACH_LANE(lane, request->mask) {
    for (int i = 0; i < request->count; i++) {
      uint64_t at = request->addresses[lane] + (uint64_t)request->parts[i].offset;
      for (uint64_t left = (uint64_t)request->parts[i].bytes, step; left > 0; at += step, left -= step) {
        struct lucl_line *line = find_line(lines, at / LINE * 2 + request->writes, request->parts[i].traffic);
        if (!line->now[0] && !line->now[1]) lines->touched[touched++] = line;
        step = left < 64 - at % 64 ? left : 64 - at % 64;
        line->now[at / 64 % 2] |= UINT64_MAX >> (64 - step) << at % 64;
      }
    }
  }
  for (int i = 0; i < touched; i++) {
    struct lucl_line *line = lines->touched[i];
    sectors += sectors_in(line->now);
    bytes += bytes_in(line->now);
    for (int half = 0; half < 2; half++) {
      line->ever[half] |= line->now[half];
      line->now[half] = 0;
    }
  }
  charge(request, sectors, (bytes + SECTOR - 1) / SECTOR, touched, (bytes + LINE - 1) / LINE);
}

/* ---- local memory ---- */

/* Whether each lane has the same address as the lane at `distance`, where both are active. */
static bool in_pairs(const lucl_request *request, uint64_t distance) {
  LUCL_EACH_LANE(lane, request->mask) {
    uint64_t other = lane ^ distance;
    if (request->mask >> other & 1 && request->addresses[other] != request->addresses[lane]) return false;
  }
  return true;
}

/* The most different places that these lanes want of one bank. Lanes that want the same place share a broadcast. */
static int passes_of(const lucl_request *request, uint64_t mask, int offset, int width) {
  uint64_t wanted[BANKS][BANKS];
  int counts[BANKS] = {0}, most = 0;
  LUCL_EACH_LANE(lane, mask) {
    uint64_t place = (request->addresses[lane] + (uint64_t)offset) / (uint64_t)width;
    uint64_t bank = place % (uint64_t)(BANKS * WORD / width);
    int i = 0;
    while (i < counts[bank] && wanted[bank][i] != place) i++;
    if (i == counts[bank]) wanted[bank][counts[bank]++] = place;
    if (counts[bank] > most) most = counts[bank];
  }
  return most;
}

static bool has_part_in(const lucl_request *request, int offset, int bytes) {
  for (int i = 0; i < request->count; i++)
    if (request->parts[i].offset < offset + bytes && offset < request->parts[i].offset + request->parts[i].bytes)
      return true;
  return false;
}

/* The request is cut into the widest loads that its alignment allows. Each serves as many lanes at a time as fill the
   banks once: 32 words, 16 doubles or 8 float4s. A read serves twice as many where lanes ask in pairs. */
void lucl_serve_local(const lucl_request *request) {
  int low = 0, high = 0, load = 1, passes = 0, ideal = 0;
  for (int i = 0; i < request->count; i++) {
    int offset = request->parts[i].offset, end = offset + request->parts[i].bytes;
    low = offset < low ? offset : low;
    high = end > high ? end : high;
  }
  uint64_t starts = 0;
  LUCL_EACH_LANE(lane, request->mask) starts |= request->addresses[lane] + (uint64_t)low;
  while (load < high - low && load < WIDEST_LOAD && !(starts & (uint64_t)load)) load *= 2;
  int width = load > WORD ? load : WORD, together = BANKS * WORD / width;
  if (width > WORD && !request->writes && (in_pairs(request, 1) || in_pairs(request, 2))) together *= 2;
  for (int offset = low; offset < high; offset += load) {
    if (!has_part_in(request, offset, load)) continue;
    for (int first = 0; first < LUCL_MOST_LANES; first += together) {
      uint64_t mask = request->mask & (((uint64_t)1 << together) - 1) << first;
      passes += mask ? passes_of(request, mask, offset, width) : 0;
      ideal += mask != 0;
    }
  }
  charge(request, passes, ideal, passes, ideal);
}
