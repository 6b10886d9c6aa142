/* What top tells of one cgroup beside its culprits: findings, processes and functions. */
#pragma once

#include "client/client.h"

struct details_request {
	const char *path;   /* of a cgroup; NULL asks for nothing */
	struct span span;   /* of the stacks; all zeros means the last minute */
	struct span window; /* on the screen, which lies within `span` */
	bool blocked;	    /* show where it was blocked, and not what it ran */
};

/* Findings are slow to read, so they are kept between refreshes of the same request. */
struct kept_findings {
	unsigned serial;   /* of that request */
	uint64_t until_ns; /* when they are to be read again */
	struct buffer text;
};

/* Returns the text, for the caller to free. */
char *details_read(const struct client *client, const struct details_request *request,
		   struct kept_findings *findings);
