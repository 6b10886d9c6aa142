#include "random_past.h"

#include "made_samples.h"

/* These and the paths after them are never used. */
#define FIRST_IDLE 9
#define UPTIME HOUR
#define LATEST_SAMPLE_NS (3 * SECOND)

const char *const random_past_paths[N_PATHS] = {
	"/",	     "/a",	"/a/x",		"/a/x/deep",	      "/a/y",
	"/ab",	     "/ab/x",	(HOSTILE_PATH), (HOSTILE_PATH "/ x"), "/idle",
	"/idle/too", "/a/idle",
};

const struct event_info random_past_events[N_EVENTS] = {
	{ "page-faults", .group = NO_GROUP },
	{ "cycles", .role = ROLE_CYCLES, .group = 1 },
	{ "instructions", .role = ROLE_INSTRUCTIONS, .group = 1 },
	{ "migrations", .group = NO_GROUP },
};

void random_past_release(struct random_past *truth)
{
	FOR_EACH(step, truth->steps)
		free(step->amounts.items);
	free(truth->steps.items);
	free(truth->samples.items);
}

int random_past_path(const char *text)
{
	int path = 0;

	while (path < N_PATHS - 1 && !streq(text, random_past_paths[path]))
		path++;
	assert_string_equal(text, random_past_paths[path]);
	return path;
}

struct address random_past_address(bool local, int port)
{
	return local ? address_make("\x7f\0\0\1", IPV4_SIZE, port)
		     : address_make("a remote address", 16, port);
}

unsigned random_past_subtree(int path)
{
	unsigned paths = 0;

	for (int other = 0; other < N_PATHS; other++)
		paths |= (unsigned)path_is_within(random_past_paths[other], random_past_paths[path])
			 << other;
	return paths;
}

int random_past_figure(const struct schema *schema, int column)
{
	const struct event_info *event = schema->events;
	int known = 0;

	if (column < COLUMN_EVENTS)
		return column;
	while (event + 1 < schema->events + schema->n_events && event[1].column <= column)
		event++;
	while (known < N_EVENTS - 1 && !streq(event->name, random_past_events[known].name))
		known++;
	assert_string_equal(event->name, random_past_events[known].name);
	return COLUMN_EVENTS + known * EVENT_COLUMNS + column - event->column;
}

/* Removes a cgroup with its descendants, or makes it with its ancestors. */
static void make_or_remove(struct random_past *truth)
{
	int path = 1 + (int)random_below(N_PATHS - 1);

	if (truth->alive >> path & 1) {
		truth->alive &= ~random_past_subtree(path);
		return;
	}
	for (int above = 0; above < N_PATHS; above++)
		truth->alive |= (random_past_subtree(above) >> path & 1) << above;
}

static void choose_events(struct schema *schema)
{
	uint64_t first = random_below(N_EVENTS);

	*schema = (struct schema){ .waits = random_below(4) };
	schema->absent = random_below(4) ? 0 : COLUMN_BIT(COLUMN_SWITCHES);
	schema->absent |= random_below(4) ? 0 : BLOCKED_COLUMNS;
	schema->absent |= random_below(4) ? 0 : REPLY_COLUMNS;
	for (int i = 0; i < N_EVENTS; i++) {
		struct event_info event = random_past_events[(first + i) % N_EVENTS];

		event.per = NO_EVENT;
		event.measured = random_below(6);
		event.status = event.measured ? EVENT_COUNTED : EVENT_NOT_SUPPORTED;
		if (random_below(4))
			schema->events[schema->n_events++] = event;
	}
	schema_layout(schema);
}

void random_past_begin_run(struct random_past *truth)
{
	uint64_t booted_ns = truth->run.booted_ns ?: truth->now_ns - UPTIME;

	truth->run = (struct run){ truth->now_ns, booted_ns, booted_ns, truth->now_ns };
	truth->alive = truth->alive ?: ALL_PATHS;
	make_or_remove(truth);
	choose_events(&truth->schema);
	truth->census_is_due = true;
	history_begin_run(truth->history, &truth->run);
	history_begin_sampling(truth->history, &(struct sampling){}, truth->now_ns);
}

/* One step, as it is written down in both ways. */
struct entry {
	struct random_past *truth;
	struct step *step;
	struct sums sums;
	unsigned existed;
};

static uint32_t id_of(const struct entry *entry, int index)
{
	AUTO(path_unref) struct path *path = path_new(random_past_paths[index]);
	char unit[16];

	snprintf(unit, sizeof(unit), "%u", entry->truth->label);
	if (index == RELABELLED && entry->truth->label)
		path_relabel(path, (const char *[LABEL_COUNT]){ [LABEL_UNIT] = unit });
	return cgroup_table_add(&entry->step->cgroups, path);
}

static void charge(struct entry *entry, int column, uint64_t amount, uint64_t *usage,
		   uint64_t *figures)
{
	int figure = random_past_figure(&entry->truth->schema, column);

	usage[column] += amount;
	entry->step->header.system[column] += amount;
	figures[figure] += amount;
	entry->sums.system[figure] += amount;
}

static void use(struct entry *entry, uint64_t *usage, uint64_t *figures)
{
	const column_set blamed = COLUMN_BIT(COLUMN_WAIT_NS) | BLOCKED_COLUMNS;
	const struct schema *schema = &entry->truth->schema;

	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (schema_columns(schema) & ~blamed & COLUMN_BIT(column) &&
		    (column == COLUMN_CPU_NS || random_below(4)))
			charge(entry, column, random_below(SECOND), usage, figures);
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++)
		for (int i = 0;
		     event->measured && i < (event->group == NO_GROUP ? 1 : EVENT_COLUMNS); i++)
			charge(entry, event->column + i, random_below(SECOND), usage, figures);
}

static void blame(struct entry *entry, struct tally *tally, struct figures *figures,
		  enum reason reason, enum culprit_kind kind, uint64_t ns)
{
	int culprit = (int)random_below(N_PATHS);

	charge(entry, reason_table[reason].column, ns, tally->usage, figures->usage);
	if (kind == CULPRIT_CGROUP) {
		step_add_wait(entry->step, tally, cgroup_key(reason, id_of(entry, culprit), false),
			      ns);
		figures->culprits[reason][culprit] += ns;
	} else {
		step_add_wait(entry->step, tally, reason_key(reason, kind), ns);
		figures->kinds[reason][kind] += ns;
	}
}

static void lose_once(struct entry *entry, struct tally *tally, struct figures *figures,
		      enum reason reason)
{
	uint32_t kind = random_below(2) ? CULPRIT_CGROUP : random_below(CULPRIT_KINDS);
	uint32_t bucket = random_below(WAIT_BUCKETS);

	blame(entry, tally, figures, reason, kind, 1 + random_below(SECOND));
	if (reason != REASON_CPU)
		return;
	step_add_wait(entry->step, tally, FIRST_BUCKET_KEY + bucket, 1);
	figures->buckets[bucket]++;
}

static void ask_once(struct entry *entry, struct tally *tally, struct figures *figures, bool blocks)
{
	bool local = random_below(2);
	int port = (int)random_below(local ? N_PATHS : N_REMOTE);
	struct peer peer = { random_past_address(local, port),
			     .cgroup = local ? id_of(entry, port) + 1 : 0,
			     .figures = { 1 + random_below(9), random_below(SECOND) } };

	if (blocks && !local) {
		peer.figures.blocked_ns = 1 + random_below(SECOND);
		blame(entry, tally, figures, REASON_PEER, CULPRIT_ADDRESS, peer.figures.blocked_ns);
	}
	step_add_peer(entry->step, tally, &peer, MAX_PEERS);
	peer_figures_add(local ? &figures->local[port] : &figures->remote[port], &peer.figures);
}

static void keep_busy(struct entry *entry, int path)
{
	struct row_sums *row = &entry->sums.rows[path];
	column_set measured = schema_columns(&entry->truth->schema);
	bool departed = !random_below(8);
	struct figures *figures = departed ? &row->departed : &row->self;
	struct tally *tally = step_tally(entry->step, id_of(entry, path), departed);

	use(entry, tally->usage, figures->usage);
	for (uint64_t n = entry->truth->schema.waits ? random_below(4) : 0; n; n--)
		lose_once(entry, tally, figures, REASON_CPU);
	for (uint64_t n = measured & BLOCKED_COLUMNS ? random_below(4) : 0; n; n--)
		lose_once(entry, tally, figures, 1 + random_below(N_REASONS - 1));
	for (uint64_t n = measured & REPLY_COLUMNS ? random_below(3) : 0; n; n--)
		ask_once(entry, tally, figures, measured & BLOCKED_COLUMNS);
	if (random_below(4))
		return;
	row->periods = random_below(10);
	row->throttled_periods = random_below(10);
	row->throttled_us = random_below(1000);
	readings_add(
		&step_row(entry->step, id_of(entry, path))->readings,
		MADE_QUOTA(50000, 100000, row->periods, row->throttled_periods, row->throttled_us));
}

static void fill_rows(struct entry *entry)
{
	struct random_past *truth = entry->truth;
	unsigned before = truth->alive, listed = truth->census_is_due ? before : 0;

	if (!random_below(6))
		make_or_remove(truth);
	entry->existed = before | truth->alive;
	listed |= before ^ truth->alive;
	if (truth->alive >> RELABELLED & 1 && !random_below(8)) {
		truth->label++;
		listed |= 1U << RELABELLED;
	}
	for (int path = 0; path < N_PATHS; path++) {
		if (path < FIRST_IDLE && entry->existed >> path & 1 && !random_below(3))
			keep_busy(entry, path);
		if (listed >> path & 1)
			step_row(entry->step, id_of(entry, path))->removed =
				!(truth->alive >> path & 1);
	}
}

static void fill_header(struct entry *entry, struct span span)
{
	struct snapshot_header *header = &entry->step->header;
	const struct schema *schema = &header->schema;
	uint64_t loss = random_below(LOSS_COUNT);

	header->started_ns = span.from_ns;
	header->time_ns = span.to_ns;
	entry->sums.elapsed_ns = header->elapsed_ns = span.to_ns - span.from_ns + random_below(999);
	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (schema_has_column(schema, &column_table[column]))
			entry->sums.columns_ns[column] = header->elapsed_ns;
	entry->sums.losses[loss] = header->losses[loss] = random_below(3);
	for (int i = 0; i < N_EVENTS; i++) {
		int event = schema_find(schema, random_past_events[i].name);

		if (event != NO_EVENT && schema->events[event].measured)
			entry->sums.measured_ns[i] = header->elapsed_ns;
	}
	use(entry, header->idle, entry->sums.idle);
	use(entry, header->unattributed, entry->sums.unattributed);
}

/* One process serves all cgroups, so only the address tells whose a late name is. */
static void name_earlier_samples(struct random_past *truth, struct samples *set)
{
	for (; truth->named < truth->samples.count; truth->named++) {
		const struct random_past_sample *sample = &truth->samples.items[truth->named];
		AUTO_FREE char *name = NULL;

		if (sample->path < 0 || sample->function)
			continue;
		name = xprintf(LATE_PREFIX "%s", random_past_paths[sample->path]);
		PUSH(set->names, ((struct late_name){ 7, truth->named + 1,
						      sample->time_ns - truth->run.offset_ns,
						      stacks_add_text(&set->stacks, name) }));
	}
}

static void take_sample(struct random_past *truth, struct samples *set, uint64_t time_ns)
{
	struct random_past_sample sample = { time_ns - time_ns % MILLISECOND,
					     1 + random_below(1000) };
	struct frame frame = { NULL, JIT_OTHER, "", truth->samples.count + 1, 7 };
	struct sample *added;
	char name[16];

	sample.path = (int)random_below(FIRST_IDLE + 1) - 1;
	sample.function = (int)random_below(N_FUNCTIONS);
	PUSH(truth->samples, sample);
	time_ns = sample.time_ns - truth->run.offset_ns;
	if (sample.path < 0) {
		PUSH(set->lost, ((struct sample_loss){ time_ns, 1 }));
		return;
	}
	snprintf(name, sizeof(name), "%d", sample.function);
	if (sample.function)
		frame = (struct frame){ name, "file" };
	added = add_sample(set,
			   &(struct task_labels){ random_past_paths[sample.path], "comm", 1, 1, 1 },
			   (const struct frame *[]){ &frame, NULL });
	added->time_ns = time_ns;
	added->value = sample.value;
}

/* Some are late, and some are of the step that is about to begin. */
static void take_samples(struct random_past *truth, struct samples *set, struct span span)
{
	uint64_t late_ns = random_below(LATEST_SAMPLE_NS);

	if (random_below(2))
		take_sample(truth, set, MAX(span.from_ns - late_ns, truth->run.started_ns));
	if (random_below(2))
		take_sample(truth, set, span.to_ns + random_below(STEP_SLACK_NS));
	for (uint64_t n = random_below(3); n; n--)
		take_sample(truth, set,
			    span.from_ns + random_below((span.to_ns - span.from_ns) / MILLISECOND) *
						   MILLISECOND);
}

static void record(struct random_past *truth, uint64_t length_ns, bool sampled)
{
	struct span span = { truth->now_ns, truth->now_ns + length_ns };
	struct entry entry = { truth, step_new(&truth->schema) };
	uint64_t census_ns = history_census_ns(truth->history);
	const uint64_t *numbers = (const uint64_t *)&entry.sums;
	struct samples *set = samples_new();
	struct random_past_step step;

	fill_header(&entry, span);
	fill_rows(&entry);
	step = (struct random_past_step){ span, entry.existed, truth->alive, truth->label };
	for (size_t i = 0; i < sizeof(entry.sums) / sizeof(*numbers); i++)
		if (numbers[i])
			PUSH(step.amounts, ((struct amount){ i, numbers[i] }));
	PUSH(truth->steps, step);
	name_earlier_samples(truth, set);
	if (sampled)
		take_samples(truth, set, span);
	history_add_samples(truth->history, set);
	history_add_step(truth->history, entry.step);
	history_wait(truth->history);
	truth->census_is_due = span.to_ns / census_ns != span.from_ns / census_ns;
	truth->now_ns = span.to_ns;
}

void random_past_step(struct random_past *truth, uint64_t length_ns)
{
	record(truth, length_ns, true);
}

void random_past_settle(struct random_past *truth)
{
	record(truth, SECOND, false);
}
