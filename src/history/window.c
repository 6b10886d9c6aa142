#include "history/window.h"

#include <errno.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/wall_time.h"

/* People remember the time of an incident to within a few minutes, and an alert fires as late. */
#define DEFAULT_AROUND_NS (20 * MINUTE)

struct words {
	const char *last, *since, *until, *around;
};

static const struct words option_words = { "--last", "--since", "--until", "--around" };
static const struct words route_words = { "last=", "since=", "until=", "around=" };

/* 0 would mean that the start is open. */
struct window window_of_last(uint64_t length_ns, uint64_t now_ns)
{
	return (struct window){ now_ns > length_ns ? now_ns - length_ns : 1, now_ns, true };
}

static int parse_length(const struct typed_window *typed, const struct words *words,
			uint64_t *length_ns, struct error *error)
{
	struct error cause;

	if (parse_duration(typed->last, length_ns, &cause) < 0)
		return fail(error, EINVAL, "%s: %s", words->last, cause.text);
	if (!*length_ns)
		return fail(error, EINVAL, "%s: the time must be above zero, such as 10s",
			    words->last);
	return 0;
}

static int parse_around(const struct typed_window *typed, const struct words *words,
			uint64_t now_ns, struct window *window, struct error *error)
{
	uint64_t length_ns = DEFAULT_AROUND_NS, middle_ns;
	struct error cause;

	if (typed->since || typed->until)
		return fail(error, EINVAL,
			    "%s and %s both place the window; keep one, and give the length around "
			    "a time with %s",
			    words->around, typed->since ? words->since : words->until, words->last);
	if (parse_time(typed->around, now_ns, &middle_ns, &cause) < 0)
		return fail(error, EINVAL, "%s: %s", words->around, cause.text);
	if (typed->last && parse_length(typed, words, &length_ns, error) < 0)
		return -EINVAL;
	middle_ns = MAX(middle_ns, 2);
	*window = window_of_last(length_ns, middle_ns + length_ns / 2);
	window->relative = false;
	window->around_ns = middle_ns;
	return 0;
}

static int parse_last(const struct typed_window *typed, const struct words *words, uint64_t now_ns,
		      struct window *window, struct error *error)
{
	uint64_t length_ns, end_ns = now_ns;
	struct error cause;

	if (typed->since)
		return fail(error, EINVAL,
			    "%s and %s both give the start; keep one, and end with %s", words->last,
			    words->since, words->until);
	if (parse_length(typed, words, &length_ns, error) < 0)
		return -EINVAL;
	if (typed->until && parse_time(typed->until, now_ns, &end_ns, &cause) < 0)
		return fail(error, EINVAL, "%s: %s", words->until, cause.text);
	*window = window_of_last(length_ns, MAX(end_ns, 2));
	window->relative = !typed->until;
	return 0;
}

int window_parse(const struct typed_window *typed, uint64_t now_ns, struct window *window,
		 struct error *error)
{
	const struct words *words = typed->in_route ? &route_words : &option_words;
	struct error cause;

	*window = (struct window){};
	if (typed->around)
		return parse_around(typed, words, now_ns, window, error);
	if (typed->last)
		return parse_last(typed, words, now_ns, window, error);
	if (typed->until && !typed->since)
		return fail(error, EINVAL, "%s needs a start; give %s or %s too", words->until,
			    words->since, words->last);
	if (!typed->since)
		return 0;
	if (parse_time(typed->since, now_ns, &window->since_ns, &cause) < 0)
		return fail(error, EINVAL, "%s: %s", words->since, cause.text);
	if (!typed->until)
		return 0;
	if (parse_end_time(typed->until, now_ns, window->since_ns, &window->until_ns, &cause) < 0)
		return fail(error, EINVAL, "%s: %s", words->until, cause.text);
	if (window->until_ns <= window->since_ns)
		return fail(error, EINVAL,
			    "%s (%s) must be later than %s (%s); swap them, or give each its day",
			    words->until, time_local(window->until_ns).text, words->since,
			    time_local(window->since_ns).text);
	return 0;
}
