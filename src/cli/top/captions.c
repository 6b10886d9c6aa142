#include "cli/top/captions.h"

#include <errno.h>
#include <inttypes.h>

#include "base/human.h"
#include "base/wall_time.h"
#include "http/version.h"
#include "output/counts/absence.h"
#include "output/counts/table.h"

/* After this many windows, notes about events and absent figures are left to the help. */
#define WINDOWS_WITH_EVENT_NOTES 5

/* With the meanings of most tables' columns and a note, they fit in 24 lines. */
static const char keys[] =
	"Arrows j k move, as do PgUp PgDn Home End;  - + Left Right fold;  * folds all\n"
	"Enter      culprits, peers, processes, functions; Esc goes back\n"
	"F3 / F4 \\  filter by name; Enter keeps it, Esc clears it\n"
	"Tab        the columns of memory, of IO, or as usual;  H the host and its disks\n"
	"F6 > <     sort by the next or previous column;  I inverts;  N sorts by name\n"
	"P W B R    sort by CPU%, wait, blocked time or reply time;  M memory;  D IO\n"
	"[ ] { }    a window back or forward, or over a gap; ten, and at least a minute\n"
	"( )        shorter or longer windows: 1s 10s 1m 10m 1h\n"
	"t          go to a time, like 03:10 or 5m ago;  L back to live, or the latest\n"
	"F1 h ?     this help;  Z p Space pause;  F10 q quit\n";

/* Stored steps are whole seconds, so decimals would be noise. */
static void add_duration(struct buffer *out, uint64_t ns)
{
	if (ns < MINUTE && ns % SECOND == 0)
		buffer_printf(out, "%" PRIu64 "s", ns / SECOND);
	else
		buffer_puts(out, human_duration(ns).text);
}

void caption_add_banner(struct buffer *out, const struct top *top)
{
	const struct snapshot_header *header = &top->whole->header;
	uint64_t present_ns = clock_ns(CLOCK_REALTIME);

	buffer_printf(out, "NOT LIVE  %s (", time_span(header->started_ns, header->time_ns).text);
	add_duration(out, header->time_ns - header->started_ns);
	buffer_puts(out, ")  ");
	if (top->navigation.waiting || top->navigation.live) {
		buffer_puts(out, "reading...");
	} else if (header->time_ns > present_ns + SECOND) {
		buffer_puts(out, "ahead of this clock");
	} else {
		add_duration(out, whole_second(present_ns - MIN(header->time_ns, present_ns)));
		buffer_puts(out, " ago");
	}
}

void caption_add_gap(struct buffer *out, const struct top *top)
{
	const struct snapshot_header *header = &top->whole->header;
	struct span stored = top->navigation.stored;

	buffer_printf(out, "\nA gap: nothing was recorded from %s.\n",
		      time_span(header->started_ns, header->time_ns).text);
	if (header->time_ns <= stored.from_ns)
		buffer_puts(out, "That is before the start of the history; ] goes there.\n");
	else if (top->navigation.from_files && header->started_ns >= stored.to_ns)
		buffer_puts(out, "That is after the end of the history; [ goes there.\n");
	else
		buffer_puts(out, "[ shows what came before it, and ] what came after.\n");
	buffer_printf(out, "\n%s", top->notes ?: "");
}

/* An event that this host never counts must not hide one whose figures are incomplete. */
static void add_inexact_events(struct buffer *out, const struct snapshot_header *header)
{
	struct snapshot_header inexact = *header;

	for (int i = 0; i < inexact.schema.n_events; i++) {
		struct event_info *event = &inexact.schema.events[i];

		if (event->status != EVENT_MULTIPLEXED && event->status != EVENT_PARTLY_COUNTED) {
			event->status = EVENT_COUNTED;
			*event->reason = '\0';
		}
	}
	table_add_event_notes(out, &inexact);
}

void caption_add_note(struct buffer *out, const struct top *top)
{
	const struct snapshot_header *header = &top->shown->header;
	AUTO_BUFFER struct buffer notes = {};
	size_t length;

	if (top->set != FIGURES_USUAL)
		absence_note_of_snapshot(&notes, top->shown, top->set);
	table_add_loss_notes(&notes, header);
	buffer_puts(&notes, top->notes ?: "");
	add_inexact_events(&notes, header);
	if (!notes.size && top->windows <= WINDOWS_WITH_EVENT_NOTES) {
		table_add_event_notes(&notes, header);
		absence_note_of_snapshot(&notes, top->shown, top->set);
	}
	length = strcspn(buffer_text(&notes), "\n");
	buffer_add(out, notes.data, length);
	if (length + 1 < notes.size)
		buffer_puts(out, " (F1: more)");
}

static void add_time_keys(struct buffer *out, const struct top *top)
{
	buffer_printf(out, "[ ] Step  { } Jump  ( ) Length  t Time  L %s",
		      top->navigation.from_files ? "Latest" : "Live");
}

static void add_keys(struct buffer *out, const struct top *top, bool more)
{
	bool past = top_shows_past(top);

	if (top->screen != SCREEN_TREE) {
		buffer_puts(out, "Esc Back  ");
		if (past)
			add_time_keys(out, top);
		else
			buffer_puts(out, "[ Past  Z Pause");
		buffer_puts(out, more ? "  F10 Quit  Down More" : "  F10 Quit");
	} else if (top->filter.size) {
		buffer_puts(out, "Filter: ");
		buffer_add(out, top->filter.data, top->filter.size);
		buffer_puts(out, past ? " (Esc)  " : "   (Esc clears it)");
		if (past)
			add_time_keys(out, top);
	} else if (past) {
		buffer_puts(out, "F1 Help  Enter Details  ");
		add_time_keys(out, top);
		buffer_puts(out, "  q Quit");
	} else {
		buffer_puts(out, "F1 Help  Enter Details  Tab Mem/IO  F4 Filter  F6 Sort  -/+ Fold "
				 " [ Past  q Quit");
	}
}

bool caption_add_status(struct buffer *out, const struct top *top, bool more)
{
	const struct buffer *typed = top->prompt == PROMPT_TIME ? &top->time : &top->filter;

	if (top->prompt) {
		buffer_puts(out, top->prompt == PROMPT_TIME ? "Go to: " : "Filter: ");
		buffer_add(out, typed->data, typed->size);
		buffer_putc(out, '_');
	} else if (top->navigation.waiting && !top_shows_past(top)) {
		buffer_puts(out, "Reading the history...  L Live");
	} else if (top->navigation.live && *top->fetch_error.text) {
		buffer_puts(out, error_is(&top->fetch_error, CODE_OTHER_VERSION)
					 ? top->fetch_error.text
					 : "The daemon does not answer; these figures are old. "
					   "Retrying...");
		return true;
	} else {
		add_keys(out, top, more);
	}
	return false;
}

static void add_meanings(struct buffer *out, const struct fields *fields)
{
	buffer_puts(
		out,
		"Figures are for one window of time, and include descendants. 100% is one CPU.\n");
	for (const struct field *field = fields->items; field < fields->items + fields->count;
	     field++)
		if (field->figure.help && !field->figure.after_events && !field->empty)
			buffer_printf(out, "%-11s%s\n", field->title, field->figure.help);
	if (fields->set == FIGURES_USUAL)
		buffer_puts(out, "DELAYED BY Who held the CPU most; or what blocked it more, as "
				 "REASON: WHO\n"
				 "IPC, MPKI  Instructions per cycle; cache misses per thousand "
				 "instructions\n");
	buffer_putc(out, '\n');
}

/* The notes on a window of the past qualify its figures, so they go above the keys. */
void caption_add_help(struct buffer *out, const struct top *top)
{
	AUTO_BUFFER struct buffer notes = {};

	table_add_loss_notes(&notes, &top->shown->header);
	buffer_puts(&notes, top->notes ?: "");
	if (!top_shows_gap(top))
		table_add_event_notes(&notes, &top->shown->header);
	absence_note_of_snapshot(&notes, top->shown, top->set);
	if (top_shows_past(top) && notes.size)
		buffer_printf(out, "%s\n", buffer_text(&notes));
	add_meanings(out, &top->fields);
	buffer_puts(out, keys);
	if (!top_shows_past(top))
		buffer_printf(out, "\n%s", buffer_text(&notes));
}
