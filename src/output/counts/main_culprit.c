#include "output/counts/main_culprit.h"

#include "base/text.h"
#include "cgroup/path_name.h"
#include "counts/blockers.h"
#include "output/counts/figures.h"

/* Where a name would have less, it gets the room of the reason too. */
#define NARROWEST_NAME 6

static void add_name(struct buffer *out, const struct culprit *culprit, const struct path *victim)
{
	if (!culprit->path)
		buffer_printf(out, "(%s)", culprit_kind_names[culprit->kind]);
	else if (!culprit->descendants && path_equal(culprit->path, victim))
		buffer_puts(out, "(itself)");
	else if (!culprit->descendants && culprit->path->length == 1)
		buffer_puts(out, "(root cgroup)");
	else
		path_add_short_name(out, culprit->path);
	buffer_puts(out, culprit_suffix(culprit));
}

static void add_fitted(struct buffer *out, struct buffer *name, int width)
{
	AUTO_BUFFER struct buffer printable = {};

	text_add_printable(&printable, buffer_text(name));
	text_add_fitted(out, buffer_text(&printable),
			MIN(text_width(buffer_text(&printable)), width));
}

/* An address is of no use in part, and tells the reason by itself, as the freezer and a limit
 * on memory do. A question mark follows a culprit that is inferred. */
static void add_blocker(struct buffer *out, const struct blocker *blocker,
			const struct path *victim, int width)
{
	const char *reason = reason_table[blocker->reason].name;
	bool is_inferred = blocker_is_inferred(blocker);
	int room = MAX(width - is_inferred, 0), needed = NARROWEST_NAME;
	int left = room - text_width(reason) - text_width(": ");
	AUTO_BUFFER struct buffer name = {};

	if (blocker->limit)
		buffer_printf(&name, "(%s)", blocker->limit);
	else if (blocker->address)
		buffer_puts(&name, address_text(blocker->address).text);
	else
		add_name(&name,
			 &(struct culprit){ blocker->path, 0, blocker->kind, blocker->descendants },
			 victim);
	if (blocker->address || blocker->kind == CULPRIT_FREEZER ||
	    blocker->kind == CULPRIT_SIGNAL || (blocker->limit && is_inferred))
		needed = text_width(buffer_text(&name));
	if (left >= needed)
		buffer_printf(out, "%s: ", reason);
	add_fitted(out, &name, left >= needed ? left : room);
	if (is_inferred && width)
		buffer_putc(out, '?');
}

static uint64_t add_blocked(struct buffer *out, const struct snapshot_row *row, enum column column,
			    int width)
{
	struct blocker ranked[MAX_BLOCKERS];
	int count = waits_rank_blockers(row->total_waits, ranked);

	for (const struct blocker *blocker = ranked; blocker < ranked + count; blocker++) {
		if (reason_table[blocker->reason].column != column)
			continue;
		add_blocker(out, blocker, row->path, width);
		return blocker->blocked_ns;
	}
	return 0;
}

uint64_t main_culprit_add(struct buffer *out, const struct snapshot_row *row, column_set columns,
			  int width)
{
	enum column column = usage_largest(row->total, columns);
	AUTO_BUFFER struct buffer name = {};
	struct culprit ranked[MAX_RANKED];

	if (!row->total[column])
		return 0;
	if (column != COLUMN_WAIT_NS)
		return add_blocked(out, row, column, width);
	if (!waits_rank(row->total_waits, REASON_CPU, ranked))
		return 0;
	add_name(&name, ranked, row->path);
	add_fitted(out, &name, width);
	return ranked->wait_ns;
}
