#include "output/marks/mark_lines.h"

#include "base/wall_time.h"
#include "counts/mark_words.h"
#include "output/quote.h"

/* With more marks than this, like ones that are up to a step apart share a line. */
#define FEW_LINES 20
/* Unless the table has more rows than this. */
#define MOST_LINES 60
#define MOST_IN_FIELD 10
#define INDENT "          "
#define NARROWEST_WRAP 40

struct mark_lines mark_lines_make(const struct timeline *timeline, int width, bool colour)
{
	mark_list marks = mark_list_copy(&timeline->marks.all);

	if (marks.count > FEW_LINES)
		marks_fold(&marks, timeline->step_ns);
	marks_shrink(&marks, MAX(MOST_LINES, timeline->steps.count));
	return (struct mark_lines){ marks, 0, timeline->header.started_ns, width, colour };
}

void mark_lines_release(struct mark_lines *lines)
{
	mark_list_release(&lines->marks);
}

static struct tm local_time(uint64_t ns)
{
	time_t seconds = (time_t)(ns / SECOND);
	struct tm local = {};

	localtime_r(&seconds, &local);
	return local;
}

/* It has a date unless that is the one of `known_ns`. */
static void add_clock(struct buffer *out, uint64_t ns, uint64_t known_ns)
{
	struct tm local = local_time(ns), known = local_time(known_ns);
	bool same_day = local.tm_year == known.tm_year && local.tm_yday == known.tm_yday;
	char text[64];

	buffer_add(out, text, strftime(text, sizeof(text), same_day ? "%T" : "%F %T", &local));
}

/* Further lines are indented, so that no name can pass for a row. */
static void add_wrapped(struct buffer *out, const char *line, int width)
{
	AUTO_BUFFER struct buffer wrapped = {};
	char *rest;

	if (width < NARROWEST_WRAP || text_width(line) <= width) {
		buffer_puts(out, line);
		return;
	}
	text_add_wrapped(&wrapped, line, width - (int)strlen(INDENT));
	rest = buffer_text(&wrapped);
	buffer_puts(out, text_trim(strsep(&rest, "\n")));
	while (rest && *rest)
		buffer_printf(out, "\n" INDENT "%s", text_trim(strsep(&rest, "\n")));
}

static void put_line(const struct mark_lines *lines, const struct mark *mark, struct buffer *out)
{
	AUTO_BUFFER struct buffer line = {};

	add_clock(&line, mark->first_ns, lines->above_ns);
	if (mark->last_ns / SECOND != mark->first_ns / SECOND) {
		buffer_putc(&line, '-');
		add_clock(&line, mark->last_ns, mark->first_ns);
	}
	buffer_puts(&line, "  ");
	mark_add_sentence(&line, mark);
	buffer_puts(out, lines->colour ? "\033[33m" : "");
	add_wrapped(out, buffer_text(&line), lines->width);
	buffer_puts(out, lines->colour ? "\033[0m\n" : "\n");
}

void mark_lines_put(struct mark_lines *lines, uint64_t row_ns, struct buffer *out)
{
	while (lines->next < lines->marks.count &&
	       lines->marks.items[lines->next].first_ns < row_ns)
		put_line(lines, &lines->marks.items[lines->next++], out);
	lines->above_ns = row_ns;
}

void mark_lines_finish(struct mark_lines *lines, struct buffer *out)
{
	bool mixed = false;

	mark_lines_put(lines, UINT64_MAX, out);
	FOR_EACH(mark, lines->marks)
		mixed |= mark->mixed;
	if (mixed)
		buffer_puts(out, "\nSome marks are only counted. For details, choose a cgroup or a "
				 "shorter window.\n");
}

void marks_put_csv(struct buffer *out, const struct timeline *timeline, struct span span,
		   bool is_gap)
{
	uint64_t from_ns = span.from_ns == timeline->header.started_ns ? 0 : span.from_ns;
	uint64_t to_ns = span.to_ns == timeline->header.time_ns ? UINT64_MAX : span.to_ns;
	AUTO(mark_list_release) mark_list own = {};
	AUTO_BUFFER struct buffer text = {};
	bool recorded = !is_gap;

	FOR_EACH(unrecorded, timeline->marks.unrecorded)
		recorded &= !spans_overlap(*unrecorded, span);
	FOR_EACH(mark, timeline->marks.all)
		if (mark->first_ns >= from_ns && mark->first_ns < to_ns)
			PUSH(own, mark_copy(mark));
	marks_shrink(&own, MOST_IN_FIELD);
	FOR_EACH(mark, own) {
		buffer_printf(&text, "%s%s", text.size ? "; " : "",
			      time_rfc3339(mark->first_ns).text);
		if (mark->last_ns != mark->first_ns)
			buffer_printf(&text, "/%s", time_rfc3339(mark->last_ns).text);
		buffer_putc(&text, ' ');
		mark_add_sentence(&text, mark);
	}
	buffer_puts(out, recorded ? ",true," : ",false,");
	quote_csv(out, buffer_text(&text), ",");
}
