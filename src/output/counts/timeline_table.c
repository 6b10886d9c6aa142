#include "output/counts/timeline_table.h"

#include "base/clock.h"
#include "base/wall_time.h"
#include "output/counts/figures.h"
#include "output/counts/host_text.h"
#include "output/counts/main_culprit.h"
#include "output/marks/mark_lines.h"

#define BAR "####################"
#define WARNING "          ^ "
/* The width that all bars share. */
#define NARROW_BARS 24
#define WIDE_BARS 40
#define WIDE_FROM 110
/* Bars give way to a culprit of this width, down to the narrowest. They go if even those would cut
 * the culprit to less than its narrowest. */
#define CULPRIT_WIDTH 17
#define NARROWEST_CULPRIT 14
#define NARROWEST_BAR 3
#define TIME_WIDTH 8
/* A culprit's share, with the spaces around it. */
#define SHARE_WIDTH 7
/* In CPUs. Without it, a cgroup that does next to nothing would have full bars. */
#define SMALLEST_SCALE 0.1
/* Less would not show in a bar, and is left to the note on the whole window. */
#define NOTABLE_UNATTRIBUTED 0.02

struct shown_figure {
	struct figure figure;
	double scale; /* the CPUs, threads or bytes that fill its bar; 0 if it has none */
};

struct layout {
	struct buffer *out;
	struct path *subject;
	enum figure_set set;
	struct shown_figure figures[MAX_FIGURES], *end;
	int bar_width, culprit_width; /* each is 0 or less if there is no room for it */
	double scale;		      /* of all bars of time but those that need more */
	bool colour;
	uint64_t long_ns; /* the length of the rows since a warning; 0 if they are usual */
	char day[64];	  /* of the row above, with its zone */
	struct mark_lines marks;
};

static struct figure_inputs step_inputs(const struct timeline_step *step)
{
	return (struct figure_inputs){ step->total, step->readings };
}

/* A sum of times is given in CPUs or threads. */
static bool is_time(const struct figure *figure)
{
	return figure->kind == FIGURE_SUM && figure_unit_ns(figure);
}

static double rate_of(const struct timeline_step *step, column_set times)
{
	return (double)usage_sum(step->total, times) *
	       (double)column_unit_ns(__builtin_ctzll(times)) / (double)MAX(step->elapsed_ns, 1);
}

/* Negative if the step has none. */
static double value_of(const struct figure *figure, const struct timeline_step *step)
{
	if (!figure_is_measured(figure, ~step->absent))
		return -1;
	return is_time(figure) ? rate_of(step, figure->columns)
			       : figure_value(figure, step_inputs(step), step->elapsed_ns);
}

const struct timeline_step *timeline_worst_step(const struct timeline *timeline)
{
	const struct timeline_step *worst = NULL;

	FOR_EACH(step, timeline->steps)
		if (rate_of(step, LOST_COLUMNS) > (worst ? rate_of(worst, LOST_COLUMNS) : 0))
			worst = step;
	return worst;
}

/* Earlier marks come first, and a line with the date whenever that, or the zone, has changed. */
static void put_time(struct layout *layout, uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / SECOND);
	char day[sizeof(layout->day)], clock[16];
	struct tm local = {};

	mark_lines_put(&layout->marks, time_ns, layout->out);
	localtime_r(&seconds, &local);
	strftime(day, sizeof(day), "%a %F %Z", &local);
	strftime(clock, sizeof(clock), "%T", &local);
	if (*layout->day && !streq(day, layout->day))
		buffer_printf(layout->out, "%s\n", day);
	memcpy(layout->day, day, sizeof(day));
	buffer_puts(layout->out, clock);
}

static int cell_width(const struct shown_figure *shown)
{
	return MAX(text_width(shown->figure.timeline_title), figure_width(&shown->figure));
}

/* CPU time is green, any other time, which is time lost, is red, and bytes are cyan. */
static void put_cell(const struct layout *layout, const struct shown_figure *shown,
		     const char *text, double value)
{
	bool coloured = layout->colour && value >= 0;

	buffer_printf(layout->out, " %*s", cell_width(shown), text);
	if (shown->scale <= 0 || layout->bar_width <= 0)
		return;
	buffer_putc(layout->out, ' ');
	if (coloured && !is_time(&shown->figure))
		buffer_puts(layout->out, "\033[36m");
	else if (coloured)
		buffer_printf(layout->out, "\033[%sm",
			      figure_column(&shown->figure) == COLUMN_CPU_NS ? "32" : "31");
	buffer_printf(layout->out, "%-*.*s%s", layout->bar_width,
		      (int)(layout->bar_width * MIN(MAX(value, 0) / shown->scale, 1) + 0.5), BAR,
		      coloured ? "\033[0m" : "");
}

static struct human percent_text(double cpus)
{
	struct human human;

	if (cpus >= 9999.99)
		return human_count(100 * cpus);
	snprintf(human.text, sizeof(human.text), "%.*f", cpus < 99.999, 100 * cpus);
	return human;
}

static void put_culprit(const struct layout *layout, const struct timeline_step *step)
{
	const struct snapshot_row row = { .path = layout->subject,
					  .total = step->total,
					  .total_waits = step->waits };
	AUTO_BUFFER struct buffer name = {};
	uint64_t lost_ns;

	if (layout->culprit_width <= 0)
		return;
	lost_ns = main_culprit_add(&name, &row, LOST_COLUMNS, layout->culprit_width);
	if (lost_ns)
		buffer_printf(layout->out, "  %3.0f%% %s",
			      100 * share_of_whole(lost_ns, usage_sum(step->total, LOST_COLUMNS)),
			      buffer_text(&name));
}

static void put_step(struct layout *layout, const struct timeline_step *step)
{
	struct buffer *out = layout->out;

	put_time(layout, step->span.from_ns);
	for (const struct shown_figure *shown = layout->figures; shown < layout->end; shown++) {
		const struct figure *figure = &shown->figure;
		double value = value_of(figure, step);
		struct human text = { "-" };

		if (value >= 0)
			text = is_time(figure)
				       ? percent_text(value)
				       : figure_text(figure, step_inputs(step), step->elapsed_ns);
		put_cell(layout, shown, text.text, value);
	}
	put_culprit(layout, step);
	while (out->data[out->size - 1] == ' ')
		out->size--;
	buffer_putc(out, '\n');
}

/* A line below the row, for what makes it unlike the others. */
static void put_warnings(struct layout *layout, const struct timeline *timeline,
			 const struct timeline_step *step)
{
	uint64_t length_ns = step->span.to_ns - step->span.from_ns;
	uint64_t long_ns = length_ns > timeline->step_ns * 3 / 2 + SECOND ? length_ns : 0;
	const char *what = layout->set == FIGURES_MEMORY ? "a row of" : "an average over";
	double unattributed = share_of_whole(step->host_unattributed_ns, step->host_busy_ns);
	struct buffer *out = layout->out;

	if (step->stalled_ns)
		buffer_printf(out, WARNING "%s %s, as the daemon stalled for %s\n", what,
			      human_duration(length_ns).text,
			      human_duration(step->stalled_ns).text);
	else if (long_ns && long_ns != layout->long_ns)
		buffer_printf(out, WARNING "%s %s, as no shorter steps are recorded\n", what,
			      human_duration(length_ns).text);
	layout->long_ns = long_ns;
	if (layout->set == FIGURES_USUAL && unattributed >= NOTABLE_UNATTRIBUTED &&
	    !timeline->header.subtree && !timeline->of_host)
		buffer_printf(out,
			      WARNING "may be too low: %s of the host's CPU time has no cgroup\n",
			      human_share(unattributed).text);
}

static void put_gap(struct layout *layout, const struct span *gap)
{
	put_time(layout, gap->from_ns);
	buffer_printf(layout->out, "  -- nothing was recorded for %s --\n",
		      human_duration(gap->to_ns - gap->from_ns).text);
}

static void put_scales(const struct layout *layout)
{
	struct buffer *out = layout->out;
	bool bars = layout->bar_width > 0;

	if (layout->set != FIGURES_USUAL) {
		if (bars && layout->figures->scale > 0)
			buffer_printf(out, " A full bar is %s%s.",
				      human_bytes(layout->figures->scale).text,
				      layout->set == FIGURES_IO ? " a second" : "");
	} else if (bars) {
		buffer_printf(out, " 100%% is one CPU; a full bar is %.0f%%.", 100 * layout->scale);
		for (const struct shown_figure *shown = layout->figures; shown < layout->end;
		     shown++)
			if (shown->scale > layout->scale)
				buffer_printf(out,
					      "\nIn %s, 100%% is one thread; a full bar is %.0f%%.",
					      shown->figure.timeline_title, 100 * shown->scale);
	} else {
		buffer_puts(out, " 100% is one CPU or thread.");
	}
	buffer_putc(out, '\n');
}

static void put_heading(const struct layout *layout, const struct timeline *timeline)
{
	struct buffer *out = layout->out;

	text_add_printable(out, timeline->name ?: timeline->cgroup);
	buffer_printf(out, "\n%s.",
		      time_span(timeline->header.started_ns, timeline->header.time_ns).text);
	put_scales(layout);
	buffer_printf(out, "%s%-*s", layout->colour ? "\033[1m" : "", TIME_WIDTH, "TIME");
	for (const struct shown_figure *shown = layout->figures; shown < layout->end; shown++)
		put_cell(layout, shown, shown->figure.timeline_title, -1);
	buffer_printf(out, "%s%s\n", layout->culprit_width > 0 ? "  DELAYED BY" : "",
		      layout->colour ? "\033[0m" : "");
}

/* Any sum but a time is given for each second. A level, such as the memory in use, is no sum. */
static struct figure for_each_second(struct figure figure)
{
	if (figure.kind == FIGURE_SUM && !is_time(&figure) &&
	    column_table[figure_column(&figure)].over_time == TIME_SUM)
		figure.kind = FIGURE_RATE;
	return figure;
}

/* A figure has a place if some step has something to show in it, or if it leads the chosen set. */
static void choose_figures(struct layout *layout, const struct timeline *timeline)
{
	struct figure figures[MAX_FIGURES];
	int count = figures_list(figures);

	layout->end = layout->figures;
	for (const struct figure *figure = figures; figure < figures + count; figure++) {
		bool shown = (!timeline->steps.count && !figure->sparse) ||
			     (figure->leads && figure->set == layout->set);

		if (!figure->timeline_title || !figure_is_in(figure, layout->set))
			continue;
		FOR_EACH(step, timeline->steps)
			shown |= figure_is_measured(figure, ~step->absent) &&
				 !figure_is_empty(figure, inputs_filled(step_inputs(step)));
		if (shown)
			*layout->end++ = (struct shown_figure){ for_each_second(*figure) };
	}
}

/* The bars share one scale. But any number of threads can be blocked without using or wanting a
 * CPU, so that bar takes a larger scale for itself rather than flatten the others. */
static int scale_bars(struct layout *layout, const struct timeline *timeline)
{
	int bars = 0;

	for (struct shown_figure *shown = layout->figures; shown < layout->end; shown++) {
		if (!is_time(&shown->figure))
			continue;
		bars++;
		shown->scale = SMALLEST_SCALE;
		FOR_EACH(step, timeline->steps)
			shown->scale = MAX(shown->scale, rate_of(step, shown->figure.columns));
		if (!(shown->figure.columns & BLOCKED_COLUMNS))
			layout->scale = MAX(layout->scale, shown->scale);
	}
	for (struct shown_figure *shown = layout->figures; shown < layout->end; shown++)
		if (shown->scale > 0)
			shown->scale = MAX(shown->scale, layout->scale);
	return bars;
}

/* The culprit gets the width that is `left` by the figures and their bars. */
static void lay_out_times(struct layout *layout, const struct timeline *timeline, int width,
			  int left)
{
	int bars = scale_bars(layout, timeline);

	left -= SHARE_WIDTH;
	layout->bar_width =
		MIN(width >= WIDE_FROM ? WIDE_BARS : NARROW_BARS, left - bars - CULPRIT_WIDTH) /
		MAX(bars, 2);
	layout->bar_width = MAX(layout->bar_width, NARROWEST_BAR);
	layout->culprit_width = left - bars * (1 + layout->bar_width);
	if (layout->culprit_width < NARROWEST_CULPRIT) {
		layout->bar_width = 0;
		layout->culprit_width = left;
	}
}

/* The other sets have no culprit, and one bar, for the figure that leads them. */
static void lay_out_bytes(struct layout *layout, const struct timeline *timeline, int left)
{
	struct shown_figure *first = layout->figures;

	FOR_EACH(step, timeline->steps)
		first->scale = MAX(first->scale, value_of(&first->figure, step));
	layout->bar_width = left > NARROWEST_BAR ? MIN(left - 1, (int)strlen(BAR)) : 0;
}

static void lay_out(struct layout *layout, const struct timeline *timeline, int width)
{
	int left = (width ?: INT32_MAX) - TIME_WIDTH;

	choose_figures(layout, timeline);
	for (const struct shown_figure *shown = layout->figures; shown < layout->end; shown++)
		left -= 1 + cell_width(shown);
	if (layout->set == FIGURES_USUAL)
		lay_out_times(layout, timeline, width, left);
	else
		lay_out_bytes(layout, timeline, left);
}

static void put_host_heading(const struct layout *layout, const struct timeline *timeline)
{
	host_timeline_add_heading(layout->out, timeline);
	buffer_printf(layout->out, "%s%-*s", layout->colour ? "\033[1m" : "", TIME_WIDTH, "TIME");
	host_timeline_add_titles(layout->out, timeline);
	buffer_puts(layout->out, layout->colour ? "\033[0m\n" : "\n");
}

static void put_host_step(struct layout *layout, const struct timeline *timeline,
			  const struct timeline_step *step, int width)
{
	put_time(layout, step->span.from_ns);
	host_timeline_add_row(layout->out, timeline, step->host_use, width);
	buffer_putc(layout->out, '\n');
}

void timeline_table_write(const struct timeline *timeline, enum figure_set set, int width,
			  bool colour, struct buffer *out)
{
	AUTO(path_unref) struct path *subject = path_new(timeline->cgroup);
	struct layout layout = { out, subject, set, .scale = SMALLEST_SCALE, .colour = colour };

	lay_out(&layout, timeline, width);
	layout.marks = mark_lines_make(timeline, width, colour);
	if (timeline->of_host)
		put_host_heading(&layout, timeline);
	else
		put_heading(&layout, timeline);
	for (struct timeline_walk walk = {}; timeline_walk_next(timeline, &walk);) {
		if (!walk.step) {
			put_gap(&layout, &walk.span);
			continue;
		}
		if (timeline->of_host)
			put_host_step(&layout, timeline, walk.step, width);
		else
			put_step(&layout, walk.step);
		put_warnings(&layout, timeline, walk.step);
	}
	mark_lines_finish(&layout.marks, out);
	mark_lines_release(&layout.marks);
}
