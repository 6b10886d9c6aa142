/* Where in time top is, and where its keys lead. One trip is under way at a time. Steps taken
 * meanwhile add up, and go on from the ends that it reports. */
#pragma once

#include "cli/top/trip.h"

struct travel {
	bool files; /* so there is no present */
	bool live;  /* is wanted; the screen may still show the past */
	bool under_way;
	struct trip trip;   /* the latest */
	uint64_t length_ns; /* of the windows to ask for; 0 takes that of the first */
	int steps, strides; /* still to take; negative for back */
	bool resized;
	bool caught_up;	   /* the present cut the latest trip short */
	struct span shown; /* of a live window, only the second in which it ends */
	struct span stored;
	uint64_t grain_ns; /* the shown window's length, if the stored steps made it much longer */
};

enum travel_move {
	MOVE_NONE,
	MOVE_TRIP, /* the caller makes `trip` */
	MOVE_LIVE,
	MOVE_BLOCKED, /* by the start of the history */
};

/* Chooses the next longer or shorter length. Returns false if there is none. */
bool travel_resize(struct travel *travel, bool longer);
/* Takes the steps and the change of length that are due, unless a trip is under way. */
enum travel_move travel_go_on(struct travel *travel, bool paused);

/* These drop what was due, and the caller drops the trip that was under way. */
enum travel_move travel_to_latest(struct travel *travel);
enum travel_move travel_to_time(struct travel *travel, uint64_t ns);
/* As parse_time(), but refuses the future. */
int travel_parse_time(const struct travel *travel, const char *text, uint64_t *ns,
		      struct error *error);

void travel_show_live(struct travel *travel, const struct snapshot_header *header);
void travel_arrive(struct travel *travel, const struct arrival *arrival);
/* The stretch whose stacks go with the shown window: itself, or more if it has too few. */
struct span travel_profile_span(const struct travel *travel);
