#include "cli/top/state.h"

#include "base/hash.h"
#include "cgroup/path_name.h"
#include "counts/views.h"

struct collapsed_path {
	struct path *path;
	UT_hash_handle hh;
};

static void collapsed_path_free(struct collapsed_path *entry)
{
	path_unref(entry->path);
	free(entry);
}

void top_release(struct top *top)
{
	selector_free(top->selector);
	snapshot_unref(top->newest);
	snapshot_unref(top->whole);
	snapshot_unref(top->shown);
	outline_release(&top->outline);
	HASH_DESTROY(top->collapsed_paths, collapsed_path_free);
	path_unref(top->selected);
	path_unref(top->absent);
	buffer_release(&top->filter);
	buffer_release(&top->time);
	free(top->notes);
	free(top->message);
	free(top->collapsed_rows);
	free(top->details);
}

bool top_shows_past(const struct top *top)
{
	return top->whole->header.gaps;
}

bool top_shows_gap(const struct top *top)
{
	return top_shows_past(top) && !top->whole->header.elapsed_ns;
}

void top_say(struct top *top, const char *message)
{
	free(top->message);
	top->message = message ? xstrdup(message) : NULL;
}

/* A gap has no cgroups, so when top starts in one, -G waits for a later window. */
static void look_up_cgroup(struct top *top)
{
	if (!top->cgroup || top->selector || top_shows_gap(top))
		return;
	top->selector = client_selector(top->cgroup);
	if (view_resolve(top->whole, top->selector, &top->unmatched) < 0)
		selector_free(TAKE(top->selector));
}

void top_update(struct top *top, struct snapshot *window, const char *notes)
{
	AUTO(snapshot_unref) struct snapshot *merged = NULL;

	free(top->notes);
	top->notes = notes ? xstrdup(notes) : NULL;
	top->windows++;
	snapshot_unref(top->whole);
	snapshot_unref(top->shown);
	merged = view_by_path(window);
	top->whole = view_total_waits(merged);
	look_up_cgroup(top);
	if (top_shows_gap(top) || (top->cgroup && !top->selector))
		top->shown = snapshot_new(&top->whole->header, 0);
	else
		top->shown = view_select(top->whole, top->selector, ANY_DEPTH, false);
	fields_list(&top->fields, &top->shown->header);
	/* These sums would repeat their rates, and be taken for running totals, as in top(1). */
	fields_remove(&top->fields, COLUMN_CPU_NS);
	fields_remove(&top->fields, COLUMN_READ_BYTES);
	fields_remove(&top->fields, COLUMN_WRITTEN_BYTES);
	top->filled |= fields_filled(top->shown);
	top_arrange(top);
}

static struct collapsed_path *find_collapsed(const struct top *top, const struct path *path)
{
	struct collapsed_path *entry;

	PATH_TABLE_GET(top->collapsed_paths, path, entry);
	return entry;
}

static bool passes(const struct path *path, const char *filter)
{
	AUTO_BUFFER struct buffer name = {};

	if (strcasestr(path->text, filter))
		return true;
	path_add_short_name(&name, path);
	return strcasestr(buffer_text(&name), filter);
}

int top_sort_field(const struct top *top)
{
	struct error ignored;
	int field = fields_find(&top->fields, top->sort, &ignored);

	return field < 0 ? fields_default_sort(&top->fields) : field;
}

static bool put_cursor_on(struct top *top, const struct path *path)
{
	FOR_EACH(line, top->outline.lines) {
		if (path_equal(top->shown->rows[line->row].path, path)) {
			top->cursor = (int)(line - top->outline.lines.items);
			return true;
		}
	}
	return false;
}

/* A filter keeps the ancestors of what it matches, and expands them. */
void top_arrange(struct top *top)
{
	const struct snapshot *shown = top->shown;
	const char *filter = buffer_text(&top->filter);
	AUTO_FREE bool *omitted = xcalloc(shown->n_rows, sizeof(bool));

	top->fields.set = top->set;
	fields_hide_empty(&top->fields, top->filled, top_sort_field(top));
	free(top->collapsed_rows);
	top->collapsed_rows = xcalloc(shown->n_rows, sizeof(bool));
	memset(omitted, *filter != '\0', shown->n_rows);
	for (int i = shown->n_rows - 1; i >= 0; i--) {
		const struct snapshot_row *row = &shown->rows[i];

		top->collapsed_rows[i] = !*filter && find_collapsed(top, row->path);
		omitted[i] = omitted[i] && !passes(row->path, filter);
		if (!omitted[i] && row->parent != NO_ROW)
			omitted[row->parent] = false;
	}
	outline_make(&top->outline, shown,
		     &(struct outline_options){ &top->fields, top_sort_field(top), top->reversed,
						omitted, top->collapsed_rows });
	if (top->absent && put_cursor_on(top, top->absent))
		top_keep_selection(top);
	else
		put_cursor_on(top, top->selected);
	if (top->screen != SCREEN_DETAILS)
		top_move(top, 0);
}

void top_keep_selection(struct top *top)
{
	if (top->outline.lines.count)
		path_unref(TAKE(top->absent));
}

void top_move(struct top *top, int lines)
{
	int count = (int)top->outline.lines.count;

	if (lines)
		top_keep_selection(top);
	else if (top->selected && !top->absent &&
		 snapshot_find(top->shown, top->selected) == NO_ROW)
		top->absent = TAKE(top->selected);
	top->cursor = MAX(MIN(top->cursor + lines, count - 1), 0);
	path_unref(top->selected);
	top->selected =
		count ? path_ref(top->shown->rows[top->outline.lines.items[top->cursor].row].path)
		      : NULL;
}

static void set_collapsed(struct top *top, struct path *path, bool collapsed)
{
	struct collapsed_path *entry = find_collapsed(top, path);

	if (entry && !collapsed) {
		HASH_DEL(top->collapsed_paths, entry);
		collapsed_path_free(entry);
	} else if (!entry && collapsed) {
		entry = NEW(struct collapsed_path);
		entry->path = path_ref(path);
		PATH_TABLE_PUT(top->collapsed_paths, entry);
	}
}

void top_collapse(struct top *top, bool collapsed)
{
	top_keep_selection(top);
	if (top->selected)
		set_collapsed(top, top->selected, collapsed);
	top_arrange(top);
}

void top_collapse_all(struct top *top)
{
	if (top->collapsed_paths)
		HASH_DESTROY(top->collapsed_paths, collapsed_path_free);
	else
		FOR_EACH(line, top->outline.lines)
			if (line->level == 1 && line->has_children)
				set_collapsed(top, top->shown->rows[line->row].path, true);
	top_arrange(top);
}
