#include "output/frame_name.h"

#include <inttypes.h>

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
