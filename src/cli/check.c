/* Tries everything that the daemon would, and says what works. */
#include <errno.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/human.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "collect/cgroupfs.h"
#include "collect/host_reader.h"
#include "collect/monitor.h"
#include "host/cpus.h"
#include "host/host.h"
#include "sample/pause_sampler.h"
#include "sample/trial.h"
#include "symbolize/kallsyms.h"

#define SPIN_NS (150 * MILLISECOND)
#define TIMED_READS 200
/* The verdict's and the topic's columns. */
#define INDENT 18

enum verdict {
	VERDICT_OK,
	VERDICT_WARN,
	VERDICT_FAIL,
};

struct checklist {
	int failures;
	int result;		     /* of writing: 0 or a negative errno */
	struct error error;	     /* likewise */
	struct error stacks_problem; /* of counting's part in blocked stacks; empty if it works */
};

/* A word that is longer than `width` gets a line to itself. */
static void add_wrapped(struct buffer *out, const char *text, int width)
{
	for (int used = 0; *text; text += strspn(text, " ")) {
		int length = (int)strcspn(text, " ");

		if (used && used + 1 + length > width) {
			buffer_printf(out, "\n%*s", INDENT, "");
			used = 0;
		} else if (used) {
			buffer_putc(out, ' ');
			used++;
		}
		buffer_add(out, text, length);
		used += length;
		text += length;
	}
	buffer_putc(out, '\n');
}

/* Prints one verdict. A terminal gets it wrapped at words, and a program as one line. */
__attribute__((format(printf, 4, 5))) static void say(struct checklist *list, enum verdict verdict,
						      const char *topic, const char *format, ...)
{
	static const char *const words[] = { "ok", "warn", "FAIL" };
	static const int colours[] = { 32, 33, 31 };
	AUTO_BUFFER struct buffer out = {};
	int width = terminal_width();
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	list->failures += verdict == VERDICT_FAIL;
	if (terminal_has_colour())
		buffer_printf(&out, "\033[%dm%-4s\033[0m", colours[verdict], words[verdict]);
	else
		buffer_printf(&out, "%-4s", words[verdict]);
	buffer_printf(&out, "  %-11s ", topic);
	add_wrapped(&out, text, width ? width - INDENT : INT32_MAX);
	if (list->result == 0)
		list->result = terminal_print(&out, &list->error);
}

static void check(struct checklist *list, const char *topic, int (*test)(struct error *error),
		  enum verdict otherwise, const char *success)
{
	struct error error;
	bool good = test(&error) == 0;

	say(list, good ? VERDICT_OK : otherwise, topic, "%s", good ? success : error.text);
}

/* A feature that the daemon can do without. `problem` is NULL if it works. */
static void check_feature(struct checklist *list, const char *topic, const char *problem,
			  const char *success)
{
	say(list, problem ? VERDICT_WARN : VERDICT_OK, topic, "%s", problem ?: success);
}

static void check_cgroups(struct checklist *list)
{
	struct cgroup_mount mount;
	struct error error;

	if (cgroupfs_find(&mount, &error) < 0) {
		say(list, VERDICT_FAIL, "cgroups", "%s", error.text);
		return;
	}
	if (mount.root_id != ROOT_CGROUP_ID) {
		say(list, VERDICT_WARN, "cgroups",
		    "v2 at %s, in a cgroup namespace: only a subtree can be named; run in the "
		    "host's namespace, or mount the host's /sys/fs/cgroup at that path",
		    mount.path);
		return;
	}
	say(list, VERDICT_OK, "cgroups", "%s at %s", mount.hybrid ? "hybrid, with v2" : "pure v2",
	    mount.path);
	check_feature(list, "moves", cgroupfs_check_moves(&mount, &error) < 0 ? error.text : NULL,
		      "a running task's counts follow it at once");
}

static void check_pmus(struct checklist *list)
{
	AUTO_BUFFER struct buffer names = {};
	struct pmus pmus;

	pmus_scan(&pmus, NULL);
	FOR_EACH(pmu, pmus.all)
		if (!pmu->uncore)
			buffer_printf(&names, "%s%s%s", names.size ? ", " : "", pmu->name,
				      pmu->core ? " (hardware)" : "");
	say(list, pmus.n_cores ? VERDICT_OK : VERDICT_WARN, "PMUs", "%s%s", buffer_text(&names),
	    pmus.n_cores ? ""
			 : "; none counts hardware events: in a virtual machine, enable PMU "
			   "pass-through");
	pmus_release(&pmus);
	if (pmu_is_mediated())
		say(list, VERDICT_OK, "guests",
		    "KVM hands the PMU to its guests (enable_mediated_pmu), so hardware "
		    "events count only the host's code");
}

/* Reads the event on this CPU. Returns the fastest read, or 0. */
static uint64_t time_read(const struct event *event)
{
	int cpu = sched_getcpu();
	const struct encoding *encoding = event_encoding(NULL, event, cpu);
	AUTO_CLOSE int fd = encoding ? event_open(&encoding->attr, cpu, -1) : -1;
	uint64_t fastest = UINT64_MAX, count;

	for (int i = 0; i < TIMED_READS; i++) {
		uint64_t start = now_ns();

		if (read(fd, &count, sizeof(count)) < 0)
			break;
		fastest = MIN(fastest, now_ns() - start);
	}
	return fastest == UINT64_MAX ? 0 : fastest;
}

static void check_counting(struct checklist *list, const struct daemon_options *options)
{
	const struct event_list *events = &options->events;
	const struct monitor_options counting = { events,	   daemon_cpus(options),
						  .waits = true,   .blocked = true,
						  .replies = true, .marks = true };
	AUTO(snapshot_unref) struct snapshot *snapshot = NULL;
	struct monitor *monitor;
	struct error error;

	if (monitor_new(&counting, &monitor, &error) < 0) {
		say(list, VERDICT_FAIL, "BPF", "%s", error.text);
		return;
	}
	say(list, VERDICT_OK, "BPF", "the counting programs load and attach");
	check_feature(list, "counting", monitor_problem(monitor),
		      "on every chosen CPU that is online");
	for (int feature = 0; feature < N_FEATURES; feature++) {
		const char *problem = monitor_feature_problem(monitor, feature);

		if (feature != FEATURE_BLOCKED_STACKS)
			check_feature(list, feature_table[feature].topic, problem,
				      feature_table[feature].success);
		else if (problem)
			error_set(&list->stacks_problem, "%s", problem);
	}
	/* Work that a PMU cannot fail to notice. */
	for (uint64_t end = now_ns() + SPIN_NS; now_ns() < end;)
		;
	snapshot = monitor_snapshot(monitor);
	monitor_free(monitor);
	for (int i = 0; i < events->count; i++) {
		const struct event_info *event = &snapshot->header.schema.events[i];
		uint64_t read_ns = event->measured ? time_read(&events->events[i]) : 0;

		if (event->status != EVENT_COUNTED)
			say(list, VERDICT_WARN, "event", "%s: %s: %s", event->name,
			    event_status_names[event->status], event->reason);
		else if (!read_ns)
			say(list, VERDICT_OK, "event", "%s: counted, on other CPUs than this one",
			    event->name);
		else
			say(list, VERDICT_OK, "event",
			    "%s: counted; a read costs %s, system call included", event->name,
			    human_duration(read_ns).text);
	}
}

static void check_kernel_names(struct checklist *list)
{
	const char *source;
	struct error error;

	if (kallsyms_check(&source, &error) < 0)
		say(list, VERDICT_WARN, "symbols", "%s", error.text);
	else
		say(list, VERDICT_OK, "symbols", "kernel frames get their names %s", source);
}

/* They need both counting and sampling. */
static void check_blocked_stacks(struct checklist *list, bool sampling)
{
	const struct feature_info *stacks = &feature_table[FEATURE_BLOCKED_STACKS];

	if (!sampling)
		say(list, VERDICT_WARN, stacks->topic, "not tried, as it needs sampling");
	else if (*list->stacks_problem.text)
		say(list, VERDICT_WARN, stacks->topic, "%s", list->stacks_problem.text);
	else
		check(list, stacks->topic, pause_sampler_try, VERDICT_WARN, stacks->success);
}

static void check_sampling(struct checklist *list, const struct daemon_options *options)
{
	const struct sampler_options *sampler = &options->recorder.sampler;
	AUTO_FREE char *spared = NULL;
	struct sampled_cpus cpus;
	struct error error, growth_problem = {};
	int r = sampler_choose_cpus(sampler, daemon_cpus(options), &cpus, &error);

	if (r == 0)
		r = trial_on_cpu(sampler, daemon_cpus(options), &cpus, &growth_problem, &error);
	if (r < 0) {
		say(list, VERDICT_WARN, "sampling", "%s", error.text);
		check_blocked_stacks(list, false);
		say(list, VERDICT_WARN, "growth", "not tried, as it needs sampling");
		say(list, VERDICT_WARN, "off-CPU", "not tried, as it needs sampling");
		return;
	}
	spared = cpus_text(&cpus.spared);
	if (*spared)
		say(list, VERDICT_OK, "sampling",
		    "works; isolated or nohz_full CPUs (%s) are left out unless "
		    "--sample-cpus asks for them",
		    spared);
	else
		say(list, VERDICT_OK, "sampling", "works");
	check_kernel_names(list);
	check_blocked_stacks(list, true);
	check_feature(list, "growth", *growth_problem.text ? growth_problem.text : NULL,
		      "the stacks that take new memory can be sampled");
	check(list, "off-CPU", trial_off_cpu, VERDICT_WARN, "the programs load");
}

int check_run(struct options *options, struct error *error)
{
	AUTO_FREE char *paranoid = read_file("/proc/sys/kernel/perf_event_paranoid");
	AUTO_FREE char *privileges =
		xprintf("enough to count (perf_event_paranoid is %s)", paranoid ?: "unknown");
	struct checklist list = {};
	struct utsname host;
	int r = daemon_cpus(&options->daemon) ? cpus_confine(&options->daemon.cpus, error) : 0;

	if (r < 0)
		return r;
	uname(&host);
	host_allow_many_files();
	say(&list, VERDICT_OK, "kernel", "%s", host.release);
	check(&list, "BTF", host_check_btf, VERDICT_FAIL, "present");
	check_cgroups(&list);
	check(&list, "privileges", host_check_privileges, VERDICT_FAIL, privileges);
	check(&list, "profiling", host_check_profiling, VERDICT_WARN,
	      "privileged enough to name stack frames");
	check(&list, "host", host_reader_check, VERDICT_WARN,
	      "its pressure, memory and disks can be read");
	check_pmus(&list);
	if (!list.failures)
		check_counting(&list, &options->daemon);
	if (!list.failures)
		check_sampling(&list, &options->daemon);
	if (list.result < 0) {
		*error = list.error;
		return list.result;
	}
	return list.failures ? fail(error, ENOTSUP,
				    "cannot count on this host; see the lines marked FAIL")
			     : 0;
}
