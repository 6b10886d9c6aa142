/* One file for each. They return 0, or a negative errno with `error` filled in. */
#pragma once

#include "cli/options.h"

int dump_run(struct options *options, struct error *error);
