/* What top shows. Selected and collapsed rows are kept by path, so they outlast each window. */
#pragma once

#include "model/selector.h"
#include "output/outline.h"

enum top_screen {
	SCREEN_TREE,
	SCREEN_DETAILS,
	SCREEN_HELP,
};

struct top {
	const struct selector *selector; /* of -G, or NULL */
	const char *socket;		 /* if one was given */
	struct snapshot *whole, *shown;	 /* the last window by path, and -G's part */
	struct fields fields;
	struct outline outline;
	bool *collapsed_rows;
	struct collapsed_path *collapsed_paths;
	struct path *selected;
	int cursor, first_line;
	int scroll;		    /* the first line of the details or the help */
	int windows;		    /* how many have been shown */
	char sort[EVENT_NAME_SIZE]; /* a field's key */
	bool reversed, paused, typing;
	struct buffer filter;
	enum top_screen screen;
	char *functions;  /* the selected cgroup's hottest; NULL until they arrive */
	int fetch_result; /* of the latest attempt to get a window */
};

void top_release(struct top *top);
DEFINE_CLEANUP_IN_PLACE(struct top, top_release)

/* Shows a new window, unless paused. Nothing else may be called before the first. */
void top_update(struct top *top, struct snapshot *window);
/* Lays the tree out again, after a change of its order, its filter or what is collapsed. */
void top_arrange(struct top *top);
void top_move(struct top *top, int lines);
int top_sort_field(const struct top *top);
/* Collapses or expands the selected row, or every row below the top. */
void top_collapse(struct top *top, bool collapsed);
void top_collapse_all(struct top *top);
