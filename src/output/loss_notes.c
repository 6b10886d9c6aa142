#include "output/loss_notes.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/human.h"
#include "base/text.h"
#include "base/wall_time.h"

void losses_add_remedy(struct buffer *out, enum loss loss)
{
	if (loss_table[loss].remedy)
		buffer_printf(out, "; %s", loss_table[loss].remedy);
}

/* The name leads to the metric, and to the manual. */
static void add_cause(struct buffer *out, const struct snapshot_header *header, enum loss loss)
{
	buffer_printf(out, "%s (%s: %" PRIu64 ")", loss_table[loss].what, loss_names[loss],
		      header->losses[loss]);
}

void losses_add_unattributed(struct buffer *out, const struct snapshot_header *header)
{
	uint64_t wait_ns = header->unattributed[COLUMN_WAIT_NS];

	buffer_printf(out, "%s of the host's busy CPU time",
		      human_share(losses_unattributed_share(header)).text);
	if (wait_ns)
		buffer_printf(
			out, " and %s of its waiting",
			human_share(share_of_whole(wait_ns, header->system[COLUMN_WAIT_NS])).text);
	buffer_printf(out, " %s no cgroup", wait_ns ? "have" : "has");
}

/* The causes share one figure, since a charge that has no cgroup does not tell why. */
static void add_unattributed_note(struct buffer *out, const struct snapshot_header *header)
{
	enum loss remedied = LOSS_COUNT;
	const char *separator = ": ";

	if (!header->unattributed[COLUMN_CPU_NS] && !header->unattributed[COLUMN_WAIT_NS])
		return;
	losses_add_unattributed(out, header);
	if (header->subtree) {
		buffer_puts(out,
			    ": inside a cgroup namespace only a subtree can be named, and the rest "
			    "is unattributed; mount the host's /sys/fs/cgroup to see all\n");
		return;
	}
	buffer_puts(out, ", so any cgroup's figures may be too low");
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
		if (loss_table[loss].harm != HARM_UNATTRIBUTED || !header->losses[loss])
			continue;
		buffer_puts(out, separator);
		separator = ", and ";
		add_cause(out, header, loss);
		if (remedied == LOSS_COUNT && loss_table[loss].remedy)
			remedied = loss;
	}
	if (remedied != LOSS_COUNT)
		losses_add_remedy(out, remedied);
	buffer_putc(out, '\n');
}

static void add_unattributed_part(struct buffer *out, const struct snapshot_header *header,
				  column_set columns, const char *what)
{
	uint64_t part = usage_sum(header->unattributed, columns);

	if (part)
		buffer_printf(
			out, "%s of the host's %s no cgroup\n",
			human_share(share_of_whole(part, usage_sum(header->system, columns))).text,
			what);
}

void losses_add_stall(struct buffer *out, const struct snapshot_header *header)
{
	buffer_printf(
		out, "%s for %s (%s of the time)", loss_table[LOSS_STALLED_SECONDS].what,
		human_duration(losses_stalled_ns(header)).text,
		human_share(share_of_whole(losses_stalled_ns(header), header->elapsed_ns)).text);
}

/* Each wait ends in a switch to a task, and there are as many of those as switches from one. */
static void add_untimed(struct buffer *out, const struct snapshot_header *header, enum loss loss)
{
	uint64_t waits = header->system[COLUMN_VOLUNTARY] + header->system[COLUMN_INVOLUNTARY];

	buffer_printf(
		out, "%s of the host's waits for a CPU were not timed, so waiting may be too low: ",
		human_share(share_of_whole(header->losses[loss], waits)).text);
}

void losses_add_notes(struct buffer *out, const struct snapshot_header *header)
{
	static const char *const effects[HARM_COUNTS + 1] = {
		[HARM_BLOCKED] = "blocked time may be too low: ",
		[HARM_REPLIES] = "some replies may be missing: ",
		[HARM_COUNTS] = "",
	};

	add_unattributed_note(out, header);
	add_unattributed_part(out, header, BLOCKED_COLUMNS, "blocked time has");
	add_unattributed_part(out, header, COLUMN_BIT(COLUMN_REPLIES), "replies have");
	/* Sums are exact across a stall. Only the past has steps. */
	if (header->gaps && losses_stalled_ns(header)) {
		losses_add_stall(out, header);
		buffer_puts(out, ", so that time has only averages, and cannot be divided");
		losses_add_remedy(out, LOSS_STALLED_SECONDS);
		buffer_putc(out, '\n');
	}
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
		if (!loss_affects_counts(loss, header->losses[loss],
					 header->system[COLUMN_SWITCHES]))
			continue;
		if (loss_table[loss].harm == HARM_WAITS)
			add_untimed(out, header, loss);
		else if (effects[loss_table[loss].harm])
			buffer_puts(out, effects[loss_table[loss].harm]);
		else
			continue;
		add_cause(out, header, loss);
		losses_add_remedy(out, loss);
		buffer_putc(out, '\n');
	}
}

void losses_add_samples(struct buffer *out, const struct profile *profile, const char *window)
{
	const struct loss_extent *loss = &profile->loss;

	buffer_printf(out, "%s%s of the host's samples in %s were lost (%" PRIu64 ", from %s): %s",
		      loss->of_subtree ? "up to " : "",
		      human_share(profile_lost_share(profile)).text, window, profile->lost,
		      time_span(loss->span.from_ns, loss->span.to_ns).text,
		      loss_table[loss->cause].what);
	if (loss->both_causes)
		buffer_printf(out, "; at other moments, %s",
			      loss_table[loss->cause == LOSS_SAMPLE_DROPPED ? LOSS_SAMPLE_SKIPPED
									    : LOSS_SAMPLE_DROPPED]
				      .what);
}

enum loss loss_of_cut(const char *mark)
{
	AUTO_FREE char *name = xprintf("cut_%s", after_prefix(mark, "[cut: ") ?: "");
	enum loss loss = 0;

	name[strcspn(name, "]")] = '\0';
	for (char *space = name; (space = strchr(space, ' '));)
		*space = '_';
	while (loss < LOSS_COUNT && !streq(name, loss_names[loss]))
		loss++;
	return loss;
}
