/* What all parts of a scenario are made with: chance, names, and the charging of time. */
#include <math.h>

#include "scenario_private.h"

double random_between(uint64_t *state, double low, double high)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return low + (high - low) * ((double)((*state >> 24) % (1 << 30)) + 0.5) / (1 << 30);
}

static double normal(uint64_t *random)
{
	double radius = sqrt(-2 * log(random_between(random, 0, 1)));

	return radius * cos(random_between(random, 0, 2 * M_PI));
}

static uint64_t poisson(uint64_t *random, double mean)
{
	uint64_t count = 0;

	if (mean > 50)
		return (uint64_t)lround(mean + sqrt(mean) * normal(random));
	while ((mean += log(random_between(random, 0, 1))) > 0)
		count++;
	return count;
}

uint64_t generator_count(struct generator *generator, double mean)
{
	return generator->scenario->exact ? (uint64_t)lround(mean)
					  : poisson(&generator->random, mean);
}

const struct identity *generator_identity(const struct generator *generator, int number)
{
	return number < MOST_SERVICES ? &generator->scenario->services[number].identity
				      : &generator->scenario->jobs[number - MOST_SERVICES];
}

char *generator_path(const struct generator *generator, int number)
{
	if (generator_identity(generator, number)->path)
		return xstrdup(generator_identity(generator, number)->path);
	return number < MOST_SERVICES
		       ? xprintf("/app.slice/svc-%d.service", number)
		       : xprintf("/batch.slice/job-%d.service", number - MOST_SERVICES);
}

/* A container's pod has names of its own. */
static uint32_t add_cgroup(struct generator *generator, int number)
{
	AUTO_FREE char *text = generator_path(generator, number);
	AUTO(path_unref) struct path *path = path_new(text), *pod = NULL;

	path_amend(path, generator_identity(generator, number)->labels);
	if (path->pod_end) {
		pod = path_ancestor(path, path->pod_end);
		cgroup_table_add(&generator->step->cgroups, pod);
	}
	return cgroup_table_add(&generator->step->cgroups, path);
}

uint32_t generator_id(struct generator *generator, int number)
{
	if (!generator->ids[number])
		generator->ids[number] = add_cgroup(generator, number);
	return generator->ids[number];
}

double generator_wave(struct generator *generator, int number, int which)
{
	const struct service *service = &generator->scenario->services[number];
	double *state = &generator->waves[number][which];

	*state = service->memory * *state +
		 sqrt(1 - service->memory * service->memory) * normal(&generator->random);
	return *state * service->noise;
}

void generator_charge(struct generator *generator, int number, int column, double amount)
{
	step_tally(generator->step, generator_id(generator, number), false)->usage[column] +=
		llround(amount);
	generator->step->header.system[column] += llround(amount);
}

void generator_add_place(struct generator *generator, int number, struct place place)
{
	struct place *at = generator->places[number];

	while (at->function && (at->origin != place.origin || !streq(at->function, place.function)))
		at++;
	place.value += at->value;
	*at = place;
}

void generator_lose(struct generator *generator, int number, uint32_t key, double seconds,
		    const char *function)
{
	struct tally *tally = step_tally(generator->step, generator_id(generator, number), false);
	enum reason reason = key_reason(key);
	double ns = seconds * SECOND;

	generator_charge(generator, number, reason_table[reason].column, ns);
	generator_charge(generator, number, COLUMN_THROTTLED_NS, key == CULPRIT_THROTTLED ? ns : 0);
	if (llround(ns))
		step_add_wait(generator->step, tally, key, llround(ns));
	if (function)
		generator_add_place(generator, number,
				    (struct place){ origin_of_reason(reason), function, seconds });
}

bool incident_is_on(const struct incident *incident, int second)
{
	int into = second - incident->from;

	return into >= 0 &&
	       (incident->period ? into % incident->period : into) < incident->to - incident->from;
}

bool scenario_is_full(const struct scenario *scenario)
{
	for (int n = 0; n < MOST_SERVICES; n++)
		if (scenario->services[n].requests)
			return true;
	return scenario->events->at;
}

struct generator generator_make(const struct scenario *scenario)
{
	struct generator generator = {
		scenario,
		scenario->seed,
		{ { { "cycles", .role = ROLE_CYCLES, NO_EVENT, NO_GROUP, .measured = true },
		    { "instructions", .role = ROLE_INSTRUCTIONS, 0, NO_GROUP, .measured = true } },
		  2,
		  .waits = true }
	};

	schema_layout(&generator.schema);
	generator.step = step_new(&generator.schema);
	snprintf(generator.step->header.host, HOST_SIZE, "%s", scenario->host ?: "");
	for (int n = 0; n < MOST_SERVICES; n++)
		for (int which = 0; which < 3; which++)
			generator.waves[n][which] = normal(&generator.random);
	return generator;
}
