/* A cgroup ran fewer instructions for each cycle than usual. Its causes are the neighbours whose
 * use of the CPU rose meanwhile, after Google's CPI2, and a cause's figure is its correlation.
 * Nothing here shows that the two share a cache. */
#include <math.h>

#include "analysis/explain/kinds/evidence.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"

#define LEAST_CORRELATION 0.5
/* A neighbour's use has to rise by this many CPUs. */
#define LEAST_RISE 0.05
/* Only this many changes, the largest, are compared with every cgroup of the host. */
#define MOST_INQUIRIES 64

/* A victim's cycles for each instruction, by the bins of the whole host's rates. */
struct side_of_inquiry {
	struct rates *host;
	curve costs;
};

struct moments {
	double weight, x, y, xx, xy, yy;
};

/* The size is the CPU time that the work would not have taken at the usual IPC. */
static bool judge(const struct search *search, struct change *change)
{
	struct finding *finding = &change->finding;

	finding->size /= finding->usual;
	return finding->level <= finding->usual;
}

static void search_ipc(const struct search *search, const struct finding_kind *kind)
{
	static const struct episode_rule rule = { .least = 0.05, .share = 0.15, .judge = judge };

	search_episodes(search, kind, MEASURE_IPC, &rule);
}

static curve costs_of(const struct rates *rates, uint32_t cgroup, const struct rates *host)
{
	curve points = rates_curve(rates, cgroup, MEASURE_IPC);
	uint32_t bin = 0;

	FOR_EACH(point, points) {
		while (bin + 1 < host->bins.count &&
		       host->bins.items[bin].span.to_ns <=
			       rates->bins.items[point->bin].span.from_ns)
			bin++;
		point->bin = bin;
		point->value = 1 / MAX(point->value, 0.01);
	}
	return points;
}

static void add_moments(struct moments *sums, const struct side_of_inquiry *side, uint32_t cgroup)
{
	FOR_EACH(point, side->costs) {
		double x = rates_in(side->host, cgroup, MEASURE_CPU, point->bin), y = point->value;

		sums->weight += point->weight;
		sums->x += point->weight * x;
		sums->y += point->weight * y;
		sums->xx += point->weight * x * x;
		sums->xy += point->weight * x * y;
		sums->yy += point->weight * y * y;
	}
}

static double correlation(const struct moments *sums)
{
	double spread = (sums->weight * sums->xx - sums->x * sums->x) *
			(sums->weight * sums->yy - sums->y * sums->y);

	return spread > 0 ? (sums->weight * sums->xy - sums->x * sums->y) / sqrt(spread) : 0;
}

static void rank(struct finding *finding, const char *path, double figure)
{
	struct link *link = finding->chain.links;
	struct cause *causes = link->causes;
	int at = link->n_causes;

	if (at == MAX_CAUSES && figure <= causes[at - 1].figure)
		return;
	if (at == MAX_CAUSES)
		free(causes[--at].path);
	finding->chain.n_links = 1;
	link->loss = MEASURE_IPC;
	link->n_causes = at + 1;
	for (; at && causes[at - 1].figure < figure; at--)
		causes[at] = causes[at - 1];
	causes[at] = (struct cause){ CULPRIT_CGROUP, xstrdup(path), .figure = figure };
}

static void consider(struct finding *finding, const struct side_of_inquiry *now,
		     const struct side_of_inquiry *before, uint32_t id, const char *path)
{
	struct rates *usual = before->host ?: now->host;
	uint32_t usual_id = rates_same_cgroup(usual, &now->host->cgroups, id);
	struct moments sums = {};

	if (rates_mean(now->host, id, MEASURE_CPU, finding->span) <
	    rates_mean(usual, usual_id, MEASURE_CPU, finding->usual_span) + LEAST_RISE)
		return;
	add_moments(&sums, now, id);
	add_moments(&sums, before, usual_id);
	if (correlation(&sums) >= LEAST_CORRELATION)
		rank(finding, path, correlation(&sums));
}

static void inquire(struct rates *rates, struct rates *before, struct rates *hosts[2],
		    struct change *change)
{
	struct side_of_inquiry now = { hosts[0], costs_of(rates, change->cgroup, hosts[0]) },
			       earlier = { hosts[1] };
	uint32_t own = rates_same_cgroup(now.host, &rates->cgroups, change->cgroup);
	AUTO_BUFFER struct buffer text = {};

	if (before)
		earlier.costs =
			costs_of(before, rates_same_cgroup(before, &rates->cgroups, change->cgroup),
				 earlier.host);
	for (uint32_t id = 0; id < now.host->tracks.count; id++) {
		const char *path = cgroup_table_text(&now.host->cgroups, id, &text);

		if (own == WHOLE_SELECTION ? !selector_includes(rates->selector, path) : id != own)
			consider(&change->finding, &now, &earlier, id, path);
	}
	free(now.costs.items);
	free(earlier.costs.items);
}

static int largest_first(const void *a, const void *b)
{
	return change_compare(*(struct change *const *)a, *(struct change *const *)b);
}

static void find_neighbours(struct rates *rates, struct rates *before, change_list *changes)
{
	AUTO(rates_free) struct rates *host = NULL, *host_before = NULL;
	AUTO_FREE struct change **ranked = xcalloc(changes->count, sizeof(struct change *));

	for (size_t i = 0; i < changes->count; i++)
		ranked[i] = &changes->items[i];
	qsort(ranked, changes->count, sizeof(struct change *), largest_first);
	if (rates->selector) {
		host = rates_read(rates->past, &rates->window, NULL);
		host_before = before ? rates_read(rates->past, &before->window, NULL) : NULL;
	}
	for (size_t i = 0; i < MIN(changes->count, MOST_INQUIRIES); i++)
		inquire(rates, before, (struct rates *[]){ host ?: rates, host_before ?: before },
			ranked[i]);
}

static void describe(struct buffer *out, const struct finding *finding)
{
	const struct link *link = finding->chain.links;

	buffer_printf(out, " %s %.2f instructions a cycle, down from %.2f; ",
		      finding->lasts ? "runs" : "ran", finding->level, finding->usual);
	if (!link->n_causes) {
		buffer_puts(out, finding->partial ? "the neighbours whose use may have risen with "
						    "that are not in this file"
						  : "no neighbour's use rose with that");
		return;
	}
	buffer_puts(out, "that correlates with more CPU for ");
	for (int i = 0; i < link->n_causes; i++) {
		buffer_puts(out, !i ? "" : i + 1 < link->n_causes ? ", " : " and ");
		phrase_cgroup(out, finding->names, link->causes[i].path);
		buffer_printf(out, " (r = %.2f)", link->causes[i].figure);
	}
	buffer_puts(out, ", which is a correlation and no proof");
}

static struct evidence evidence(const struct finding *finding)
{
	return finding->chain.n_links ? (struct evidence){ "--dump", .span = finding->span }
				      : evidence_of_counts(finding);
}

static void put_fields(struct buffer *out, const struct finding *finding)
{
	put_causes(out, finding, "correlation");
}

const struct finding_kind lower_ipc_kind = {
	.name = "lower_ipc",
	.search = search_ipc,
	.find_causes = find_neighbours,
	.describe = describe,
	.evidence = evidence,
	.put_fields = put_fields,
};
