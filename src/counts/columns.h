/* Every figure that cgprofd keeps for a cgroup is a column, and is described once, in the table
 * below. JSON, CSV, the metrics, the history, top and the page all work from that table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A row's first word is its rule over the tree:
 *
 * ADDS_UP      The figure is charged to the cgroup that caused it, and a cgroup's total is the sum
 *              of its own and its descendants'. Over time it is a sum too. These columns make up a
 *              usage (schema.h), which every cgroup has.
 * FROM_KERNEL  The kernel gives the figure for a cgroup as a whole, so it is never added to the
 *              parent's. These columns make up the readings (readings.h), which take memory only
 *              in the cgroups that have some.
 *
 * Then come the constant, the name, and any fields of struct column_info. In JSON, the name "a.b"
 * is the member b of an object a; the rows of one object stand together. A name is stored in the
 * history, so it never changes. New rows go last, which keeps the order of CSV. */
/* clang-format off */
#define FOR_ALL_COLUMNS(ADDS_UP, FROM_KERNEL) \
	ADDS_UP(COLUMN_CPU_NS, "cpu_ns", UNIT_NANOSECONDS, "CPU time", \
		.metric = "cpu_seconds", .own_metric = true, .csv = CSV_EARLY, \
		.title = "TIME", .timeline_title = "CPU%", .page = { "CPUs", "in use" }) \
	ADDS_UP(COLUMN_SWITCHES, "switches", UNIT_COUNT, "Context switches", \
		.metric = "switches", .csv = CSV_EARLY, .title = "SWITCHES", .minor = true) \
	ADDS_UP(COLUMN_WAIT_NS, "wait_ns", UNIT_NANOSECONDS, "Time spent waiting for a CPU", \
		.metric = "wait_seconds", .own_metric = true, .csv = CSV_EARLY, \
		.needs_waits = true, .title = "WAIT", .timeline_title = "WAIT%", \
		.page = { "Waiting", "threads that want a CPU and have none" }) \
	ADDS_UP(COLUMN_THROTTLED_NS, "throttled_ns", UNIT_NANOSECONDS, "Waiting due to a CPU quota", \
		.metric = "throttled_seconds", .csv = CSV_EARLY, .needs_waits = true, \
		.page = { "Throttled", "the part of the waiting that a quota caused" }) \
	ADDS_UP(COLUMN_VOLUNTARY, "voluntary_switches", UNIT_COUNT, "Switches to sleep", \
		.metric = "voluntary_switches", .csv = CSV_EARLY, .needs_waits = true) \
	ADDS_UP(COLUMN_INVOLUNTARY, "involuntary_switches", UNIT_COUNT, "Preemptions", \
		.metric = "involuntary_switches", .csv = CSV_EARLY, .needs_waits = true) \
	ADDS_UP(COLUMN_BLOCKED_DISK_NS, "blocked_ns.disk", UNIT_NANOSECONDS, \
		"Time blocked on a disk", .family = { "reason", "Blocked time" }, \
		.metric = "blocked_seconds", .sparse = true, .needs_waits = true) \
	ADDS_UP(COLUMN_BLOCKED_MEMORY_NS, "blocked_ns.memory", UNIT_NANOSECONDS, \
		"Time blocked for lack of memory", \
		.metric = "blocked_seconds", .sparse = true, .needs_waits = true) \
	ADDS_UP(COLUMN_BLOCKED_LOCK_NS, "blocked_ns.lock", UNIT_NANOSECONDS, \
		"Time blocked on a lock", \
		.metric = "blocked_seconds", .sparse = true, .needs_waits = true) \
	ADDS_UP(COLUMN_BLOCKED_PEER_NS, "blocked_ns.peer", UNIT_NANOSECONDS, \
		"Time blocked on the other end of a connection or pipe", \
		.metric = "blocked_seconds", .sparse = true, .needs_waits = true) \
	ADDS_UP(COLUMN_BLOCKED_STOPPED_NS, "blocked_ns.stopped", UNIT_NANOSECONDS, \
		"Time frozen or stopped", \
		.metric = "blocked_seconds", .sparse = true, .needs_waits = true) \
	ADDS_UP(COLUMN_BLOCKED_OTHER_NS, "blocked_ns.other", UNIT_NANOSECONDS, \
		"Time in any other uninterruptible sleep", \
		.metric = "blocked_seconds", .sparse = true, .needs_waits = true) \
	ADDS_UP(COLUMN_REPLIES, "replies", UNIT_COUNT, "Replies given on TCP connections", \
		.metric = "replies", .own_metric = true, .sparse = true) \
	ADDS_UP(COLUMN_REPLY_NS, "reply_ns", UNIT_NANOSECONDS, \
		"Time from a request to the first byte of its reply", \
		.metric = "reply_seconds", .own_metric = true, .sparse = true) \
	ADDS_UP(COLUMN_STOLEN_NS, "stolen_ns", UNIT_NANOSECONDS, \
		"The part of the CPU time that a hypervisor took", \
		.metric = "stolen_seconds", .sparse = true) \
	ADDS_UP(COLUMN_READ_BYTES, "read_bytes", UNIT_BYTES, "Bytes read from disks", \
		.metric = "read_bytes", .own_metric = true, .sparse = true, \
		.page = { "Read", "from disks" }) \
	ADDS_UP(COLUMN_WRITTEN_BYTES, "written_bytes", UNIT_BYTES, "Bytes written to disks", \
		.metric = "written_bytes", .own_metric = true, .sparse = true, \
		.page = { "Written", "to disks" }) \
	ADDS_UP(COLUMN_READS, "reads", UNIT_COUNT, "Requests that read from a disk", \
		.metric = "reads", .own_metric = true, .sparse = true) \
	ADDS_UP(COLUMN_WRITES, "writes", UNIT_COUNT, "Requests that wrote to a disk", \
		.metric = "writes", .own_metric = true, .sparse = true) \
	ADDS_UP(COLUMN_IO_NS, "io_ns", UNIT_NANOSECONDS, \
		"The time that those reads and writes took", \
		.metric = "io_seconds", .own_metric = true, .sparse = true) \
	FROM_KERNEL(COLUMN_QUOTA_US, "cpu_max.quota_us", UNIT_MICROSECONDS, \
		"The CPU time that is allowed in a period", .over_time = TIME_LAST, .csv = CSV_NONE) \
	FROM_KERNEL(COLUMN_PERIOD_US, "cpu_max.period_us", UNIT_MICROSECONDS, \
		"The length of a quota's period", .over_time = TIME_LAST, .csv = CSV_NONE) \
	FROM_KERNEL(COLUMN_PERIODS, "cpu_max.periods", UNIT_COUNT, \
		"A quota's periods", .csv = CSV_NONE) \
	FROM_KERNEL(COLUMN_THROTTLED_PERIODS, "cpu_max.throttled_periods", UNIT_COUNT, \
		"The periods in which a quota ran out", .csv = CSV_NONE) \
	FROM_KERNEL(COLUMN_THROTTLED_US, "cpu_max.throttled_us", UNIT_MICROSECONDS, \
		"The time for which a quota had run out", .csv = CSV_NONE) \
	FROM_KERNEL(COLUMN_MEMORY_BYTES, "memory.bytes", UNIT_BYTES, \
		"Memory in use", .over_time = TIME_LAST, .metric = "memory_bytes") \
	FROM_KERNEL(COLUMN_PEAK_BYTES, "memory.peak_bytes", UNIT_BYTES, \
		"The most memory that was in use", .over_time = TIME_MOST, \
		.metric = "memory_peak_bytes") \
	FROM_KERNEL(COLUMN_LIMIT_BYTES, "memory.limit_bytes", UNIT_BYTES, \
		"The nearest limit on memory", .over_time = TIME_LAST, \
		.metric = "memory_limit_bytes") \
	FROM_KERNEL(COLUMN_ANON_BYTES, "memory.anon_bytes", UNIT_BYTES, \
		"Anonymous memory", .over_time = TIME_LAST, .metric = "memory_anon_bytes") \
	FROM_KERNEL(COLUMN_CACHE_BYTES, "memory.cache_bytes", UNIT_BYTES, \
		"Memory that caches files", .over_time = TIME_LAST, .metric = "memory_cache_bytes") \
	FROM_KERNEL(COLUMN_SWAP_BYTES, "memory.swap_bytes", UNIT_BYTES, \
		"Swap in use", .over_time = TIME_LAST, .metric = "memory_swap_bytes") \
	FROM_KERNEL(COLUMN_REFAULTS, "memory.refaults", UNIT_COUNT, \
		"Evicted pages that were read again", .metric = "memory_refaults")
/* clang-format on */

/* An event's columns, from its first. Only an event in a group has more than the count. */
enum event_column {
	EVENT_COUNT,
	EVENT_ESTIMATE,
	EVENT_ENABLED_NS,
	EVENT_RUNNING_NS,
	EVENT_COLUMNS,
};

#define COLUMN_CONSTANT(constant, ...) constant,
#define COLUMN_SKIPPED(...)

/* The columns that add up come first, so that their constants are also their places in a usage.
 * The columns of an event follow, and then those from the kernel. */
/* clang-format off */
enum column {
	FOR_ALL_COLUMNS(COLUMN_CONSTANT, COLUMN_SKIPPED)
	COLUMN_EVENTS,
	COLUMN_EVENTS_LAST = COLUMN_EVENTS + EVENT_COLUMNS - 1,
	FOR_ALL_COLUMNS(COLUMN_SKIPPED, COLUMN_CONSTANT)
	N_COLUMNS,
};
/* clang-format on */

#define COLUMN_READINGS (COLUMN_EVENTS_LAST + 1)
#define NO_COLUMN (-1)

/* A bit for each column. */
typedef uint64_t column_set;
#define COLUMN_BIT(column) (UINT64_C(1) << (column))
#define BLOCKED_COLUMNS \
	(COLUMN_BIT(COLUMN_BLOCKED_OTHER_NS + 1) - COLUMN_BIT(COLUMN_BLOCKED_DISK_NS))
#define REPLY_COLUMNS (COLUMN_BIT(COLUMN_REPLIES) | COLUMN_BIT(COLUMN_REPLY_NS))
#define IO_COLUMNS (COLUMN_BIT(COLUMN_IO_NS + 1) - COLUMN_BIT(COLUMN_READ_BYTES))
#define MEMORY_COLUMNS (COLUMN_BIT(COLUMN_REFAULTS + 1) - COLUMN_BIT(COLUMN_MEMORY_BYTES))
_Static_assert(N_COLUMNS < 64, "a column_set needs more bits");

enum column_unit {
	UNIT_COUNT,
	UNIT_NANOSECONDS,
	UNIT_MICROSECONDS,
	UNIT_BYTES,
};

/* How the figures of consecutive steps make that of a window. The history stores these numbers. */
enum time_rule {
	TIME_SUM,
	TIME_LAST,
	TIME_MOST,
};

/* Likewise stored. */
enum tree_rule {
	TREE_ADDS_UP,
	TREE_FROM_KERNEL,
};

enum csv_place {
	CSV_LATE,  /* after all other fields, so that a new column moves none */
	CSV_EARLY, /* before the events */
	CSV_NONE,
};

struct column_info {
	const char *name;
	enum column_unit unit;
	const char *help;
	enum time_rule over_time;
	enum tree_rule over_tree;
	bool needs_waits;   /* it is absent unless waits are timed */
	const char *metric; /* NULL if the metrics leave it out */
	bool own_metric;    /* it has a second family, without descendants */
	bool sparse;	    /* a cgroup has a series of it only once its figure is above 0 */
	/* Columns "a.b" that add up and have the same metric are one family, in which a label has
	 * the value b. The first of them names that label, and describes the family. */
	struct {
		const char *label, *help;
	} family;
	/* Each view shows the columns that have a title for it. */
	const char *title; /* in top and in the table of --dump, where it is also the sort key */
	bool minor;	   /* there it follows the events, so a narrow terminal drops it first */
	/* The timeline's table and the page show a rate: a time as a share of the time that passed,
	 * and any other sum for each second. */
	const char *timeline_title;
	struct {
		const char *title, *meaning; /* of that rate */
	} page;
	enum csv_place csv;
	int index;	/* an enum column; or, with `of_events`, an enum event_column */
	bool of_events; /* each event has one */
	bool scaled; /* it comes from scaling an event, and the system's figure is that of the parts
		      */
	const char *csv_suffix; /* after an event's name; NULL if CSV leaves it out */
};

extern const struct column_info column_table[N_COLUMNS];

/* The nanoseconds in a column's unit, or 0 if that is no time. */
static inline uint64_t column_unit_ns(enum column column)
{
	enum column_unit unit = column_table[column].unit;

	return unit == UNIT_MICROSECONDS ? 1000 : unit == UNIT_NANOSECONDS;
}

/* The "lock" of "blocked_ns.lock". */
static inline const char *column_member(enum column column)
{
	const char *name = column_table[column].name, *dot = strchr(name, '.');

	return dot ? dot + 1 : name;
}

static inline const struct column_info *event_column_info(enum event_column column)
{
	return &column_table[COLUMN_EVENTS + column];
}
