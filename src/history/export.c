#include "history/export.h"

#include "history/export_file.h"
#include "history/past_counts.h"
#include "history/past_marks.h"
#include "history/past_stacks.h"

/* Past this, the stacks that follow get a new dictionary. */
#define DICTIONARY_MEMORY (32 << 20)

struct export
{
	struct past *past;
	struct window window; /* it grows to the steps of the counts */
	bool begun;
	enum block_kind kind; /* that is being written */
	struct steps steps;
	struct walk walk; /* of each kind but the counts, in its turn */
	struct walked_samples walked;
	struct dictionary dictionary;
	struct interner nameless; /* the process and address of each such frame that was exported */
};

/* The daemon removes a file when its time is up, and the export may take long. */
static void hold_files(struct past *past, struct span wanted)
{
	for (enum block_kind kind = 0; kind < BLOCK_KINDS; kind++) {
		struct walk walk = { past, kind, wanted, FINEST_STEP, .trusting = true };
		struct error ignored;

		for (const struct past_block *block; (block = walk_plan(&walk));)
			block_reader_hold(&past->reader, block->block, &ignored);
	}
}

struct export *export_new(struct past *past, const struct window *window)
{
	struct export *export = NEW(struct export);

	*export = (struct export){ past, *window, .steps.with_idle = true,
				   .walked.sums_apart = true };
	steps_begin(&export->steps, past, window, FINEST_STEP);
	export->steps.walk.with_packed = true;
	hold_files(past, window_span(window));
	return export;
}

void export_free(struct export *export)
{
	if (!export)
		return;
	steps_release(&export->steps);
	walked_samples_release(&export->walked);
	dictionary_release(&export->dictionary);
	interner_release(&export->nameless);
	free(export);
}

/* Whether the block can be copied as it is. */
static bool is_whole(const struct export *export, const struct past_block *block,
		     struct span wanted)
{
	return !export->past->scope && block->block->version == HISTORY_VERSION &&
	       block->reach.from_ns > wanted.from_ns && block->reach.to_ns <= wanted.to_ns;
}

/* Takes over the reference. */
static void put_new_block(struct buffer *out, struct block *block)
{
	export_file_put_block(out, block, block->packed);
	block_unref(block);
}

static void put_steps(struct export *export, struct buffer *out)
{
	const struct past_block *block = export->steps.block;
	struct window *window = &export->window;
	struct counts_encoder encoder;

	counts_encoder_init(&encoder);
	for (const struct step *step; (step = steps_next_in_block(&export->steps));)
		counts_encoder_add(&encoder, step);
	if (encoder.n_steps) {
		window->since_ns = MIN(window->since_ns, encoder.span.from_ns);
		if (window->until_ns)
			window->until_ns = MAX(window->until_ns, encoder.span.to_ns);
		encoder.span.from_ns -= block->shift_ns;
		encoder.span.to_ns -= block->shift_ns;
		put_new_block(out, counts_encoder_pack(&encoder, block->block->info.run,
						       (int)block->block->info.tier));
	}
	counts_encoder_release(&encoder);
}

static bool put_counts(struct export *export, struct buffer *out)
{
	struct steps *steps = &export->steps;

	if (!steps_next_block(steps))
		return false;
	if (is_whole(export, steps->block, steps->walk.wanted))
		export_file_put_block(out, steps->block->block, steps->walk.packed);
	else
		put_steps(export, out);
	return true;
}

static struct span clipped(struct span span, struct span wanted, uint64_t shift_ns)
{
	return (struct span){ MIN(MAX(span.from_ns, wanted.from_ns), wanted.to_ns) - shift_ns,
			      MIN(MAX(span.to_ns, wanted.from_ns), wanted.to_ns) - shift_ns };
}

static void note_nameless(struct export *export, const struct samples *samples)
{
	const struct stacks *stacks = &samples->stacks;
	AUTO_FREE bool *seen = xcalloc(interner_count(&stacks->stacks), sizeof(bool));

	FOR_EACH(sample, samples->all) {
		struct stack stack = stacks_get(stacks, sample->stack);

		for (size_t i = 0; i < stack.depth && !seen[sample->stack]; i++) {
			const struct frame_key *frame =
				interner_key(&stacks->frames, stack.frames[i]);
			const uint64_t key[] = { frame->process, frame->offset };

			if (frame->process)
				interner_add(&export->nameless, key, sizeof(key));
		}
		seen[sample->stack] = true;
	}
}

/* A stored dictionary has the names of all cgroups and of other times, so an export makes its own.
 */
static bool put_stacks(struct export *export, struct buffer *out)
{
	struct dictionary *dictionary = &export->dictionary;
	AUTO(stacks_encoder_release)
	struct stacks_encoder encoder = stacks_encoder_make(dictionary);
	AUTO(block_list_release) block_list blocks = {};
	const struct past_block *block = &export->walked.block;
	const struct block *written;
	struct block_info info;

	if (!walk_next_samples(&export->walk, &export->walked))
		return false;
	info = block->block->info;
	info.span = clipped(block->span, export->walk.wanted, block->shift_ns);
	info.reach = clipped(block->reach, export->walk.wanted, block->shift_ns);
	if (dictionary_is_full(dictionary) || dictionary_memory(dictionary) > DICTIONARY_MEMORY)
		dictionary_release(dictionary);
	written = dictionary->last;
	note_nameless(export, export->walked.samples);
	stacks_encoder_add(&encoder, export->walked.samples, 0);
	samples_unref(TAKE(export->walked.samples));
	dictionary_end_piece(dictionary);
	block_list_add_pieces(&blocks, dictionary->last, written);
	PUSH(blocks, stacks_encoder_pack(&encoder, &info, &export->walked.sampling, 1));
	FOR_EACH(each, blocks)
		export_file_put_block(out, *each, (*each)->packed);
	return true;
}

/* Only those of the exported frames, as the rest may be other tenants'. */
static bool put_names(struct export *export, struct buffer *out)
{
	struct walked_samples *walked = &export->walked;
	AUTO(samples_unref) struct samples *chosen = samples_new();

	if (!walk_next_samples(&export->walk, walked))
		return false;
	FOR_EACH(name, walked->samples->names) {
		const uint64_t key[] = { name->process, name->address };

		if (interner_find(&export->nameless, key, sizeof(key)) != NOT_INTERNED)
			samples_append_name(chosen, walked->samples, name, 0);
	}
	if (chosen->names.count)
		put_new_block(out, stacks_block_pack(&walked->block.block->info, &walked->sampling,
						     chosen));
	return true;
}

static bool put_marks(struct export *export, struct buffer *out)
{
	AUTO(marks_content_release) struct marks_content content = {};
	const struct past_block *block = walk_next_marks(&export->walk, &content);
	struct block_info info;

	if (!block)
		return false;
	info = block->block->info;
	info.reach = info.span = clipped(block->span, export->walk.wanted, block->shift_ns);
	if (content.marks.count || info.span.from_ns < info.span.to_ns)
		put_new_block(out, marks_block_pack(&info, &content, MAX_BLOCK_SIZE));
	return true;
}

/* Each appends what the window and the scope leave of its kind's next block, or returns false. */
static bool (*const put_next[])(struct export *export, struct buffer *out) = {
	[BLOCK_COUNTS] = put_counts,
	[BLOCK_STACKS] = put_stacks,
	[BLOCK_NAMES] = put_names,
	[BLOCK_MARKS] = put_marks,
};

_Static_assert(LENGTH(put_next) == BLOCK_KINDS, "an export holds every kind");

/* Blocks of unknown kinds are left out: nothing tells whose data they hold. */
static void put_end(struct export *export, struct buffer *out)
{
	struct past *past = export->past;
	struct span skipped = past_skipped(past, window_span(&export->window));
	struct damage damage = past->damage;

	damage.any |= past->n_failed > 0;
	damage.skipped = skipped;
	export_file_put_end(out, &damage);
}

bool export_next(struct export *export, struct buffer *out)
{
	struct span wanted;

	if (!export->begun)
		export_file_put_start(out);
	export->begun = true;
	if (put_next[export->kind](export, out))
		return true;
	if (++export->kind == BLOCK_KINDS) {
		put_end(export, out);
		return false;
	}
	wanted = export->kind == BLOCK_MARKS
			 ? past_marks_span(export->past, window_span(&export->window))
			 : past_stacks_span(export->past, &export->window, FINEST_STEP);
	export->walk = (struct walk){ export->past, export->kind, wanted, FINEST_STEP };
	return true;
}
