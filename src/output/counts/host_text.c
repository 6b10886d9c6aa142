#include "output/counts/host_text.h"

#include "base/clock.h"
#include "base/human.h"
#include "base/text.h"
#include "base/wall_time.h"

#define TIME_WIDTH 8
#define PERCENT_WIDTH 4
#define BYTES_WIDTH 7
#define DISK_CELLS_WIDTH 58
#define STACKED_MARK "*"
#define NARROWEST_NAME 8
#define GLANCE_NAME_WIDTH 15

static const struct human unknown = { "-" };
/* Each is as wide as its column. */
static const char *const disk_titles[] = { "BUSY%",    " READ/S",  "WRITE/S",  "READS/S",
					   "WRITES/S", "PER READ", "PER WRITE" };

/* Without its sign. Only nothing is 0. */
static struct human percent(uint64_t part_ns, uint64_t whole_ns)
{
	double value = 100 * share_of_whole(part_ns, whole_ns);
	struct human human = { "<0.1" };

	if (!whole_ns)
		return unknown;
	if (!part_ns || value >= 0.1)
		snprintf(human.text, sizeof(human.text), "%.*f", part_ns && value < 9.95, value);
	return human;
}

static struct human pressure(const struct host_use *use, enum host_figure figure)
{
	return percent(use->values[figure], use->values[HOST_PRESSURE_MEASURED_NS]);
}

static struct human level(const struct host_use *use, enum host_figure figure)
{
	return host_use_has(use, figure) ? human_bytes((double)use->values[figure]) : unknown;
}

static struct human busy(const struct host_use *use, const struct disk_use *disk)
{
	return percent(disk->values[DISK_BUSY_NS], use->values[HOST_DISKS_MEASURED_NS]);
}

static struct human rate(const struct host_use *use, const struct disk_use *disk,
			 enum disk_figure figure)
{
	uint64_t measured_ns = use->values[HOST_DISKS_MEASURED_NS];
	double value = (double)disk->values[figure] * SECOND / (double)MAX(measured_ns, 1);

	if (!measured_ns)
		return unknown;
	return disk_figures[figure].unit == UNIT_BYTES ? human_bytes(value) : human_rate(value);
}

/* The kernel gives whole milliseconds, which a few quick requests do not fill. */
static struct human mean(const struct disk_use *disk, enum disk_figure time, enum disk_figure count)
{
	if (!disk->values[count])
		return unknown;
	return disk->values[time] ? human_duration(disk->values[time] / disk->values[count])
				  : (struct human){ "<1ms" };
}

/* Appends as many cells as fit in `room`; without a disk, their titles. */
static void add_disk_cells(struct buffer *out, const struct host_use *use,
			   const struct disk_use *disk, int room)
{
	const struct disk_use *shown = disk ?: &(struct disk_use){};
	const struct human cells[] = { busy(use, shown),
				       rate(use, shown, DISK_READ_BYTES),
				       rate(use, shown, DISK_WRITTEN_BYTES),
				       rate(use, shown, DISK_READS),
				       rate(use, shown, DISK_WRITES),
				       mean(shown, DISK_READ_NS, DISK_READS),
				       mean(shown, DISK_WRITE_NS, DISK_WRITES) };

	for (size_t i = 0; i < LENGTH(disk_titles); i++) {
		int width = (int)strlen(disk_titles[i]);

		room -= 1 + width;
		if (room >= 0)
			buffer_printf(out, " %*s", width, disk ? cells[i].text : disk_titles[i]);
	}
}

static void add_name(struct buffer *out, const struct disk_use *disk, int most_width)
{
	AUTO_BUFFER struct buffer name = {};

	text_add_printable(&name, disk->name);
	text_add_fitted(out, buffer_text(&name), MIN(text_width(buffer_text(&name)), most_width));
}

void host_add_glance(struct buffer *out, const struct host_use *use)
{
	const struct disk_use *ranked[MAX_HOST_DISKS];
	size_t start = out->size;

	if (use->values[HOST_PRESSURE_MEASURED_NS])
		buffer_printf(out, "pressure cpu %s%% mem %s%% io %s%%, ",
			      pressure(use, HOST_CPU_SOME_NS).text,
			      pressure(use, HOST_MEMORY_SOME_NS).text,
			      pressure(use, HOST_IO_SOME_NS).text);
	if (host_use_has(use, HOST_AVAILABLE_BYTES))
		buffer_printf(out, "%s avail, ", level(use, HOST_AVAILABLE_BYTES).text);
	if (host_use_rank(use, ranked)) {
		add_name(out, ranked[0], GLANCE_NAME_WIDTH);
		buffer_printf(out, " %s%% busy, ", busy(use, ranked[0]).text);
	}
	if (out->size > start)
		out->size -= 2;
}

static void add_memory(struct buffer *out, const struct host_use *use)
{
	struct human now = level(use, HOST_AVAILABLE_BYTES);
	struct human least = level(use, HOST_LEAST_AVAILABLE_BYTES);

	buffer_printf(out, "Host memory: %s of %s available", now.text,
		      level(use, HOST_TOTAL_BYTES).text);
	if (host_use_has(use, HOST_LEAST_AVAILABLE_BYTES) && !streq(least.text, now.text))
		buffer_printf(out, " (least %s)", least.text);
	if (use->values[HOST_SWAP_TOTAL_BYTES])
		buffer_printf(out, ", %s in swap", level(use, HOST_SWAP_BYTES).text);
	else if (host_use_has(use, HOST_SWAP_TOTAL_BYTES))
		buffer_puts(out, ", no swap");
	buffer_putc(out, '\n');
}

static void add_disks(struct buffer *out, const struct host_use *use, int most, int width)
{
	const struct disk_use *ranked[MAX_HOST_DISKS];
	int all = host_use_rank(use, ranked), count = MIN(all, most);
	int room = MAX(width - DISK_CELLS_WIDTH, NARROWEST_NAME);
	int name_width = (int)strlen("DISK");
	struct buffer names[MAX_HOST_DISKS] = {};
	bool stacked = false;

	for (int i = 0; i < count; i++) {
		add_name(&names[i], ranked[i], room - ranked[i]->stacked);
		buffer_puts(&names[i], ranked[i]->stacked ? STACKED_MARK : "");
		name_width = MAX(name_width, text_width(buffer_text(&names[i])));
		stacked |= ranked[i]->stacked;
	}
	buffer_printf(out, "%-*s", name_width, "DISK");
	add_disk_cells(out, use, NULL, width - name_width);
	buffer_putc(out, '\n');
	for (int i = 0; i < count; i++) {
		text_add_fitted(out, buffer_text(&names[i]), name_width);
		add_disk_cells(out, use, ranked[i], width - name_width);
		buffer_putc(out, '\n');
		buffer_release(&names[i]);
	}
	if (stacked)
		buffer_puts(out,
			    STACKED_MARK " passes its requests on to other disks or to a file\n");
	if (count < all)
		buffer_printf(out, "and %d more, which --host shows\n", all - count);
}

static void add_summary(struct buffer *out, const struct host_use *use, int most_disks, int width)
{
	if (use->values[HOST_PRESSURE_MEASURED_NS])
		buffer_printf(
			out,
			"Host pressure: cpu %s%%, memory %s%% (full %s%%), io %s%% (full %s%%)\n",
			pressure(use, HOST_CPU_SOME_NS).text,
			pressure(use, HOST_MEMORY_SOME_NS).text,
			pressure(use, HOST_MEMORY_FULL_NS).text,
			pressure(use, HOST_IO_SOME_NS).text, pressure(use, HOST_IO_FULL_NS).text);
	if (host_use_has(use, HOST_AVAILABLE_BYTES))
		add_memory(out, use);
	if (use->n_disks)
		add_disks(out, use, most_disks, width);
	else if (host_use_has(use, HOST_DISKS_MEASURED_NS))
		buffer_puts(out, "Host disks: idle\n");
}

void host_add_summary(struct buffer *out, const struct host_use *use, int most_disks, int width)
{
	AUTO_BUFFER struct buffer text = {};

	width = width ?: INT32_MAX;
	add_summary(&text, use, most_disks, width);
	for (char *rest = buffer_text(&text), *line; *(line = strsep(&rest, "\n"));)
		text_add_wrapped(out, line, width);
}

/* The clocks of the two lengths are read a moment apart. */
static void add_if_partly(struct buffer *out, const struct snapshot_header *header,
			  enum host_figure figure, const char *what)
{
	uint64_t measured_ns = header->host_use.values[figure];

	if (host_use_has(&header->host_use, figure) &&
	    measured_ns + MAX(SECOND, header->elapsed_ns / 100) <= header->elapsed_ns)
		buffer_printf(out, "the host's %s measured for only %s of these %s\n", what,
			      human_duration(measured_ns).text,
			      human_duration(header->elapsed_ns).text);
}

void host_add_notes(struct buffer *out, const struct snapshot_header *header)
{
	const struct host_use *use = &header->host_use;

	if (!use->present)
		buffer_puts(out, "the host's pressure, memory and disks were not recorded\n");
	else if (!host_use_has(use, HOST_PRESSURE_MEASURED_NS))
		buffer_puts(out,
			    "the host's pressure was not measured; `cgprofd check` says why\n");
	if (use->present && !host_use_has(use, HOST_DISKS_MEASURED_NS))
		buffer_puts(out, "the host's disks were not measured; `cgprofd check` says why\n");
	add_if_partly(out, header, HOST_PRESSURE_MEASURED_NS, "pressure was");
	add_if_partly(out, header, HOST_DISKS_MEASURED_NS, "disks were");
}

void host_timeline_add_heading(struct buffer *out, const struct timeline *timeline)
{
	buffer_puts(out, timeline->disk ? "The disk " : "The host");
	text_add_printable(out, timeline->disk ?: "");
	buffer_printf(out, "\n%s.\n",
		      time_span(timeline->header.started_ns, timeline->header.time_ns).text);
	if (!timeline->disk)
		buffer_printf(out, "%*s ------ PRESSURE %% ------\n", TIME_WIDTH, "");
}

static bool has_swap(const struct timeline *timeline)
{
	return timeline->header.host_use.values[HOST_SWAP_TOTAL_BYTES] ||
	       (timeline->steps.count &&
		timeline->steps.items->host_use->values[HOST_SWAP_TOTAL_BYTES]);
}

void host_timeline_add_titles(struct buffer *out, const struct timeline *timeline)
{
	if (timeline->disk)
		add_disk_cells(out, &timeline->header.host_use, NULL, DISK_CELLS_WIDTH);
	else
		buffer_printf(out,
			      "  CPU  MEM FULL   IO FULL   AVAIL%s  READ/S WRITE/S BUSY%% DISK",
			      has_swap(timeline) ? "    SWAP" : "");
}

void host_timeline_add_row(struct buffer *out, const struct timeline *timeline,
			   const struct host_use *use, int width)
{
	const struct disk_use *ranked[MAX_HOST_DISKS], all = host_use_all_disks(use);
	int count = host_use_rank(use, ranked);
	size_t start = out->size;

	if (timeline->disk) {
		add_disk_cells(out, use, count ? ranked[0] : &all, DISK_CELLS_WIDTH);
		return;
	}
	for (enum host_figure figure = HOST_CPU_SOME_NS; figure <= HOST_IO_FULL_NS; figure++)
		buffer_printf(out, " %*s", PERCENT_WIDTH, pressure(use, figure).text);
	buffer_printf(out, " %*s", BYTES_WIDTH, level(use, HOST_LEAST_AVAILABLE_BYTES).text);
	if (has_swap(timeline))
		buffer_printf(out, " %*s", BYTES_WIDTH, level(use, HOST_SWAP_BYTES).text);
	buffer_printf(out, " %*s %*s %5s", BYTES_WIDTH, rate(use, &all, DISK_READ_BYTES).text,
		      BYTES_WIDTH, rate(use, &all, DISK_WRITTEN_BYTES).text,
		      busy(use, count ? ranked[0] : &all).text);
	if (!count)
		return;
	buffer_putc(out, ' ');
	add_name(out, ranked[0],
		 MAX((width ?: INT32_MAX) - TIME_WIDTH - (int)(out->size - start), NARROWEST_NAME));
}
