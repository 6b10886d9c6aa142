/* Figures with three significant digits, in units that suit them. */
#pragma once

#include <stdint.h>

struct human {
	char text[24];
};

struct human human_count(double count);	  /* "12.3k" */
struct human human_bytes(double bytes);	  /* "12.3MiB", "512B", "0" */
struct human human_rate(double rate);	  /* "12.3k", "4.5", "<0.1" */
struct human human_share(double share);	  /* "34%", "2.5%", "under 0.1%" */
struct human human_duration(uint64_t ns); /* "4.56ms", "4m05s" */
