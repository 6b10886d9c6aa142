#include "analysis/explain/chains/probes.h"

#include <math.h>

/* A probe's lists are folded beyond these lengths. */
#define MOST_KEYS 128
#define MOST_PEERS 32
/* The memory for cgroups' names, with those that the rates already have. */
#define NAMES_MEMORY (32 << 20)
/* Spans that are fewer steps apart than this are read in one walk, as they may well share a block.
 */
#define SHORT_GAP_STEPS 5
/* The other disks cannot be what a cgroup waited for, if they were busy for less of that time. */
#define IDLE_DISKS 0.25

void probe_release(struct probe *probe)
{
	free(probe->culprits.items);
	free(probe->callers.items);
	free(probe->waiters.items);
	free(probe->disk.disk);
	peers_release(&probe->peers);
}

/* A row of a block that a probe takes. */
struct probed_row {
	uint32_t row;
	struct probe *probe;
};

struct pass {
	struct rates *rates;
	probe_list by_cgroup;
	struct cgroup_copier copier;	  /* from the present block */
	ARRAY(struct probed_row) matches; /* in it, by their rows */
	ARRAY(uint32_t) first_match;	  /* of each row, and one more */
	ARRAY(bool) wanted;		  /* whether a row, or one below it, has any */
	ARRAY(struct amounts_before { double of[N_AMOUNTS]; }) earlier; /* by `by_cgroup` */
};

static void pass_release(struct pass *pass)
{
	free(pass->by_cgroup.items);
	cgroup_copier_release(&pass->copier);
	free(pass->matches.items);
	free(pass->first_match.items);
	free(pass->wanted.items);
	free(pass->earlier.items);
}
DEFINE_CLEANUP_IN_PLACE(struct pass, pass_release)

/* Once there is no room for names, a new cgroup counts as a descendant of a known one. */
static uint32_t copy_cgroup(struct cgroup_copier *copier, uint32_t id, bool *descendants)
{
	while (id != ROOT_CGROUP && !copier->ids[id] &&
	       cgroup_table_memory(copier->to) > NAMES_MEMORY) {
		id = cgroup_table_parent(copier->from, id);
		*descendants = true;
	}
	return cgroup_copier_id(copier, id);
}

static void match_cgroup(struct pass *pass, struct span block, uint32_t row, uint32_t cgroup,
			 bool from_below)
{
	struct probe **next = pass->by_cgroup.items, **end = next + pass->by_cgroup.count;

	for (struct probe **last = end; next < last;) {
		struct probe **middle = next + (last - next) / 2;

		if ((*middle)->cgroup < cgroup)
			next = middle + 1;
		else
			last = middle;
	}
	for (; next < end && (*next)->cgroup == cgroup; next++)
		if ((!from_below || (*next)->subtree) && spans_overlap((*next)->span, block))
			PUSH(pass->matches, ((struct probed_row){ row, *next }));
}

/* The steps of a block share their table of cgroups, so each row's probes are found only once. */
static void match_rows(struct pass *pass, const struct cgroup_table *cgroups, struct span block)
{
	bool whole = pass->by_cgroup.items[pass->by_cgroup.count - 1]->cgroup == WHOLE_SELECTION;
	AUTO_BUFFER struct buffer text = {};
	bool subtrees = false;

	FOR_EACH(probe, pass->by_cgroup)
		subtrees |= (*probe)->subtree;
	cgroup_copier_release(&pass->copier);
	pass->copier = cgroup_copier_make(cgroups, &pass->rates->cgroups);
	pass->matches.count = pass->first_match.count = 0;
	for (uint32_t row = 0; row < cgroup_table_count(cgroups); row++) {
		bool below = false;
		uint32_t id = copy_cgroup(&pass->copier, row, &below);

		PUSH(pass->first_match, pass->matches.count);
		match_cgroup(pass, block, row, id, below);
		while (subtrees && id != ROOT_CGROUP) {
			id = cgroup_table_parent(&pass->rates->cgroups, id);
			match_cgroup(pass, block, row, id, true);
		}
		if (whole && selector_includes(pass->rates->selector,
					       cgroup_table_text(cgroups, row, &text)))
			match_cgroup(pass, block, row, WHOLE_SELECTION, false);
	}
	PUSH(pass->first_match, pass->matches.count);
}

/* Decoding all other rows would take most of the time. Ancestors have the quotas. */
static const bool *wanted_rows(struct pass *pass, const struct cgroup_table *cgroups)
{
	pass->wanted.count = 0;
	while (pass->wanted.count < cgroup_table_count(cgroups))
		PUSH(pass->wanted, false);
	FOR_EACH(match, pass->matches)
		for (uint32_t row = match->row; !pass->wanted.items[row];
		     row = cgroup_table_parent(cgroups, row))
			pass->wanted.items[row] = true;
	return pass->wanted.items;
}

static void add_key(struct pass *pass, culprit_list *list, uint32_t key, uint64_t amount)
{
	if (key_has_cgroup(key)) {
		bool descendants = key_descendants(key);
		uint32_t id = copy_cgroup(&pass->copier, key_cgroup(key), &descendants);

		key = cgroup_key(key_reason(key), id, descendants);
	}
	culprits_add(list, key, amount);
	if (list->count % MOST_KEYS == 0)
		culprits_fold(list, &pass->rates->cgroups, MOST_KEYS / 2);
}

static void add_tally(struct pass *pass, struct probe *probe, const struct tally *tally)
{
	struct peer_figures peers = {};

	FOR_EACH(entry, tally->culprits)
		if (!key_has_bucket(entry->key) && entry->key != CULPRIT_THROTTLED)
			add_key(pass, &probe->culprits, entry->key, entry->amount);
	FOR_EACH(stored, tally->peers) {
		struct peer peer = *stored;

		if (peer.cgroup) {
			peer.cgroup =
				copy_cgroup(&pass->copier, peer.cgroup - 1, &peer.descendants) + 1;
			peer.address = (struct address){};
		}
		peers_add(&probe->peers, &peer, MOST_PEERS);
		peer_figures_add(&peers, &peer.figures);
	}
	measures_add(probe->amounts, tally->usage, &peers);
}

/* Returns whether the one that was voted for is now the leader. */
static bool cast(struct vote *vote, bool for_leader, double weight)
{
	vote->lead += for_leader ? weight : -weight;
	if (!for_leader && vote->lead >= 0)
		return false;
	vote->lead = fabs(vote->lead);
	return true;
}

static void vote_for_quotas(struct pass *pass, struct vote *vote, const struct step *step,
			    uint32_t row)
{
	for (;; row = cgroup_table_parent(&step->cgroups, row)) {
		const struct readings *quota = step->rows.items[row].readings;
		bool below = false;
		uint32_t id = copy_cgroup(&pass->copier, row, &below);

		if (readings_quota(quota) && readings_get(quota, COLUMN_THROTTLED_PERIODS) &&
		    !below &&
		    cast(vote, !vote->quota_cpus || vote->cgroup == id,
			 (double)readings_get(quota, COLUMN_THROTTLED_US)))
			*vote = (struct vote){ vote->lead, id, readings_quota(quota) };
		if (row == ROOT_CGROUP)
			return;
	}
}

/* Nothing records which disk a thread waited for, but it cannot have been an idle one. */
static void vote_for_disk(struct vote *vote, const struct snapshot_header *step,
			  uint64_t blocked_ns)
{
	const struct disk_use *top = NULL;
	uint64_t busy_ns = 0;

	for (const struct disk_use *disk = step->host_use.disks;
	     disk < step->host_use.disks + step->host_use.n_disks; disk++) {
		if (disk->stacked)
			continue;
		busy_ns += disk->values[DISK_BUSY_NS];
		if (!top || disk->values[DISK_BUSY_NS] > top->values[DISK_BUSY_NS])
			top = disk;
	}
	if (!busy_ns || (double)(busy_ns - top->values[DISK_BUSY_NS]) >
				IDLE_DISKS * (double)MIN(blocked_ns, step->elapsed_ns))
		return;
	if (cast(vote, !vote->disk || streq(vote->disk, top->name), (double)blocked_ns / SECOND)) {
		free(vote->disk);
		vote->disk = xstrdup(top->name);
	}
}

#define FOR_EACH_MATCH(match, pass, row, step)                                                  \
	for (struct probed_row *match = (pass)->matches.items + (pass)->first_match.items[row]; \
	     match < (pass)->matches.items + (pass)->first_match.items[(row) + 1]; match++)     \
		if (spans_overlap(match->probe->span, step_span(step)))

static void add_waiter(struct pass *pass, const struct step *step, uint32_t row,
		       const struct tally *tally)
{
	culprit_list peers = culprits_cgroups(&tally->culprits, REASON_PEER);

	FOR_EACH(peer, peers)
		FOR_EACH_MATCH(match, pass, key_cgroup(peer->key), step)
			add_key(pass, &match->probe->waiters, cgroup_key(REASON_CPU, row, false),
				peer->amount);
}

static void add_row(struct pass *pass, const struct step *step, uint32_t row,
		    const struct tally *tally)
{
	if (!tally)
		return;
	FOR_EACH_MATCH(match, pass, row, step) {
		add_tally(pass, match->probe, tally);
		if (tally->usage[COLUMN_THROTTLED_NS])
			vote_for_quotas(pass, &match->probe->quota, step, row);
		if (tally->usage[COLUMN_BLOCKED_DISK_NS])
			vote_for_disk(&match->probe->disk, &step->header,
				      tally->usage[COLUMN_BLOCKED_DISK_NS]);
	}
	if (tally->usage[COLUMN_BLOCKED_PEER_NS])
		add_waiter(pass, step, row, tally);
	FOR_EACH(peer, tally->peers)
		if (peer->cgroup && peer->figures.replies)
			FOR_EACH_MATCH(match, pass, peer->cgroup - 1, step)
				add_key(pass, &match->probe->callers,
					cgroup_key(REASON_CPU, row, false), peer->figures.replies);
}

static void add_step(struct pass *pass, const struct step *step)
{
	double seconds = (double)step->header.elapsed_ns / SECOND;
	unsigned measured = 0;

	for (enum measure each = 0; each < N_AMOUNTS; each++)
		if (schema_has_column(&step->header.schema,
				      &column_table[measure_table[each].column]))
			measured |= 1U << each;
	for (uint32_t id = 0; pass->matches.count && id < step->rows.count; id++) {
		add_row(pass, step, id, step->rows.items[id].self);
		add_row(pass, step, id, step->rows.items[id].departed);
	}
	for (size_t i = 0; i < pass->by_cgroup.count; i++) {
		struct probe *probe = pass->by_cgroup.items[i];
		double *earlier = pass->earlier.items[i].of;

		if (!spans_overlap(probe->span, step_span(step)))
			continue;
		probe->seconds += seconds;
		probe->measured |= measured;
		probe->step_seconds = MAX(probe->step_seconds, seconds);
		for (enum measure each = 0; each < N_AMOUNTS; each++) {
			probe->peaks[each] =
				MAX(probe->peaks[each], probe->amounts[each] - earlier[each]);
			earlier[each] = probe->amounts[each];
		}
	}
}

static int by_cgroup(const void *a, const void *b)
{
	return COMPARE((*(struct probe *const *)a)->cgroup, (*(struct probe *const *)b)->cgroup);
}

static int by_time(const void *a, const void *b)
{
	return COMPARE((*(struct probe *const *)a)->span.from_ns,
		       (*(struct probe *const *)b)->span.from_ns);
}

/* Culprits, callers and the quotas of ancestors lie outside the selection, so this reads all
 * cgroups. It takes over `probes`. */
static void read_span(struct rates *rates, uint64_t step_ns, probe_list probes, struct span span,
		      struct span part_of)
{
	AUTO(pass_release) struct pass pass = { rates, probes };
	AUTO(steps_release) struct steps steps = {};

	SORT(pass.by_cgroup, by_cgroup);
	while (pass.earlier.count < probes.count)
		PUSH(pass.earlier, (struct amounts_before){});
	steps_begin(&steps, rates->past, &(struct window){ span.from_ns, span.to_ns }, step_ns);
	steps.walk.part_of = part_of;
	steps.walk.repeated = step_ns == rates->stored_step_ns;
	while (steps_next_block(&steps)) {
		bool wanted = false, matched = false;

		FOR_EACH(probe, pass.by_cgroup)
			wanted |= spans_overlap((*probe)->span, steps.block->span);
		/* A scope changes the cgroups and the rows of peers once they are decoded. */
		if (wanted && !rates->past->scope) {
			const struct cgroup_table *cgroups = steps_block_cgroups(&steps);

			match_rows(&pass, cgroups, steps.block->span);
			steps.decoder.wanted = wanted_rows(&pass, cgroups);
			matched = true;
		}
		for (const struct step *step; wanted && (step = steps_next_in_block(&steps));) {
			if (!matched)
				match_rows(&pass, &step->cgroups, steps.block->span);
			matched = true;
			add_step(&pass, step);
		}
	}
}

/* `part_of` is as for a walk. */
static void read_in_order(struct rates *rates, uint64_t step_ns, probe_list probes,
			  struct span part_of)
{
	SORT(probes, by_time);
	for (size_t next = 0; next < probes.count;) {
		struct span span = probes.items[next]->span;
		probe_list near = {};

		for (; next < probes.count &&
		       probes.items[next]->span.from_ns < span.to_ns + SHORT_GAP_STEPS * step_ns;
		     next++)
			span_widen(&span, (*PUSH(near, probes.items[next]))->span);
		read_span(rates, step_ns, near, span, part_of);
	}
}

static bool has_whole_steps(struct span span, uint64_t step_ns, struct span window)
{
	return span.from_ns >= window.from_ns && span.to_ns <= window.to_ns &&
	       (span.from_ns % step_ns == 0 || span.from_ns == window.from_ns) &&
	       (span.to_ns % step_ns == 0 || span.to_ns == window.to_ns);
}

/* A walk over a part of a block takes finer blocks, with several times the bytes. A span of whole
 * steps has no need of those. */
void probes_read(struct rates *rates, uint64_t step_ns, const probe_list *probes)
{
	const struct span window = step_span(rates->sum);
	AUTO_FREE probe_list whole = {}, cut = {};

	FOR_EACH(probe, *probes) {
		probe_list *list =
			step_ns > SECOND && has_whole_steps((*probe)->span, step_ns, window)
				? &whole
				: &cut;

		if ((*probe)->span.from_ns < (*probe)->span.to_ns)
			PUSH(*list, *probe);
	}
	read_in_order(rates, step_ns, whole, window);
	read_in_order(rates, step_ns, cut, (struct span){});
}
