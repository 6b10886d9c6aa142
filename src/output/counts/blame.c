#include "output/counts/blame.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/wall_time.h"
#include "cgroup/left_out.h"
#include "cgroup/path_name.h"
#include "counts/blockers.h"
#include "output/counts/figures.h"

#define BAR "##########"

static void put_name(struct buffer *out, const struct path *path)
{
	AUTO_FREE char *name = path_full_name(path);

	text_add_printable(out, name);
}

static void put_quantile(struct buffer *out, const struct waits *waits, int percent)
{
	uint64_t limit = waits_quantile(waits, percent / 100.0);

	buffer_printf(out, ", p%d %s %s", percent, limit == UINT64_MAX ? ">" : "<",
		      human_duration(MIN(limit, waits_bucket_limit(WAIT_BUCKETS - 2))).text);
}

static void put_heading(struct buffer *out, const struct snapshot_header *header,
			const struct snapshot_row *row)
{
	const char *image = labels_get(path_labels(row->path), LABEL_IMAGE);

	put_name(out, row->path);
	buffer_puts(out, row->removed ? " (removed)" : "");
	buffer_puts(out, *image ? ", from the image " : "");
	text_add_printable(out, image);
	buffer_putc(out, '\n');
	if (header->gaps)
		buffer_printf(out, "%s\n", time_span(header->started_ns, header->time_ns).text);
}

static void put_cpu_summary(struct buffer *out, const struct snapshot_header *header,
			    const uint64_t *usage, const struct waits *waits)
{
	buffer_printf(out, "In %s it ran for %s", human_duration(header->elapsed_ns).text,
		      human_duration(usage[COLUMN_CPU_NS]).text);
	if (usage[COLUMN_STOLEN_NS])
		buffer_printf(out, " (%s stolen)", human_duration(usage[COLUMN_STOLEN_NS]).text);
	if (header->schema.waits)
		buffer_printf(out, " and waited %s for a CPU",
			      human_duration(usage[COLUMN_WAIT_NS]).text);
	buffer_puts(out, ".\n");
	if (!waits_count(waits))
		return;
	buffer_printf(out, "%s waits", human_count((double)waits_count(waits)).text);
	put_quantile(out, waits, 50);
	put_quantile(out, waits, 99);
	buffer_printf(out, "; preempted %s times, slept %s times.\n",
		      human_count((double)usage[COLUMN_INVOLUNTARY]).text,
		      human_count((double)usage[COLUMN_VOLUNTARY]).text);
}

static void put_blocked_summary(struct buffer *out, const uint64_t *usage)
{
	const char *separator = ": ";

	buffer_printf(out, "It was blocked for %s",
		      human_duration(usage_sum(usage, BLOCKED_COLUMNS)).text);
	for (column_set left = BLOCKED_COLUMNS & usage_filled(usage); left; separator = ", ") {
		enum column column = usage_largest(usage, left);

		buffer_printf(out, "%s%s %s", separator, column_member(column),
			      human_duration(usage[column]).text);
		left &= ~COLUMN_BIT(column);
	}
	buffer_puts(out, ".\n");
}

static void put_reply_summary(struct buffer *out, const struct snapshot_header *header,
			      const uint64_t *usage)
{
	uint64_t replies = usage[COLUMN_REPLIES];
	double seconds = (double)MAX(header_measured_ns(header, COLUMN_REPLIES), 1) / SECOND;

	if (!replies) {
		buffer_printf(
			out, "It gave no replies, though requests waited %s in all: a " STALL ".\n",
			human_duration(usage[COLUMN_REPLY_NS]).text);
		return;
	}
	buffer_printf(out, "It gave %s %s (%s a second), after %s on average.\n",
		      human_count((double)replies).text, replies == 1 ? "reply" : "replies",
		      human_rate((double)replies / seconds).text,
		      human_duration(usage[COLUMN_REPLY_NS] / replies).text);
}

/* What there is nothing to tell of shares the last line. */
static void put_other_summaries(struct buffer *out, const struct snapshot_header *header,
				const uint64_t *usage)
{
	column_set measured = schema_columns(&header->schema);
	const char *no_blocked = NULL, *no_replies = NULL;

	if (!(measured & BLOCKED_COLUMNS))
		no_blocked = "Blocked time was not measured.";
	else if (!usage_sum(usage, BLOCKED_COLUMNS))
		no_blocked = "It was not blocked.";
	else
		put_blocked_summary(out, usage);
	if (!(measured & REPLY_COLUMNS))
		no_replies = "Replies were not timed.";
	else if (!(usage_filled(usage) & REPLY_COLUMNS))
		no_replies = "It gave no replies on TCP.";
	else
		put_reply_summary(out, header, usage);
	if (no_blocked || no_replies)
		buffer_printf(out, "%s%s%s\n", no_blocked ?: "",
			      no_blocked && no_replies ? " " : "", no_replies ?: "");
}

static void put_amount(struct buffer *out, uint64_t part_ns, uint64_t total_ns)
{
	double share = share_of_whole(part_ns, total_ns);

	buffer_printf(out, "%5.1f%%  %-10.*s  %6s  ", 100 * share, (int)(10 * share + 0.5), BAR,
		      human_duration(part_ns).text);
}

/* Returns false if the cgroup has no name here. */
static bool put_cgroup(struct buffer *out, struct path *path, bool descendants)
{
	if (is_left_out(path->text)) {
		buffer_puts(out, "cgroups that are not in this file");
		return false;
	}
	put_name(out, path);
	buffer_puts(out, culprit_suffix(&(struct culprit){ path, .descendants = descendants }));
	return true;
}

static void put_culprit(struct buffer *out, const struct culprit *culprit,
			const struct path *victim)
{
	static const char *const meanings[CULPRIT_KINDS] = {
		[CULPRIT_IDLE] = "the CPU was waking up",
		[CULPRIT_THROTTLED] = "by cpu.max, not by a neighbour",
		[CULPRIT_OTHER] = "its cgroup is not known",
		[CULPRIT_UNKNOWN] = "nothing tells who it was",
		[CULPRIT_STOLEN] = "by the hypervisor, not by a cgroup",
		[CULPRIT_FREEZER] = "its cgroup or one above was frozen",
		[CULPRIT_SIGNAL] = "a stop signal, or a debugger",
	};
	const char *meaning = meanings[culprit->kind];

	if (!culprit->path)
		buffer_puts(out, culprit_kind_names[culprit->kind]);
	else if (!put_cgroup(out, culprit->path, culprit->descendants))
		return;
	else if (path_is_within(culprit->path->text, victim->text))
		meaning = "its own tasks";
	else if (culprit->descendants)
		meaning = "smaller descendants";
	else if (culprit->path->length == 1)
		meaning = culprit->reason == REASON_CPU
				  ? "the root's own tasks, such as kernel threads"
				  : "such as kernel threads";
	if (culprit->kind == CULPRIT_OTHER && culprit->reason != REASON_CPU)
		meaning = "too many or too small to name";
	if (meaning)
		buffer_printf(out, " (%s)", meaning);
}

/* The quotas that can have held the row back: above it, its own, and below it. */
static void put_quotas(struct buffer *out, const struct snapshot *snapshot,
		       const struct path *victim)
{
	int shown = 0;

	for (const struct snapshot_row *row = snapshot->rows;
	     row < snapshot->rows + snapshot->n_rows && shown < 3; row++) {
		const struct readings *quota = row->readings;

		if (!readings_quota(quota) || !(path_is_within(row->path->text, victim->text) ||
						path_is_within(victim->text, row->path->text)))
			continue;
		buffer_puts(out, shown++ ? "cpu.max of " : "\ncpu.max of ");
		put_name(out, row->path);
		buffer_printf(out,
			      " is %.3g CPUs; throttled in %" PRIu64 " of %" PRIu64 " periods.\n",
			      readings_quota(quota), readings_get(quota, COLUMN_THROTTLED_PERIODS),
			      readings_get(quota, COLUMN_PERIODS));
	}
}

static void put_waits(struct buffer *out, const struct snapshot *snapshot,
		      const struct path *victim, const struct waits *waits)
{
	struct culprit ranked[MAX_RANKED];
	int count = waits_rank(waits, REASON_CPU, ranked);

	if (!count)
		return;
	buffer_puts(out, "\n SHARE                WAIT  DELAYED BY\n");
	for (int i = 0; i < count; i++) {
		put_amount(out, ranked[i].wait_ns, waits->total_ns[REASON_CPU]);
		put_culprit(out, &ranked[i], victim);
		buffer_putc(out, '\n');
	}
	if (waits_amount(waits, CULPRIT_THROTTLED))
		put_quotas(out, snapshot, victim);
}

static void put_grower(struct buffer *out, const struct blocker *blocker)
{
	put_cgroup(out, blocker->path, blocker->descendants);
	if (blocker->part == REASON_MEMORY)
		buffer_puts(out, " (inferred: grew while the host was short)");
	else
		buffer_printf(out, " (inferred: grew below a common %s)",
			      blocker_shortage(blocker));
}

static void put_blocker(struct buffer *out, const struct blocker *blocker,
			const struct path *victim)
{
	buffer_printf(out, "%-7s  ", reason_table[blocker->reason].name);
	if (blocker->limit) {
		buffer_printf(out, "%s of ", blocker->limit);
		if (blocker->path)
			put_cgroup(out, blocker->path, blocker->descendants);
		else
			buffer_puts(out, "a cgroup that is not known");
		buffer_puts(out, blocker_is_inferred(blocker) ? " (inferred)" : "");
	} else if (blocker->path && blocker_shortage(blocker)) {
		put_grower(out, blocker);
	} else if (blocker->address) {
		buffer_puts(out, address_text(blocker->address).text);
	} else {
		put_culprit(out,
			    &(struct culprit){ blocker->path, 0, blocker->kind,
					       blocker->descendants, blocker->reason },
			    victim);
	}
	buffer_putc(out, '\n');
}

/* A line for the rest takes the room of one more entry, so it never stands for one alone. */
static int count_shown(int count, size_t most)
{
	return (size_t)count > most + 1 ? (int)most : count;
}

static void put_blockers(struct buffer *out, const struct snapshot_row *row,
			 const struct waits *waits, size_t most)
{
	struct blocker ranked[MAX_BLOCKERS];
	int count = waits_rank_blockers(waits, ranked), shown = count_shown(count, most);
	uint64_t total_ns = usage_sum(row->total, BLOCKED_COLUMNS), rest_ns = 0;

	if (!count)
		return;
	buffer_puts(out, "\n SHARE             BLOCKED  ON       BY\n");
	for (int i = 0; i < shown; i++) {
		put_amount(out, ranked[i].blocked_ns, total_ns);
		put_blocker(out, &ranked[i], row->path);
	}
	if (shown == count)
		return;
	for (int i = shown; i < count; i++)
		rest_ns += ranked[i].blocked_ns;
	put_amount(out, rest_ns, total_ns);
	buffer_printf(out, "%d smaller culprits\n", count - shown);
}

/* A row has the tightest limit above it, so that is its own only if its parent's differs. */
static bool reached_own_limit(const struct snapshot *snapshot, const struct snapshot_row *row)
{
	uint64_t limit = readings_get(row->readings, COLUMN_LIMIT_BYTES);
	const struct readings *above =
		row->parent == NO_ROW ? NULL : snapshot->rows[row->parent].readings;

	return limit && readings_have(above, COLUMN_MEMORY_BYTES) &&
	       readings_get(above, COLUMN_LIMIT_BYTES) != limit &&
	       readings_get(row->readings, COLUMN_PEAK_BYTES) >= limit - limit / 8;
}

/* Those that can have left the row short: above it, its own, and below it. */
static void put_memory_limits(struct buffer *out, const struct snapshot *snapshot,
			      const struct path *victim)
{
	int shown = 0;

	for (const struct snapshot_row *row = snapshot->rows;
	     row < snapshot->rows + snapshot->n_rows && shown < 3; row++) {
		if (!reached_own_limit(snapshot, row) ||
		    !(path_is_within(row->path->text, victim->text) ||
		      path_is_within(victim->text, row->path->text)))
			continue;
		buffer_puts(out, shown++ ? "memory.max of " : "\nmemory.max of ");
		put_name(out, row->path);
		buffer_printf(
			out, " is %s; up to %s was in use.\n",
			human_bytes((double)readings_get(row->readings, COLUMN_LIMIT_BYTES)).text,
			human_bytes((double)readings_get(row->readings, COLUMN_PEAK_BYTES)).text);
	}
}

static void put_peer_figures(struct buffer *out, const struct peer_figures *figures)
{
	buffer_printf(out, "%7s  %6s  %9s  ", human_count((double)figures->replies).text,
		      figures->replies ? human_duration(figures->reply_ns / figures->replies).text
				       : STALL,
		      human_duration(figures->reply_ns).text);
}

static void put_peer(struct buffer *out, const struct peer *peer)
{
	bool has_address = !address_is_none(&peer->address);

	put_peer_figures(out, &peer->figures);
	if (peer->path)
		put_cgroup(out, peer->path, peer->descendants);
	if (has_address)
		buffer_printf(out, "%s%s", peer->path ? " at " : "",
			      address_text(&peer->address).text);
	else if (!peer->path)
		buffer_puts(out, "other (too many or too small to name)");
	buffer_putc(out, '\n');
}

static void put_peers(struct buffer *out, const struct waits *waits, size_t most)
{
	const struct peer *ranked[MAX_PEERS];
	int count = waits_rank_peers(waits, ranked), shown = count_shown(count, most);
	struct peer_figures rest = {};

	if (!count)
		return;
	buffer_puts(out, "\nREPLIES    MEAN     IN ALL  FROM PEER\n");
	for (int i = 0; i < shown; i++)
		put_peer(out, ranked[i]);
	if (shown == count)
		return;
	for (int i = shown; i < count; i++)
		peer_figures_add(&rest, &ranked[i]->figures);
	put_peer_figures(out, &rest);
	buffer_printf(out, "%d smaller peers\n", count - shown);
}

enum blame_loss blame_main_loss(const struct snapshot_row *row)
{
	uint64_t wait_ns = row->total[COLUMN_WAIT_NS],
		 blocked_ns = usage_sum(row->total, BLOCKED_COLUMNS);
	const struct peer *ranked[MAX_PEERS];

	/* A thread that is blocked for a reply counts on both sides, and the two clocks differ. */
	if (waits_rank_peers(row->total_waits, ranked) && ranked[0]->figures.reply_ns > wait_ns &&
	    ranked[0]->figures.reply_ns / 2 > blocked_ns)
		return BLAME_PEERS;
	return blocked_ns > wait_ns ? BLAME_BLOCKED : BLAME_WAITS;
}

void blame_write(const struct snapshot *snapshot, int index, size_t most, struct buffer *out)
{
	const struct snapshot_row *row = &snapshot->rows[index];
	AUTO(waits_unref) struct waits *waits = waits_fold(row->total_waits, most);
	enum blame_loss first = blame_main_loss(row);
	size_t fewer = MAX(most / 2, 2);
	AUTO(waits_unref) struct waits *brief = waits_fold(waits, fewer);

	put_heading(out, &snapshot->header, row);
	put_cpu_summary(out, &snapshot->header, row->total, waits);
	put_other_summaries(out, &snapshot->header, row->total);
	if (first == BLAME_WAITS)
		put_waits(out, snapshot, row->path, waits);
	if (first == BLAME_PEERS)
		put_peers(out, waits, most);
	put_blockers(out, row, waits, first == BLAME_BLOCKED ? most : fewer);
	if (waits && (waits->total_ns[REASON_MEMORY_MAX] || waits->total_ns[REASON_GROWTH_AT_MAX]))
		put_memory_limits(out, snapshot, row->path);
	if (first != BLAME_PEERS)
		put_peers(out, waits, fewer);
	if (first != BLAME_WAITS)
		put_waits(out, snapshot, row->path, brief);
}
