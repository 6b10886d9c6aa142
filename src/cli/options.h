/* The command line of every command but stat, which follows perf's. */
#pragma once

#include "cli/usage.h"
#include "client/naming/naming.h"
#include "daemon/options.h"
#include "output/counts/figures.h"

#define DEFAULT_HISTORY "/var/lib/cgprofd"

enum command {
	COMMAND_DAEMON = 1 << 0,
	COMMAND_DUMP = 1 << 1,
	COMMAND_TOP = 1 << 2,
	COMMAND_BLAME = 1 << 3,
	COMMAND_PROFILE = 1 << 4,
	COMMAND_STAT = 1 << 5,
	COMMAND_CHECK = 1 << 6,
	COMMAND_TIMELINE = 1 << 7,
	COMMAND_EXPORT = 1 << 8,
	COMMAND_EXPLAIN = 1 << 9,
	COMMAND_REPORT = 1 << 10,
	COMMAND_WEB = 1 << 11,
};

struct options {
	enum command command;
	struct daemon_options daemon;	      /* also for a client that measures by itself */
	bool chosen_history, limited_history; /* by --history; by its size or age */
	bool explicit_socket;
	const char *measuring; /* an option that only a daemon of the client's own can honour */
	const char *cgroup, *format, *sort, *output;
	const char *history; /* to read, in place of asking a daemon */
	struct typed_window typed_window;
	struct window window;
	uint64_t depth, duration_ns, step_ns, against_ns;
	enum figure_set columns;
	struct profile_view view;
	bool ranked;	  /* by --by */
	unsigned origins; /* as in a query */
	bool lines, interpreter;
	bool of_host; /* its pressure, memory and disks, in place of cgroups */
	const char *disk;
	bool whole_host, hide_culprits;
	struct naming_options naming;
	ARRAY(char *) texts; /* that it owns */
};

/* Ends the program after --help, --version or wrong usage. `argv` starts with the command's name.
 */
void options_parse(struct options *options, enum command command, int argc, char **argv);
void options_release(struct options *options);
DEFINE_CLEANUP_IN_PLACE(struct options, options_release)
