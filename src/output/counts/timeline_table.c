#include "output/counts/timeline_table.h"

#include "base/clock.h"
#include "base/wall_time.h"
#include "output/counts/figures.h"
#include "output/counts/main_culprit.h"

#define BAR "####################"
#define MARK "          ^ "
/* The width that all bars share. */
#define NARROW_BARS 24
#define WIDE_BARS 40
#define WIDE_FROM 110
/* Bars give way to a culprit of this width, down to the narrowest. */
#define CULPRIT_WIDTH 17
#define NARROWEST_BAR 3
#define TIME_WIDTH 8
#define FIGURE_WIDTH 6
/* A culprit's share, with the spaces around it. */
#define SHARE_WIDTH 7
/* In CPUs. Without it, a cgroup that does next to nothing would have full bars. */
#define SMALLEST_SCALE 0.1
/* Less would not show in a bar, and is left to the note on the whole window. */
#define NOTABLE_UNATTRIBUTED 0.02

struct shown_figure {
	struct figure figure;
	double scale; /* the CPUs or threads that fill its bar; 0 if it has none */
};

struct layout {
	struct buffer *out;
	struct path *subject;
	struct shown_figure figures[MAX_FIGURES], *end;
	int bar_width, culprit_width;
	double scale; /* of all bars but those that need more */
	bool colour;
	uint64_t long_ns; /* the length of the rows since the last mark; 0 if they are usual */
	char day[64];	  /* of the row above, with its zone */
};

/* A time is given in CPUs or threads, and gets a bar. Any other sum is given for each second. */
static double rate_of(const struct timeline_step *step, column_set columns)
{
	return (double)usage_sum(step->total, columns) *
	       (double)(column_unit_ns(__builtin_ctzll(columns)) ?: SECOND) /
	       (double)MAX(step->elapsed_ns, 1);
}

const struct timeline_step *timeline_worst_step(const struct timeline *timeline)
{
	const struct timeline_step *worst = NULL;

	FOR_EACH(step, timeline->steps)
		if (rate_of(step, LOST_COLUMNS) > (worst ? rate_of(worst, LOST_COLUMNS) : 0))
			worst = step;
	return worst;
}

/* A line with the date comes first whenever that, or the zone, has changed. */
static void put_time(struct layout *layout, uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / SECOND);
	char day[sizeof(layout->day)], clock[16];
	struct tm local = {};

	localtime_r(&seconds, &local);
	strftime(day, sizeof(day), "%a %F %Z", &local);
	strftime(clock, sizeof(clock), "%T", &local);
	if (*layout->day && !streq(day, layout->day))
		buffer_printf(layout->out, "%s\n", day);
	memcpy(layout->day, day, sizeof(day));
	buffer_puts(layout->out, clock);
}

static int figure_width(const struct shown_figure *shown)
{
	return MAX(text_width(shown->figure.timeline_title), FIGURE_WIDTH);
}

static void put_text(const struct layout *layout, const struct shown_figure *shown,
		     const char *text)
{
	buffer_printf(layout->out, " %*s%*s", figure_width(shown), text,
		      shown->scale > 0 ? 1 + layout->bar_width : 0, "");
}

/* CPU time is green, and any other time, which is time lost, is red. */
static void put_bar(const struct layout *layout, const struct shown_figure *shown, double cpus)
{
	int length = (int)(layout->bar_width * MIN(cpus / shown->scale, 1) + 0.5);

	if (cpus < 9999.99)
		buffer_printf(layout->out, " %*.*f ", figure_width(shown), cpus < 99.999,
			      100 * cpus);
	else
		buffer_printf(layout->out, " %*s ", figure_width(shown),
			      human_count(100 * cpus).text);
	if (layout->colour)
		buffer_printf(layout->out, "\033[%sm",
			      figure_column(&shown->figure) == COLUMN_CPU_NS ? "32" : "31");
	buffer_printf(layout->out, "%-*.*s%s", layout->bar_width, length, BAR,
		      layout->colour ? "\033[0m" : "");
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

		if (!figure_is_measured(figure, ~step->absent))
			put_text(layout, shown, "-");
		else if (shown->scale > 0)
			put_bar(layout, shown, rate_of(step, figure->columns));
		else if (figure->kind == FIGURE_SUM)
			put_text(layout, shown, human_count(rate_of(step, figure->columns)).text);
		else
			put_text(layout, shown,
				 figure_text(figure, step->total, step->elapsed_ns).text);
	}
	put_culprit(layout, step);
	while (out->data[out->size - 1] == ' ')
		out->size--;
	buffer_putc(out, '\n');
}

/* A line below the row, for what makes it unlike the others. */
static void put_marks(struct layout *layout, const struct timeline *timeline,
		      const struct timeline_step *step)
{
	uint64_t length_ns = step->span.to_ns - step->span.from_ns;
	uint64_t long_ns = length_ns > timeline->step_ns * 3 / 2 + SECOND ? length_ns : 0;
	double unattributed = share_of_whole(step->host_unattributed_ns, step->host_busy_ns);
	struct buffer *out = layout->out;

	if (step->stalled_ns)
		buffer_printf(out, MARK "an average over %s, as the daemon stalled for %s\n",
			      human_duration(length_ns).text,
			      human_duration(step->stalled_ns).text);
	else if (long_ns && long_ns != layout->long_ns)
		buffer_printf(out, MARK "an average over %s, as no shorter steps are recorded\n",
			      human_duration(length_ns).text);
	layout->long_ns = long_ns;
	if (unattributed >= NOTABLE_UNATTRIBUTED && !timeline->header.subtree)
		buffer_printf(out, MARK "may be too low: %s of the host's CPU time has no cgroup\n",
			      human_share(unattributed).text);
}

static void put_gap(struct layout *layout, const struct span *gap)
{
	put_time(layout, gap->from_ns);
	buffer_printf(layout->out, "  -- nothing was recorded for %s --\n",
		      human_duration(gap->to_ns - gap->from_ns).text);
}

static void put_heading(const struct layout *layout, const struct timeline *timeline)
{
	struct buffer *out = layout->out;

	text_add_printable(out, timeline->name ?: timeline->cgroup);
	buffer_printf(out, "\n%s. 100%% is one CPU; a full bar is %.0f%%.\n",
		      time_span(timeline->header.started_ns, timeline->header.time_ns).text,
		      100 * layout->scale);
	for (const struct shown_figure *shown = layout->figures; shown < layout->end; shown++)
		if (shown->scale > layout->scale)
			buffer_printf(out, "In %s, 100%% is one thread; a full bar is %.0f%%.\n",
				      shown->figure.timeline_title, 100 * shown->scale);
	buffer_printf(out, "%s%-*s", layout->colour ? "\033[1m" : "", TIME_WIDTH, "TIME");
	for (const struct shown_figure *shown = layout->figures; shown < layout->end; shown++)
		put_text(layout, shown, shown->figure.timeline_title);
	buffer_printf(out, "%s%s\n", layout->culprit_width > 0 ? "  DELAYED BY" : "",
		      layout->colour ? "\033[0m" : "");
}

/* A figure has a place if some step has something to show in it. */
static void choose_figures(struct layout *layout, const struct timeline *timeline)
{
	struct figure figures[MAX_FIGURES];
	int count = figures_list(figures);

	layout->end = layout->figures;
	for (const struct figure *figure = figures; figure < figures + count; figure++) {
		bool shown = !timeline->steps.count && !figure->sparse;

		FOR_EACH(step, timeline->steps)
			shown |= figure_is_measured(figure, ~step->absent) &&
				 !figure_is_empty(figure, usage_filled(step->total));
		if (shown && figure->timeline_title)
			*layout->end++ = (struct shown_figure){ *figure };
	}
}

/* The bars share one scale. But any number of threads can be blocked without using or wanting a
 * CPU, so that bar takes a larger scale for itself rather than flatten the others. */
static int scale_bars(struct layout *layout, const struct timeline *timeline)
{
	int bars = 0;

	for (struct shown_figure *shown = layout->figures; shown < layout->end; shown++) {
		if (shown->figure.kind != FIGURE_SUM || !figure_unit_ns(&shown->figure))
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

/* The culprit gets the width that is left. */
static void lay_out(struct layout *layout, const struct timeline *timeline, int width)
{
	int bars, left = (width ?: INT32_MAX) - TIME_WIDTH - SHARE_WIDTH;

	choose_figures(layout, timeline);
	bars = scale_bars(layout, timeline);
	for (const struct shown_figure *shown = layout->figures; shown < layout->end; shown++)
		left -= 1 + figure_width(shown) + (shown->scale > 0);
	layout->bar_width =
		MIN(width >= WIDE_FROM ? WIDE_BARS : NARROW_BARS, left - CULPRIT_WIDTH) /
		MAX(bars, 2);
	layout->bar_width = MAX(layout->bar_width, NARROWEST_BAR);
	layout->culprit_width = left - bars * layout->bar_width;
}

void timeline_table_write(const struct timeline *timeline, int width, bool colour,
			  struct buffer *out)
{
	AUTO(path_unref) struct path *subject = path_new(timeline->cgroup);
	struct layout layout = { out, subject, .scale = SMALLEST_SCALE, .colour = colour };
	const span_list *gaps = &timeline->header.gaps->spans;
	size_t gap = 0;

	lay_out(&layout, timeline, width);
	put_heading(&layout, timeline);
	FOR_EACH(step, timeline->steps) {
		for (; gap < gaps->count && gaps->items[gap].from_ns < step->span.from_ns; gap++)
			put_gap(&layout, &gaps->items[gap]);
		put_step(&layout, step);
		put_marks(&layout, timeline, step);
	}
	for (; gap < gaps->count; gap++)
		put_gap(&layout, &gaps->items[gap]);
}
