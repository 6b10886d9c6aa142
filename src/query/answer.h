/* Answering a query. Whoever serves the query fills in what it is answered from, and answer_make()
 * calls the route's function. A daemon does that on a worker, and a client that reads the history's
 * files does it by itself. */
#pragma once

#include "cgroup/selector.h"
#include "counts/scrapers.h"
#include "history/past.h"
#include "query/query.h"

/* Begins the note that says who is in a report or an export. */
#define FILE_HOLDS "this file holds "

struct findings;
struct peaks;

/* An answer owns all but what it points to as const, and the batch. */
struct answer {
	const struct query *query;
	struct past *past;	   /* NULL for a scrape, and for a route without a window */
	uint64_t now_ns;	   /* 0 if the past is that of files, which may be old */
	struct selector *selector; /* for the query's cgroup, if it has one */
	bool decided, of_directory;
	struct profile *trace;	     /* the sums of a traced origin, which the past does not have */
	struct snapshot *live;	     /* the cgroups as the query began, or NULL */
	struct peaks *peaks;	     /* for a scrape of a window: those since `live` */
	struct scrape_batch *batch;  /* for a scrape */
	struct scraper_id scraper;   /* likewise */
	bool addresses;		     /* likewise: its client may see those of tenants' peers */
	const struct health *health; /* for a daemon's route without a window */

	struct body *body;
	struct findings *findings; /* what the body of /v1/explain was written from */
	struct buffer notes;
	struct buffer holds; /* the note on who is in a file, which the page shows apart */
	struct buffer line;  /* in place of a body; sending it needs no worker */
};

void answer_release(struct answer *answer);
DEFINE_CLEANUP_IN_PLACE(struct answer, answer_release)

int answer_make(struct answer *answer, struct error *error);
/* Replies with what was made, or else with the error, and releases the answer. */
void answer_reply(struct answer *answer, struct request *request, int result,
		  const struct error *error);
/* Parses, answers and replies, for a route without a window. */
void answer_at_once(const struct route *route, struct request *request,
		    const struct health *health);

/* The details of frames that a query for a profile does not show. */
unsigned answer_omissions(const struct query *query);
/* An empty profile that keeps what the query shows. */
struct profile *answer_new_profile(const struct query *query);
