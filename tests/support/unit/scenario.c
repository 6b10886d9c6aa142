#include "analysis/explain/explain.h"
#include "history/counts_codec.h"
#include "history/marks_block.h"
#include "history/past_stacks.h"
#include "output/findings/wording.h"
#include "scenario_private.h"

#define BLOCK_SECONDS 200
#define SAMPLE_SECONDS 10

static bool happens(const struct scenario_event *event, int second)
{
	return second == event->at ||
	       (event->period && second > event->at && second < event->until &&
		(second - event->at) % event->period == 0);
}

static void make_marks(const struct generator *generator, mark_list *marks)
{
	const struct scenario_event *events = generator->scenario->events;

	for (const struct scenario_event *event = events; event < events + MOST_EVENTS && event->at;
	     event++) {
		AUTO_FREE char *path = NULL;
		struct mark mark;

		if (!happens(event, generator->second))
			continue;
		path = generator_path(generator, event->service);
		mark = mark_copy(&event->mark);
		mark.first_ns = mark.last_ns = DAWN + generator->second * SECOND + SECOND / 2;
		mark.count = mark.count ?: 1;
		mark.cgroup = path_new(path);
		mark.limit_cgroup = mark.limit ? path_new(path) : NULL;
		if (mark.kind != MARK_LIMIT_CHANGE) {
			mark.pid = mark.pid ?: 100U + event->service;
			mark.process = mark.process ?: xstrdup("server");
		}
		marks_add(marks, &mark);
	}
}

static void make_block(struct generator *generator, int to, uint64_t run, block_list *blocks)
{
	const struct span span = scenario_span(generator->second, to);
	const struct span reach = { span.from_ns - span.from_ns % (SAMPLE_SECONDS * SECOND),
				    span.to_ns };
	const struct sampling sampling = scenario_sampling(generator->scenario);
	AUTO(counts_encoder_release) struct counts_encoder encoder;
	AUTO(samples_unref) struct samples *samples = samples_new();
	AUTO(marks_content_release) struct marks_content marks = { ALL_MARK_KINDS };

	counts_encoder_init(&encoder);
	for (; generator->second < to; generator->second++) {
		generate_counts(generator);
		make_marks(generator, &marks.marks);
		counts_encoder_add(&encoder, generator->step);
		if ((generator->second + 1) % SAMPLE_SECONDS == 0 || generator->second + 1 == to)
			generate_samples(generator, samples,
					 generator->second / SAMPLE_SECONDS * SAMPLE_SECONDS);
	}
	PUSH(*blocks, counts_encoder_pack(&encoder, run, 0));
	if (!generator->scenario->no_marks)
		PUSH(*blocks,
		     marks_block_pack(&(struct block_info){ BLOCK_MARKS, 0, run, span, span },
				      &marks, MAX_BLOCK_SIZE));
	if (!generator->scenario->no_stacks)
		PUSH(*blocks,
		     stacks_block_pack(&(struct block_info){ BLOCK_STACKS, 1, run, span, reach },
				       &sampling, samples));
}

struct past *scenario_past(const struct scenario *scenario)
{
	struct generator generator = generator_make(scenario);
	AUTO(block_list_release) block_list blocks = {};

	while (generator.second < scenario->length) {
		bool early = generator.second < scenario->gap_from;
		int end = early ? scenario->gap_from : scenario->length;

		make_block(&generator, MIN(generator.second + BLOCK_SECONDS, end), 1 + !early,
			   &blocks);
		if (early && generator.second == scenario->gap_from)
			generator.second = scenario->gap_to;
	}
	step_unref(generator.step);
	return past_new(&blocks, NULL, NULL);
}

static void record_run(struct generator *generator, struct history *history, uint64_t run, int from,
		       int to)
{
	const struct sampling sampling = scenario_sampling(generator->scenario);
	uint64_t from_ns = DAWN + from * SECOND;

	history_begin_run(history, &(struct run){ run, .started_ns = from_ns });
	if (!generator->scenario->no_stacks)
		history_begin_sampling(history, &sampling, from_ns);
	for (generator->second = from; generator->second < to; generator->second++) {
		struct step *step = step_new(NULL);
		struct samples *samples = samples_new();
		AUTO(mark_list_release) mark_list marks = {};

		generate_counts(generator);
		make_marks(generator, &marks);
		if (!generator->scenario->no_marks)
			history_add_marks(history, ALL_MARK_KINDS, &marks);
		generate_samples(generator, samples, generator->second);
		step_add(step, generator->step);
		history_add_samples(history, samples);
		history_add_step(history, step);
		history_wait(history);
	}
}

/* The empty run at the end seals the last block. */
void scenario_record(const struct scenario *scenario, struct history *history)
{
	struct generator generator = generator_make(scenario);

	record_run(&generator, history, 1, 0, scenario->gap_from);
	record_run(&generator, history, 2, scenario->gap_to, scenario->length);
	record_run(&generator, history, 3, scenario->length, scenario->length);
	history_wait(history);
	step_unref(generator.step);
}

struct findings *past_findings(struct past *past, const char *cgroup, struct span window,
			       const struct span *against)
{
	AUTO(selector_free) struct selector *selector = cgroup ? selector_of_path(cgroup) : NULL;
	struct findings *findings;
	struct error error;

	if (explain(past, &(struct window){ window.from_ns, window.to_ns },
		    against ? &(struct window){ against->from_ns, against->to_ns } : NULL, selector,
		    &findings, &error) < 0) {
		log_line("%s", error.text);
		abort();
	}
	findings_put_in_words(findings);
	return findings;
}

struct findings *scenario_findings(const struct scenario *scenario, const char *cgroup)
{
	AUTO_PAST *past = scenario_past(scenario);

	return past_findings(past, cgroup, scenario_span(0, scenario->length), NULL);
}
