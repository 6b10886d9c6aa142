#include "cli/options.h"

#include "base/clock.h"
#include "base/parse.h"
#include "base/wall_time.h"
#include "cli/commands.h"
#include "daemon/query.h"
#include "host/cpus.h"
#include "model/views.h"

#define DEFAULT_EVENTS "cycles,instructions,cache-misses,page-faults"
#define ALL_COMMANDS (~0)
#define MEASURING (COMMAND_DAEMON | COMMAND_DUMP | COMMAND_TOP)
#define SAMPLING (COMMAND_DAEMON | COMMAND_PROFILE)
#define READING                                                                            \
	(COMMAND_DUMP | COMMAND_TOP | COMMAND_BLAME | COMMAND_PROFILE | COMMAND_TIMELINE | \
	 COMMAND_EXPORT)
#define DEFAULT_SAMPLE_HZ 19
#define BRIEF_SAMPLE_HZ 99
#define MAX_SAMPLE_HZ 10000
#define SMALLEST_BUDGET (256 << 10)
/* "Fri Dec 25 21:00:18 UTC 2026" */
#define MOST_TIME_WORDS 6
/* In "--last 5 d", that is more likely a cgroup. */
#define SHORTEST_UNIT_WORD 3

enum {
	OPTION_SOCKET = 256,
	OPTION_LISTEN,
	OPTION_RETAIN,
	OPTION_METRICS_DEPTH,
	OPTION_METRICS_EXCLUDE,
	OPTION_DUMP,
	OPTION_FORMAT,
	OPTION_DEPTH,
	OPTION_SORT,
	OPTION_DURATION,
	OPTION_LAST,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_STEP,
	OPTION_HISTORY,
	OPTION_HISTORY_SIZE,
	OPTION_HISTORY_KEEP,
	OPTION_OFF_CPU,
	OPTION_LINES,
	OPTION_INTERPRETER,
	OPTION_SAMPLE_HZ,
	OPTION_SAMPLE_CPUS,
	OPTION_SAMPLE_EVENT,
	OPTION_SAMPLE_PERIOD,
	OPTION_FORCE_SAMPLING,
	OPTION_PROFILE_MEMORY,
	OPTION_NO_WAITS,
	OPTION_CPUS,
};

static const struct option_spec {
	int id;
	const char *name, *argument;
	int commands;
	const char *help;
} specs[] = {
	{ OPTION_DUMP, "dump", NULL, COMMAND_DUMP },
	{ 'G', "cgroup", "CGROUP", READING, "only this cgroup and its descendants" },
	{ OPTION_FORMAT, "format", "FORMAT", COMMAND_DUMP,
	  "table (default), json, csv or prometheus" },
	{ OPTION_DEPTH, "depth", "N", COMMAND_DUMP, "only N levels below the top" },
	{ OPTION_SORT, "sort", "COLUMN", COMMAND_DUMP,
	  "sort the tree by this column (default: cpu)" },
	{ OPTION_DURATION, "duration", "DURATION", COMMAND_DUMP | COMMAND_PROFILE | COMMAND_BLAME,
	  "what comes next alone, such as 10s" },
	{ OPTION_LAST, "last", "DURATION", COMMAND_PROFILE, "the past, up to now (default: 1m)" },
	{ OPTION_LAST, "last", "DURATION", COMMAND_TIMELINE, "the past, up to now (default: 1h)" },
	{ OPTION_LAST, "last", "DURATION", READING & ~(COMMAND_PROFILE | COMMAND_TIMELINE),
	  "the past, up to now, such as 5m or 2d" },
	{ OPTION_SINCE, "since", "TIME", READING, "from 03:10, 'yesterday 22:00', -5m, ..." },
	{ OPTION_UNTIL, "until", "TIME", READING, "up to then (default: now)" },
	{ OPTION_SINCE, "from", "TIME", READING },
	{ OPTION_UNTIL, "to", "TIME", READING },
	{ OPTION_STEP, "step", "DURATION", COMMAND_TIMELINE, "of a row (default: for 60 rows)" },
	{ OPTION_FORMAT, "format", "FORMAT", COMMAND_TIMELINE, "table (default), json or csv" },
	{ 'o', "output", "FILE", COMMAND_EXPORT, "write there" },
	{ OPTION_HISTORY, "history", "PATH", READING, "read this directory or export; no daemon" },
	{ OPTION_HISTORY, "history", "DIR", COMMAND_DAEMON,
	  "keep the history there, not only in memory" },
	{ OPTION_HISTORY_SIZE, "history-size", "SIZE", COMMAND_DAEMON,
	  "the most that it holds (default: 1G)" },
	{ OPTION_HISTORY_KEEP, "history-keep", "DURATION", COMMAND_DAEMON,
	  "the oldest that it holds (default: 30d)" },
	{ OPTION_OFF_CPU, "off-cpu", NULL, COMMAND_PROFILE,
	  "where tasks block in --duration (or 10s)" },
	{ OPTION_LINES, "lines", NULL, COMMAND_PROFILE, "tell source lines apart" },
	{ OPTION_INTERPRETER, "interpreter", NULL, COMMAND_PROFILE,
	  "show an interpreter's own frames too" },
	{ OPTION_FORMAT, "format", "FORMAT", COMMAND_PROFILE,
	  "html, pprof, folded or text (default: by -o)" },
	{ 'o', "output", "FILE", COMMAND_PROFILE, "write there: .html, .pb.gz or .folded" },
	{ 'e', "events", "LIST", MEASURING | COMMAND_CHECK,
	  "events to count, as for perf; repeatable" },
	{ OPTION_LISTEN, "listen", "[HOST]:PORT", COMMAND_DAEMON,
	  "also serve on TCP; no HOST means loopback" },
	{ OPTION_RETAIN, "retain", "DURATION", COMMAND_DAEMON,
	  "keep removed cgroups listed (default: 5m)" },
	{ OPTION_CPUS, "cpus", "LIST", COMMAND_DAEMON | COMMAND_CHECK,
	  "count, sample and run on these CPUs alone" },
	{ OPTION_SAMPLE_HZ, "sample-hz", "N", SAMPLING,
	  "per second and CPU; 0: none (default: 19)" },
	{ OPTION_SAMPLE_CPUS, "sample-cpus", "LIST", SAMPLING, "sample only these CPUs" },
	{ OPTION_SAMPLE_EVENT, "sample-event", "EVENT", SAMPLING,
	  "sample on this event (default: cpu-clock)" },
	{ OPTION_SAMPLE_PERIOD, "sample-period", "N", SAMPLING, "sample every N events instead" },
	{ OPTION_FORCE_SAMPLING, "force-sampling", NULL, SAMPLING | COMMAND_CHECK,
	  "even on a kernel that it can deadlock" },
	{ OPTION_PROFILE_MEMORY, "profile-memory", "SIZE", COMMAND_DAEMON,
	  "for recent samples (default: 64M)" },
	{ OPTION_NO_WAITS, "no-waits", NULL, COMMAND_DAEMON, "no run-queue accounting" },
	{ OPTION_METRICS_DEPTH, "metrics-depth", "N", COMMAND_DAEMON,
	  "no series for cgroups below level N" },
	{ OPTION_METRICS_EXCLUDE, "metrics-exclude", "GLOB", COMMAND_DAEMON,
	  "no series for these cgroups; repeatable" },
	{ OPTION_SOCKET, "socket", "PATH", ALL_COMMANDS, "default: " DEFAULT_SOCKET },
	{ 'h', "help", NULL, ALL_COMMANDS, "show this help" },
	{ 'V', "version", NULL, ALL_COMMANDS, "show the version" },
};

static void print_help(enum command command)
{
	puts("Usage:");
	for (const struct command_spec *spec = commands; spec->name; spec++) {
		AUTO_FREE char *synopsis = xprintf("cgprofd %s%s%s", spec->name,
						   *spec->name ? " " : "", spec->arguments);

		if (command == COMMAND_DAEMON || spec->command == command)
			printf("  %-36s %s\n", synopsis, spec->help);
	}
	puts(command == COMMAND_DAEMON
		     ? "\nEach command has a --help of its own. The daemon's options:"
		     : "\nOptions:");
	for (const struct option_spec *spec = specs; spec < specs + LENGTH(specs); spec++) {
		AUTO_FREE char *form = xprintf("--%s %s", spec->name, spec->argument ?: "");

		if (!spec->help || !(spec->commands & command))
			continue;
		if (spec->id < OPTION_SOCKET)
			printf("  -%c, %-27s %s\n", spec->id, form, spec->help);
		else
			printf("      %-27s %s\n", form, spec->help);
	}
}

static int parse_window(const char *text, uint64_t *ns, struct error *error)
{
	int r = parse_duration(text, ns, error);

	return r == 0 && !*ns ? fail(error, 1, "the time must be above zero, such as 10s") : r;
}

static int parse_cpus(const char *text, cpu_set_t *cpus, struct error *error)
{
	int r = parse_cpu_list(text, cpus, error);

	return r < 0 ? r : cpus_check_exist(cpus, error);
}

static int apply_sampling(struct recorder_options *recorder, int id, const char *value,
			  struct error *error)
{
	struct sampler_options *sampler = &recorder->sampler;
	AUTO(event_list_release) struct event_list list = {};
	int r;

	switch (id) {
	case OPTION_SAMPLE_HZ:
		return parse_number(value, 0, MAX_SAMPLE_HZ, &sampler->hz, error);
	case OPTION_SAMPLE_PERIOD:
		return parse_number(value, 1, INT64_MAX, &sampler->period, error);
	case OPTION_SAMPLE_CPUS:
		sampler->chosen_cpus = true;
		return parse_cpus(value, &sampler->cpus, error);
	case OPTION_FORCE_SAMPLING:
		sampler->forced = true;
		return 0;
	case OPTION_SAMPLE_EVENT:
		r = event_list_parse(&list, value, error);
		sampler->on_event = true;
		sampler->event = list.events[0];
		return r == 0 && list.count > 1 ? fail(error, 1, "give one event") : r;
	default:
		r = parse_size(value, &recorder->history.stacks_memory, error);
		return r == 0 && recorder->history.stacks_memory < SMALLEST_BUDGET
			       ? fail(error, 1, "give 256K or more, such as 64M")
			       : r;
	}
}

static int apply_history(struct options *options, int id, const char *value, struct error *error)
{
	struct store_options *store = &options->daemon.recorder.history.store;
	int r;

	if (id == OPTION_HISTORY)
		options->chosen_history = true;
	else
		options->limited_history = true;
	switch (id) {
	case OPTION_HISTORY_SIZE:
		r = parse_size(value, &store->size, error);
		return r == 0 && store->size < SMALLEST_STORE
			       ? fail(error, 1, "give 1M or more, such as 500M")
			       : r;
	case OPTION_HISTORY_KEEP:
		return parse_window(value, &store->keep_ns, error);
	default:
		/* An empty one undoes the unit's. */
		if (options->command == COMMAND_DAEMON)
			store->directory = *value ? value : NULL;
		else if (!*value || streq(value, "-"))
			return fail(error, 1,
				    "name a directory or an exported file; save a pipe to a file "
				    "first");
		else
			options->history = value;
		return 0;
	}
}

/* Takes the words that follow too, if a time such as "yesterday 03:10" was typed without quotes. */
static const char *whole_time(struct options *options, int argc, char **argv)
{
	AUTO_BUFFER struct buffer text = {};
	const char *longest = optarg;
	int end = MIN(argc, optind + MOST_TIME_WORDS - 1);

	buffer_puts(&text, optarg);
	for (int next = optind; next < end && *argv[next] != '-'; next++) {
		struct error ignored;
		uint64_t ns;

		buffer_printf(&text, " %s", argv[next]);
		if (parse_time(buffer_text(&text), clock_ns(CLOCK_REALTIME), &ns, &ignored) == 0) {
			longest = *PUSH(options->texts, xstrdup(text.data));
			optind = next + 1;
		}
	}
	return longest;
}

/* The same for "5 minutes", whose unit would otherwise be taken for a cgroup. */
static const char *whole_duration(struct options *options, int argc, char **argv)
{
	AUTO_FREE char *text = NULL;
	struct error ignored;
	uint64_t ns;

	if (optind == argc || optarg[strspn(optarg, "0123456789.")] ||
	    strlen(argv[optind]) < SHORTEST_UNIT_WORD)
		return optarg;
	text = xprintf("%s %s", optarg, argv[optind]);
	if (parse_duration(text, &ns, &ignored) < 0)
		return optarg;
	optind++;
	return *PUSH(options->texts, TAKE(text));
}

static int apply(struct options *options, int id, const char *value, struct error *error)
{
	struct daemon_options *daemon = &options->daemon;

	switch (id) {
	case 'e':
		options->measuring = "--events";
		return event_list_parse(&daemon->events, value, error);
	case OPTION_SOCKET:
		daemon->socket = value;
		options->explicit_socket = true;
		return 0;
	case OPTION_LISTEN:
		return tcp_address_parse(value, &daemon->listen, error);
	case OPTION_RETAIN:
		return parse_duration(value, &daemon->retain_ns, error);
	case OPTION_METRICS_DEPTH:
		return parse_number(value, 0, ANY_DEPTH, &daemon->metrics_depth, error);
	case OPTION_METRICS_EXCLUDE:
		PUSH(daemon->metrics_excluded, value);
		return 0;
	case 'G':
		if (options->cgroup)
			return fail(error, 1, "give one cgroup; a glob selects several");
		options->cgroup = value;
		return 0;
	case OPTION_FORMAT:
		options->format = value;
		return 0;
	case OPTION_SORT:
		options->sort = value;
		return 0;
	case OPTION_DEPTH:
		return parse_number(value, 0, ANY_DEPTH, &options->depth, error);
	case OPTION_DURATION:
		return parse_window(value, &options->duration_ns, error);
	case OPTION_LAST:
		options->typed_window.last = value;
		return 0;
	case OPTION_SINCE:
		options->typed_window.since = value;
		return 0;
	case OPTION_UNTIL:
		options->typed_window.until = value;
		return 0;
	case OPTION_STEP:
		return query_parse_step(value, &options->step_ns, error);
	case OPTION_HISTORY ... OPTION_HISTORY_KEEP:
		return apply_history(options, id, value, error);
	case OPTION_OFF_CPU:
		options->off_cpu = true;
		return 0;
	case OPTION_LINES:
		options->lines = true;
		return 0;
	case OPTION_INTERPRETER:
		options->interpreter = true;
		return 0;
	case 'o':
		options->output = streq(value, "-") ? NULL : value;
		return 0;
	case OPTION_SAMPLE_HZ ... OPTION_PROFILE_MEMORY:
		options->measuring = "a sampling option";
		return apply_sampling(&daemon->recorder, id, value, error);
	case OPTION_CPUS:
		daemon->chosen_cpus = true;
		return parse_cpus(value, &daemon->cpus, error);
	case OPTION_NO_WAITS:
		daemon->waits = false;
		return 0;
	case 'h':
		print_help(options->command);
		print_and_exit("");
	case 'V':
		print_and_exit("cgprofd " VERSION "\n");
	default:
		return 0;
	}
}

static const struct option_spec *find_spec(int id, enum command command)
{
	const struct option_spec *found = NULL;

	for (const struct option_spec *spec = specs; spec < specs + LENGTH(specs); spec++)
		if (spec->id == id && (!found || (spec->commands & command && spec->help)))
			found = spec;
	return found;
}

/* Suggests only what this command has. */
__attribute__((noreturn)) static void reject_option(int result, char **argv, enum command command)
{
	struct option own[LENGTH(specs) + 1] = {};
	size_t count = 0;

	for (const struct option_spec *spec = specs; spec < specs + LENGTH(specs); spec++)
		if (spec->help && spec->commands & command)
			own[count++].name = spec->name;
	option_error(result, argv, own);
}

__attribute__((noreturn)) static void reject_foreign_option(const char *name)
{
	AUTO_BUFFER struct buffer owners = {};
	int have_it = 0;

	for (const struct option_spec *spec = specs; spec < specs + LENGTH(specs); spec++)
		have_it |= streq(spec->name, name) ? spec->commands : 0;
	for (const struct command_spec *spec = commands; spec->name; spec++)
		if (spec->command & have_it)
			buffer_printf(&owners, "%s%s", owners.size ? ", " : "",
				      *spec->name ? spec->name : "the daemon");
	usage_error("--%s belongs to another command (%s); see --help", name, buffer_text(&owners));
}

static void check_sampled_cpus(const struct daemon_options *daemon)
{
	cpu_set_t outside = daemon->recorder.sampler.cpus;

	cpus_subtract(&outside, &daemon->cpus);
	if (daemon->chosen_cpus && CPU_COUNT(&outside))
		usage_error("--sample-cpus has a CPU that --cpus leaves out; add it there");
}

static void check_window(struct options *options)
{
	bool past = window_is_typed(&options->typed_window);
	struct error error;

	if (window_parse(&options->typed_window, clock_ns(CLOCK_REALTIME), &options->window,
			 &error) < 0)
		usage_error("%s", error.text);
	if (past && options->duration_ns)
		usage_error("--last and --since are the past, and --duration the future; give one "
			    "of them, or end the past with --until");
	if (options->history && options->explicit_socket)
		usage_error("--history reads files and --socket asks a daemon; give one of them");
	if (options->history && (options->duration_ns || options->off_cpu))
		usage_error("--history has only the past; leave it out to measure what comes next");
	/* Without a daemon, a profile's --last stands for --duration. */
	if (options->measuring && options->command != COMMAND_DAEMON &&
	    (options->history ||
	     (past && !(options->command == COMMAND_PROFILE && options->window.relative))))
		usage_error("%s cannot change the past; leave it out", options->measuring);
}

void options_parse(struct options *options, enum command command, int argc, char **argv)
{
	struct option known[LENGTH(specs) + 1] = {};
	struct error error;

	*options = (struct options){
		.command = command,
		.daemon = { .socket = DEFAULT_SOCKET,
			    .private_fd = -1,
			    .waits = true,
			    .retain_ns = 5 * MINUTE,
			    .metrics_depth = ANY_DEPTH,
			    .recorder = { .sampler.hz = DEFAULT_SAMPLE_HZ,
					  .history = { { .size = 1 << 30, .keep_ns = 30 * DAY },
						       64 << 20 } } },
		.depth = ANY_DEPTH,
	};
	/* For a daemon of the client's own: a short look wants more samples, and a table none. */
	if (command != COMMAND_DAEMON)
		options->daemon.recorder.sampler.hz =
			command & (COMMAND_PROFILE | COMMAND_TOP | COMMAND_CHECK) ? BRIEF_SAMPLE_HZ
										  : 0;
	for (size_t i = 0; i < LENGTH(specs); i++)
		known[i] = (struct option){ specs[i].name, specs[i].argument != NULL, NULL,
					    specs[i].id };
	for (int id; (id = getopt_long(argc, argv, ":e:G:o:hV", known, NULL)) != -1;) {
		const struct option_spec *spec = find_spec(id, command);
		const char *value = optarg;

		if (!spec)
			reject_option(id, argv, command);
		if (!(spec->commands & command))
			reject_foreign_option(spec->name);
		if (id == OPTION_SINCE || id == OPTION_UNTIL)
			value = whole_time(options, argc, argv);
		else if (id == OPTION_LAST || id == OPTION_STEP || id == OPTION_HISTORY_KEEP)
			value = whole_duration(options, argc, argv);
		if (apply(options, id, value, &error) < 0)
			usage_error("--%s: %s", spec->name, error.text);
	}
	if (find_spec('G', command)->commands & command && optind < argc && !options->cgroup)
		options->cgroup = argv[optind++];
	if (optind < argc)
		usage_error("unexpected argument '%s'; see --help", argv[optind]);
	if (command != COMMAND_DAEMON && options->measuring && options->explicit_socket)
		usage_error("%s cannot change a running daemon; leave out --socket to measure "
			    "without it",
			    options->measuring);
	if (options->limited_history && !options->chosen_history)
		usage_error("--history-size and --history-keep limit a directory; give --history "
			    "DIR too");
	check_window(options);
	check_sampled_cpus(&options->daemon);
	if (!options->daemon.events.count &&
	    event_list_parse(&options->daemon.events, DEFAULT_EVENTS, &error) < 0)
		usage_error("%s", error.text);
}

void options_release(struct options *options)
{
	event_list_release(&options->daemon.events);
	free(options->daemon.metrics_excluded.items);
	FOR_EACH(text, options->texts)
		free(*text);
	free(options->texts.items);
}
