/* Made-up histories of a few services, in which incidents can be planted. Times are seconds after
 * DAWN. It needs no test library, since system tests and benchmarks use it too. */
#pragma once

#include "analysis/explain/kinds/kind.h"
#include "counts/marks.h"
#include "plain_past.h"

#define MOST_SERVICES 8
#define MOST_JOBS 4
#define MOST_INCIDENTS 16
#define MOST_CALLS 3
#define MOST_EVENTS 8
#define HOT_FUNCTION "lzma_code"
#define NEW_FUNCTION "validate_email"
#define BLOCKED_FUNCTION "fetch_cart"
#define IDLE_FUNCTION "secure_read"
#define SLEEP_FUNCTION "ProcSleep"
#define GROWING_FUNCTION "load_table"
#define BUSY_DISK "vda"
#define MEMORY_LIMIT (UINT64_C(256) << 20)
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

/* Each request of a service makes each of its calls once. */
struct call {
	int to; /* a later service, whose address is 127.0.0.1 with the port 8000 + N */
	enum {
		CALL_BLOCKING,	 /* a thread blocks on TCP */
		CALL_EVENT_LOOP, /* only the peer's reply time shows it */
		CALL_UNIX,	 /* only blocked time shows it, and it counts as no reply */
	} how;
	const char *function; /* in which it blocks, if not BLOCKED_FUNCTION */
	int from, until;      /* 0 if it is made at that end */
};

struct service {
	double cpus, waiting; /* the second is a part of the first */
	double noise, memory; /* its relative size, and how much of it lasts to the next second */
	double spikes;	      /* the chance of a second with several times the waiting */
	int born, dies;	      /* 0 if it is there at that end */
	struct identity identity;
	/* A service that gets requests, from outside or by calls, gives replies. Its CPU time
	 * follows their number, and its idle threads sleep in IDLE_FUNCTION. */
	double requests;   /* from outside the host, in each second */
	double reply_time; /* its own part of a reply in seconds, without waiting and calls */
	double swing;	   /* the part by which `requests` rises and falls, as a sine */
	int swing_period;
	/* For each second by which it is busier than usual, requests wait this long in its queue.
	 * That shows in its reply time alone. */
	double queueing;
	bool worker; /* its `requests` are tasks of its own, which get no reply */
	bool remote; /* it is REMOTE_PEER and no cgroup; it has no CPUs, and so comes last */
	struct call calls[MOST_CALLS];
};

/* The time that an incident costs a service adds to its replies, and so to those of its callers,
 * each of which has its share of the requests.
 *
 * In the first three, the service waits for `size`, and its CPU time falls by half of that. */
enum incident_kind {
	INCIDENT_JOB,	   /* a cgroup that lives only then holds the service's CPU */
	INCIDENT_OWN,	   /* its own threads do */
	INCIDENT_QUOTA,	   /* that of its slice, of half a CPU */
	INCIDENT_FUNCTION, /* a new one takes more CPU time */
	INCIDENT_LOAD,	   /* all take more, or less */
	INCIDENT_DRIFT,	   /* as a new function, which grows steadily up to `size` */
	INCIDENT_CACHE,	   /* IPC falls by a part while a job runs */
	INCIDENT_SURGE,	   /* `requests` rises by the part `size` */
	INCIDENT_SLEEP, /* threads sleep for `size` in SLEEP_FUNCTION, and not in IDLE_FUNCTION */
	INCIDENT_SLOW,	/* replies take `size` longer in all, and nothing shows why */
	/* In the rest, the service is blocked for `size` in BLOCKED_FUNCTION, and its CPU time
	 * stays as it is. */
	INCIDENT_LOCK,	     /* on a lock that a job holds */
	INCIDENT_DISK,	     /* on BUSY_DISK, which a job fills */
	INCIDENT_IO_MAX,     /* by the limit of its slice */
	INCIDENT_PEER,	     /* on a job at LOCAL_PEER, which gives PEER_REPLIES replies a second */
	INCIDENT_REMOTE,     /* likewise on REMOTE_PEER, which is no cgroup */
	INCIDENT_STOPPED,    /* by the freezer */
	INCIDENT_MEMORY_MAX, /* by its own limit of MEMORY_LIMIT, as it grows in GROWING_FUNCTION */
	INCIDENT_MEMORY_HIGH, /* likewise */
	INCIDENT_GROWTH,      /* for the host's memory, as a job grows in GROWING_FUNCTION */
	INCIDENT_CIRCLE, /* on the service with the number `job`, which is one of its callers */
};

struct incident {
	enum incident_kind kind;
	int service, from, to;
	double size; /* in CPUs */
	int period;  /* 0 for once */
	int job;
	const char *function; /* in place of NEW_FUNCTION, SLEEP_FUNCTION or BLOCKED_FUNCTION */
	/* The service and its callers give no replies and use next to no CPU time, while `size`
	 * requests are open. */
	bool stall;
};

/* Something that leaves a mark on a service. */
struct scenario_event {
	int at, service;
	/* It needs no times, count or paths. A limit is the service's own. The pid and the process
	 * are by default those of its stacks, except in a change of a limit. */
	struct mark mark;
	int period, until; /* for one that repeats */
};

/* One with requests or events also has the stacks of waits and sleep, and the host's disks
 * and memory. */
struct scenario {
	int length;
	int gap_from, gap_to;
	int upgraded; /* before this time, blocked time and replies are not measured */
	bool no_stacks, no_marks;
	/* Incidents have their very size, a job uses one CPU with 80% of it in HOT_FUNCTION, and a
	 * CPU gives just 210 samples a second. Otherwise all those vary, and the rate is 19 Hz. */
	bool exact;
	uint64_t seed;
	const char *host;
	struct service services[MOST_SERVICES]; /* while they have CPUs */
	struct identity jobs[MOST_JOBS];
	struct incident incidents[MOST_INCIDENTS]; /* while they have a size */
	struct scenario_event events[MOST_EVENTS]; /* while they have a time */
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
