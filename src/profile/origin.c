#include "profile/origin.h"

#include "counts/culprits.h"

const char *const origin_names[ORIGINS] = { "running", "off-CPU", "waiting", "asleep",
					    "disk",    "memory",  "lock",    "peer",
					    "stopped", "other",	  "growth" };

enum origin origin_of_reason(enum reason reason)
{
	static const enum origin origins[N_REASONS] = {
		[REASON_CPU] = ORIGIN_WAITING,	 [REASON_DISK] = ORIGIN_DISK,
		[REASON_MEMORY] = ORIGIN_MEMORY, [REASON_LOCK] = ORIGIN_LOCK,
		[REASON_PEER] = ORIGIN_PEER,	 [REASON_STOPPED] = ORIGIN_STOPPED,
		[REASON_OTHER] = ORIGIN_OTHER,
	};
	enum reason shown = 0;

	while (reason_table[shown].column != reason_table[reason].column)
		shown++;
	return origins[shown];
}
