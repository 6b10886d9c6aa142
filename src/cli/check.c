/* Tries everything that the daemon would, and says what works. */
#include <errno.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "count/cgroupfs.h"
#include "count/monitor.h"
#include "host/host.h"
#include "output/human.h"

#define SPIN_NS (150 * MILLISECOND)
#define TIMED_READS 200

enum verdict {
	VERDICT_OK,
	VERDICT_WARN,
	VERDICT_FAIL,
};

struct checklist {
	int failures;
};

__attribute__((format(printf, 4, 5))) static void
report(struct checklist *list, enum verdict verdict, const char *topic, const char *format, ...)
{
	static const char *const words[] = { "ok", "warn", "FAIL" }, *const colours[] = { "32",
											  "33",
											  "31" };
	va_list arguments;

	list->failures += verdict == VERDICT_FAIL;
	if (terminal_has_colour())
		printf("\033[%sm%-4s\033[0m  %-11s ", colours[verdict], words[verdict], topic);
	else
		printf("%-4s  %-11s ", words[verdict], topic);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

static void check(struct checklist *list, const char *topic, int (*test)(struct error *error),
		  enum verdict otherwise, const char *success)
{
	struct error error;
	bool good = test(&error) == 0;

	report(list, good ? VERDICT_OK : otherwise, topic, "%s", good ? success : error.text);
}

static void check_cgroups(struct checklist *list)
{
	struct cgroup_mount mount;
	struct error error;

	if (cgroupfs_find(&mount, &error) < 0)
		report(list, VERDICT_FAIL, "cgroups", "%s", error.text);
	else if (mount.root_id != ROOT_CGROUP_ID)
		report(list, VERDICT_WARN, "cgroups",
		       "v2 at %s, in a cgroup namespace: only a subtree can be named; run in the "
		       "host's namespace",
		       mount.path);
	else
		report(list, VERDICT_OK, "cgroups", "%s at %s",
		       mount.hybrid ? "hybrid, with v2" : "pure v2", mount.path);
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
	report(list, pmus.n_cores ? VERDICT_OK : VERDICT_WARN, "PMUs", "%s%s", buffer_text(&names),
	       pmus.n_cores ? ""
			    : "; none counts hardware events: in a virtual machine, enable PMU "
			      "pass-through");
	pmus_release(&pmus);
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

static void check_events(struct checklist *list, const struct event_list *events)
{
	AUTO(snapshot_unref) struct snapshot *snapshot = NULL;
	struct monitor *monitor;
	struct error error;

	if (monitor_new(&(struct monitor_options){ .events = events, .waits = true }, &monitor,
			&error) < 0) {
		report(list, VERDICT_FAIL, "BPF", "%s", error.text);
		return;
	}
	report(list, VERDICT_OK, "BPF", "the counting programs load and attach");
	/* Work that a PMU cannot fail to notice. */
	for (uint64_t end = now_ns() + SPIN_NS; now_ns() < end;)
		;
	snapshot = monitor_snapshot(monitor);
	monitor_free(monitor);
	for (int i = 0; i < events->count; i++) {
		const struct event_info *event = &snapshot->header.schema.events[i];
		uint64_t read_ns = event->measured ? time_read(&events->events[i]) : 0;

		if (event->status != EVENT_COUNTED)
			report(list, VERDICT_WARN, "event", "%s: %s: %s", event->name,
			       event_status_names[event->status], event->reason);
		else if (!read_ns)
			report(list, VERDICT_OK, "event",
			       "%s: counted, on other CPUs than this one", event->name);
		else
			report(list, VERDICT_OK, "event",
			       "%s: counted; a read costs %s, system call included", event->name,
			       human_duration(read_ns).text);
	}
}

int check_run(struct options *options, struct error *error)
{
	AUTO_FREE char *paranoid = read_file("/proc/sys/kernel/perf_event_paranoid");
	AUTO_FREE char *privileges =
		xprintf("enough to count (perf_event_paranoid is %s)", paranoid ?: "unknown");
	struct checklist list = {};
	struct utsname host;

	uname(&host);
	host_allow_many_files();
	check(&list, "kernel", host_check_kernel, VERDICT_FAIL, host.release);
	check(&list, "BTF", host_check_btf, VERDICT_FAIL, "present");
	check_cgroups(&list);
	check(&list, "privileges", host_check_privileges, VERDICT_FAIL, privileges);
	check(&list, "profiling", host_check_profiling, VERDICT_WARN,
	      "privileged enough to name stack frames");
	check_pmus(&list);
	if (!list.failures)
		check_events(&list, &options->daemon.events);
	fflush(stdout);
	return list.failures ? fail(error, ENOTSUP,
				    "cannot count on this host; see the lines marked FAIL")
			     : 0;
}
