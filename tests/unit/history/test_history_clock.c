/* A clock that is set and a host that sleeps, and windows as they are typed. */
#include "made_samples.h"
#include "plain_past.h"

/* What the daemon's loop does, with made-up clocks. */
struct ticker {
	struct scratch scratch;
	struct history *history;
	struct clocks now;
	struct run_clock clock;
};

static void begin_run(struct ticker *ticker)
{
	run_clock_begin(&ticker->clock, &ticker->now, ticker->now.monotonic_ns);
	history_begin_run(ticker->history, &ticker->clock.run);
}

static struct ticker *ticker_new(uint64_t keep_ns)
{
	struct ticker *ticker = NEW(struct ticker);

	ticker->scratch = scratch_make();
	ticker->history = history_in(&ticker->scratch, keep_ns);
	ticker->now = (struct clocks){ HOUR, HOUR, DAWN };
	begin_run(ticker);
	history_begin_sampling(ticker->history, &(struct sampling){}, DAWN);
	return ticker;
}

static void ticker_free(struct ticker *ticker)
{
	history_free(ticker->history);
	scratch_remove(&ticker->scratch);
	free(ticker);
}
DEFINE_CLEANUP(struct ticker *, ticker_free)
#define AUTO_TICKER AUTO(ticker_free) struct ticker

static void pass(struct ticker *ticker, uint64_t length_ns, uint64_t step_ns)
{
	for (struct clocks *now = &ticker->now; length_ns; length_ns -= step_ns) {
		*now = (struct clocks){ now->monotonic_ns + step_ns, now->boot_ns + step_ns,
					now->wall_ns + step_ns };
		assert_false(run_clock_was_set(&ticker->clock, now));
		assert_true(run_clock_step_is_over(&ticker->clock, now->monotonic_ns));
		history_add_step(
			ticker->history,
			plain_step(run_clock_end_step(&ticker->clock, now->monotonic_ns), 0));
		history_wait(ticker->history);
	}
}

static void set_clock(struct ticker *ticker, uint64_t wall_ns)
{
	uint64_t last_id = ticker->clock.run.id;

	ticker->now.wall_ns = wall_ns;
	assert_true(run_clock_was_set(&ticker->clock, &ticker->now));
	begin_run(ticker);
	assert_true(ticker->clock.run.id > last_id);
}

static void assert_last_holds(struct ticker *ticker, uint64_t length_ns, uint64_t missing_ns)
{
	struct window window = window_of_last(length_ns, ticker->now.wall_ns);
	AUTO_PAST *past = history_past(ticker->history, &(struct present){ .relative = true });

	assert_holds(past, window_span(&window), missing_ns);
}

static void assert_dated_holds(struct ticker *ticker, struct span span, uint64_t missing_ns)
{
	AUTO_PAST *past = history_past(ticker->history, &(struct present){});

	assert_holds(past, span, missing_ns);
}

TEST(steps_follow_each_other_and_end_on_whole_seconds_when_they_can)
{
	struct clocks now = { HOUR + 123456, HOUR, DAWN + 456 * MILLISECOND };
	struct run_clock clock = {};
	uint64_t reached_ns;

	random_seed(1);
	run_clock_begin(&clock, &now, now.monotonic_ns);
	reached_ns = clock.run.started_ns;
	for (int i = 0; i < 10000; i++) {
		uint64_t at_ns = now.monotonic_ns += 2 * MILLISECOND + random_below(SECOND / 2);
		uint64_t wall_ns = run_clock_wall(&clock, at_ns);
		struct span open = run_clock_open_step(&clock, at_ns), span;

		assert_int_equal(open.from_ns, reached_ns);
		assert_true(open.to_ns > MAX(wall_ns, reached_ns));
		if (!run_clock_step_is_over(&clock, at_ns) && random_below(20))
			continue;
		span = run_clock_end_step(&clock, at_ns);
		assert_int_equal(span.from_ns, reached_ns);
		assert_true(span.to_ns > span.from_ns);
		assert_in_range(span.to_ns, wall_ns - STEP_SLACK_NS, wall_ns + STEP_SLACK_NS);
		assert_not_in_range(span.to_ns % SECOND, 1, STEP_SLACK_NS - 1);
		assert_int_equal(span.to_ns % MILLISECOND, 0);
		reached_ns = span.to_ns;
	}
}

TEST(a_step_forward_is_a_gap_by_the_clock_but_not_by_age)
{
	AUTO_TICKER *ticker = ticker_new(DAY);

	pass(ticker, 20 * SECOND, SECOND);
	set_clock(ticker, DAWN + HOUR);
	pass(ticker, 10 * SECOND, SECOND);
	assert_last_holds(ticker, 25 * SECOND, 0);
	assert_dated_holds(ticker, (struct span){ DAWN, ticker->now.wall_ns }, HOUR - 20 * SECOND);
}

TEST(a_stretch_that_the_clock_passed_twice_counts_twice_and_says_so)
{
	AUTO_TICKER *ticker = ticker_new(DAY);
	AUTO_SNAPSHOT *snapshot = NULL;
	AUTO_PAST *past = NULL;

	pass(ticker, 2 * MINUTE, 2 * SECOND);
	set_clock(ticker, DAWN + 30 * SECOND);
	pass(ticker, MINUTE, 2 * SECOND);
	assert_last_holds(ticker, 20 * SECOND, 0);
	assert_last_holds(ticker, 170 * SECOND, 0);
	past = history_past(ticker->history, &(struct present){});
	snapshot = snapshot_of(past, (struct span){ DAWN + 20 * SECOND, DAWN + MINUTE });
	assert_int_equal(snapshot->rows[0].total[COLUMN_CPU_NS], 70 * SECOND);
	assert_int_equal(snapshot->header.gaps->doubled_ns, 30 * SECOND);
	assert_int_equal(snapshot->header.gaps->spans.count, 0);
}

TEST(a_sleep_is_a_gap_by_age_too)
{
	AUTO_TICKER *ticker = ticker_new(DAY);

	pass(ticker, 20 * SECOND, SECOND);
	ticker->now.boot_ns += HOUR;
	set_clock(ticker, ticker->now.wall_ns + HOUR);
	pass(ticker, 10 * SECOND, SECOND);
	assert_last_holds(ticker, HOUR + 25 * SECOND, HOUR);
}

TEST(a_clock_that_is_set_to_1970_loses_nothing)
{
	AUTO_TICKER *ticker = ticker_new(DAY);
	AUTO(profile_free) struct profile *profile = NULL;
	struct samples *late = samples_new();
	AUTO_PAST *past = NULL;

	pass(ticker, 20 * SECOND, SECOND);
	set_clock(ticker, 0);
	add_shape(late, 1, ticker->now.monotonic_ns - SECOND, 1);
	PUSH(late->lost, ((struct sample_loss){ ticker->now.monotonic_ns - SECOND, 3 }));
	PUSH(late->names, ((struct late_name){ 1, 2, ticker->now.monotonic_ns - SECOND }));
	history_add_samples(ticker->history, late);
	pass(ticker, 70 * SECOND, 2 * SECOND);
	assert_last_holds(ticker, 68 * SECOND, 0);
	history_free(TAKE(ticker->history));

	past = past_at(ticker->scratch.path);
	assert_holds(past, (struct span){ DAWN, DAWN + 20 * SECOND }, 0);
	assert_holds(past, (struct span){ STEP_SLACK_NS, 70 * SECOND }, 0);
	profile = profile_of(past, (struct span){}, NULL);
	assert_int_equal(profile->sums->all.count, 1);
	assert_int_equal(profile->lost, 3);
	assert_lacks(buffer_text(&past->notes), "cannot read");
}

TEST(a_jump_ahead_expires_nothing_however_long_it_lasts)
{
	const struct span early = { DAWN, DAWN + MINUTE };
	AUTO_TICKER *ticker = ticker_new(DAY);

	pass(ticker, MINUTE, MINUTE);
	set_clock(ticker, DAWN + 400 * DAY);
	pass(ticker, 50 * MINUTE, 10 * MINUTE);
	set_clock(ticker, DAWN + HOUR);
	pass(ticker, 2 * HOUR, HOUR);
	assert_dated_holds(ticker, early, 0);

	set_clock(ticker, DAWN + 500 * DAY);
	pass(ticker, 21 * HOUR, HOUR);
	assert_dated_holds(ticker, early, 0);
	pass(ticker, 5 * HOUR, HOUR);
	assert_int_equal(scratch_count(&ticker->scratch, "history-0000000[0-3]*"), 0);
}

TEST(a_start_with_the_clock_far_ahead_expires_nothing)
{
	AUTO_TICKER *ticker = ticker_new(DAY);

	pass(ticker, MINUTE, MINUTE);
	history_free(ticker->history);
	ticker->history = history_in(&ticker->scratch, DAY);
	set_clock(ticker, DAWN + 400 * DAY);
	pass(ticker, 3 * HOUR, 30 * MINUTE);
	set_clock(ticker, DAWN + 4 * HOUR);
	pass(ticker, 2 * HOUR, HOUR);
	assert_dated_holds(ticker, (struct span){ DAWN, DAWN + MINUTE }, 0);
}

static struct window parsed(struct typed_window typed)
{
	struct window window;
	struct error error;

	assert_int_equal(window_parse(&typed, DAWN, &window, &error), 0);
	return window;
}

static void assert_window(struct typed_window typed, struct window expected)
{
	struct window window = parsed(typed);

	assert_int_equal(window.since_ns, expected.since_ns);
	assert_int_equal(window.until_ns, expected.until_ns);
	assert_int_equal(window.relative, expected.relative);
	assert_int_equal(window.around_ns, expected.around_ns);
}

TEST(windows_as_typed)
{
	assert_window((struct typed_window){}, (struct window){});
	assert_window((struct typed_window){ "5m" },
		      (struct window){ DAWN - 5 * MINUTE, DAWN, true });
	assert_int_equal(window_of_last(HOUR, MINUTE).since_ns, 1);
	assert_window((struct typed_window){ "1d", NULL, "-1h" },
		      (struct window){ DAWN - DAY - HOUR, DAWN - HOUR });
	assert_window((struct typed_window){ NULL, "@100.5" },
		      (struct window){ 100500 * MILLISECOND });
	assert_window((struct typed_window){ NULL, "@100", "now" },
		      (struct window){ 100 * SECOND, DAWN });
}

TEST(a_window_around_a_time)
{
	const uint64_t then_ns = DAWN - HOUR;

	assert_window(
		(struct typed_window){ .around = "1h ago" },
		(struct window){ then_ns - 10 * MINUTE, then_ns + 10 * MINUTE, false, then_ns });
	assert_window((struct typed_window){ "10s", .around = "now" },
		      (struct window){ DAWN - 5 * SECOND, DAWN + 5 * SECOND, false, DAWN });
	assert_window((struct typed_window){ "1h", .around = "@60" },
		      (struct window){ 1, 31 * MINUTE, false, MINUTE });
}

TEST(wrong_windows_name_the_option_or_the_parameter)
{
	static const struct {
		struct typed_window typed;
		const char *error;
	} cases[] = {
		{ { "5m", "now" }, "--last and --since both give the start" },
		{ { "5m", "now", NULL, true }, "last= and since= both give the start" },
		{ { "soon" }, "--last: " },
		{ { "0s" }, "above zero" },
		{ { "5m", NULL, "teatime" }, "--until: " },
		{ { NULL, NULL, "now" }, "--until needs a start" },
		{ { NULL, "03/04/2026" }, "--since: " },
		{ { NULL, "-5m", "teatime", true }, "until=: " },
		{ { NULL, "-5m", "-6m" }, "must be later than --since" },
		{ { NULL, "now", "now" }, "must be later than --since" },
		{ { .around = "teatime" }, "--around: 'teatime' is not a time" },
		{ { .around = "5m" }, "write '5m ago'" },
		{ { "0s", .around = "now" }, "--last: the time must be above zero" },
		{ { NULL, "-5m", .around = "now" }, "--around and --since both place the window" },
		{ { NULL, NULL, "now", true, "now" }, "around= and until= both place the window" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct window window;
		struct error error;

		assert_int_equal(window_parse(&cases[i].typed, DAWN, &window, &error), -EINVAL);
		assert_contains(error.text, cases[i].error);
	}
}
