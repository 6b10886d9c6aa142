#include "output/counts/figures.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"

#define BYTES_WIDTH 7

#define READING_COLUMNS (COLUMN_BIT(N_COLUMNS) - COLUMN_BIT(COLUMN_READINGS))
#define IO_BYTES (COLUMN_BIT(COLUMN_READ_BYTES) | COLUMN_BIT(COLUMN_WRITTEN_BYTES))
#define REQUESTS (COLUMN_BIT(COLUMN_READS) | COLUMN_BIT(COLUMN_WRITES))
#define TITLES(text) .title = (text), .timeline_title = (text)

const char *const figure_set_names[] = { "usual", "memory", "io" };

/* They keep this order, and none stands before the first column that it is made of. */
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
	  FIGURE_MEAN, COLUMN_BIT(COLUMN_REPLY_NS), COLUMN_BIT(COLUMN_REPLIES), STALL,
	  TITLES("REPLY"), .importance = IMPORTANCE_HIGH, .sparse = true },
	{ "replies", "Replies given in a second",
	  FIGURE_RATE, COLUMN_BIT(COLUMN_REPLIES), .title = "REPLY/S", .sparse = true },
	{ "stolen_ns", "The part of the CPU time that a hypervisor took",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_STOLEN_NS), .title = "STOLEN", .sparse = true },

	{ "memory", "Memory in use at the end, with the cache of files",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_MEMORY_BYTES), TITLES("MEM"),
	  .importance = IMPORTANCE_HIGH, .sparse = true, .set = FIGURES_MEMORY, .leads = true },
	{ "limit_bytes", "The nearest limit on memory, which may be an ancestor's",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_LIMIT_BYTES), TITLES("LIMIT"),
	  .importance = IMPORTANCE_HIGH, .sparse = true, .set = FIGURES_MEMORY },
	{ "full", "MEM as a share of LIMIT",
	  FIGURE_PERCENT, COLUMN_BIT(COLUMN_MEMORY_BYTES), COLUMN_BIT(COLUMN_LIMIT_BYTES),
	  TITLES("FULL%"), .importance = IMPORTANCE_HIGH, .sparse = true, .set = FIGURES_MEMORY },
	{ "peak_bytes", "The most memory that was in use",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_PEAK_BYTES), TITLES("PEAK"),
	  .importance = IMPORTANCE_LOW, .sparse = true, .set = FIGURES_MEMORY },
	{ "anon_bytes", "The part of MEM that no file backs, such as heaps and stacks",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_ANON_BYTES), TITLES("ANON"),
	  .importance = IMPORTANCE_HIGH, .sparse = true, .set = FIGURES_MEMORY },
	{ "cache_bytes", "The part of MEM that caches files, or holds those of tmpfs",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_CACHE_BYTES), TITLES("CACHE"),
	  .importance = IMPORTANCE_HIGH, .sparse = true, .set = FIGURES_MEMORY },
	{ "swap_bytes", "Swap in use, which is not a part of MEM",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_SWAP_BYTES), TITLES("SWAP"),
	  .importance = IMPORTANCE_HIGH, .sparse = true, .set = FIGURES_MEMORY },
	{ "refaults", "Evicted pages that were read again; many mean too little memory",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_REFAULTS),
	  .title = "REFAULTS", .timeline_title = "REFAULT/S",
	  .importance = IMPORTANCE_HIGH, .sparse = true, .set = FIGURES_MEMORY },

	{ "io", "Bytes read from disks and written to them in a second",
	  FIGURE_RATE, IO_BYTES, TITLES("IO/S"), .sparse = true, .set = FIGURES_IO, .leads = true },
	{ "read_rate", "The part of IO/S that was read",
	  FIGURE_RATE, COLUMN_BIT(COLUMN_READ_BYTES), TITLES("READ/S"),
	  .importance = IMPORTANCE_HIGH, .set = FIGURES_IO },
	{ "write_rate", "The part of IO/S that was written",
	  FIGURE_RATE, COLUMN_BIT(COLUMN_WRITTEN_BYTES), TITLES("WRITE/S"),
	  .importance = IMPORTANCE_HIGH, .set = FIGURES_IO },
	{ "reads", "Requests that read from a disk in a second",
	  FIGURE_RATE, COLUMN_BIT(COLUMN_READS), TITLES("R-IOPS"),
	  .importance = IMPORTANCE_HIGH, .set = FIGURES_IO },
	{ "writes", "Requests that wrote to a disk in a second",
	  FIGURE_RATE, COLUMN_BIT(COLUMN_WRITES), TITLES("W-IOPS"),
	  .importance = IMPORTANCE_HIGH, .set = FIGURES_IO },
	{ "io_ns", "The mean time of those requests",
	  FIGURE_MEAN, COLUMN_BIT(COLUMN_IO_NS), REQUESTS, TITLES("LATENCY"),
	  .importance = IMPORTANCE_HIGH, .set = FIGURES_IO },
	{ "read_bytes", "Bytes read from disks in all",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_READ_BYTES), .title = "READ", .set = FIGURES_IO },
	{ "written_bytes", "Bytes written to disks in all",
	  FIGURE_SUM, COLUMN_BIT(COLUMN_WRITTEN_BYTES), .title = "WRITTEN", .set = FIGURES_IO },
};
/* clang-format on */

_Static_assert(N_COLUMNS + LENGTH(derived) <= MAX_FIGURES, "the list needs more room");

static column_set inputs_of(const struct figure *figure)
{
	return figure->columns | figure->per;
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
	size_t next = 0;
	int count = 0;

	for (int column = 0; column < N_COLUMNS; column++) {
		if (column_table[column].title || column_table[column].timeline_title)
			figures[count++] = figure_of(&column_table[column]);
		while (next < LENGTH(derived) &&
		       __builtin_ctzll(inputs_of(&derived[next])) <= column)
			figures[count++] = derived[next++];
	}
	return count;
}

bool figure_is_in(const struct figure *figure, enum figure_set set)
{
	return figure->set == set || (figure->leads && set == FIGURES_USUAL);
}

bool figure_is_measured(const struct figure *figure, column_set measured)
{
	return !(inputs_of(figure) & ~measured & ~READING_COLUMNS);
}

bool figure_is_empty(const struct figure *figure, column_set filled)
{
	return figure->sparse &&
	       !((figure->kind == FIGURE_PERCENT ? figure->per : inputs_of(figure)) & filled);
}

enum column figure_column(const struct figure *figure)
{
	return __builtin_ctzll(figure->columns);
}

uint64_t figure_unit_ns(const struct figure *figure)
{
	return column_unit_ns(figure_column(figure));
}

static bool is_size(const struct figure *figure)
{
	return figure->kind != FIGURE_PERCENT &&
	       column_table[figure_column(figure)].unit == UNIT_BYTES;
}

column_set inputs_filled(struct figure_inputs inputs)
{
	column_set filled = usage_filled(inputs.usage);

	for (int column = COLUMN_READINGS; inputs.readings && column < N_COLUMNS; column++)
		filled |= readings_get(inputs.readings, column) ? COLUMN_BIT(column) : 0;
	return filled;
}

static double sum_of(struct figure_inputs inputs, column_set columns)
{
	double sum = (double)usage_sum(inputs.usage, columns & ~READING_COLUMNS);

	for (columns &= READING_COLUMNS; columns; columns &= columns - 1)
		sum += (double)readings_get(inputs.readings, __builtin_ctzll(columns));
	return sum;
}

double figure_value(const struct figure *figure, struct figure_inputs inputs, uint64_t measured_ns)
{
	double sum = sum_of(inputs, figure->columns), per = sum_of(inputs, figure->per);
	const uint64_t *usage = inputs.usage;

	if (inputs_of(figure) & READING_COLUMNS & ~(inputs.readings ? inputs.readings->present : 0))
		return -1;
	switch (figure->kind) {
	case FIGURE_RATE:
		return sum * (double)SECOND / (double)MAX(measured_ns, 1);
	case FIGURE_MEAN:
		if (per > 0)
			return sum / per;
		return sum > 0 && figure->unended ? INFINITY : -1;
	case FIGURE_PERCENT:
		return per > 0 ? 100 * sum / per : -1;
	case FIGURE_LARGEST:
		return sum > 0 ? (double)usage[usage_largest(usage, figure->columns)] : -1;
	default:
		return sum;
	}
}

struct human figure_text(const struct figure *figure, struct figure_inputs inputs,
			 uint64_t measured_ns)
{
	double value = figure_value(figure, inputs, measured_ns);
	uint64_t unit_ns = figure_unit_ns(figure);
	struct human human = { "-" };

	if (value < 0)
		return human;
	if (isinf(value) || figure->kind == FIGURE_LARGEST) {
		snprintf(human.text, sizeof(human.text), "%s",
			 isinf(value)
				 ? figure->unended
				 : column_member(usage_largest(inputs.usage, figure->columns)));
		return human;
	}
	if (figure->kind == FIGURE_PERCENT && value < 9999) {
		snprintf(human.text, sizeof(human.text), "%.1f", value);
		return human;
	}
	if (is_size(figure))
		return human_bytes(value);
	if (unit_ns)
		return human_duration((uint64_t)MIN(value * (double)unit_ns, LONGEST_NS));
	return figure->kind == FIGURE_RATE ? human_rate(value) : human_count(value);
}

int figure_width(const struct figure *figure)
{
	int width = is_size(figure) ? BYTES_WIDTH : VALUE_WIDTH;

	for (int column = 0; figure->kind == FIGURE_LARGEST && column < COLUMN_EVENTS; column++)
		if (figure->columns & COLUMN_BIT(column))
			width = MAX(width, (int)strlen(column_member(column)));
	return width;
}

uint64_t header_measured_ns(const struct snapshot_header *header, enum column column)
{
	return (column < COLUMN_EVENTS ? header->measured_ns[column] : 0) ?: header->elapsed_ns;
}

enum column usage_largest(const uint64_t *usage, column_set columns)
{
	enum column largest = __builtin_ctzll(columns);

	for (; columns; columns &= columns - 1)
		if (usage[__builtin_ctzll(columns)] > usage[largest])
			largest = __builtin_ctzll(columns);
	return largest;
}
