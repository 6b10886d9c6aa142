#include "scenario.h"

#include <math.h>

#include "analysis/explain/explain.h"
#include "history/counts_codec.h"
#include "history/past_stacks.h"
#include "made_quota.h"
#include "made_samples.h"
#include "output/findings/wording.h"

#define SAMPLE_HZ 19
/* So that a tenth of a CPU gives each usual function a whole number of samples. */
#define EXACT_HZ 210
#define BLOCK_SECONDS 200
#define SAMPLE_SECONDS 10
#define USUAL_FUNCTIONS 6
#define CYCLES_FOR_SECOND 3e9

/* The seconds that one cgroup has spent in each function since the last samples. */
struct spending {
	double usual, special;
	double blocked[N_REASONS];
};

struct generator {
	const struct scenario *scenario;
	uint64_t random;
	struct schema schema;
	struct step *step;
	int second;
	double waves[MOST_SERVICES][3];
	uint32_t ids[MOST_SERVICES + MOST_JOBS];
	struct spending spent[MOST_SERVICES + MOST_JOBS];
};

double random_between(uint64_t *state, double low, double high)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return low + (high - low) * ((double)((*state >> 24) % (1 << 30)) + 0.5) / (1 << 30);
}

static double varied(struct generator *generator, double exact, double low, double high)
{
	return generator->scenario->exact ? exact : random_between(&generator->random, low, high);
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

static const struct identity *identity_of(const struct generator *generator, int number)
{
	return number < MOST_SERVICES ? &generator->scenario->services[number].identity
				      : &generator->scenario->jobs[number - MOST_SERVICES];
}

static char *path_of(const struct generator *generator, int number)
{
	if (identity_of(generator, number)->path)
		return xstrdup(identity_of(generator, number)->path);
	return number < MOST_SERVICES
		       ? xprintf("/app.slice/svc-%d.service", number)
		       : xprintf("/batch.slice/job-%d.service", number - MOST_SERVICES);
}

/* A container's pod has names of its own. */
static uint32_t add_cgroup(struct generator *generator, int number)
{
	AUTO_FREE char *text = path_of(generator, number);
	AUTO(path_unref) struct path *path = path_new(text), *pod = NULL;

	path_amend(path, identity_of(generator, number)->labels);
	if (path->pod_end) {
		pod = path_ancestor(path, path->pod_end);
		cgroup_table_add(&generator->step->cgroups, pod);
	}
	return cgroup_table_add(&generator->step->cgroups, path);
}

static uint32_t id_of(struct generator *generator, int number)
{
	if (!generator->ids[number])
		generator->ids[number] = add_cgroup(generator, number);
	return generator->ids[number];
}

static double wave(struct generator *generator, int number, int which)
{
	const struct service *service = &generator->scenario->services[number];
	double *state = &generator->waves[number][which];

	*state = service->memory * *state +
		 sqrt(1 - service->memory * service->memory) * normal(&generator->random);
	return *state * service->noise;
}

static void charge(struct generator *generator, struct tally *tally, int column, double amount)
{
	tally->usage[column] += llround(amount);
	generator->step->header.system[column] += llround(amount);
}

static void spend(struct generator *generator, int number, struct spending spending, double ipc)
{
	struct tally *tally = step_tally(generator->step, id_of(generator, number), false);
	const struct event_info *events = generator->schema.events;
	double seconds = spending.usual + spending.special;

	charge(generator, tally, COLUMN_CPU_NS, seconds * SECOND);
	charge(generator, tally, events[0].column, seconds * CYCLES_FOR_SECOND);
	charge(generator, tally, events[1].column, seconds * CYCLES_FOR_SECOND * ipc);
	generator->spent[number].usual += spending.usual;
	generator->spent[number].special += spending.special;
}

static void make_wait(struct generator *generator, int number, uint32_t key, double seconds)
{
	struct tally *tally = step_tally(generator->step, id_of(generator, number), false);
	double ns = seconds * SECOND;

	charge(generator, tally, reason_table[key_reason(key)].column, ns);
	charge(generator, tally, COLUMN_THROTTLED_NS, key == CULPRIT_THROTTLED ? ns : 0);
	if (llround(ns))
		step_add_wait(generator->step, tally, key, llround(ns));
}

static bool is_on(const struct incident *incident, int second)
{
	int into = second - incident->from;

	return into >= 0 &&
	       (incident->period ? into % incident->period : into) < incident->to - incident->from;
}

static void run_job(struct generator *generator, const struct incident *incident)
{
	int job = MOST_SERVICES + incident->job;

	spend(generator, job, (struct spending){ 0.2, varied(generator, 0.8, 0.7, 0.8) }, 1);
	step_row(generator->step, id_of(generator, job))->removed =
		!is_on(incident, generator->second + 1);
}

static void ask_peer(struct generator *generator, const struct incident *incident, double seconds)
{
	struct peer peer = { .figures = { PEER_REPLIES, llround(seconds * SECOND) } };
	bool local = incident->kind == INCIDENT_PEER;

	address_parse(local ? LOCAL_PEER : REMOTE_PEER, &peer.address);
	if (local) {
		uint32_t job = id_of(generator, MOST_SERVICES + incident->job);
		struct tally *server = step_tally(generator->step, job, false);

		peer.cgroup = job + 1;
		charge(generator, server, COLUMN_REPLIES, PEER_REPLIES);
		charge(generator, server, COLUMN_REPLY_NS, seconds * SECOND);
	} else {
		peer.figures.blocked_ns = peer.figures.reply_ns;
	}
	step_add_peer(generator->step,
		      step_tally(generator->step, id_of(generator, incident->service), false),
		      &peer, MAX_PEERS);
}

static void block(struct generator *generator, const struct incident *incident, double seconds)
{
	static const enum reason reasons[] = { [INCIDENT_LOCK] = REASON_LOCK,
					       [INCIDENT_DISK] = REASON_DISK,
					       [INCIDENT_PEER] = REASON_PEER };
	uint32_t own = id_of(generator, incident->service), key;

	if (incident->kind == INCIDENT_IO_MAX) {
		key = cgroup_key(REASON_IO_MAX, cgroup_table_parent(&generator->step->cgroups, own),
				 false);
	} else if (incident->kind == INCIDENT_REMOTE) {
		key = reason_key(REASON_PEER, CULPRIT_ADDRESS);
	} else if (incident->kind == INCIDENT_STOPPED) {
		key = reason_key(REASON_STOPPED, CULPRIT_FREEZER);
	} else {
		run_job(generator, incident);
		key = cgroup_key(reasons[incident->kind],
				 id_of(generator, MOST_SERVICES + incident->job), false);
	}
	make_wait(generator, incident->service, key, seconds);
	generator->spent[incident->service].blocked[key_reason(key)] += seconds;
	if (key_reason(key) == REASON_PEER)
		ask_peer(generator, incident, seconds);
}

static void suffer(struct generator *generator, const struct incident *incident,
		   struct spending *spending, double *ipc)
{
	double size = incident->size * varied(generator, 1, 0.7, 1.3);
	uint32_t own = id_of(generator, incident->service);

	if (incident->kind == INCIDENT_JOB || incident->kind == INCIDENT_CACHE)
		run_job(generator, incident);
	if (incident->kind <= INCIDENT_QUOTA)
		spending->usual -= MIN(size, spending->usual) / 2;
	switch (incident->kind) {
	case INCIDENT_JOB:
	case INCIDENT_OWN:
		make_wait(generator, incident->service,
			  cgroup_key(REASON_CPU,
				     incident->kind == INCIDENT_OWN
					     ? own
					     : id_of(generator, MOST_SERVICES + incident->job),
				     false),
			  size);
		break;
	case INCIDENT_QUOTA:
		make_wait(generator, incident->service, CULPRIT_THROTTLED, size);
		readings_add(&step_row(generator->step,
				       cgroup_table_parent(&generator->step->cgroups, own))
				      ->readings,
			     MADE_QUOTA(50000, 100000, 10, 10, (uint64_t)(size * 1e6)));
		break;
	case INCIDENT_DRIFT:
		spending->special += size * (generator->second - incident->from) /
				     (incident->to - incident->from);
		break;
	case INCIDENT_FUNCTION:
		spending->special += size;
		break;
	case INCIDENT_LOAD:
		spending->usual *=
			1 + incident->size / generator->scenario->services[incident->service].cpus;
		break;
	case INCIDENT_CACHE:
		*ipc *= 1 - size;
		break;
	default:
		block(generator, incident, size);
	}
}

static void run_service(struct generator *generator, int number)
{
	const struct scenario *scenario = generator->scenario;
	const struct service *service = &scenario->services[number];
	double waiting = service->cpus * service->waiting * exp(3 * wave(generator, number, 1));
	struct spending spending = { service->cpus * exp(wave(generator, number, 0)) };
	double ipc = 1.5 * exp(wave(generator, number, 2) / 3);

	/* It is busy as it starts. */
	if (service->born && generator->second < service->born + 8)
		spending.usual += 1;
	if (random_between(&generator->random, 0, 1) < service->spikes)
		waiting *= random_between(&generator->random, 3, 10);
	for (int other = 0; other < MOST_SERVICES && scenario->services[other].cpus; other++)
		make_wait(generator, number, cgroup_key(REASON_CPU, id_of(generator, other), false),
			  waiting / (2 << other));
	for (const struct incident *incident = scenario->incidents; incident->size; incident++)
		if (incident->service == number && is_on(incident, generator->second))
			suffer(generator, incident, &spending, &ipc);
	spend(generator, number, spending, ipc);
	step_row(generator->step, id_of(generator, number))->removed =
		generator->second + 1 == service->dies;
}

static void make_second(struct generator *generator)
{
	struct snapshot_header *header = &generator->step->header;

	step_clear(generator->step);
	header->started_ns = DAWN + generator->second * SECOND;
	header->time_ns = header->started_ns + SECOND;
	header->elapsed_ns = SECOND;
	for (int n = 0; n < MOST_SERVICES && generator->scenario->services[n].cpus; n++)
		if (generator->second >= generator->scenario->services[n].born &&
		    generator->second < (generator->scenario->services[n].dies ?: INT32_MAX))
			run_service(generator, n);
}

static int sample_hz(const struct scenario *scenario)
{
	return scenario->exact ? EXACT_HZ : SAMPLE_HZ;
}

/* Waits have no stacks here, so only a scenario in which something blocks claims any but the CPU's.
 */
static struct sampling sampling_of(const struct scenario *scenario)
{
	struct sampling sampling = { .period = SECOND / sample_hz(scenario) };

	for (const struct incident *incident = scenario->incidents; incident->size; incident++)
		if (incident->kind >= INCIDENT_LOCK)
			sampling.origins = ORIGIN_BIT(ORIGIN_CPU) | BLOCKED_ORIGINS;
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
	const struct identity *identity = identity_of(generator, number);
	const struct spending spent = generator->spent[number];
	AUTO_FREE char *path = path_of(generator, number);
	bool job = number >= MOST_SERVICES;
	struct task_labels task = { path, job ? "xz" : "server", pid, 1, pid };
	int hz = sample_hz(generator->scenario);

	for (int i = 0; i <= USUAL_FUNCTIONS; i++) {
		const char *special = job ? HOT_FUNCTION : NEW_FUNCTION;
		double seconds = i < USUAL_FUNCTIONS ? spent.usual * (USUAL_FUNCTIONS - i) / 21
						     : spent.special;
		double mean = hz * seconds / (identity->processes ?: 1);
		uint64_t count = generator->scenario->exact ? (uint64_t)lround(mean)
							    : poisson(&generator->random, mean);
		struct sample *sample;

		if (!count)
			continue;
		sample = add_stack(samples, &task, i < USUAL_FUNCTIONS ? usual[i] : special,
				   identity->script);
		*sample = (struct sample){ DAWN + second * SECOND, sample->stack, sample->task,
					   count, count * (SECOND / hz) };
	}
	for (enum reason reason = 0; reason < N_REASONS; reason++) {
		uint64_t ns = llround(spent.blocked[reason] * SECOND / (identity->processes ?: 1));
		struct sample *sample;

		if (!ns)
			continue;
		task.origin = origin_of_reason(reason);
		sample = add_stack(samples, &task, BLOCKED_FUNCTION, identity->script);
		*sample = (struct sample){ DAWN + second * SECOND, sample->stack, sample->task, 1,
					   ns };
	}
}

/* Of all that was spent since the last call. They get the time `second`. */
static void make_samples(struct generator *generator, struct samples *samples, int second)
{
	for (int n = 0; n < MOST_SERVICES + MOST_JOBS; n++) {
		for (int process = 0; process < (identity_of(generator, n)->processes ?: 1);
		     process++)
			sample_process(generator, samples, n, 100 * (1 + process) + n, second);
		generator->spent[n] = (struct spending){};
	}
}

static void make_block(struct generator *generator, int to, uint64_t run, block_list *blocks)
{
	const struct span span = scenario_span(generator->second, to);
	const struct span reach = { span.from_ns - span.from_ns % (SAMPLE_SECONDS * SECOND),
				    span.to_ns };
	const struct sampling sampling = sampling_of(generator->scenario);
	AUTO(counts_encoder_release) struct counts_encoder encoder;
	AUTO(samples_unref) struct samples *samples = samples_new();

	counts_encoder_init(&encoder);
	for (; generator->second < to; generator->second++) {
		make_second(generator);
		counts_encoder_add(&encoder, generator->step);
		if ((generator->second + 1) % SAMPLE_SECONDS == 0 || generator->second + 1 == to)
			make_samples(generator, samples,
				     generator->second / SAMPLE_SECONDS * SAMPLE_SECONDS);
	}
	PUSH(*blocks, counts_encoder_pack(&encoder, run, 0));
	if (!generator->scenario->no_stacks)
		PUSH(*blocks,
		     stacks_block_pack(&(struct block_info){ BLOCK_STACKS, 1, run, span, reach },
				       &sampling, samples));
}

static struct generator generator_make(const struct scenario *scenario)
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
	const struct sampling sampling = sampling_of(generator->scenario);
	uint64_t from_ns = DAWN + from * SECOND;

	history_begin_run(history, &(struct run){ run, .started_ns = from_ns });
	if (!generator->scenario->no_stacks)
		history_begin_sampling(history, &sampling, from_ns);
	for (generator->second = from; generator->second < to; generator->second++) {
		struct step *step = step_new(NULL);
		struct samples *samples = samples_new();

		make_second(generator);
		make_samples(generator, samples, generator->second);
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
