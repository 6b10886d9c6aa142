/* Samples of a second origin take the way of the CPU's, from the history to every format, and the
 * two never mix. The daemon records no off-CPU samples, so these are made up. */
#include "history/past_stacks.h"
#include "made_samples.h"
#include "plain_past.h"
#include "query/answer.h"
#include "query/raw_profile.h"

#define AUTO_PROFILE AUTO(profile_free) struct profile
#define STEP_NS (10 * SECOND)
#define PERIOD_NS (10 * MILLISECOND)
#define SLEEP_NS (3 * SECOND)

/* Both origins are sampled in the first, which is old enough to be thinned. */
static const struct span both = { DAWN, DAWN + 10 * MINUTE },
			 cpu_alone = { DAWN + 10 * MINUTE, DAWN + 80 * MINUTE };
static const uint64_t n_steps = 10 * MINUTE / STEP_NS;

static void add(struct samples *samples, enum origin origin, const char *cgroup, uint64_t time_ns)
{
	static const struct frame start = { "main", "/bin/app" }, run = { "run", "/bin/app" },
				  nap = { "nap", "/bin/app" };
	struct sample *sample =
		add_sample(samples, &(struct task_labels){ cgroup, "app", 7, .origin = origin },
			   (const struct frame *[]){ &start, origin ? &nap : &run, NULL });

	sample->time_ns = time_ns;
	sample->value = origin ? SLEEP_NS : PERIOD_NS;
}

static void record_run(struct history *history, struct span span, unsigned origins)
{
	history_begin_run(history, &(struct run){ span.from_ns, .started_ns = span.from_ns });
	history_begin_sampling(history,
			       &(struct sampling){ .period = PERIOD_NS, .origins = origins },
			       span.from_ns);
	for (uint64_t at_ns = span.from_ns; at_ns < span.to_ns; at_ns += STEP_NS) {
		struct samples *samples = samples_new();

		for (enum origin origin = 0; origin < ORIGINS; origin++) {
			if (!(origins & ORIGIN_BIT(origin)))
				continue;
			add(samples, origin, "/c0", at_ns);
			add(samples, origin, "/c1", at_ns);
			if (at_ns == DAWN)
				PUSH(samples->lost,
				     ((struct sample_loss){ at_ns, 1 + origin, origin }));
		}
		history_add_samples(history, samples);
		plain_record(history, (struct span){ at_ns, at_ns + STEP_NS }, STEP_NS, 2);
	}
}

static void record(const struct scratch *scratch)
{
	AUTO_HISTORY *history = history_in(scratch, 30 * DAY);

	record_run(history, both, ORIGIN_BIT(ORIGIN_CPU) | ORIGIN_BIT(ORIGIN_OFF_CPU));
	record_run(history, cpu_alone, ORIGIN_BIT(ORIGIN_CPU));
}

static struct buffer ask(const char *path, enum origin origin, const char *format)
{
	const struct query query = { route_at("/debug/pprof/profile"),
				     { both.from_ns, both.to_ns },
				     "/c0",
				     format,
				     .origins = origin ? ORIGIN_BIT(origin) : 0 };
	AUTO(answer_release)
	struct answer answer = { &query, past_at(path), .selector = selector_new("/c0", NULL) };
	struct buffer out = {};
	struct error error;

	assert_int_equal(answer_make(&answer, &error), 0);
	while (answer.body->next(answer.body, &out))
		;
	buffer_text(&out);
	return out;
}

static void assert_every_format_has_its_origin(const char *path)
{
	static const struct {
		const char *format, *texts[ORIGINS];
	} cases[] = {
		{ "folded", { "/c0;app;main;run 60\n", "/c0;app;main;nap 180000000\n" } },
		{ "text", { "60 samples in ", "60 blocks in " } },
		{ "text", { "100.0  100.0  run ", "100.0  100.0  nap " } },
		{ "page1", { "\"CPU time\"", "\"Off-CPU time\"" } },
		{ "html", { "\"urun\\", "\"unap\\" } },
	};

	for (enum origin origin = 0; origin <= ORIGIN_OFF_CPU; origin++) {
		AUTO_BUFFER struct buffer raw = ask(path, origin, "raw");
		AUTO_PROFILE *decoded = raw_profile_decode(raw.data, raw.size);

		assert_int_equal(decoded->origins, ORIGIN_BIT(origin));
		assert_int_equal(decoded->sums->all.count, 1);
		assert_int_equal(decoded->sums->all.items[0].value,
				 n_steps * (origin ? SLEEP_NS : PERIOD_NS));
		for (size_t i = 0; i < LENGTH(cases); i++) {
			AUTO_BUFFER struct buffer out = ask(path, origin, cases[i].format);

			assert_contains(out.data, cases[i].texts[origin]);
			assert_lacks(out.data, cases[i].texts[!origin]);
		}
	}
}

TEST(each_origin_reaches_every_format_from_a_thinned_history_and_from_its_export)
{
	AUTO_SCRATCH scratch = scratch_make(), elsewhere = scratch_make();
	AUTO_FREE char *file = xprintf("%s/export", elsewhere.path);
	AUTO_BUFFER struct buffer export = {};
	AUTO_PAST *past = NULL;
	AUTO_PROFILE *profile = NULL;

	record(&scratch);
	past = past_at(scratch.path);
	assert_true(past_stacks_span(past, &(struct window){ DAWN + SECOND, both.to_ns }, ANY_STEP)
			    .from_ns == DAWN);
	assert_every_format_has_its_origin(scratch.path);
	export = export_of(past, both, NULL);
	file_save(file, export.data, export.size);
	assert_every_format_has_its_origin(file);
}

TEST(an_origin_has_its_own_losses_and_gaps_and_no_period_of_the_cpus)
{
	const struct window all = { both.from_ns, cpu_alone.to_ns };
	AUTO_SCRATCH scratch = scratch_make();
	AUTO(selector_free) struct selector *selector = selector_of_path("/c0");
	AUTO_PROFILE *cpu = profile_new(), *other = profile_new();
	AUTO_PAST *past = NULL;

	record(&scratch);
	past = past_at(scratch.path);
	other->origins = ORIGIN_BIT(ORIGIN_OFF_CPU);
	past_read_profile(past, &all, selector, cpu);
	past_read_profile(past, &all, selector, other);
	assert_int_equal(cpu->lost, 1);
	assert_int_equal(cpu->period, PERIOD_NS);
	assert_int_equal(cpu->gaps->spans.count, 0);
	assert_int_equal(cpu->loss.kept, 2 * (all.until_ns - all.since_ns) / STEP_NS);
	assert_int_equal(other->lost, 2);
	assert_int_equal(other->period, 0);
	assert_int_equal(other->gaps->spans.count, 1);
	assert_span_equal(other->gaps->spans.items[0], cpu_alone);
	assert_int_equal(other->loss.kept, 2 * n_steps);
}
