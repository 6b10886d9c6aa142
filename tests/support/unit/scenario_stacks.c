/* The samples of a scenario. */
#include <math.h>

#include "made_samples.h"
#include "scenario_private.h"

#define SAMPLE_HZ 19
/* So that a tenth of a CPU gives each usual function a whole number of samples. */
#define EXACT_HZ 210
#define USUAL_FUNCTIONS 6

static int sample_hz(const struct scenario *scenario)
{
	return scenario->exact ? EXACT_HZ : SAMPLE_HZ;
}

/* A scenario claims only the origins of which it has stacks. */
struct sampling scenario_sampling(const struct scenario *scenario)
{
	struct sampling sampling = { .period = SECOND / sample_hz(scenario) };

	for (const struct incident *incident = scenario->incidents; incident->size; incident++)
		if (incident->kind >= INCIDENT_LOCK)
			sampling.origins = ORIGIN_BIT(ORIGIN_CPU) | BLOCKED_ORIGINS;
	if (scenario_is_full(scenario))
		sampling.origins =
			ORIGIN_BIT(ORIGIN_CPU) | NOT_RUNNING_ORIGINS | ORIGIN_BIT(ORIGIN_GROWTH);
	return sampling;
}

/* As in a library without symbols, the time of a job's hot function is in nameless code. */
static struct sample *add_stack(struct samples *samples, const struct task_labels *task,
				const char *function, const char *script)
{
	const struct frame outer = { "main", task->comm },
			   nameless = { NULL, task->comm, "", 0x1a2b };
	const struct frame inner = { function, task->comm, .source = script,
				     .flags = script ? FRAME_SCRIPT : 0 };

	return add_sample(
		samples, task,
		(const struct frame *[]){ &outer, &inner,
					  streq(function, HOT_FUNCTION) ? &nameless : NULL, NULL });
}

static void sample_process(struct generator *generator, struct samples *samples, int number,
			   uint32_t pid, int second)
{
	static const char *const usual[USUAL_FUNCTIONS] = { "parse",  "render", "query",
							    "encode", "log",	"route" };
	const struct identity *identity = generator_identity(generator, number);
	const struct spending spent = generator->spent[number];
	AUTO_FREE char *path = generator_path(generator, number);
	bool job = number >= MOST_SERVICES;
	struct task_labels task = { path, job ? "xz" : "server", pid, 1, pid };
	int hz = sample_hz(generator->scenario);

	for (int i = 0; i <= USUAL_FUNCTIONS; i++) {
		const char *special = job ? HOT_FUNCTION : NEW_FUNCTION;
		double seconds = i < USUAL_FUNCTIONS ? spent.usual * (USUAL_FUNCTIONS - i) / 21
						     : spent.special;
		double mean = hz * seconds / (identity->processes ?: 1);
		uint64_t count = generator_count(generator, mean);
		struct sample *sample;

		if (!count)
			continue;
		sample = add_stack(samples, &task, i < USUAL_FUNCTIONS ? usual[i] : special,
				   identity->script);
		*sample = (struct sample){ DAWN + second * SECOND, sample->stack, sample->task,
					   count, count * (SECOND / hz) };
	}
	for (const struct place *place = generator->places[number]; place->function; place++) {
		double share = place->value / (identity->processes ?: 1);
		bool running = place->origin == ORIGIN_CPU;
		uint64_t count = running ? generator_count(generator, hz * share)
					 : (uint64_t)ceil(MIN(hz * share, 100));
		uint64_t value = running ? count * (SECOND / hz)
					 : (uint64_t)llround(place->origin == ORIGIN_GROWTH
								     ? share
								     : share * SECOND);
		struct sample *sample;

		if (!value)
			continue;
		task.origin = place->origin;
		sample = add_stack(samples, &task, place->function, identity->script);
		*sample = (struct sample){ DAWN + second * SECOND, sample->stack, sample->task,
					   running || scenario_is_full(generator->scenario) ? count
											    : 1,
					   value };
	}
}

void generate_samples(struct generator *generator, struct samples *samples, int second)
{
	for (int n = 0; n < MOST_CGROUPS; n++) {
		for (int process = 0; process < (generator_identity(generator, n)->processes ?: 1);
		     process++)
			sample_process(generator, samples, n, 100 * (1 + process) + n, second);
		generator->spent[n] = (struct spending){};
		memset(generator->places[n], 0, sizeof(generator->places[n]));
	}
}
