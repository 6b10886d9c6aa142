#include "cli/top/screen.h"

#include <curses.h>

#include "cli/terminal.h"
#include "cli/top/captions.h"
#include "output/counts/blame.h"
#include "output/counts/host_text.h"
#include "output/counts/main_culprit.h"
#include "output/counts/table.h"

#define GAP 1
#define NARROWEST_NAME 26
#define CULPRIT_WIDTH 18
/* With a reason before it. */
#define GOOD_CULPRIT_WIDTH 26
/* Few enough to leave half of a small screen to the hottest functions. */
#define DETAILED_CULPRITS 4

enum {
	PAIR_BAR = 1,
	PAIR_CURSOR,
	PAIR_WARNING,
};

/* The lines between the banner and the message, from `top` up to but not including `bottom`. */
struct area {
	int top, bottom;
};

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

/* The lines above the rows: the summary, the host's figures if there are any, and the titles. */
static int tree_top(const struct top *top)
{
	return 2 + (top->whole->header.host_use.present != 0);
}

int top_screen_page(const struct top *top)
{
	return MAX(LINES - top_shows_past(top) - tree_top(top) - 1, 1);
}

static void put_line(int y, attr_t style, const char *text)
{
	AUTO_BUFFER struct buffer printable = {}, fitted = {};

	text_add_printable(&printable, text);
	text_add_fitted(&fitted, buffer_text(&printable), COLS);
	attrset(style);
	mvaddstr(y, 0, buffer_text(&fitted));
}

/* Returns how many lines it appended. */
static int wrap(struct buffer *wrapped, const char *original)
{
	AUTO_FREE char *copy = xstrdup(original);
	char *text = copy, *line;
	int count = 0;

	while ((line = strsep(&text, "\n")) && (text || *line)) {
		AUTO_BUFFER struct buffer printable = {};

		text_add_printable(&printable, line);
		count += text_add_wrapped(wrapped, buffer_text(&printable), COLS);
	}
	return count;
}

/* Fills the area with a text that scrolls. Returns whether it goes on below. */
static bool put_page(struct top *top, struct area area, char *text)
{
	AUTO_BUFFER struct buffer wrapped = {};
	int count = wrap(&wrapped, text), page = MAX(area.bottom - area.top, 1);
	char *line;

	top->scroll = MIN(top->scroll, MAX(count - page, 0));
	text = buffer_text(&wrapped);
	attrset(A_NORMAL);
	for (int y = -top->scroll; y < page && (line = strsep(&text, "\n")); y++)
		if (y >= 0)
			mvaddstr(area.top + y, 0, line);
	return top->scroll + page < count;
}

struct layout {
	int name_width, culprit_width;
};

/* Hides the fields that do not fit beside the name and the culprit. */
static struct layout lay_out(struct top *top)
{
	struct layout layout = { COLS };
	int spare;

	if (top->shown->header.schema.waits && top->set == FIGURES_USUAL && COLS >= 70)
		layout.culprit_width = MAX(CULPRIT_WIDTH, COLS / 6);
	layout.name_width -= layout.culprit_width;
	fields_fit(&top->fields, top_sort_field(top), GAP, NARROWEST_NAME, &layout.name_width);
	spare = MIN(layout.name_width - NARROWEST_NAME, GOOD_CULPRIT_WIDTH - layout.culprit_width);
	if (layout.culprit_width && spare > 0) {
		layout.culprit_width += spare;
		layout.name_width -= spare;
	}
	return layout;
}

/* Marks the titles of what the rows are sorted by. */
static void mark_order(const struct top *top, const struct layout *layout, int y)
{
	int sort = top_sort_field(top), x = 0;

	for (int i = 0; i < top->fields.count; i++) {
		int width = i ? field_width(&top->fields, i) : layout->name_width;

		if (top->fields.items[i].hidden)
			continue;
		if (field_is_in_order(&top->fields, i, sort))
			mvchgat(y, x, width, A_REVERSE | A_BOLD, PAIR_CURSOR, NULL);
		x += width + GAP;
	}
}

/* Without a usage, the line has the titles. */
static void put_row(const struct top *top, const struct layout *layout, int y, attr_t style,
		    const char *name, struct figure_inputs inputs, const char *culprit)
{
	AUTO_BUFFER struct buffer text = {};

	text_add_fitted(&text, name, layout->name_width);
	for (int i = 1; i < top->fields.count; i++)
		field_add_cell(&text, &top->fields, i, GAP, inputs);
	if (layout->culprit_width) {
		buffer_puts(&text, "  ");
		text_add_fitted(&text, culprit, layout->culprit_width - 2);
	}
	put_line(y, style, buffer_text(&text));
	if (!inputs.usage)
		mark_order(top, layout, y);
}

static void draw_summary(const struct top *top, int y)
{
	const struct snapshot_header *header = &top->shown->header;
	AUTO_BUFFER struct buffer line = {};

	buffer_puts(&line, "cgprofd  ");
	table_add_load(&line, header);
	buffer_printf(&line, "  %d cgroups", top->shown->n_rows);
	if (header->unattributed[COLUMN_CPU_NS])
		buffer_printf(&line, "  unattributed %s%%",
			      field_text(&top->fields, CPU_FIELD,
					 (struct figure_inputs){ header->unattributed })
				      .text);
	buffer_printf(&line, "  by %s%s", top->fields.items[top_sort_field(top)].key,
		      top->paused ? "  PAUSED" : "");
	put_line(y, A_BOLD, buffer_text(&line));
	line.size = 0;
	host_add_glance(&line, &header->host_use);
	if (line.size)
		put_line(y + 1, A_NORMAL, buffer_text(&line));
}

/* Takes the area's last line, if there is something to say. */
static void draw_note(const struct top *top, struct area *area)
{
	AUTO_BUFFER struct buffer note = {};

	caption_add_note(&note, top);
	if (note.size)
		put_line(--area->bottom, A_DIM, buffer_text(&note));
}

static void draw_no_rows(struct top *top, struct area area)
{
	if (top->cgroup && !top->selector)
		put_page(top, area, top->unmatched.text);
	else
		put_line(area.top, A_NORMAL,
			 top_shows_past(top) ? "No cgroup matches in this window."
					     : "No cgroup matches.");
}

static void draw_tree(struct top *top, struct area area)
{
	struct layout layout = lay_out(top);
	int y = area.top + tree_top(top), page = MAX(area.bottom - y, 1);
	int count = (int)top->outline.lines.count;

	top->first_line = MIN(top->first_line, MIN(top->cursor, MAX(count - page, 0)));
	top->first_line = MAX(top->first_line, top->cursor - page + 1);
	draw_summary(top, area.top);
	put_row(top, &layout, y - 1, A_REVERSE | COLOR_PAIR(PAIR_BAR), "CGROUP",
		(struct figure_inputs){}, "DELAYED BY");
	for (int i = top->first_line; i < MIN(count, top->first_line + page); i++) {
		const struct outline_line *line = &top->outline.lines.items[i];
		const struct snapshot_row *row = &top->shown->rows[line->row];
		AUTO_BUFFER struct buffer name = {}, culprit = {};
		attr_t style = row->removed ? A_DIM : A_NORMAL;

		outline_add_name(&name, top->shown, line);
		if (line->has_children && top->collapsed_rows[line->row])
			buffer_puts(&name, " [+]");
		if (layout.culprit_width)
			main_culprit_add(&culprit, row,
					 fields_lost_columns(&top->fields, top_sort_field(top)),
					 layout.culprit_width - 2);
		put_row(top, &layout, y + i - top->first_line,
			i == top->cursor ? A_REVERSE | COLOR_PAIR(PAIR_CURSOR) : style,
			buffer_text(&name), row_inputs(row), buffer_text(&culprit));
	}
	if (!count)
		draw_no_rows(top, (struct area){ y, area.bottom });
}

/* The suggested command is for the same time as the functions above it. */
static void add_advice(struct buffer *out, const struct top *top, int row)
{
	struct snapshot around = { top->whole->header, .n_rows = top->whole->n_rows,
				   .rows = top->whole->rows };

	if (top_shows_past(top)) {
		struct span span = navigation_profile_span(&top->navigation);

		around.header.started_ns = span.from_ns;
		around.header.time_ns = span.to_ns;
	}
	blame_add_advice(&around, row, &top->source, out);
}

static bool draw_details(struct top *top, struct area area)
{
	const struct snapshot *whole = top->whole;
	AUTO_BUFFER struct buffer text = {};
	int row = snapshot_find(whole, top->selected);

	if (row == NO_ROW && top_shows_past(top)) {
		text_add_printable(&text, top->selected->text);
		buffer_puts(&text, "\nThis cgroup is not in this window.\n");
		return put_page(top, area, buffer_text(&text));
	}
	if (row == NO_ROW)
		buffer_puts(&text, "This cgroup is gone.\n");
	else
		blame_write(whole, row, DETAILED_CULPRITS, &text);
	if (row != NO_ROW && !whole->header.schema.waits)
		buffer_printf(&text, "The daemon %s with --no-waits, so there are no culprits.\n",
			      top_shows_past(top) ? "ran" : "runs");
	buffer_printf(&text, "\n%s", top->details ?: "Reading the hottest functions...\n");
	if (row != NO_ROW)
		add_advice(&text, top, row);
	return put_page(top, area, buffer_text(&text));
}

/* Returns whether it goes on below. */
static bool draw_body(struct top *top, struct area area)
{
	AUTO_BUFFER struct buffer text = {};

	if (top->screen == SCREEN_HELP) {
		caption_add_help(&text, top);
	} else if (top_shows_gap(top)) {
		caption_add_gap(&text, top);
	} else if (top->screen == SCREEN_HOST) {
		host_add_summary(&text, &top->whole->header.host_use, MAX_HOST_DISKS, COLS);
		buffer_putc(&text, '\n');
		host_add_notes(&text, &top->whole->header);
		table_add_loss_notes(&text, &top->whole->header);
	} else if (top->screen == SCREEN_DETAILS) {
		if (top_shows_past(top))
			draw_note(top, &area);
		return draw_details(top, area);
	} else {
		draw_note(top, &area);
		draw_tree(top, area);
		return false;
	}
	return put_page(top, area, buffer_text(&text));
}

/* Takes as many of the area's last lines as it needs. */
static void draw_message(const struct top *top, struct area *area)
{
	AUTO_BUFFER struct buffer wrapped = {};
	int count = MIN(wrap(&wrapped, top->message ?: ""), MAX(area->bottom - area->top, 0));
	char *text = buffer_text(&wrapped);

	area->bottom -= count;
	for (int i = 0; i < count; i++)
		put_line(area->bottom + i, A_BOLD | COLOR_PAIR(PAIR_WARNING), strsep(&text, "\n"));
}

void top_screen_draw(struct top *top)
{
	AUTO_BUFFER struct buffer banner = {}, status = {};
	struct area area = { 0, LINES - 1 };
	bool warning;

	attrset(A_NORMAL);
	erase();
	if (top_shows_past(top)) {
		caption_add_banner(&banner, top);
		put_line(area.top++, A_REVERSE | A_BOLD | COLOR_PAIR(PAIR_WARNING),
			 buffer_text(&banner));
	}
	draw_message(top, &area);
	warning = caption_add_status(&status, top, draw_body(top, area));
	put_line(LINES - 1, A_REVERSE | COLOR_PAIR(warning ? PAIR_WARNING : PAIR_BAR),
		 buffer_text(&status));
	refresh();
}
