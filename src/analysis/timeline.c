#include "analysis/timeline.h"

#include <errno.h>

#include "analysis/binning.h"
#include "history/past_marks.h"

#define USUAL_STEPS 60
/* For the culprits of one step, and for the paths of all. */
#define BIN_MEMORY (8 << 20)
#define PATHS_MEMORY (32 << 20)
#define HOST_MEMORY (32 << 20)

struct builder {
	struct timeline *timeline;
	struct cgroup_table culprits;
	ARRAY(struct path *) paths; /* by the ids in `culprits` */
	size_t host_memory;
};

static void builder_release(struct builder *builder)
{
	FOR_EACH(path, builder->paths)
		path_unref(*path);
	free(builder->paths.items);
	cgroup_table_release(&builder->culprits);
	timeline_free(builder->timeline);
}
DEFINE_CLEANUP_IN_PLACE(struct builder, builder_release)

/* What to add to a time so that round local times are round numbers. It is never negative. */
static uint64_t zone_at(uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / SECOND);
	struct tm local = {};

	localtime_r(&seconds, &local);
	return (uint64_t)local.tm_gmtoff * SECOND + 2 * DAY;
}

static struct path *lend_path(void *context, uint32_t id)
{
	struct builder *builder = context;

	for (uint32_t next; (next = builder->paths.count) <= id;) {
		const struct path *parent =
			next ? builder->paths.items[cgroup_table_parent(&builder->culprits, next)]
			     : NULL;

		PUSH(builder->paths, cgroup_table_path(&builder->culprits, next, parent));
	}
	/* The cgroup may have got its name since an earlier step. */
	cgroup_table_amend(&builder->culprits, id, builder->paths.items[id]);
	return builder->paths.items[id];
}

/* An event that begins within the window adds columns, which the earlier steps need too. */
static void widen_totals(struct timeline *timeline, int width)
{
	int old = timeline->header.schema.width;

	if (width == old)
		return;
	FOR_EACH(step, timeline->steps) {
		step->total = xrealloc(step->total, width, sizeof(uint64_t));
		memset(step->total + old, 0, (width - old) * sizeof(uint64_t));
	}
	timeline->header.schema.width = width;
}

static void add_step(struct builder *builder, struct binning *binning,
		     const struct snapshot_header *bin)
{
	const struct schema *schema = &bin->schema;
	struct timeline_step step = {
		{ bin->started_ns, bin->time_ns },
		bin->elapsed_ns,
		xmemdup(binning_total(binning), schema->width * sizeof(uint64_t)),
		waits_of_list(binning_culprits(binning), binning_peers(binning), lend_path,
			      builder),
		.stalled_ns = losses_stalled_ns(bin),
		.host_busy_ns = losses_busy_ns(bin),
		.host_unattributed_ns = bin->unattributed[COLUMN_CPU_NS],
	};

	for (enum column column = 0; column < COLUMN_EVENTS; column++)
		if (!bin->measured_ns[column] && column != COLUMN_CPU_NS)
			step.absent |= COLUMN_BIT(column);
	for (int i = 0; i < schema->n_events; i++)
		step.measured |= (uint32_t)(schema->events[i].measured_ns != 0) << i;
	readings_keep(&step.readings, binning->readings);
	if (builder->timeline->of_host) {
		step.host_use = xmemdup(&bin->host_use, host_use_size(&bin->host_use));
		builder->host_memory += host_use_size(&bin->host_use);
	}
	widen_totals(builder->timeline, schema->width);
	PUSH(builder->timeline->steps, step);
}

/* Stored steps are round in UTC. In a zone where the longest are not round, those of a minute
 * are, since no zone differs from UTC by a part of a minute. */
static uint64_t stored_step_for(uint64_t step_ns, uint64_t zone_ns)
{
	uint64_t longest_ns = block_kinds[BLOCK_COUNTS].step_ns[LAST_TIER];

	return zone_ns % longest_ns && step_ns % MINUTE == 0 ? MINUTE : step_ns;
}

static int make(struct past *past, const struct window *window, const struct selector *selector,
		bool of_host, uint64_t step_ns, struct timeline **result, struct error *error)
{
	struct span recorded = past_recorded(past, window_span(window));
	AUTO(builder_release) struct builder builder = { NEW(struct timeline) };
	struct timeline *timeline = builder.timeline;
	AUTO(binning_release)
	struct binning binning = { selector,
				   .cgroups = &builder.culprits,
				   .bin_memory = BIN_MEMORY,
				   .most_culprits = MAX_CULPRITS,
				   .flat = true,
				   .with_readings = true,
				   .offset_ns = zone_at(recorded.to_ns) };

	cgroup_table_init(&builder.culprits);
	timeline->of_host = of_host;
	timeline->cgroup = xstrdup(selector ? selector_path(selector) : "/");
	if (selector && !streq(selector_name(selector), timeline->cgroup))
		timeline->name = xstrdup(selector_name(selector));
	timeline->step_ns = binning.bin_ns =
		step_ns ?: binning_round_length(recorded.to_ns - recorded.from_ns, USUAL_STEPS);
	binning_begin(&binning, past, window, stored_step_for(binning.bin_ns, binning.offset_ns));
	for (const struct snapshot_header *bin; (bin = binning_next(&binning));) {
		if (timeline->steps.count >= MAX_TIMELINE_STEPS ||
		    cgroup_table_memory(&builder.culprits) > PATHS_MEMORY)
			return fail(error, EINVAL,
				    "a timeline has at most %d steps; choose a longer step or a "
				    "shorter window",
				    MAX_TIMELINE_STEPS);
		if (builder.host_memory > HOST_MEMORY)
			return fail(error, EINVAL,
				    "so many disks do not fit in so many steps; choose a longer "
				    "step or a shorter window");
		add_step(&builder, &binning, bin);
	}
	timeline->header = binning_finish(&binning)->header;
	gaps_ref(timeline->header.gaps);
	timeline->marks = past_marks(
		past, (struct span){ timeline->header.started_ns, timeline->header.time_ns },
		selector);
	*result = TAKE(builder.timeline);
	return 0;
}

int timeline_make(struct past *past, const struct window *window, const struct selector *selector,
		  uint64_t step_ns, struct timeline **result, struct error *error)
{
	return make(past, window, selector, false, step_ns, result, error);
}

static int fail_for_disk(const struct host_use *use, const char *typed, struct error *error)
{
	AUTO_BUFFER struct buffer text = {};

	if (!host_use_has(use, HOST_DISKS_MEASURED_NS))
		return fail(error, ENOENT,
			    "the host's disks were not recorded in this window: no daemon ran, it "
			    "was older, or it could not read them, which 'cgprofd check' tells");
	text_add_printable(&text, typed);
	buffer_puts(&text, "' in this window (a partition counts for its disk)");
	for (int i = 0; i < use->n_disks; i++) {
		buffer_puts(&text, i ? ", " : "; choose one of ");
		text_add_printable(&text, use->disks[i].name);
	}
	return fail(error, ENOENT, "no request was recorded for the disk '%s", buffer_text(&text));
}

static int keep_one_disk(struct timeline *timeline, const char *typed, struct error *error)
{
	const struct host_use *whole = &timeline->header.host_use;
	const char *name = after_prefix(typed, "/dev/") ?: typed;
	AUTO_FREE char *volume = xprintf(MAPPER_PREFIX "%s", name);

	if (host_use_find(whole, name) < 0)
		name = volume;
	if (host_use_find(whole, name) < 0)
		return fail_for_disk(whole, typed, error);
	timeline->disk = xstrdup(name);
	FOR_EACH(step, timeline->steps) {
		struct host_use *use = step->host_use;
		int place = host_use_find(use, name);

		use->n_disks = place >= 0;
		if (place > 0)
			use->disks[0] = use->disks[place];
	}
	return 0;
}

int timeline_make_of_host(struct past *past, const struct window *window, const char *disk,
			  uint64_t step_ns, struct timeline **result, struct error *error)
{
	AUTO(timeline_free) struct timeline *timeline = NULL;
	int r = make(past, window, NULL, true, step_ns, &timeline, error);

	if (r == 0 && disk)
		r = keep_one_disk(timeline, disk, error);
	if (r == 0)
		*result = TAKE(timeline);
	return r;
}
