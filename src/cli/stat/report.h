/* Decides which lines stat prints, and what each one counted since the last report. */
#pragma once

#include "cli/stat/options.h"
#include "model/snapshot.h"

struct stat_report;

/* Counting starts from `first`. A name that matches nothing in it is an error. */
int stat_report_new(const struct stat_options *options, struct snapshot *first, const char *mount,
		    struct stat_report **report, struct error *error);
void stat_report_free(struct stat_report *report);
DEFINE_CLEANUP(struct stat_report *, stat_report_free)

/* Makes `snapshot` the start instead. */
void stat_report_restart(struct stat_report *report, struct snapshot *snapshot);
void stat_report_write(struct stat_report *report, struct snapshot *snapshot, struct buffer *out);
