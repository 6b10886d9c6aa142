#include "cli/top/travel.h"

#include <errno.h>

#include "base/wall_time.h"

#define SHORTEST_STRIDE_NS MINUTE
#define WINDOWS_IN_STRIDE 10
#define SHORTEST_PROFILE_NS (10 * SECOND)
/* No clock shows a time that far from another, and sums of it do not overflow. */
#define FARTHEST_NS ((double)(100 * 365 * DAY))

static const uint64_t lengths[] = { SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR };

bool travel_resize(struct travel *travel, bool longer)
{
	for (size_t i = 0; i < LENGTH(lengths); i++) {
		uint64_t length_ns = lengths[longer ? i : LENGTH(lengths) - 1 - i];

		if (longer ? length_ns > travel->length_ns : length_ns < travel->length_ns) {
			travel->length_ns = length_ns;
			travel->resized = true;
			return true;
		}
	}
	return false;
}

static void drop_due(struct travel *travel)
{
	travel->steps = travel->strides = 0;
	travel->resized = false;
}

static enum travel_move set_out(struct travel *travel, enum trip_kind kind, struct window window)
{
	travel->trip = (struct trip){ kind, window, travel->length_ns, travel->shown.from_ns };
	travel->under_way = true;
	travel->caught_up = false;
	drop_due(travel);
	return MOVE_TRIP;
}

enum travel_move travel_to_latest(struct travel *travel)
{
	if (travel->files)
		return set_out(travel, TRIP_LATEST, (struct window){});
	travel->live = true;
	travel->under_way = travel->caught_up = false;
	travel->length_ns = SECOND;
	drop_due(travel);
	return MOVE_LIVE;
}

enum travel_move travel_to_time(struct travel *travel, uint64_t ns)
{
	ns = MAX(whole_second(ns), SECOND);
	if (!travel->files && ns >= whole_second(clock_ns(CLOCK_REALTIME)))
		return travel_to_latest(travel);
	return set_out(travel, TRIP_EXACT, trip_window_from(ns, travel->length_ns));
}

int travel_parse_time(const struct travel *travel, const char *text, uint64_t *ns,
		      struct error *error)
{
	uint64_t present_ns = clock_ns(CLOCK_REALTIME), end_ns = travel->stored.to_ns;
	bool time_of_day = !text[strspn(text, "0123456789:. ")];
	int r = parse_time(text, present_ns, ns, error);
	struct error ignored;
	uint64_t stored_ns;

	/* In last week's export, 03:10 does not mean this morning. */
	if (r == 0 && travel->files && time_of_day && *ns >= end_ns &&
	    parse_time(text, end_ns, &stored_ns, &ignored) == 0 &&
	    stored_ns >= whole_second(travel->stored.from_ns))
		*ns = stored_ns;
	if (r == 0 && *ns > MAX(present_ns, end_ns))
		return fail(error, EINVAL, "%s has not come yet; give an earlier time",
			    time_local(*ns).text);
	return r;
}

static enum travel_move go_back(struct travel *travel, uint64_t skipped_ns)
{
	uint64_t from_ns = travel->shown.from_ns;

	if (!travel->live && from_ns <= travel->stored.from_ns) {
		travel->steps = travel->strides = 0;
		if (!travel->resized)
			return MOVE_BLOCKED;
		return set_out(travel, TRIP_RESIZE, (struct window){ 0, travel->shown.to_ns });
	}
	return set_out(travel, TRIP_BACK,
		       trip_window_until(from_ns - MIN(skipped_ns, from_ns), travel->length_ns));
}

/* The present moves on, so a window that it cut short is followed by live figures, not by another
 * such window. */
static enum travel_move go_forward(struct travel *travel, uint64_t skipped_ns)
{
	struct window window =
		trip_window_from(travel->shown.to_ns + skipped_ns, travel->length_ns);
	uint64_t present_ns = whole_second(clock_ns(CLOCK_REALTIME));
	bool cut = !travel->files && window.until_ns > present_ns;

	if (cut && (travel->caught_up || window.since_ns >= present_ns))
		return travel_to_latest(travel);
	set_out(travel, TRIP_FORWARD, window);
	travel->caught_up = cut;
	return MOVE_TRIP;
}

enum travel_move travel_go_on(struct travel *travel, bool paused)
{
	uint64_t step_ns = MAX(travel->length_ns, travel->grain_ns), skipped_ns;
	double step = (double)step_ns / SECOND;
	double stride = MAX((double)SHORTEST_STRIDE_NS / SECOND, WINDOWS_IN_STRIDE * step);
	double seconds = travel->steps * step + travel->strides * stride;

	if (travel->under_way)
		return MOVE_NONE;
	skipped_ns = (uint64_t)MIN(MAX(seconds, -seconds), FARTHEST_NS / SECOND) * SECOND;
	skipped_ns -= MIN(step_ns, skipped_ns);
	if (seconds < 0)
		return go_back(travel, skipped_ns);
	if (seconds > 0 && (paused || !travel->live))
		return go_forward(travel, skipped_ns);
	if (travel->resized)
		return set_out(travel, TRIP_RESIZE, (struct window){ 0, travel->shown.to_ns });
	drop_due(travel);
	return MOVE_NONE;
}

/* Live windows lie across stored steps, so a step either way overlaps this one and skips nothing.
 */
void travel_show_live(struct travel *travel, const struct snapshot_header *header)
{
	travel->shown.from_ns = travel->shown.to_ns = whole_second(header->time_ns);
	travel->grain_ns = 0;
}

void travel_arrive(struct travel *travel, const struct arrival *arrival)
{
	const struct snapshot_header *header;
	uint64_t length_ns;

	travel->under_way = false;
	if (arrival->result != 0) {
		travel->length_ns = travel->live ? SECOND : travel->length_ns;
		drop_due(travel);
		return;
	}
	header = &arrival->snapshot->header;
	travel->live = false;
	travel->stored = arrival->stored;
	travel->shown = (struct span){ header->started_ns, header->time_ns };
	length_ns = header->time_ns - header->started_ns;
	if (!travel->length_ns)
		travel->length_ns = travel->trip.length_ns =
			MAX(roundup(length_ns, SECOND), SECOND);
	travel->grain_ns = header->elapsed_ns && length_ns >= 2 * travel->trip.length_ns
				   ? whole_second(length_ns)
				   : 0;
}

struct span travel_profile_span(const struct travel *travel)
{
	struct span shown = travel->shown, stored = travel->stored;
	uint64_t length_ns = shown.to_ns - shown.from_ns, from_ns, to_ns;

	if (length_ns >= SHORTEST_PROFILE_NS)
		return shown;
	to_ns = roundup(shown.to_ns + (SHORTEST_PROFILE_NS - length_ns) / 2, SECOND);
	to_ns = MAX(to_ns, whole_second(stored.from_ns) + SHORTEST_PROFILE_NS);
	to_ns = MAX(MIN(to_ns, stored.to_ns), shown.to_ns);
	from_ns = MAX(trip_window_until(to_ns, SHORTEST_PROFILE_NS).since_ns, stored.from_ns);
	return (struct span){ MIN(from_ns, shown.from_ns), to_ns };
}
