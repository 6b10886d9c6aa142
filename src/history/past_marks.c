#include "history/past_marks.h"

#include "cgroup/left_out.h"
#include "history/scope.h"

enum relation {
	UNRELATED,
	WITHIN,
	LIMIT_ABOVE,  /* a change to a limit that applies to the selection */
	FOLDED_ABOVE, /* some of the marks that it stands for may be within */
};

static enum relation relation_of(const struct mark *mark, const struct selector *selector)
{
	if (!selector || selector_includes(selector, mark->cgroup->text))
		return WITHIN;
	if ((!mark->descendants && mark->kind != MARK_LIMIT_CHANGE) ||
	    !selector_is_below(selector, mark->cgroup->text))
		return UNRELATED;
	return mark->descendants ? FOLDED_ABOVE : LIMIT_ABOVE;
}

/* Takes from a mark all that tells of other cgroups. Returns false if that is the whole of it. */
static bool limit_to_scope(struct mark *mark, const struct scope *scope)
{
	enum relation relation = relation_of(mark, scope->subject);
	const char *limited = mark->limit_cgroup ? mark->limit_cgroup->text : NULL;
	bool held = mark->kind == MARK_LIMIT_CHANGE ? scope_holds_limits(scope, mark->cgroup->text)
						    : scope_holds_tasks(scope, mark->cgroup->text);

	if (relation == UNRELATED && (mark->descendants || !held))
		return false;
	if (limited && !scope_holds_limits(scope, limited)) {
		path_unref(mark->limit_cgroup);
		mark->limit_cgroup = path_new(LEFT_OUT_PATH);
		free(TAKE(mark->before));
		free(TAKE(mark->after));
	}
	/* Whoever sets a limit is seldom subject to it. */
	if (mark->kind == MARK_LIMIT_CHANGE) {
		free(TAKE(mark->process));
		mark->pid = 0;
	}
	if (relation == FOLDED_ABOVE)
		mark_drop_details(mark);
	return true;
}

struct span past_marks_span(const struct past *past, struct span span)
{
	uint64_t end_ns = past_extent(past, BLOCK_MARKS).to_ns;

	if (span.to_ns >= end_ns)
		span.to_ns = MAX(span.to_ns, end_ns + STEP_SLACK_NS);
	return span;
}

static struct span shifted_span(const struct mark *mark, uint64_t shift_ns)
{
	return (struct span){ mark->first_ns + shift_ns, mark->last_ns + 1 + shift_ns };
}

const struct past_block *walk_next_marks(struct walk *walk, struct marks_content *content)
{
	const struct scope *scope = walk->past->scope;

	for (const struct past_block *block; (block = walk_next(walk));) {
		struct error error;
		size_t kept = 0;

		if (marks_block_read(block->block, walk->content, content, &error) < 0) {
			past_note_failure(walk->past, block->block, &error);
			continue;
		}
		FOR_EACH(mark, content->marks)
			if (spans_overlap(shifted_span(mark, block->shift_ns), walk->wanted) &&
			    (!scope || limit_to_scope(mark, scope)))
				content->marks.items[kept++] = *mark;
			else
				mark_release(mark);
		content->marks.count = kept;
		return block;
	}
	return NULL;
}

static void add_part(span_list *list, struct span span, struct span whole)
{
	if (spans_overlap(span, whole))
		span_list_add(list, (struct span){ MAX(span.from_ns, whole.from_ns),
						   MIN(span.to_ns, whole.to_ns) });
}

/* The times that have counts, and are not among those that are `covered`. */
static span_list find_unrecorded(struct past *past, struct span span, span_list *covered)
{
	struct walk walk = { past, BLOCK_COUNTS, span, ANY_STEP, .trusting = true };
	AUTO(gaps_unref) struct gaps *uncounted = NULL, *unrecorded = NULL;
	AUTO_FREE span_list counted = {};
	span_list spans = {};

	for (const struct past_block *block; (block = walk_plan(&walk));)
		add_part(&counted, block->span, span);
	uncounted = gaps_between(&counted, span);
	FOR_EACH(gap, uncounted->spans)
		PUSH(*covered, *gap);
	unrecorded = gaps_between(covered, span);
	FOR_EACH(gap, unrecorded->spans)
		PUSH(spans, *gap);
	return spans;
}

static void take_mark(struct window_marks *marks, struct mark *mark, uint64_t shift_ns,
		      enum relation relation)
{
	if (relation == FOLDED_ABOVE)
		marks->above += mark->count;
	if (relation == FOLDED_ABOVE || relation == UNRELATED)
		return;
	mark->first_ns += shift_ns;
	mark->last_ns += shift_ns;
	PUSH(marks->all, *mark);
	*mark = (struct mark){};
}

static void tidy(mark_list *list)
{
	marks_fold(list, STORM_GAP_NS);
	marks_shrink(list, MAX_WINDOW_MARKS);
}

struct window_marks past_marks(struct past *past, struct span span, const struct selector *selector)
{
	struct walk walk = { past, BLOCK_MARKS, past_marks_span(past, span), ANY_STEP };
	AUTO(marks_content_release) struct marks_content content = {};
	AUTO_FREE span_list covered = {};
	struct window_marks marks = {};

	for (const struct past_block *block; (block = walk_next_marks(&walk, &content));) {
		add_part(&covered, block->span, span);
		if (spans_overlap(block->span, span))
			marks.unnoticed |= ALL_MARK_KINDS & ~content.noticed;
		FOR_EACH(mark, content.marks)
			take_mark(&marks, mark, block->shift_ns, relation_of(mark, selector));
		if (marks.all.count / 2 >= MAX_WINDOW_MARKS)
			tidy(&marks.all);
	}
	tidy(&marks.all);
	marks.unrecorded = find_unrecorded(past, span, &covered);
	return marks;
}
