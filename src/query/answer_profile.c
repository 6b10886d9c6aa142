#include <errno.h>
#include <inttypes.h>

#include "analysis/binning.h"
#include "analysis/slicing.h"
#include "base/human.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "history/past_cgroups.h"
#include "history/past_stacks.h"
#include "output/gap_notes.h"
#include "output/loss_notes.h"
#include "output/profile/nameless.h"
#include "output/profile/profile_notes.h"
#include "output/profile_formats.h"
#include "query/answer_private.h"
#include "query/bodies.h"
#include "query/raw_profile.h"

/* With more, a profile's memory fills up, and whatever comes late in the window loses its stack. */
#define PAGE_SAMPLES 300000
#define PAGE_PROFILE_MEMORY (64 << 20)
/* Fewer stored bytes cannot hold that many different stacks. */
#define SUBSAMPLED_FROM (2 << 20)

/* The stacks of a file are those that a report draws. */
static const struct profile_format *format_of(const struct query *query)
{
	if (query->route->is_file)
		return &page_format;
	return streq(query_format(query), raw_format.name)
		       ? &raw_format
		       : profile_format_find(query_format(query));
}

static void note_profile_window(const struct answer *answer, const struct window *window,
				struct profile *profile)
{
	const span_list *gaps = &profile->gaps->spans;
	uint64_t evicted_until_ns = answer->past->evicted_until_ns[BLOCK_STACKS];
	struct buffer *notes = &profile->notes;
	bool began_late = window->relative && gaps->count == 1 && profile->duration_ns &&
			  gaps->items[0].from_ns == profile->span.from_ns;

	if (!profile->captioned && !answer->query->dated &&
	    (!window->relative || profile->span.from_ns < window->since_ns))
		buffer_printf(notes, "this covers %s\n",
			      time_span(profile->span.from_ns, profile->span.to_ns).text);
	if (evicted_until_ns > window->since_ns && gaps->count)
		buffer_printf(notes,
			      "only the last %s fit the memory budget; raise --profile-memory\n",
			      human_duration(answer->now_ns - MIN(evicted_until_ns, answer->now_ns))
				      .text);
	else if (began_late && !profile->captioned)
		buffer_printf(notes, "the samples begin only %s ago, so that is the window\n",
			      human_duration(profile->span.to_ns - gaps->items[0].to_ns).text);
	if (!began_late)
		gaps_add_notes(notes, profile->gaps, profile_kind(profile)->when_missing);
	profile_add_gap_causes(notes, profile);
}

unsigned answer_omissions(const struct query *query)
{
	const struct profile_format *format = format_of(query);
	unsigned omit = query->interpreter ? 0 : OMIT_INTERPRETER;

	if (!format->detailed && !query->lines)
		omit |= OMIT_LINES;
	if (!format->detailed && format != &raw_format)
		omit |= OMIT_ADDRESSES;
	return omit;
}

struct profile *answer_new_profile(const struct query *query)
{
	struct profile *profile = profile_new();

	profile->origins = query->origins ?: profile->origins;
	profile->omit = answer_omissions(query);
	profile->view = query->view;
	profile->captioned = format_of(query) == &page_format;
	return profile;
}

/* Takes over the profile, and makes the body and the notes of it. */
static void answer_with_profile(struct answer *answer, struct profile *profile)
{
	const struct profile_format *format = format_of(answer->query);
	const struct span covers = profile->span;

	profile_add_notes(profile);
	/* Whoever asks for that form is about to name the frames. */
	if (format != &raw_format)
		nameless_add_advice(profile);
	if (profile_kind(profile)->marks_states)
		profile_mark_states(profile);
	answer->body = profile_body_new(profile, format, &answer->notes);
	answer->body->covers = covers;
}

void answer_read_profile(const struct answer *answer, const struct window *window,
			 struct profile *profile)
{
	const struct query *query = answer->query;
	const struct selector *selector = query->route->is_file ? NULL : answer->selector;

	if (format_of(query) == &page_format) {
		profile->budget = PAGE_PROFILE_MEMORY;
		profile->subsampling.samples = PAGE_SAMPLES;
	}
	if (profile->subsampling.samples && !query->origins && !query->view.pid &&
	    !query->view.own &&
	    planned_bytes(answer->past, BLOCK_STACKS, window_span(window), ANY_STEP) >=
		    SUBSAMPLED_FROM)
		profile->subsampling.cpu_ns = window_cpu_ns(answer->past, window, selector);
	past_read_profile(answer->past, window, selector, profile);
}

static int check_comparable(const struct profile *profile, const char *window, struct error *error)
{
	AUTO_BUFFER struct buffer text = {};

	if (!profile_loss_misleads(profile))
		return 0;
	losses_add_samples(&text, profile, window);
	return fail(error, ENOENT,
		    "%s; that would look like a change, so compare windows without that time",
		    buffer_text(&text));
}

static int fail_as_unrecorded(const struct profile *profile, struct error *error)
{
	const char *cause = "";

	if (profile->unsampled_ns && profile_kind(profile)->is_memory)
		cause = ", as the daemon did not sample memory";
	else if (profile->unsampled_ns)
		cause = ", as the daemon took only those of running tasks";
	else if (profile->on_event_ns)
		cause = ", as the daemon had --sample-event";
	return fail(error, ENOENT, "%s from %s%s; compare with another time",
		    profile_kind(profile)->when_missing,
		    time_span(profile->span.from_ns, profile->span.to_ns).text, cause);
}

int answer_add_before(struct answer *answer, const struct window *other, struct profile *profile,
		      struct error *error)
{
	AUTO(profile_free) struct profile *before = answer_new_profile(answer->query);
	const struct profile *empty;
	int r;

	answer_read_profile(answer, other, before);
	r = check_comparable(profile, "this window", error);
	if (r == 0)
		r = check_comparable(before, OTHER_WINDOW, error);
	if (r < 0)
		return r;
	empty = !before->duration_ns ? before : !profile->duration_ns ? profile : NULL;
	if (empty)
		return fail_as_unrecorded(empty, error);
	if (!streq(before->event ?: "", profile->event ?: ""))
		return fail(error, EINVAL,
			    "one window was sampled on %s and the other on %s; compare two of one "
			    "event",
			    profile->event ?: "cpu-clock", before->event ?: "cpu-clock");
	if (!profile->captioned)
		buffer_printf(&profile->notes, "it is compared with %s\n",
			      time_span(before->span.from_ns, before->span.to_ns).text);
	gaps_add_notes(&profile->notes, before->gaps, profile_kind(before)->when_missing);
	profile_add_gap_causes(&profile->notes, before);
	if (profile_loss_matters(before)) {
		losses_add_samples(&profile->notes, before, OTHER_WINDOW);
		buffer_putc(&profile->notes, '\n');
	}
	if (20 * MIN(before->duration_ns, profile->duration_ns) <
	    19 * MAX(before->duration_ns, profile->duration_ns))
		buffer_printf(
			&profile->notes,
			"the windows have samples of %s and %s; the table and the graph's colours "
			"allow for that, but counts of samples do not\n",
			human_duration(profile->duration_ns).text,
			human_duration(before->duration_ns).text);
	profile->subsampling.stride = MAX(profile->subsampling.stride, before->subsampling.stride);
	profile_add_before(profile, before);
	return 0;
}

/* Such as a CPU that is not sampled, of which the samples themselves show no trace. */
static void note_sampling_problem(struct past *past, struct profile *profile)
{
	uint64_t end_ns = past_recorded(past, profile->span).to_ns;
	struct snapshot_header header = {};

	if (profile->duration_ns && end_ns > SECOND)
		header = past_header(past, (struct span){ end_ns - SECOND, end_ns });
	if (*header.profiling) {
		buffer_puts(&profile->notes, "stacks may be missing: ");
		text_add_printable(&profile->notes, header.profiling);
		buffer_putc(&profile->notes, '\n');
	}
}

/* A trace covers its whole window. The past gives only its late names, and its cgroups' names. */
static void read_trace(struct answer *answer, struct profile *profile)
{
	AUTO(profile_free) struct profile *trace = TAKE(answer->trace);
	const struct query *query = answer->query;

	profile->span = window_span(&query->window);
	profile->start_ns = profile->span.from_ns;
	profile->duration_ns = query->ahead_ns;
	profile_add(profile, trace->sums, &(struct sample_filter){ 0, UINT64_MAX });
	past_read_names(answer->past, profile->span, profile);
	profile_want_names(profile);
	past_name_cgroups(answer->past, &query->window, &profile->cgroup_names);
	buffer_puts(&profile->notes, buffer_text(&trace->notes));
	profile->lost = trace->lost;
	if (profile->lost)
		buffer_printf(&profile->notes,
			      "%" PRIu64 " %ss (%s) were lost, as there was no room for them; "
			      "choose a smaller cgroup\n",
			      profile->lost, profile_kind(profile)->sample,
			      human_share(profile_lost_share(profile)).text);
}

static void read_counted(const struct answer *answer, struct profile *profile)
{
	AUTO(binning_release)
	struct binning binning = { answer->selector, .bin_memory = WINDOW_MEMORY, .flat = true };
	column_set columns =
		profile->origins & ORIGIN_BIT(ORIGIN_CPU) ? COLUMN_BIT(COLUMN_CPU_NS) : 0;
	const struct snapshot_header *header;

	for (enum reason reason = 0; reason < N_REASONS; reason++)
		if (profile->origins & ORIGIN_BIT(origin_of_reason(reason)))
			columns |= COLUMN_BIT(reason_table[reason].column);
	binning_begin(&binning, answer->past,
		      &(struct window){ profile->span.from_ns, profile->span.to_ns }, ANY_STEP);
	header = binning_next(&binning);
	if (!header || columns & ~schema_columns(&header->schema))
		return;
	profile->counted.known = true;
	profile->counted.ns = usage_sum(binning_total(&binning), columns);
}

static void read_history(struct answer *answer, const struct window *window,
			 struct profile *profile)
{
	answer_read_profile(answer, window, profile);
	note_profile_window(answer, window, profile);
	note_sampling_problem(answer->past, profile);
	if (answer->query->origins & NOT_RUNNING_ORIGINS & ~ORIGIN_BIT(ORIGIN_SLEEP) &&
	    !profile->sums->all.count && profile->duration_ns && !profile->view.own &&
	    !profile->view.pid)
		read_counted(answer, profile);
}

int answer_profile(struct answer *answer, const struct window *window, struct error *error)
{
	struct span grown = past_stacks_span(answer->past, window, ANY_STEP);
	AUTO(profile_free) struct profile *profile = answer_new_profile(answer->query);
	struct window other;
	int r = answer_other_window(answer, window, &other, error);

	if (r < 0)
		return r;
	r = answer_resolve(answer, &(struct window){ grown.from_ns, grown.to_ns },
			   other.until_ns ? &other : NULL, error);
	if (r < 0)
		return answer_no_match(answer, window, r, error);
	if (answer->selector)
		profile->selection = xstrdup(selector_name(answer->selector));
	if (answer->trace)
		read_trace(answer, profile);
	else
		read_history(answer, window, profile);
	if (past_cancelled(answer->past))
		return 0;
	r = other.until_ns ? answer_add_before(answer, &other, profile, error) : 0;
	if (r < 0)
		return r;
	if (!profile->captioned) {
		buffer_puts(&profile->notes, buffer_text(&answer->holds));
		buffer_release(&answer->holds);
	}
	buffer_puts(&profile->notes, buffer_text(&answer->past->notes));
	past_free(TAKE(answer->past));
	answer_with_profile(answer, TAKE(profile));
	return 0;
}
