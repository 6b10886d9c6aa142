#include "output/counts/outline.h"

#include "cgroup/path_name.h"

/* Deeper levels are indented no further, so that their names stay on the screen. */
#define DEEPEST_INDENT 12

struct ranked_row {
	int row;
	double value;
	const char *path;
};

static int by_rank(const void *a, const void *b)
{
	const struct ranked_row *x = a, *y = b;

	if (x->value != y->value)
		return COMPARE(y->value, x->value);
	return strverscmp(x->path, y->path);
}

/* Links each row to its first child and its next sibling. Returns the first root. */
static int link_sorted(const struct snapshot *snapshot, const struct outline_options *options,
		       int *first_child, int *next_sibling)
{
	AUTO_FREE struct ranked_row *ranked = xcalloc(snapshot->n_rows, sizeof(*ranked));
	int count = snapshot->n_rows, first_root = NO_ROW;

	for (int i = 0; i < count; i++) {
		const struct snapshot_row *row = &snapshot->rows[i];
		double value =
			options->sort ? field_value(options->fields, options->sort, row_inputs(row))
				      : 0;

		ranked[i] = (struct ranked_row){ i, value, row->path->text };
		first_child[i] = NO_ROW;
	}
	qsort(ranked, count, sizeof(*ranked), by_rank);
	for (int i = 0; i < count; i++) {
		int row = ranked[options->reversed ? i : count - 1 - i].row;
		int parent = snapshot->rows[row].parent;
		int *first = parent == NO_ROW ? &first_root : &first_child[parent];

		if (options->omitted && options->omitted[row])
			continue;
		next_sibling[row] = *first;
		*first = row;
	}
	return first_root;
}

void outline_make(struct outline *outline, const struct snapshot *snapshot,
		  const struct outline_options *options)
{
	AUTO_FREE int *first_child = xcalloc(snapshot->n_rows, sizeof(int));
	AUTO_FREE int *next_sibling = xcalloc(snapshot->n_rows, sizeof(int));
	int row = link_sorted(snapshot, options, first_child, next_sibling), level = 0;
	uint64_t continued = 0;

	outline->lines.count = 0;
	while (row != NO_ROW) {
		uint64_t bit = UINT64_C(1) << MIN(level, DEEPEST_INDENT);
		bool has_children = first_child[row] != NO_ROW;

		continued = next_sibling[row] == NO_ROW ? continued & ~bit : continued | bit;
		PUSH(outline->lines,
		     ((struct outline_line){ row, level, continued, has_children }));
		if (has_children && !(options->collapsed && options->collapsed[row])) {
			row = first_child[row];
			level++;
			continue;
		}
		for (; level && next_sibling[row] == NO_ROW; level--)
			row = snapshot->rows[row].parent;
		row = next_sibling[row];
	}
}

void outline_release(struct outline *outline)
{
	free(outline->lines.items);
}

void outline_add_name(struct buffer *out, const struct snapshot *snapshot,
		      const struct outline_line *line)
{
	static const char *const branches[2][4] = { { "  ", "| ", "`-", "|-" },
						    { "  ", "│ ", "└─", "├─" } };
	const struct snapshot_row *row = &snapshot->rows[line->row];
	int indent = MIN(line->level, DEEPEST_INDENT);
	AUTO_BUFFER struct buffer name = {};

	for (int level = 1; level <= indent; level++)
		buffer_puts(out, branches[MB_CUR_MAX > 1]
					 [2 * (level == indent) + (line->continued >> level & 1)]);
	if (line->level)
		path_add_branch_name(&name, row->path);
	else if (path_is_named(row->path))
		path_add_short_name(&name, row->path);
	else
		buffer_puts(&name, row->path->text);
	text_add_printable(out, buffer_text(&name));
	if (row->removed)
		buffer_puts(out, " (removed)");
}
