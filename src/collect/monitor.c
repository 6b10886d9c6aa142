#include "collect/monitor.h"

#include <errno.h>

#include "collect/accounting.h"
#include "collect/lifecycle.h"
#include "collect/mark_source.h"
#include "collect/memcg.h"
#include "collect/replies.h"
#include "counts/tree_shortage.h"
#include "host/cpus.h"
#include "host/host.h"
#include "host/loader.h"

/* Fewer than the ring of changes holds, so there are as many if it has lost a move. */
#define MANY_CHANGES 256

struct monitor {
	struct snapshot_header header;
	struct cgroup_mount mount;
	struct counter_plan plan;
	struct series *series;
	struct tree *tree;
	struct lifecycle *lifecycle;
	struct accounting *accounting;
	struct replies *replies;   /* or NULL */
	struct mark_source *marks; /* likewise */
	struct memcg *memcg;	   /* or NULL */
	struct event_history histories[MAX_EVENTS];
	uint64_t started_at;
	struct error problems[N_FEATURES]; /* empty for one that works, or was not asked for */
};

static int check_host(struct cgroup_mount *mount, cpu_set_t *cpus, struct error *error)
{
	int r = host_check_privileges(error);

	if (r < 0)
		return r;
	r = host_check_btf(error);
	if (r < 0)
		return r;
	r = cgroupfs_find(mount, error);
	if (r < 0)
		return r;
	return cpus_possible(cpus, error);
}

static int start_marks(struct monitor *monitor, const cpu_set_t *cpus, struct error *error)
{
	feature_set features = monitor->plan.features;
	const struct mark_source_options options = { monitor->tree, monitor->header.losses, cpus,
						     monitor->header.subtree,
						     features & FEATURE_BIT(FEATURE_LIMIT_MARKS) };

	if (!(features & FEATURE_BIT(FEATURE_MARKS)))
		return 0;
	return mark_source_new(&options, &monitor->marks, error);
}

static int start(const struct monitor_options *options, feature_set features,
		 struct monitor **result, struct error *error)
{
	AUTO(monitor_free) struct monitor *monitor = NEW(struct monitor);
	struct snapshot_header *header = &monitor->header;
	struct tree_options tree = { .retain_ns = options->retain_ns,
				     .steps = options->steps,
				     .nameless = options->nameless };
	cpu_set_t cpus;
	int r;

	loader_init();
	if (host_check_steal_clock(&monitor->problems[FEATURE_STEAL]) < 0)
		features &= ~FEATURE_BIT(FEATURE_STEAL);
	header->schema.waits = features & FEATURE_BIT(FEATURE_WAITS);
	for (int feature = 0; feature < N_FEATURES; feature++)
		if (!(features & FEATURE_BIT(feature)))
			header->schema.absent |= feature_table[feature].columns;
	r = check_host(&monitor->mount, &cpus, error);
	if (r != 0)
		return r;
	if (options->cpus) {
		r = cpus_check_exist(options->cpus, error);
		if (r < 0)
			return r;
		cpus = *options->cpus;
	}
	r = counter_plan_make(&monitor->plan, options->events, &header->schema, &cpus, error);
	if (r < 0)
		return r;
	monitor->plan.features = features;
	header->subtree = monitor->mount.root_id != ROOT_CGROUP_ID;
	monitor->series = series_new(&options->series);
	tree.observer = series_observer(monitor->series);
	monitor->tree = tree_new(&header->schema, monitor->mount.root_id, &tree, header->losses);
	r = lifecycle_new(&monitor->mount, &cpus, monitor->tree, header->losses,
			  &monitor->lifecycle, error);
	if (r < 0)
		return r;
	r = start_marks(monitor, &cpus, error);
	if (r == 0 && features & FEATURE_BIT(FEATURE_REPLIES))
		r = replies_new(header->losses, &monitor->replies, error);
	if (r < 0)
		return r;
	r = accounting_new(&monitor->plan, &cpus, monitor->replies, header->losses,
			   &monitor->accounting, error);
	if (r < 0)
		return r;
	/* It shares nothing with the rest, so its failure needs no other attempt. */
	if (features & FEATURE_BIT(FEATURE_MEMORY) &&
	    memcg_new(&monitor->mount, monitor->tree, &header->schema.absent, &monitor->memcg,
		      &monitor->problems[FEATURE_MEMORY]) < 0)
		header->schema.absent |= MEMORY_COLUMNS;
	monitor->started_at = now_ns();
	header->started_ns = clock_ns(CLOCK_REALTIME);
	monitor_collect(monitor);
	*result = TAKE(monitor);
	return 0;
}

static feature_set wanted_features(const struct monitor_options *options)
{
	feature_set wanted = ALL_FEATURES;

	wanted &= ~(!options->waits << FEATURE_WAITS | !options->blocked << FEATURE_BLOCKED |
		    options->no_stacks << FEATURE_BLOCKED_STACKS |
		    !options->replies << FEATURE_REPLIES | !options->marks << FEATURE_MARKS);
	for (int feature = 0; feature < N_FEATURES; feature++)
		if (feature_table[feature].needs & ~wanted)
			wanted &= ~FEATURE_BIT(feature);
	return wanted;
}

/* Tries one more feature beside those that are known to work. */
static int try_feature(const struct monitor_options *options, feature_set working,
		       enum feature feature, struct error *problem)
{
	AUTO(monitor_free) struct monitor *trial = NULL;
	feature_set lacking = feature_table[feature].needs & ~working;

	if (lacking)
		return fail(problem, ENOTSUP, "not tried, as it needs %s", features_name(lacking));
	return start(options, working | FEATURE_BIT(feature), &trial, problem);
}

/* The features share their programs and shape the tree, so each attempt starts all over. */
int monitor_new(const struct monitor_options *options, struct monitor **result, struct error *error)
{
	feature_set wanted = wanted_features(options), working = 0;
	struct error problems[N_FEATURES];
	int r = start(options, wanted, result, error);

	if (r == 0)
		return 0;
	for (int feature = 0; feature < N_FEATURES; feature++)
		if (wanted & FEATURE_BIT(feature) &&
		    try_feature(options, working, feature, &problems[feature]) == 0)
			working |= FEATURE_BIT(feature);
	r = start(options, working, result, error);
	for (int feature = 0; feature < N_FEATURES && r == 0; feature++)
		if (wanted & ~working & FEATURE_BIT(feature))
			(*result)->problems[feature] = problems[feature];
	return r;
}

void monitor_free(struct monitor *monitor)
{
	if (!monitor)
		return;
	memcg_free(monitor->memcg);
	accounting_free(monitor->accounting);
	replies_free(monitor->replies);
	mark_source_free(monitor->marks);
	lifecycle_free(monitor->lifecycle);
	tree_free(monitor->tree);
	series_free(monitor->series);
	free(monitor);
}

void monitor_fds(const struct monitor *monitor, int fds[MONITOR_FDS])
{
	fds[0] = lifecycle_fd(monitor->lifecycle);
	fds[1] = accounting_fd(monitor->accounting);
	fds[2] = monitor->marks ? mark_source_fd(monitor->marks) : -1;
}

/* The system's count is measured. Its estimate is that of the parts, so it is never below them. */
static void finish_group_event(struct monitor *monitor, int index)
{
	struct event_info *event = &monitor->header.schema.events[index];
	const struct perf_event_attr *attr = &monitor->plan.list->events[index].encodings[0].attr;
	const uint64_t *idle = tree_idle(monitor->tree) + event->column;
	uint64_t *system = monitor->header.system + event->column;

	for (int column = 0; column < EVENT_COLUMNS; column++)
		if (event_column_info(column)->scaled)
			system[column] = tree_scaled(monitor->tree)[event->column + column];
	if ((event->role == ROLE_CYCLES || event->role == ROLE_INSTRUCTIONS) &&
	    !attr->exclude_user && !attr->exclude_kernel && !attr->exclude_host &&
	    !attr->exclude_guest && !pmu_is_mediated())
		scaling_check_plausible(event, system[EVENT_COUNT],
					system[EVENT_RUNNING_NS] - idle[EVENT_RUNNING_NS]);
}

static void on_move(void *context, uint32_t process, uint64_t cgroup)
{
	accounting_note_move(context, process, cgroup);
}

static int follow_changes(struct monitor *monitor)
{
	int n_changes = lifecycle_update(monitor->lifecycle, on_move, monitor->accounting);

	accounting_follow_moves(monitor->accounting);
	return n_changes;
}

static void take_charges(struct monitor *monitor, bool in_full,
			 struct group_times times[MAX_EVENTS])
{
	struct snapshot_header *header = &monitor->header;

	accounting_flush(monitor->accounting, in_full);
	if (monitor->replies)
		replies_flush(monitor->replies, in_full);
	header->elapsed_ns = now_ns() - monitor->started_at;
	header->time_ns = clock_ns(CLOCK_REALTIME);
	/* After the flush, so that every cgroup in the banks has had its record. */
	follow_changes(monitor);
	accounting_collect(monitor->accounting, monitor->tree, header->system, times);
	if (monitor->replies)
		replies_collect(monitor->replies, monitor->tree, header->system,
				accounting_slow_servers(monitor->accounting));
}

static void collect(struct monitor *monitor, bool in_full)
{
	struct snapshot_header *header = &monitor->header;
	struct schema *schema = &header->schema;
	struct group_times times[MAX_EVENTS] = {};
	enum scaling_mode modes[MAX_EVENTS] = {};
	uint64_t now;

	accounting_sweep(monitor->accounting, in_full);
	take_charges(monitor, in_full, times);
	/* Only now that the ring has room again, so that nothing more goes to the reserve. */
	if (accounting_close_reserve(monitor->accounting))
		take_charges(monitor, in_full, times);
	if (monitor->marks)
		mark_source_update(monitor->marks);
	if (monitor->memcg)
		memcg_collect(monitor->memcg, header->time_ns, in_full);
	tree_blame_shortages(monitor->tree);
	host_name(header->host, sizeof(header->host));
	now = now_ns();
	for (int i = 0; i < schema->n_events; i++) {
		int group = schema->events[i].group;

		if (group != NO_GROUP)
			modes[i] = scaling_observe(&schema->events[i], &monitor->histories[i],
						   times[group].enabled_ns, times[group].running_ns,
						   now);
	}
	tree_settle(monitor->tree, modes, now);
	for (int i = 0; i < schema->n_events; i++)
		if (schema->events[i].group != NO_GROUP)
			finish_group_event(monitor, i);
}

void monitor_collect(struct monitor *monitor)
{
	collect(monitor, true);
}

void monitor_collect_last(struct monitor *monitor)
{
	if (monitor->marks)
		mark_source_stop(monitor->marks);
	collect(monitor, true);
}

void monitor_tick(struct monitor *monitor)
{
	collect(monitor, false);
}

void monitor_on_edge(struct monitor *monitor, int fd)
{
	if (fd == accounting_fd(monitor->accounting) || follow_changes(monitor) >= MANY_CHANGES)
		monitor_tick(monitor);
	else if (fd != lifecycle_fd(monitor->lifecycle))
		mark_source_update(monitor->marks);
}

struct snapshot *monitor_snapshot(struct monitor *monitor)
{
	monitor_collect(monitor);
	return tree_snapshot(monitor->tree, &monitor->header);
}

mark_list monitor_take_marks(struct monitor *monitor)
{
	return monitor->marks ? mark_source_take(monitor->marks) : (mark_list){};
}

unsigned monitor_mark_kinds(const struct monitor *monitor)
{
	if (!(monitor->plan.features & FEATURE_BIT(FEATURE_MARKS)))
		return 0;
	if (!(monitor->plan.features & FEATURE_BIT(FEATURE_LIMIT_MARKS)))
		return ALL_MARK_KINDS & ~(1U << MARK_LIMIT_CHANGE);
	return ALL_MARK_KINDS;
}

struct tree *monitor_tree(struct monitor *monitor)
{
	return monitor->tree;
}

const struct snapshot_header *monitor_header(const struct monitor *monitor)
{
	return &monitor->header;
}

uint64_t monitor_started_at(const struct monitor *monitor)
{
	return monitor->started_at;
}

struct series_capture *monitor_capture(struct monitor *monitor)
{
	return series_capture(monitor->series);
}

const char *monitor_mount(const struct monitor *monitor)
{
	return monitor->mount.path;
}

const char *monitor_problem(const struct monitor *monitor)
{
	return accounting_problem(monitor->accounting);
}

const char *monitor_feature_problem(const struct monitor *monitor, enum feature feature)
{
	return *monitor->problems[feature].text ? monitor->problems[feature].text : NULL;
}

bool monitor_pause_hooks(struct monitor *monitor, struct pause_hooks *hooks)
{
	*hooks = accounting_pause_hooks(monitor->accounting);
	return monitor->plan.features & FEATURE_BIT(FEATURE_BLOCKED_STACKS);
}

uint64_t monitor_cpu_starts(const struct monitor *monitor)
{
	return accounting_cpu_starts(monitor->accounting);
}
