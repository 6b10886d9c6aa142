/* Who is in a report or an export, as it is made and as it is read. */
#include "analysis/explain/explain.h"
#include "analysis/explain/file_scope.h"
#include "analysis/explain/kinds/kind.h"
#include "base/wall_time.h"
#include "cgroup/left_out.h"
#include "cgroup/path_name.h"
#include "history/past_counts.h"
#include "query/answer_private.h"

#define MOST_LISTED 20

/* The cgroups that have rows in the window. */
static struct step *read_names(struct past *past, const struct window *window)
{
	AUTO(steps_release) struct steps steps = { .names_only = true, .with_idle = true };
	struct step *names = step_new(NULL);

	steps_begin(&steps, past, window, ANY_STEP);
	for (const struct step *step; (step = steps_next(&steps));) {
		step_add_names(names, step, false);
		step_shrink(names, WINDOW_MEMORY);
	}
	return names;
}

static bool is_partial(const struct cgroup_table *cgroups, uint32_t id)
{
	return id == ROOT_CGROUP || cgroup_table_is_partial(cgroups, id);
}

/* Those that are not below one which is there whole. Frees with free(). */
static uint32_t *find_tops(const struct step *names, size_t *count)
{
	AUTO_FREE bool *whole = xcalloc(names->rows.count + 1, sizeof(*whole));
	uint32_t *tops = xcalloc(names->rows.count + 1, sizeof(*tops));

	*count = 0;
	for (uint32_t id = 0; id < names->rows.count; id++) {
		whole[id] = whole[cgroup_table_parent(&names->cgroups, id)];
		if (whole[id] || !names->rows.items[id].listed)
			continue;
		whole[id] = !is_partial(&names->cgroups, id);
		tops[(*count)++] = id;
	}
	return tops;
}

static void add_name(struct buffer *out, const char *before, const char *name)
{
	AUTO_FREE char *cut = xprintf("%.200s", name);

	buffer_puts(out, before);
	text_add_printable(out, cut);
}

static void add_top(struct buffer *out, const struct cgroup_table *cgroups, uint32_t id)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO(path_unref) struct path *path = path_new(cgroup_table_text(cgroups, id, &text));
	AUTO_FREE char *name = NULL;

	cgroup_table_amend(cgroups, id, path);
	name = path_full_name(path);
	if (id == ROOT_CGROUP)
		buffer_puts(out, "the root cgroup's own tasks");
	else
		add_name(out, is_partial(cgroups, id) ? "a part of " : "", name);
}

/* Lists who is there beside `subject`, which may be NULL. */
static void add_others(struct buffer *out, const struct step *names, const struct selector *subject)
{
	AUTO_BUFFER struct buffer text = {};
	size_t n_tops, count = 0;
	AUTO_FREE uint32_t *tops = find_tops(names, &n_tops);

	for (size_t i = 0; i < n_tops; i++)
		if (!subject ||
		    !selector_includes(subject, cgroup_table_text(&names->cgroups, tops[i], &text)))
			tops[count++] = tops[i];
	for (size_t i = 0; i < MIN(count, MOST_LISTED); i++) {
		buffer_puts(out, !i ? "" : i + 1 < count ? ", " : " and ");
		add_top(out, &names->cgroups, tops[i]);
	}
	if (count > MOST_LISTED)
		buffer_printf(out, " and %zu more", count - MOST_LISTED);
}

static void note_part(struct answer *answer, const struct window *window,
		      const struct selector *subject)
{
	AUTO(step_unref) struct step *names = read_names(answer->past, window);
	AUTO_BUFFER struct buffer others = {};

	add_others(&others, names, subject);
	buffer_puts(&answer->holds, FILE_HOLDS);
	if (subject)
		add_name(&answer->holds, "", selector_name(subject));
	if (others.size)
		buffer_printf(&answer->holds, "%s%s",
			      subject ? ", and the causes in its findings: " : "only ",
			      buffer_text(&others));
	else if (!subject)
		buffer_puts(&answer->holds, "only some cgroups");
	buffer_puts(&answer->holds,
		    "; all other cgroups are not in this file, and count only in the "
		    "host's totals\n");
}

/* A file leaves out the same cgroups throughout, so any step tells. */
static bool leaves_out(struct past *past)
{
	AUTO(steps_release) struct steps steps = { .names_only = true };

	if (!past->partial && past->blocks.count && past->blocks.items->block->file &&
	    past->blocks.items->block->file->is_export) {
		steps_begin(&steps, past, &(struct window){}, ANY_STEP);
		steps_next(&steps);
	}
	return past->partial;
}

void answer_note_source(struct answer *answer)
{
	if (leaves_out(answer->past))
		note_part(answer, &(struct window){}, NULL);
}

/* `explain` compares a trouble that fills the window with the time before, which an export lacks.
 */
static void note_missing_start(struct answer *answer, const struct findings *findings)
{
	FOR_EACH(finding, findings->all) {
		if (!findings->earlier.to_ns || finding->usual_span.to_ns ||
		    finding->kind->is_fatal)
			continue;
		buffer_printf(&answer->notes,
			      "explain will miss a trouble in this file, as it has no calm time to "
			      "compare with; to include that, export from %s\n",
			      time_local(findings->earlier.from_ns).text);
		return;
	}
}

int answer_limit_file(struct answer *answer, const struct window *window,
		      const struct window *other, struct findings **wanted, struct error *error)
{
	const struct selector *subject = answer->selector;
	bool whole = !subject || answer->query->whole_host || selector_chose(subject, "/");
	AUTO(findings_free) struct findings *findings = NULL;
	struct past *past = answer->past;
	int r = whole && !wanted ? 0
				 : explain_for_file(past, window, other, subject, &findings, error);

	if (r < 0)
		return r;
	if (!whole)
		past->scope = file_scope(past, subject, findings, !answer->query->hide_culprits);
	if (!whole && !wanted)
		note_missing_start(answer, findings);
	if (past->scope || leaves_out(past))
		note_part(answer, window, whole ? NULL : subject);
	else
		buffer_puts(&answer->holds,
			    FILE_HOLDS "every cgroup of the host, with its processes "
				       "and functions\n");
	/* Findings that are made within the scope cannot mention anybody outside it. */
	if (wanted && !whole)
		return explain_for_file(past, window, other, subject, wanted, error);
	if (wanted)
		*wanted = TAKE(findings);
	return 0;
}

char *answer_name_of_part(struct past *past, const struct window *window)
{
	AUTO(step_unref) struct step *names = read_names(past, window);
	AUTO_BUFFER struct buffer text = {};
	size_t count;
	AUTO_FREE uint32_t *tops = find_tops(names, &count);

	if (count != 1 || is_partial(&names->cgroups, *tops))
		return xstrdup("*");
	return xstrdup(cgroup_table_text(&names->cgroups, *tops, &text));
}
