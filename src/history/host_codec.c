#include "history/host_codec.h"

#include "base/text.h"

#define DISK_IS_STACKED 1

static void put_figures(struct buffer *out, const struct host_figure_info *table, uint32_t mask,
			const uint64_t *values)
{
	varint_put(out, mask);
	for (; mask; mask &= mask - 1)
		varint_put(out, values[__builtin_ctz(mask)] / table[__builtin_ctz(mask)].grain);
}

void host_use_encode(struct buffer *out, const struct host_use *use)
{
	put_figures(out, host_figures, use->present, use->values);
	varint_put(out, use->n_disks);
	for (const struct disk_use *disk = use->disks; disk < use->disks + use->n_disks; disk++) {
		varint_put_bytes(out, disk->name, strlen(disk->name));
		varint_put(out, disk->stacked ? DISK_IS_STACKED : 0);
		put_figures(out, disk_figures, (1U << N_DISK_FIGURES) - 1, disk->values);
	}
}

/* Skips the figures of later versions, and returns the mask of the others. */
static uint32_t get_figures(struct reader *in, const struct host_figure_info *table, int count,
			    uint64_t *values)
{
	uint64_t mask = varint_get(in);

	for (uint64_t left = mask; left; left &= left - 1) {
		int figure = __builtin_ctzll(left);
		uint64_t grains = varint_get(in);

		if (figure < count)
			values[figure] = grains * table[figure].grain;
	}
	return mask & ((1U << count) - 1);
}

static void get_disk(struct reader *in, struct host_use *use)
{
	struct disk_use *disk = &use->disks[use->n_disks];
	size_t size;
	const char *name = varint_get_bytes(in, &size);

	*disk = (struct disk_use){ .stacked = varint_get(in) & DISK_IS_STACKED };
	get_figures(in, disk_figures, N_DISK_FIGURES, disk->values);
	if (size < sizeof(disk->name) && text_is_valid(name, size))
		memcpy(disk->name, name, size);
	if (*disk->name && host_use_find(use, disk->name) < 0)
		use->n_disks++;
	else
		reader_fail(in);
}

void host_use_decode(struct reader *in, struct host_use *use)
{
	host_use_clear(use);
	use->present = get_figures(in, host_figures, N_HOST_FIGURES, use->values);
	for (size_t n = varint_get_below(in, MAX_HOST_DISKS + 1); n && !in->failed; n--)
		get_disk(in, use);
}
