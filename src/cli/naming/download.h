/* Gets debug files from the servers in DEBUGINFOD_URLS. Nothing else reaches out. */
#pragma once

#include "cli/naming/problems.h"
#include "cli/naming/wanted.h"

bool download_is_on(void);
/* For the files that have no names yet. It waits for servers for about `limit_ns` in all. */
void download_names(struct wanted *wanted, uint64_t limit_ns, struct problems *problems,
		    struct buffer *notes);
