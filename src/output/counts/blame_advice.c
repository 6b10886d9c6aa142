/* The commands that blame suggests to run next. */
#include "cgroup/left_out.h"
#include "cgroup/path_name.h"
#include "counts/blockers.h"
#include "output/counts/blame.h"
#include "output/counts/figures.h"

/* Waits that take this part of the window deserve advice even beside a larger loss. */
#define NOTABLE_WAIT_PART 20

struct adviser {
	struct buffer *out;
	const struct snapshot *snapshot;
	const struct snapshot_row *row;
	const struct source *source;
};

static void suggest(const struct adviser *adviser, const char *purpose, const char *command,
		    const struct path *cgroup, bool on_its_host)
{
	const struct snapshot_header *header = &adviser->snapshot->header;
	AUTO_FREE char *name = path_full_name(cgroup);

	buffer_printf(adviser->out, "\n%s:\n", purpose);
	advice_add_command(
		adviser->out, command, name, on_its_host ? &(struct source){} : adviser->source,
		header->gaps ? &(struct span){ header->started_ns, header->time_ns } : NULL);
}

static void ask_who_was_left_out(const struct adviser *adviser)
{
	suggest(adviser, "On its host, see who the cgroups are that are not in this file", "blame",
		adviser->row->path, true);
}

static bool is_not_in_file(const struct adviser *adviser, const struct path *cgroup)
{
	return adviser->source->history && adviser->snapshot->header.filtered &&
	       snapshot_find(adviser->snapshot, cgroup) == NO_ROW;
}

static void advise_on_waits(const struct adviser *adviser, const struct waits *waits,
			    const char *purpose)
{
	struct culprit ranked[MAX_RANKED];
	int count = waits_rank(waits, REASON_CPU, ranked);
	const struct path *suspect = NULL;

	for (int i = 0; i < count && !suspect; i++)
		suspect = ranked[i].path;
	if (count && ranked->kind == CULPRIT_THROTTLED)
		suggest(adviser, "Raise its quota, or see what it spends it on", "profile",
			adviser->row->path, false);
	else if (count && ranked->kind == CULPRIT_STOLEN)
		buffer_puts(adviser->out,
			    "\nNo cgroup is to blame for stolen time. Look at the load on "
			    "the hypervisor.\n");
	else if (suspect && is_left_out(suspect->text))
		ask_who_was_left_out(adviser);
	else if (suspect && is_not_in_file(adviser, suspect))
		suggest(adviser,
			"The first cgroup is not in this file. On its host, see what it ran",
			"profile", suspect, true);
	else if (suspect)
		suggest(adviser, purpose, "profile", suspect, false);
}

/* Whoever is slow to reply or to release a lock may be held up in turn. */
static void follow(const struct adviser *adviser, const struct path *suspect)
{
	if (!suspect || suspect->length == 1 ||
	    path_is_within(suspect->text, adviser->row->path->text))
		return;
	if (is_left_out(suspect->text))
		ask_who_was_left_out(adviser);
	else if (is_not_in_file(adviser, suspect))
		suggest(adviser,
			"The first cgroup is not in this file. On its host, see what held it up",
			"blame", suspect, true);
	else
		suggest(adviser, "See what held up the first cgroup in turn", "blame", suspect,
			false);
}

static void advise_on_growth(const struct adviser *adviser, const struct path *grower)
{
	if (is_left_out(grower->text))
		ask_who_was_left_out(adviser);
	else if (is_not_in_file(adviser, grower))
		suggest(adviser,
			"The first cgroup is not in this file. On its host, see what made it grow",
			"profile --memory", grower, true);
	else
		suggest(adviser, "The first cgroup probably took the memory. See what made it grow",
			"profile --memory", grower, false);
}

static void advise_on_blocked(const struct adviser *adviser, const struct waits *waits)
{
	enum column column = usage_largest(adviser->row->total, BLOCKED_COLUMNS);
	AUTO_FREE char *command = xprintf("profile --blocked=%s", column_member(column));
	AUTO_FREE char *purpose = NULL;
	struct blocker ranked[MAX_BLOCKERS];
	int count = waits_rank_blockers(waits, ranked);

	if (count && ranked->limit && blocker_is_inferred(ranked))
		purpose = xprintf(
			"That %s is probably too low. Raise it, or see where it was blocked",
			ranked->limit);
	else if (count && ranked->limit)
		purpose = xprintf("Raise that %s, or see where it was blocked", ranked->limit);
	else if (count && ranked->path && blocker_shortage(ranked))
		advise_on_growth(adviser, ranked->path);
	else if (count && (ranked->reason == REASON_PEER || ranked->reason == REASON_LOCK))
		follow(adviser, ranked->path);
	suggest(adviser, purpose ?: "See where it was blocked", command, adviser->row->path, false);
}

void blame_add_advice(const struct snapshot *snapshot, int index, const struct source *source,
		      struct buffer *out)
{
	const struct snapshot_row *row = &snapshot->rows[index];
	const struct adviser adviser = { out, snapshot, row, source };
	AUTO(waits_unref) struct waits *waits = waits_fold(row->total_waits, BLAME_CULPRITS);
	const struct peer *peers[MAX_PEERS];
	enum blame_loss loss = blame_main_loss(row);

	if (loss == BLAME_WAITS) {
		advise_on_waits(&adviser, waits, "See what the first cgroup was running");
		return;
	}
	if (loss == BLAME_BLOCKED)
		advise_on_blocked(&adviser, waits);
	else if (waits_rank_peers(waits, peers))
		follow(&adviser, peers[0]->path);
	if (row->total[COLUMN_WAIT_NS] > snapshot->header.elapsed_ns / NOTABLE_WAIT_PART)
		advise_on_waits(&adviser, waits, "See what kept it from a CPU");
}
