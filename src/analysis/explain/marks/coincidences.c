#include "analysis/explain/marks/coincidences.h"

#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/marks/deaths.h"
#include "analysis/explain/spans.h"
#include "cgroup/left_out.h"
#include "history/past_counts.h"

/* A mark may come this long before its effect shows, and be noticed this long after. */
#define WARM_UP_NS (10 * SECOND)
#define NOTICED_NS (2 * SECOND)
/* The first seconds of a finding are compared with the time just before. */
#define ONSET_NS (10 * SECOND)
#define BEFORE_NS (30 * SECOND)
#define SUM_MEMORY (8 << 20)
#define MUCH_UNEXPLAINED 0.2
/* A figure has begun if it is this many times what it was, and has risen by its `least`. */
#define FAR_MORE 4
/* A caller with fewer replies a second than this is a rare one. */
#define RARE_CALLS 0.5

static const double least[] = {
	[COINCIDENCE_OPEN_REQUEST] = 0.25,
	[COINCIDENCE_NEW_CALLER] = 0,
	[COINCIDENCE_CPU] = 0.5,
	[COINCIDENCE_DISK] = 10 << 20,
	[COINCIDENCE_MEMORY_PRESSURE] = 0.1,
	[COINCIDENCE_IO_PRESSURE] = 0.1,
};

static bool is_at_start(const struct mark *mark, const struct finding *finding, uint64_t before_ns,
			uint64_t blur_ns)
{
	return mark->first_ns + before_ns + blur_ns >= finding->span.from_ns &&
	       mark->first_ns <= finding->span.from_ns + NOTICED_NS + blur_ns;
}

/* The owner of a limit stands for all below it, but those are not on the chain. */
static bool is_party(const struct finding *finding, int index, const char *path)
{
	struct party party = chain_party(finding, index);

	if (!party.path)
		return false;
	if (!party.subtree || streq(party.path, "/") ||
	    (index && link_is_limit(&finding->chain.links[index - 1])))
		return streq(path, party.path);
	return path_is_within(path, party.path);
}

static bool is_on_chain(const struct finding *finding, const char *path)
{
	for (int i = 0; i <= finding->chain.n_links; i++)
		if (is_party(finding, i, path))
			return true;
	return false;
}

/* How far along the chain the mark's cgroup is, from 1; or 0 if the mark concerns none of them. */
static int place_of(const struct mark *mark, const struct finding *finding)
{
	for (int i = finding->chain.n_links; i >= 0; i--) {
		const char *path = chain_party(finding, i).path;

		if (is_party(finding, i, mark->cgroup->text) ||
		    (path && mark->kind == MARK_LIMIT_CHANGE &&
		     path_is_within(path, mark->cgroup->text)))
			return i + 1;
	}
	return 0;
}

/* What somebody changed says more than what followed from that. */
static int weight_of(const struct mark *mark, const struct finding *finding)
{
	static const int weights[MARK_KINDS] = {
		[MARK_NEW_PROGRAM] = 5, [MARK_LIMIT_CHANGE] = 4, [MARK_OOM_KILL] = 3,
		[MARK_RESTART] = 2,	[MARK_FATAL_SIGNAL] = 1,
	};
	const char *limit = link_limit_name(finding_last_link(finding));

	if (mark->kind == MARK_LIMIT_CHANGE && mark->limit && streq(mark->limit, limit))
		return 6;
	return weights[mark->kind];
}

static bool says_more(const struct mark *a, const struct mark *b, const struct finding *finding)
{
	uint64_t start_ns = finding->span.from_ns;

	return !b || (COMPARE(weight_of(a, finding), weight_of(b, finding))
			      ?: COMPARE(place_of(a, finding), place_of(b, finding))
				 ?: COMPARE(times_apart(b->first_ns, start_ns),
					    times_apart(a->first_ns, start_ns))) > 0;
}

/* A limit takes effect at once, unless memory has yet to fill up to it. */
static uint64_t delay_of(const struct mark *mark)
{
	bool fills = after_prefix(mark->limit ?: "", "memory.") && !streq(mark->after ?: "", "max");

	return mark->kind == MARK_LIMIT_CHANGE && !fills ? NOTICED_NS : WARM_UP_NS;
}

static uint64_t bytes_of(const char *limit)
{
	return strtoull(limit ?: "", NULL, 10) ?: UINT64_MAX;
}

/* A kill or a crash has told its own marks, and only less memory leads to the OOM killer. */
static bool may_have_led_to(const struct mark *mark, const struct finding *finding)
{
	if (mark->kind == MARK_LIMIT_CHANGE)
		return finding->kind != &killed_kind ||
		       (after_prefix(mark->limit ?: "", "memory.") &&
			bytes_of(mark->after) < bytes_of(mark->before));
	return mark->kind == MARK_NEW_PROGRAM || !finding->kind->is_fatal;
}

static void find_own_mark(const mark_list *marks, uint64_t blur_ns, struct finding *finding)
{
	const struct mark *best = NULL;

	FOR_EACH(mark, *marks)
		if (is_at_start(mark, finding, delay_of(mark), blur_ns) && !mark->descendants &&
		    place_of(mark, finding) && may_have_led_to(mark, finding) &&
		    says_more(mark, best, finding))
			best = mark;
	if (best)
		finding->since = mark_copy(best);
}

/* Somewhere on a large host, something is always being stopped by a signal. */
static void find_other_mark(const mark_list *marks, struct finding *finding)
{
	const struct mark *best = NULL;

	FOR_EACH(mark, *marks)
		if (is_at_start(mark, finding, NOTICED_NS, SECOND) && !place_of(mark, finding) &&
		    (mark->kind != MARK_FATAL_SIGNAL || signal_is_fault(mark->signal)) &&
		    says_more(mark, best, finding))
			best = mark;
	if (best)
		finding->coincidences[COINCIDENCE_MARK] =
			(struct coincidence){ true, xstrdup(best->cgroup->text),
					      .mark = mark_copy(best) };
}

/* Returns NULL if the stored steps are too long to tell what began when. */
static struct step *read_sum(struct past *past, struct span span)
{
	AUTO(steps_release) struct steps steps = { .no_readings = true };
	AUTO(step_unref) struct step *sum = step_new(NULL);

	steps_begin(&steps, past, &(struct window){ span.from_ns, span.to_ns }, FINEST_STEP);
	for (const struct step *step; (step = steps_next(&steps));) {
		if (span_length(step_span(step)) > ONSET_NS / 2)
			return NULL;
		step_add(sum, step);
		step_shrink(sum, SUM_MEMORY);
	}
	return sum->header.elapsed_ns ? TAKE(sum) : NULL;
}

/* One of the two times that are compared. */
struct period {
	struct step *sum;
	uint32_t last; /* the id of the chain's last cgroup */
};

/* The figures of one cgroup, for each second. The figure of a new caller is its replies. */
static void measure(const struct period *period, uint32_t id, double figures[N_COINCIDENCES])
{
	const struct step *sum = period->sum;
	const struct tally *tally = id < sum->rows.count ? sum->rows.items[id].self : NULL;
	double ns = (double)sum->header.elapsed_ns;

	if (!tally)
		return;
	figures[COINCIDENCE_CPU] = (double)tally->usage[COLUMN_CPU_NS] / ns;
	figures[COINCIDENCE_DISK] =
		(double)(tally->usage[COLUMN_READ_BYTES] + tally->usage[COLUMN_WRITTEN_BYTES]) /
		ns * SECOND;
	FOR_EACH(peer, tally->peers) {
		if (peer->cgroup != period->last + 1 || peer->descendants)
			continue;
		figures[COINCIDENCE_OPEN_REQUEST] += (double)peer->figures.reply_ns / ns;
		figures[COINCIDENCE_NEW_CALLER] += (double)peer->figures.replies / ns * SECOND;
	}
}

/* Keeps the largest of each kind that has begun. */
static void offer(struct finding *finding, enum coincidence_kind kind, const char *path,
		  double level, double before)
{
	struct coincidence *best = &finding->coincidences[kind];

	if (level < FAR_MORE * before || level - before <= least[kind] || level <= best->level)
		return;
	free(best->path);
	*best = (struct coincidence){ true, path ? xstrdup(path) : NULL, level, before };
}

static void compare_cgroup(struct finding *finding, const char *path, const double *now,
			   const double *before)
{
	if (is_left_out(path) || is_on_chain(finding, path))
		return;
	for (enum coincidence_kind kind = COINCIDENCE_CPU; kind <= COINCIDENCE_DISK; kind++)
		offer(finding, kind, path, now[kind], before[kind]);
	if (before[COINCIDENCE_NEW_CALLER] < RARE_CALLS)
		offer(finding, COINCIDENCE_OPEN_REQUEST, path, now[COINCIDENCE_OPEN_REQUEST],
		      before[COINCIDENCE_OPEN_REQUEST]);
	if (!before[COINCIDENCE_NEW_CALLER] && !before[COINCIDENCE_OPEN_REQUEST])
		offer(finding, COINCIDENCE_NEW_CALLER, path, now[COINCIDENCE_NEW_CALLER], 0);
}

static void compare_cgroups(struct finding *finding, const char *last, struct step *now,
			    struct step *before)
{
	AUTO(path_unref) struct path *path = path_new(last);
	const struct period periods[] = { { now, cgroup_table_add(&now->cgroups, path) },
					  { before, cgroup_table_add(&before->cgroups, path) } };
	AUTO(cgroup_copier_release)
	struct cgroup_copier copier = cgroup_copier_make(&now->cgroups, &before->cgroups);
	AUTO_BUFFER struct buffer text = {};

	for (uint32_t id = 0; id < now->rows.count; id++) {
		double figures[2][N_COINCIDENCES] = {};

		if (!now->rows.items[id].self)
			continue;
		measure(&periods[0], id, figures[0]);
		measure(&periods[1], cgroup_copier_id(&copier, id), figures[1]);
		compare_cgroup(finding, cgroup_table_text(&now->cgroups, id, &text), figures[0],
			       figures[1]);
	}
}

static void compare_pressure(struct finding *finding, enum coincidence_kind kind,
			     enum host_figure figure, const struct step *now,
			     const struct step *before)
{
	const uint64_t *x = now->header.host_use.values, *y = before->header.host_use.values;

	if (x[HOST_PRESSURE_MEASURED_NS] && y[HOST_PRESSURE_MEASURED_NS])
		offer(finding, kind, NULL, (double)x[figure] / (double)x[HOST_PRESSURE_MEASURED_NS],
		      (double)y[figure] / (double)y[HOST_PRESSURE_MEASURED_NS]);
}

static void find_other_figures(struct past *past, size_t *budget, struct finding *finding)
{
	uint64_t start_ns = finding->span.from_ns - NOTICED_NS;
	const struct span onset = { start_ns,
				    MIN(finding->span.to_ns, finding->span.from_ns + ONSET_NS) };
	const struct span both = { start_ns - BEFORE_NS, onset.to_ns };
	AUTO(step_unref) struct step *now = NULL, *before = NULL;

	if (!*budget)
		return;
	*budget -= MIN(*budget, planned_bytes(past, BLOCK_COUNTS, both, FINEST_STEP));
	now = read_sum(past, onset);
	before = now ? read_sum(past, (struct span){ both.from_ns, now->header.started_ns }) : NULL;
	if (!before)
		return;
	compare_cgroups(finding, finding_origin(finding).path, now, before);
	compare_pressure(finding, COINCIDENCE_MEMORY_PRESSURE, HOST_MEMORY_SOME_NS, now, before);
	compare_pressure(finding, COINCIDENCE_IO_PRESSURE, HOST_IO_SOME_NS, now, before);
}

static bool leaves_much_open(const struct finding *finding)
{
	const struct link *last = finding_last_link(finding);
	enum ending ending = finding->chain.ending;

	if (!finding_is_loss(finding))
		return false;
	return finding->unexplained > MUCH_UNEXPLAINED * finding->lost || ending == ENDING_SLEPT ||
	       (ending == ENDING_NONE &&
		(!last->n_causes || last->causes->kind == CULPRIT_UNKNOWN ||
		 last->causes->kind == CULPRIT_OTHER));
}

static void keep_best(struct finding *finding)
{
	struct coincidence *all = finding->coincidences;
	int kept = 0;

	for (enum coincidence_kind kind = 0; kind < N_COINCIDENCES; kind++)
		if (all[kind].found &&
		    ((kind == COINCIDENCE_NEW_CALLER && all[COINCIDENCE_OPEN_REQUEST].found) ||
		     ++kept > MAX_COINCIDENCES))
			coincidence_release(&all[kind]);
}

void coincidences_find(const struct rates *rates, size_t *budget, struct finding *finding)
{
	find_own_mark(&rates->marks, finding->kind->is_fatal ? 0 : rates->bin_ns, finding);
	if (!leaves_much_open(finding))
		return;
	find_other_mark(&rates->marks, finding);
	find_other_figures(rates->past, budget, finding);
	keep_best(finding);
}
