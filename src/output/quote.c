#include "output/quote.h"

#include <jansson.h>

static int append(const char *data, size_t size, void *out)
{
	buffer_add(out, data, size);
	return 0;
}

void quote_json(struct buffer *out, const char *text)
{
	json_auto_t *string = json_string(text);

	if (json_dump_callback(string, append, out, JSON_ENCODE_ANY) < 0)
		buffer_puts(out, "\"\"");
}

void quote_csv(struct buffer *out, const char *text, const char *separator)
{
	if (!strpbrk(text, "\"\r\n") && !strstr(text, separator)) {
		buffer_puts(out, text);
		return;
	}
	buffer_putc(out, '"');
	for (; *text; text++) {
		if (*text == '"')
			buffer_putc(out, '"');
		buffer_putc(out, *text);
	}
	buffer_putc(out, '"');
}

void quote_label(struct buffer *out, const char *text)
{
	for (;;) {
		size_t length = strcspn(text, "\\\"\n");

		buffer_add(out, text, length);
		text += length;
		if (!*text)
			return;
		buffer_putc(out, '\\');
		buffer_putc(out, (char)(*text == '\n' ? 'n' : *text));
		text++;
	}
}
