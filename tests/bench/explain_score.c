/* explain_score SEED: draws histories with planted causes, and steady ones, and prints how many of
 * each kind explain gets right. Each miss goes to the standard error. */
#include <math.h>
#include <signal.h>
#include <stdio.h>

#include "scenario_graphs.h"

#define EACH_KIND 18
#define STEADY 100

struct truth {
	const struct finding_kind *kind;
	const char *culprit, *function; /* NULL where any will do */
	struct span span;
	struct span job_span; /* of a job that delays it too, if there is one */
};

static uint64_t random_state;

static double real(double low, double high)
{
	return random_between(&random_state, low, high);
}

static int between(int low, int high)
{
	return (int)real(low, high + 1);
}

/* Noise of up to 15% that lasts up to half a minute, services that come and go, and gaps. */
static struct scenario steady_scenario(void)
{
	static const double memories[] = { 0, 0.5, 0.9, 0.97 };
	struct scenario scenario = { between(400, 900), .seed = (uint64_t)real(0, 1e18) };

	for (int n = 0, count = between(3, 6); n < count; n++) {
		scenario.services[n] = (struct service){ exp(real(log(0.07), log(3))),
							 real(0.005, 0.05), real(0.02, 0.15),
							 memories[between(0, LENGTH(memories) - 1)],
							 between(0, 1) ? 0.01 : 0 };
		if (n && !between(0, 3))
			scenario.services[n].born = between(1, scenario.length / 2);
		if (n && !between(0, 3))
			scenario.services[n].dies =
				between(scenario.length * 3 / 4, scenario.length - 1);
	}
	if (!between(0, 2)) {
		scenario.gap_from = between(20, scenario.length / 5);
		scenario.gap_to = scenario.gap_from + between(3, 60);
	}
	return scenario;
}

static struct incident burst(const struct scenario *scenario, enum incident_kind kind)
{
	int from = between(scenario->length * 2 / 5, scenario->length * 4 / 5);

	return (struct incident){ kind, 0, from, from + between(10, 70),
				  MAX(scenario->services->cpus, 0.3) * real(0.3, 1) };
}

static struct incident shift(const struct scenario *scenario, enum incident_kind kind)
{
	return (struct incident){ kind, 0,
				  between(scenario->length * 2 / 5, scenario->length * 4 / 5),
				  scenario->length, scenario->services->cpus * real(0.8, 2) };
}

static const char job[] = "/batch.slice/job-0.service";

static struct truth plant_burst(struct scenario *scenario)
{
	scenario->incidents[0] = burst(scenario, INCIDENT_JOB);
	return (struct truth){ &delayed_kind, job, HOT_FUNCTION };
}

static struct truth plant_periodic_job(struct scenario *scenario)
{
	struct incident *incident = scenario->incidents;

	plant_burst(scenario);
	incident->period = between(40, 120);
	incident->from = between(0, incident->period);
	incident->to = incident->from + between(5, incident->period / 3);
	return (struct truth){ &delayed_kind, job, HOT_FUNCTION,
			       scenario_span(0, scenario->length) };
}

static struct truth plant_two_jobs(struct scenario *scenario)
{
	struct truth truth = plant_burst(scenario);

	scenario->incidents[1] = scenario->incidents[0];
	scenario->incidents[1].job = 1;
	scenario->incidents[1].size *= real(0.3, 0.7);
	return truth;
}

/* The new function costs several times as much as the job does. Either may come first, by how much
 * harm the job does, but the other must follow. */
static struct truth plant_job_and_function(struct scenario *scenario)
{
	struct incident *incidents = scenario->incidents;

	incidents[0] = shift(scenario, INCIDENT_FUNCTION);
	incidents[1] = burst(scenario, INCIDENT_JOB);
	incidents[1].size =
		MIN(incidents[1].size, incidents[0].size * (incidents[0].to - incidents[0].from) /
					       (incidents[1].to - incidents[1].from) / 3);
	return (struct truth){ &more_cpu_kind, NULL, NEW_FUNCTION,
			       .job_span = scenario_span(incidents[1].from, incidents[1].to) };
}

static struct truth plant_own_threads(struct scenario *scenario)
{
	scenario->incidents[0] = burst(scenario, INCIDENT_OWN);
	return (struct truth){ &delayed_kind, "/app.slice/svc-0.service" };
}

static struct truth plant_quota(struct scenario *scenario)
{
	scenario->incidents[0] = burst(scenario, INCIDENT_QUOTA);
	return (struct truth){ &throttled_kind, "/app.slice" };
}

static struct truth plant_function(struct scenario *scenario)
{
	scenario->incidents[0] = shift(scenario, INCIDENT_FUNCTION);
	return (struct truth){ &more_cpu_kind, NULL, NEW_FUNCTION };
}

static struct truth plant_more_load(struct scenario *scenario)
{
	scenario->incidents[0] = shift(scenario, INCIDENT_LOAD);
	return (struct truth){ &more_cpu_kind };
}

static struct truth plant_less_load(struct scenario *scenario)
{
	scenario->incidents[0] = shift(scenario, INCIDENT_LOAD);
	scenario->incidents[0].size = -scenario->services->cpus * real(0.6, 0.9);
	return (struct truth){ &less_cpu_kind };
}

static struct truth plant_drift(struct scenario *scenario)
{
	scenario->incidents[0] =
		(struct incident){ INCIDENT_DRIFT, 0, between(0, scenario->length / 3),
				   scenario->length, scenario->services->cpus * real(1.5, 3) };
	return (struct truth){ &more_cpu_kind, NULL, NEW_FUNCTION };
}

static struct truth plant_cache(struct scenario *scenario)
{
	scenario->incidents[0] = burst(scenario, INCIDENT_CACHE);
	scenario->incidents[0].size = real(0.35, 0.6);
	scenario->services->cpus = MAX(scenario->services->cpus, 0.3);
	return (struct truth){ &lower_ipc_kind, job };
}

static struct truth plant_burst_around_gap(struct scenario *scenario)
{
	struct truth truth = plant_burst(scenario);

	scenario->gap_from = scenario->incidents[0].from + 5;
	scenario->gap_to = scenario->gap_from + between(5, 30);
	scenario->incidents[0].to += scenario->gap_to - scenario->gap_from;
	return truth;
}

static struct truth plant_marks(struct scenario *scenario, const struct finding_kind *kind,
				struct mark mark, int length)
{
	int at = between(scenario->length * 2 / 5, scenario->length * 4 / 5);

	scenario->events[0] = (struct scenario_event){ at, 0, mark, between(2, 10), at + length };
	return (struct truth){ kind, .span = scenario_span(at, at + length) };
}

static struct truth plant_kill(struct scenario *scenario)
{
	return plant_marks(scenario, &killed_kind,
			   (struct mark){ MARK_OOM_KILL, .limit = "memory.max" }, 1);
}

static struct truth plant_crash(struct scenario *scenario)
{
	return plant_marks(scenario, &crashed_kind,
			   (struct mark){ MARK_FATAL_SIGNAL, .signal = SIGSEGV }, 1);
}

static struct truth plant_restarts(struct scenario *scenario)
{
	return plant_marks(scenario, &crashed_kind, (struct mark){ MARK_RESTART }, between(40, 70));
}

static bool is_true(const struct finding *finding, const struct truth *truth)
{
	return finding->kind == truth->kind && streq(finding->worst, "/app.slice/svc-0.service") &&
	       spans_overlap(finding->span, truth->span) &&
	       (!truth->culprit || (finding_culprit(finding) &&
				    streq(finding_culprit(finding)->path, truth->culprit))) &&
	       (!truth->function || streq(finding->function.name ?: "", truth->function)) &&
	       (truth->function || truth->culprit || finding->verdict != VERDICT_OTHER_MIX);
}

static bool comes_first(const struct findings *findings, const struct truth *truth)
{
	const struct truth delay = { &delayed_kind, job, HOT_FUNCTION, truth->job_span };
	const struct finding *all = findings->all.items;

	if (!truth->job_span.to_ns)
		return findings->all.count && is_true(all, truth);
	return findings->all.count > 1 && ((is_true(&all[0], truth) && is_true(&all[1], &delay)) ||
					   (is_true(&all[0], &delay) && is_true(&all[1], truth)));
}

static void show(const char *what, const struct scenario *scenario, const struct findings *findings)
{
	const struct service *first = scenario->services;

	fprintf(stderr, "%s, with %.2f CPUs, noise %.2f, memory %.2f and size %.2f: %s\n", what,
		first->cpus, first->noise, first->memory, scenario->incidents->size,
		findings->all.count ? findings->all.items->wording.sentence : "");
}

static bool is_found(const char *name, struct truth (*plant)(struct scenario *scenario),
		     const char *cgroup)
{
	struct scenario scenario = steady_scenario();
	struct truth truth = plant(&scenario);
	AUTO(findings_free) struct findings *findings = scenario_findings(&scenario, cgroup);

	if (!truth.span.to_ns)
		truth.span = scenario_span(scenario.incidents->from, scenario.incidents->to);
	if (comes_first(findings, &truth))
		return true;
	show(name, &scenario, findings);
	return false;
}

static void score_causes(void)
{
	static const struct {
		const char *name;
		struct truth (*plant)(struct scenario *scenario);
	} kinds[] = {
		{ "burst", plant_burst },
		{ "periodic_job", plant_periodic_job },
		{ "two_jobs", plant_two_jobs },
		{ "job_and_function", plant_job_and_function },
		{ "own_threads", plant_own_threads },
		{ "quota", plant_quota },
		{ "function", plant_function },
		{ "more_load", plant_more_load },
		{ "less_load", plant_less_load },
		{ "drift", plant_drift },
		{ "cache", plant_cache },
		{ "gap", plant_burst_around_gap },
		{ "kill", plant_kill },
		{ "crash", plant_crash },
		{ "restarts", plant_restarts },
	};

	for (size_t kind = 0; kind < LENGTH(kinds); kind++) {
		int right = 0;

		for (int i = 0; i < EACH_KIND; i++)
			right += is_found(kinds[kind].name, kinds[kind].plant,
					  i % 2 ? "/app.slice/svc-0.service" : NULL);
		printf("%s %d %d\n", kinds[kind].name, right, EACH_KIND);
	}
}

static void score_steady(void)
{
	int right = 0;

	for (int i = 0; i < STEADY; i++) {
		struct scenario scenario = steady_scenario();
		AUTO(findings_free) struct findings *findings = scenario_findings(&scenario, NULL);

		right += !findings->all.count;
		if (findings->all.count)
			show("steady", &scenario, findings);
	}
	printf("steady %d %d\n", right, STEADY);
}

/* One history has this many incidents, each of another kind, and a part of its time to itself. */
#define INCIDENTS 3

struct chain_scores {
	int asked, wrong_culprits, right_sizes, found;
};

/* The end of an outline, which has the culprit or the address. */
static const char *blamed_in(const char *outline)
{
	return strstr(outline, " by ") ?: strstr(outline, " at ") ?: "";
}

static bool is_chain_found(const struct findings *findings, const struct graph_truth *truth,
			   struct chain_scores *scores)
{
	const struct finding *finding = finding_during(findings, truth->span);
	AUTO_FREE char *outline = finding_outline(
		findings, finding ? (size_t)(finding - findings->all.items) : SIZE_MAX);
	bool right = finding && streq(outline, truth->outline) &&
		     (!truth->function || streq(finding->function.name ?: "", truth->function));
	bool right_size = finding && fabs(finding->size / truth->seconds - 1) <= 0.25;

	scores->asked++;
	scores->found += finding != NULL;
	scores->right_sizes += right_size;
	scores->wrong_culprits +=
		*blamed_in(outline) && !streq(blamed_in(outline), blamed_in(truth->outline));
	if (!right || !right_size)
		fprintf(stderr, "%s in %s, %.0f s, was told as %s, %.0f s: %s\n", truth->outline,
			truth->function ?: "any function", truth->seconds, outline,
			finding ? finding->size : 0, finding ? finding->wording.sentence : "");
	return right;
}

static void score_chains(void)
{
	struct chain_scores scores = {};
	AUTO_FREE int *right = NULL;
	int n_faults = 0;

	while (graph_faults[n_faults].name)
		n_faults++;
	right = xcalloc(n_faults, sizeof(*right));
	for (int i = 0; i < n_faults * EACH_KIND / INCIDENTS; i++) {
		struct scenario graph = random_graph(&random_state);
		AUTO(findings_free) struct findings *findings = NULL;
		struct graph_truth truths[INCIDENTS];
		int faults[INCIDENTS];

		for (int k = 0; k < INCIDENTS; k++) {
			faults[k] = (i + k * (1 + i / n_faults % 5)) % n_faults;
			truths[k] = graph_plant(&graph, &graph_faults[faults[k]], 130 + 150 * k,
						&random_state);
		}
		findings = scenario_findings(&graph, FRONT_SERVICE);
		for (int k = 0; k < INCIDENTS; k++)
			right[faults[k]] += is_chain_found(findings, &truths[k], &scores);
	}
	for (int i = 0; i < n_faults; i++)
		printf("chain:_%s %d %d\n", graph_faults[i].name, right[i], EACH_KIND);
	printf("wrong_culprit %d %d\n", scores.wrong_culprits, scores.asked);
	printf("right_size %d %d\n", scores.right_sizes, scores.found);
}

static void score_steady_graphs(void)
{
	int harmed = 0;

	for (int i = 0; i < STEADY; i++) {
		struct scenario graph = random_graph(&random_state);
		AUTO(findings_free)
		struct findings *findings = scenario_findings(&graph, i % 2 ? FRONT_SERVICE : NULL);

		FOR_EACH(finding, findings->all) {
			if (finding_tells_of_harm(finding)) {
				fprintf(stderr, "steady graph: %s\n", finding->wording.sentence);
				harmed++;
				break;
			}
		}
	}
	printf("false_harm %d %d\n", harmed, STEADY);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return EXIT_FAILURE;
	random_state = strtoull(argv[1], NULL, 10);
	score_causes();
	score_steady();
	score_chains();
	score_steady_graphs();
	return 0;
}
