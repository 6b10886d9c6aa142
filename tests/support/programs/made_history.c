/* made_history DIRECTORY WORD...: records an exact scenario of tests/support/unit/scenario.h. A
 * word is FIELD=VALUE, of the scenario or of the last "service", "job" or "incident" before it. */
#include "scenario.h"

/* With "deployed", the first service starts a new program at that time. */
static struct scenario scenario = { .exact = true, .events = { { .mark = { MARK_NEW_PROGRAM } } } };
static struct service *service;
static struct identity *identity;
static struct incident *incident;

static const char *const kind_names[] = {
	[INCIDENT_JOB] = "job",		  [INCIDENT_OWN] = "own",     [INCIDENT_QUOTA] = "quota",
	[INCIDENT_FUNCTION] = "function", [INCIDENT_LOAD] = "load",   [INCIDENT_DRIFT] = "drift",
	[INCIDENT_CACHE] = "cache",	  [INCIDENT_LOCK] = "lock",   [INCIDENT_DISK] = "disk",
	[INCIDENT_IO_MAX] = "io.max",	  [INCIDENT_PEER] = "peer",   [INCIDENT_REMOTE] = "remote",
	[INCIDENT_STOPPED] = "stopped",	  [INCIDENT_SLEEP] = "sleep", [INCIDENT_GROWTH] = "growth",
};

static bool begin(const char *part)
{
	static int services, jobs, incidents;

	if (streq(part, "service") && services < MOST_SERVICES) {
		service = &scenario.services[services++];
		identity = &service->identity;
	} else if (streq(part, "job") && jobs < MOST_JOBS) {
		identity = &scenario.jobs[jobs++];
	} else if (streq(part, "incident") && incidents < MOST_INCIDENTS - 1) {
		incident = &scenario.incidents[incidents++];
	} else {
		return false;
	}
	return true;
}

static bool set_name(const char *field, const char *value)
{
	for (int label = 0; identity && label < LABEL_COUNT; label++) {
		if (streq(field, label_names[label])) {
			identity->labels[label] = value;
			return true;
		}
	}
	for (size_t kind = 0; incident && kind < LENGTH(kind_names); kind++) {
		if (streq(field, "kind") && kind_names[kind] && streq(value, kind_names[kind])) {
			incident->kind = kind;
			return true;
		}
	}
	return false;
}

#define TAKES(part, name, member, value) \
	((part) && streq(field, name) && ((part)->member = (value), true))

static bool set(const char *field, const char *text)
{
	struct scenario *whole = &scenario;
	double real = strtod(text, NULL);
	int number = (int)strtol(text, NULL, 10);

	return TAKES(whole, "host", host, text) || TAKES(whole, "length", length, number) ||
	       TAKES(whole, "deployed", events[0].at, number) ||
	       TAKES(whole, "gap_from", gap_from, number) ||
	       TAKES(whole, "gap_to", gap_to, number) || TAKES(service, "cpus", cpus, real) ||
	       TAKES(service, "waiting", waiting, real) ||
	       TAKES(service, "requests", requests, real) ||
	       TAKES(service, "reply_time", reply_time, real) ||
	       TAKES(identity, "path", path, text) || TAKES(identity, "script", script, text) ||
	       TAKES(identity, "processes", processes, number) ||
	       TAKES(incident, "service", service, number) || TAKES(incident, "job", job, number) ||
	       TAKES(incident, "since", from, number) || TAKES(incident, "until", to, number) ||
	       TAKES(incident, "size", size, real) || set_name(field, text);
}

int main(int argc, char **argv)
{
	const struct history_options options = { { argv[1], 1 << 30, DAY }, 16 << 20 };
	AUTO_HISTORY *history = NULL;
	struct error error;

	if (argc < 2)
		return 2;
	for (int i = 2; i < argc; i++) {
		char *value = argv[i];
		const char *field = strsep(&value, "=");

		if (!(value ? set(field, value) : begin(field))) {
			log_line("cannot take '%s'", field);
			return 2;
		}
	}
	if (history_new(&options, &history, &error) < 0) {
		log_line("%s", error.text);
		return 1;
	}
	scenario_record(&scenario, history);
	return 0;
}
