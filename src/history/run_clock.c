#include "history/run_clock.h"

/* The two clocks are slewed alike, so they drift apart only if one is set. */
#define SMALLEST_JUMP_NS (100 * MILLISECOND)

struct clocks clocks_read(void)
{
	struct clocks now;

	do {
		now.monotonic_ns = now_ns();
		now.boot_ns = clock_ns(CLOCK_BOOTTIME);
		now.wall_ns = clock_ns(CLOCK_REALTIME);
	} while (now_ns() - now.monotonic_ns > MILLISECOND);
	return now;
}

/* The difference may have wrapped around. */
static uint64_t in_milliseconds(uint64_t difference_ns)
{
	return difference_ns - (uint64_t)((int64_t)difference_ns % (int64_t)MILLISECOND);
}

static uint64_t boundary_at(uint64_t wall_ns)
{
	return wall_ns % SECOND < STEP_SLACK_NS ? wall_ns - wall_ns % SECOND
						: wall_ns - wall_ns % MILLISECOND;
}

void run_clock_begin(struct run_clock *clock, const struct clocks *now, uint64_t at_ns)
{
	struct run *run = &clock->run;

	run->id = MAX(run->id + 1, now->wall_ns);
	run->offset_ns = in_milliseconds(now->wall_ns - now->monotonic_ns);
	run->booted_ns = in_milliseconds(now->wall_ns - now->boot_ns);
	/* A time of 0 means none, and there are no earlier ones. */
	run->started_ns = clock->step_from_ns =
		boundary_at(MAX((int64_t)run_clock_wall(clock, at_ns), (int64_t)STEP_SLACK_NS));
}

bool run_clock_was_set(const struct run_clock *clock, const struct clocks *now)
{
	int64_t jump_ns = (int64_t)(now->wall_ns - run_clock_wall(clock, now->monotonic_ns));

	return llabs(jump_ns) >= (int64_t)SMALLEST_JUMP_NS;
}

bool run_clock_step_is_over(const struct run_clock *clock, uint64_t at_ns)
{
	return run_clock_wall(clock, at_ns) / SECOND > clock->step_from_ns / SECOND;
}

struct span run_clock_end_step(struct run_clock *clock, uint64_t at_ns)
{
	struct span span = { clock->step_from_ns, boundary_at(run_clock_wall(clock, at_ns)) };

	if (span.to_ns <= span.from_ns)
		span.to_ns = span.from_ns + (span.from_ns % SECOND ? MILLISECOND : STEP_SLACK_NS);
	clock->step_from_ns = span.to_ns;
	return span;
}

struct span run_clock_open_step(const struct run_clock *clock, uint64_t at_ns)
{
	uint64_t wall_ns = MAX(run_clock_wall(clock, at_ns), clock->step_from_ns);

	return (struct span){ clock->step_from_ns, wall_ns - wall_ns % MILLISECOND + MILLISECOND };
}
