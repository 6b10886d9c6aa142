#include "cli/stat/report.h"

#include <errno.h>
#include <regex.h>

#include "base/hash.h"
#include "model/paths.h"
#include "model/views.h"

#define INTERVALS_PER_HEADER 25

/* A name or a pattern. A -G without a name has neither, and stands for the system. */
struct target {
	char *label;
	struct selector *selector;
	regex_t *pattern;
};

/* A path's total at the last report. Paths continue when they are made again, ids do not. */
struct mark {
	struct name *path;
	uint64_t seen_in;
	UT_hash_handle hh;
	uint64_t total[];
};

struct stat_report {
	const struct stat_options *options;
	ARRAY(struct target) targets;
	struct mark *marks;
	uint64_t system[MAX_WIDTH];
	uint64_t started_ns, last_ns, rounds, reports;
};

/* perf's name for a path. */
static const char *relative(const char *path)
{
	return path + (path[1] != '\0');
}

static int add_name(struct stat_report *report, const char *name, const struct snapshot *first,
		    const char *mount, struct error *error)
{
	AUTO(selector_free) struct selector *selector = *name ? selector_new(name, mount) : NULL;
	int r = selector ? view_resolve(first, selector, error) : 0;

	if (r == 0)
		PUSH(report->targets, ((struct target){ text_valid(name), TAKE(selector) }));
	return r;
}

static int add_pattern(struct stat_report *report, const char *text, struct error *error)
{
	AUTO_FREE regex_t *pattern = NEW(regex_t);

	if (regcomp(pattern, text, REG_EXTENDED | REG_NOSUB))
		return fail(error, EINVAL,
			    "'%s' is not a regular expression; write it like '^system.slice/.*'",
			    text);
	PUSH(report->targets, ((struct target){ .pattern = TAKE(pattern) }));
	return 0;
}

static bool is_pattern(const char *text)
{
	return strpbrk(text, "{}[]()|*+?^$");
}

static int add_for_each(struct stat_report *report, const char *list, const struct snapshot *first,
			const char *mount, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(list);
	int r = 0;

	/* A cgroup's own name may have a comma. */
	if (!is_pattern(list) && strchr(list, ',') &&
	    add_name(report, list, first, mount, error) == 0)
		return 0;
	for (char *rest = copy, *item; r == 0 && (item = strsep(&rest, ","));) {
		item = text_trim(item);
		r = is_pattern(item) ? add_pattern(report, item, error)
				     : add_name(report, item, first, mount, error);
	}
	return r;
}

int stat_report_new(const struct stat_options *options, struct snapshot *first, const char *mount,
		    struct stat_report **result, struct error *error)
{
	AUTO(stat_report_free) struct stat_report *report = NEW(struct stat_report);
	int r = 0;

	report->options = options;
	FOR_EACH(list, options->for_each)
		r = r ?: add_for_each(report, *list, first, mount, error);
	for (size_t i = 0; !options->for_each.count && i < options->events.typed.count; i++)
		r = r
			    ?: add_name(report,
					i < options->cgroups.count ? options->cgroups.items[i] : "",
					first, mount, error);
	if (r == 0)
		*result = TAKE(report);
	return r;
}

static void mark_free(struct mark *mark)
{
	name_unref(mark->path);
	free(mark);
}

void stat_report_free(struct stat_report *report)
{
	if (!report)
		return;
	FOR_EACH(target, report->targets) {
		if (target->pattern)
			regfree(target->pattern);
		free(target->pattern);
		free(target->label);
		selector_free(target->selector);
	}
	free(report->targets.items);
	HASH_DESTROY(report->marks, mark_free);
	free(report);
}

/* Adds what `total` has gained over `mark` to `gain`, and moves the mark up. */
static void advance(uint64_t *mark, const uint64_t *total, uint64_t *gain, int width)
{
	/* A path that the tree had forgotten starts again from zero. */
	bool restarted = total[COLUMN_CPU_NS] < mark[COLUMN_CPU_NS];

	for (int i = 0; i < width; i++) {
		gain[i] += total[i] - (restarted ? 0 : mark[i]);
		mark[i] = total[i];
	}
}

/* Returns the paths with the totals that they gained since the last call. */
static struct snapshot *gains(struct stat_report *report, struct snapshot *snapshot)
{
	AUTO(snapshot_unref) struct snapshot *series = view_by_path(snapshot, PATHS_SERIES);
	struct snapshot *gained = snapshot_new(&series->header, series->n_rows);
	int width = series->header.schema.width;
	struct mark *mark, *next;

	memset(gained->header.system, 0, sizeof(gained->header.system));
	advance(report->system, series->header.system, gained->header.system, width);
	gained->header.elapsed_ns -= report->last_ns;
	report->last_ns = series->header.elapsed_ns;
	report->rounds++;
	for (const struct snapshot_row *row = series->rows; row < series->rows + series->n_rows;
	     row++) {
		struct snapshot_row *gain = snapshot_add(gained, row->id, row->path, row->parent);

		HASH_FIND_STR(report->marks, row->path->text, mark);
		if (!mark) {
			mark = xcalloc(1, sizeof(*mark) + width * sizeof(uint64_t));
			mark->path = name_ref(row->path);
			HASH_ADD_KEYPTR(hh, report->marks, mark->path->text, mark->path->length,
					mark);
		}
		/* A removed path is shown one last time. */
		gain->removed = row->removed && mark->seen_in &&
				mark->total[COLUMN_CPU_NS] == row->total[COLUMN_CPU_NS];
		mark->seen_in = report->rounds;
		advance(mark->total, row->total, gain->total, width);
	}
	HASH_ITER(hh, report->marks, mark, next) {
		if (HASH_COUNT(report->marks) <= (unsigned)series->n_rows + MAX_DORMANT_PATHS)
			break;
		if (mark->seen_in != report->rounds) {
			HASH_DEL(report->marks, mark);
			mark_free(mark);
		}
	}
	return gained;
}

void stat_report_restart(struct stat_report *report, struct snapshot *snapshot)
{
	snapshot_unref(gains(report, snapshot));
	report->started_ns = report->last_ns;
}

static void sum_target(const struct target *target, const struct snapshot *gained, uint64_t *usage)
{
	int width = gained->header.schema.width;

	if (!target->selector)
		usage_add(usage, gained->header.system, width);
	for (int i = 0; target->selector && i < gained->n_rows; i++)
		if (view_is_top(gained, target->selector, i))
			usage_add(usage, gained->rows[i].total, width);
}

/* Writes the lines of the typed events from `first` up to `end`. */
static void put_lines(const struct stat_report *report, const struct snapshot *gained,
		      const char *label, const uint64_t *usage, size_t first, size_t end,
		      struct buffer *out)
{
	struct stat_format format = report->options->format;
	struct stat_line line = { NULL, label, usage, report->last_ns - report->started_ns,
				  gained->header.elapsed_ns };

	format.schema = &gained->header.schema;
	for (size_t i = first; i < end; i++) {
		line.event = &format.schema->events[report->options->events.typed.items[i]];
		stat_format_line(out, &format, &line);
	}
}

void stat_report_write(struct stat_report *report, struct snapshot *snapshot, struct buffer *out)
{
	AUTO(snapshot_unref) struct snapshot *gained = gains(report, snapshot);
	AUTO_FREE bool *shown = xcalloc(gained->n_rows, sizeof(*shown));
	const struct stat_options *options = report->options;
	size_t n_events = options->events.typed.count;

	if (report->reports++ % INTERVALS_PER_HEADER == 0)
		stat_format_header(out, &options->format, options->cpu_list);
	FOR_EACH(target, report->targets) {
		size_t index = target - report->targets.items;
		uint64_t usage[MAX_WIDTH] = {};

		if (!target->pattern) {
			sum_target(target, gained, usage);
			put_lines(report, gained, target->label, usage,
				  options->for_each.count ? 0 : index,
				  options->for_each.count ? n_events : index + 1, out);
			continue;
		}
		for (int i = 0; i < gained->n_rows; i++) {
			const struct snapshot_row *row = &gained->rows[i];
			const char *path = row->path->text;

			if (shown[i] || row->removed ||
			    (regexec(target->pattern, relative(path), 0, NULL, 0) &&
			     regexec(target->pattern, path, 0, NULL, 0)))
				continue;
			shown[i] = true;
			put_lines(report, gained, relative(path), row->total, 0, n_events, out);
		}
	}
	stat_format_footer(out, &options->format, gained->header.elapsed_ns);
}
