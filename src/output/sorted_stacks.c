#include "output/sorted_stacks.h"

static struct sorted_line line_of(const struct sorted_stacks *sorted, uint32_t index)
{
	const struct sample *sum = &sorted->profile->sums->all.items[index];
	const uint32_t *start = &sorted->task_starts[sum->task];
	struct stack stack = profile_stack(sorted->profile, sum);

	return (struct sorted_line){ sorted->of_tasks.items + start[0], stack.frames,
				     start[1] - start[0], stack.depth, index };
}

static inline uint32_t label_at(const struct sorted_stacks *sorted, const struct sorted_line *line,
				size_t level)
{
	if (level < line->head_length)
		return line->head[level];
	level -= line->head_length;
	return level < line->depth ? sorted->frame_labels[line->frames[level]] : END_OF_LINE;
}

static inline size_t count_shared(const struct sorted_stacks *sorted, const struct sorted_line *a,
				  const struct sorted_line *b)
{
	size_t level = 0;

	while (label_at(sorted, a, level) == label_at(sorted, b, level) &&
	       level < a->head_length + a->depth)
		level++;
	return level;
}

/* A line comes before those that continue it. */
static int by_labels(const void *left, const void *right, void *context)
{
	const struct sorted_stacks *sorted = context;
	size_t level = count_shared(sorted, left, right);
	uint32_t a = label_at(sorted, left, level), b = label_at(sorted, right, level);

	if (a == END_OF_LINE || b == END_OF_LINE)
		return COMPARE(b, a);
	return COMPARE(sorted->ranks[a], sorted->ranks[b]);
}

static int by_text(const void *left, const void *right, void *labels)
{
	return strcmp(interner_key(labels, *(const uint32_t *)left),
		      interner_key(labels, *(const uint32_t *)right));
}

static void rank_labels(struct sorted_stacks *sorted)
{
	uint32_t count = interner_count(&sorted->labels);
	AUTO_FREE uint32_t *order = xcalloc(count, sizeof(*order));

	for (uint32_t label = 0; label < count; label++)
		order[label] = label;
	qsort_r(order, count, sizeof(*order), by_text, &sorted->labels);
	sorted->ranks = xcalloc(count, sizeof(*sorted->ranks));
	for (uint32_t rank = 0; rank < count; rank++)
		sorted->ranks[order[rank]] = rank;
}

static void label_tasks(struct sorted_stacks *sorted, const struct labeller *labeller)
{
	const struct samples *sums = sorted->profile->sums;
	AUTO_BUFFER struct buffer text = {};

	sorted->task_starts = xcalloc(interner_count(&sums->tasks) + 1, sizeof(uint32_t));
	for (uint32_t id = 0; id < interner_count(&sums->tasks); id++) {
		struct task_labels task = samples_task(sums, id);

		text.size = 0;
		labeller->task(&text, &task);
		for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
			PUSH(sorted->of_tasks, interner_add_text(&sorted->labels, text.data + at));
		sorted->task_starts[id + 1] = sorted->of_tasks.count;
	}
}

static void label_frames(struct sorted_stacks *sorted, const struct labeller *labeller)
{
	uint32_t count = interner_count(&sorted->profile->sums->stacks.frames);
	AUTO_BUFFER struct buffer text = {};

	sorted->frame_labels = xcalloc(count, sizeof(uint32_t));
	for (uint32_t id = 0; id < count; id++) {
		struct frame frame = profile_frame(sorted->profile, id);

		text.size = 0;
		labeller->frame(&text, &frame);
		sorted->frame_labels[id] = interner_add_text(&sorted->labels, buffer_text(&text));
	}
}

void sorted_stacks_make(struct sorted_stacks *sorted, const struct profile *profile,
			const struct labeller *labeller)
{
	*sorted = (struct sorted_stacks){ profile };
	label_tasks(sorted, labeller);
	label_frames(sorted, labeller);
	rank_labels(sorted);
	for (uint32_t i = 0; i < profile->sums->all.count; i++)
		if (profile_weight(profile, &profile->sums->all.items[i]))
			PUSH(sorted->lines, line_of(sorted, i));
	if (sorted->lines.count)
		qsort_r(sorted->lines.items, sorted->lines.count, sizeof(struct sorted_line),
			by_labels, sorted);
	FOR_EACH(line, sorted->lines)
		if (line != sorted->lines.items)
			line->shared = count_shared(sorted, line - 1, line);
}

void sorted_stacks_release(struct sorted_stacks *sorted)
{
	interner_release(&sorted->labels);
	free(sorted->ranks);
	free(sorted->frame_labels);
	free(sorted->task_starts);
	free(sorted->of_tasks.items);
	free(sorted->lines.items);
}

uint32_t sorted_stacks_label(const struct sorted_stacks *sorted, size_t index, size_t level)
{
	return label_at(sorted, &sorted->lines.items[index], level);
}

uint64_t sorted_stacks_weight(const struct sorted_stacks *sorted, size_t line)
{
	return profile_weight(sorted->profile,
			      &sorted->profile->sums->all.items[sorted->lines.items[line].sum]);
}

bool sorted_stacks_equal(const struct sorted_stacks *sorted, size_t line, size_t other)
{
	return !by_labels(&sorted->lines.items[line], &sorted->lines.items[other], (void *)sorted);
}
