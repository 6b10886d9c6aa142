#include "history/past_stacks.h"

#include "base/text.h"
#include "history/past_cgroups.h"
#include "history/past_counts.h"
#include "history/scope.h"

/* Growing to one block's step can reach into another's, but only so many times. */
#define GROWTHS (2 * N_TIERS)
/* For a profile in slices, which is worth finer steps. */
#define SLICED_BYTES (24 << 20)
/* Further blocks join a set of samples until it takes this much. */
#define JOINED_MEMORY (20 << 20)

static uint64_t step_of(const struct past_block *block)
{
	return block_kinds[block->block->info.kind].step_ns[block->block->info.tier];
}

/* How far a time of the reader's lies into one of the block's steps. */
static uint64_t into_step(const struct past_block *block, uint64_t time_ns)
{
	return (time_ns - block->shift_ns) % step_of(block);
}

static void grow_to_steps(struct span *span, const struct past_block *block)
{
	uint64_t early_ns = into_step(block, span->from_ns),
		 late_ns = into_step(block, span->to_ns);

	if (span->from_ns > block->reach.from_ns)
		span->from_ns -= MIN(early_ns, span->from_ns - block->reach.from_ns);
	if (span->to_ns < block->reach.to_ns && late_ns)
		span->to_ns += MIN(step_of(block) - late_ns, block->reach.to_ns - span->to_ns);
}

static struct span grown_span(struct past *past, struct span span, uint64_t step_ns, bool trusting)
{
	for (int i = 0; i < GROWTHS; i++) {
		struct walk walk = { past, BLOCK_STACKS, span, step_ns, .trusting = trusting };

		for (const struct past_block *block; (block = walk_plan(&walk));)
			grow_to_steps(&span, block);
		if (span.from_ns == walk.wanted.from_ns && span.to_ns == walk.wanted.to_ns)
			break;
	}
	return span;
}

struct span past_stacks_span(struct past *past, const struct window *window, uint64_t step_ns)
{
	return grown_span(past, window_span(window), step_ns, false);
}

struct span planned_stacks_span(struct past *past, struct span span)
{
	return grown_span(past, span, ANY_STEP, true);
}

/* In the block's own times, in which a sample has the time at which its step began. */
static struct sample_filter filter_for(const struct walked_samples *walked,
				       const struct past_block *block, struct span wanted)
{
	struct sample_filter filter = { 0, UINT64_MAX, walked->selector, walked->origins };

	if (wanted.from_ns > block->reach.from_ns)
		filter.from_ns =
			wanted.from_ns - block->shift_ns - into_step(block, wanted.from_ns);
	if (wanted.to_ns < block->reach.to_ns)
		filter.to_ns = wanted.to_ns - block->shift_ns;
	return filter;
}

void walked_samples_release(struct walked_samples *walked)
{
	samples_unref(TAKE(walked->samples));
	stacks_reader_release(&walked->reader);
}

/* Blocks of different files or dictionaries have no copies to share. */
static bool can_join(const struct walked_samples *walked, const struct walk *walk)
{
	const struct block_info *first = &walked->block.block->info;
	const struct block *next = walked->next->block;
	const struct block *last = walked->block.block->dictionary;

	if (last && (last->file != next->file || !piece_is_within(last, next->dictionary)))
		return false;
	return walk->kind == BLOCK_STACKS && next->info.run == first->run &&
	       next->info.tier == first->tier && !(first->tier && walked->sums_apart) &&
	       walked->next->span.from_ns == walked->block.span.to_ns &&
	       samples_memory(walked->reader.samples) < JOINED_MEMORY &&
	       stacks_reader_accepts(&walked->reader, next, walk->content);
}

static void add_block(struct walked_samples *walked, struct walk *walk)
{
	const struct past_block *block = TAKE(walked->next);
	struct sample_filter filter = filter_for(walked, block, walk->wanted);
	bool is_first = !walked->reader.samples;
	struct error error;

	walked->reader.dictionary.blocks = &walk->past->reader;
	if (stacks_reader_add(&walked->reader, block->block, walk->content, &filter, &error) < 0) {
		past_note_failure(walk->past, block->block, &error);
		walk->last = NULL; /* so its finer blocks take its place */
		return;
	}
	if (is_first)
		walked->block = *block;
	walked->block.span.to_ns = block->span.to_ns;
	span_widen(&walked->block.reach, block->reach);
}

bool walk_next_samples(struct walk *walk, struct walked_samples *walked)
{
	samples_unref(TAKE(walked->samples));
	while ((walked->next = walked->next ?: walk_next(walk)) &&
	       (!walked->reader.samples || can_join(walked, walk)))
		add_block(walked, walk);
	walked->samples = stacks_reader_take(&walked->reader);
	if (!walked->samples)
		return false;
	walked->sampling = walked->reader.sampling;
	walked->filter = filter_for(walked, &walked->block, walk->wanted);
	scope_keep_samples(walk->past->scope, walked->samples);
	return true;
}

void past_read_names(struct past *past, struct span window, struct profile *profile)
{
	struct walk walk = { past, BLOCK_NAMES, window };
	AUTO(walked_samples_release) struct walked_samples walked = {};

	while (walk_next_samples(&walk, &walked))
		profile_add(profile, walked.samples, &walked.filter);
}

static void choose_stride(struct profile *profile)
{
	struct subsampling *subsampling = &profile->subsampling;
	uint64_t expected =
		profile->event || !profile->period ? 0 : subsampling->cpu_ns / profile->period;

	if (subsampling->samples && expected > subsampling->samples)
		subsampling->stride = expected / subsampling->samples + 1;
}

/* Samples come in coarser steps than the counts that the slices were made for. */
static void stretch_slices(struct profile *profile, struct span span)
{
	struct span *first = &profile->slices.items[0].span;
	struct span *last = &profile->slices.items[profile->slices.count - 1].span;

	first->from_ns = MIN(first->from_ns, span.from_ns);
	last->to_ns = MAX(last->to_ns, span.to_ns);
}

static void measure_slices(struct profile *profile, const struct past_block *block)
{
	FOR_EACH(slice, profile->slices) {
		if (!spans_overlap(slice->span, block->span))
			continue;
		slice->duration_ns += MIN(slice->span.to_ns, block->span.to_ns) -
				      MAX(slice->span.from_ns, block->span.from_ns);
		slice->blurred |= slice->span.from_ns > block->span.from_ns &&
				  into_step(block, slice->span.from_ns);
	}
}

/* A time in which some of the profile's origins were not being sampled is a gap. So is one in which
 * some have events for values, and the rest time. */
static bool has_all_origins(struct profile *profile, const struct sampling *sampling,
			    struct span span)
{
	uint64_t length_ns = MAX(span.to_ns, span.from_ns) - span.from_ns;

	if (profile->origins & ~sampling->origins)
		profile->unsampled_ns += length_ns;
	else if (profile->origins & ORIGIN_BIT(ORIGIN_CPU) && *sampling->event)
		profile->on_event_ns += length_ns;
	else
		return true;
	return false;
}

/* CPU samples of different events do not add up, so a profile has those of its first. */
static bool goes_with(struct profile *profile, const struct sampling *sampling, struct span span,
		      bool first)
{
	if (profile->origins != ORIGIN_BIT(ORIGIN_CPU))
		return has_all_origins(profile, sampling, span);
	if (first) {
		profile->event = *sampling->event ? xstrdup(sampling->event) : NULL;
		profile->period = sampling->period;
		choose_stride(profile);
	}
	if (!streq(sampling->event, profile->event ?: "")) {
		profile->mixed_events = true;
		return false;
	}
	if (sampling->period != profile->period) {
		profile->mixed_rates = true;
		profile->period = 0;
	}
	return true;
}

static void note_lacking(struct past *past, unsigned lacks)
{
	static const struct {
		enum omission detail;
		const char *name;
	} details[] = {
		{ OMIT_INTERPRETER, "interpreter frames" },
		{ OMIT_ADDRESSES, "exact addresses" },
		{ OMIT_LINES, "lines" },
	};

	for (size_t i = 0; i < LENGTH(details); i++)
		if (lacks & details[i].detail)
			buffer_printf(
				&past->notes,
				"old stacks of this window were thinned out, and may have lost "
				"their %s\n",
				details[i].name);
}

/* The times in which samples were lost. */
struct lossy {
	span_list spans;
	struct span worst;
	uint64_t most;
	enum origin origin; /* of the worst */
};

/* A stored loss is known to its block's step, and counts as a second at least. */
static void list_losses(struct lossy *lossy, const struct walked_samples *walked, struct span span)
{
	uint64_t step_ns = MAX(step_of(&walked->block), SECOND);

	FOR_EACH(loss, walked->samples->lost) {
		uint64_t from_ns = loss->time_ns - loss->time_ns % step_ns + walked->block.shift_ns;
		struct span step = { MAX(from_ns, span.from_ns),
				     MIN(from_ns + step_ns, span.to_ns) };

		if (!sample_filter_covers(&walked->filter, loss->time_ns) ||
		    step.from_ns >= step.to_ns)
			continue;
		span_list_add(&lossy->spans, step);
		if (loss->count > lossy->most)
			*lossy = (struct lossy){ lossy->spans, step, loss->count, loss->origin };
	}
}

struct snapshot_header past_header(struct past *past, struct span span)
{
	AUTO(step_unref) struct step *sum = step_new(NULL);
	AUTO(steps_release) struct steps steps = { .names_only = true };

	steps_begin(&steps, past, &(struct window){ span.from_ns, span.to_ns }, ANY_STEP);
	for (const struct step *step; (step = steps_next(&steps));)
		step_add_header(sum, step);
	return sum->header;
}

/* Only the counts tell why samples were lost, and they may have it in the next step. */
static void describe_losses(struct past *past, struct profile *profile, struct lossy *lossy)
{
	const struct snapshot_header header = past_header(
		past, (struct span){ lossy->worst.from_ns, lossy->worst.to_ns + SECOND });
	AUTO(gaps_unref) struct gaps *overlaps = gaps_between(&lossy->spans, (struct span){});
	struct loss_extent *loss = &profile->loss;
	uint64_t all_ns = 0;

	loss->span.from_ns = lossy->spans.items[0].from_ns;
	FOR_EACH(each, lossy->spans) {
		all_ns += each->to_ns - each->from_ns;
		loss->span.to_ns = MAX(loss->span.to_ns, each->to_ns);
	}
	loss->spread = share_of_whole(all_ns - overlaps->doubled_ns, profile->duration_ns);
	loss->of_subtree = header.filtered;
	if (lossy->origin == ORIGIN_CPU)
		loss->cause = losses_cause_of_samples(&header);
	else
		loss->cause = lossy->origin == ORIGIN_GROWTH ? LOSS_MEMORY_SAMPLE_LOST
							     : LOSS_BLOCKED_SAMPLE_LOST;
}

static bool has_both_causes(struct past *past, struct span lossy)
{
	const struct snapshot_header header =
		past_header(past, (struct span){ lossy.from_ns, lossy.to_ns + SECOND });

	return header.losses[LOSS_SAMPLE_DROPPED] && header.losses[LOSS_SAMPLE_SKIPPED];
}

/* Takes the time that the lost samples stand for off the durations, so that rates stay right. */
static void allow_for_losses(struct profile *profile)
{
	double lost_ns = MIN(profile_lost_share(profile), profile->loss.spread) *
			 (double)profile->duration_ns;

	profile->duration_ns -= MIN(profile->duration_ns, (uint64_t)lost_ns);
	FOR_EACH(slice, profile->slices)
		slice->duration_ns -=
			MIN(slice->duration_ns,
			    (uint64_t)(lost_ns * share_of_whole(slice->lost, profile->lost)));
}

void past_read_profile(struct past *past, const struct window *window,
		       const struct selector *selector, struct profile *profile)
{
	uint64_t step_ns =
		profile->slices.count
			? past_quick_step(past, BLOCK_STACKS, window_span(window), 0, SLICED_BYTES)
			: ANY_STEP;
	struct span span = past_stacks_span(past, window, step_ns), ends;
	struct walk walk = { past, BLOCK_STACKS, span, step_ns };
	struct walked_samples walked = { selector, profile->origins };
	span_list measured = {};
	struct lossy lossy = {};
	bool first = true;

	if (profile->slices.count)
		stretch_slices(profile, span);
	for (; walk_next_samples(&walk, &walked); first = false) {
		struct span within = { MAX(walked.block.span.from_ns, span.from_ns),
				       MIN(walked.block.span.to_ns, span.to_ns) };

		if (!goes_with(profile, &walked.sampling, within, first))
			continue;
		profile->shift_ns = walked.block.shift_ns;
		profile_add(profile, walked.samples, &walked.filter);
		measure_slices(profile, &walked.block);
		list_losses(&lossy, &walked, span);
		span_list_add(&measured, within);
	}
	walked_samples_release(&walked);
	past_read_names(past, span, profile);
	profile_want_names(profile);
	past_name_cgroups(past, &(struct window){ span.from_ns, span.to_ns },
			  &profile->cgroup_names);
	note_lacking(past, profile->lacks);
	profile->gaps = past_gaps(past, BLOCK_STACKS, window, &measured, &ends);
	profile->span = ends;
	profile->start_ns = measured.count ? measured.items[0].from_ns : ends.from_ns;
	FOR_EACH(each, measured)
		profile->duration_ns += each->to_ns - each->from_ns;
	if (lossy.spans.count)
		describe_losses(past, profile, &lossy);
	if (profile_loss_matters(profile)) {
		profile->loss.both_causes =
			lossy.origin == ORIGIN_CPU && has_both_causes(past, profile->loss.span);
		allow_for_losses(profile);
	}
	free(measured.items);
	free(lossy.spans.items);
}
