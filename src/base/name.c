#include "base/name.h"

struct name *name_new(const char *text)
{
	size_t length = strlen(text);
	struct name *name = xcalloc(1, sizeof(*name) + length + 1);

	name->references = 1;
	name->length = length;
	name->plain = true;
	memcpy(name->text, text, length + 1);
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
			name->plain = false;
	return name;
}
