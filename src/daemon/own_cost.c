#include "daemon/own_cost.h"

#include "base/file.h"

/* Fields of /proc/PID/stat. */
#define FIELD_CHILDREN_USER 16
#define FIELD_CHILDREN_SYSTEM 17
#define FIELD_RESIDENT 24

/* With `children`, those that it has waited for count too: the opener's copiers. */
static void add_process(struct daemon_figures *figures, pid_t pid, bool children)
{
	AUTO_FREE char *stat = read_file("/proc/%d/stat", pid);
	uint64_t ticks =
		stat_field(stat, FIELD_CHILDREN_USER) + stat_field(stat, FIELD_CHILDREN_SYSTEM);
	clockid_t clock;

	figures->resident_bytes += stat_field(stat, FIELD_RESIDENT) * getpagesize();
	if (children)
		figures->cpu_ns += ticks * (SECOND / sysconf(_SC_CLK_TCK));
	if (clock_getcpuclockid(pid, &clock) == 0)
		figures->cpu_ns += clock_ns(clock);
}

/* A helper's time is kept after its end. A reading in between is ignored, so as not to fall. */
void own_cost_update(struct daemon_figures *figures, const struct recorder *recorder)
{
	struct helper_process helpers[N_HELPERS] = {};
	uint64_t before = figures->cpu_ns;

	figures->cpu_ns = figures->resident_bytes = 0;
	if (recorder->intake)
		intake_helpers(recorder->intake, helpers);
	for (size_t i = 0; i < LENGTH(helpers); i++) {
		figures->cpu_ns += helpers[i].past_cpu_ns;
		if (helpers[i].pid)
			add_process(figures, helpers[i].pid, true);
	}
	add_process(figures, getpid(), false);
	figures->cpu_ns = MAX(figures->cpu_ns, before);
}
