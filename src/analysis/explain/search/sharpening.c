#include "analysis/explain/search/sharpening.h"

#include <math.h>

#include "analysis/explain/chains/chain.h"
#include "analysis/explain/kinds/kind.h"
#include "history/block_kind.h"

/* The stored bytes of finer steps that may be read, for all changes together. */
#define BUDGET (48 << 20)
/* An episode of more bins than this has ends that are sharp enough. */
#define BLURRED_BINS 30

static uint32_t id_of(const struct rates *rates, const struct finding *finding)
{
	AUTO_BUFFER struct buffer text = {};

	for (uint32_t id = 0; !finding->worst_is_subtree && id < rates->tracks.count; id++)
		if (streq(cgroup_table_text(&rates->cgroups, id, &text), finding->worst))
			return id;
	return WHOLE_SELECTION;
}

/* Takes the finest steps that leave half of the budget. Returns their length, or 0 if the episode
 * stays as it was. */
static uint64_t sharpen(struct rates *coarse, struct change *change, size_t *budget)
{
	struct finding *finding = &change->finding;
	const struct window window = { finding->span.from_ns, finding->span.to_ns };
	/* They are read here, and again for each cgroup of the chain. */
	size_t reads = 2 + finding->chain.n_links;
	uint64_t step_ns =
		past_quick_step(coarse->past, BLOCK_COUNTS, finding->span, 0, *budget / reads / 2);
	size_t bytes = reads * planned_bytes(coarse->past, BLOCK_COUNTS, finding->span, step_ns);
	AUTO(selector_free) struct selector *selector = NULL;
	AUTO(rates_free) struct rates *fine = NULL;
	AUTO_FREE curve points = {};
	double level = finding->level, usual = finding->usual;
	struct stretch episode;

	if (step_ns >= coarse->bin_ns || bytes > *budget ||
	    window.until_ns - window.since_ns > BLURRED_BINS * coarse->bin_ns)
		return 0;
	*budget -= bytes;
	if (finding_is_loss(finding)) {
		level = rates_mean(coarse, change->cgroup, finding->symptom, finding->span);
		usual = rates_mean(coarse, change->cgroup, finding->symptom, finding->usual_span);
	}
	selector = finding->worst_is_subtree ? NULL : selector_of_path(finding->worst);
	fine = rates_read_coarsely(coarse->past, &window, selector ?: coarse->selector, step_ns);
	points = rates_curve(fine, id_of(fine, finding), finding->symptom);
	episode.level = level;
	for (int round = 0; round < 3; round++)
		episode =
			curve_highest(&points, (episode.level + usual) / 2, level > usual ? 1 : -1);
	/* Several bursts in those bins are better told as one mild stretch than as one of them. */
	if (fabs(episode.level - usual) * episode.weight <
		    0.7 * fabs(level - usual) * curve_stretch(&points, 0, points.count).weight ||
	    !episode.weight)
		return 0;
	FOR_EACH(time, finding->times)
		if (time->span.from_ns == finding->span.from_ns)
			time->span = rates_span(fine, &points, &episode);
	finding->span = rates_span(fine, &points, &episode);
	finding->level = episode.level;
	return fine->stored_step_ns;
}

/* Chains that are followed together share the reading of their usual times. */
static void follow_again(struct rates *coarse, change_list *changes, const uint64_t *steps_ns,
			 uint64_t step_ns)
{
	AUTO_FREE change_list own = {};

	for (size_t i = 0; i < changes->count; i++)
		if (steps_ns[i] == step_ns)
			PUSH(own, changes->items[i]);
	chains_follow(coarse, NULL, step_ns, &own);
	for (size_t i = 0, next = 0; i < changes->count; i++)
		if (steps_ns[i] == step_ns)
			changes->items[i] = own.items[next++];
}

void changes_sharpen(struct rates *coarse, change_list *changes)
{
	AUTO_FREE uint64_t *steps_ns = xcalloc(changes->count, sizeof(*steps_ns));
	size_t budget = BUDGET;

	for (size_t i = 0; i < changes->count; i++)
		if (!changes->items[i].finding.kind->is_fatal)
			steps_ns[i] = sharpen(coarse, &changes->items[i], &budget);
	for (int tier = 0; tier < N_TIERS; tier++)
		follow_again(coarse, changes, steps_ns, block_kinds[BLOCK_COUNTS].step_ns[tier]);
}
