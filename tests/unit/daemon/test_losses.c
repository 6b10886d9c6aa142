/* Each loss shows in the window in which it happened, in words and with its share. */
#include "query/answer_private.h"
#include "query/health.h"

#include "analysis/timeline.h"
#include "client/timeline_json.h"
#include "made_samples.h"
#include "output/counts/timeline_table.h"
#include "output/findings/wording.h"
#include "output/loss_notes.h"
#include "output/profile/profile_notes.h"
#include "sample/missed.h"
#include "scenario.h"

#define RATE 20
#define AUTO_PROFILE AUTO(profile_free) struct profile

/* Two CPUs are busy, one of them for /api. Times are seconds after DAWN. */
struct trouble {
	int length, from, to;
	bool stall;	   /* that time is one step */
	int lost;	   /* of each cgroup's RATE samples in a second */
	enum loss cause;   /* of that */
	bool unattributed; /* what /api does has no cgroup */
	int skipping_from; /* if not 0, the cause from then on is that the kernel skips */
};

static bool is_on(const struct trouble *trouble, int second)
{
	return second >= trouble->from && second < trouble->to;
}

static struct step *step_of(const struct trouble *trouble, int second, int seconds)
{
	struct step *step = plain_step(scenario_span(second, second + seconds), 0);
	struct snapshot_header *header = &step->header;
	uint32_t api = cgroup_table_child(&step->cgroups, ROOT_CGROUP, "api", strlen("api"));
	uint64_t *usage = step_tally(step, api, false)->usage;
	bool skips = trouble->skipping_from && second >= trouble->skipping_from;

	header->system[COLUMN_CPU_NS] += header->elapsed_ns;
	if (is_on(trouble, second) && trouble->unattributed) {
		header->losses[LOSS_SPILL_RING_FULL] = 5;
		header->unattributed[COLUMN_CPU_NS] = header->elapsed_ns * 3 / 4;
	}
	usage[COLUMN_CPU_NS] = header->elapsed_ns - header->unattributed[COLUMN_CPU_NS];
	header->losses[LOSS_STALLED_SECONDS] = seconds > 1 ? seconds : 0;
	if (is_on(trouble, second) && trouble->lost)
		header->losses[skips ? LOSS_SAMPLE_SKIPPED : trouble->cause] =
			UINT64_C(2) * trouble->lost * seconds;
	return step;
}

static void add_second(struct samples *samples, const struct trouble *trouble, int second)
{
	const struct frame *frames[] = { &(struct frame){ "work", "file" }, NULL };
	bool on = is_on(trouble, second);

	for (int i = 0; i < RATE; i++) {
		uint64_t time_ns = HOUR + second * SECOND + i * SECOND / RATE;
		const char *paths[] = { on && trouble->unattributed ? UNNAMED_CGROUP : "/api",
					"/db" };

		if (on && i < trouble->lost) {
			PUSH(samples->lost, ((struct sample_loss){ time_ns, LENGTH(paths) }));
			continue;
		}
		for (size_t n = 0; n < LENGTH(paths); n++) {
			struct sample *sample = add_sample(
				samples, &(struct task_labels){ paths[n], "comm" }, frames);

			sample->time_ns = time_ns;
			sample->value = SECOND / RATE;
		}
	}
}

/* As after a real stall, the samples reach the history after their step. */
static struct past *past_of(struct trouble trouble)
{
	AUTO_HISTORY *history = history_in(NULL, DAY);
	struct run_clock clock = {};

	run_clock_begin(&clock, &(struct clocks){ HOUR, HOUR, DAWN }, HOUR);
	history_begin_run(history, &clock.run);
	history_begin_sampling(history, &(struct sampling){ .period = SECOND / RATE }, DAWN);
	for (int second = 0; second < trouble.length;) {
		int seconds = trouble.stall && second == trouble.from ? trouble.to - second : 1;
		struct samples *samples = samples_new();

		history_add_marks(history, ALL_MARK_KINDS, &(mark_list){});
		history_add_step(history, step_of(&trouble, second, seconds));
		while (seconds--)
			add_second(samples, &trouble, second++);
		history_add_samples(history, samples);
	}
	history_add_step(history, step_of(&trouble, trouble.length, 1));
	history_wait(history);
	return history_past(history, &(struct present){ .wall_ns = DAWN });
}

static const struct trouble stall = { 400, 30, 60, true, RATE, LOSS_SAMPLE_DROPPED };
static const struct trouble overload = { 120, 50, 80, .unattributed = true };

static struct profile *profile_of_api(struct past *past, int from, int to)
{
	AUTO(selector_free) struct selector *selector = selector_of_path("/api");
	struct profile *profile = profile_of(past, scenario_span(from, to), selector);

	profile_add_notes(profile);
	return profile;
}

static uint64_t lost_between(const struct samples *samples, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t count = 0;

	FOR_EACH(loss, samples->lost)
		count += loss->time_ns >= from_ns && loss->time_ns < to_ns ? loss->count : 0;
	return count;
}

static void miss(uint32_t *ring, uint64_t time_ns, uint32_t count)
{
	ring[(time_ns >> MISSED_SLOT_SHIFT) % MISSED_SLOTS] += count;
}

TEST(lost_samples_keep_their_times_and_are_read_once)
{
	AUTO(samples_unref) struct samples *samples = samples_new();
	static struct missed_reader reader = { HOUR };
	static uint32_t ring[MISSED_SLOTS];

	miss(ring, HOUR + 10500 * MILLISECOND, 3);
	miss(ring, HOUR + 20500 * MILLISECOND, 4);
	missed_read(&reader, ring, HOUR + 30 * SECOND, samples);
	miss(ring, HOUR + 29900 * MILLISECOND, 5);
	missed_read(&reader, ring, HOUR + 31 * SECOND, samples);
	assert_int_equal(lost_between(samples, HOUR + 10 * SECOND, HOUR + 11 * SECOND), 3);
	assert_int_equal(lost_between(samples, HOUR + 20 * SECOND, HOUR + 21 * SECOND), 4);
	assert_int_equal(lost_between(samples, 0, HOUR + 31 * SECOND), 12);
}

TEST(a_stall_that_outlasts_the_ring_is_spread_over_its_time)
{
	AUTO(samples_unref) struct samples *samples = samples_new();
	static struct missed_reader reader = { HOUR };
	static uint32_t ring[MISSED_SLOTS];

	for (uint64_t time_ns = HOUR; time_ns < 5 * HOUR; time_ns += SECOND)
		miss(ring, time_ns, 19);
	missed_read(&reader, ring, 5 * HOUR, samples);
	assert_int_equal(lost_between(samples, HOUR, 5 * HOUR), 19 * 4 * 3600);
	assert_int_equal(lost_between(samples, 2 * HOUR, 3 * HOUR), 19 * 3600);
}

TEST(a_profile_tells_the_losses_of_its_own_window)
{
	AUTO_PAST *past = past_of(stall);
	AUTO_PROFILE *within = profile_of_api(past, 40, 42), *across = profile_of_api(past, 0, 120);
	AUTO_PROFILE *after = profile_of_api(past, 60, 70);

	assert_contains(buffer_text(&within->notes),
			"100% of the host's samples in this window were lost (80, from ");
	assert_contains(buffer_text(&within->notes), "; give the daemon more CPU time");
	assert_lacks(buffer_text(&within->notes), "no samples");
	assert_contains(buffer_text(&across->notes), "25% of the host's samples");
	assert_span_equal(across->loss.span, scenario_span(30, 60));
	assert_int_equal(across->duration_ns, 90 * SECOND);
	assert_string_equal(buffer_text(&after->notes), "");
}

static int compare(struct past *past, struct profile *profile, struct span other,
		   struct error *error)
{
	struct answer answer = { .query = &(struct query){ route_at("/debug/pprof/profile") },
				 .past = past };

	return answer_add_before(&answer, &(struct window){ other.from_ns, other.to_ns }, profile,
				 error);
}

TEST(a_comparison_refuses_a_large_loss_on_either_side)
{
	AUTO_PAST *past = past_of(stall);
	AUTO_PROFILE *lossy = profile_of(past, scenario_span(20, 50), NULL);
	AUTO_PROFILE *whole = profile_of(past, scenario_span(70, 100), NULL);
	struct error error;

	assert_int_equal(compare(past, lossy, scenario_span(70, 100), &error), -ENOENT);
	assert_contains(error.text, "67% of the host's samples in this window were lost");
	assert_int_equal(compare(past, whole, scenario_span(30, 60), &error), -ENOENT);
	assert_contains(error.text, "100% of the host's samples in " OTHER_WINDOW " were lost");
}

TEST(a_comparison_allows_for_a_small_loss)
{
	AUTO_PAST *past = past_of((struct trouble){ 200, 30, 35, true, RATE, LOSS_SAMPLE_DROPPED });
	AUTO_PROFILE *profile = profile_of(past, scenario_span(100, 200), NULL);
	struct error error;

	assert_int_equal(compare(past, profile, scenario_span(0, 100), &error), 0);
	assert_int_equal(profile->duration_ns, 100 * SECOND);
	assert_int_equal(profile->before.duration_ns, 95 * SECOND);
	assert_contains(buffer_text(&profile->notes),
			"5.0% of the host's samples in " OTHER_WINDOW);
}

TEST(drops_throughout_may_all_be_one_cgroups_but_skips_are_allowed_for)
{
	AUTO_PAST *drops = past_of((struct trouble){ 60, 0, 60, false, 1, LOSS_SAMPLE_DROPPED });
	AUTO_PAST *skips = past_of((struct trouble){ 60, 0, 60, false, 1, LOSS_SAMPLE_SKIPPED });
	AUTO_PROFILE *dropped = profile_of_api(drops, 0, 60),
		     *skipped = profile_of_api(skips, 0, 60);

	assert_true(profile_loss_misleads(dropped));
	assert_false(profile_loss_misleads(skipped));
	assert_contains(buffer_text(&skipped->notes), "the kernel skipped a sample");
	assert_lacks(buffer_text(&skipped->notes), "more CPU time");
}

TEST(samples_that_were_lost_in_two_ways_have_both_causes)
{
	AUTO_PAST *past = past_of(
		(struct trouble){ 60, 0, 60, false, 1, LOSS_SAMPLE_DROPPED, .skipping_from = 10 });
	AUTO_PROFILE *both = profile_of_api(past, 0, 60), *one = profile_of_api(past, 20, 60);

	assert_contains(buffer_text(&both->notes), "the daemon was behind");
	assert_contains(buffer_text(&both->notes), "the kernel skipped a sample");
	assert_lacks(buffer_text(&one->notes), "the daemon was behind");
}

TEST(a_profile_of_one_cgroup_tells_of_samples_that_have_none)
{
	AUTO_PAST *past = past_of(overload);
	AUTO_PROFILE *profile = profile_of_api(past, 20, 80);

	assert_contains(buffer_text(&profile->notes), "25% of the host's samples have no cgroup");
}

TEST(cut_stacks_and_unread_files_have_their_shares)
{
	const struct frame named = { "work", "/bin/api", "ab12" },
			   unread = { NULL, "/lib/x.so", "" };
	const struct frame cut = { "[cut: file not read]", .kind = FRAME_CUT };
	const struct task_labels task = { "/api", "comm" };
	AUTO(samples_unref) struct samples *samples = samples_new();
	AUTO_PROFILE *profile = profile_new();

	add_sample(samples, &task, (const struct frame *[]){ &unread, &named, NULL })->count = 5;
	add_sample(samples, &task, (const struct frame *[]){ &named, &unread, NULL })->count = 3;
	add_sample(samples, &task, (const struct frame *[]){ &cut, &named, NULL })->count = 2;
	profile_add(profile, samples, &(struct sample_filter){ 0, UINT64_MAX });
	profile_add_notes(profile);
	assert_contains(buffer_text(&profile->notes),
			"30% of the stacks end in nameless code of files (such as x.so)");
	assert_contains(buffer_text(&profile->notes),
			"2 of 10 stacks are cut (20%), and marked with the cause: a program's file "
			"could not be read in time; look for a slow file system\n");
}

static const char *notes_of(struct past *past, int from, int to)
{
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, scenario_span(from, to));
	static struct buffer notes;

	notes.size = 0;
	losses_add_notes(&notes, &snapshot->header);
	return buffer_text(&notes);
}

TEST(counts_tell_the_losses_of_their_own_window)
{
	AUTO_PAST *stalled = past_of(stall), *overloaded = past_of(overload);

	assert_contains(notes_of(stalled, 0, 120),
			"the daemon stalled for 30.0s (25% of the time)");
	assert_string_equal(notes_of(stalled, 60, 120), "");
	assert_string_equal(
		notes_of(overloaded, 0, 75),
		"12% of the host's busy CPU time has no cgroup, so any cgroup's figures may be too "
		"low: the daemon was behind, and had no room for a charge (spill_ring_full: 125); "
		"give the daemon more CPU time\n");
	assert_string_equal(notes_of(overloaded, 80, 120), "");
}

TEST(every_loss_that_affects_counts_has_words_and_every_cut_its_loss)
{
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
		AUTO(gaps_unref) struct gaps *gaps = gaps_new();
		struct snapshot_header header = { .elapsed_ns = HOUR,
						  .system[COLUMN_CPU_NS] = HOUR,
						  .system[COLUMN_VOLUNTARY] = 4000,
						  .unattributed[COLUMN_CPU_NS] = SECOND,
						  .gaps = gaps };
		AUTO_BUFFER struct buffer notes = {};

		header.losses[loss] = 1000;
		losses_add_notes(&notes, &header);
		assert_int_equal(occurrences(buffer_text(&notes), loss_table[loss].what),
				 loss_table[loss].harm <= HARM_COUNTS);
		if (loss == LOSS_WAIT_UNTIMED)
			assert_contains(buffer_text(&notes), "25% of the host's waits");
	}
	assert_int_equal(loss_of_cut("[cut: no unwind rules]"), LOSS_CUT_NO_UNWIND_RULES);
	assert_int_equal(loss_of_cut("[cut: profile too large]"), LOSS_COUNT);
}

/* By way of JSON, as a client gets it. */
static const char *table_of(struct past *past, int from, int to)
{
	AUTO(timeline_free) struct timeline *made = NULL, *read = NULL;
	AUTO_BUFFER struct buffer json = {};
	struct span span = scenario_span(from, to);
	static struct buffer table;
	struct cursor cursor = {};
	struct error error;

	assert_int_equal(timeline_make(past, &(struct window){ span.from_ns, span.to_ns }, NULL,
				       10 * SECOND, &made, &error),
			 0);
	while (json_write_timeline(made, &cursor, &json))
		;
	assert_int_equal(json_read_timeline(buffer_text(&json), json.size, &read, &error), 0);
	table.size = 0;
	timeline_table_write(read, FIGURES_USUAL, 0, false, &table);
	return buffer_text(&table);
}

TEST(a_timeline_marks_the_rows_that_lost_something)
{
	AUTO_PAST *stalled = past_of(stall), *overloaded = past_of(overload);

	assert_contains(table_of(stalled, 0, 120),
			"^ an average over 30.0s, as the daemon stalled for 30.0s\n");
	assert_int_equal(occurrences(table_of(stalled, 0, 120), "^"), 1);
	assert_int_equal(
		occurrences(table_of(overloaded, 0, 120),
			    "^ may be too low: 38% of the host's CPU time has no cgroup\n"),
		3);
	assert_int_equal(occurrences(table_of(overloaded, 0, 120), "^"), 3);
}

static const char *calm_text(struct past *past, struct span window, const struct span *against)
{
	AUTO(findings_free)
	struct findings *findings = past_findings(past, "/api", window, against);
	static struct buffer text;

	assert_int_equal(findings->all.count, 0);
	text.size = 0;
	buffer_puts(&text, findings->steady.sentence);
	findings_add_notes(&text, findings);
	return buffer_text(&text);
}

TEST(explain_says_what_a_stall_hid)
{
	AUTO_PAST *past = past_of(stall);
	const struct span early = scenario_span(0, 120), late = scenario_span(120, 240);

	assert_contains(calm_text(past, early, NULL), "A change cannot be ruled out: ");
	assert_contains(calm_text(past, early, NULL),
			"In this window, the daemon stalled for 30.0s (25% of the time)");
	assert_contains(calm_text(past, late, NULL), "Nothing changed: ");
	assert_contains(calm_text(past, late, &early), "In " OTHER_WINDOW ", the daemon stalled");
	assert_contains(calm_text(past, late, &early), "in " OTHER_WINDOW ", the daemon stalled");
}

TEST(time_that_lost_its_cgroup_is_no_fall_and_its_return_no_rise)
{
	AUTO_PAST *past = past_of(overload);
	const struct span during = scenario_span(50, 80);

	assert_contains(calm_text(past, scenario_span(0, 120), NULL),
			"A change cannot be ruled out");
	assert_contains(calm_text(past, scenario_span(0, 120), NULL), "CPU time are left out");
	assert_contains(calm_text(past, scenario_span(90, 120), &during), "CPU time are left out");
}

TEST(explain_advises_no_profile_where_nothing_was_sampled)
{
	AUTO(findings_free) struct findings *findings = NEW(struct findings);

	findings_put_in_words(findings);
	assert_string_equal(findings->steady.evidence.command, "profile");
	snprintf(findings->header.profiling, sizeof(findings->header.profiling),
		 "profiling is off");
	findings_put_in_words(findings);
	assert_string_equal(findings->steady.evidence.command, "timeline");
}

TEST(health_fails_while_much_is_lost)
{
	AUTO(step_unref) struct step *counts = plain_step(scenario_span(0, 20), 0);
	struct health health = { .lately = &counts->header,
				 .kept_samples = 400,
				 .lost_samples = 100 };
	struct snapshot_header *header = &counts->header;
	struct error error;

	header->unattributed[COLUMN_CPU_NS] = SECOND;
	assert_int_equal(health_check_losses(&health, &error), 0);
	header->unattributed[COLUMN_CPU_NS] = 15 * SECOND;
	assert_int_equal(health_check_losses(&health, &error), -EIO);
	assert_contains(error.text, "in the last 20.0s, 75% of the host's busy CPU time has no");
	header->subtree = true;
	assert_int_equal(health_check_losses(&health, &error), 0);
	health.lost_samples = 600;
	assert_int_equal(health_check_losses(&health, &error), -EIO);
	assert_contains(error.text, "60% of the samples were lost: the daemon was behind");
	header->losses[LOSS_SAMPLE_SKIPPED] = 600;
	assert_int_equal(health_check_losses(&health, &error), -EIO);
	assert_contains(error.text, "60% of the samples were lost: the kernel skipped");
}
