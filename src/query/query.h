/* A query is a route with the values of its parameters. A server reads it from a request, and a
 * client writes it as a URL. */
#pragma once

#include "base/clock.h"
#include "counts/snapshot.h"
#include "http/server.h"
#include "profile/profile.h"
#include "query/route.h"

#define DEFAULT_PAST_NS HOUR
#define LONGEST_AHEAD_NS (15 * MINUTE)

/* A query borrows its texts. A parameter that is absent is zero. */
struct query {
	const struct route *route;
	struct window window;
	const char *cgroup; /* as typed */
	const char *format;
	bool present;		 /* it is a scrape, or its window lies ahead */
	uint64_t ahead_ns;	 /* the length of such a window */
	uint64_t linger_ns;	 /* as for view_window() */
	uint64_t levels;	 /* depth= plus one */
	bool of_host;		 /* a timeline is of the host's pressure, memory and disks */
	const char *disk;	 /* or of this one disk */
	uint64_t step_ns;	 /* of a timeline */
	bool once, openmetrics;	 /* of metrics: for no scraper's series, and by the Accept header */
	bool lines, interpreter; /* of a profile: source lines, and the runtimes' own frames */
	bool dated;	  /* the asker shows the time that a profile covers, so no note does */
	unsigned origins; /* of a profile, if it is not of the CPU */
	struct profile_view view;
	uint64_t against_ns;		/* the start of a window to compare with */
	uint64_t against_until_ns;	/* its end, if its length differs from the window's */
	bool whole;			/* counts in one slice, with their culprits */
	bool whole_host, hide_culprits; /* who is in a file beside its cgroup */
	bool live, ready;		/* which faults count as ill health */
};

/* NULL if the route has no formats. */
static inline const char *query_format(const struct query *query)
{
	return query->format ?: query->route->formats[0];
}

static inline int query_depth(const struct query *query)
{
	return query->levels ? (int)(query->levels - 1) : ANY_DEPTH;
}

/* Whether its samples are taken for it alone, while it lasts. */
static inline bool query_is_traced(const struct query *query)
{
	return kind_of_origins(query->origins)->traced;
}

/* Whether the request is for the daemon's live counters. */
bool query_is_scrape(const struct route *route, struct request *request);
/* Relative times count from `now_ns`. Returns 0 or -EINVAL. */
int query_parse(struct query *query, const struct route *route, struct request *request,
		uint64_t now_ns, struct error *error);
void query_add_url(const struct query *query, struct buffer *url);

/* The command line reads these values in the same way. */
int query_parse_step(const char *text, uint64_t *step_ns, struct error *error);
int query_parse_grouping(const char *text, enum grouping *by, struct error *error);
int query_parse_pid(const char *text, uint32_t *pid, struct error *error);
