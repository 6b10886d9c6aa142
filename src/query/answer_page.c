/* The page itself, its counts, and the report, which is the page with its data in one file. */
#include "analysis/slicing.h"
#include "output/findings/json_findings.h"
#include "output/findings/wording.h"
#include "output/loss_notes.h"
#include "output/page/page.h"
#include "output/page/page_data.h"
#include "output/profile/nameless.h"
#include "output/profile/profile_notes.h"
#include "query/answer_private.h"
#include "query/bodies.h"

#define CHART_SLICES 360
#define CHART_NUMBERS 800000
/* A directory whose last block is newer than this has a daemon. */
#define STILL_GROWING_NS (30 * SECOND)

/* Mail and chat take a file of this size. The budgets below are halved until it fits. */
#define REPORT_SIZE 4900000
#define REPORT_CHART_NUMBERS 300000
#define REPORT_DETAIL_NUMBERS 500000
#define REPORT_NODES 150000
#define MOST_HALVINGS 6

int answer_page(struct answer *answer, const struct window *window, struct error *error)
{
	struct buffer page = {};

	page_write(NULL, &page);
	answer->body = text_body_new(&page, PAGE_TYPE);
	return 0;
}

static void write_counts(struct answer *answer, const struct slices *slices, struct buffer *out)
{
	struct span extent = past_extent(answer->past, BLOCK_COUNTS);
	bool live = answer->now_ns || (answer->of_directory &&
				       extent.to_ns + STILL_GROWING_NS > clock_ns(CLOCK_REALTIME));
	AUTO_BUFFER struct buffer notes = {};

	losses_add_notes(&notes, &slices->header);
	buffer_puts(&notes, buffer_text(&answer->past->notes));
	page_write_counts(slices,
			  &(struct counts_context){ extent, live, buffer_text(&notes),
						    answer->query->cgroup, answer->selector,
						    buffer_text(&answer->holds) },
			  out);
}

/* A cgroup is only marked: its neighbours are what the page is for. */
int answer_counts(struct answer *answer, const struct window *window, struct error *error)
{
	const struct slicing chart = { CHART_SLICES, CHART_NUMBERS }, whole = { 1, SIZE_MAX, true };
	AUTO(slices_free) struct slices *slices = NULL;
	struct buffer json = {};
	int r = answer_select(answer, window, error);

	if (r < 0)
		return r;
	slices = slices_make(answer->past, window, answer->query->whole ? whole : chart);
	write_counts(answer, slices, &json);
	answer->body = text_body_new(&json, "application/json");
	return 0;
}

struct report {
	struct answer *answer;
	const struct window *window;
	struct window other;
	struct findings *findings;
	ARRAY(uint64_t) cuts;
	struct profile *profile;
};

static void report_release(struct report *report)
{
	findings_free(report->findings);
	free(report->cuts.items);
	profile_free(report->profile);
}
DEFINE_CLEANUP_IN_PLACE(struct report, report_release)

static void cut_around(struct report *report, uint64_t from_ns, uint64_t length_ns)
{
	PUSH(report->cuts, from_ns);
	PUSH(report->cuts, from_ns + length_ns);
}

/* So that the link of each finding shows just its time, and all of its samples. */
static void follow_findings(struct report *report)
{
	FOR_EACH(finding, report->findings->all) {
		struct evidence evidence = finding->wording.evidence;
		uint64_t length_ns = evidence.span.to_ns - evidence.span.from_ns;

		cut_around(report, evidence.span.from_ns, length_ns);
		if (evidence.against_ns)
			cut_around(report, evidence.against_ns, length_ns);
		if (streq(evidence.command, "profile") && evidence.origin == ORIGIN_CPU &&
		    evidence.cgroup[1] && !chain_party(finding, finding->chain.n_links).subtree &&
		    !finding->n_others)
			PUSH(report->profile->subsampling.spared, xstrdup(evidence.cgroup));
	}
}

static int read_stacks(struct report *report, const struct slices *detail, struct error *error)
{
	struct profile *profile = report->profile;
	struct window window = { detail->header.started_ns, detail->header.time_ns,
				 report->window->relative };
	int r = 0;

	profile->view.by = BY_PROCESS;
	FOR_EACH(slice, detail->all)
		PUSH(profile->slices, ((struct profile_slice){ slice->span }));
	answer_read_profile(report->answer, &window, profile);
	if (report->other.until_ns && profile->duration_ns)
		r = answer_add_before(report->answer, &report->other, profile, error);
	if (*detail->header.profiling)
		buffer_printf(&profile->notes, "%s\n", detail->header.profiling);
	profile_add_notes(profile);
	nameless_add_advice(profile);
	return r;
}

static int write_data(struct report *report, int halvings, struct buffer *out, struct error *error)
{
	const struct slicing for_chart = { CHART_SLICES, REPORT_CHART_NUMBERS >> halvings };
	const struct slicing for_detail = { CHART_SLICES, REPORT_DETAIL_NUMBERS >> halvings, true,
					    report->cuts.items, report->cuts.count };
	struct answer *answer = report->answer;
	AUTO(slices_free)
	struct slices *chart = slices_make(answer->past, report->window, for_chart);
	AUTO(slices_free)
	struct slices *detail = slices_make(answer->past, report->window, for_detail);
	size_t notes_size;
	int r = halvings ? 0 : read_stacks(report, detail, error);

	if (r < 0)
		return r;
	json_open_object(out, NULL);
	json_key(out, "chart");
	write_counts(answer, chart, out);
	json_key(out, "detail");
	write_counts(answer, detail, out);
	json_key(out, "stacks");
	notes_size = report->profile->notes.size;
	page_write_stacks(report->profile, REPORT_NODES >> halvings, out);
	report->profile->notes.size = notes_size;
	json_close_object(out);
	return 0;
}

static int write_page(struct report *report, int halvings, struct buffer *page, struct error *error)
{
	AUTO_BUFFER struct buffer data = {}, bulk = {};
	int r = write_data(report, halvings, &bulk, error);

	if (r < 0)
		return r;
	json_open_object(&data, NULL);
	json_key(&data, "findings");
	json_write_findings(report->findings, &data);
	json_key(&data, "report");
	page_add_packed(&data, &bulk);
	json_close_object(&data);
	page->size = 0;
	page_write(&data, page);
	return 0;
}

int answer_report(struct answer *answer, const struct window *window, struct error *error)
{
	AUTO(report_release)
	struct report report = { answer, window, .profile = answer_new_profile(answer->query) };
	AUTO_BUFFER struct buffer page = {};
	int r = answer_other_window(answer, window, &report.other, error);

	if (r == 0)
		r = answer_select(answer, window, error);
	if (r < 0)
		return r;
	r = answer_limit_file(answer, window, report.other.until_ns ? &report.other : NULL,
			      &report.findings, error);
	if (r < 0)
		return r;
	/* These notes are for whoever makes the report, and the rest is for who reads it. */
	findings_add_notes(&answer->notes, report.findings);
	report.findings->for_page = true;
	findings_put_in_words(report.findings);
	follow_findings(&report);
	for (int halvings = 0; r == 0 && halvings <= MOST_HALVINGS; halvings++)
		if (!halvings || (page.size > REPORT_SIZE && !past_cancelled(answer->past)))
			r = write_page(&report, halvings, &page, error);
	if (r == 0)
		answer->body = text_body_new(&page, PAGE_TYPE);
	return r;
}
