#include "output/profile/rankings.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/human.h"
#include "base/text.h"
#include "cgroup/path_name.h"
#include "output/profile/function_cell.h"
#include "profile/frame_name.h"
#include "profile/functions.h"

#define NAME_COLUMNS 42
#define FUNCTION_AND_RATE_COLUMNS 30
#define CHANGE_COLUMNS 61 /* three rates and a function */
#define COMM_COLUMNS 15
#define ID_COLUMNS 7
#define ORIGIN_COLUMNS 7

struct row {
	const struct group *group;
	const struct function_sum *function;
	struct weight weights[SIDES];
	double key;
};

typedef ARRAY(struct row) row_list;

void ranking_add_cell(struct buffer *out, const char *text, int width)
{
	AUTO_BUFFER struct buffer printable = {};

	text_add_printable(&printable, text);
	buffer_putc(out, ' ');
	text_add_fitted(out, buffer_text(&printable), width);
}

int ranking_origin_columns(const struct profile *profile)
{
	return profile_count_origins(profile) > 1 ? 1 + ORIGIN_COLUMNS : 0;
}

void ranking_add_origin(struct buffer *out, const struct profile *profile, const char *text)
{
	if (ranking_origin_columns(profile))
		ranking_add_cell(out, text, ORIGIN_COLUMNS);
}

void ranking_end_row(struct buffer *out)
{
	while (out->data[out->size - 1] == ' ')
		out->size--;
	buffer_putc(out, '\n');
}

static struct weight weight_of(const struct profile *profile, enum side side)
{
	struct weight all = {};

	FOR_EACH(sum, profile->sums->all)
		if (profile_side(profile, sum) == side)
			weight_add(&all, sum);
	return all;
}

/* A line such as "running 20%, lock 80%". */
static void add_shares(struct buffer *out, const struct profile *profile, uint64_t whole)
{
	uint64_t values[ORIGINS] = {};
	const char *separator = "";

	FOR_EACH(sum, profile->sums->all)
		if (profile_side(profile, sum) == SIDE_NOW)
			values[samples_origin(profile->sums, sum->task)] += sum->value;
	for (enum origin origin = 0; origin < ORIGINS; origin++) {
		if (!values[origin])
			continue;
		buffer_printf(out, "%s%s %s", separator, origin_names[origin],
			      human_share(share_of_whole(values[origin], whole)).text);
		separator = ", ";
	}
	buffer_putc(out, '\n');
}

static struct human human_value(const struct profile_kind *kind, double value)
{
	return kind->is_memory ? human_bytes(value) : human_count(value);
}

void ranking_add_heading(struct buffer *out, const struct profile *profile)
{
	const struct profile_kind *kind = profile_kind(profile);
	struct weight all = weight_of(profile, SIDE_NOW);
	struct human total =
		kind->is_time ? human_duration(all.value) : human_value(kind, (double)all.value);

	buffer_printf(out, "%" PRIu64 " %s%s in %s", all.count, kind->sample,
		      all.count == 1 ? "" : "s", human_duration(profile->duration_ns).text);
	if (profile->before.span.to_ns)
		buffer_printf(out, ", against %" PRIu64 " in %s",
			      weight_of(profile, SIDE_BEFORE).count,
			      human_duration(profile->before.duration_ns).text);
	if (kind->total)
		buffer_printf(out, ", %s %s", total.text, kind->total);
	else if (profile->event)
		buffer_printf(out, ", on %s", profile->event);
	buffer_putc(out, '\n');
	if (kind->origin_title && all.value)
		add_shares(out, profile, all.value);
}

/* A time gives a number of CPUs or threads. Any other value is given for each second. */
static double rate_of(const struct profile *profile, uint64_t value, enum side side)
{
	uint64_t duration_ns =
		side == SIDE_NOW ? profile->duration_ns : profile->before.duration_ns;

	return (double)value * (profile_kind(profile)->is_time ? 1 : 1e9) /
	       (double)MAX(duration_ns, 1);
}

static int rate_columns(const struct profile *profile)
{
	return profile_kind(profile)->is_memory ? 8 : 7;
}

static void add_rate(struct buffer *out, const struct profile *profile, const char *sign,
		     double rate)
{
	AUTO_FREE char *text =
		!profile_kind(profile)->is_time || rate >= 100
			? xprintf("%s%s", sign, human_value(profile_kind(profile), rate).text)
			: xprintf("%s%.3f", sign, rate);

	buffer_printf(out, "%*s", rate_columns(profile), text);
}

static int largest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->key, a->key) ?: COMPARE(a->group, b->group) ?: COMPARE(a->function, b->function);
}

static int cgroup_columns(enum grouping by)
{
	return NAME_COLUMNS - COMM_COLUMNS - 1 - (1 + (by == BY_THREAD)) * (ID_COLUMNS + 1);
}

static void add_group_title(struct buffer *out, enum grouping by)
{
	if (by == BY_FILE || by == BY_CGROUP) {
		ranking_add_cell(out, by == BY_FILE ? "FILE" : "CGROUP", NAME_COLUMNS);
		return;
	}
	buffer_printf(out, " %*s", ID_COLUMNS, "PID");
	if (by == BY_THREAD)
		buffer_printf(out, " %*s", ID_COLUMNS, "TID");
	ranking_add_cell(out, "NAME", COMM_COLUMNS);
	ranking_add_cell(out, "CGROUP", cgroup_columns(by));
}

static void add_group(struct buffer *out, const struct group *group, const struct profile *profile)
{
	enum grouping by = profile->view.by;
	AUTO(path_unref)
	struct path *path =
		by == BY_FILE ? NULL : name_table_path(&profile->cgroup_names, group->task.cgroup);
	AUTO_FREE char *full_name = by == BY_CGROUP ? path_full_name(path) : NULL;
	AUTO_BUFFER struct buffer short_name = {};

	if (by == BY_FILE || by == BY_CGROUP) {
		ranking_add_cell(out, full_name ?: group->file, NAME_COLUMNS);
		return;
	}
	buffer_printf(out, " %*u", ID_COLUMNS, group->task.pid);
	if (by == BY_THREAD)
		buffer_printf(out, " %*u", ID_COLUMNS, group->task.tid);
	ranking_add_cell(out, group->task.comm, COMM_COLUMNS);
	path_add_short_name(&short_name, path);
	ranking_add_cell(out, buffer_text(&short_name), cgroup_columns(by));
}

static void add_function(struct buffer *out, const struct function_sum *function, int width)
{
	AUTO_BUFFER struct buffer name = {};

	if (function && function->frame.function)
		function_cell_add(&name, &function->frame, width);
	else if (function)
		buffer_printf(&name, "[nameless in %s]", frame_basename(&function->frame));
	ranking_add_cell(out, buffer_text(&name), width);
}

static void add_rest(struct buffer *out, size_t count)
{
	if (count > MAX_ROWS)
		buffer_printf(out, "and %zu more\n", count - MAX_ROWS);
}

void ranking_add_groups(struct buffer *out, const struct profile *profile)
{
	AUTO(groups_release) struct groups groups = groups_of(profile, profile->view.by);
	double whole = (double)MAX(weight_of(profile, SIDE_NOW).value, 1);
	AUTO_FREE row_list rows = {};

	FOR_EACH(group, groups.all)
		PUSH(rows, ((struct row){ group, .key = (double)group->weights[SIDE_NOW].value }));
	SORT(rows, largest_first);
	ranking_add_heading(out, profile);
	buffer_printf(out, "    %% %*s", rate_columns(profile), profile_kind(profile)->rate_title);
	add_group_title(out, profile->view.by);
	buffer_printf(out, " %s\n", profile_kind(profile)->top_title);
	for (size_t i = 0; i < MIN(rows.count, MAX_ROWS); i++) {
		const struct group *group = rows.items[i].group;
		AUTO(functions_release)
		struct functions functions =
			functions_of_group(profile, &groups, group - groups.all.items);

		buffer_printf(out, "%5.1f ", 100 * rows.items[i].key / whole);
		add_rate(out, profile, "",
			 rate_of(profile, group->weights[SIDE_NOW].value, SIDE_NOW));
		add_group(out, group, profile);
		add_function(out, functions_hottest(&functions),
			     FUNCTION_AND_RATE_COLUMNS - rate_columns(profile));
		ranking_end_row(out);
	}
	add_rest(out, rows.count);
}

static int changed_function_columns(const struct profile *profile)
{
	return CHANGE_COLUMNS - 3 * rate_columns(profile) - ranking_origin_columns(profile);
}

static double change_of(const struct profile *profile, const struct row *row)
{
	return rate_of(profile, row->weights[SIDE_NOW].value, SIDE_NOW) -
	       rate_of(profile, row->weights[SIDE_BEFORE].value, SIDE_BEFORE);
}

static double over_noise(const struct profile *profile, const struct row *row,
			 const struct weight whole[SIDES])
{
	const uint64_t durations_ns[SIDES] = { profile->duration_ns, profile->before.duration_ns };
	const uint64_t counts[SIDES] = { row->weights[0].count, row->weights[1].count };
	double rates[SIDES]; /* of one sample */

	if (profile_kind(profile)->weight_unit)
		return weighted_change_over_noise(row->weights, whole, durations_ns);
	for (int side = 0; side < SIDES; side++) {
		const struct weight *alike = &whole[whole[side].count ? side : !side];

		rates[side] = rate_of(profile, alike->value, side) / (double)MAX(alike->count, 1);
	}
	return change_over_noise(counts, rates);
}

/* Returns whether the change may be noise. */
static bool add_change(struct buffer *out, const struct profile *profile, const struct row *row,
		       const struct weight whole[SIDES])
{
	bool noise = fabs(over_noise(profile, row, whole)) < CERTAIN_CHANGE;

	add_rate(out, profile, change_of(profile, row) < 0 ? "-" : "+", row->key);
	buffer_putc(out, noise ? '?' : ' ');
	for (int side = SIDE_BEFORE; side >= 0; side--)
		add_rate(out, profile, "", rate_of(profile, row->weights[side].value, side));
	buffer_putc(out, ' ');
	if (row->group) {
		add_group(out, row->group, profile);
	} else {
		ranking_add_origin(out, profile, origin_names[row->function->origin]);
		add_function(out, row->function, changed_function_columns(profile));
		ranking_add_cell(out, frame_basename(&row->function->frame), COMM_COLUMNS);
	}
	ranking_end_row(out);
	return noise;
}

static void list_changes(row_list *rows, const struct profile *profile, const struct groups *groups,
			 const struct functions *functions)
{
	FOR_EACH(group, groups->all)
		PUSH(*rows,
		     ((struct row){ group, NULL, { group->weights[0], group->weights[1] } }));
	FOR_EACH(each, functions->all)
		if (each->self[0] || each->self[1])
			PUSH(*rows, ((struct row){ NULL, each, { each->own[0], each->own[1] } }));
	FOR_EACH(row, *rows)
		row->key = fabs(change_of(profile, row));
	SORT(*rows, largest_first);
}

void ranking_add_changes(struct buffer *out, const struct profile *profile)
{
	enum grouping by = profile->view.by;
	AUTO(groups_release) struct groups groups = by ? groups_of(profile, by) : (struct groups){};
	AUTO(functions_release)
	struct functions functions = by ? (struct functions){} : functions_of(profile);
	const struct weight whole[SIDES] = { weight_of(profile, SIDE_NOW),
					     weight_of(profile, SIDE_BEFORE) };
	AUTO_FREE row_list rows = {};
	int width = rate_columns(profile);
	bool noise = false;

	list_changes(&rows, profile, &groups, &functions);
	ranking_add_heading(out, profile);
	buffer_printf(out, "%*s %*s%*s ", width, "CHANGE", width, "BEFORE", width,
		      profile_kind(profile)->asleep ? "NOW" : profile_kind(profile)->rate_title);
	if (by) {
		add_group_title(out, by);
	} else {
		ranking_add_origin(out, profile, profile_kind(profile)->origin_title);
		buffer_printf(out, " %-*s FILE", changed_function_columns(profile),
			      profile_kind(profile)->is_memory ? "FUNCTION, BY ITS OWN GROWTH"
							       : "FUNCTION, BY ITS OWN TIME");
	}
	ranking_end_row(out);
	for (size_t i = 0; i < MIN(rows.count, MAX_ROWS); i++)
		noise |= add_change(out, profile, &rows.items[i], whole);
	add_rest(out, rows.count);
	if (noise)
		buffer_puts(out, "? marks a change that sampling noise can explain\n");
}
