/* A random host that is recorded in a history, and in a plain list to hold the answers against. */
#pragma once

#include "plain_past.h"

#define N_PATHS 12
#define ALL_PATHS ((1U << N_PATHS) - 1)
/* It is relabelled, each time with a higher number as its unit. */
#define RELABELLED 5
#define N_EVENTS 4
#define N_FIGURES (COLUMN_EVENTS + N_EVENTS * EVENT_COLUMNS)
#define N_FUNCTIONS 4
#define N_REMOTE 3
#define LATE_PREFIX "late in "

/* Parents come first. */
extern const char *const random_past_paths[N_PATHS];
extern const struct event_info random_past_events[N_EVENTS];

/* Every event has the same columns here, whatever it had in its run. */
struct figures {
	uint64_t usage[N_FIGURES];
	uint64_t kinds[N_REASONS][CULPRIT_KINDS], buckets[WAIT_BUCKETS],
		culprits[N_REASONS][N_PATHS];
	/* A local peer's port is its path's index. A remote one's is its own. */
	struct peer_figures local[N_PATHS], remote[N_REMOTE], left_out;
};

/* Nothing but numbers that add up. */
struct sums {
	uint64_t elapsed_ns, columns_ns[COLUMN_EVENTS], measured_ns[N_EVENTS], losses[LOSS_COUNT];
	uint64_t system[N_FIGURES], idle[N_FIGURES], unattributed[N_FIGURES];
	struct row_sums {
		struct figures self, departed;
		uint64_t periods, throttled_periods, throttled_us;
	} rows[N_PATHS];
};

struct random_past_step {
	struct span span;
	unsigned existed, alive; /* a bit for each path: at any time, and at the end */
	unsigned label;
	ARRAY(struct amount {
		size_t place; /* in a `struct sums`, taken as an array */
		uint64_t amount;
	})
	amounts;
};

struct random_past_sample {
	uint64_t time_ns, value;
	int path;     /* -1 for a lost one */
	int function; /* 0 for generated code, which is named later */
};

struct random_past {
	struct history *history; /* the caller's */
	uint64_t now_ns;
	ARRAY(struct random_past_step) steps;
	ARRAY(struct random_past_sample) samples;

	struct run run;
	struct schema schema;
	unsigned alive, label;
	bool census_is_due;
	size_t named; /* how many of the samples need no late name any more */
};

void random_past_release(struct random_past *truth);
DEFINE_CLEANUP_IN_PLACE(struct random_past, random_past_release)

/* At `now_ns`, with other events and cgroups than the last. */
void random_past_begin_run(struct random_past *truth);
void random_past_step(struct random_past *truth, uint64_t length_ns);
/* A step after which no sample is ahead, and none lacks its name. */
void random_past_settle(struct random_past *truth);

struct address random_past_address(bool local, int port);
int random_past_path(const char *text);
unsigned random_past_subtree(int path);
/* Where a column of `schema` is among the figures. */
int random_past_figure(const struct schema *schema, int column);
