#include "output/counts/host_formats.h"

#include "base/json_writer.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "output/quote.h"

static void put_json_object(struct buffer *out, const struct host_use *use, const char *prefix)
{
	bool open = false;

	for (enum host_figure figure = 0; figure < N_HOST_FIGURES; figure++) {
		const char *member = after_prefix(host_figures[figure].name, prefix);

		if (!member || !host_use_has(use, figure))
			continue;
		if (!open)
			json_open_object(out, prefix);
		open = true;
		json_put_count(out, member + 1, use->values[figure]);
	}
	if (open)
		json_close_object(out);
}

static void put_json_disks(struct buffer *out, const struct host_use *use, bool totals)
{
	const struct disk_use *ranked[MAX_HOST_DISKS];
	int count = host_use_rank(use, ranked);

	json_put_count(out, host_figures[HOST_DISKS_MEASURED_NS].name,
		       use->values[HOST_DISKS_MEASURED_NS]);
	json_open_array(out, "disks");
	for (int i = 0; i < count; i++) {
		json_open_object(out, NULL);
		json_put_string(out, "name", ranked[i]->name);
		json_put_bool(out, "stacked", ranked[i]->stacked);
		if (totals)
			json_put_count(out, "since_ns", ranked[i]->since_ns);
		for (int figure = 0; figure < N_DISK_FIGURES; figure++)
			json_put_count(out, disk_figures[figure].name, ranked[i]->values[figure]);
		json_close_object(out);
	}
	json_close_array(out);
}

void host_put_json(struct buffer *out, const struct host_use *use, bool totals)
{
	if (!use || !use->present)
		return;
	json_open_object(out, "host_use");
	put_json_object(out, use, "pressure");
	put_json_object(out, use, "memory");
	if (host_use_has(use, HOST_DISKS_MEASURED_NS))
		put_json_disks(out, use, totals);
	json_close_object(out);
}

static void put_pressure_metrics(const struct exposition *to, const struct host_use *use)
{
	static const char *const labels[] = {
		[HOST_CPU_SOME_NS] = "resource=\"cpu\",kind=\"some\"",
		[HOST_MEMORY_SOME_NS] = "resource=\"memory\",kind=\"some\"",
		[HOST_MEMORY_FULL_NS] = "resource=\"memory\",kind=\"full\"",
		[HOST_IO_SOME_NS] = "resource=\"io\",kind=\"some\"",
		[HOST_IO_FULL_NS] = "resource=\"io\",kind=\"full\"",
	};

	metrics_put_family(to, "host_pressure_seconds_total", "counter",
			   "Time in which some or all of the host's work stalled for a resource.");
	for (enum host_figure figure = HOST_CPU_SOME_NS; figure < LENGTH(labels); figure++) {
		buffer_printf(to->out, "cgprofd_host_pressure_seconds_total{%s}", labels[figure]);
		metrics_put_value(to->out, UNIT_NANOSECONDS, use->values[figure]);
	}
}

static void put_disk_metric(const struct exposition *to, const struct host_use *use,
			    enum disk_figure figure)
{
	const struct host_figure_info *info = &disk_figures[figure];

	metrics_put_family(to, info->metric, "counter", info->help);
	for (const struct disk_use *disk = use->disks; disk < use->disks + use->n_disks; disk++) {
		buffer_printf(to->out, "cgprofd_%s{disk=\"", info->metric);
		quote_label(to->out, disk->name);
		buffer_printf(to->out, "\",stacked=\"%s\"}", disk->stacked ? "true" : "false");
		metrics_put_value(to->out, info->unit, disk->values[figure]);
	}
}

void host_put_metrics(const struct exposition *to, const struct host_use *use)
{
	if (host_use_has(use, HOST_PRESSURE_MEASURED_NS))
		put_pressure_metrics(to, use);
	for (enum host_figure figure = 0; figure < N_HOST_FIGURES; figure++) {
		const struct host_figure_info *info = &host_figures[figure];

		if (!info->metric || !host_use_has(use, figure))
			continue;
		metrics_put_family(to, info->metric, "gauge", info->help);
		buffer_printf(to->out, "cgprofd_%s", info->metric);
		metrics_put_value(to->out, info->unit, use->values[figure]);
	}
	for (enum disk_figure figure = 0; use->n_disks && figure < N_DISK_FIGURES; figure++)
		put_disk_metric(to, use, figure);
}

static void put_csv_headings(struct buffer *out)
{
	buffer_puts(out, "start,end,gap,disk,stacked");
	for (int figure = 0; figure < N_DISK_FIGURES; figure++)
		buffer_printf(out, ",%s", disk_figures[figure].name);
	for (int figure = 0; figure < N_HOST_FIGURES; figure++)
		buffer_printf(out, ",%s", host_figures[figure].name);
	buffer_putc(out, '\n');
}

static void put_csv_fields(struct buffer *out, const uint64_t *values, int count, uint32_t known)
{
	for (int i = 0; i < count; i++) {
		buffer_putc(out, ',');
		if (known >> i & 1)
			buffer_put_u64(out, values[i]);
	}
}

/* Without a name, the disk is the sum of all, on the host's line. Without `use`, it is a gap. */
static void put_csv_line(struct buffer *out, struct span span, const struct host_use *use,
			 const struct disk_use *disk)
{
	uint32_t present = use ? use->present : 0, of_disks = 1U << HOST_DISKS_MEASURED_NS;
	uint32_t known = *disk->name ? ~0U : ~(1U << DISK_BUSY_NS);

	buffer_printf(out, "%s,%s,%s,", time_rfc3339(span.from_ns).text,
		      time_rfc3339(span.to_ns).text, use ? "false" : "true");
	quote_csv(out, disk->name, ",");
	buffer_puts(out, !*disk->name ? "," : disk->stacked ? ",true" : ",false");
	put_csv_fields(out, disk->values, N_DISK_FIGURES, present & of_disks ? known : 0);
	put_csv_fields(out, use ? use->values : no_usage, N_HOST_FIGURES,
		       *disk->name ? present & of_disks : present);
	buffer_putc(out, '\n');
}

static void put_csv_lines(struct buffer *out, struct span span, const struct host_use *use,
			  bool with_host)
{
	const struct disk_use *ranked[MAX_HOST_DISKS], all = host_use_all_disks(use);
	int count = host_use_rank(use, ranked);

	if (with_host)
		put_csv_line(out, span, use, &all);
	for (int i = 0; i < count; i++)
		put_csv_line(out, span, use, ranked[i]);
}

bool host_csv_write(const struct snapshot *snapshot, struct cursor *cursor, struct buffer *out)
{
	const struct snapshot_header *header = &snapshot->header;
	struct span span = { header->started_ns, header->time_ns };

	if (header->window && !header->gaps)
		span.from_ns = span.to_ns - MIN(span.to_ns, header->elapsed_ns);
	put_csv_headings(out);
	put_csv_lines(out, span, &header->host_use, true);
	return false;
}

bool host_csv_write_timeline(const struct timeline *timeline, struct cursor *cursor,
			     struct buffer *out)
{
	struct timeline_walk *walk = &cursor->walk;
	size_t enough = out->size + PIECE_SIZE;

	if (cursor->section++ == 0)
		put_csv_headings(out);
	while (out->size < enough) {
		if (!timeline_walk_next(timeline, walk))
			return false;
		if (walk->step)
			put_csv_lines(out, walk->span, walk->step->host_use, !timeline->disk);
		else
			put_csv_line(out, walk->span, NULL, &(struct disk_use){});
	}
	return true;
}
