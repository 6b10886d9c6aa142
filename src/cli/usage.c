#include "cli/usage.h"

#include <stdarg.h>
#include <strings.h>

#include "base/log.h"
#include "base/text.h"

void usage_error(const char *format, ...)
{
	char message[1200];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_line("%s", message);
	exit(EXIT_USAGE);
}

void option_error(int result, char **argv, const struct option *known)
{
	const char *word = argv[optind - 1];
	struct suggestions nearest = { .typed = word + strspn(word, "-") };

	if (result == ':')
		usage_error("%s needs a value; see --help", word);
	if (optopt && !after_prefix(word, "--"))
		usage_error("unknown option -%c; see --help", optopt);
	for (; known->name; known++)
		suggestions_offer(&nearest, known->name, known->name);
	usage_error("unknown option %s; did you mean --%s? See --help", word, nearest.best[0].text);
}

int options_format(const char *typed, const char *const names[])
{
	AUTO_BUFFER struct buffer list = {};

	for (int i = 0; names[i]; i++) {
		if (strcasecmp(typed, names[i]) == 0)
			return i;
		buffer_printf(&list, "%s%s", i ? ", " : "", names[i]);
	}
	usage_error("unknown format '%.64s'; choose one of %s", typed, buffer_text(&list));
}
