#include "collect/mark_source.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "base/random.h"
#include "collect/limit_changes.h"
#include "collect/programs.h"
#include "collect/restarts.h"
#include "counts/tree_memory.h"
#include "host/loader.h"
#include "marks.skel.h"

#define NAME_WAIT_NS (10 * SECOND)
#define MAX_WAITING 8192
#define RECORDS_PER_UPDATE 4096
#define TALLY_INTERVAL_NS (SECOND / 4)
/* Just under two ticks. */
#define SWEEP_INTERVAL_NS (900 * MILLISECOND)
#define CGROUPS_PER_SWEEP 256
/* The limits that a cgroup gets within this time are its first. */
#define FIRST_LIMITS_NS (2 * SECOND)

/* A record, or with `repeats` that many more like it. It is kept only as far as the record goes. */
struct report {
	size_t size; /* of the record */
	uint64_t read_at;
	uint64_t repeats, last_ns;
	bool other_names; /* some of the repeats are of processes with other names */
	struct mark_record record;
};

typedef ARRAY(struct report *) report_list;

struct limit_sweep {
	uint64_t ran_at, began_at;
	/* The cgroups up to this serial number have been read since they got their first limits. */
	uint64_t settled;
	/* The newest that an earlier sweep saw, and when that ended. */
	uint64_t candidate, candidate_at;
};

struct mark_source {
	struct mark_source_options options;
	struct marks_bpf *bpf;
	struct ring_buffer *records;
	struct restarts restarts;
	struct programs *programs;
	struct limit_sweep sweep;
	report_list waiting; /* for their cgroups' paths or names, oldest first */
	report_list storms;  /* the last record that was sent of each */
	mark_list found;     /* with monotonic times */
	mark_list marks;
	uint64_t now, epoch_ns; /* the second is the wall clock's lead */
	uint64_t tallied_at, lost_in_kernel;
	int n_read;
	bool stopping; /* so nothing can wait */
};

static struct report *copy_report(const struct report *report)
{
	return xmemdup(report, offsetof(struct report, record) + report->size);
}

static void release_reports(report_list *list)
{
	FOR_EACH(report, *list)
		free(*report);
	free(list->items);
	*list = (report_list){};
}

static void publish(struct mark_source *source)
{
	FOR_EACH(mark, source->found) {
		mark->first_ns += source->epoch_ns;
		mark->last_ns += source->epoch_ns;
		source->options.losses[LOSS_MARK_FOLDED] += marks_add(&source->marks, mark);
	}
	source->found.count = 0;
}

static struct mark *add_mark(struct mark_source *source, enum mark_kind kind, struct path *cgroup,
			     const struct mark_record *record)
{
	return PUSH(source->found, ((struct mark){ .kind = kind,
						   .first_ns = record->time_ns,
						   .last_ns = record->time_ns,
						   .count = 1,
						   .cgroup = path_ref(cgroup),
						   .pid = record->pid,
						   .process = text_valid(record->process) }));
}

static void add_kill(struct mark_source *source, struct path *cgroup,
		     const struct mark_record *record)
{
	static const char *const limits[OOM_UNKNOWN + 1] = {
		[OOM_CPUSET] = "cpuset.mems", [OOM_MEMPOLICY] = "mempolicy",
		[OOM_CGROUP] = "memory.max",  [OOM_CGROUP_V1] = "memory.limit_in_bytes",
		[OOM_UNKNOWN] = "unknown",
	};
	struct mark *mark = add_mark(source, MARK_OOM_KILL, cgroup, record);
	enum oom_cause cause = MIN(record->oom.cause, OOM_UNKNOWN);

	mark->limit = limits[cause] ? xstrdup(limits[cause]) : NULL;
	if (cause == OOM_CGROUP)
		mark->limit_cgroup =
			path_ref(tree_find_path(source->options.tree, record->oom.cgroup));
	if (cause == OOM_CGROUP || cause == OOM_CGROUP_V1)
		mark->after = limit_text_of_pages(record->oom.pages);
}

/* SIGKILL is how cgprofd ends its own helpers. */
static void add_signal(struct mark_source *source, struct path *cgroup,
		       const struct mark_record *record)
{
	int signal = (int)record->end.status;

	if (signal != SIGKILL || !after_prefix(record->process, "cgprofd-"))
		add_mark(source, MARK_FATAL_SIGNAL, cgroup, record)->signal = signal;
}

/* The rest of a storm are taken to be new if the last that was sent was. Nothing is known of first
 * runs that were only counted. */
static void add_program(struct mark_source *source, struct path *cgroup,
			const struct report *report)
{
	const struct mark_record *record = &report->record;
	bool is_new;

	if (report->repeats)
		is_new = record->program.replaced &&
			 programs_was_new(source->programs, cgroup, record);
	else
		is_new = programs_note(source->programs, cgroup, record,
				       record->time_ns + source->epoch_ns);
	if (is_new)
		add_mark(source, MARK_NEW_PROGRAM, cgroup, record)->file =
			text_valid(record->program.path);
	else
		source->options.losses[LOSS_MARK_DROPPED] += report->repeats;
}

static void make_marks(struct mark_source *source, struct path *cgroup, const struct report *report)
{
	const struct mark_record *record = &report->record;

	if (record->kind == RECORD_OOM_KILL)
		add_kill(source, cgroup, record);
	else if (record->kind == RECORD_SIGNAL)
		add_signal(source, cgroup, record);
	else if (record->kind == RECORD_EMPTIED)
		restarts_note_end(&source->restarts, cgroup, record, &source->found);
	else if (record->kind != RECORD_POPULATED)
		add_program(source, cgroup, report);
	else if (!report->repeats)
		restarts_note_start(&source->restarts, cgroup, record,
				    source->stopping ? record->time_ns : source->now);
	for (size_t i = 0; report->repeats && i < source->found.count; i++) {
		struct mark *mark = &source->found.items[i];

		mark->count = report->repeats;
		mark->last_ns = MAX(report->last_ns, record->time_ns);
		if (report->other_names) {
			free(TAKE(mark->process));
			free(TAKE(mark->file));
			mark->pid = 0;
		}
	}
	publish(source);
}

static bool is_death(const struct mark_record *record)
{
	return record->kind == RECORD_OOM_KILL || record->kind == RECORD_SIGNAL;
}

/* A cgroup may be newer than the tree, and a container's name, by which its earlier self is found,
 * comes later still. */
static bool must_wait(const struct mark_source *source, const struct path *cgroup,
		      const struct report *report)
{
	if (source->stopping)
		return false;
	if (!cgroup)
		return report->read_at == source->now;
	return !is_death(&report->record) && service_lacks_name(cgroup) &&
	       source->now - report->read_at < NAME_WAIT_NS;
}

/* Returns false if it has to wait. */
static bool handle(struct mark_source *source, const struct report *kept)
{
	struct path *cgroup = tree_find_path(source->options.tree, kept->record.cgroup);
	struct report report = {};

	if (must_wait(source, cgroup, kept))
		return false;
	memcpy(&report, kept, offsetof(struct report, record) + kept->size);
	if (cgroup)
		make_marks(source, cgroup, &report);
	else if (!source->options.subtree)
		source->options.losses[LOSS_MARK_DROPPED] += report.repeats ?: 1;
	return true;
}

static void receive(struct mark_source *source, const struct report *report)
{
	if (handle(source, report))
		return;
	if (source->waiting.count < MAX_WAITING || is_death(&report->record))
		PUSH(source->waiting, copy_report(report));
	else
		source->options.losses[LOSS_MARK_DROPPED] += report->repeats ?: 1;
}

static void retry_waiting(struct mark_source *source)
{
	size_t kept = 0;

	FOR_EACH(report, source->waiting) {
		if (handle(source, *report))
			free(*report);
		else
			source->waiting.items[kept++] = *report;
	}
	source->waiting.count = kept;
	if (!kept)
		release_reports(&source->waiting);
}

static int on_record(void *context, void *data, size_t size)
{
	struct mark_source *source = context;
	struct report report = { MIN(size, sizeof(report.record)), source->now };

	memcpy(&report.record, data, report.size);
	if (report.record.storm)
		PUSH(source->storms, copy_report(&report));
	receive(source, &report);
	return ++source->n_read < RECORDS_PER_UPDATE ? 0 : -EAGAIN;
}

/* Reports what a tally has beyond the records that were sent. */
static void end_storm(struct mark_source *source, const struct storm_tally *tally)
{
	uint64_t count = tally->word & TALLY_COUNT_MASK, tag = tally->word - count;
	uint32_t sent = records_before_storm(KIND_OF_TAG(tag));

	if (count < sent)
		return;
	FOR_EACH(storm, source->storms) {
		AUTO_FREE struct report *report = NULL;

		if (!*storm || (*storm)->record.storm != tag)
			continue;
		report = TAKE(*storm);
		report->read_at = source->now;
		report->repeats = count - sent;
		report->last_ns = tally->last_ns;
		report->other_names = !tally->name;
		if (report->repeats)
			receive(source, report);
		return;
	}
	source->options.losses[LOSS_MARK_DROPPED] += count - sent;
}

/* The tallies are cleared first, so that the ring has the records of all that they counted. It may
 * also have those of a storm that the next call ends. */
static void read_with_tallies(struct mark_source *source)
{
	AUTO_FREE ARRAY(struct storm_tally) taken = {};
	size_t kept = 0;

	for (size_t i = 0; i < LENGTH(source->bpf->bss->tallies); i++) {
		struct storm_tally *tally = &source->bpf->bss->tallies[i];

		if (__atomic_load_n(&tally->word, __ATOMIC_RELAXED)) {
			uint64_t word = __atomic_exchange_n(&tally->word, 0, __ATOMIC_SEQ_CST);

			PUSH(taken, ((struct storm_tally){ word, tally->last_ns, tally->name }));
		}
	}
	ring_buffer__consume(source->records);
	FOR_EACH(tally, taken)
		end_storm(source, tally);
	FOR_EACH(storm, source->storms) {
		if (*storm && (*storm)->read_at == source->now)
			source->storms.items[kept++] = *storm;
		else
			free(*storm);
	}
	source->storms.count = kept;
	source->tallied_at = source->now;
}

static void add_limit_changes(struct mark_source *source, const struct limit_change *change)
{
	struct path *cgroup = tree_find_path(source->options.tree, change->cgroup);

	if (!cgroup)
		return;
	if (change->before.max_pages != change->after.max_pages)
		tree_refresh_memory(source->options.tree, change->cgroup);
	limit_changes_list(change, change->serial > source->sweep.settled, &source->found);
	FOR_EACH(mark, source->found) {
		mark->cgroup = path_ref(cgroup);
		mark->first_ns = mark->last_ns = source->now;
	}
	publish(source);
}

static void end_sweep(struct limit_sweep *sweep, uint64_t newest, uint64_t now)
{
	if (sweep->began_at >= sweep->candidate_at + FIRST_LIMITS_NS) {
		sweep->settled = sweep->candidate;
		sweep->candidate = newest;
		sweep->candidate_at = now;
	}
	sweep->began_at = 0;
}

static void sweep_limits(struct mark_source *source, __u64 n_cgroups)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &n_cgroups, .ctx_size_in = sizeof(n_cgroups));
	const struct marks_bpf__bss *results = source->bpf->bss;
	int program = bpf_program__fd(source->bpf->progs.sweep_limits);
	struct limit_sweep *sweep = &source->sweep;

	sweep->ran_at = source->now;
	sweep->began_at = sweep->began_at ?: source->now;
	while (n_cgroups && bpf_prog_test_run_opts(program, &run) == 0) {
		for (uint32_t i = 0; i < results->n_changes; i++)
			add_limit_changes(source, &results->changes[i]);
		/* A limit that could not be stored will look new when it is. */
		if (results->n_unstored)
			sweep->settled = sweep->candidate = 0;
		source->options.losses[LOSS_MARK_DROPPED] += results->n_unstored;
		n_cgroups = results->swept ? 0 : run.retval;
		if (results->swept)
			end_sweep(sweep, results->newest_serial, source->now);
	}
}

static void read_clocks(struct mark_source *source)
{
	source->now = now_ns();
	source->epoch_ns = clock_ns(CLOCK_REALTIME) - source->now;
}

void mark_source_update(struct mark_source *source)
{
	uint64_t lost = source->bpf->bss->lost;

	read_clocks(source);
	source->n_read = 0;
	retry_waiting(source);
	if (!source->stopping && source->now - source->tallied_at < TALLY_INTERVAL_NS) {
		ring_buffer__consume(source->records);
	} else {
		read_with_tallies(source);
		restarts_settle(&source->restarts, source->now, &source->found);
		publish(source);
	}
	if (source->options.limits && source->now - source->sweep.ran_at >= SWEEP_INTERVAL_NS)
		sweep_limits(source, CGROUPS_PER_SWEEP);
	source->options.losses[LOSS_MARK_DROPPED] +=
		lost - source->lost_in_kernel + source->restarts.forgotten;
	source->lost_in_kernel = lost;
	source->restarts.forgotten = 0;
}

void mark_source_stop(struct mark_source *source)
{
	source->stopping = true;
}

static int list_running_programs(struct mark_source *source)
{
	AUTO_CLOSE int fd = task_iterator_open(source->bpf->progs.list_programs, 0);
	struct report report = { RECORD_SIZE(program.root), source->now };
	ssize_t got = fd;

	while (fd >= 0 && (got = task_iterator_read(fd, &report.record, report.size)) > 0)
		receive(source, &report);
	return (int)got;
}

/* Whatever exists already has had its first limits. */
static void read_first_limits(struct mark_source *source)
{
	struct limit_sweep *sweep = &source->sweep;

	for (int i = 0; i < MAX_CGROUPS && !source->bpf->bss->swept; i += CGROUPS_PER_SWEEP)
		sweep_limits(source, CGROUPS_PER_SWEEP);
	if (source->bpf->bss->swept)
		sweep->settled = sweep->candidate = source->bpf->bss->newest_serial;
}

static int load(struct mark_source *source)
{
	struct marks_bpf *bpf = marks_bpf__open();
	int r;

	if (!bpf)
		return -errno;
	source->bpf = bpf;
	bpf->rodata->seed = random_number();
	bpf->rodata->unlimited_pages = LONG_MAX / getpagesize();
	bpf->bss->counted = loader_mask(source->options.cpus);
	bpf_program__set_autoload(bpf->progs.sweep_limits, source->options.limits);
	bpf_program__set_autoload(bpf->progs.forget_limits, source->options.limits);
	bpf_program__set_autoattach(bpf->progs.list_programs, false);
	r = marks_bpf__load(bpf);
	if (r < 0)
		return r;
	source->records = ring_buffer__new(mark_source_fd(source), on_record, source, NULL);
	return source->records ? marks_bpf__attach(bpf) : -errno;
}

int mark_source_new(const struct mark_source_options *options, struct mark_source **result,
		    struct error *error)
{
	AUTO(mark_source_free) struct mark_source *source = NEW(struct mark_source);
	int r;

	source->options = *options;
	source->programs = programs_new(options->tree);
	r = load(source);
	read_clocks(source);
	if (r == 0)
		r = list_running_programs(source);
	if (r < 0)
		return loader_fail(error, -r, options->limits ? "changes of limits" : "marks");
	if (options->limits)
		read_first_limits(source);
	*result = TAKE(source);
	return 0;
}

void mark_source_free(struct mark_source *source)
{
	if (!source)
		return;
	ring_buffer__free(source->records);
	marks_bpf__destroy(source->bpf);
	restarts_release(&source->restarts);
	programs_free(source->programs);
	release_reports(&source->waiting);
	release_reports(&source->storms);
	mark_list_release(&source->found);
	mark_list_release(&source->marks);
	free(source);
}

int mark_source_fd(const struct mark_source *source)
{
	return bpf_map__fd(source->bpf->maps.records);
}

mark_list mark_source_take(struct mark_source *source)
{
	mark_list taken = source->marks;

	source->marks = (mark_list){};
	return taken;
}
