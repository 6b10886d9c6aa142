#include "output/findings/wording.h"

#include "analysis/explain/kinds/chain_words.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"
#include "base/clock.h"
#include "base/human.h"
#include "output/counts/table.h"
#include "output/findings/coincidence_output.h"
#include "output/gap_notes.h"
#include "output/loss_notes.h"
#include "output/marks/mark_notes.h"

/* With this many threads waiting on average, `blame` is the command to suggest. */
#define NOTABLE_WAIT 0.05
/* If this share of the host's time has no cgroup, it could hide the smallest finding. */
#define NOTABLE_UNATTRIBUTED 0.05
/* What all victims lost is told from this many times what the first lost. */
#define FAR_MORE 1.25

static void add_why_no_function(struct buffer *out, const struct finding *finding)
{
	if (finding->lost_share)
		buffer_printf(out, "; %s of the samples that would tell the function were lost",
			      human_share(finding->lost_share).text);
	else if (finding->verdict == VERDICT_NO_STACKS)
		buffer_puts(out, "; no stacks of that time tell the function");
	if (finding->verdict == VERDICT_NOT_READ)
		buffer_puts(out, "; its stacks were not read, to keep the answer quick");
}

static void add_others(struct buffer *out, const struct finding *finding)
{
	bool hit = finding_is_loss(finding) || finding->chain.n_links || finding->kind->is_fatal;

	if (!finding->n_others)
		return;
	buffer_puts(out, hit ? " This also hit " : " The same happened to ");
	phrase_cgroup(out, finding->names, finding->members.items[1]);
	if (finding->n_others > 1)
		buffer_puts(out, " and ");
	if (finding->n_others == 2)
		phrase_cgroup(out, finding->names, finding->members.items[2]);
	if (finding->n_others > 2) {
		buffer_printf(out, "%u more cgroups", finding->n_others - 1);
		if (!streq(finding->others_in, "/")) {
			buffer_puts(out, " in ");
			phrase_cgroup(out, finding->names, finding->others_in);
		}
	}
	if (hit && finding->symptom != MEASURE_IPC && finding->times.count == 1 &&
	    finding->total >= MAX(FAR_MORE * finding->size, LEAST_SECONDS))
		buffer_printf(out, "; together they lost at least %s",
			      human_duration((uint64_t)(finding->total * SECOND)).text);
	buffer_putc(out, '.');
}

/* With --around, the occurrence that is told need not be the largest. */
static bool tells_largest(const struct finding *finding)
{
	double told = 0, most = 0;

	FOR_EACH(time, finding->times) {
		most = MAX(most, time->size);
		if (time->span.from_ns == finding->span.from_ns)
			told = time->size;
	}
	return told >= most && told > 0;
}

static void add_repeats(struct buffer *out, const struct finding *finding)
{
	struct human all = human_duration(span_length(finding->repeats_span));
	bool largest = tells_largest(finding);

	if (finding->bursts > 1)
		buffer_printf(out, " It came in %u bursts.", finding->bursts);
	if (finding->times.count < 2)
		return;
	if (finding->occurrences == 1)
		buffer_printf(out, " This was %s of a stretch of %s with the same cause",
			      largest ? "the largest part" : "a part", all.text);
	else
		buffer_printf(out, " This was %s of %u times within %s",
			      largest ? "the largest" : "one", finding->occurrences, all.text);
	if (finding->period_ns)
		buffer_printf(out, ", about every %s", human_duration(finding->period_ns).text);
	if (finding_is_loss(finding))
		buffer_printf(out, ", which cost %s in all",
			      human_duration((uint64_t)(finding->size * SECOND)).text);
	buffer_putc(out, '.');
}

static void add_sentence(struct buffer *out, const struct finding *finding)
{
	phrase_cgroup(out, finding->names, finding->worst);
	if (finding->symptom == MEASURE_REPLY_TIME)
		phrase_replies(out, finding);
	finding->kind->describe(out, finding);
	add_why_no_function(out, finding);
	buffer_putc(out, '.');
	phrase_rest(out, finding);
	coincidences_add_words(out, finding);
	add_others(out, finding);
	add_repeats(out, finding);
}

/* Appends a sentence for each loss that may hide a change. */
static void add_blind_spots(struct buffer *out, const struct snapshot_header *header,
			    const char *window)
{
	if (losses_stalled_ns(header)) {
		buffer_printf(out, " In %s, ", window);
		losses_add_stall(out, header);
		buffer_puts(out, ", which hides what changed within that time.");
	}
	if (!header->subtree && losses_unattributed_share(header) >= NOTABLE_UNATTRIBUTED) {
		buffer_printf(out, " In %s, ", window);
		losses_add_unattributed(out, header);
		buffer_puts(out, ", which may hide a change.");
	}
}

static bool may_hide_a_kill(const struct findings *findings)
{
	const unsigned fatal = 1U << MARK_OOM_KILL | 1U << MARK_FATAL_SIGNAL | 1U << MARK_RESTART;
	const struct window_marks *missing = &findings->missing;

	return missing->unrecorded.count || missing->unnoticed & fatal || missing->above ||
	       findings->header.losses[LOSS_MARK_DROPPED];
}

static double waiting_of(const struct findings *findings)
{
	return findings->means[MEASURE_DELAY] + findings->means[MEASURE_THROTTLED];
}

static double blocked_of(const struct findings *findings)
{
	double blocked = 0;

	FOR_EACH_BLOCK(block)
		blocked += findings->means[block];
	return blocked;
}

/* What never changed can still be a stall, so every figure that would show one is told. */
static void add_steady_figures(struct buffer *out, const struct findings *findings)
{
	const double *means = findings->means;
	bool blocked = blocked_of(findings) >= LEAST_CHANGE;

	buffer_puts(out, " used ");
	phrase_cpus(out, means[MEASURE_CPU]);
	buffer_puts(out, " CPUs");
	if (findings->header.measured_ns[COLUMN_WAIT_NS]) {
		buffer_puts(out, blocked ? ", waited " : ", and waited ");
		phrase_waiting(out, waiting_of(findings));
	}
	if (blocked) {
		buffer_puts(out, ", and was blocked ");
		phrase_waiting(out, blocked_of(findings));
	}
	if (means[MEASURE_REPLIES])
		buffer_printf(out, ". Its replies took %s",
			      human_duration((uint64_t)(means[MEASURE_REPLY_TIME] /
							means[MEASURE_REPLIES] * SECOND))
				      .text);
	else if (means[MEASURE_REPLY_TIME])
		buffer_puts(out, ". It gave no reply, although requests were waiting");
	else if (means[MEASURE_CALL_TIME] >= LEAST_CHANGE && !means[MEASURE_CALLS])
		buffer_puts(out, ". Its calls got no reply");
	else if (!means[MEASURE_CPU] && !findings->stalled)
		buffer_puts(out, ". It never ran, so it was idle or stuck");
}

static void add_steady_sentence(struct buffer *out, const struct findings *findings)
{
	AUTO_BUFFER struct buffer unseen = {};

	add_blind_spots(&unseen, &findings->header, "this window");
	if (may_hide_a_kill(findings))
		buffer_puts(&unseen, " Marks are missing, which may hide a kill or a crash.");
	if (findings->against.to_ns)
		add_blind_spots(&unseen, findings->other, OTHER_WINDOW);
	if (findings->stalled) {
		phrase_cgroup(out, &findings->names, findings->stalled);
		buffer_puts(out, " was stalled throughout");
		buffer_puts(out,
			    streq(findings->stalled, findings->cgroup ?: "") ? ": " : ". In all, ");
	} else if (findings->too_short && !losses_stalled_ns(&findings->header)) {
		buffer_puts(out, "This is too short to show a change: ");
	} else {
		buffer_puts(out, unseen.size || findings->doubtful
					 ? "A change cannot be ruled out: "
					 : "Nothing changed: ");
	}
	if (!findings->cgroup)
		buffer_puts(out, "the host");
	else if (findings->stalled && streq(findings->stalled, findings->cgroup))
		buffer_puts(out, "it");
	else
		phrase_cgroup(out, &findings->names, findings->cgroup);
	add_steady_figures(out, findings);
	buffer_printf(out, ".%s", buffer_text(&unseen));
	if (findings->stalled)
		buffer_puts(out, " When that began is not known.");
	else if (findings->earlier.to_ns)
		buffer_printf(out, " This was compared with the %s before it.",
			      human_duration(findings->other->elapsed_ns).text);
	else if (!findings->against.to_ns)
		buffer_printf(out,
			      " Nothing from just before this window is there to compare with, so "
			      "what lasted throughout does not show%s.",
			      findings->for_page ? "" : "; try --against another time");
}

static struct evidence steady_evidence(const struct findings *findings)
{
	const char *cgroup = findings->stalled ?: findings->cgroup;
	bool waited =
		cgroup && !is_glob(cgroup) &&
		(findings->stalled || waiting_of(findings) + blocked_of(findings) >= NOTABLE_WAIT);
	const char *otherwise = *findings->header.profiling ? "timeline" : "profile";

	return (struct evidence){ waited ? "blame" : otherwise, cgroup,
				  .span = { findings->header.started_ns,
					    findings->header.time_ns } };
}

/* Keeps the sentence, and empties its buffer. */
static struct wording make_wording(struct findings *findings, struct buffer *sentence,
				   struct evidence evidence)
{
	AUTO_FREE char *name =
		evidence.cgroup ? name_table_full_name(&findings->names, evidence.cgroup) : NULL;
	struct wording wording = { findings_keep(findings, buffer_text(sentence)), evidence };

	wording.evidence.name = findings_keep(findings, name);
	sentence->size = 0;
	return wording;
}

void findings_put_in_words(struct findings *findings)
{
	AUTO_BUFFER struct buffer sentence = {};

	FOR_EACH(finding, findings->all) {
		add_sentence(&sentence, finding);
		finding->wording =
			make_wording(findings, &sentence, finding->kind->evidence(finding));
		finding->wording.time_ns = finding->since.first_ns;
		finding->wording.time_text =
			findings_keep(findings, time_in_sentence(finding->since.first_ns).text);
	}
	if (findings->all.count)
		return;
	add_steady_sentence(&sentence, findings);
	findings->steady = make_wording(findings, &sentence, steady_evidence(findings));
}

static void add_notes_of_other(struct buffer *out, const struct snapshot_header *other,
			       const char *name)
{
	AUTO_BUFFER struct buffer notes = {};

	gaps_add_notes(&notes, other->gaps, "nothing was recorded");
	losses_add_notes(&notes, other);
	for (char *rest = buffer_text(&notes), *line; *(line = strsep(&rest, "\n"));)
		buffer_printf(out, "in %s, %s\n", name, line);
}

static void add_unmeasured(struct buffer *out, const struct snapshot_header *header,
			   enum column column, const char *what, const char *unknown)
{
	if (header->measured_ns[column] < header->elapsed_ns)
		buffer_printf(out, "%s were not timed for %s of this, so %s then are unknown\n",
			      what,
			      human_duration(header->elapsed_ns - header->measured_ns[column]).text,
			      unknown);
}

static void add_left_out(struct buffer *out, const struct findings *findings)
{
	if (findings->left_out) {
		buffer_printf(out, "%zu more %s left out", findings->left_out,
			      findings->left_out == 1 ? "finding is" : "findings are");
		if (findings->harm_left_out)
			buffer_printf(out, " (%zu with harm)", findings->harm_left_out);
		else
			buffer_puts(out, " (none with harm)");
		buffer_puts(out, "; choose a smaller cgroup or window\n");
	}
	if (findings->unexamined)
		buffer_printf(out,
			      "%zu lesser changes were not looked into, so findings may lack "
			      "repeats or victims; choose a smaller cgroup or window\n",
			      findings->unexamined);
}

void findings_add_notes(struct buffer *out, const struct findings *findings)
{
	const struct snapshot_header *header = &findings->header;
	struct snapshot_header gapless = *header;

	gapless.gaps = &(struct gaps){ .doubled_ns = header->gaps ? header->gaps->doubled_ns : 0 };
	if (findings->step_ns > MINUTE)
		buffer_printf(out,
			      "this was seen in steps of up to %s, which blur what was shorter\n",
			      human_duration(findings->step_ns).text);
	add_unmeasured(out, header, COLUMN_WAIT_NS, "waits", "delays");
	if (header->measured_ns[COLUMN_BLOCKED_DISK_NS] != header->measured_ns[COLUMN_WAIT_NS])
		add_unmeasured(out, header, COLUMN_BLOCKED_DISK_NS, "blocked threads",
			       "waits for disks, memory, locks and peers");
	add_unmeasured(out, header, COLUMN_REPLY_NS, "replies", "slow ones");
	if (findings->crowded)
		buffer_puts(out,
			    "there were too many cgroups to follow each; choose a smaller cgroup "
			    "or window\n");
	marks_add_notes(out, &findings->missing, header);
	add_left_out(out, findings);
	if (findings->doubtful)
		buffer_printf(
			out,
			"changes in CPU time are left out (%zu) where the time that has no cgroup "
			"may be all that changed\n",
			findings->doubtful);
	table_add_loss_notes(out, findings->for_page ? &gapless : header);
	if (findings->other)
		add_notes_of_other(out, findings->other,
				   findings->against.to_ns ? OTHER_WINDOW
							   : "the time before the window");
}
