#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "base/buffer.h"

char *read_file(const char *format, ...)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || buffer_read(&text, fd) < 0)
		return NULL;
	while (text.size && isspace((unsigned char)text.data[text.size - 1]))
		text.size--;
	buffer_text(&text);
	return TAKE(text.data);
}

uint64_t stat_field(const char *stat, int place)
{
	/* The second field is a name in parentheses, which may hold anything. */
	const char *field = stat ? strrchr(stat, ')') : NULL;

	for (int at = 2; field && at < place; at++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}
