#include "cli/top/time_keys.h"

#include <errno.h>

#define TIME_HINT "A time like 03:10, yesterday 03:10, 2026-12-25 03:10 or 5m ago. Esc cancels."

static bool is_mostly_blocked(const struct top *top)
{
	int row = snapshot_find(top->whole, top->selected);
	const uint64_t *usage = row == NO_ROW ? NULL : top->whole->rows[row].total;

	return usage &&
	       usage_sum(usage, BLOCKED_COLUMNS) > usage[COLUMN_CPU_NS] + usage[COLUMN_WAIT_NS];
}

void time_keys_ask_details(struct top *top, struct fetcher *fetcher)
{
	struct details_request request = {};

	free(TAKE(top->details));
	if (top->screen == SCREEN_DETAILS && !top_shows_gap(top))
		request = (struct details_request){ top->selected->text,
						    .blocked = is_mostly_blocked(top) };
	if (top_shows_past(top)) {
		request.span = navigation_profile_span(&top->navigation);
		request.window = top->navigation.shown;
	}
	fetcher_ask_details(fetcher, &request);
}

void time_keys_follow_live(struct top *top, struct fetcher *fetcher)
{
	bool was_past = top_shows_past(top);

	if (!top->newest || !top->navigation.live || top->navigation.waiting || top->paused)
		return;
	navigation_show_live(&top->navigation, &top->newest->header);
	top_update(top, top->newest, NULL);
	if (was_past)
		time_keys_ask_details(top, fetcher);
}

static bool shows_start(const struct navigation *navigation)
{
	return navigation->shown.from_ns <= navigation->stored.from_ns;
}

static bool shows_end(const struct navigation *navigation)
{
	return navigation->from_files && navigation->shown.to_ns >= navigation->stored.to_ns;
}

static void say_edge(struct top *top)
{
	const struct navigation *navigation = &top->navigation;

	if (shows_start(navigation) && shows_end(navigation))
		top_say(top, "This is all of the history; ( shortens the window.");
	else if (shows_start(navigation))
		top_say(top, "This is the start of the history.");
	else if (shows_end(navigation))
		top_say(top, "This is the end of the history.");
}

static void move(struct top *top, struct fetcher *fetcher, enum navigation_move move)
{
	if (move == MOVE_REQUEST) {
		fetcher_ask_past(fetcher, &top->navigation.request);
	} else if (move == MOVE_LIVE) {
		fetcher_ask_past(fetcher, NULL);
		top->paused = false;
		time_keys_follow_live(top, fetcher);
	} else if (move == MOVE_BLOCKED && !top_shows_gap(top)) {
		say_edge(top);
	}
}

bool time_keys_press(struct top *top, struct fetcher *fetcher, int key)
{
	struct navigation *navigation = &top->navigation;

	switch (key) {
	case '[':
	case ']':
		navigation->steps += key == '[' ? -1 : 1;
		break;
	case '{':
	case '}':
		navigation->jumps += key == '{' ? -1 : 1;
		break;
	case '(':
	case ')':
		if (!navigation_resize(navigation, key == ')'))
			top_say(top, key == ')' ? "For longer windows, start top with --last."
						: "No window is shorter than a second.");
		break;
	case 't':
		top->prompt = PROMPT_TIME;
		top->time.size = 0;
		top_say(top, TIME_HINT);
		return true;
	case 'L':
		move(top, fetcher, navigation_to_latest(navigation));
		return true;
	default:
		return false;
	}
	move(top, fetcher, navigation_next_move(navigation, top->paused));
	return true;
}

void time_keys_enter(struct top *top, struct fetcher *fetcher)
{
	struct error error;
	uint64_t ns = 0;

	if (top->time.size &&
	    navigation_parse_time(&top->navigation, buffer_text(&top->time), &ns, &error) != 0) {
		top_say(top, error.text);
		return;
	}
	top->prompt = PROMPT_NONE;
	top_say(top, NULL);
	if (top->time.size)
		move(top, fetcher, navigation_to_time(&top->navigation, ns));
}

static void say_outcome(struct top *top, const struct past_reply *reply)
{
	const struct navigation *navigation = &top->navigation;

	if (reply->result != 0)
		top_say(top, reply->error.text);
	else if (navigation->request.kind == REQUEST_RESIZE && navigation->stored_step_ns)
		top_say(top, "The history has no finer steps at this age.");
	else if (navigation->request.kind == REQUEST_BACK
			 ? shows_start(navigation)
			 : navigation->request.kind != REQUEST_EXACT && shows_end(navigation))
		say_edge(top);
	else
		top_say(top, NULL);
}

void time_keys_take_reply(struct top *top, struct fetcher *fetcher, struct past_reply *reply)
{
	navigation_take_reply(&top->navigation, reply);
	if (reply->result == 0) {
		top->paused = false;
		top_update(top, reply->snapshot, buffer_text(&reply->notes));
		time_keys_ask_details(top, fetcher);
	}
	/* The prompt needs the place for its own hint or error. */
	if (top->prompt != PROMPT_TIME)
		say_outcome(top, reply);
	move(top, fetcher, navigation_next_move(&top->navigation, top->paused));
}
