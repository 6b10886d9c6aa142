/* Times of the wall clock, in nanoseconds since the epoch, as people type and read them. Local
 * time follows TZ. Any thread may call these. */
#pragma once

#include <stdint.h>

#include "base/log.h"

/* "03:10", "yesterday 3am", "2026-12-25 03:10 UTC", RFC 3339, what date and journalctl print,
 * "-5m", "5m ago", "now" or "@1798168200.5". Without a date or a year it is the latest occurrence,
 * and without a time of day the day's start. Returns 0, or -EINVAL with the cause and how to write
 * it. */
int parse_time(const char *text, uint64_t now_ns, uint64_t *ns, struct error *error);
/* The same for the end of a window, except that a bare time of day whose latest occurrence is not
 * after `since_ns` is its first one after that. So 03:10 to 03:20 can be asked for at 03:15. */
int parse_end_time(const char *text, uint64_t now_ns, uint64_t since_ns, uint64_t *ns,
		   struct error *error);

struct time_text {
	char text[80];
};

/* "2026-12-25T03:10:00.000000Z" */
struct time_text time_rfc3339(uint64_t ns);
/* "2026-12-25 03:10:00 CET", with an offset where parse_time() could not read the name back. */
struct time_text time_local(uint64_t ns);
/* "2026-12-25 03:10:00 to 03:12:00 CET", rounded outward. */
struct time_text time_span(uint64_t from_ns, uint64_t to_ns);
/* "2026-12-25T03:10:00", one word for a suggested command, with an offset if it needs one. */
struct time_text time_argument(uint64_t ns);

/* As tzset(). The functions above call it themselves. */
void time_load_zone(void);
