/* What top shows. Selected and collapsed rows are kept by path, so they outlast each window. */
#pragma once

#include "cgroup/selector.h"
#include "cli/top/navigation.h"
#include "output/counts/outline.h"

enum top_screen {
	SCREEN_TREE,
	SCREEN_DETAILS,
	SCREEN_HOST,
	SCREEN_HELP,
};

enum top_prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_TIME,
};

struct top {
	const char *cgroup;	   /* -G as typed, or NULL */
	struct selector *selector; /* of -G; NULL until a window has had a match */
	struct error unmatched;	   /* why there is no `selector` */
	struct source source;
	struct navigation navigation;
	struct snapshot *newest;	/* the last live window, shown or not; or NULL */
	struct snapshot *whole, *shown; /* the window on the screen by path, and -G's part */
	char *notes;			/* that came with that window, or NULL */
	struct fields fields;
	enum figure_set set;
	column_set filled; /* in any window so far, so that no field comes and goes */
	struct outline outline;
	bool *collapsed_rows;
	struct collapsed_path *collapsed_paths;
	struct path *selected;
	struct path *absent; /* selected until a window lacked it, and again once one has it */
	int cursor, first_line;
	int scroll;		    /* the first line of the details or the help */
	int windows;		    /* how many have been shown */
	char sort[EVENT_NAME_SIZE]; /* a field's key */
	bool reversed, paused;
	enum top_prompt prompt;
	struct buffer filter, time; /* as typed */
	char *message;		    /* an answer to the last key, or NULL */
	enum top_screen screen;
	char *details;		  /* of the selected cgroup; NULL until they arrive */
	struct error fetch_error; /* empty unless the latest attempt to get a window failed */
};

void top_release(struct top *top);
DEFINE_CLEANUP_IN_PLACE(struct top, top_release)

/* Shows a window. `notes` may be NULL. Nothing else may be called before the first. */
void top_update(struct top *top, struct snapshot *window, const char *notes);
bool top_shows_past(const struct top *top);
bool top_shows_gap(const struct top *top);
/* Replaces the message; NULL for none. */
void top_say(struct top *top, const char *message);
/* Lays the tree out again, after a change of its order, its filter or what is collapsed. */
void top_arrange(struct top *top);
void top_move(struct top *top, int lines);
/* The user has acted on the row under the cursor, so the cursor must not return to `absent`. */
void top_keep_selection(struct top *top);
int top_sort_field(const struct top *top);
/* Collapses or expands the selected row, or every row below the top. */
void top_collapse(struct top *top, bool collapsed);
void top_collapse_all(struct top *top);
