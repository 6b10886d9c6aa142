#include "output/profile/nameless.h"

#include "base/text.h"
#include "profile/frame_name.h"

#define FAIR_SHARE 0.1
#define MOST_LISTED 3
#define LONGEST_BUILD_ID 80

struct hiding_file {
	struct frame frame; /* any of the file's */
	double weight;
};

/* The part of a profile's weight that nameless code hides. */
struct hidden {
	double kernel, user, whole;
	ARRAY(struct hiding_file) files; /* of the user code, the heaviest first */
};

/* An export may give any text as a build id, which then becomes part of a path and of a URL. */
static bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length && length % 2 == 0 && length <= LONGEST_BUILD_ID && !text[length];
}

bool frame_awaits_name(const struct frame *frame)
{
	return !frame->function && frame->kind == FRAME_USER && frame->address && !frame->process &&
	       !(frame->flags & (FRAME_SCRIPT | FRAME_INLINED)) && is_build_id(frame->build_id);
}

/* Finds the nameless frame that hides what a stack was doing: an innermost one of the kernel, or
 * one that awaits a name. Nearly every stack begins in nameless code of the C library, so only the
 * inner end counts. Below the kernel's frames that is mostly a system call's wrapper, so there its
 * caller counts too. The vDSO's few functions are told by their callers. */
static bool find_hiding_frame(const struct profile *profile, struct stack stack,
			      struct frame *frame)
{
	int left = 1;

	for (size_t i = stack.depth; left && i-- > 0;) {
		*frame = profile_frame(profile, stack.frames[i]);
		if (frame->kind == FRAME_KERNEL && !frame->function && i + 1 == stack.depth)
			return true;
		if (frame->kind == FRAME_KERNEL)
			left = 2;
		else if (frame_awaits_name(frame) && *frame->file != '[')
			return true;
		else if (!(frame->flags & FRAME_INLINED))
			left--;
	}
	return false;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct hiding_file *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: strcmp(a->frame.build_id, b->frame.build_id);
}

static struct hidden find_hidden(const struct profile *profile)
{
	AUTO(interner_release) struct interner build_ids = {};
	struct hidden hidden = {};

	FOR_EACH(sum, profile->sums->all) {
		double weight = (double)profile_weight(profile, sum);
		struct frame frame;
		uint32_t id;

		hidden.whole += weight;
		if (!find_hiding_frame(profile, profile_stack(profile, sum), &frame))
			continue;
		if (frame.kind == FRAME_KERNEL) {
			hidden.kernel += weight;
			continue;
		}
		id = interner_add_text(&build_ids, frame.build_id);
		if (id >= hidden.files.count)
			PUSH(hidden.files, ((struct hiding_file){ frame }));
		hidden.files.items[id].weight += weight;
		hidden.user += weight;
	}
	SORT(hidden.files, heaviest_first);
	return hidden;
}

/* Begins a note with the share that `weight` has, if that is worth a note. */
static bool begin_note(struct profile *profile, double weight, double whole)
{
	if (!weight || weight < FAIR_SHARE * whole)
		return false;
	buffer_printf(&profile->notes, "%.0f%% of the %s", 100 * weight / whole,
		      profile_kind(profile)->share_is);
	return true;
}

/* A file's name is a tenant's, and must not begin a note of its own. */
static void add_files(struct buffer *notes, const struct hidden *hidden, bool with_ids)
{
	for (size_t i = 0; i < MIN(hidden->files.count, MOST_LISTED); i++) {
		const struct frame *frame = &hidden->files.items[i].frame;

		buffer_puts(notes, i ? ", " : "");
		text_add_printable(notes, frame_basename(frame));
		if (with_ids)
			buffer_printf(notes, " (build id %s)", frame->build_id);
	}
	if (hidden->files.count > MOST_LISTED)
		buffer_printf(notes, " and %zu more", hidden->files.count - MOST_LISTED);
}

/* No debug file helps with the kernel's frames, since they are stored without their addresses. */
static void add_kernel_note(struct profile *profile, const struct hidden *hidden)
{
	if (!begin_note(profile, hidden->kernel, hidden->whole))
		return;
	buffer_puts(
		&profile->notes,
		" in kernel code that the daemon could not name, as when kernel.kptr_restrict "
		"hides the symbols; 'cgprofd check' on its host gives the cause and the remedy\n");
}

void nameless_add_advice(struct profile *profile)
{
	struct hidden hidden = find_hidden(profile);

	add_kernel_note(profile, &hidden);
	if (begin_note(profile, hidden.user, hidden.whole)) {
		buffer_puts(&profile->notes, " in nameless code of ");
		add_files(&profile->notes, &hidden, false);
		buffer_puts(&profile->notes,
			    "; 'cgprofd profile' can name it, given --debug-dir or --debuginfod\n");
	}
	free(hidden.files.items);
}

void nameless_add_missing(struct profile *profile, bool could_ask)
{
	struct hidden hidden = find_hidden(profile);

	add_kernel_note(profile, &hidden);
	if (begin_note(profile, hidden.user, hidden.whole)) {
		buffer_puts(&profile->notes,
			    " still in nameless code; give --debug-dir the symbols of ");
		add_files(&profile->notes, &hidden, true);
		buffer_puts(&profile->notes,
			    could_ask ? ", or ask DEBUGINFOD_URLS with --debuginfod\n" : "\n");
	}
	free(hidden.files.items);
}
