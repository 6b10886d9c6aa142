/* The state of all counts at one moment. It never changes once made, so any thread may read and
 * release it. */
#pragma once

#include "base/gaps.h"
#include "counts/host_use.h"
#include "counts/readings.h"
#include "counts/schema.h"
#include "counts/waits.h"

#define NO_ROW (-1)
#define ANY_DEPTH INT32_MAX
#define HOST_SIZE 256

struct snapshot_row {
	uint64_t id, parent_id; /* the root's parent is 0 */
	struct path *path;
	int parent; /* an earlier row, or NO_ROW if the parent is not in the snapshot */
	int depth;  /* the root's is 0 */
	bool removed;
	bool shares_path;    /* with another row */
	uint64_t removed_at; /* on the clock of the header's `taken_at` */
	uint64_t *self, *total;
	const uint64_t *departed;	      /* no_usage until snapshot_departed() is called */
	struct waits *waits, *departed_waits; /* of self, and of departed */
	struct waits *total_waits;	      /* only after view_total_waits() */
	const struct readings *readings;
	/* Only from a ledger: the sparse columns that have series, which are 0 while new. */
	column_set sparse_in_self, sparse_in_total;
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
	uint64_t taken_at; /* monotonic; 0 in a snapshot that was read from JSON */
	uint64_t system[MAX_WIDTH], idle[MAX_WIDTH], unattributed[MAX_WIDTH];
	uint64_t losses[LOSS_COUNT];
	uint64_t samples; /* taken since the start, with the lost; only in the daemon's own */
	uint64_t blocked_samples; /* the same for blocked, waiting and sleeping threads */
	char host[HOST_SIZE];	  /* empty if it was not recorded */
	char profiling[256];	  /* why stacks are not being sampled; empty if they are */
	char recording[256];	  /* why the history is not being written; empty if all is well */
	struct daemon_figures daemon;
	struct host_use host_use;
	/* Only a window of the past has these. It lasts from `started_ns` to `time_ns`. */
	struct gaps *gaps;		     /* of which a snapshot holds a reference */
	uint64_t measured_ns[COLUMN_EVENTS]; /* for how much of `elapsed_ns` each column was on */
	bool subtree;			     /* a cgroup namespace hides all but a subtree */
	bool filtered;			     /* rows were left out, so they need not add up */
	bool total_waits;		     /* the rows have them */
	bool window; /* the figures cover `elapsed_ns` alone, not all since `started_ns` */
};

struct snapshot {
	struct snapshot_header header;
	atomic_uint references;
	int n_rows, capacity;
	struct snapshot_row *rows; /* parents come before their children */
	uint64_t *usages;
	/* Only from a ledger: the series of culprits and peers, in place of the rows' waits. */
	struct victims *victims;
};

/* An empty snapshot with room for `capacity` rows. */
struct snapshot *snapshot_new(const struct snapshot_header *header, int capacity);
/* The same, in the memory of `spent` if nobody else holds that. Takes over `spent`, or NULL. */
struct snapshot *snapshot_renew(struct snapshot *spent, const struct snapshot_header *header,
				int capacity);
struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_unref)

/* Appends a row whose usages are zero. */
struct snapshot_row *snapshot_add(struct snapshot *snapshot, uint64_t id, struct path *path,
				  int parent);
/* The row's `departed`, to be written to. Few rows have any, so they get the memory only then. */
uint64_t *snapshot_departed(const struct snapshot *snapshot, struct snapshot_row *row);
/* The first row with this path, or NO_ROW. It searches row by row. */
int snapshot_find(const struct snapshot *snapshot, const struct path *path);
/* Works out every row's total, which must be zero so far. */
void snapshot_add_up(struct snapshot *snapshot);
/* Makes the header that of the window since `before`. */
void snapshot_header_subtract(struct snapshot_header *header, const struct snapshot_header *before);
/* Roughly the memory that keeping the snapshot takes. */
size_t snapshot_size(const struct snapshot *snapshot);
