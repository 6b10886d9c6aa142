/* Made-up histories of a few services, in which incidents can be planted. Times are seconds after
 * DAWN. It needs no test library, since system tests and benchmarks use it too. */
#pragma once

#include "analysis/explain/kinds/kind.h"
#include "plain_past.h"

#define MOST_SERVICES 8
#define MOST_JOBS 4
#define MOST_INCIDENTS 16
#define HOT_FUNCTION "lzma_code"
#define NEW_FUNCTION "validate_email"
#define BLOCKED_FUNCTION "fetch_cart"
#define LOCAL_PEER "127.0.0.1:5432"
#define REMOTE_PEER "[2001:db8::7]:443"
#define PEER_REPLIES 10

/* All of this is optional. Services are otherwise /app.slice/svc-N.service, with the pid 100 + N,
 * and jobs /batch.slice/job-N.service, with the pid 108 + N. */
struct identity {
	const char *path;
	const char *labels[LABEL_COUNT];
	const char *script; /* the source file of its functions */
	int processes;	    /* which share its time evenly; their pids are 100 apart */
};

struct service {
	double cpus, waiting; /* the second is a part of the first */
	double noise, memory; /* its relative size, and how much of it lasts to the next second */
	double spikes;	      /* the chance of a second with several times the waiting */
	int born, dies;	      /* 0 if it is there at that end */
	struct identity identity;
};

/* In the first three, the service waits for `size`, and its CPU time falls by half of that. */
enum incident_kind {
	INCIDENT_JOB,	   /* a cgroup that lives only then holds the service's CPU */
	INCIDENT_OWN,	   /* its own threads do */
	INCIDENT_QUOTA,	   /* that of its slice, of half a CPU */
	INCIDENT_FUNCTION, /* a new one takes more CPU time */
	INCIDENT_LOAD,	   /* all take more, or less */
	INCIDENT_DRIFT,	   /* as a new function, which grows steadily up to `size` */
	INCIDENT_CACHE,	   /* IPC falls by a part while a job runs */
	/* In the rest, the service is blocked for `size` in BLOCKED_FUNCTION, and its CPU time
	 * stays as it is. */
	INCIDENT_LOCK,	  /* on a lock that a job holds */
	INCIDENT_DISK,	  /* on a disk that a job fills */
	INCIDENT_IO_MAX,  /* by the limit of its slice */
	INCIDENT_PEER,	  /* on a job at LOCAL_PEER, which gives PEER_REPLIES replies a second */
	INCIDENT_REMOTE,  /* likewise on REMOTE_PEER, which is no cgroup */
	INCIDENT_STOPPED, /* by the freezer */
};

struct incident {
	enum incident_kind kind;
	int service, from, to;
	double size; /* in CPUs */
	int period;  /* 0 for once */
	int job;
};

struct scenario {
	int length;
	int gap_from, gap_to;
	bool no_stacks;
	/* Incidents have their very size, a job uses one CPU with 80% of it in HOT_FUNCTION, and a
	 * CPU gives just 210 samples a second. Otherwise all those vary, and the rate is 19 Hz. */
	bool exact;
	uint64_t seed;
	const char *host;
	struct service services[MOST_SERVICES]; /* while they have CPUs */
	struct identity jobs[MOST_JOBS];
	struct incident incidents[MOST_INCIDENTS]; /* while they have a size */
};

/* The same sequence on every host, for the same first `state`. */
double random_between(uint64_t *state, double low, double high);

/* In memory, with stacks in steps of 10 s. */
struct past *scenario_past(const struct scenario *scenario);
/* Second by second, as a daemon records. It returns once all is stored. */
void scenario_record(const struct scenario *scenario, struct history *history);

/* `cgroup` and `against` may be NULL. */
struct findings *scenario_findings(const struct scenario *scenario, const char *cgroup);
struct findings *past_findings(struct past *past, const char *cgroup, struct span window,
			       const struct span *against);

static inline struct span scenario_span(int from, int to)
{
	return (struct span){ DAWN + from * SECOND, DAWN + to * SECOND };
}
