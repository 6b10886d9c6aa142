/* What ledger.c enters at each scrape, and ledger_view.c reads. */
#pragma once

#include "base/hash.h"
#include "counts/baseline.h"
#include "counts/ledger.h"

/* The scrapes at which the series of events and of sparse columns had their first figures. */
struct births {
	uint64_t events[MAX_EVENTS], columns[COLUMN_EVENTS];
};

/* An account's figures when its series began again. */
struct start {
	struct readings readings;
	uint64_t usage[];
};

/* A cgroup's place among the victims of one topic. */
struct standing {
	struct delays *delays;
	float recent;
	bool ranked;
};

/* The series of one path. */
struct account {
	struct path *path;   /* the key */
	struct path *latest; /* the same, with the newest labels */
	struct series_life life;
	uint64_t listed;       /* the last scrape that had a cgroup there */
	uint64_t born_at;      /* the last of its `births` */
	struct start *start;   /* NULL if it began once, from zero */
	struct births *births; /* for self and for total; NULL while no scraper needs them */
	column_set sparse[2];  /* the sparse columns that have series, in self and in total */
	struct standing standings[N_TOPICS];
	struct waits *growth; /* during a scrape */
	bool removed;
	const struct readings *readings; /* the latest, but with sums that never fall */
	struct mark_series *marks;
	struct account *prev, *next; /* if it has ended */
	UT_hash_handle hh;
	uint64_t *total; /* `self` itself until the two differ, as in a leaf they never do */
	uint64_t self[];
};

struct ledger {
	struct snapshot_header header; /* of the last scrape */
	struct baseline baseline;
	struct scrape_time time;
	scraper_list scrapers;
	struct account *accounts;		   /* the root's is first */
	struct account *ended;			   /* the earliest is first */
	size_t n_removed, n_ended;		   /* the former still have series */
	ARRAY(struct account *) victims[N_TOPICS]; /* those with delays */
	struct delays *others[N_TOPICS];
	struct mark_counts host_marks;
	uint64_t first_counted[3][MAX_EVENTS]; /* of the system, idle and unattributed */
};
