#include "output/profile/profile_notes.h"

#include <inttypes.h>

#include "base/human.h"
#include "base/text.h"
#include "output/loss_notes.h"
#include "output/profile/runtime_notes.h"
#include "profile/frame_name.h"

#define NOTABLE_UNREAD 0.01
#define FEW_SAMPLES 25

/* The first that fits a nameless frame's file, and the start of its process's name, applies. */
static const struct {
	const char *file, *process, *text;
} hints[] = {
	{ JIT_NODE, "",
	  "Node.js frames have no names; if they are many, start node with --perf-basic-prof "
	  "--interpreted-frames-native-stack" },
	{ JIT_JAVA, "",
	  "Java frames have no names; if they are many, start java with -XX:+PreserveFramePointer, "
	  "and run 'jcmd PID Compiler.perfmap' before asking" },
	{ JIT_OTHER, "postgres",
	  "frames are queries that PostgreSQL compiled; it gives them no names" },
	{ JIT_OTHER, "dotnet", ".NET frames have no names; set DOTNET_PerfMapEnabled=1" },
	{ JIT_OTHER, "",
	  "generated code has no names; have its runtime write /tmp/perf-PID.map, if it can" },
};

static unsigned hint_for(const char *file, const char *process)
{
	for (size_t hint = 0; hint < LENGTH(hints); hint++)
		if (streq(file, hints[hint].file) && after_prefix(process, hints[hint].process))
			return 1U << hint;
	return 0;
}

/* Of a runtime that is read, a few frames are always missed, and no flag is worth those. */
static void add_hints(struct profile *profile)
{
	uint32_t n_frames = interner_count(&profile->sums->stacks.frames);
	AUTO_FREE const char **nameless_in = xcalloc(n_frames, sizeof(char *));
	AUTO_FREE uint32_t *flags_of = xcalloc(n_frames, sizeof(uint32_t));
	unsigned needed = 0, needed_if_many = 0;
	uint64_t all = 0, unread = 0;
	bool any = false;

	for (uint32_t id = 0; id < n_frames; id++) {
		struct frame frame = profile_frame(profile, id);

		flags_of[id] = frame.flags;
		if (frame.process && hint_for(frame.file, ""))
			nameless_in[id] = frame.file;
		any = any || nameless_in[id];
	}
	if (!any)
		return;
	FOR_EACH(sum, profile->sums->all) {
		struct stack stack = profile_stack(profile, sum);
		unsigned fitting = 0, flags = 0;

		for (size_t i = 0; i < stack.depth; i++) {
			flags |= flags_of[stack.frames[i]];
			if (nameless_in[stack.frames[i]])
				fitting |= hint_for(nameless_in[stack.frames[i]],
						    samples_task(profile->sums, sum->task).comm);
		}
		all += sum->count;
		if (fitting && flags & FRAME_BAD_READ) {
			needed_if_many |= fitting;
			unread += sum->count;
		} else if (!(flags & FRAME_TOO_EARLY)) {
			needed |= fitting;
		}
	}
	if (unread > all / 10)
		needed |= needed_if_many;
	for (size_t hint = 0; hint < LENGTH(hints); hint++)
		if (needed & 1U << hint)
			buffer_printf(&profile->notes, "some %s\n", hints[hint].text);
}

static bool is_small_growth(const struct profile *profile, struct stack stack)
{
	struct frame first =
		stack.depth ? profile_frame(profile, stack.frames[0]) : (struct frame){};

	return first.kind == FRAME_CUT && streq(first.function ?: "", SMALL_GROWTH_MARK);
}

static void add_growth_notes(struct profile *profile)
{
	uint64_t small = 0, all = 0, count = 0;

	FOR_EACH(sum, profile->sums->all) {
		all += sum->value;
		count += sum->count;
		small += is_small_growth(profile, profile_stack(profile, sum)) ? sum->value : 0;
	}
	if (count && count < FEW_SAMPLES)
		buffer_printf(&profile->notes,
			      "the bytes are a rough estimate, as one sample stands for about %s "
			      "here; a longer window has more samples\n",
			      human_bytes((double)all / (double)count).text);
	if (small)
		buffer_printf(
			&profile->notes,
			"%s is " SMALL_GROWTH_MARK
			", the first few MiB of each process, which get no stacks; --by process "
			"tells whose they are\n",
			human_share(share_of_whole(small, all)).text);
}

static void add_cut_note(struct profile *profile)
{
	uint32_t n_frames = interner_count(&profile->sums->stacks.frames), commonest = 0;
	AUTO_FREE uint64_t *by_mark = xcalloc(n_frames, sizeof(*by_mark));
	uint64_t cut = 0, all = 0;
	enum loss loss;

	FOR_EACH(sum, profile->sums->all) {
		struct stack stack = profile_stack(profile, sum);

		all += sum->count;
		if (!stack.depth || profile_frame(profile, stack.frames[0]).kind != FRAME_CUT ||
		    is_small_growth(profile, stack))
			continue;
		cut += sum->count;
		by_mark[stack.frames[0]] += sum->count;
		if (by_mark[stack.frames[0]] > by_mark[commonest])
			commonest = stack.frames[0];
	}
	if (!cut)
		return;
	buffer_printf(&profile->notes,
		      "%" PRIu64 " of %" PRIu64 " stacks are cut (%s), and marked with the cause",
		      cut, all, human_share(share_of_whole(cut, all)).text);
	loss = loss_of_cut(profile_frame(profile, commonest).function ?: "");
	if (loss != LOSS_COUNT) {
		buffer_printf(&profile->notes, ": %s%s",
			      by_mark[commonest] < cut ? "most often, " : "",
			      loss_table[loss].what);
		losses_add_remedy(&profile->notes, loss);
	}
	buffer_putc(&profile->notes, '\n');
}

/* A file that could not be read leaves frames that not even a debug file can name later. */
static bool is_unread(const struct frame *frame)
{
	return frame->kind == FRAME_USER && !frame->function && !*frame->build_id &&
	       !frame->process && *frame->file == '/';
}

static void add_unread_note(struct profile *profile)
{
	AUTO_BUFFER struct buffer file = {};
	uint64_t unread = 0, all = 0, most = 0;

	FOR_EACH(sum, profile->sums->all) {
		struct stack stack = profile_stack(profile, sum);
		struct frame frame = { .kind = FRAME_KERNEL };

		all += sum->count;
		while (stack.depth && frame.kind == FRAME_KERNEL)
			frame = profile_frame(profile, stack.frames[--stack.depth]);
		if (!is_unread(&frame))
			continue;
		unread += sum->count;
		if (sum->count > most) {
			most = sum->count;
			file.size = 0;
			text_add_printable(&file, frame_basename(&frame));
		}
	}
	if (share_of_whole(unread, all) >= NOTABLE_UNREAD)
		buffer_printf(
			&profile->notes,
			"%s of the stacks end in nameless code of files (such as %s) that could "
			"not be read, or have neither symbols nor a build id\n",
			human_share(share_of_whole(unread, all)).text, buffer_text(&file));
}

static void add_lost_note(struct profile *profile)
{
	struct buffer *notes = &profile->notes;

	if (profile_loss_matters(profile)) {
		losses_add_samples(notes, profile, "this window");
		losses_add_remedy(notes, profile->loss.cause);
		buffer_putc(notes, '\n');
	}
	if (profile->loss.unattributed)
		buffer_printf(
			notes,
			"%s of the host's samples have no cgroup, and may belong here; a profile "
			"of all cgroups has them as " UNNAMED_CGROUP "\n",
			human_share(share_of_whole(profile->loss.unattributed, profile->loss.kept))
				.text);
}

/* The counts are exact, so they tell whether there was anything to sample. */
static void add_counted(struct profile *profile)
{
	const struct profile_kind *kind = profile_kind(profile);
	AUTO_BUFFER struct buffer reasons = {};

	if (profile->origins != kind->origins) {
		buffer_puts(&reasons, " (");
		origins_add_names(&reasons, profile->origins, ", ");
		buffer_putc(&reasons, ')');
	}
	if (profile->counted.ns)
		buffer_printf(&profile->notes,
			      ", though the window has %s of %s time%s; stacks are sampled, so try "
			      "a longer window\n",
			      human_duration(profile->counted.ns).text, kind->name,
			      buffer_text(&reasons));
	else
		buffer_printf(&profile->notes, ", as there was no %s time%s; %s\n", kind->name,
			      buffer_text(&reasons),
			      reasons.size ? "a plain --blocked has every reason"
					   : kind->when_empty);
}

static void add_empty_note(struct profile *profile)
{
	struct buffer *notes = &profile->notes;

	if (profile->pid_on_host)
		buffer_printf(
			notes,
			"no samples of pid %u; a container has that pid, and on the host it is "
			"%u, so give --pid %u\n",
			profile->view.pid, profile->pid_on_host, profile->pid_on_host);
	else if (profile->view.pid)
		buffer_printf(notes,
			      "no samples of pid %u; --by process lists those that have some\n",
			      profile->view.pid);
	if (profile->view.pid || !profile->duration_ns || profile_loss_misleads(profile))
		return;
	buffer_printf(notes, "no samples in these %s", human_duration(profile->duration_ns).text);
	if (profile->counted.known)
		add_counted(profile);
	else
		buffer_printf(notes, "; %s\n", profile_kind(profile)->when_empty);
}

void profile_add_gap_causes(struct buffer *out, const struct profile *profile)
{
	if (profile->unsampled_ns && profile_kind(profile)->is_memory)
		buffer_printf(
			out,
			"for %s, the daemon did not sample memory: it was an older release, or "
			"had --no-memory-profile, or its kernel lacked something, which 'cgprofd "
			"check' tells\n",
			human_duration(profile->unsampled_ns).text);
	else if (profile->unsampled_ns)
		buffer_printf(
			out,
			"for %s, the daemon took only the stacks of running tasks: it was an older "
			"release, or had --no-blocked or --no-waits, or its kernel lacked "
			"something, which 'cgprofd check' tells; --off-cpu needs no recording\n",
			human_duration(profile->unsampled_ns).text);
	if (profile->on_event_ns)
		buffer_printf(
			out,
			"for %s, the daemon sampled running tasks on an event, which is no time to "
			"add to the rest; use --blocked, or run it without --sample-event\n",
			human_duration(profile->on_event_ns).text);
}

void profile_add_notes(struct profile *profile)
{
	struct buffer *notes = &profile->notes;

	if (profile_kind(profile)->caveat && profile->duration_ns)
		buffer_printf(notes, "%s\n", profile_kind(profile)->caveat);
	if (profile->mixed_events)
		buffer_printf(notes,
			      "the daemon sampled on different events in this window, and all but "
			      "%s count as gaps; choose a window within one run\n",
			      profile->event ?: "cpu-clock");
	if (profile->mixed_rates)
		buffer_puts(notes,
			    "the daemon sampled at different rates in this window, so only "
			    "pprof weighs its samples rightly; choose a window within one run\n");
	if (!profile->sums->all.count && !profile->captioned)
		add_empty_note(profile);
	add_lost_note(profile);
	if (profile->subsampling.stride)
		buffer_printf(notes,
			      "to fit, 1 in %" PRIu64
			      " samples is used%s; a smaller cgroup or window has all\n",
			      profile->subsampling.stride,
			      profile->subsampling.spared.count
				      ? ", but all of the findings' cgroups"
				      : "");
	if (profile->shortened)
		buffer_printf(notes,
			      "the profile is too large, so %" PRIu64 " samples have only their "
			      "%s frame; choose a smaller cgroup or window\n",
			      profile->shortened,
			      kind_ranks_callers(profile_kind(profile)) ? "most telling"
									: "innermost");
	if (profile_kind(profile)->is_memory)
		add_growth_notes(profile);
	add_hints(profile);
	runtime_notes_add(profile);
	add_unread_note(profile);
	add_cut_note(profile);
}
