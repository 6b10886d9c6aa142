#include "cli/stat/options.h"

#include <locale.h>

#include "base/clock.h"
#include "base/parse.h"
#include "cli/options.h"

#define DEFAULT_EVENTS                                                                        \
	"cpu-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches," \
	"branch-misses"

enum {
	OPTION_FOR_EACH = 256,
	OPTION_INTERVAL_COUNT,
	OPTION_APPEND,
	OPTION_IGNORED,
};

static const char help[] =
	"Usage:\n"
	"  cgprofd stat [OPTIONS] [CMD]    count as `perf stat -a` does, while CMD runs\n"
	"                                  or until Ctrl-C\n"
	"\nOptions:\n"
	"  -e, --event LIST                count these events; repeatable\n"
	"  -G, --cgroup LIST               a cgroup for each event so far, or one for all\n"
	"      --for-each-cgroup LIST      every event for each name or regex\n"
	"  -C, --cpu LIST                  only these CPUs\n"
	"  -I, --interval-print MS         print every MS milliseconds\n"
	"      --interval-count N          stop after N intervals\n"
	"  -x, --field-separator TEXT      CSV\n"
	"  -j, --json-output               a JSON object on each line\n"
	"  -o, --output FILE               write there, not to stderr; --append adds\n"
	"  -a, --all-cpus, --bpf-counters  accepted: counting is always both\n";

static const struct option known[] = {
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "append", no_argument, NULL, OPTION_APPEND },
	{ "bpf-counters", no_argument, NULL, OPTION_IGNORED },
	{ "cgroup", required_argument, NULL, 'G' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "event", required_argument, NULL, 'e' },
	{ "events", required_argument, NULL, 'e' },
	{ "field-separator", required_argument, NULL, 'x' },
	{ "for-each-cgroup", required_argument, NULL, OPTION_FOR_EACH },
	{ "help", no_argument, NULL, 'h' },
	{ "interval-count", required_argument, NULL, OPTION_INTERVAL_COUNT },
	{ "interval-print", required_argument, NULL, 'I' },
	{ "json-output", no_argument, NULL, 'j' },
	{ "output", required_argument, NULL, 'o' },
	{ "version", no_argument, NULL, 'V' },
	{},
};

static int add_cgroups(struct stat_options *options, const char *list, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(list);
	size_t n_events = options->events.typed.count, before = options->cgroups.count;

	if (before >= n_events)
		return fail(error, 1,
			    "give it after the -e whose events it is for, as in -e cycles -G %s",
			    list);
	for (char *rest = copy, *name; (name = strsep(&rest, ","));)
		PUSH(options->cgroups, xstrdup(text_trim(name)));
	if (options->cgroups.count > n_events)
		return fail(error, 1,
			    "there are more cgroups than events; repeat the events, or use "
			    "--for-each-cgroup");
	while (!strchr(list, ',') && options->cgroups.count < n_events)
		PUSH(options->cgroups, xstrdup(options->cgroups.items[before]));
	return 0;
}

/* What -G named before any -e is for all events. */
static void add_early_cgroups(struct stat_options *options)
{
	char *list = buffer_text(&options->early);
	struct error error;

	if (options->cgroups.count)
		usage_error(
			"give each -G after the -e whose events it is for, as in -e cycles -G %s",
			list);
	if (strchr(list, ','))
		PUSH(options->for_each, list);
	else if (add_cgroups(options, list, &error) < 0)
		usage_error("--cgroup: %s", error.text);
}

/* A bare number is in milliseconds, as for perf. */
static int parse_interval(const char *text, uint64_t *ns, struct error *error)
{
	int r = 0;

	if (parse_number(text, 0, INT32_MAX, ns, error) == 0)
		*ns *= MILLISECOND;
	else
		r = parse_duration(text, ns, error);
	return r == 0 && *ns < MILLISECOND ? fail(error, 1, "the interval is 1 millisecond or more")
					   : r;
}

static int apply(struct stat_options *options, int id, char *value, struct error *error)
{
	switch (id) {
	case 'e':
		return event_list_parse(&options->events, value, error);
	case 'G':
		if (options->events.count)
			return add_cgroups(options, value, error);
		buffer_printf(&options->early, "%s%s", options->early.size ? "," : "", value);
		return 0;
	case OPTION_FOR_EACH:
		PUSH(options->for_each, value);
		return 0;
	case 'C':
		options->cpu_list = value;
		return parse_cpu_list(value, &options->cpus, error);
	case 'I':
		return parse_interval(value, &options->interval_ns, error);
	case OPTION_INTERVAL_COUNT:
		return parse_number(value, 1, INT32_MAX, &options->interval_count, error);
	case 'x':
		options->format.separator = streq(value, "\\t") ? "\t" : value;
		return *value ? 0 : fail(error, 1, "the separator is empty; try -x,");
	case 'j':
		options->format.json = true;
		return 0;
	case 'o':
		options->output = streq(value, "-") ? NULL : value;
		return 0;
	case OPTION_APPEND:
		options->append = true;
		return 0;
	case 'V':
		print_and_exit("cgprofd " VERSION "\n");
	case 'h':
		print_and_exit(help);
	default:
		return 0;
	}
}

void stat_options_parse(struct stat_options *options, int argc, char **argv)
{
	struct error error;

	for (int id; (id = getopt_long(argc, argv, "+:ae:G:C:I:x:jo:h", known, NULL)) != -1;) {
		const struct option *option = known;

		while (option->name && option->val != id)
			option++;
		if (!option->name)
			option_error(id, argv, known);
		if (apply(options, id, optarg, &error) < 0)
			usage_error("--%s: %s", option->name, error.text);
	}
	if ((options->cgroups.count || options->early.size) && options->for_each.count)
		usage_error("-G and --for-each-cgroup exclude each other; give one of them");
	if (options->format.json && options->format.separator)
		usage_error("-x and -j exclude each other; give one of them");
	if (options->interval_count && !options->interval_ns)
		usage_error("--interval-count needs an interval; add -I 1000");
	if (!options->events.count &&
	    event_list_parse(&options->events, DEFAULT_EVENTS, &error) < 0)
		usage_error("%s", error.text);
	if (options->early.size)
		add_early_cgroups(options);
	options->command = optind < argc ? argv + optind : NULL;
	options->format.intervals = options->interval_ns;
	options->format.cgroups = options->cgroups.count || options->for_each.count;
	/* Like perf, group digits in the text as the locale does. */
	if (!options->format.json && !options->format.separator)
		setlocale(LC_NUMERIC, "");
}

void stat_options_release(struct stat_options *options)
{
	FOR_EACH(name, options->cgroups)
		free(*name);
	free(options->cgroups.items);
	free(options->for_each.items);
	buffer_release(&options->early);
	event_list_release(&options->events);
}
