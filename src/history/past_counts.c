#include "history/past_counts.h"

#include <errno.h>

#include "base/wall_time.h"
#include "cgroup/left_out.h"

/* Each goes through all blocks. It takes a clock that was set back for two runs to need one. */
#define MAX_REPLAYS 32

/* A time just after a whole second may lie in the step that is said to end on it. */
static struct span wanted_by(const struct window *window)
{
	struct span wanted = window_span(window);

	if (wanted.from_ns % SECOND && wanted.from_ns % SECOND < STEP_SLACK_NS)
		wanted.from_ns -= MIN(wanted.from_ns, STEP_SLACK_NS);
	return wanted;
}

void steps_begin(struct steps *steps, struct past *past, const struct window *window,
		 uint64_t step_ns)
{
	steps->walk = (struct walk){ past, BLOCK_COUNTS, wanted_by(window), step_ns };
}

void steps_release(struct steps *steps)
{
	counts_decoder_release(&steps->decoder);
	block_scope_release(&steps->in_scope);
	free(steps->measured.items);
}

bool steps_next_block(struct steps *steps)
{
	counts_decoder_release(&steps->decoder);
	steps->block = walk_next(&steps->walk);
	if (!steps->block)
		return false;
	steps->needs_idle =
		steps->with_idle && steps->block->span.from_ns <= steps->walk.wanted.from_ns;
	return true;
}

static void begin_decoding(struct steps *steps)
{
	struct past *past = steps->walk.past;
	struct counts_decoder *decoder = &steps->decoder;

	counts_decoder_init(decoder, steps->walk.content, steps->block->block->version,
			    steps->block->span, steps->selector);
	past->partial |= decoder->partial || past->scope;
	if (past->scope && !decoder->in.failed)
		block_scope_begin(&steps->in_scope, past->scope, decoder);
}

const struct cgroup_table *steps_block_cgroups(struct steps *steps)
{
	if (!steps->decoder.step)
		begin_decoding(steps);
	return &steps->decoder.step->cgroups;
}

static struct step *decode_step(struct steps *steps)
{
	struct step *step;
	struct error error;

	if (!steps->decoder.step)
		begin_decoding(steps);
	steps->decoder.usage_only = steps->usage_only;
	steps->decoder.no_readings = steps->no_readings;
	steps->decoder.readings_only = steps->readings_only;
	step = counts_decoder_next(&steps->decoder, steps->walk.wanted, !steps->names_only);
	if (step) {
		if (steps->walk.past->scope)
			block_scope_apply(&steps->in_scope, step);
		span_list_add(&steps->measured, step_span(step));
		steps->follows_on = steps->run == steps->block->block->info.run &&
				    steps->reached_ns == step->header.started_ns;
		steps->run = steps->block->block->info.run;
		steps->reached_ns = step->header.time_ns;
	} else if (steps->decoder.in.failed) {
		block_refuse(steps->block->block, &error);
		past_note_failure(steps->walk.past, steps->block->block, &error);
	}
	return step;
}

/* Who was there at `until_ns`, and with what levels. */
struct replay {
	struct step *earlier;
	uint64_t reached_ns, until_ns;
};

/* A coarse step may end too late. Then whoever went in it may have been there still, and a level
 * that changed in it is unknown. */
static void replay_step(struct replay *replay, struct step *step)
{
	if (step->header.started_ns != replay->reached_ns || step_was_shrunk(step))
		step_end_levels(replay->earlier);
	if (step->header.time_ns > replay->until_ns) {
		step_end_levels(step);
		FOR_EACH(row, step->rows)
			row->removed = false;
	}
	replay->reached_ns = step->header.time_ns;
	step_add_names(replay->earlier, step, false);
	step_shrink(replay->earlier, STEP_MEMORY / 2);
}

/* Stops before a step that ends too late, unless that is the first, as finer ones may be left of
 * its time alone. Returns whether it got to the end. */
static bool replay_from(struct replay *replay, const struct steps *steps, uint64_t from_ns)
{
	AUTO(steps_release)
	struct steps earlier = { steps->selector,
				 .names_only = steps->names_only || steps->no_readings,
				 .readings_only = true };

	earlier.walk = (struct walk){ steps->walk.past,
				      BLOCK_COUNTS,
				      { from_ns, replay->until_ns },
				      .only_run = steps->run };
	while (from_ns < replay->until_ns && steps_next_block(&earlier)) {
		for (struct step *step; (step = decode_step(&earlier));) {
			if (step->header.time_ns > replay->until_ns &&
			    replay->reached_ns > from_ns &&
			    step->header.started_ns == replay->reached_ns)
				return false;
			replay_step(replay, step);
		}
	}
	return true;
}

/* The step's own labels are the later ones. */
static void list_survivors(struct step *step, const struct step *earlier)
{
	uint32_t count = cgroup_table_count(&step->cgroups);
	AUTO_FREE struct cgroup_entry *own =
		xmemdup(step->cgroups.entries.items, count * sizeof(*own));

	step_add_names(step, earlier, true);
	for (uint32_t id = 0; id < count; id++)
		if (own[id].labels != IMPLIED_LABELS)
			step->cgroups.entries.items[id].labels = own[id].labels;
}

/* Replays what was made and removed since the last census. The block that `steps` is in has the
 * reader's buffer, so the replay gets another. */
static void add_idle(struct steps *steps, struct step *step)
{
	AUTO(step_unref) struct step *earlier = step_new(NULL);
	struct past *past = steps->walk.past;
	struct buffer plain = past->reader.plain;
	uint64_t start_ns = step->header.started_ns;
	uint64_t since_census_ns = (start_ns - steps->block->shift_ns) % CENSUS_PERIOD_NS;
	struct replay replay = { earlier, .until_ns = start_ns };

	past->reader.plain = (struct buffer){};
	if (!replay_from(&replay, steps, start_ns - MIN(start_ns, since_census_ns)))
		for (int tier = 0; tier < N_TIERS; tier++)
			if (replay_from(&replay, steps, replay.reached_ns))
				break;
	if (replay.reached_ns < start_ns || step_was_shrunk(step))
		step_end_levels(earlier);
	buffer_release(&past->reader.plain);
	past->reader.plain = plain;
	list_survivors(step, earlier);
}

const struct step *steps_next_in_block(struct steps *steps)
{
	struct step *step = decode_step(steps);

	if (step && steps->needs_idle && steps->replays++ < MAX_REPLAYS)
		add_idle(steps, step);
	steps->needs_idle = false;
	return step;
}

const struct step *steps_next(struct steps *steps)
{
	do {
		const struct step *step = steps->block ? steps_next_in_block(steps) : NULL;

		if (step)
			return step;
	} while (steps_next_block(steps));
	return NULL;
}

bool steps_is_top(const struct steps *steps, uint32_t cgroup)
{
	const struct counts_decoder *decoder = &steps->decoder;
	const struct cgroup_table *cgroups = &decoder->step->cgroups;
	uint32_t parent = cgroup_table_parent(cgroups, cgroup);
	AUTO_BUFFER struct buffer text = {};

	if (cgroup == ROOT_CGROUP)
		return true;
	if (parent == ROOT_CGROUP ? decoder->partial || steps->walk.past->scope
				  : cgroup_table_is_partial(cgroups, parent))
		return true;
	if (!steps->selector)
		return false;
	/* Idle cgroups were added to the block's. */
	if (parent >= decoder->n_cgroups)
		return !selector_includes(steps->selector,
					  cgroup_table_text(cgroups, parent, &text));
	return !decoder->selected[parent];
}

void steps_finish(struct steps *steps, const struct window *window, struct step *sum)
{
	struct past *past = steps->walk.past;
	uint64_t evicted_until_ns = past->evicted_until_ns[BLOCK_COUNTS];
	struct span ends;

	sum->header.gaps = past_gaps(past, BLOCK_COUNTS, window, &steps->measured, &ends);
	sum->header.started_ns = ends.from_ns;
	sum->header.time_ns = ends.to_ns;
	step_judge_events(sum);
	if (sum->too_many_events) {
		AUTO_FREE char *note =
			xprintf("the window has over %d events, and the later ones are left out; "
				"choose a shorter one\n",
				MAX_EVENTS);

		past_note_once(past, note);
	}
	if (evicted_until_ns > window->since_ns && sum->header.gaps->spans.count) {
		AUTO_FREE char *note = xprintf(
			"counts up to %s did not fit in memory; give the daemon a --history "
			"that it can write\n",
			time_local(evicted_until_ns).text);

		past_note_once(past, note);
	}
}

int past_fail_as_empty(const struct past *past, struct span asked, struct error *error)
{
	struct span all = past_extent(past, BLOCK_COUNTS);

	return fail(error, ENOENT, "nothing was recorded from %s; the history reaches from %s",
		    time_span(asked.from_ns, asked.to_ns).text,
		    time_span(all.from_ns, all.to_ns).text);
}

/* A run begins by listing every cgroup, so one that it leaves out went in between. */
static void forget_who_is_alive(struct step *sum)
{
	for (size_t id = ROOT_CGROUP + 1; id < sum->rows.count; id++)
		sum->rows.items[id].removed = sum->rows.items[id].listed;
}

static uint64_t last_run_of(const struct walk *walk)
{
	uint64_t run = 0;

	FOR_EACH(each, walk->past->blocks)
		if (each->block->info.kind == walk->kind && spans_overlap(each->span, walk->wanted))
			run = each->block->info.run;
	return run;
}

struct snapshot *past_snapshot(struct past *past, const struct window *window)
{
	AUTO(step_unref) struct step *sum = step_new(NULL);
	AUTO(steps_release) struct steps steps = { .with_idle = true };
	bool in_last_run = false;
	uint64_t last_run;

	steps_begin(&steps, past, window, ANY_STEP);
	last_run = last_run_of(&steps.walk);
	for (const struct step *step; (step = steps_next(&steps));) {
		if (!in_last_run && steps.block->block->info.run == last_run) {
			forget_who_is_alive(sum);
			in_last_run = true;
		}
		if (!steps.follows_on)
			step_end_levels(sum);
		step_add(sum, step);
		step_shrink(sum, WINDOW_MEMORY);
	}
	steps_finish(&steps, window, sum);
	return step_snapshot(sum);
}
