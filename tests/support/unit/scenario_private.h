/* What the files that generate a scenario share. A cgroup's number is that of its service, or
 * MOST_SERVICES more than that of its job. */
#pragma once

#include "scenario.h"

#define MOST_CGROUPS (MOST_SERVICES + MOST_JOBS)
#define MOST_PLACES 32

/* The seconds that a cgroup has spent on a CPU: in its usual functions, in a new or hot one,
 * and in those that are places. */
struct spending {
	double usual, special, named;
};

/* Any other function that a cgroup's stacks show. */
struct place {
	enum origin origin;
	const char *function;
	double value; /* in seconds, or bytes of growth */
};

/* One service's requests in the current second. */
struct traffic {
	double usual, swung, offered; /* their number: on average, but for a surge, and in fact */
	double served;
	bool stalled;
	double waited, lost; /* the seconds of its usual waiting, and of its own incidents */
	double time, delay;  /* of one reply but for incidents, and what those add to all replies */
};

struct generator {
	const struct scenario *scenario;
	uint64_t random;
	struct schema schema;
	struct step *step;
	int second;
	double waves[MOST_SERVICES][4];
	uint32_t ids[MOST_CGROUPS];
	struct traffic traffic[MOST_SERVICES];
	/* These two are since the last samples. */
	struct spending spent[MOST_CGROUPS];
	struct place places[MOST_CGROUPS][MOST_PLACES];
};

/* scenario_generator.c */
struct generator generator_make(const struct scenario *scenario);
bool scenario_is_full(const struct scenario *scenario);
bool incident_is_on(const struct incident *incident, int second);
double generator_wave(struct generator *generator, int number, int which);
uint64_t generator_count(struct generator *generator, double mean);
const struct identity *generator_identity(const struct generator *generator, int number);
char *generator_path(const struct generator *generator, int number);
uint32_t generator_id(struct generator *generator, int number);
void generator_charge(struct generator *generator, int number, int column, double amount);
void generator_add_place(struct generator *generator, int number, struct place place);
/* `function` is NULL for time that has no stacks. */
void generator_lose(struct generator *generator, int number, uint32_t key, double seconds,
		    const char *function);

/* scenario_traffic.c: the first comes before the services run, and the second after. */
void traffic_offer(struct generator *generator);
void traffic_reply(struct generator *generator);
/* Counts replies that `caller` got. `callee` is -1 for a peer that is no cgroup. */
void traffic_add_peer(struct generator *generator, int caller, int callee, const char *address,
		      struct peer_figures figures);
void traffic_call_back(struct generator *generator, int caller, int callee, double seconds);

/* scenario_counts.c: makes the generator's step that of its second. */
void generate_counts(struct generator *generator);

/* scenario_stacks.c */
struct sampling scenario_sampling(const struct scenario *scenario);
/* Of all that was spent since the last call. They get the time `second`. */
void generate_samples(struct generator *generator, struct samples *samples, int second);
