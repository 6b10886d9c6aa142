#include "output/frame_name.h"

#include <inttypes.h>

#include "base/hash.h"

struct numbered {
	UT_hash_handle hh;
	size_t number;
	char key[];
};

const char *frame_basename(const struct frame *frame)
{
	const char *slash;

	if (!frame->file)
		return "";
	slash = strrchr(frame->file, '/');
	return slash ? slash + 1 : frame->file;
}

void frame_add_name(struct buffer *out, const struct frame *frame)
{
	if (frame->function)
		buffer_puts(out, frame->function);
	else
		buffer_printf(out, "%s+0x%" PRIx64, frame_basename(frame), frame->offset);
	if (frame->kind == FRAME_KERNEL)
		buffer_puts(out, "_[k]");
}

void numbering_release(struct numbering *numbering)
{
	HASH_DESTROY(numbering->table, free);
	free(numbering->keys.items);
}

bool numbering_add(struct numbering *numbering, const void *key, size_t size, size_t *number)
{
	struct numbered *item;

	HASH_FIND(hh, numbering->table, key, size, item);
	if (item) {
		*number = item->number;
		return false;
	}
	item = xcalloc(1, sizeof(*item) + size + 1);
	memcpy(item->key, key, size);
	item->number = *number = numbering->keys.count;
	HASH_ADD_KEYPTR(hh, numbering->table, item->key, size, item);
	PUSH(numbering->keys, item->key);
	return true;
}

size_t numbering_of_text(struct numbering *numbering, const char *text)
{
	size_t number;

	numbering_add(numbering, text, strlen(text), &number);
	return number;
}
