/* NVML for two cards, with the signatures of NVIDIA's API reference. FAKE_REASONS sets the throttle reasons. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NOT_SUPPORTED = 3, NOT_FOUND = 6 };

typedef struct {
  const char *uuid, *address;
  unsigned megahertz;
} card;

static card cards[] = {{"GPU-00000000-0000-0000-0000-000000000000", "0000:01:00.0", 345},
                       {"GPU-0123abcd-4567-89ef-0123-456789abcdef", "0000:3b:00.0", 1500}};

static int find(const char *name, card **found) {
  for (*found = cards; *found < cards + 2; ++*found)
    if (!strcmp(name, (*found)->uuid) || !strcmp(name, (*found)->address)) return 0;
  return NOT_FOUND;
}

int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetHandleByUUID(const char *uuid, card **found) { return find(uuid, found); }
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, card **found) { return find(address, found); }

int nvmlDeviceGetClockInfo(const card *c, unsigned type, unsigned *megahertz) {
  *megahertz = type == 2 ? 2619 : c->megahertz;
  return 0;
}

int nvmlDeviceGetMaxClockInfo(const card *c, unsigned type, unsigned *megahertz) {
  *megahertz = 1980;
  return 0;
}

int nvmlDeviceGetTemperature(const card *c, unsigned sensor, unsigned *celsius) { return NOT_SUPPORTED; }

int nvmlDeviceGetPowerUsage(const card *c, unsigned *milliwatts) {
  *milliwatts = 300000;
  return 0;
}

int nvmlDeviceGetUtilizationRates(const card *c, unsigned percent[2]) {
  percent[0] = 50;
  percent[1] = 7;
  return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const card *c, uint64_t *reasons) {
  const char *given = getenv("FAKE_REASONS");
  *reasons = given ? strtoull(given, NULL, 0) : 0;
  return 0;
}

/* 300 W, in steps of 0.1 s. */
int nvmlDeviceGetTotalEnergyConsumption(const card *c, uint64_t *millijoules) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  *millijoules = 30000 * (uint64_t)(10 * now.tv_sec + now.tv_nsec / 100000000);
  return 0;
}
