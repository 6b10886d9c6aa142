#include "cli/option_values.h"

#include <errno.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/wall_time.h"
#include "host/cpus.h"
#include "query/query.h"

#define MAX_SAMPLE_HZ 10000
#define SMALLEST_STACKS_MEMORY (256 << 10)

int set_nothing(void *field, const char *value, struct error *error)
{
	return 0;
}

int show_version(void *field, const char *value, struct error *error)
{
	print_and_exit("cgprofd " VERSION "\n");
}

int set_true(void *flag, const char *value, struct error *error)
{
	*(bool *)flag = true;
	return 0;
}

int set_false(void *flag, const char *value, struct error *error)
{
	*(bool *)flag = false;
	return 0;
}

static int add_origins(unsigned *origins, unsigned more, struct error *error)
{
	if (*origins && kind_of_origins(*origins) != kind_of_origins(more))
		return fail(error, EINVAL,
			    "--blocked, --wall, --asleep, --memory and --off-cpu are different "
			    "profiles; give one of them");
	*origins |= more;
	return 0;
}

int set_off_cpu(void *origins, const char *value, struct error *error)
{
	return add_origins(origins, ORIGIN_BIT(ORIGIN_OFF_CPU), error);
}

int set_blocked(void *origins, const char *value, struct error *error)
{
	unsigned reasons = BLOCKED_ORIGINS;
	int r = value ? origins_parse_reasons(value, &reasons, error) : 0;

	return r < 0 ? r : add_origins(origins, reasons, error);
}

int set_wall(void *origins, const char *value, struct error *error)
{
	return add_origins(origins, WALL_ORIGINS, error);
}

int set_asleep(void *origins, const char *value, struct error *error)
{
	return add_origins(origins, ORIGIN_BIT(ORIGIN_SLEEP), error);
}

int set_growth(void *origins, const char *value, struct error *error)
{
	return add_origins(origins, ORIGIN_BIT(ORIGIN_GROWTH), error);
}

int set_text(void *text, const char *value, struct error *error)
{
	*(const char **)text = value;
	return 0;
}

int set_json(void *format, const char *value, struct error *error)
{
	return set_text(format, "json", error);
}

int set_csv(void *format, const char *value, struct error *error)
{
	return set_text(format, "csv", error);
}

int set_output(void *path, const char *value, struct error *error)
{
	return set_text(path, streq(value, "-") ? NULL : value, error);
}

int set_cgroup(void *cgroup, const char *value, struct error *error)
{
	if (*(const char **)cgroup)
		return fail(error, 1, "give one cgroup; a glob selects several");
	return set_text(cgroup, value, error);
}

int set_history_to_read(void *path, const char *value, struct error *error)
{
	if (!*value || streq(value, "-"))
		return fail(error, 1,
			    "name a directory or an exported file; save a pipe to a file first");
	return set_text(path, value, error);
}

int set_duration(void *ns, const char *value, struct error *error)
{
	return parse_duration(value, ns, error);
}

int set_length(void *field, const char *value, struct error *error)
{
	uint64_t *ns = field;
	int r = parse_duration(value, ns, error);

	return r == 0 && !*ns ? fail(error, 1, "the time must be above zero, such as 10s") : r;
}

int set_step(void *ns, const char *value, struct error *error)
{
	return query_parse_step(value, ns, error);
}

int set_time(void *ns, const char *value, struct error *error)
{
	return parse_time(value, clock_ns(CLOCK_REALTIME), ns, error);
}

int set_depth(void *depth, const char *value, struct error *error)
{
	return parse_number(value, 0, ANY_DEPTH, depth, error);
}

int set_rate(void *hz, const char *value, struct error *error)
{
	return parse_number(value, 0, MAX_SAMPLE_HZ, hz, error);
}

int set_period(void *period, const char *value, struct error *error)
{
	return parse_number(value, 1, INT64_MAX, period, error);
}

int set_pid(void *pid, const char *value, struct error *error)
{
	return query_parse_pid(value, pid, error);
}

int set_address(void *address, const char *value, struct error *error)
{
	return tcp_address_parse(value, address, error);
}

int set_stacks_memory(void *field, const char *value, struct error *error)
{
	uint64_t *size = field;
	int r = parse_size(value, size, error);

	return r == 0 && *size < SMALLEST_STACKS_MEMORY
		       ? fail(error, 1, "give 256K or more, such as 64M")
		       : r;
}

int add_events(void *events, const char *value, struct error *error)
{
	return event_list_parse(events, value, error);
}

static int parse_cpus(const char *text, cpu_set_t *cpus, struct error *error)
{
	int r = parse_cpu_list(text, cpus, error);

	return r < 0 ? r : cpus_check_exist(cpus, error);
}

int set_cpus(void *field, const char *value, struct error *error)
{
	struct daemon_options *daemon = field;

	daemon->chosen_cpus = true;
	return parse_cpus(value, &daemon->cpus, error);
}

int add_metrics_exclusion(void *field, const char *value, struct error *error)
{
	struct daemon_options *daemon = field;

	PUSH(daemon->metrics_excluded, value);
	return 0;
}

int set_sampled_cpus(void *field, const char *value, struct error *error)
{
	struct sampler_options *sampler = field;

	sampler->chosen_cpus = true;
	return parse_cpus(value, &sampler->cpus, error);
}

int set_sampled_event(void *field, const char *value, struct error *error)
{
	struct sampler_options *sampler = field;
	AUTO(event_list_release) struct event_list list = {};
	int r = event_list_parse(&list, value, error);

	sampler->on_event = true;
	sampler->event = list.events[0];
	return r == 0 && list.count > 1 ? fail(error, 1, "give one event") : r;
}

int set_socket(void *field, const char *value, struct error *error)
{
	struct options *options = field;

	options->explicit_socket = true;
	options->daemon.socket = value;
	return 0;
}

int set_columns(void *set, const char *value, struct error *error)
{
	for (enum figure_set each = 0; each < FIGURE_SETS; each++) {
		if (strcasecmp(value, figure_set_names[each]) == 0) {
			*(enum figure_set *)set = each;
			return 0;
		}
	}
	return fail(error, EINVAL, "there is no set '%.64s'; choose usual, memory or io", value);
}

int set_ranking(void *field, const char *value, struct error *error)
{
	struct options *options = field;

	options->ranked = true;
	return query_parse_grouping(value, &options->view.by, error);
}

int add_debug_dir(void *field, const char *value, struct error *error)
{
	struct options *options = field;

	PUSH(options->naming.debug_dirs, value);
	return 0;
}

/* An empty value undoes the one that the systemd unit gives. */
int set_history_to_keep(void *field, const char *value, struct error *error)
{
	struct options *options = field;

	options->chosen_history = true;
	options->daemon.recorder.history.store.directory = *value ? value : NULL;
	return 0;
}

int set_history_size(void *field, const char *value, struct error *error)
{
	struct options *options = field;
	uint64_t *size = &options->daemon.recorder.history.store.size;
	int r = parse_size(value, size, error);

	options->limited_history = true;
	return r == 0 && *size < SMALLEST_STORE ? fail(error, 1, "give 1M or more, such as 500M")
						: r;
}

int set_history_keep(void *field, const char *value, struct error *error)
{
	struct options *options = field;
	uint64_t *ns = &options->daemon.recorder.history.store.keep_ns;
	int r = parse_age(value, ns, error);

	options->limited_history = true;
	return r == 0 && !*ns ? fail(error, 1, "the time must be above zero, such as 30d") : r;
}
