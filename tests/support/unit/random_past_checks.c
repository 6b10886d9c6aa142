#include "random_past_checks.h"

#include "analysis/timeline.h"
#include "cgroup/left_out.h"
#include "client/snapshot_json.h"

#define assert_same(a, b) assert_memory_equal(&(a), &(b), sizeof(a))

static void assert_grew_outward(struct span asked, struct span ends)
{
	assert_in_range(ends.from_ns, 1, asked.from_ns);
	assert_in_range(ends.to_ns, asked.to_ns, INT64_MAX);
}

/* No step may lie across an end. */
static void add_up(const struct random_past *truth, struct span ends, struct sums *sums)
{
	*sums = (struct sums){};
	FOR_EACH(step, truth->steps) {
		if (!spans_overlap(step->span, ends))
			continue;
		assert_grew_outward(step->span, ends);
		FOR_EACH(each, step->amounts)
			((uint64_t *)sums)[each->place] += each->amount;
	}
}

static void check_gaps(const struct random_past *truth, struct span ends, const struct gaps *gaps)
{
	uint64_t reached_ns = ends.from_ns;
	span_list expected = {};

	FOR_EACH(step, truth->steps) {
		if (!spans_overlap(step->span, ends))
			continue;
		if (step->span.from_ns > reached_ns)
			PUSH(expected, ((struct span){ reached_ns, step->span.from_ns }));
		reached_ns = step->span.to_ns;
	}
	if (reached_ns < ends.to_ns)
		PUSH(expected, ((struct span){ reached_ns, ends.to_ns }));
	assert_int_equal(gaps->spans.count, expected.count);
	for (size_t i = 0; i < expected.count; i++)
		assert_span_equal(gaps->spans.items[i], expected.items[i]);
	assert_int_equal(gaps->doubled_ns, 0);
	free(expected.items);
}

static void read_usage(const struct schema *schema, const uint64_t *usage, uint64_t *figures)
{
	for (int column = 0; column < schema->width; column++)
		figures[random_past_figure(schema, column)] = usage[column];
}

static void read_culprits(const struct waits *waits, enum reason reason, struct figures *figures)
{
	struct culprit ranked[MAX_RANKED];
	int count = waits_rank(waits, reason, ranked);

	for (const struct culprit *culprit = ranked; culprit < ranked + count; culprit++) {
		assert_false(culprit->descendants);
		if (!culprit->path || is_left_out(culprit->path->text))
			figures->kinds[reason][culprit->kind] += culprit->wait_ns;
		else
			figures->culprits[reason][random_past_path(culprit->path->text)] +=
				culprit->wait_ns;
	}
}

static void read_peer(const struct peer *peer, struct figures *figures)
{
	int port = peer->address.port;
	const struct address expected = random_past_address(peer->path, port);

	assert_false(peer->descendants);
	if (peer->path && is_left_out(peer->path->text)) {
		assert_true(address_is_none(&peer->address));
		figures->left_out = peer->figures;
		return;
	}
	assert_int_equal(address_compare(&peer->address, &expected), 0);
	assert_true(peer->path ? port == random_past_path(peer->path->text) : port < N_REMOTE);
	*(peer->path ? &figures->local[port] : &figures->remote[port]) = peer->figures;
}

static struct figures read_figures(const struct schema *schema, const uint64_t *usage,
				   const struct waits *waits)
{
	const peer_list peers = waits ? waits->peers : (peer_list){};
	struct figures figures = {};

	assert_culprits_add_up(waits, usage);
	read_usage(schema, usage, figures.usage);
	for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		figures.buckets[bucket] = waits_amount(waits, FIRST_BUCKET_KEY + bucket);
	for (enum reason reason = 0; reason < N_REASONS; reason++)
		read_culprits(waits, reason, &figures);
	FOR_EACH(peer, peers)
		read_peer(peer, &figures);
	return figures;
}

/* As an export of these paths has the culprits and the peers. It names its ancestors' limits. */
static void fold_others(struct figures *figures, unsigned paths)
{
	for (int path = 0; path < N_PATHS; path++) {
		if (paths >> path & 1)
			continue;
		for (enum reason reason = 0; reason < N_REASONS; reason++) {
			if (reason_table[reason].is_limit && random_past_subtree(path) & paths)
				continue;
			figures->kinds[reason][CULPRIT_CGROUP] += figures->culprits[reason][path];
			figures->culprits[reason][path] = 0;
		}
		peer_figures_add(&figures->left_out, &figures->local[path]);
		figures->local[path] = (struct peer_figures){};
	}
}

/* What a client makes of the daemon's reply must give that same reply. */
static void check_json(const struct snapshot *snapshot)
{
	AUTO_FREE char *text = written(json_write, snapshot), *again = NULL;
	AUTO_SNAPSHOT *copy = NULL;
	struct error error;

	assert_int_equal(json_read(text, strlen(text), &copy, &error), 0);
	assert_sums(copy);
	again = written(json_write, copy);
	assert_string_equal(strstr(again, "\"cgroups\":"), strstr(text, "\"cgroups\":"));
}

static void check_events(const struct schema *schema, const struct sums *expected)
{
	for (int i = 0; i < N_EVENTS; i++) {
		int index = schema_find(schema, random_past_events[i].name);
		struct event_info event =
			index == NO_EVENT ? random_past_events[i] : schema->events[index];
		uint64_t measured_ns = expected->measured_ns[i];

		assert_int_equal(event.measured_ns, measured_ns);
		assert_int_equal(event.measured, measured_ns != 0);
		assert_int_equal(event.status == EVENT_PARTLY_COUNTED,
				 measured_ns && measured_ns < expected->elapsed_ns);
	}
}

static void check_header(const struct random_past *truth, const struct snapshot_header *header,
			 const struct sums *expected)
{
	struct sums got = {};

	assert_int_equal(header->elapsed_ns, expected->elapsed_ns);
	assert_same(header->measured_ns, expected->columns_ns);
	assert_same(header->losses, expected->losses);
	read_usage(&header->schema, header->system, got.system);
	read_usage(&header->schema, header->idle, got.idle);
	read_usage(&header->schema, header->unattributed, got.unattributed);
	assert_same(got.system, expected->system);
	assert_same(got.idle, expected->idle);
	assert_same(got.unattributed, expected->unattributed);
	check_events(&header->schema, expected);
	check_gaps(truth, ends_of(header), header->gaps);
}

struct span check_snapshot(const struct random_past *truth, struct past *past, struct span asked,
			   unsigned paths)
{
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, asked);
	const struct schema *schema = &snapshot->header.schema;
	struct span ends = ends_of(&snapshot->header);
	struct sums expected;

	assert_grew_outward(asked, ends);
	add_up(truth, ends, &expected);
	check_header(truth, &snapshot->header, &expected);
	if (paths == ALL_PATHS) {
		assert_sums(snapshot);
		check_json(snapshot);
	}
	for (int path = 0; path < N_PATHS; path++) {
		const struct snapshot_row *row = row_find(snapshot, random_past_paths[path]);
		struct row_sums got = {};

		if (row)
			got = (struct row_sums){
				read_figures(schema, row->self, row->waits),
				read_figures(schema, row->departed, row->departed_waits),
				readings_get(row->readings, COLUMN_PERIODS),
				readings_get(row->readings, COLUMN_THROTTLED_PERIODS),
				readings_get(row->readings, COLUMN_THROTTLED_US)
			};
		fold_others(&expected.rows[path].self, paths);
		fold_others(&expected.rows[path].departed, paths);
		if (paths >> path & 1)
			assert_same(got, expected.rows[path]);
		else if (expected.elapsed_ns)
			assert_null(row);
	}
	return ends;
}

struct selector *random_past_selector(int path)
{
	struct selector *selector = selector_new(random_past_paths[path], NULL);
	struct error error;

	offer_text(selector, random_past_paths[path]);
	assert_int_equal(selector_decide(selector, &error), 0);
	return selector;
}

static struct figures total_of(const struct sums *sums, unsigned paths)
{
	const int width = sizeof(struct figures) / sizeof(uint64_t);
	struct figures total = {};

	for (int path = 0; path < N_PATHS; path++) {
		if (!(paths >> path & 1))
			continue;
		usage_add((uint64_t *)&total, (const uint64_t *)&sums->rows[path].self, width);
		usage_add((uint64_t *)&total, (const uint64_t *)&sums->rows[path].departed, width);
	}
	return total;
}

struct span check_timeline(const struct random_past *truth, struct past *past, struct span asked,
			   int path, unsigned held, uint64_t step_ns)
{
	AUTO(selector_free) struct selector *selector = random_past_selector(path);
	AUTO(timeline_free) struct timeline *timeline = NULL;
	unsigned paths = random_past_subtree(path);
	uint64_t elapsed_ns = 0, reached_ns = 0;
	struct sums expected;
	struct error error;

	assert_int_equal(timeline_make(past, &(struct window){ asked.from_ns, asked.to_ns },
				       selector, step_ns, &timeline, &error),
			 0);
	FOR_EACH(step, timeline->steps) {
		struct figures got =
			read_figures(&timeline->header.schema, step->total, step->waits);
		struct figures total;

		add_up(truth, step->span, &expected);
		total = total_of(&expected, paths);
		fold_others(&total, held);
		assert_same(got, total);
		assert_int_equal(step->elapsed_ns, expected.elapsed_ns);
		assert_true(step->span.from_ns >= reached_ns);
		reached_ns = step->span.to_ns;
		elapsed_ns += step->elapsed_ns;
	}
	assert_grew_outward(asked, ends_of(&timeline->header));
	add_up(truth, ends_of(&timeline->header), &expected);
	check_header(truth, &timeline->header, &expected);
	assert_int_equal(elapsed_ns, expected.elapsed_ns);
	return ends_of(&timeline->header);
}

struct sample_sums {
	uint64_t counts[N_PATHS][N_FUNCTIONS], values[N_PATHS][N_FUNCTIONS], lost;
};

static struct sample_sums read_samples(const struct profile *profile)
{
	struct sample_sums sums = { .lost = profile->lost };

	FOR_EACH(sum, profile->sums->all) {
		int path = random_past_path(samples_task(profile->sums, sum->task).cgroup);
		const char *name =
			profile_frame(profile, profile_stack(profile, sum).frames[0]).function;
		int function;

		assert_non_null(name);
		function = (int)strtol(name, NULL, 10);
		if (!function)
			assert_string_equal(after_prefix(name, LATE_PREFIX),
					    random_past_paths[path]);
		sums.counts[path][function] += sum->count;
		sums.values[path][function] += sum->value;
	}
	return sums;
}

struct span check_profile(const struct random_past *truth, struct past *past, struct span asked,
			  int path)
{
	AUTO(selector_free) struct selector *selector = random_past_selector(path);
	AUTO(profile_free) struct profile *profile = profile_of(past, asked, selector);
	struct sample_sums got = read_samples(profile), expected = {};
	unsigned paths = random_past_subtree(path);

	assert_grew_outward(asked, profile->span);
	check_gaps(truth, profile->span, profile->gaps);
	FOR_EACH(sample, truth->samples) {
		if (sample->time_ns < profile->span.from_ns ||
		    sample->time_ns >= profile->span.to_ns)
			continue;
		if (sample->path < 0) {
			expected.lost++;
		} else if (paths >> sample->path & 1) {
			expected.counts[sample->path][sample->function]++;
			expected.values[sample->path][sample->function] += sample->value;
		}
	}
	assert_same(got, expected);
	return profile->span;
}

/* Where the finer steps before a window have expired, the coarser one that it begins in is all that
 * tells who was there. */
static unsigned existed_around(const struct random_past *truth, uint64_t time_ns)
{
	uint64_t coarsest_ns = block_kinds[BLOCK_COUNTS].step_ns[LAST_TIER];
	unsigned paths = 0;

	FOR_EACH(step, truth->steps)
		if (step->span.from_ns / coarsest_ns == time_ns / coarsest_ns)
			paths |= step->existed;
	return paths;
}

void check_names(const struct random_past *truth, struct past *past, struct span asked,
		 unsigned paths)
{
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, asked);
	struct span ends = ends_of(&snapshot->header);
	bool is_recent = ends.from_ns + tiers[0].keep_ns / 2 > truth->now_ns;
	unsigned existed = 0, unsure = is_recent ? 0 : existed_around(truth, ends.from_ns);
	int chosen = 1 + (int)random_below(N_PATHS - 1);
	AUTO(selector_free)
	struct selector *selector = selector_in(past, asked, random_past_paths[chosen]);
	struct random_past_step last = {};

	FOR_EACH(step, truth->steps) {
		if (spans_overlap(step->span, ends)) {
			existed |= step->existed & paths;
			last = *step;
		}
	}
	for (int path = 1; path < N_PATHS; path++) {
		const struct snapshot_row *row = row_find(snapshot, random_past_paths[path]);

		if (path == chosen)
			assert_int_equal(
				selector && streq(selector_path(selector), random_past_paths[path]),
				row != NULL);
		if (!(existed >> path & 1)) {
			assert_true(!row || unsure >> path & 1);
			continue;
		}
		assert_non_null(row);
		if (!(unsure >> path & 1) || last.alive >> path & 1)
			assert_int_equal(row->removed, !(last.alive >> path & 1));
		/* A block has one set of labels for a path, which may be from after the window. */
		if (path == RELABELLED)
			assert_in_range(
				strtoul(labels_get(path_labels(row->path), LABEL_UNIT), NULL, 10),
				last.label, truth->label);
	}
}
