/* The table of options. The parser, --help, the man page and the shell's completion all read it. */
#pragma once

#include "cli/options.h"

#define DEFAULT_EVENTS "cycles,instructions,cache-misses,page-faults"

/* Stores an option's value, which is NULL for a flag, in `field`. Returns 0 or a negative errno. */
typedef int option_setter(void *field, const char *value, struct error *error);

struct option_spec {
	const char *name;
	char letter; /* its short form, or 0 */
	/* What its value is called, or NULL for a flag. A TIME or a DURATION may be typed as
	 * several words, and the shell completes a FILE, a DIR or a PATH. One that may be left
	 * out is written as "[=NAME]". */
	const char *argument;
	int commands; /* that have the option; one name may have a row for each command */
	option_setter *set;
	size_t field;	     /* the offset of what `set` gets, within the command's options */
	const char *help;    /* a phrase for --help; NULL for another spelling of an option */
	const char *manual;  /* sentences that follow it in the man page; or NULL */
	const char *choices; /* words for the shell to offer; or NULL */
	bool measures;	     /* a client can honour it only by measuring without the daemon */
};

/* Both are in the order of --help, and end with a row that has no name. stat has a table of its
 * own, since its options are perf's. */
extern const struct option_spec option_table[], stat_option_table[];

static inline bool option_value_is_optional(const struct option_spec *spec)
{
	return spec->argument && strncmp(spec->argument, "[=", 2) == 0;
}

/* The table of a command. */
static inline const struct option_spec *option_table_of(enum command command)
{
	return command == COMMAND_STAT ? stat_option_table : option_table;
}
