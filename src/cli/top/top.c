/* top's keys and its loop. */
#include <curses.h>
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/top/fetcher.h"
#include "cli/top/screen.h"
#include "cli/top/time_keys.h"

#define FIRST_WINDOW_NS (300 * MILLISECOND)
#define KEY_ESCAPE 27
#define KEY_DELETE 127
#define FAR (INT32_MAX / 2)
#define KEY_CONTROL_U 21
/* The banner gives the window's age, which grows even when nothing arrives. */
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

/* Esc empties the prompt, and entering an empty prompt just closes it. */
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
	int count = top->fields.count, next = top_sort_field(top);

	do
		next = (next + step + count) % count;
	while (next && !figure_is_in(&top->fields.items[next].figure, top->set));
	sort_by(top, top->fields.items[next].key);
}

/* No field has an empty key, so the rows take the set's own order. */
static void show_next_set(struct top *top)
{
	top->set = (top->set + 1) % FIGURE_SETS;
	sort_by(top, "");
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
			time_keys_ask_details(top, fetcher);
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
	case 'B':
		sort_by(top, "blocked");
		break;
	case 'R':
		sort_by(top, "reply");
		break;
	case 'M':
		sort_by(top, "memory");
		break;
	case 'D':
		sort_by(top, "io");
		break;
	case '\t':
		show_next_set(top);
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
		time_keys_ask_details(top, fetcher);
		top_move(top, 0);
	} else if (key == KEY_F(1) || key == 'h' || key == '?') {
		top->screen = SCREEN_HELP;
	} else if (key == 'H') {
		top->screen = SCREEN_HOST;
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

/* The details are taken first. They belong to the window on the screen, so a new one drops them. */
static void take_fetched(struct top *top, struct fetcher *fetcher)
{
	struct fetched fetched = fetcher_take(fetcher);

	top->fetch_error = fetched.error;
	if (fetched.details && !(top->paused && top->details)) {
		free(top->details);
		top->details = TAKE(fetched.details);
	}
	if (fetched.past)
		time_keys_take_reply(top, fetcher, fetched.past);
	if (fetched.window) {
		snapshot_unref(top->newest);
		top->newest = fetched.window;
		time_keys_follow_live(top, fetcher);
	}
	past_reply_free(fetched.past);
	free(fetched.details);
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
			take_fetched(top, fetcher);
	}
}

static int begin_live(struct top *top, const struct client *client, struct error *error)
{
	int r = client_resolve(client, top->cgroup, &top->selector, error);

	if (r == 0)
		r = fetch_window(client, FIRST_WINDOW_NS, &top->newest, error);
	if (r != 0)
		return r;
	navigation_to_latest(&top->navigation);
	navigation_show_live(&top->navigation, &top->newest->header);
	top_update(top, top->newest, NULL);
	return 0;
}

/* If the options give no window, top opens on a directory's latest step, or on all of a file. */
static int plan_first_request(const struct client *client, const struct options *options,
			      struct past_request *request, struct error *error)
{
	const struct window *window = &options->window;
	int r;

	*request = (struct past_request){ REQUEST_EXACT, *window };
	if (window->until_ns)
		request->length_ns = roundup(window->until_ns - window->since_ns, SECOND);
	if (window_is_typed(&options->typed_window))
		return 0;
	r = client_latest(client, SECOND, &request->window, error);
	if (request->window.since_ns)
		*request = (struct past_request){ REQUEST_LATEST, .length_ns = SECOND };
	return r;
}

static int begin_in_past(struct top *top, const struct client *client,
			 const struct options *options, struct error *error)
{
	AUTO(past_reply_free) struct past_reply *reply = NULL;
	struct navigation *navigation = &top->navigation;
	int r = plan_first_request(client, options, &navigation->request, error);

	if (r != 0)
		return r;
	navigation->from_files = client->source.history;
	navigation->length_ns = navigation->request.length_ns;
	reply = past_request_fetch(client, &navigation->request);
	if (reply->result != 0) {
		*error = reply->error;
		return reply->result;
	}
	navigation_take_reply(navigation, reply);
	top_update(top, reply->snapshot, buffer_text(&reply->notes));
	if (top->cgroup && !top->selector && !top_shows_gap(top)) {
		*error = top->unmatched;
		return -ENOENT;
	}
	return 0;
}

int top_run(struct options *options, struct error *error)
{
	AUTO(client_close) struct client client = {};
	AUTO(top_release) struct top top = { .set = options->columns, .cgroup = options->cgroup };
	struct fetcher *fetcher;
	int r;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(error, ENOTTY,
			    "top needs a terminal; in a script, use --dump --duration 1s");
	r = ask_open(&client, options, error);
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
