/* Random graphs of services that call each other, and the right answer for a fault in one. */
#pragma once

#include "scenario.h"

#define FRONT_SERVICE "/app.slice/svc-0.service"
#define GRAPH_SECONDS 600

struct graph_fault {
	const char *name;
	enum incident_kind kind;
	bool stall;
	const char *own_outline; /* the kind and reason of the finding of the service that has it */
	const char *culprit;	 /* NULL for that service; each incident has its own "job" */
	const char *function;	 /* NULL where the answer may have any */
};

/* It ends with one that has no name. */
extern const struct graph_fault graph_faults[];

/* What the first service's finding must say. */
struct graph_truth {
	char outline[256];
	const char *function;
	struct span span;
	double seconds; /* that its clients lost, but for the noise of the incident's size */
};

/* Two to seven services, each of which the first one reaches in one way. Their load swings by up to
 * 60%, and they have noise of up to 15% in waves, and spikes. */
struct scenario random_graph(uint64_t *random);
/* Adds an incident of 15 to 60 s at a random service. It begins within 30 s after `from`, and makes
 * the first service's replies take at least three times as long. */
struct graph_truth graph_plant(struct scenario *graph, const struct graph_fault *fault, int from,
			       uint64_t *random);

/* What a finding's JSON says of its chain, with short names, as in "blocked peer via svc-1 svc-2 by
 * job-0" or "blocked peer at [2001:db8::7]:443". The caller frees it. */
char *finding_outline(const struct findings *findings, size_t index);
/* The largest finding that overlaps half of `span`, or NULL. */
const struct finding *finding_during(const struct findings *findings, struct span span);
/* Whether it says that time was lost, and not just that more or less CPU time was used. */
bool finding_tells_of_harm(const struct finding *finding);
