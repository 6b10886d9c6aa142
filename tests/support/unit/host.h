/* A made-up host: a tree, and the system's counters, which are kept apart from it. */
#pragma once

#include "counts/blockers.h"
#include "counts/series.h"
#include "counts/views.h"
#include "made_quota.h"
#include "output/counts/stream.h"
#include "unit.h"

#define ROOT 1
#define RETAIN (10 * SECOND)
#define AUTO_SNAPSHOT AUTO(snapshot_unref) struct snapshot
#define AUTO_HOST AUTO(host_free) struct host

/* With HARDWARE the host has them all; otherwise only the first two. */
enum host_event {
	FAULTS,
	UNSUPPORTED,
	CYCLES,
	INSTRUCTIONS
};
enum host_kind {
	SOFTWARE,
	HARDWARE
};

struct host {
	struct snapshot_header header;
	struct series *series;
	struct tree *tree;
	enum scaling_mode mode; /* SCALING_SHARED counts hardware events half of the time */
	uint64_t now;
};

struct host_options {
	uint64_t retain_ns;
	int max_cgroups;
	const struct series_policy *policy; /* NULL hides nothing */
	bool names;			    /* its tree has intervals, and lists who needs a name */
};

/* `options` may be NULL. */
struct host *host_new(enum host_kind kind, const struct host_options *options);
void host_free(struct host *host);
DEFINE_CLEANUP(struct host *, host_free)

void host_add(struct host *host, uint64_t id, uint64_t parent, const char *name);
/* One stretch on a CPU: a switch, a fault every 10 ns, 3 cycles and 6 instructions each ns. */
void host_run(struct host *host, uint64_t owner, uint64_t ns);
void host_wait(struct host *host, uint64_t victim, enum culprit_kind kind, uint64_t culprit,
	       uint64_t ns);
void host_block(struct host *host, uint64_t victim, enum reason reason, enum culprit_kind kind,
		uint64_t culprit, uint64_t ns);
/* One reply, from the cgroup `other`. If that is 0, the peer is remote, and blocks the victim. */
void host_ask(struct host *host, uint64_t victim, const char *address, uint64_t other, uint64_t ns);
/* Any of the three above, for any reason. There are more addresses than a cgroup can list. */
void host_lose_somehow(struct host *host, uint64_t victim, uint64_t culprit, uint64_t ns);
/* Lets time pass, and returns a snapshot whose sums have been checked. */
struct snapshot *host_snapshot(struct host *host, uint64_t after_ns);

/* The series of the latest snapshot. */
struct snapshot *host_series(struct host *host, struct snapshot *snapshot);

/* That the culprits of each reason add up to its column. */
void assert_culprits_add_up(const struct waits *waits, const uint64_t *usage);
/* The sum of all peers. */
struct peer_figures peers_total(const struct waits *waits);
void assert_sums(const struct snapshot *snapshot);
/* The last row at `path`, or NULL. */
const struct snapshot_row *row_find(const struct snapshot *snapshot, const char *path);
/* The same for a row that must exist. */
const struct snapshot_row *row_at(const struct snapshot *snapshot, const char *path);
/* All the pieces of a format, for the caller to free. */
char *written(stream_writer *writer, const struct snapshot *snapshot);

/* A busy host with names that each format has to escape. */
#define HOSTILE_NAME "a\"b\\c\nd,e\r\033[2J\xff"
#define HOSTILE_PATH "/a\"b\\c\nd,e\r\033[2J" REPLACEMENT "ff"
struct snapshot *hostile_snapshot(enum scaling_mode mode);
/* /api is blocked in many ways, some of them by /db. */
struct snapshot *blocked_snapshot(void);
/* One that takes several pieces in every format. Its cgroups are /c2 and up. */
#define LARGE_ROWS 2000
struct snapshot *large_snapshot(void);
