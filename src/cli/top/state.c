#include "cli/top/state.h"

#include "base/clock.h"
#include "base/hash.h"
#include "model/labels.h"
#include "model/views.h"

/* A removed cgroup stays on the screen for up to this long. */
#define RECENT_NS (20 * SECOND)

struct fold {
	struct name *path;
	UT_hash_handle hh;
};

static void fold_free(struct fold *fold)
{
	name_unref(fold->path);
	free(fold);
}

void top_release(struct top *top)
{
	snapshot_unref(top->latest);
	snapshot_unref(top->elder);
	snapshot_unref(top->whole);
	snapshot_unref(top->shown);
	outline_release(&top->outline);
	HASH_DESTROY(top->folds, fold_free);
	name_unref(top->selected);
	buffer_release(&top->filter);
	free(top->folded_rows);
	free(top->functions);
}

void top_update(struct top *top, struct snapshot *snapshot)
{
	AUTO(snapshot_unref) struct snapshot *before = top->latest, *window = NULL;
	bool continues = before && before->header.started_ns == snapshot->header.started_ns;

	top->latest = snapshot;
	if (continues && !top->paused) {
		window = view_window(before, snapshot, top->elder);
		snapshot_unref(top->whole);
		snapshot_unref(top->shown);
		top->whole = view_by_path(window, PATHS_LISTED);
		top->shown = view_select(top->whole, top->selector, ANY_DEPTH, false);
		fields_list(&top->fields, &top->shown->header);
		top_arrange(top);
	}
	if (!continues || snapshot->header.elapsed_ns - top->elder->header.elapsed_ns > RECENT_NS) {
		snapshot_unref(top->elder);
		top->elder = snapshot_ref(continues ? before : snapshot);
	}
}

static struct fold *find_fold(const struct top *top, const struct name *path)
{
	struct fold *fold;

	HASH_FIND(hh, top->folds, path->text, path->length, fold);
	return fold;
}

static bool passes(const char *path, const char *filter)
{
	AUTO_BUFFER struct buffer name = {};

	if (strcasestr(path, filter))
		return true;
	labels_add_short_name(&name, path);
	return strcasestr(buffer_text(&name), filter);
}

int top_sort_field(const struct top *top)
{
	struct error ignored;
	int field = fields_find(&top->fields, top->sort, &ignored);

	return field < 0 ? DEFAULT_SORT_FIELD : field;
}

/* A filter keeps the ancestors of what it matches, and opens their folds. */
void top_arrange(struct top *top)
{
	const struct snapshot *shown = top->shown;
	const char *filter = buffer_text(&top->filter);
	AUTO_FREE bool *omitted = NULL;

	if (!shown)
		return;
	omitted = xcalloc(shown->n_rows, sizeof(bool));
	free(top->folded_rows);
	top->folded_rows = xcalloc(shown->n_rows, sizeof(bool));
	memset(omitted, *filter != '\0', shown->n_rows);
	for (int i = shown->n_rows - 1; i >= 0; i--) {
		const struct snapshot_row *row = &shown->rows[i];

		top->folded_rows[i] = !*filter && find_fold(top, row->path);
		omitted[i] = omitted[i] && !passes(row->path->text, filter);
		if (!omitted[i] && row->parent != NO_ROW)
			omitted[row->parent] = false;
	}
	outline_make(&top->outline, shown,
		     &(struct outline_options){ &top->fields, top_sort_field(top), top->reversed,
						omitted, top->folded_rows });
	FOR_EACH(line, top->outline.lines)
		if (name_equal(shown->rows[line->row].path, top->selected))
			top->cursor = (int)(line - top->outline.lines.items);
	if (top->screen != SCREEN_DETAILS)
		top_move(top, 0);
}

void top_move(struct top *top, int lines)
{
	int count = (int)top->outline.lines.count;

	top->cursor = MAX(MIN(top->cursor + lines, count - 1), 0);
	name_unref(top->selected);
	top->selected =
		count ? name_ref(top->shown->rows[top->outline.lines.items[top->cursor].row].path)
		      : NULL;
}

static void set_fold(struct top *top, struct name *path, bool folded)
{
	struct fold *fold = find_fold(top, path);

	if (fold && !folded) {
		HASH_DEL(top->folds, fold);
		fold_free(fold);
	} else if (!fold && folded) {
		fold = NEW(struct fold);
		fold->path = name_ref(path);
		HASH_ADD_KEYPTR(hh, top->folds, path->text, path->length, fold);
	}
}

void top_fold(struct top *top, bool folded)
{
	if (top->selected)
		set_fold(top, top->selected, folded);
	top_arrange(top);
}

void top_fold_all(struct top *top)
{
	if (top->folds)
		HASH_DESTROY(top->folds, fold_free);
	else
		FOR_EACH(line, top->outline.lines)
			if (line->level == 1 && line->has_children)
				set_fold(top, top->shown->rows[line->row].path, true);
	top_arrange(top);
}
