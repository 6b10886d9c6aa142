#include "history/stacks_block.h"

#include "base/text.h"
#include "history/sample_codec.h"

struct block *stacks_block_pack(const struct block_info *info, const struct sampling *sampling,
				const struct samples *samples)
{
	AUTO_BUFFER struct buffer content = {};
	struct block *block;

	varint_put_bytes(&content, sampling->event, strlen(sampling->event));
	varint_put(&content, sampling->period);
	samples_encode(samples, &content);
	block = block_pack(info, &content);
	FOR_EACH(sample, samples->all)
		block->n_samples += sample->count;
	return block;
}

struct samples *stacks_block_decode_some(struct reader content, struct sampling *sampling,
					 const struct sample_filter *filter)
{
	size_t size;
	const char *event = varint_get_bytes(&content, &size);

	*sampling = (struct sampling){ .period = varint_get(&content) };
	if (content.failed || size >= sizeof(sampling->event) || !text_is_valid(event, size))
		return NULL;
	memcpy(sampling->event, event, size);
	return samples_decode_some(content.next, content.end - content.next, filter);
}
