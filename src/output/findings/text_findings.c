#include "output/findings/text_findings.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/wall_time.h"

#define INDENT ((int)strlen("03:10:12-03:10:53  "))
#define NARROWEST_TEXT 40
#define MOST_TIMES_SHOWN 6

static struct time_text local(uint64_t ns, const char *format)
{
	time_t seconds = (time_t)(ns / SECOND);
	struct time_text text = {};
	struct tm fields;

	if (localtime_r(&seconds, &fields))
		strftime(text.text, sizeof(text.text), format, &fields);
	return text;
}

/* The left column has a line for the time, and a second for the day unless that is today. */
static void label(const struct finding *finding, uint64_t now_ns, struct time_text lines[2])
{
	struct span span = finding->span;

	snprintf(lines[0].text, sizeof(lines[0].text), finding->lasts ? "since %.8s" : "%.8s-%.8s",
		 local(span.from_ns, "%T").text, local(roundup(span.to_ns, SECOND), "%T").text);
	lines[1] = local(span.from_ns, "%a %F");
	if (streq(lines[1].text, local(now_ns, "%a %F").text))
		lines[1].text[0] = '\0';
}

static void add_text(struct buffer *out, const char *sentence, int width)
{
	AUTO_BUFFER struct buffer printable = {};

	text_add_printable(&printable, sentence);
	if (width)
		text_add_wrapped(out, buffer_text(&printable), MAX(width, NARROWEST_TEXT));
	else
		buffer_printf(out, "%s\n", buffer_text(&printable));
}

/* The sentence has a time in the daemon's zone, which need not be that of the left column. */
static void add_sentence(struct buffer *out, const struct wording *wording)
{
	const char *time = wording->time_ns && *wording->time_text
				   ? strstr(wording->sentence, wording->time_text)
				   : NULL;

	if (time)
		buffer_printf(out, "%.*s%s%s", (int)(time - wording->sentence), wording->sentence,
			      local(wording->time_ns, "%T").text,
			      time + strlen(wording->time_text));
	else
		buffer_puts(out, wording->sentence);
}

/* Appends when the other occurrences began, the latest last. A day is given where it differs from
 * that of the time before, which for the first is the one in the left column. */
static void add_other_times(struct buffer *out, const struct finding *finding)
{
	struct time_text day = local(finding->span.from_ns, "%a %F");
	AUTO_FREE ARRAY(uint64_t) starts = {};
	struct span run = {};
	size_t first;

	FOR_EACH(time, finding->times) {
		if (time->span.from_ns > run.to_ns) {
			run = time->span;
			PUSH(starts, run.from_ns);
		}
		span_widen(&run, time->span);
		if (starts.count && time->span.from_ns == finding->span.from_ns &&
		    starts.items[starts.count - 1] == run.from_ns)
			starts.count--;
	}
	first = starts.count - MIN(starts.count, MOST_TIMES_SHOWN);
	for (size_t i = first; i < starts.count; i++) {
		struct time_text its_day = local(starts.items[i], "%a %F");

		if (i == first)
			buffer_puts(out, first ? " The latest other times: " : " Also at ");
		else
			buffer_puts(out, i + 1 < starts.count ? ", " : " and ");
		if (!streq(its_day.text, day.text))
			buffer_printf(out, "%s ", its_day.text);
		buffer_printf(out, "%s%s", local(starts.items[i], "%T").text,
			      i + 1 < starts.count ? "" : ".");
		day = its_day;
	}
}

/* A command is never wrapped, so that it can be copied. */
static void add_command(struct buffer *out, const struct wording *wording,
			const struct source *source)
{
	advice_add_evidence(out, &wording->evidence, source);
	buffer_putc(out, '\n');
}

static void add_finding(struct buffer *out, const struct finding *finding,
			const struct text_options *options)
{
	AUTO_BUFFER struct buffer text = {}, right = {};
	struct time_text left[3] = {};
	size_t n = 0;

	label(finding, options->now_ns, left);
	add_sentence(&text, &finding->wording);
	add_other_times(&text, finding);
	add_text(&right, buffer_text(&text), options->width ? options->width - INDENT : 0);
	if (options->source)
		add_command(&right, &finding->wording, options->source);
	for (char *rest = buffer_text(&right); *rest || *left[n].text; n = MIN(n + 1, 2)) {
		int length = (int)strcspn(rest, "\n");

		buffer_printf(out, "%-*s%.*s\n", length ? INDENT : 0, left[n].text, length, rest);
		rest += length + (rest[length] != '\0');
	}
}

void text_write_findings(const struct findings *findings, const struct text_options *options,
			 struct buffer *out)
{
	time_load_zone();
	for (size_t i = 0; i < MIN(findings->all.count, options->most); i++) {
		buffer_puts(out, i && options->source ? "\n" : "");
		add_finding(out, &findings->all.items[i], options);
	}
	if (!findings->all.count && options->source) {
		add_text(out, findings->steady.sentence, options->width);
		buffer_puts(out, "  ");
		add_command(out, &findings->steady, options->source);
	}
}

/* A daemon that is younger than the window leaves a gap at its start, which is not covered. */
void findings_add_coverage(struct buffer *notes, const struct findings *findings)
{
	const span_list *gaps = &findings->header.gaps->spans;
	struct span other = findings->against.to_ns ? findings->against : findings->earlier;
	uint64_t from_ns = findings->header.started_ns;

	if (gaps->count && gaps->items->from_ns <= from_ns)
		from_ns = gaps->items->to_ns;
	buffer_printf(notes, "this covers %s\n", time_span(from_ns, findings->header.time_ns).text);
	if (other.to_ns)
		buffer_printf(notes, "it is compared with %s\n",
			      time_span(other.from_ns, other.to_ns).text);
}
