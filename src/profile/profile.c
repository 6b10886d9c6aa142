#include "profile/profile.h"

#include "base/hash.h"
#include "base/sorted.h"
#include "profile/own_frame.h"

/* Shares of lost samples. A change of fewer than ten is within the noise anyway. */
#define NOTICEABLE 0.01
#define MISLEADING 0.1
#define FEWEST_MISLEADING 10

#define TOO_LARGE "[cut: profile too large]"
#define EXCLUDED UINT32_MAX
#define OTHER_ORIGIN (UINT32_MAX - 1)
#define ALL_TAKEN UINT64_MAX
#define FAIR_PASSES 8
/* A pass takes so many neighbours at a time, since their stacks are neighbours too. */
#define FAIR_RUN 32

const char *const grouping_names[GROUPINGS + 1] = { "function", "process", "thread", "file",
						    "cgroup" };

/* One set of samples on its way into a profile. */
struct addition {
	struct profile *profile;
	const struct samples *samples;
	const struct selector *selector;
	struct stack_copier copier;
	uint32_t *tasks; /* the new ids plus one, by the old ones; EXCLUDED or OTHER_ORIGIN */
	/* By the old stack: where its latest sample went, as the next is mostly of the same task.
	 */
	struct latest_sum {
		uint32_t task, row_plus_one;
	} * latest;
	uint64_t *passed; /* by the old task, while subsampling: its samples so far, or ALL_TAKEN */
	struct sample waiting[COPIED_TOGETHER]; /* for their stacks to be copied */
	size_t n_waiting;
	struct own_frames own;
};

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);

	profile->origins = ORIGIN_BIT(ORIGIN_CPU);
	profile->sums = samples_new();
	profile->budget = PROFILE_MEMORY;
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	samples_unref(profile->sums);
	free(profile->slices.items);
	FOR_EACH(path, profile->subsampling.spared)
		free(*path);
	free(profile->subsampling.spared.items);
	name_table_release(&profile->cgroup_names);
	free(profile->first_rows.items);
	interner_release(&profile->other_keys);
	free(profile->other_rows.items);
	interner_release(&profile->late_keys);
	buffer_release(&profile->notes);
	gaps_unref(profile->gaps);
	free(profile->event);
	free(profile->selection);
	free(profile);
}

size_t profile_memory(const struct profile *profile)
{
	return samples_memory(profile->sums) + interner_memory(&profile->other_keys) +
	       (profile->first_rows.count + profile->other_rows.count) * sizeof(uint32_t) +
	       interner_memory(&profile->late_keys);
}

static uint32_t slice_of(const struct profile *profile, const struct sample *sum)
{
	return profile->slices.count ? sum->time_ns : 0;
}

static uint32_t add_row(struct profile *profile, const struct sample *sample)
{
	PUSH(profile->sums->all,
	     ((struct sample){ slice_of(profile, sample), sample->stack, sample->task }));
	return profile->sums->all.count - 1;
}

static uint32_t row_for(struct profile *profile, const struct sample *sample)
{
	const uint32_t key[] = { sample->stack, sample->task, slice_of(profile, sample) };
	uint32_t *first, other;

	while (profile->first_rows.count <= sample->stack)
		PUSH(profile->first_rows, 0);
	first = &profile->first_rows.items[sample->stack];
	if (!*first)
		*first = 1 + add_row(profile, sample);
	if (profile->sums->all.items[*first - 1].task == sample->task &&
	    profile->sums->all.items[*first - 1].time_ns == key[2])
		return *first - 1;
	other = interner_add(&profile->other_keys, key, sizeof(key));
	if (other == profile->other_rows.count)
		PUSH(profile->other_rows, add_row(profile, sample));
	return profile->other_rows.items[other];
}

static void add_to_row(struct profile *profile, uint32_t row, const struct sample *sample)
{
	profile->sums->all.items[row].count += sample->count;
	profile->sums->all.items[row].value += sample->value;
}

void profile_count(struct profile *profile, const struct sample *sample)
{
	add_to_row(profile, row_for(profile, sample), sample);
}

static bool takes_task(struct addition *addition, const struct task_labels *task)
{
	const struct selector *selector = addition->selector;
	struct profile *profile = addition->profile;

	if (selector && !selector_includes(selector, task->cgroup))
		return false;
	if (selector && profile->view.own && !selector_chose(selector, task->cgroup)) {
		profile->left_out_descendants = true;
		return false;
	}
	if (!profile->view.pid || task->pid == profile->view.pid)
		return true;
	if (task->ns_pid == profile->view.pid)
		profile->pid_on_host = task->pid;
	return false;
}

static bool is_selected(struct addition *addition, uint32_t task)
{
	struct task_labels labels;

	if (addition->tasks[task])
		return addition->tasks[task] != EXCLUDED;
	labels = samples_task(addition->samples, task);
	if (takes_task(addition, &labels))
		return true;
	addition->tasks[task] = EXCLUDED;
	return false;
}

/* A process is known by the name of its first thread. */
static struct task_labels labels_of(const struct addition *addition, uint32_t task)
{
	struct task_labels labels = samples_task(addition->samples, task);
	enum grouping by = addition->profile->view.by;

	if (by != BY_THREAD && (by != BY_PROCESS || labels.tid != labels.pid))
		labels.tid = 0;
	labels.side = addition->profile->adding ?: labels.side;
	return labels;
}

/* `copy` is the id of its stack in the profile. */
static void add_whole(struct addition *addition, struct sample sample, uint32_t copy)
{
	struct latest_sum *latest = &addition->latest[sample.stack];
	uint32_t *task = &addition->tasks[sample.task];

	latest->task = sample.task;
	if (!*task) {
		struct task_labels labels = labels_of(addition, sample.task);

		*task = 1 + samples_add_task(addition->profile->sums, &labels);
	}
	sample.task = *task - 1;
	sample.stack = copy;
	latest->row_plus_one = 1 + row_for(addition->profile, &sample);
	add_to_row(addition->profile, latest->row_plus_one - 1, &sample);
}

/* Keeps the cgroup, the thread's name and the own frame; or with `bare`, only the weight. */
static void add_shortened(struct addition *addition, struct sample sample, bool bare)
{
	struct task_labels labels = labels_of(addition, sample.task);
	struct stack stack = stacks_get(&addition->samples->stacks, sample.stack);
	struct profile *profile = addition->profile;
	uint32_t frames[2];
	size_t depth = 0;

	if (bare || (profile->view.by != BY_PROCESS && profile->view.by != BY_THREAD))
		labels = (struct task_labels){ bare ? UNNAMED_CGROUP : labels.cgroup,
					       bare ? "" : labels.comm, profile->view.pid,
					       .side = labels.side, .origin = labels.origin };
	frames[depth++] = stacks_add_frame(&profile->sums->stacks,
					   &(struct frame){ TOO_LARGE, .kind = FRAME_CUT });
	while (stack.depth && stack_copier_omits(&addition->copier, stack.frames[stack.depth - 1]))
		stack.depth--;
	if (stack.depth && !bare)
		frames[depth++] = stack_copier_frame(
			&addition->copier, stack.frames[own_frame(&addition->own, stack)]);
	sample.task = samples_add_task(profile->sums, &labels);
	sample.stack = stacks_add(&profile->sums->stacks, (struct stack){ frames, depth });
	profile_count(profile, &sample);
	profile->shortened += sample.count;
}

static size_t ceiling_of(const struct profile *profile)
{
	return profile->budget + profile->budget / 4;
}

static void add_waiting(struct addition *addition)
{
	struct profile *profile = addition->profile;
	struct sample copies[COPIED_TOGETHER];
	size_t count = addition->n_waiting;

	addition->n_waiting = 0;
	if (profile_memory(profile) >= profile->budget) {
		for (size_t i = 0; i < count; i++)
			add_shortened(addition, addition->waiting[i],
				      profile_memory(profile) >= ceiling_of(profile));
		return;
	}
	memcpy(copies, addition->waiting, count * sizeof(*copies));
	stack_copier_samples(&addition->copier, copies, count);
	for (size_t i = 0; i < count; i++)
		add_whole(addition, addition->waiting[i], copies[i].stack);
}

/* The first name stays: a later one is of other code at the same address. */
static void add_late_name(struct profile *profile, const struct samples *samples,
			  struct late_name name)
{
	const uint64_t key[] = { name.process, name.address };

	if (interner_add(&profile->late_keys, key, sizeof(key)) < profile->sums->names.count)
		return;
	name.function = stacks_add_text(&profile->sums->stacks,
					stacks_text(&samples->stacks, name.function));
	PUSH(profile->sums->names, name);
}

static uint32_t slice_at(const struct profile *profile, uint64_t time_ns)
{
	size_t begun = COUNT_UP_TO(profile->slices, span.from_ns, time_ns + profile->shift_ns);

	return MAX(begun, 1) - 1;
}

/* Each task begins somewhere else within the stride, or one with few samples would never count. */
static uint64_t first_passed(const struct addition *addition, const struct sample *sample)
{
	const struct subsampling *subsampling = &addition->profile->subsampling;

	FOR_EACH(path, subsampling->spared)
		if (path_is_within(samples_task(addition->samples, sample->task).cgroup, *path))
			return ALL_TAKEN;
	return 1 + hash_bits(sample->time_ns / 1000000 * 1000003 + sample->task, 31) %
			   subsampling->stride;
}

/* Returns whether any of it is left. */
static bool subsample(struct addition *addition, struct sample *sample)
{
	uint64_t stride = addition->profile->subsampling.stride, taken;
	uint64_t *passed = &addition->passed[sample->task];

	*passed = *passed ?: first_passed(addition, sample);
	if (*passed == ALL_TAKEN || !sample->count)
		return true;
	taken = (*passed + sample->count) / stride - *passed / stride;
	*passed += sample->count;
	sample->value = sample->value / sample->count * taken * stride;
	sample->count = taken;
	return taken;
}

static void add_sample(struct addition *addition, struct sample sample)
{
	const struct latest_sum *latest = &addition->latest[sample.stack];
	struct profile *profile = addition->profile;

	if (addition->passed && !subsample(addition, &sample))
		return;
	sample.time_ns = profile->adding ? 0 : slice_at(profile, sample.time_ns);
	if (latest->row_plus_one && latest->task == sample.task &&
	    profile->sums->all.items[latest->row_plus_one - 1].time_ns == sample.time_ns) {
		add_to_row(profile, latest->row_plus_one - 1, &sample);
		return;
	}
	addition->waiting[addition->n_waiting++] = sample;
	if (addition->n_waiting == COPIED_TOGETHER)
		add_waiting(addition);
}

/* On many hosts the kernel skips a few samples all the time, far fewer than chance moves. */
bool profile_loss_matters(const struct profile *profile)
{
	if (profile->loss.cause == LOSS_SAMPLE_SKIPPED)
		return profile->lost >= FEWEST_MISLEADING &&
		       profile_lost_share(profile) >= NOTICEABLE;
	return profile->loss.span.to_ns;
}

/* Rates allow for a small loss, as if every cgroup had its part in it. But deep stacks fill their
 * CPU's buffer first, so one cgroup may have lost all of its samples for as long as any were. */
bool profile_loss_misleads(const struct profile *profile)
{
	double share = profile_lost_share(profile);

	if (profile->lost < FEWEST_MISLEADING)
		return profile->lost && !profile->duration_ns;
	if (profile->loss.cause == LOSS_SAMPLE_DROPPED && share >= NOTICEABLE)
		share = MAX(share, profile->loss.spread);
	return share > MISLEADING;
}

static void add_losses(struct profile *profile, const struct samples *samples,
		       const struct sample_filter *filter)
{
	profile->loss.kept += samples->unselected;
	profile->loss.unattributed += samples->unattributed;
	FOR_EACH(loss, samples->lost) {
		if (!(profile->origins & ORIGIN_BIT(loss->origin)) ||
		    !sample_filter_covers(filter, loss->time_ns))
			continue;
		profile->lost += loss->count;
		if (profile->slices.count)
			profile->slices.items[slice_at(profile, loss->time_ns)].lost += loss->count;
	}
}

/* A stored set has its samples cgroup by cgroup. If the profile may fill up within it, each pass
 * takes some of every cgroup's, or the last cgroups would lose all of their stacks. */
static size_t count_passes(const struct profile *profile, const struct samples *samples)
{
	size_t memory = profile_memory(profile);
	size_t most = stacks_memory(&samples->stacks) / 4 * 5 / MAX(profile->subsampling.stride, 1);

	return memory < ceiling_of(profile) && memory + most > profile->budget ? FAIR_PASSES : 1;
}

void profile_add(struct profile *profile, const struct samples *samples,
		 const struct sample_filter *filter)
{
	AUTO_FREE uint32_t *tasks = xcalloc(interner_count(&samples->tasks), sizeof(*tasks));
	AUTO_FREE struct latest_sum *latest =
		xcalloc(interner_count(&samples->stacks.stacks), sizeof(*latest));
	AUTO_FREE uint64_t *passed =
		profile->subsampling.stride && !profile->adding
			? xcalloc(interner_count(&samples->tasks), sizeof(*passed))
			: NULL;
	struct addition addition = { profile,
				     samples,
				     filter->selector,
				     stack_copier_make(&samples->stacks, &profile->sums->stacks),
				     tasks,
				     latest,
				     passed };
	size_t passes = count_passes(profile, samples);

	addition.copier.omit = profile->omit;
	addition.own = own_frames_of(profile);
	addition.own.stacks = &samples->stacks;
	addition.own.profile = NULL;
	for (uint32_t id = 0; id < interner_count(&samples->tasks); id++)
		if (!(profile->origins & ORIGIN_BIT(samples_origin(samples, id))))
			tasks[id] = OTHER_ORIGIN;
	for (size_t pass = 0; pass < passes; pass++) {
		for (size_t i = pass * FAIR_RUN; i < samples->all.count;
		     i += (i + 1) % FAIR_RUN ? 1 : 1 + (passes - 1) * FAIR_RUN) {
			const struct sample *sample = &samples->all.items[i];

			if (tasks[sample->task] == OTHER_ORIGIN ||
			    !sample_filter_covers(filter, sample->time_ns))
				continue;
			profile->loss.kept += profile->adding ? 0 : sample->count;
			if (!is_selected(&addition, sample->task))
				continue;
			profile->lacks |= samples->omitted & ~profile->omit;
			add_sample(&addition, *sample);
		}
	}
	add_waiting(&addition);
	FOR_EACH(name, samples->names)
		if (name->since_ns < filter->to_ns && profile_memory(profile) < ceiling_of(profile))
			add_late_name(profile, samples, *name);
	add_losses(profile, samples, filter);
	stack_copier_release(&addition.copier);
	own_frames_release(&addition.own);
}

void profile_add_before(struct profile *profile, const struct profile *before)
{
	profile->before.span = before->span;
	profile->before.duration_ns = before->duration_ns;
	profile->budget += profile_memory(before);
	profile->adding = SIDE_BEFORE;
	profile_add(profile, before->sums, &(struct sample_filter){ 0, UINT64_MAX });
	profile->adding = SIDE_NOW;
	name_table_copy(&profile->cgroup_names, &before->cgroup_names);
	profile->shortened += before->shortened;
	profile->mixed_events |= before->mixed_events;
	profile->mixed_rates |=
		before->mixed_rates || (profile->period != before->period && before->duration_ns);
	if (profile->period != before->period)
		profile->period = 0;
}

static uint32_t add_state(struct stacks *stacks, enum origin origin)
{
	AUTO_FREE char *mark =
		xprintf("[%s%s]", BLOCKED_ORIGINS & ORIGIN_BIT(origin) ? "blocked: " : "",
			origin_names[origin]);

	return stacks_add_frame(stacks, &(struct frame){ mark, .kind = FRAME_CUT });
}

void profile_mark_states(struct profile *profile)
{
	struct stacks *stacks = &profile->sums->stacks;
	AUTO(stacks_release) struct stacks plain = { .stacks = stacks->stacks };
	AUTO_FREE ARRAY(uint32_t) frames = {};
	uint32_t marks[ORIGINS] = {}; /* each plus one */

	stacks->stacks = (struct interner){};
	FOR_EACH(sum, profile->sums->all) {
		enum origin origin = samples_origin(profile->sums, sum->task);
		struct stack stack = stacks_get(&plain, sum->stack);

		marks[origin] = marks[origin] ?: 1 + add_state(stacks, origin);
		frames.count = 0;
		PUSH(frames, marks[origin] - 1);
		for (size_t i = 0; i < stack.depth; i++)
			PUSH(frames, stack.frames[i]);
		sum->stack = stacks_add(stacks, (struct stack){ frames.items, frames.count });
	}
}

void profile_want_names(struct profile *profile)
{
	AUTO_FREE bool *seen = xcalloc(interner_count(&profile->sums->stacks.texts), sizeof(bool));

	for (uint32_t id = 0; id < interner_count(&profile->sums->tasks); id++) {
		const struct task_key *key = interner_key(&profile->sums->tasks, id);

		if (!seen[key->cgroup])
			name_table_want(&profile->cgroup_names,
					samples_task(profile->sums, id).cgroup);
		seen[key->cgroup] = true;
	}
}
