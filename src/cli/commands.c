#include "cli/commands.h"

#include "cli/start_daemon.h"

const struct command_spec commands[] = {
	{ COMMAND_DAEMON, "", "[OPTIONS]", "run the daemon in the foreground", start_daemon },
	{ COMMAND_EXPLAIN, "explain", "[OPTIONS] [CGROUP]", "what changed, when, and why",
	  explain_run },
	{ COMMAND_WEB, "web", "[OPTIONS] [CGROUP]", "all of it on one page, served on loopback",
	  web_run },
	{ COMMAND_REPORT, "report", "-o FILE [CGROUP]", "that page as one file, to share",
	  report_run },
	{ COMMAND_DUMP, "--dump", "[OPTIONS] [CGROUP]", "print one snapshot", dump_run },
	{ COMMAND_TOP, "top", "[OPTIONS] [CGROUP]", "live view", top_run },
	{ COMMAND_BLAME, "blame", "[OPTIONS] CGROUP", "who delays or blocks this cgroup",
	  blame_run },
	{ COMMAND_PROFILE, "profile", "[OPTIONS] [CGROUP]", "flame graph, pprof or folded stacks",
	  profile_run },
	{ COMMAND_TIMELINE, "timeline", "[OPTIONS] [CGROUP]", "usage and lost time, step by step",
	  timeline_run },
	{ COMMAND_EXPORT, "export", "-o FILE [CGROUP]", "a window of the history as one file",
	  export_run },
	{ COMMAND_STAT, "stat", "[OPTIONS] [CMD]", "count as `perf stat -a` does" },
	{ COMMAND_CHECK, "check", "[OPTIONS]", "what works here, and how to fix the rest",
	  check_run },
	{},
};

const struct command_spec *command_named(const char *name)
{
	for (const struct command_spec *spec = commands; spec->name; spec++)
		if (streq(spec->name, name))
			return spec;
	return NULL;
}
