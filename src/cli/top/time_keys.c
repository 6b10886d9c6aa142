#include "cli/top/time_keys.h"

#include <errno.h>

#define TIME_HINT "A time like 03:10, yesterday 03:10, 2026-12-25 03:10 or 5m ago. Esc cancels."

void time_keys_watch(struct top *top, struct fetcher *fetcher)
{
	struct watch watch = {};

	free(TAKE(top->functions));
	if (top->screen == SCREEN_DETAILS && !top_shows_gap(top))
		watch.path = top->selected->text;
	if (top_shows_past(top)) {
		watch.span = travel_profile_span(&top->travel);
		watch.window = top->travel.shown;
	}
	fetcher_watch(fetcher, &watch);
}

void time_keys_follow_live(struct top *top, struct fetcher *fetcher)
{
	bool was_past = top_shows_past(top);

	if (!top->newest || !top->travel.live || top->travel.under_way || top->paused)
		return;
	travel_show_live(&top->travel, &top->newest->header);
	top_update(top, top->newest, NULL);
	if (was_past)
		time_keys_watch(top, fetcher);
}

static bool shows_start(const struct travel *travel)
{
	return travel->shown.from_ns <= travel->stored.from_ns;
}

static bool shows_end(const struct travel *travel)
{
	return travel->files && travel->shown.to_ns >= travel->stored.to_ns;
}

static void say_edge(struct top *top)
{
	const struct travel *travel = &top->travel;

	if (shows_start(travel) && shows_end(travel))
		top_say(top, "This is all of the history; ( shortens the window.");
	else if (shows_start(travel))
		top_say(top, "This is the start of the history.");
	else if (shows_end(travel))
		top_say(top, "This is the end of the history.");
}

static void move(struct top *top, struct fetcher *fetcher, enum travel_move move)
{
	if (move == MOVE_TRIP) {
		fetcher_travel(fetcher, &top->travel.trip);
	} else if (move == MOVE_LIVE) {
		fetcher_travel(fetcher, NULL);
		top->paused = false;
		time_keys_follow_live(top, fetcher);
	} else if (move == MOVE_BLOCKED && !top_shows_gap(top)) {
		say_edge(top);
	}
}

bool time_keys_press(struct top *top, struct fetcher *fetcher, int key)
{
	struct travel *travel = &top->travel;

	switch (key) {
	case '[':
	case ']':
		travel->steps += key == '[' ? -1 : 1;
		break;
	case '{':
	case '}':
		travel->strides += key == '{' ? -1 : 1;
		break;
	case '(':
	case ')':
		if (!travel_resize(travel, key == ')'))
			top_say(top, key == ')' ? "For longer windows, start top with --last."
						: "No window is shorter than a second.");
		break;
	case 't':
		top->prompt = PROMPT_TIME;
		top->time.size = 0;
		top_say(top, TIME_HINT);
		return true;
	case 'L':
		move(top, fetcher, travel_to_latest(travel));
		return true;
	default:
		return false;
	}
	move(top, fetcher, travel_go_on(travel, top->paused));
	return true;
}

void time_keys_enter(struct top *top, struct fetcher *fetcher)
{
	struct error error;
	uint64_t ns;

	if (!top->time.size) {
		top->prompt = PROMPT_NONE;
		top_say(top, NULL);
	} else if (travel_parse_time(&top->travel, buffer_text(&top->time), &ns, &error) != 0) {
		top_say(top, error.text);
	} else {
		top->prompt = PROMPT_NONE;
		top_say(top, NULL);
		move(top, fetcher, travel_to_time(&top->travel, ns));
	}
}

static void comment(struct top *top, const struct arrival *arrival)
{
	const struct travel *travel = &top->travel;

	if (arrival->result == -EPROTONOSUPPORT && !travel->files)
		top_say(top,
			"The daemon is older than this program and keeps no history; restart it.");
	else if (arrival->result != 0)
		top_say(top, arrival->error.text);
	else if (travel->trip.kind == TRIP_RESIZE && travel->grain_ns)
		top_say(top, "The history has no finer steps at this age.");
	else if (travel->trip.kind == TRIP_BACK
			 ? shows_start(travel)
			 : travel->trip.kind != TRIP_EXACT && shows_end(travel))
		say_edge(top);
	else
		top_say(top, NULL);
}

void time_keys_arrive(struct top *top, struct fetcher *fetcher, struct arrival *arrival)
{
	travel_arrive(&top->travel, arrival);
	if (arrival->result == 0) {
		top->paused = false;
		top_update(top, arrival->snapshot, buffer_text(&arrival->notes));
		time_keys_watch(top, fetcher);
	}
	/* The prompt needs the place for its own hint or error. */
	if (top->prompt != PROMPT_TIME)
		comment(top, arrival);
	move(top, fetcher, travel_go_on(&top->travel, top->paused));
}
