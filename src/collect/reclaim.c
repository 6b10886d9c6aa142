#include "collect/reclaim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Adds up the counts whose names begin so. The first line has none that matters. */
static uint64_t sum_of(const char *vmstat, const char *line_start)
{
	uint64_t sum = 0;

	for (const char *at = vmstat; (at = strstr(at, line_start)); at++)
		sum += strtoull(strchrnul(at, ' '), NULL, 10);
	return sum;
}

/* A kernel may count the reclaim for cgroups' limits as direct too, but only the host's shortage
 * stalls an allocation. */
void reclaim_update(struct reclaim *reclaim, const char *vmstat)
{
	struct reclaim now = { reclaim->pages, sum_of(vmstat, "\npgsteal_kswapd "),
			       sum_of(vmstat, "\npgsteal_direct "),
			       sum_of(vmstat, "\nallocstall_") };

	now.pages += now.by_kswapd - MIN(now.by_kswapd, reclaim->by_kswapd);
	if (now.stalls > reclaim->stalls)
		now.pages += now.direct - MIN(now.direct, reclaim->direct);
	*reclaim = now;
}
