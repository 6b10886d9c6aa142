#include "collect/limit_changes.h"

#include <inttypes.h>
#include <unistd.h>

static const struct disk_limits unlimited_disk = { .bytes = { NO_LIMIT, NO_LIMIT },
						   .requests = { UINT32_MAX, UINT32_MAX } };

/* Takes over the texts. */
static void add_change(mark_list *found, const char *file, char *before, char *after)
{
	AUTO(mark_release)
	struct mark mark = { MARK_LIMIT_CHANGE, .count = 1, .limit = xstrdup(file) };

	mark.before = before;
	mark.after = after;
	if (!streq(before, after))
		PUSH(*found, mark_copy(&mark));
}

char *limit_text_of_pages(uint64_t pages)
{
	return pages == NO_LIMIT ? xstrdup("max") : xprintf("%" PRIu64, pages * getpagesize());
}

static char *quota_text(const struct cgroup_limits *limits)
{
	uint64_t quota_us = limits->quota_ns / MICROSECOND;
	uint64_t period_us = limits->period_ns / MICROSECOND;

	if (limits->quota_ns == NO_LIMIT)
		return xprintf("max %" PRIu64, period_us);
	return xprintf("%" PRIu64 " %" PRIu64, quota_us, period_us);
}

static void add_rate(struct buffer *out, const char *name, uint64_t rate, uint64_t none)
{
	if (rate == none)
		buffer_printf(out, " %s=max", name);
	else
		buffer_printf(out, " %s=%" PRIu64, name, rate);
}

static char *disk_text(const struct disk_limits *disk, const struct disk_limits *rates)
{
	struct buffer text = {};

	buffer_printf(&text, "%u:%u", disk->major, disk->minor);
	add_rate(&text, "rbps", rates->bytes[0], NO_LIMIT);
	add_rate(&text, "wbps", rates->bytes[1], NO_LIMIT);
	add_rate(&text, "riops", rates->requests[0], UINT32_MAX);
	add_rate(&text, "wiops", rates->requests[1], UINT32_MAX);
	return buffer_text(&text);
}

/* The limits on the same disk. NULL if it may be among those that are not listed. */
static const struct disk_limits *rates_on(const struct cgroup_limits *limits,
					  const struct disk_limits *disk)
{
	for (size_t i = 0; i < MIN(limits->n_disks, LIMITED_DISKS); i++)
		if (limits->disks[i].major == disk->major && limits->disks[i].minor == disk->minor)
			return &limits->disks[i];
	return limits->n_disks > LIMITED_DISKS ? NULL : &unlimited_disk;
}

static void list_disks(const struct limit_change *change, bool is_new, mark_list *found)
{
	for (size_t i = 0; i < MIN(change->before.n_disks, LIMITED_DISKS); i++) {
		const struct disk_limits *disk = &change->before.disks[i];
		const struct disk_limits *after = rates_on(&change->after, disk);

		if (after)
			add_change(found, "io.max", disk_text(disk, disk), disk_text(disk, after));
	}
	for (size_t i = 0; !is_new && i < MIN(change->after.n_disks, LIMITED_DISKS); i++) {
		const struct disk_limits *disk = &change->after.disks[i];

		if (rates_on(&change->before, disk) == &unlimited_disk)
			add_change(found, "io.max", disk_text(disk, &unlimited_disk),
				   disk_text(disk, disk));
	}
}

void limit_changes_list(const struct limit_change *change, bool is_new, mark_list *found)
{
	const struct cgroup_limits *before = &change->before, *after = &change->after;

	if (!is_new || before->quota_ns != NO_LIMIT)
		add_change(found, "cpu.max", quota_text(before), quota_text(after));
	if (!is_new || before->max_pages != NO_LIMIT)
		add_change(found, "memory.max", limit_text_of_pages(before->max_pages),
			   limit_text_of_pages(after->max_pages));
	if (!is_new || before->high_pages != NO_LIMIT)
		add_change(found, "memory.high", limit_text_of_pages(before->high_pages),
			   limit_text_of_pages(after->high_pages));
	list_disks(change, is_new, found);
}
