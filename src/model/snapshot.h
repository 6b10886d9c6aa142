/* The state of all counts at one moment. It never changes once made, and every output reads it. */
#pragma once

#include "model/delays.h"
#include "model/schema.h"

#define NO_ROW (-1)

/* What the kernel's cpu controller reports for a cgroup that has a cpu.max. */
struct quota {
	uint64_t quota_us, period_us; /* all zeros if none is known */
	uint64_t periods, throttled_periods, throttled_us;
};

/* What the cgroups that had a path before, and are no longer listed, left to it. */
struct legacy {
	struct delays *delays;
	uint64_t usage[]; /* self, then total */
};

struct snapshot_row {
	uint64_t id, parent_id; /* the root's parent is 0 */
	struct name *path;
	int parent; /* an earlier row, or NO_ROW if the parent is not in the snapshot */
	int depth;  /* the root's is 0 */
	bool removed;
	bool shares_path; /* with another row */
	bool hidden;	  /* from the metrics, where it counts in its parent */
	uint64_t *self, *departed, *total;
	struct delays *delays; /* of self */
	struct legacy *legacy; /* on one row of a path at most */
	struct quota quota;
};

/* The daemon's own cost. */
struct daemon_figures {
	uint64_t start_time_ns; /* since the epoch; 0 if the rest is unknown */
	uint64_t cpu_ns, resident_bytes, scrapes, scrape_ns;
};

struct snapshot_header {
	struct schema schema;
	uint64_t time_ns;    /* since the epoch */
	uint64_t started_ns; /* the same, for the moment at which counting began */
	uint64_t elapsed_ns;
	uint64_t system[MAX_WIDTH], idle[MAX_WIDTH], unattributed[MAX_WIDTH];
	uint64_t losses[LOSS_COUNT];
	char profiling[256]; /* why stacks are not being sampled; empty if they are */
	struct daemon_figures daemon;
	bool subtree;  /* a cgroup namespace hides all but a subtree */
	bool filtered; /* rows were left out, so they need not add up */
};

struct snapshot {
	struct snapshot_header header;
	int references;
	int n_rows, capacity;
	struct snapshot_row *rows; /* parents come before their children */
	uint64_t *usages;
};

/* An empty snapshot with room for `capacity` rows. */
struct snapshot *snapshot_new(const struct snapshot_header *header, int capacity);
struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_unref)

/* Appends a row whose usages are zero. */
struct snapshot_row *snapshot_add(struct snapshot *snapshot, uint64_t id, struct name *path,
				  int parent);
/* Roughly the memory that keeping the snapshot takes. */
size_t snapshot_size(const struct snapshot *snapshot);

static inline size_t legacy_size(int width)
{
	return sizeof(struct legacy) + sizeof(uint64_t) * 2 * width;
}

struct legacy *legacy_copy(const struct legacy *legacy, int width);
void legacy_free(struct legacy *legacy);

/* Finds rows by id. */
struct row_index;
struct row_index *row_index_new(const struct snapshot *snapshot);
void row_index_free(struct row_index *index);
DEFINE_CLEANUP(struct row_index *, row_index_free)
int row_index_find(const struct row_index *index, uint64_t id);
