/* The tables of the text format, each for 80 columns. */
#pragma once

#include "profile/profile.h"

#define MAX_ROWS 20

/* By process, thread, file or cgroup. */
void ranking_add_groups(struct buffer *out, const struct profile *profile);
/* A difference, with the largest change first. */
void ranking_add_changes(struct buffer *out, const struct profile *profile);

/* What they share. */
void ranking_add_heading(struct buffer *out, const struct profile *profile);
void ranking_add_cell(struct buffer *out, const char *text, int width);
/* Adds the column of origins, if the profile has several. */
void ranking_add_origin(struct buffer *out, const struct profile *profile, const char *text);
/* What that takes from the others. */
int ranking_origin_columns(const struct profile *profile);
void ranking_end_row(struct buffer *out);
