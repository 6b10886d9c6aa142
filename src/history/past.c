#include "history/past.h"

#include "base/wall_time.h"
#include "history/scope.h"

#define MAX_FAILURE_NOTES 3

static struct span shifted(struct span span, uint64_t shift_ns)
{
	return (struct span){ span.from_ns + shift_ns, span.to_ns + shift_ns };
}

struct past *past_new(block_list *blocks, uint64_t (*shift_of)(void *context, uint64_t run),
		      void *context)
{
	struct past *past = NEW(struct past);

	block_list_sort(blocks);
	FOR_EACH(each, *blocks) {
		const struct block_info *info = &(*each)->info;
		uint64_t shift_ns = shift_of ? shift_of(context, info->run) : 0;
		struct past_block block = { *each, shift_ns, shifted(info->span, shift_ns),
					    shifted(info->reach, shift_ns) };

		/* A clock that was set to 1970 has no times for what came before. */
		if ((int64_t)block.reach.from_ns > 0)
			PUSH(past->blocks, block);
		else
			block_unref(*each);
	}
	blocks->count = 0;
	return past;
}

void past_free(struct past *past)
{
	if (!past)
		return;
	FOR_EACH(each, past->blocks) {
		block_unref(each->block);
		buffer_release(&each->plain);
	}
	free(past->blocks.items);
	block_reader_release(&past->reader);
	buffer_release(&past->notes);
	buffer_release(&past->unusable);
	scope_free(past->scope);
	free(past);
}

struct span past_extent(const struct past *past, enum block_kind kind)
{
	struct span extent = {};

	FOR_EACH(each, past->blocks) {
		if (each->block->info.kind != kind)
			continue;
		extent.from_ns = MIN(extent.from_ns ?: UINT64_MAX, each->span.from_ns);
		extent.to_ns = MAX(extent.to_ns, each->span.to_ns);
	}
	return extent;
}

static struct span whole_gap(const struct past *past, enum block_kind kind, struct span asked)
{
	struct span gap = { 0, UINT64_MAX };

	FOR_EACH(each, past->blocks) {
		if (each->block->info.kind != kind)
			continue;
		if (spans_overlap(each->span, asked))
			return asked;
		if (each->span.to_ns <= asked.from_ns)
			gap.from_ns = MAX(gap.from_ns, each->span.to_ns);
		else
			gap.to_ns = MIN(gap.to_ns, each->span.from_ns);
	}
	return (struct span){ gap.from_ns ?: asked.from_ns,
			      gap.to_ns == UINT64_MAX ? asked.to_ns : gap.to_ns };
}

static struct span find_ends(const struct past *past, enum block_kind kind,
			     const struct window *window, const span_list *measured)
{
	struct span extent = past_extent(past, kind);
	struct span ends = { window->since_ns ?: extent.from_ns, window->until_ns ?: extent.to_ns };

	if (ends.from_ns > ends.to_ns)
		ends.from_ns = ends.to_ns = window->since_ns ?: window->until_ns;
	if (!measured->count)
		return whole_gap(past, kind, ends);
	FOR_EACH(span, *measured) {
		ends.from_ns = MIN(ends.from_ns, span->from_ns);
		ends.to_ns = MAX(ends.to_ns, span->to_ns);
	}
	return ends;
}

static void add_overlap(struct span *sum, struct span a, struct span b)
{
	if (spans_overlap(a, b))
		span_widen(sum, (struct span){ MAX(a.from_ns, b.from_ns), MIN(a.to_ns, b.to_ns) });
}

/* A damaged index can show any kind, so a kind counts once one of its blocks has proved sound. */
struct span past_skipped(struct past *past, struct span span)
{
	struct span skipped = {};
	uint64_t sound_kind = 0;

	add_overlap(&skipped, past->damage.skipped, span);
	FOR_EACH(each, past->blocks) {
		const struct block *block = each->block;
		struct reader content;
		struct error error;

		if (block->info.kind < BLOCK_KINDS || !spans_overlap(each->reach, span))
			continue;
		if (block->info.kind != sound_kind &&
		    block_reader_load(&past->reader, block, &content, NULL, &error) < 0) {
			past_note_failure(past, block, &error);
			continue;
		}
		sound_kind = block->info.kind;
		add_overlap(&skipped, each->reach, span);
	}
	return skipped;
}

static void note_skipped(struct past *past, struct span span)
{
	struct span skipped = past->noted_skipped ? (struct span){} : past_skipped(past, span);

	if (skipped.to_ns)
		buffer_printf(&past->notes,
			      "a newer cgprofd recorded other kinds of data within %s, which are "
			      "left out; read the original history with that version\n",
			      time_span(skipped.from_ns, skipped.to_ns).text);
	past->noted_skipped |= skipped.to_ns;
}

void past_note_once(struct past *past, const char *lines)
{
	if (!strstr(buffer_text(&past->notes), lines))
		buffer_puts(&past->notes, lines);
}

/* The counts are always recorded, so they speak for the whole history. */
static void note_extent(struct past *past, enum block_kind kind, struct span extent)
{
	struct time_text time = time_span(extent.from_ns, extent.to_ns);
	AUTO_FREE char *line = kind == BLOCK_COUNTS
				       ? xprintf("the history reaches from %s\n", time.text)
				       : xprintf("the history has %s from %s\n",
						 block_kinds[kind].name, time.text);

	past_note_once(past, line);
}

struct gaps *past_gaps(struct past *past, enum block_kind kind, const struct window *window,
		       span_list *measured, struct span *ends)
{
	struct span extent = past_extent(past, kind);
	struct gaps *gaps;

	*ends = find_ends(past, kind, window, measured);
	gaps = gaps_between(measured, *ends);
	note_skipped(past, *ends);
	if (gaps->spans.count || !measured->count)
		past_note_once(past, buffer_text(&past->unusable));
	if (!measured->count && extent.to_ns)
		note_extent(past, kind, extent);
	return gaps;
}

void past_note_failure(struct past *past, const struct block *block, const struct error *error)
{
	damage_add(&past->damage, block->info.kind, block->info.reach);
	if (past->n_failed && block->file == past->last_failed)
		return;
	past->last_failed = block->file;
	if (past->n_failed++ < MAX_FAILURE_NOTES)
		buffer_printf(&past->notes, "cannot read all of %s: %s\n",
			      block->file ? block->file->path : "the recent past", error->text);
}

struct span past_recorded(const struct past *past, struct span span)
{
	struct span extent = past_extent(past, BLOCK_COUNTS);

	span.from_ns = MAX(span.from_ns, extent.from_ns);
	span.to_ns = MAX(MIN(span.to_ns, extent.to_ns), span.from_ns);
	return span;
}
