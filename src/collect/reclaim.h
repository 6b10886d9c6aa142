/* How much memory the host has reclaimed because it was short as a whole. */
#pragma once

#include <stdint.h>

/* All zeros is a new one. */
struct reclaim {
	uint64_t pages;			    /* the answer, which never falls */
	uint64_t by_kswapd, direct, stalls; /* the kernel's counts */
};

/* Takes the text of /proc/vmstat. */
void reclaim_update(struct reclaim *reclaim, const char *vmstat);
