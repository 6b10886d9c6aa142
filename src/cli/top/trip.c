#include "cli/top/trip.h"

#include "history/past.h"

void arrival_free(struct arrival *arrival)
{
	if (!arrival)
		return;
	snapshot_unref(arrival->snapshot);
	buffer_release(&arrival->notes);
	free(arrival);
}

struct window trip_window_from(uint64_t since_ns, uint64_t length_ns)
{
	return (struct window){ since_ns, whole_second(since_ns + length_ns) };
}

/* 0 would mean that the start is open. */
struct window trip_window_until(uint64_t until_ns, uint64_t length_ns)
{
	uint64_t since_ns = until_ns > length_ns ? until_ns - length_ns : 1;

	return (struct window){ roundup(since_ns, SECOND), until_ns };
}

static int find_in_files(const struct client *client, struct span *stored, struct error *error)
{
	AUTO(past_free) struct past *past = NULL;
	int r = past_open(client->source.history, &past, error);

	if (r == 0)
		*stored = past_extent(past, BLOCK_COUNTS);
	return r;
}

/* A window in 1970 grows to the whole gap before the history, and costs nothing to add up. */
static int find_in_daemon(const struct client *client, struct span *stored, struct error *error)
{
	AUTO(snapshot_unref) struct snapshot *gap = NULL;
	AUTO_BUFFER struct buffer ignored = {};
	int r = client_past(client, &(struct window){ SECOND, 2 * SECOND }, &gap, &ignored, error);
	uint64_t present_ns = clock_ns(CLOCK_REALTIME);

	if (r != 0)
		return r;
	*stored = (struct span){ gap->header.time_ns, whole_second(present_ns) };
	if (stored->to_ns <= stored->from_ns)
		stored->to_ns = present_ns;
	return 0;
}

static struct window fit(const struct trip *trip, struct span stored)
{
	const struct window first = trip_window_from(stored.from_ns, trip->length_ns);
	struct window window = trip->window;

	switch (trip->kind) {
	case TRIP_EXACT:
		return window;
	case TRIP_BACK:
		if (window.until_ns > stored.from_ns)
			break;
		window = first;
		if (trip->origin_ns > stored.from_ns)
			window.until_ns = MIN(window.until_ns, trip->origin_ns);
		break;
	case TRIP_FORWARD:
		if (window.since_ns < stored.to_ns)
			return (struct window){ window.since_ns,
						MIN(window.until_ns, stored.to_ns) };
		window = trip_window_until(stored.to_ns, trip->length_ns);
		break;
	case TRIP_RESIZE:
		window.until_ns = MAX(window.until_ns, first.until_ns);
		window = trip_window_until(MIN(window.until_ns, stored.to_ns), trip->length_ns);
		break;
	case TRIP_LATEST:
		window = trip_window_until(stored.to_ns, trip->length_ns);
		break;
	}
	window.since_ns = MAX(window.since_ns, stored.from_ns);
	return window;
}

struct arrival *trip_make(const struct client *client, const struct trip *trip)
{
	struct arrival *arrival = NEW(struct arrival);
	struct window window;

	arrival->result = client->source.history
				  ? find_in_files(client, &arrival->stored, &arrival->error)
				  : find_in_daemon(client, &arrival->stored, &arrival->error);
	if (arrival->result != 0)
		return arrival;
	window = fit(trip, arrival->stored);
	arrival->result =
		client_past(client, &window, &arrival->snapshot, &arrival->notes, &arrival->error);
	return arrival;
}
