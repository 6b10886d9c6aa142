/* One file for each. They return 0, or a negative errno with `error` filled in. */
#pragma once

#include "cli/options.h"

int dump_run(struct options *options, struct error *error);
int top_run(struct options *options, struct error *error);
int blame_run(struct options *options, struct error *error);
int profile_run(struct options *options, struct error *error);
int check_run(struct options *options, struct error *error);

/* stat has options of its own, and returns the exit status. */
int stat_main(int argc, char **argv);
