#include "cli/top/screen.h"

#include <curses.h>
#include <errno.h>

#include "cli/terminal.h"
#include "output/blame.h"
#include "output/table.h"

#define TREE_TOP 2
#define GAP 1
#define NARROWEST_NAME 26
#define CULPRIT_WIDTH 18
/* Few enough to leave half of a small screen to the hottest functions. */
#define DETAILED_CULPRITS 4
/* After this many, notes about events are left to the help. */
#define WINDOWS_WITH_EVENT_NOTES 5

enum {
	PAIR_BAR = 1,
	PAIR_CURSOR,
	PAIR_WARNING,
};

static const char help[] =
	"Figures are for the last interval, and include descendants. 100% is one CPU.\n"
	"IPC: instructions per cycle. MPKI: cache misses per thousand instructions.\n"
	"WAIT: time spent runnable without a CPU. DELAYED BY: who held it most.\n\n"
	"Arrows j k PgUp PgDn Home End   move\n"
	"Enter                           culprits and hottest functions; Esc goes back\n"
	"- + Left Right                  collapse and expand;  * all\n"
	"F3 / F4 \\                       filter by name; Enter keeps it, Esc clears it\n"
	"F6 > <                          sort by the next or previous column\n"
	"P W N                           sort by CPU%, wait or name\n"
	"I                               invert the order\n"
	"Z p Space                       pause\n"
	"F1 h ?                          this help\n"
	"F10 q                           quit\n";

bool top_screen_open(void)
{
	if (!newterm(NULL, stdout, stdin))
		return false;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(25);
	if (terminal_has_colour() && start_color() == OK) {
		use_default_colors();
		init_pair(PAIR_BAR, COLOR_GREEN, -1);
		init_pair(PAIR_CURSOR, COLOR_CYAN, -1);
		init_pair(PAIR_WARNING, COLOR_YELLOW, -1);
	}
	return true;
}

void top_screen_close(void)
{
	endwin();
}

int top_screen_page(void)
{
	return MAX(LINES - TREE_TOP - 1, 1);
}

static void put_line(int y, attr_t style, const char *text)
{
	AUTO_BUFFER struct buffer printable = {}, fitted = {};

	text_add_printable(&printable, text);
	text_add_fitted(&fitted, buffer_text(&printable), COLS);
	attrset(style);
	mvaddstr(y, 0, buffer_text(&fitted));
}

/* Fills the screen with a text that scrolls. Returns whether it goes on below. */
static bool put_page(struct top *top, char *text)
{
	AUTO_BUFFER struct buffer wrapped = {};
	int count = 0, page = MAX(LINES - 1, 1), y;
	char *line;

	while ((line = strsep(&text, "\n")) && (text || *line)) {
		AUTO_BUFFER struct buffer printable = {};

		text_add_printable(&printable, line);
		count += text_add_wrapped(&wrapped, buffer_text(&printable), COLS);
	}
	top->scroll = MIN(top->scroll, MAX(count - page, 0));
	text = buffer_text(&wrapped);
	for (y = -top->scroll; y < page && (line = strsep(&text, "\n")); y++)
		if (y >= 0)
			mvaddstr(y, 0, line);
	return top->scroll + page < count;
}

/* As many fields as fit beside the name and the culprit. */
struct layout {
	int name_width, n_fields, culprit_width;
};

static struct layout lay_out(const struct top *top)
{
	struct layout layout = { COLS };

	if (top->shown->header.schema.waits && COLS >= 70)
		layout.culprit_width = MAX(CULPRIT_WIDTH, COLS / 6);
	layout.name_width -= layout.culprit_width;
	layout.n_fields = fields_fit(&top->fields, GAP, NARROWEST_NAME, &layout.name_width);
	return layout;
}

/* Without a usage, the line has the titles. */
static void put_row(const struct top *top, const struct layout *layout, int y, attr_t style,
		    const char *name, const uint64_t *usage, const char *culprit)
{
	AUTO_BUFFER struct buffer text = {};
	int sort = top_sort_field(top), x = 0, width = layout->name_width, end = width;

	text_add_fitted(&text, name, layout->name_width);
	for (int i = 1; i < layout->n_fields; i++) {
		int size = field_width(&top->fields, i);

		field_add_cell(&text, &top->fields, i, GAP, usage);
		if (i == sort) {
			x = end + GAP;
			width = size;
		}
		end += size + GAP;
	}
	if (layout->culprit_width) {
		buffer_puts(&text, "  ");
		text_add_fitted(&text, culprit, layout->culprit_width - 2);
	}
	put_line(y, style, buffer_text(&text));
	if (!usage && sort < layout->n_fields)
		mvchgat(y, x, width, A_REVERSE | A_BOLD, PAIR_CURSOR, NULL);
}

static void draw_summary(const struct top *top)
{
	const struct snapshot_header *header = &top->shown->header;
	AUTO_BUFFER struct buffer line = {};

	buffer_puts(&line, "cgprofd  ");
	table_add_load(&line, header);
	buffer_printf(&line, "  %d cgroups", top->shown->n_rows);
	if (header->unattributed[COLUMN_CPU_NS])
		buffer_printf(
			&line, "  unattributed %s%%",
			field_text(&top->fields, DEFAULT_SORT_FIELD, header->unattributed).text);
	buffer_printf(&line, "  by %s%s", top->fields.items[top_sort_field(top)].key,
		      top->paused ? "  PAUSED" : "");
	put_line(0, A_BOLD, buffer_text(&line));
}

/* Takes the line above the keys, if there is something to say. Returns the lines that it took. */
static int draw_note(const struct top *top)
{
	const struct snapshot_header *header = &top->shown->header;
	AUTO_BUFFER struct buffer notes = {};
	bool estimates = false;

	for (int i = 0; i < header->schema.n_events; i++)
		estimates |= header->schema.events[i].status == EVENT_MULTIPLEXED;
	table_add_loss_notes(&notes, header);
	if (estimates || top->windows <= WINDOWS_WITH_EVENT_NOTES)
		table_add_event_notes(&notes, header);
	if (!notes.size)
		return 0;
	*strchrnul(buffer_text(&notes), '\n') = '\0';
	put_line(LINES - 2, A_DIM, notes.data);
	return 1;
}

static void draw_tree(struct top *top)
{
	struct layout layout = lay_out(top);
	int page = MAX(top_screen_page() - draw_note(top), 1);
	int count = (int)top->outline.lines.count;

	top->first_line = MIN(top->first_line, MIN(top->cursor, MAX(count - page, 0)));
	top->first_line = MAX(top->first_line, top->cursor - page + 1);
	draw_summary(top);
	put_row(top, &layout, TREE_TOP - 1, A_REVERSE | COLOR_PAIR(PAIR_BAR), "CGROUP", NULL,
		"DELAYED BY");
	for (int i = top->first_line; i < MIN(count, top->first_line + page); i++) {
		const struct outline_line *line = &top->outline.lines.items[i];
		const struct snapshot_row *row = &top->shown->rows[line->row];
		AUTO_BUFFER struct buffer name = {}, culprit = {};
		attr_t style = row->removed ? A_DIM : A_NORMAL;

		outline_add_name(&name, top->shown, line);
		if (line->has_children && top->collapsed_rows[line->row])
			buffer_puts(&name, " [+]");
		table_add_top_culprit(&culprit, row);
		put_row(top, &layout, TREE_TOP + i - top->first_line,
			i == top->cursor ? A_REVERSE | COLOR_PAIR(PAIR_CURSOR) : style,
			buffer_text(&name), row->total, buffer_text(&culprit));
	}
	if (!count)
		put_line(TREE_TOP, A_NORMAL, "No cgroup matches.");
}

static bool draw_details(struct top *top)
{
	const struct snapshot *whole = top->whole;
	AUTO_BUFFER struct buffer text = {};
	int row = 0;

	while (row < whole->n_rows && !path_equal(whole->rows[row].path, top->selected))
		row++;
	if (row == whole->n_rows)
		buffer_puts(&text, "This cgroup is gone.\n");
	else if (!whole->header.schema.waits)
		buffer_puts(&text, "The daemon runs with --no-waits, so there are no culprits.\n");
	else
		blame_write(whole, row, DETAILED_CULPRITS, &text);
	buffer_printf(&text, "\n%s", top->functions ?: "Reading the hottest functions...\n");
	if (row < whole->n_rows)
		blame_add_advice(whole, row, &(struct source){ top->socket }, &text);
	return put_page(top, buffer_text(&text));
}

static bool draw_help(struct top *top)
{
	AUTO_BUFFER struct buffer text = {};

	buffer_printf(&text, "%s\n", help);
	table_add_notes(&text, &top->shown->header);
	return put_page(top, buffer_text(&text));
}

static void draw_status(struct top *top, bool more)
{
	const char *filter = buffer_text(&top->filter);
	AUTO_FREE char *typed =
		xprintf("Filter: %s%s", filter, top->typing ? "_" : "   (Esc clears it)");
	attr_t style = A_REVERSE | COLOR_PAIR(PAIR_BAR);

	if (top->typing)
		put_line(LINES - 1, style, typed);
	else if (top->fetch_result == -EPROTONOSUPPORT)
		put_line(LINES - 1, A_REVERSE | COLOR_PAIR(PAIR_WARNING),
			 "The daemon is older than this program; restart it. These figures are "
			 "old.");
	else if (top->fetch_result < 0)
		put_line(LINES - 1, A_REVERSE | COLOR_PAIR(PAIR_WARNING),
			 "The daemon does not answer; these figures are old. Retrying...");
	else if (top->screen != SCREEN_TREE)
		put_line(LINES - 1, style,
			 more ? "Esc Back  Z Pause  F10 Quit  Down More"
			      : "Esc Back  Z Pause  F10 Quit");
	else
		put_line(LINES - 1, style,
			 *filter ? typed
				 : "F1 Help  Enter Details  F4 Filter  F6 Sort  -/+ Collapse  Z "
				   "Pause  "
				   "F10 Quit");
}

void top_screen_draw(struct top *top)
{
	bool more = false;

	attrset(A_NORMAL);
	erase();
	if (top->screen == SCREEN_HELP)
		more = draw_help(top);
	else if (top->screen == SCREEN_DETAILS)
		more = draw_details(top);
	else
		draw_tree(top);
	draw_status(top, more);
	refresh();
}
