/* What the daemon records. One thread packs it into blocks in memory, and another takes those to
 * the directory, if there is one, so neither the caller nor the recent past waits for a disk. */
#pragma once

#include "history/batch.h"
#include "history/past.h"
#include "history/store.h"

struct history_options {
	struct store_options store; /* without a directory, the history is in memory alone */
	uint64_t stacks_memory;
};

struct history;

int history_new(const struct history_options *options, struct history **history,
		struct error *error);
/* Writes what is left, if the disk takes it within a few seconds. */
void history_free(struct history *history);
DEFINE_CLEANUP(struct history *, history_free)

/* These are for one thread. A run comes first. The last two take over the reference, and readers
 * see what they add at once. */
void history_begin_run(struct history *history, const struct run *run);
void history_begin_sampling(struct history *history, const struct sampling *sampling,
			    uint64_t wall_ns);
void history_add_step(struct history *history, struct step *step);
void history_add_samples(struct history *history, struct samples *samples);
/* Says which kinds are being looked for, and takes the marks out of the list. They may be late. */
void history_add_marks(struct history *history, unsigned noticed, mark_list *marks);
/* How often every cgroup should be listed. */
uint64_t history_census_ns(const struct history *history);
/* Returns once both threads have nothing left to do. */
void history_wait(struct history *history);

void history_add_losses(const struct history *history, uint64_t losses[]);
/* For how long the thread that packs has had work, and finished none. */
uint64_t history_stalled_ns(struct history *history);
/* Whether the other has been waiting for the disk for long. */
bool history_disk_is_stuck(const struct history *history);
/* Why the directory is not being written to. The text is empty if it is. */
struct error history_problem(struct history *history);

/* What a reader wants beside the blocks that there are. */
struct present {
	uint64_t wall_ns;  /* up to which the stacks have been added; 0 if none are wanted */
	struct step *step; /* the open one, or NULL; borrowed */
	bool relative;	   /* as for a window */
};

/* For any thread. */
struct past *history_past(struct history *history, const struct present *present);
