/* Makes the man page and the shell's completion from the tables of commands and options. It copies
 * a template from stdin to stdout, and puts text in place of each line that names a part. */
#include <ctype.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/option_table.h"

#define FOR_EACH_COMMAND(command) \
	for (const struct command_spec *command = commands; command->name; command++)
#define FOR_EACH_OPTION(option, table) \
	for (const struct option_spec *option = table; option->name; option++)

/* Prints text for roff, in which a bare hyphen is not the one that a shell wants. */
static void put_roff(const char *text)
{
	for (; *text; text++)
		printf(*text == '-' ? "\\-" : *text == '\'' ? "\\(aq" : "%c", *text);
}

static void put_synopsis(void)
{
	FOR_EACH_COMMAND(command) {
		put_roff("\\fBcgprofd");
		put_roff(*command->name ? " " : "");
		put_roff(command->name);
		put_roff("\\fR ");
		put_roff(command->arguments);
		putchar('\n');
	}
}

/* Appends a line such as "For top and blame:". */
static void add_owners(struct buffer *text, int owners)
{
	int left = __builtin_popcount(owners);

	buffer_puts(text, "For ");
	FOR_EACH_COMMAND(command) {
		if (!(command->command & owners))
			continue;
		left--;
		buffer_printf(text, "%s\\fB%s\\fR%s", *command->name ? "" : "the daemon",
			      command->name,
			      left > 1 ? ", "
			      : left   ? " and "
				       : ":\n");
	}
}

static void put_manual_options(const struct option_spec *table)
{
	FOR_EACH_OPTION(option, table) {
		bool has_owners = table == option_table && option->commands != ~COMMAND_STAT;
		AUTO_BUFFER struct buffer text = {};

		if (!option->help)
			continue;
		buffer_puts(&text, ".TP\n");
		if (option->letter)
			buffer_printf(&text, "\\fB-%c\\fR, ", option->letter);
		buffer_printf(&text, "\\fB--%s\\fR%s\\fI%s\\fR\n", option->name,
			      option_value_is_optional(option) ? "" : " ", option->argument ?: "");
		if (has_owners)
			add_owners(&text, option->commands);
		buffer_putc(&text, (char)(has_owners ? *option->help : toupper(*option->help)));
		buffer_printf(&text, "%s%s\n", option->help + 1,
			      ends_with(option->help, ".") ? "" : ".");
		if (option->manual)
			buffer_printf(&text, "%s\n", option->manual);
		put_roff(buffer_text(&text));
	}
}

/* Prints what bash is to offer after an option, as an arm of a `case`. */
static void put_value_case(const struct command_spec *command, const struct option_spec *option)
{
	const char *value = option->argument;

	printf("\t%s:--%s", command->name, option->name);
	if (option->letter)
		printf(" | %s:-%c", command->name, option->letter);
	if (streq(value, "FILE") || streq(value, "DIR") || streq(value, "PATH"))
		puts(") files=1 ;;");
	else
		printf(") words='%s' ;;\n",
		       streq(value, "TIME") ? "now today yesterday" : option->choices ?: "");
}

static void put_cases(void)
{
	FOR_EACH_COMMAND(command) {
		const struct option_spec *table = option_table_of(command->command);

		FOR_EACH_OPTION(option, table)
			if (option->commands & command->command && option->argument &&
			    (option->help || !option->letter))
				put_value_case(command, option);
		printf("\t%s:*) words='", command->name);
		FOR_EACH_OPTION(option, table)
			if (option->commands & command->command && option->help)
				printf(" --%s", option->name);
		puts("' ;;");
	}
}

static void put_commands(void)
{
	printf("\tlocal commands='");
	FOR_EACH_COMMAND(command)
		printf(" %s", command->name);
	puts("'");
}

int main(void)
{
	AUTO_FREE char *line = NULL;
	size_t size;

	while (getline(&line, &size, stdin) > 0) {
		if (streq(line, "@SYNOPSIS@\n"))
			put_synopsis();
		else if (streq(line, "@OPTIONS@\n"))
			put_manual_options(option_table);
		else if (streq(line, "@STAT_OPTIONS@\n"))
			put_manual_options(stat_option_table);
		else if (streq(line, "@COMMANDS@\n"))
			put_commands();
		else if (streq(line, "@CASES@\n"))
			put_cases();
		else
			fputs(line, stdout);
	}
	return fflush(stdout) != 0 || ferror(stdout);
}
