/* top's keys and its loop. */
#include <curses.h>
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/top/fetcher.h"
#include "cli/top/screen.h"
#include "cli/top/time_keys.h"

#define FIRST_WINDOW_NS (300 * MILLISECOND)
#define KEY_ESCAPE 27
#define KEY_DELETE 127
#define FAR (INT32_MAX / 2)
#define KEY_CONTROL_U 21
/* The banner's age moves on without any news. */
#define REDRAW_MS 1000

static bool is_enter(int key)
{
	return key == '\n' || key == KEY_ENTER;
}

static void edit(struct buffer *text, int key)
{
	if (key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b') {
		while (text->size && (text->data[--text->size] & 0xc0) == 0x80)
			;
	} else if (key == KEY_ESCAPE || key == KEY_CONTROL_U) {
		text->size = 0;
	} else if (key >= ' ' && key <= UINT8_MAX) {
		buffer_putc(text, (char)key);
	}
}

static void type_filter(struct top *top, int key)
{
	edit(&top->filter, key);
	if (key == KEY_ESCAPE || is_enter(key))
		top->prompt = PROMPT_NONE;
	top_arrange(top);
}

/* Esc leaves the prompt empty, which goes nowhere. */
static void type_time(struct top *top, struct fetcher *fetcher, int key)
{
	edit(&top->time, key);
	if (key == KEY_ESCAPE || is_enter(key))
		time_keys_enter(top, fetcher);
}

static void sort_by(struct top *top, const char *key)
{
	snprintf(top->sort, sizeof(top->sort), "%s", key);
	top->reversed = false;
	top_arrange(top);
}

static void sort_by_neighbour(struct top *top, int step)
{
	int count = top->fields.count;

	sort_by(top, top->fields.items[(top_sort_field(top) + step + count) % count].key);
}

/* By how many lines a key moves the cursor. */
static int movement(const struct top *top, int key)
{
	const int moves[][2] = { { KEY_UP, -1 },
				 { 'k', -1 },
				 { KEY_DOWN, 1 },
				 { 'j', 1 },
				 { KEY_PPAGE, -top_screen_page(top) },
				 { KEY_NPAGE, top_screen_page(top) },
				 { KEY_HOME, -FAR },
				 { KEY_END, FAR } };

	for (size_t i = 0; i < LENGTH(moves); i++)
		if (moves[i][0] == key)
			return moves[i][1];
	return 0;
}

static void press_in_tree(struct top *top, struct fetcher *fetcher, int key)
{
	switch (key) {
	case '\n':
	case KEY_ENTER:
		if (top->selected) {
			top->screen = SCREEN_DETAILS;
			top_keep_selection(top);
			time_keys_watch(top, fetcher);
		}
		break;
	case '/':
	case '\\':
	case KEY_F(3):
	case KEY_F(4):
		top->prompt = PROMPT_FILTER;
		break;
	case KEY_ESCAPE:
		type_filter(top, key);
		break;
	case '-':
	case KEY_LEFT:
		top_collapse(top, true);
		break;
	case '+':
	case '=':
	case KEY_RIGHT:
		top_collapse(top, false);
		break;
	case '*':
		top_collapse_all(top);
		break;
	case '>':
	case '<':
	case KEY_F(6):
		sort_by_neighbour(top, key == '<' ? -1 : 1);
		break;
	case 'P':
	case 'T':
		sort_by(top, "cpu");
		break;
	case 'W':
		sort_by(top, "wait");
		break;
	case 'N':
		sort_by(top, "name");
		break;
	case 'I':
		top->reversed = !top->reversed;
		top_arrange(top);
		break;
	default:
		top_move(top, movement(top, key));
	}
}

static void press_outside_prompt(struct top *top, struct fetcher *fetcher, int key)
{
	top_say(top, NULL);
	if (time_keys_press(top, fetcher, key))
		return;
	if (key == 'Z' || key == 'p' || key == ' ') {
		top->paused = !top->paused && !top_shows_past(top);
	} else if (top->screen != SCREEN_TREE && movement(top, key)) {
		top->scroll = MAX(MIN(top->scroll, FAR) + movement(top, key), 0);
	} else if (top->screen != SCREEN_TREE) {
		top->screen = SCREEN_TREE;
		top->scroll = 0;
		time_keys_watch(top, fetcher);
		top_move(top, 0);
	} else if (key == KEY_F(1) || key == 'h' || key == '?') {
		top->screen = SCREEN_HELP;
	} else {
		press_in_tree(top, fetcher, key);
	}
}

/* Returns false to quit. */
static bool press(struct top *top, struct fetcher *fetcher, int key)
{
	if (key == KEY_RESIZE)
		return true;
	if (key == KEY_F(10) || (key == 'q' && !top->prompt && top->screen == SCREEN_TREE))
		return false;
	if (top->prompt == PROMPT_TIME)
		type_time(top, fetcher, key);
	else if (top->prompt == PROMPT_FILTER && !(key >= KEY_MIN && movement(top, key)))
		type_filter(top, key);
	else
		press_outside_prompt(top, fetcher, key);
	return true;
}

/* The functions come first: they belong to the window on the screen, and go when that does. */
static void take_news(struct top *top, struct fetcher *fetcher)
{
	struct fetched news = fetcher_take(fetcher);

	top->fetch_result = news.result;
	if (news.functions && !(top->paused && top->functions)) {
		free(top->functions);
		top->functions = TAKE(news.functions);
	}
	if (news.arrival)
		time_keys_arrive(top, fetcher, news.arrival);
	if (news.window) {
		snapshot_unref(top->newest);
		top->newest = news.window;
		time_keys_follow_live(top, fetcher);
	}
	arrival_free(news.arrival);
	free(news.functions);
}

static void interact(struct top *top, struct fetcher *fetcher)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN }, { fetcher_fd(fetcher), POLLIN } };

	while (!(fds[0].revents & (POLLHUP | POLLERR))) {
		for (int key; (key = getch()) != ERR;)
			if (!press(top, fetcher, key))
				return;
		top_screen_draw(top);
		if (poll(fds, LENGTH(fds), top_shows_past(top) ? REDRAW_MS : -1) > 0 &&
		    fds[1].revents)
			take_news(top, fetcher);
	}
}

static int begin_live(struct top *top, const struct client *client, struct error *error)
{
	int r = client_resolve(client, top->cgroup, &top->selector, error);

	if (r == 0)
		r = fetch_window(client, FIRST_WINDOW_NS, &top->newest, error);
	if (r != 0)
		return r;
	travel_to_latest(&top->travel);
	travel_show_live(&top->travel, &top->newest->header);
	top_update(top, top->newest, NULL);
	return 0;
}

/* Without a window in the options: a directory's latest step, or all of a single file. */
static int plan_first_trip(const struct client *client, const struct options *options,
			   struct trip *trip, struct error *error)
{
	const struct window *window = &options->window;
	int r;

	*trip = (struct trip){ TRIP_EXACT, *window };
	if (window->until_ns)
		trip->length_ns = roundup(window->until_ns - window->since_ns, SECOND);
	if (window_is_typed(&options->typed_window))
		return 0;
	r = client_latest(client, SECOND, &trip->window, error);
	if (trip->window.since_ns)
		*trip = (struct trip){ TRIP_LATEST, .length_ns = SECOND };
	return r;
}

static int begin_in_past(struct top *top, const struct client *client,
			 const struct options *options, struct error *error)
{
	AUTO(arrival_free) struct arrival *arrival = NULL;
	struct travel *travel = &top->travel;
	int r = plan_first_trip(client, options, &travel->trip, error);

	if (r != 0)
		return r;
	travel->files = client->source.history;
	travel->length_ns = travel->trip.length_ns;
	arrival = trip_make(client, &travel->trip);
	if (arrival->result != 0) {
		*error = arrival->error;
		return arrival->result;
	}
	travel_arrive(travel, arrival);
	top_update(top, arrival->snapshot, buffer_text(&arrival->notes));
	if (top->cgroup && !top->selector && !top_shows_gap(top))
		return fail(error, ENOENT, "%s", top->unmatched.text);
	return 0;
}

int top_run(struct options *options, struct error *error)
{
	AUTO(client_close) struct client client = {};
	AUTO(top_release) struct top top = { .sort = "cpu", .cgroup = options->cgroup };
	struct fetcher *fetcher;
	int r;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(error, ENOTTY,
			    "top needs a terminal; in a script, use --dump --duration 1s");
	r = client_open(&client, options, error);
	if (r < 0)
		return r;
	top.source = client.source;
	if (client.source.history || window_is_typed(&options->typed_window))
		r = begin_in_past(&top, &client, options, error);
	else
		r = begin_live(&top, &client, error);
	if (r != 0)
		return r;
	fetcher = fetcher_start(&client, error);
	if (!fetcher)
		return -EAGAIN;
	if (!top_screen_open())
		return fail(error, ENOTTY,
			    "this terminal's type is unknown; set TERM, for example to xterm");
	interact(&top, fetcher);
	top_screen_close();
	return 0;
}
