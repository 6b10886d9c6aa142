/* What top shows. Selection and folds are kept by path, so they outlast each snapshot. */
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
	struct snapshot *latest, *elder; /* the elder tells which removals are recent */
	struct snapshot *whole,
		*shown; /* the last interval by path, and -G's part; NULL at first */
	struct fields fields;
	struct outline outline;
	bool *folded_rows;
	struct fold *folds;
	struct name *selected;
	int cursor, first_line;
	char sort[EVENT_NAME_SIZE]; /* a field's key */
	bool reversed, paused, typing;
	struct buffer filter;
	enum top_screen screen;
	char *functions; /* the selected cgroup's hottest; NULL until they arrive */
	struct error problem;
};

void top_release(struct top *top);
DEFINE_CLEANUP_IN_PLACE(struct top, top_release)

/* Takes over a new snapshot. */
void top_update(struct top *top, struct snapshot *snapshot);
/* Lays the tree out again, after a change of its order, folds or filter. */
void top_arrange(struct top *top);
void top_move(struct top *top, int lines);
int top_sort_field(const struct top *top);
/* Folds or unfolds the selected row, or every row below the top. */
void top_fold(struct top *top, bool folded);
void top_fold_all(struct top *top);
