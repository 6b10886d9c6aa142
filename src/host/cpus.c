#include "host/cpus.h"

#include <errno.h>
#include <sys/prctl.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/parse.h"

static int read_list(const char *name, cpu_set_t *cpus, struct error *error)
{
	AUTO_FREE char *list = read_file("/sys/devices/system/cpu/%s", name);

	CPU_ZERO(cpus);
	if (!list)
		return fail(error, errno, "cannot read the list of CPUs: %m; mount /sys");
	return parse_cpu_list(list, cpus, error);
}

int cpus_possible(cpu_set_t *cpus, struct error *error)
{
	return read_list("possible", cpus, error);
}

/* Without such CPUs a file is missing, empty or "(null)", and its set stays empty. */
void cpus_isolated(cpu_set_t *cpus)
{
	struct error ignored;
	cpu_set_t tickless;

	read_list("isolated", cpus, &ignored);
	read_list("nohz_full", &tickless, &ignored);
	CPU_OR(cpus, cpus, &tickless);
}

int cpus_check_exist(const cpu_set_t *cpus, struct error *error)
{
	AUTO_FREE char *missing_text = NULL, *present_text = NULL;
	cpu_set_t present, missing = *cpus;
	int r = read_list("present", &present, error);

	if (r < 0)
		return r;
	cpus_subtract(&missing, &present);
	if (!CPU_COUNT(&missing))
		return 0;
	missing_text = cpus_text(&missing);
	present_text = cpus_text(&present);
	return fail(error, ENODEV, "this host has no CPU %s; choose among %s", missing_text,
		    present_text);
}

/* To merge a process's pages into a huge one, the kernel interrupts every CPU. */
static int avoid_huge_pages(struct error *error)
{
	if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
		return fail(error, errno,
			    "cannot turn off huge pages, which interrupt CPUs: %m; allow prctl");
	return 0;
}

int cpus_spare_isolated(struct error *error)
{
	cpu_set_t isolated;

	cpus_isolated(&isolated);
	return CPU_COUNT(&isolated) ? avoid_huge_pages(error) : 0;
}

/* A narrower affinity that the process was started with stays in force. */
int cpus_confine(const cpu_set_t *cpus, struct error *error)
{
	int r = avoid_huge_pages(error);
	cpu_set_t allowed, both;

	if (r < 0)
		return r;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return fail(error, errno, "cannot tell which CPUs this process may use: %m");
	CPU_AND(&both, &allowed, cpus);
	if (CPU_EQUAL(&both, &allowed))
		return 0;
	if (sched_setaffinity(0, sizeof(both), CPU_COUNT(&both) ? &both : cpus) == 0)
		return 0;
	return fail(error, errno, "cannot keep to the CPUs of --cpus: %m; %s",
		    errno == EINVAL ? "include one that is online, and in this process's cpuset"
				    : "allow sched_setaffinity, or start on those CPUs "
				      "(CPUAffinity= in a unit)");
}

void cpus_subtract(cpu_set_t *cpus, const cpu_set_t *others)
{
	cpu_set_t both;

	CPU_AND(&both, cpus, others);
	CPU_XOR(cpus, cpus, &both);
}

char *cpus_text(const cpu_set_t *cpus)
{
	struct buffer text = {};

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		int first = cpu;

		if (!CPU_ISSET(cpu, cpus))
			continue;
		while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
			cpu++;
		buffer_printf(&text, "%s%d", text.size ? "," : "", first);
		if (cpu > first)
			buffer_printf(&text, "-%d", cpu);
	}
	return buffer_text(&text);
}
