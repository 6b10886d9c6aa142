#include "cli/option_scan.h"

#include <getopt.h>

#include "base/text.h"
#include "cli/commands.h"

/* getopt_long() knows an option by its letter, or else by this plus the index of its first row. */
#define FIRST_LONG_ID 256

__attribute__((noreturn)) static void print_help(enum command command)
{
	puts("Usage:");
	for (const struct command_spec *spec = commands; spec->name; spec++) {
		AUTO_FREE char *synopsis = xprintf("cgprofd %s%s%s", spec->name,
						   *spec->name ? " " : "", spec->arguments);

		if (command == COMMAND_DAEMON || spec->command == command)
			printf("  %-36s %s\n", synopsis, spec->help);
	}
	puts(command == COMMAND_DAEMON
		     ? "\nEach command has a --help of its own. The daemon's options:"
		     : "\nOptions:");
	for (const struct option_spec *spec = option_table_of(command); spec->name; spec++) {
		AUTO_FREE char *form =
			xprintf("--%s%s%s", spec->name, option_value_is_optional(spec) ? "" : " ",
				spec->argument ?: "");

		if (!spec->help || !(spec->commands & command))
			continue;
		if (spec->letter)
			printf("  -%c, %-27s %s\n", spec->letter, form, spec->help);
		else
			printf("      %-27s %s\n", form, spec->help);
	}
	print_and_exit("");
}

static int id_of(const struct option_spec *table, const struct option_spec *spec)
{
	int first = 0;

	while (!streq(table[first].name, spec->name))
		first++;
	return spec->letter ?: FIRST_LONG_ID + first;
}

__attribute__((noreturn)) static void reject_foreign_option(const char *name)
{
	AUTO_BUFFER struct buffer owners = {};
	int have_it = 0;

	for (const struct option_spec *spec = option_table; spec->name; spec++)
		have_it |= streq(spec->name, name) ? spec->commands : 0;
	for (const struct command_spec *spec = commands; spec->name; spec++)
		if (spec->command & have_it)
			buffer_printf(&owners, "%s%s", owners.size ? ", " : "",
				      *spec->name ? spec->name : "the daemon");
	usage_error("--%s belongs to another command (%s); see --help", name, buffer_text(&owners));
}

/* getopt_long() is told of the other commands' options too, so that they get a clearer error. */
static int next_id(enum command command, int argc, char **argv)
{
	const struct option_spec *table = option_table_of(command);
	AUTO_BUFFER struct buffer letters = {};
	AUTO_FREE ARRAY(struct option) known = {};

	/* The words after stat's options are those of the command that it runs. */
	buffer_puts(&letters, command == COMMAND_STAT ? "+:" : ":");
	for (const struct option_spec *spec = table; spec->name; spec++) {
		int has_value =
			option_value_is_optional(spec) ? optional_argument : !!spec->argument;

		PUSH(known, ((struct option){ spec->name, has_value, NULL, id_of(table, spec) }));
		if (spec->letter)
			buffer_printf(&letters, "%c%s", spec->letter, spec->argument ? ":" : "");
	}
	PUSH(known, (struct option){});
	return getopt_long(argc, argv, buffer_text(&letters), known.items, NULL);
}

/* Options of other tools that people try here. */
static const char *advice_for(const char *name)
{
	static const char *const advice[][2] = {
		{ "csv", "'cgprofd stat' writes CSV with -x ," },
		{ "pid",
		  "only 'cgprofd profile' has --pid; for that process's cgroup, give the bare "
		  "PID" },
		{ "unit", "give the unit as the cgroup, as in -G nginx.service" },
		{ "container", "give the start of the container's id as the cgroup, with -G" },
	};

	for (size_t i = 0; i < LENGTH(advice); i++)
		if (streq(name, advice[i][0]))
			return advice[i][1];
	return NULL;
}

/* Explains what getopt_long() has just rejected. It suggests only options that the command has. */
__attribute__((noreturn)) static void reject_word(int result, const char *word,
						  enum command command)
{
	const char *undashed = word + strspn(word, "-");
	AUTO_FREE char *name = xprintf("%.*s", (int)strcspn(undashed, "="), undashed);
	struct suggestions nearest = { .typed = name };

	if (result == ':')
		usage_error("%s needs a value; see --help", word);
	if (optopt && !after_prefix(word, "--"))
		usage_error("unknown option -%c; %s", optopt,
			    optopt == 'p' ? advice_for("pid") : "see --help");
	if (optopt)
		usage_error("--%s takes no value; see --help", name);
	if (advice_for(name))
		usage_error("unknown option --%s; %s", name, advice_for(name));
	for (const struct option_spec *spec = option_table_of(command); spec->name; spec++)
		if (spec->help && spec->commands & command)
			suggestions_offer(&nearest, spec->name, spec->name);
	if (suggestions_likely(&nearest))
		usage_error("unknown option --%s; did you mean --%s?", name, nearest.best[0].text);
	usage_error("unknown option --%s; see --help", name);
}

const struct option_spec *option_next(enum command command, int argc, char **argv)
{
	const struct option_spec *table = option_table_of(command), *foreign = NULL;
	int id = next_id(command, argc, argv);

	if (id == -1)
		return NULL;
	if (id == 'h')
		print_help(command);
	for (const struct option_spec *spec = table; spec->name; spec++) {
		if (id_of(table, spec) != id)
			continue;
		if (spec->commands & command)
			return spec;
		foreign = spec;
	}
	if (foreign)
		reject_foreign_option(foreign->name);
	reject_word(id, argv[optind - 1], command);
}

void option_set(const struct option_spec *spec, void *options, const char *value)
{
	struct error error;

	if (spec->set((char *)options + spec->field, value, &error) < 0)
		usage_error("--%s: %s", spec->name, error.text);
}
