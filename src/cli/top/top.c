/* top's keys and its loop. */
#include <curses.h>
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/top/fetcher.h"
#include "cli/top/screen.h"
#include "model/views.h"

#define FIRST_WINDOW_NS (300 * MILLISECOND)
#define KEY_ESCAPE 27
#define KEY_DELETE 127
#define FAR (INT32_MAX / 2)

static void type(struct top *top, int key)
{
	struct buffer *filter = &top->filter;

	if (key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b') {
		while (filter->size && (filter->data[--filter->size] & 0xc0) == 0x80)
			;
	} else if (key == KEY_ESCAPE) {
		filter->size = 0;
	} else if (key >= ' ' && key <= UINT8_MAX) {
		buffer_putc(filter, (char)key);
	}
	top->typing = key != KEY_ESCAPE && key != '\n' && key != KEY_ENTER;
	top_arrange(top);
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
static int movement(int key)
{
	const int moves[][2] = { { KEY_UP, -1 },
				 { 'k', -1 },
				 { KEY_DOWN, 1 },
				 { 'j', 1 },
				 { KEY_PPAGE, -top_screen_page() },
				 { KEY_NPAGE, top_screen_page() },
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
			free(TAKE(top->functions));
			fetcher_watch(fetcher, top->selected->text);
		}
		break;
	case '/':
	case '\\':
	case KEY_F(3):
	case KEY_F(4):
		top->typing = true;
		break;
	case KEY_ESCAPE:
		type(top, key);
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
		top_move(top, movement(key));
	}
}

/* Returns false to quit. */
static bool press(struct top *top, struct fetcher *fetcher, int key)
{
	if (key == KEY_RESIZE)
		return true;
	if (key == KEY_F(10) || (key == 'q' && !top->typing && top->screen == SCREEN_TREE))
		return false;
	if (top->typing && !(key >= KEY_MIN && movement(key))) {
		type(top, key);
	} else if (key == 'Z' || key == 'p' || key == ' ') {
		top->paused = !top->paused;
	} else if (top->screen != SCREEN_TREE && movement(key)) {
		top->scroll = MAX(MIN(top->scroll, FAR) + movement(key), 0);
	} else if (top->screen != SCREEN_TREE) {
		top->screen = SCREEN_TREE;
		top->scroll = 0;
		fetcher_watch(fetcher, NULL);
		top_move(top, 0);
	} else if (key == KEY_F(1) || key == 'h' || key == '?') {
		top->screen = SCREEN_HELP;
	} else {
		press_in_tree(top, fetcher, key);
	}
	return true;
}

static void take_news(struct top *top, struct fetcher *fetcher)
{
	struct fetched news = fetcher_take(fetcher);

	top->fetch_result = news.result;
	if (news.window)
		top_update(top, news.window);
	snapshot_unref(news.window);
	if (news.functions && top->selected && streq(news.functions_of, top->selected->text) &&
	    !(top->paused && top->functions)) {
		free(top->functions);
		top->functions = TAKE(news.functions);
	}
	free(news.functions_of);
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
		if (poll(fds, LENGTH(fds), -1) > 0 && fds[1].revents)
			take_news(top, fetcher);
	}
}

int top_run(struct options *options, struct error *error)
{
	AUTO(client_close) struct client client = {};
	AUTO(selector_free) struct selector *selector = NULL;
	AUTO(top_release)
	struct top top = { .sort = "cpu",
			   .socket = options->explicit_socket ? options->daemon.socket : NULL };
	AUTO(snapshot_unref) struct snapshot *first = NULL;
	struct fetcher *fetcher;
	int r;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(error, ENOTTY,
			    "top needs a terminal; in a script, use --dump --duration 1s");
	r = client_open(&client, options, error);
	if (r < 0)
		return r;
	r = client_resolve(&client, options->cgroup, &selector, error);
	if (r < 0)
		return r;
	r = fetch_window(&client, FIRST_WINDOW_NS, &first, error);
	if (r != 0)
		return r;
	top.selector = selector;
	top_update(&top, first);
	snapshot_unref(TAKE(first));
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
