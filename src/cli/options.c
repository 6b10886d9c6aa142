#include "cli/options.h"

#include <ctype.h>
#include <getopt.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/wall_time.h"
#include "cli/option_scan.h"
#include "counts/views.h"
#include "host/cpus.h"

#define DEFAULT_SAMPLE_HZ 19
#define BRIEF_SAMPLE_HZ 99
/* "Fri Dec 25 21:00:18 UTC 2026" */
#define MOST_TIME_WORDS 6
/* In "--last 5 d", that is more likely a cgroup. */
#define SHORTEST_UNIT_WORD 3

static bool is_option(const char *word)
{
	return *word == '-' && !isdigit((unsigned char)word[1]);
}

/* parse_time() refuses these unless they are local. Its error tells the remedy, which a search for
 * a cgroup of that name would not. */
static bool is_common_zone(const char *word)
{
	static const char *const zones[] = { "EST", "EDT", "CST", "CDT",  "MST",  "MDT",  "PST",
					     "PDT", "BST", "CET", "CEST", "EET",  "EEST", "MSK",
					     "IST", "SGT", "JST", "KST",  "AEST", "AEDT" };

	for (size_t i = 0; i < LENGTH(zones); i++)
		if (streq(word, zones[i]))
			return true;
	return false;
}

/* Takes the words that follow too, if a time such as "yesterday 03:10" was typed without quotes. */
static const char *whole_time(struct options *options, int argc, char **argv)
{
	AUTO_BUFFER struct buffer text = {};
	const char *longest = optarg;
	int end = MIN(argc, optind + MOST_TIME_WORDS - 1);

	buffer_puts(&text, optarg);
	for (int next = optind; next < end && !is_option(argv[next]); next++) {
		struct error ignored;
		uint64_t ns;

		buffer_printf(&text, " %s", argv[next]);
		if (parse_time(buffer_text(&text), clock_ns(CLOCK_REALTIME), &ns, &ignored) == 0 ||
		    (next == optind && is_common_zone(argv[next]))) {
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

/* Reasons may follow a space too, and would otherwise be taken for a cgroup. */
static const char *optional_reasons(int argc, char **argv)
{
	struct error ignored;
	unsigned origins;

	if (optarg || optind == argc || origins_parse_reasons(argv[optind], &origins, &ignored) < 0)
		return optarg;
	return argv[optind++];
}

static void check_sampled_cpus(const struct daemon_options *daemon)
{
	cpu_set_t outside = daemon->recorder.sampler.cpus;

	cpus_subtract(&outside, &daemon->cpus);
	if (daemon->chosen_cpus && CPU_COUNT(&outside))
		usage_error("--sample-cpus has a CPU that --cpus leaves out; add it there");
}

/* One of the options that guard TCP, or NULL if none was given. */
static const char *guard_option(const struct daemon_options *options)
{
	if (options->secrets.token)
		return "--token-file";
	if (options->secrets.certificate)
		return "--tls-cert";
	return options->metrics_only ? "--listen-metrics-only" : NULL;
}

static void check_guard(const struct daemon_options *daemon)
{
	const char *option = guard_option(daemon);

	if (daemon->secrets.certificate && !daemon->secrets.key)
		usage_error("--tls-cert needs its key; give --tls-key FILE too");
	if (daemon->secrets.key && !daemon->secrets.certificate)
		usage_error("--tls-key needs its certificate; give --tls-cert FILE too");
	if (option && !daemon->listen.typed && !socket_tcp_is_inherited())
		usage_error("%s is for TCP, not for the unix socket; give --listen [HOST]:PORT too",
			    option);
}

static void check_window(struct options *options)
{
	bool past = window_is_typed(&options->typed_window);
	struct error error;

	if (window_parse(&options->typed_window, clock_ns(CLOCK_REALTIME), &options->window,
			 &error) < 0)
		usage_error("%s", error.text);
	if (options->typed_window.around && options->duration_ns)
		usage_error("--around is the past, and --duration the future; give the length with "
			    "--last");
	if (past && options->duration_ns)
		usage_error("--last and --since are the past, and --duration the future; give one "
			    "of them, or end the past with --until");
	if (options->against_ns &&
	    (options->duration_ns || kind_of_origins(options->origins)->traced ||
	     options->measuring))
		usage_error("--against compares two windows of the past; give --last or --since, "
			    "and no option that measures");
	if (options->history && options->explicit_socket)
		usage_error("--history reads files and --socket asks a daemon; give one of them");
	if (options->history && (options->duration_ns || kind_of_origins(options->origins)->traced))
		usage_error(
			"--history has only the past; leave it out to measure what comes next%s",
			options->duration_ns ? "" : ", or give --blocked");
	/* Without a daemon, a profile's --last stands for --duration. */
	if (options->measuring && options->command != COMMAND_DAEMON &&
	    (options->history ||
	     (past && !(options->command == COMMAND_PROFILE && options->window.relative))))
		usage_error("%s cannot change the past; leave it out", options->measuring);
}

void options_parse(struct options *options, enum command command, int argc, char **argv)
{
	struct error error;

	*options = (struct options){
		.command = command,
		.daemon = { .socket = DEFAULT_SOCKET,
			    .host_root = "/",
			    .private_fd = -1,
			    .waits = true,
			    .blocked = true,
			    .replies = true,
			    .retain_ns = 5 * MINUTE,
			    .metrics_depth = ANY_DEPTH,
			    .recorder = { .sampler = { .hz = DEFAULT_SAMPLE_HZ, .growth = true },
					  .history = { { .size = 1 << 30, .keep_ns = 30 * DAY },
						       64 << 20 } } },
		.depth = ANY_DEPTH,
		.naming.download_ns = MINUTE,
	};
	/* For a daemon of the client's own: a short look wants more samples, and a table none. */
	if (command != COMMAND_DAEMON)
		options->daemon.recorder.sampler.hz =
			command & (COMMAND_PROFILE | COMMAND_TOP | COMMAND_CHECK | COMMAND_WEB)
				? BRIEF_SAMPLE_HZ
				: 0;
	for (const struct option_spec *spec; (spec = option_next(command, argc, argv));) {
		const char *value = optarg;

		if (spec->argument && streq(spec->argument, "TIME"))
			value = whole_time(options, argc, argv);
		else if (spec->argument && streq(spec->argument, "DURATION"))
			value = whole_duration(options, argc, argv);
		else if (option_value_is_optional(spec))
			value = optional_reasons(argc, argv);
		if (spec->measures)
			options->measuring = *PUSH(options->texts, xprintf("--%s", spec->name));
		option_set(spec, options, value);
	}
	if (!(command & (COMMAND_DAEMON | COMMAND_CHECK)) && optind < argc && !options->cgroup)
		options->cgroup = argv[optind++];
	if (optind < argc)
		usage_error("unexpected argument '%s'; %s", argv[optind],
			    options->origins == BLOCKED_ORIGINS
				    ? "give one cgroup, and a reason as in --blocked=disk"
				    : "see --help");
	if (command != COMMAND_DAEMON && options->measuring && options->explicit_socket)
		usage_error("%s cannot change a running daemon; leave out --socket to measure "
			    "without it",
			    options->measuring);
	if (options->limited_history && !options->chosen_history)
		usage_error("--history-size and --history-keep limit a directory; give --history "
			    "DIR too");
	if (options->hide_culprits && (options->whole_host || !options->cgroup))
		usage_error("--hide-culprits is for a file of one cgroup; %s",
			    options->whole_host ? "leave out --whole-host" : "name that cgroup");
	/* Its own daemon loads only what the client asks about. */
	if (!(command & (COMMAND_DAEMON | COMMAND_CHECK)))
		options->daemon.recorder.sampler.growth =
			options->origins == ORIGIN_BIT(ORIGIN_GROWTH);
	if ((options->of_host || options->disk) && options->cgroup)
		usage_error("%s is not about a cgroup; leave out '%s'",
			    options->disk ? "--disk" : "--host", options->cgroup);
	if ((options->of_host || options->disk) &&
	    (options->columns != FIGURES_USUAL || options->sort || options->depth != ANY_DEPTH))
		usage_error("--columns, --sort and --depth are for cgroups; leave them out with %s",
			    options->disk ? "--disk" : "--host");
	/* A ranking is a table, also in a pipe. */
	if (options->ranked && !options->format && ends_with(options->output ?: ".txt", ".txt"))
		options->format = "text";
	check_window(options);
	check_sampled_cpus(&options->daemon);
	check_guard(&options->daemon);
	if (!options->daemon.events.count &&
	    event_list_parse(&options->daemon.events, DEFAULT_EVENTS, &error) < 0)
		usage_error("%s", error.text);
}

void options_release(struct options *options)
{
	event_list_release(&options->daemon.events);
	free(options->daemon.metrics_excluded.items);
	free(options->naming.debug_dirs.items);
	FOR_EACH(text, options->texts)
		free(*text);
	free(options->texts.items);
}
