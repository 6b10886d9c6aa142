#include "history/batch.h"

#include "history/counts_codec.h"

struct batch batch_copy(const struct batch *batch)
{
	struct batch copy = { batch->run, batch->span, batch->sampled, batch->sampling,
			      batch->sampled_from_ns };

	FOR_EACH(step, batch->steps)
		PUSH(copy.steps, step_ref(*step));
	FOR_EACH(set, batch->sets)
		PUSH(copy.sets, samples_ref(*set));
	copy.marks =
		(struct marks_content){ batch->marks.noticed, mark_list_copy(&batch->marks.marks) };
	return copy;
}

void batch_release(struct batch *batch)
{
	FOR_EACH(step, batch->steps)
		step_unref(*step);
	FOR_EACH(set, batch->sets)
		samples_unref(*set);
	free(batch->steps.items);
	free(batch->sets.items);
	marks_content_release(&batch->marks);
}

void batch_add_step(struct batch *batch, struct step *step)
{
	PUSH(batch->steps, step);
	batch->span.to_ns = step->header.time_ns;
	batch->steps_memory += step_memory(step);
}

void batch_add_samples(struct batch *batch, struct samples *samples)
{
	PUSH(batch->sets, samples);
	batch->sets_memory += samples_memory(samples);
}

static void encode_step(struct counts_encoder *encoder, const struct step *step)
{
	AUTO(step_unref) struct step *smaller = NULL;

	if (step_memory(step) > STEP_MEMORY) {
		smaller = step_new(NULL);
		step_add(smaller, step);
		step_shrink(smaller, STEP_MEMORY);
	}
	counts_encoder_add(encoder, smaller ?: step);
}

void batch_pack_counts(const struct batch *batch, block_list *blocks)
{
	struct counts_encoder encoder;

	counts_encoder_init(&encoder);
	FOR_EACH(step, batch->steps)
		encode_step(&encoder, *step);
	if (encoder.n_steps)
		PUSH(*blocks, counts_encoder_pack(&encoder, batch->run.id, 0));
	counts_encoder_release(&encoder);
}

/* Rounds a time as the block has it. What was sampled just before the clock was set to 1970 would
 * be earlier than any. */
static void reach_to(struct span *reach, uint64_t *time_ns)
{
	*time_ns = MAX((int64_t)*time_ns, (int64_t)STEP_SLACK_NS);
	*time_ns -= *time_ns % MILLISECOND;
	reach->from_ns = MIN(reach->from_ns, *time_ns);
	reach->to_ns = MAX(reach->to_ns, *time_ns + MILLISECOND);
}

static void pack_names(const struct batch *batch, block_list *blocks)
{
	struct block_info info = { BLOCK_NAMES, 0, batch->run.id, batch->span, batch->span };
	AUTO(samples_unref) struct samples *all = samples_new();

	FOR_EACH(set, batch->sets)
		FOR_EACH(name, (*set)->names)
			samples_append_name(all, *set, name, batch->run.offset_ns);
	FOR_EACH(name, all->names)
		reach_to(&info.reach, &name->since_ns);
	/* The samples that they name may be of the second that is still open. */
	info.reach.to_ns += SECOND;
	if (all->names.count)
		PUSH(*blocks, stacks_block_pack(&info, &batch->sampling, all));
}

void batch_pack_stacks(const struct batch *batch, struct dictionary *dictionary, block_list *blocks)
{
	struct block_info info = { BLOCK_STACKS, 0, batch->run.id, batch->span, batch->span };
	AUTO(stacks_encoder_release)
	struct stacks_encoder encoder = stacks_encoder_make(dictionary);

	if (!batch->sampled || batch->span.from_ns == batch->span.to_ns)
		return;
	info.span.from_ns =
		MIN(MAX(info.span.from_ns, batch->sampled_from_ns), info.span.to_ns - MILLISECOND);
	FOR_EACH(set, batch->sets)
		stacks_encoder_add(&encoder, *set, batch->run.offset_ns);
	FOR_EACH(sample, encoder.samples->all)
		reach_to(&info.reach, &sample->time_ns);
	FOR_EACH(loss, encoder.samples->lost)
		reach_to(&info.reach, &loss->time_ns);
	PUSH(*blocks, stacks_encoder_pack(&encoder, &info, &batch->sampling, MILLISECOND));
	pack_names(batch, blocks);
}

/* Readers copy a batch while it is packed, so this must not change it. */
uint64_t batch_pack_marks(const struct batch *batch, size_t room, block_list *blocks)
{
	const struct block_info info = { BLOCK_MARKS, 0, batch->run.id, batch->span, batch->span };
	AUTO(marks_content_release) struct marks_content content = { batch->marks.noticed };

	if (!content.noticed || batch->span.from_ns == batch->span.to_ns)
		return 0;
	content.marks = mark_list_copy(&batch->marks.marks);
	return (*PUSH(*blocks, marks_block_pack(&info, &content, room)))->n_shortened;
}
