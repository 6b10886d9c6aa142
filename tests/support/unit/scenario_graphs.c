#include "scenario_graphs.h"

#include <math.h>
#include <stdio.h>

#include "json_tree.h"
#include "output/findings/json_findings.h"

#define A_JOB "job"

const struct graph_fault graph_faults[] = {
	{ "job", INCIDENT_JOB, false, "delayed cpu", A_JOB, HOT_FUNCTION },
	{ "quota", INCIDENT_QUOTA, false, "throttled cpu", "app.slice" },
	{ "function", INCIDENT_FUNCTION, false, "more_cpu", NULL, NEW_FUNCTION },
	{ "sleep", INCIDENT_SLEEP, false, "slow_replies", NULL, SLEEP_FUNCTION },
	{ "lock", INCIDENT_LOCK, false, "blocked lock", A_JOB, HOT_FUNCTION },
	{ "disk", INCIDENT_DISK, false, "blocked disk", A_JOB },
	{ "io.max", INCIDENT_IO_MAX, false, "blocked disk", "app.slice" },
	{ "memory.high", INCIDENT_MEMORY_HIGH, false, "blocked memory" },
	{ "growth", INCIDENT_GROWTH, false, "blocked memory", A_JOB, GROWING_FUNCTION },
	{ "remote", INCIDENT_REMOTE, false, "blocked peer" },
	{ "frozen", INCIDENT_STOPPED, true, "blocked stopped" },
	{ "stall_on_a_lock", INCIDENT_LOCK, true, "blocked lock", A_JOB, HOT_FUNCTION },
	{},
};

static int whole_between(uint64_t *random, int low, int high)
{
	return (int)random_between(random, low, high + 1);
}

static double spread_between(uint64_t *random, double low, double high)
{
	return exp(random_between(random, log(low), log(high)));
}

static struct service random_service(uint64_t *random, double requests)
{
	static const double memories[] = { 0, 0.5, 0.9, 0.97 };
	struct service service = { .requests = requests };

	service.cpus = spread_between(random, 0.05, 0.6);
	service.waiting = random_between(random, 0.005, 0.05);
	service.noise = random_between(random, 0.02, 0.15);
	service.memory = memories[whole_between(random, 0, LENGTH(memories) - 1)];
	service.spikes = whole_between(random, 0, 1) ? 0.01 : 0;
	service.swing = random_between(random, 0.2, 0.6);
	service.swing_period = whole_between(random, 40, 400);
	return service;
}

/* Most calls block, and the latest service makes most of them, so that chains are long. */
static void add_caller(struct scenario *graph, int callee, uint64_t *random)
{
	int caller =
		whole_between(random, 0, 2) ? callee - 1 : whole_between(random, 0, callee - 1);
	int how = whole_between(random, 0, 4);
	struct call *call;

	if (graph->services[caller].calls[MOST_CALLS - 1].to)
		caller = callee - 1;
	for (call = graph->services[caller].calls; call->to;)
		call++;
	*call = (struct call){ callee, how > CALL_UNIX ? CALL_BLOCKING : how };
}

/* Returns -1 for the first service. */
static int caller_of(const struct scenario *graph, int callee)
{
	for (int n = 0; n < callee; n++)
		for (int i = 0; i < MOST_CALLS; i++)
			if (graph->services[n].calls[i].to == callee)
				return n;
	return -1;
}

static double requests_of(const struct scenario *graph, int number)
{
	double requests = 0;

	for (; number >= 0; number = caller_of(graph, number))
		requests += graph->services[number].requests;
	return requests;
}

struct scenario random_graph(uint64_t *random)
{
	struct scenario graph = { GRAPH_SECONDS,
				  .seed = (uint64_t)random_between(random, 0, 1e18) };
	double requests = spread_between(random, 20, 500);

	for (int n = 0, count = whole_between(random, 2, 7); n < count; n++) {
		struct service *service = &graph.services[n];

		*service = random_service(random, !n				? requests
						  : whole_between(random, 0, 3) ? 0
										: requests / 4);
		/* So the first service has a steady share of the requests of each other. */
		service->swing = graph.services->swing;
		service->swing_period = graph.services->swing_period;
		if (n)
			add_caller(&graph, n, random);
		service->reply_time =
			service->cpus / requests_of(&graph, n) * random_between(random, 1, 1.5);
	}
	if (whole_between(random, 0, 1))
		graph.services->queueing = random_between(random, 0, 1);
	return graph;
}

static void add_via(struct buffer *out, const struct scenario *graph, int last)
{
	int chain[MOST_SERVICES], count = 0;

	for (; last > 0; last = caller_of(graph, last))
		chain[count++] = last;
	buffer_puts(out, count ? " via" : "");
	while (count)
		buffer_printf(out, " svc-%d", chain[--count]);
}

static void add_outline(struct buffer *out, const struct scenario *graph,
			const struct graph_fault *fault, const struct incident *incident)
{
	int at = incident->service;
	bool remote = fault->kind == INCIDENT_REMOTE;

	buffer_puts(out, at ? "blocked peer" : fault->own_outline);
	add_via(out, graph, fault->culprit || remote ? at : caller_of(graph, at));
	if (remote)
		buffer_puts(out, " at " REMOTE_PEER);
	else if (fault->culprit && streq(fault->culprit, A_JOB))
		buffer_printf(out, " by job-%d", incident->job);
	else if (fault->culprit)
		buffer_printf(out, " by %s", fault->culprit);
	else if (at || fault->kind == INCIDENT_MEMORY_HIGH)
		buffer_printf(out, " by svc-%d", at);
}

struct graph_truth graph_plant(struct scenario *graph, const struct graph_fault *fault, int from,
			       uint64_t *random)
{
	struct incident *incident = graph->incidents;
	struct graph_truth truth = { .function = fault->function };
	AUTO_BUFFER struct buffer outline = {};
	double busy = 0, size;
	int count = 0;

	while (incident->size)
		incident++;
	for (; count < MOST_SERVICES && graph->services[count].cpus; count++)
		busy += graph->services[count].reply_time * graph->services->requests;
	*incident = (struct incident){ fault->kind, whole_between(random, 0, count - 1),
				       .stall = fault->stall };
	incident->job = (int)(incident - graph->incidents);
	incident->from = from + whole_between(random, 0, 30);
	incident->to = incident->from + whole_between(random, 15, 60);
	size = busy * spread_between(random, 3, 10);
	incident->size = size * requests_of(graph, incident->service) / graph->services->requests;
	add_outline(&outline, graph, fault, incident);
	snprintf(truth.outline, sizeof(truth.outline), "%s", buffer_text(&outline));
	truth.span = scenario_span(incident->from, incident->to);
	truth.seconds = size * (incident->to - incident->from) * (1 + graph->services->queueing);
	return truth;
}

static void add_word(struct buffer *out, const char *before, const char *text)
{
	const char *name = strrchr(text, '/') ? strrchr(text, '/') + 1 : text;
	const char *end = strstr(name, ".service") ?: name + strlen(name);

	if (*name)
		buffer_printf(out, "%s%.*s", before, (int)(end - name), name);
}

char *finding_outline(const struct findings *findings, size_t index)
{
	AUTO_BUFFER struct buffer json = {}, out = {};
	AUTO_FREE struct json *document = NULL;

	json_write_findings(findings, &json);
	if (json_parse_whole(json.data, json.size, &document) != JSON_WHOLE)
		return xstrdup("no JSON");
	JSON_FOR_EACH(finding, json_member(document, "findings")) {
		const struct json *via = json_member(finding, "via");

		if (index--)
			continue;
		add_word(&out, "", json_get_string(finding, "kind"));
		add_word(&out, " ", json_get_string(finding, "reason"));
		JSON_FOR_EACH(each, via)
			add_word(&out, each == via + 1 ? " via " : " ", each->text);
		add_word(&out, " by ", json_get_string(finding, "culprit"));
		add_word(&out, " at ", json_get_string(finding, "address"));
		return xstrdup(buffer_text(&out));
	}
	return xstrdup("nothing");
}

const struct finding *finding_during(const struct findings *findings, struct span span)
{
	FOR_EACH(finding, findings->all)
		if (spans_overlap(finding->span, span) &&
		    2 * (MIN(finding->span.to_ns, span.to_ns) -
			 MAX(finding->span.from_ns, span.from_ns)) >=
			    span.to_ns - span.from_ns)
			return finding;
	return NULL;
}

bool finding_tells_of_harm(const struct finding *finding)
{
	return finding_is_loss(finding) ||
	       (finding->kind != &more_cpu_kind && finding->kind != &less_cpu_kind);
}
