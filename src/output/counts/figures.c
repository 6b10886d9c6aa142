#include "output/counts/figures.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"

/* Each stands after the first column that it is made of. */
/* clang-format off */
static const struct figure derived[] = {
	{ DEFAULT_ORDER, NULL, FIGURE_SUM, COLUMN_BIT(COLUMN_CPU_NS) | BLOCKED_COLUMNS },
	{ "blocked_ns", "Time that threads had work, but were held up by something else",
	  FIGURE_SUM, BLOCKED_COLUMNS,
	  .title = "BLOCKED", .timeline_title = "BLOCK%", .importance = IMPORTANCE_HIGH },
	{ "reason", "The largest part of that: disk, memory, lock, peer, stopped or other",
	  FIGURE_LARGEST, BLOCKED_COLUMNS,
	  .title = "ON", .importance = IMPORTANCE_LOW, .sparse = true },
	{ "reply_ns", "The mean time to reply on TCP; '" STALL "' if requests got no reply",
	  FIGURE_MEAN, COLUMN_BIT(COLUMN_REPLY_NS), COLUMN_REPLIES, STALL,
	  .title = "REPLY", .timeline_title = "REPLY", .importance = IMPORTANCE_HIGH,
	  .sparse = true },
	{ "replies", "Replies given in a second",
	  FIGURE_RATE, COLUMN_BIT(COLUMN_REPLIES), .title = "REPLY/S", .sparse = true },
	{ "stolen_ns", "The part of the CPU time that a hypervisor took",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_STOLEN_NS), .title = "STOLEN", .sparse = true },
};
/* clang-format on */

_Static_assert(COLUMN_EVENTS + LENGTH(derived) <= MAX_FIGURES, "the list needs more room");

static column_set inputs_of(const struct figure *figure)
{
	return figure->columns | (figure->kind == FIGURE_MEAN ? COLUMN_BIT(figure->per) : 0);
}

static struct figure figure_of(const struct column_info *column)
{
	enum importance importance = column->minor ? IMPORTANCE_LOW : IMPORTANCE_USUAL;

	return (struct figure){
		column->name,
		column->help,
		FIGURE_SUM,
		COLUMN_BIT(column->index),
		.title = column->title,
		.timeline_title = column->timeline_title,
		.importance = column->index == COLUMN_WAIT_NS ? IMPORTANCE_HIGH : importance,
		.after_events = column->minor,
	};
}

int figures_list(struct figure figures[MAX_FIGURES])
{
	int count = 0;

	for (int column = 0; column < COLUMN_EVENTS; column++) {
		if (column_table[column].title || column_table[column].timeline_title)
			figures[count++] = figure_of(&column_table[column]);
		for (size_t i = 0; i < LENGTH(derived); i++)
			if (__builtin_ctzll(inputs_of(&derived[i])) == column)
				figures[count++] = derived[i];
	}
	return count;
}

bool figure_is_measured(const struct figure *figure, column_set measured)
{
	return !(inputs_of(figure) & ~measured);
}

bool figure_is_empty(const struct figure *figure, column_set filled)
{
	return figure->sparse && !(inputs_of(figure) & filled);
}

enum column figure_column(const struct figure *figure)
{
	return __builtin_ctzll(figure->columns);
}

uint64_t figure_unit_ns(const struct figure *figure)
{
	return column_unit_ns(figure_column(figure));
}

double figure_value(const struct figure *figure, const uint64_t *usage, uint64_t measured_ns)
{
	double sum = (double)usage_sum(usage, figure->columns);

	switch (figure->kind) {
	case FIGURE_RATE:
		return sum * (double)SECOND / (double)MAX(measured_ns, 1);
	case FIGURE_MEAN:
		if (usage[figure->per])
			return sum / (double)usage[figure->per];
		return sum > 0 ? INFINITY : -1;
	case FIGURE_LARGEST:
		return sum > 0 ? (double)usage[usage_largest(usage, figure->columns)] : -1;
	default:
		return sum;
	}
}

struct human figure_text(const struct figure *figure, const uint64_t *usage, uint64_t measured_ns)
{
	double value = figure_value(figure, usage, measured_ns);
	uint64_t unit_ns = figure_unit_ns(figure);
	struct human human = { "-" };

	if (value < 0)
		return human;
	if (isinf(value) || figure->kind == FIGURE_LARGEST) {
		snprintf(human.text, sizeof(human.text), "%s",
			 isinf(value) ? figure->unended
				      : column_member(usage_largest(usage, figure->columns)));
		return human;
	}
	if (unit_ns)
		return human_duration((uint64_t)MIN(value * (double)unit_ns, LONGEST_NS));
	return figure->kind == FIGURE_RATE ? human_rate(value) : human_count(value);
}

uint64_t header_measured_ns(const struct snapshot_header *header, enum column column)
{
	return header->measured_ns[column] ?: header->elapsed_ns;
}

enum column usage_largest(const uint64_t *usage, column_set columns)
{
	enum column largest = __builtin_ctzll(columns);

	for (; columns; columns &= columns - 1)
		if (usage[__builtin_ctzll(columns)] > usage[largest])
			largest = __builtin_ctzll(columns);
	return largest;
}
