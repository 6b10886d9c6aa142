#include "profile/kind.h"

#include <assert.h>
#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

#define NO_STACKS "no stacks were recorded"
#define RUNNING_WORDS                                                                      \
	.sample = "sample", .function_title = "FUNCTION", .top_title = "HOTTEST FUNCTION", \
	.share_is = "samples are", .when_missing = NO_STACKS,                              \
	.when_empty = "try a longer window, or --blocked to see where tasks are blocked"
#define THREADS_TIME                                                                        \
	.unit = "nanoseconds", .is_time = true, .weight_unit = MICROSECOND, .asleep = true, \
	.total = "of all threads' time", .rate_unit = "threads"
#define BLOCKED_WORDS                                                                          \
	.amount = "blocked", .rate_title = "BLOCKED", .function_title = "BLOCKED IN FUNCTION", \
	.top_title = "MOSTLY BLOCKED IN", .share_is = "blocked time is"

/* A set of origins is of the first kind that has them all. */
static const struct profile_kind kinds[] = {
	{
		.name = "cpu",
		.unit = "nanoseconds",
		.origins = ORIGIN_BIT(ORIGIN_CPU),
		.is_time = true,
		.title = "CPU time",
		.rate_unit = "CPUs",
		.rate_title = "CPUS",
		RUNNING_WORDS,
	},
	{
		.name = "off_cpu",
		.origins = ORIGIN_BIT(ORIGIN_OFF_CPU),
		.traced = true,
		.title = "Off-CPU time",
		.sample = "block",
		.when_empty = "no task was blocked",
		.when_missing = NO_STACKS,
		THREADS_TIME,
		BLOCKED_WORDS,
	},
	{
		.name = "blocked",
		.origins = BLOCKED_ORIGINS,
		.title = "Blocked time",
		.sample = "sample",
		.origin_title = "REASON",
		.when_empty = "sleep by choice is not blocked time, and --off-cpu traces it",
		.when_missing = "no blocked stacks were recorded",
		THREADS_TIME,
		BLOCKED_WORDS,
	},
	{
		.name = "wall",
		.origins = WALL_ORIGINS,
		.marks_states = true,
		.title = "Wall time",
		.sample = "sample",
		.amount = "of threads' time",
		.rate_title = "THREADS",
		.function_title = "FUNCTION",
		.top_title = "MOSTLY IN",
		.origin_title = "STATE",
		.share_is = "time is",
		.when_empty = "sleep by choice is left out, and --off-cpu traces it",
		.when_missing = "no stacks for wall time were recorded",
		THREADS_TIME,
	},
	{
		.name = "asleep",
		.origins = ORIGIN_BIT(ORIGIN_SLEEP),
		.title = "Sleep of active threads",
		.sample = "sample",
		.amount = "asleep",
		.rate_title = "ASLEEP",
		.function_title = "ASLEEP IN FUNCTION",
		.top_title = "MOSTLY ASLEEP IN",
		.share_is = "sleep is",
		.caveat =
			"this has only threads that were active, and the first 10 s of each sleep, "
			"from few samples",
		.when_empty = "idle threads are left out, and --off-cpu traces them",
		.when_missing = "no stacks of sleep were recorded",
		THREADS_TIME,
	},
	{
		.name = "memory",
		.type = "alloc_space",
		.unit = "bytes",
		.origins = ORIGIN_BIT(ORIGIN_GROWTH),
		.is_memory = true,
		.weight_unit = 1,
		.title = "Memory growth",
		.sample = "sample",
		.amount = "of new memory",
		.total = "of new memory",
		.rate_unit = "a second",
		.rate_title = "PER SEC",
		.function_title = "FIRST TOUCHED IN FUNCTION",
		.top_title = "MOSTLY TOUCHED IN",
		.share_is = "new memory is",
		.caveat =
			"this is memory as it was first touched, not what is still held: it cannot "
			"see what was freed since, or what the allocator used again",
		.when_empty = "memory grew little or not at all, so try a longer window",
		.when_missing = "no stacks of memory growth were recorded",
	},
};

/* The event gives the name and the title. */
const struct profile_kind event_kind = {
	.unit = "count",
	.origins = ORIGIN_BIT(ORIGIN_CPU),
	.rate_unit = "a second",
	.rate_title = "PER SEC",
	RUNNING_WORDS,
};

const struct profile_kind *kind_of_origins(unsigned origins)
{
	for (size_t i = 0; i < LENGTH(kinds); i++)
		if (!(origins & ~kinds[i].origins))
			return &kinds[i];
	return NULL;
}

const struct profile_kind *kind_named(const char *name)
{
	const struct profile_kind *kind = kinds;

	while (!streq(kind->name, name)) {
		kind++;
		assert(kind < kinds + LENGTH(kinds));
	}
	return kind;
}

static unsigned reason_named(const char *name)
{
	for (enum origin origin = 0; origin < ORIGINS; origin++)
		if (strcasecmp(name, origin_names[origin]) == 0)
			return ORIGIN_BIT(origin) & BLOCKED_ORIGINS;
	return 0;
}

int origins_parse_reasons(const char *text, unsigned *origins, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(text);
	AUTO_BUFFER struct buffer all = {};

	*origins = 0;
	origins_add_names(&all, BLOCKED_ORIGINS, ", ");
	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		if (strcasecmp(name, "cpu") == 0 || strcasecmp(name, "waiting") == 0)
			return fail(
				error, EINVAL,
				"a wait for a CPU is not blocked time; a wall profile has both");
		if (!reason_named(name))
			return fail(error, EINVAL, "unknown reason '%.64s'; choose from %s", name,
				    buffer_text(&all));
		*origins |= reason_named(name);
	}
	return 0;
}

void origins_add_names(struct buffer *out, unsigned origins, const char *separator)
{
	for (enum origin origin = 0; origin < ORIGINS; origin++)
		if (origins & ORIGIN_BIT(origin))
			buffer_printf(out, "%s%s",
				      origins & (ORIGIN_BIT(origin) - 1) ? separator : "",
				      origin_names[origin]);
}
