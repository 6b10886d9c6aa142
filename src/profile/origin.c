#include "profile/origin.h"

#include "base/clock.h"
#include "counts/culprits.h"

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

#define RUNNING_WORDS                                                                      \
	.sample = "sample", .function_title = "FUNCTION", .top_title = "HOTTEST FUNCTION", \
	.share_is = "samples are",                                                         \
	.when_empty = "try a longer window, or --off-cpu to see where tasks block"

const struct origin_spec origin_specs[ORIGINS] = {
	[ORIGIN_CPU] = {
		.name = "cpu",
		.unit = "nanoseconds",
		.is_time = true,
		.title = "CPU time",
		.rate_unit = "CPUs",
		.rate_title = "CPUS",
		RUNNING_WORDS,
	},
	[ORIGIN_OFF_CPU] = {
		.name = "off_cpu",
		.unit = "nanoseconds",
		.is_time = true,
		.weight_unit = MICROSECOND,
		.asleep = true,
		.traced = true,
		.title = "Off-CPU time",
		.sample = "block",
		.amount = "blocked",
		.total = "of all threads' time",
		.rate_unit = "threads",
		.rate_title = "BLOCKED",
		.function_title = "BLOCKED IN FUNCTION",
		.top_title = "MOSTLY BLOCKED IN",
		.share_is = "blocked time is",
		.when_empty = "no task was blocked",
	},
};

/* The event gives the name and the title. */
const struct origin_spec event_origin_spec = {
	.unit = "count",
	.rate_unit = "a second",
	.rate_title = "PER SEC",
	RUNNING_WORDS,
};
