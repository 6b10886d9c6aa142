#include "symbolize/stack_builder.h"

#include "base/text.h"
#include "cgprofd/losses.h"
#include "profile/kind.h"

static const struct {
	const char *mark;
	enum loss loss;
} cuts[CUT_CAUSES] = {
	[CUT_STACK_TOO_LARGE] = { "[cut: stack too large]", LOSS_CUT_STACK_TOO_LARGE },
	[CUT_TOO_MANY_FRAMES] = { "[cut: too many frames]", LOSS_CUT_TOO_MANY_FRAMES },
	[CUT_NO_UNWIND_RULES] = { "[cut: no unwind rules]", LOSS_CUT_NO_UNWIND_RULES },
	[CUT_UNKNOWN_MAPPING] = { "[cut: unknown mapping]", LOSS_CUT_UNKNOWN_MAPPING },
	[CUT_UNWINDER_DOWN] = { "[cut: unwinder down]", LOSS_CUT_UNWINDER_DOWN },
	[CUT_FILE_NOT_READ] = { "[cut: file not read]", LOSS_CUT_FILE_NOT_READ },
};

/* Frames come innermost first, so the array fills from its end. */
struct builder {
	struct stacks *stacks;
	_Atomic uint64_t *losses;
	uint64_t now;
	struct buffer function, source;
	size_t first;
	uint32_t frames[MAX_KERNEL_FRAMES + MAX_FRAMES + 2];
};

/* The tracepoint's way into BPF, at the inner end of a sleeping task's stack. */
static bool is_own_frame(const char *function)
{
	return !function || after_prefix(function, "bpf_") || after_prefix(function, "__bpf_") ||
	       after_prefix(function, "__traceiter_");
}

void name_kernel_frames(const struct kallsyms *kallsyms, const struct raw_sample *sample,
			struct buffer *names)
{
	bool asleep = sample->kind != SAMPLE_ON_CPU, interrupted = !asleep;

	for (uint32_t i = 0; i < MIN(sample->n_kernel, MAX_KERNEL_FRAMES); i++) {
		const char *function;

		if (is_context_marker(sample->kernel[i]))
			continue;
		/* Any other address is one to return to, perhaps just beyond its function. */
		function = kallsyms_function(kallsyms, sample->kernel[i] - !interrupted);
		interrupted = false;
		if (asleep && !names->size && is_own_frame(function))
			continue;
		buffer_puts(names, function ?: "");
		buffer_putc(names, '\0');
	}
}

static void add(struct builder *builder, const struct frame *frame)
{
	builder->frames[--builder->first] = stacks_add_frame(builder->stacks, frame);
}

static void add_cut(struct builder *builder, enum cut cut)
{
	add(builder, &(struct frame){ .function = cuts[cut].mark, .kind = FRAME_CUT });
	builder->losses[cuts[cut].loss]++;
}

/* An unknown kernel frame has no offset: it would give the kernel's layout away. */
static void add_kernel_frames(struct builder *builder, const struct stack_parts *parts)
{
	const struct buffer *names = parts->kernel_names;

	for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
		add(builder, &(struct frame){ names->data + at, "[kernel]", .kind = FRAME_KERNEL });
	if (parts->sample->n_kernel >= MAX_KERNEL_FRAMES)
		add_cut(builder, CUT_TOO_MANY_FRAMES);
}

static const char *make_valid(struct buffer *valid, const char *text)
{
	valid->size = 0;
	if (text)
		text_add_valid(valid, text, strlen(text));
	return buffer_text(valid);
}

static void count_problems(const struct builder *builder, uint32_t flags)
{
	uint32_t problem = flags & FRAME_PROBLEM;

	if (problem == FRAME_UNKNOWN_VERSION)
		builder->losses[LOSS_RUNTIME_UNKNOWN_VERSION]++;
	if (problem == FRAME_BAD_READ)
		builder->losses[LOSS_RUNTIME_BAD_READ]++;
	if (problem == FRAME_TOO_EARLY)
		builder->losses[LOSS_RUNTIME_TOO_EARLY]++;
}

/* The exact place in an interpreter's own code would make nearly each of its stacks a new one. */
static void locate_nameless(struct frame *frame, const struct segment *segment,
			    const struct wire_frame *wire)
{
	uint32_t back = frame->flags & FRAME_INTERPRETER ? wire->into : 0;

	frame->offset = segment_offset(segment, wire->pc) - back;
	frame->address = wire->address - back;
	frame->into = wire->into - back;
}

static void add_user_frame(struct builder *builder, const struct stack_parts *parts,
			   const struct segment *segment, const struct read_frame *read)
{
	const struct mapping *mapping = segment->mapping;
	struct image *image = mapping->file ? mapping->file->image : NULL;
	struct frame frame = { make_valid(&builder->function, read->function), mapping->shown,
			       .source = make_valid(&builder->source, read->source),
			       .flags = read->wire.flags & FRAME_FLAGS };

	if (read->wire.language < LANGUAGES)
		frame.language = read->wire.language;
	frame.line = frame.flags & FRAME_INTERPRETER ? 0 : read->wire.line;
	if (image) {
		image->used_at = builder->now;
		frame.build_id = image->build_id;
		file_review(mapping->file, parts->sample->cgroup, parts->process, builder->now);
	}
	if (mapping->generated)
		frame.file = parts->jit->label;
	if (!read->function && mapping->generated) {
		frame.offset = read->wire.pc;
		frame.process = parts->jit->serial;
		jit_add_nameless(parts->jit, frame.offset, parts->sample->time_ns);
	} else if (!read->function) {
		locate_nameless(&frame, segment, &read->wire);
	}
	count_problems(builder, frame.flags);
	add(builder, &frame);
}

/* Whether the mapping may well have unwind rules, which the unwinder did not get to see. */
static bool is_unread(const struct mapping *mapping)
{
	const struct file *file = mapping->file;

	if (!file)
		return mapping->opening || mapping->failures;
	return !file->not_elf && (!file->image || file->image->id == NO_IMAGE);
}

/* Into a signal's handler and out of it, the kernel replaces the thread's registers one by one. A
 * walk from such a mixture ends early, and may have met old return addresses on its way. */
static bool has_mixed_registers(const struct stack_parts *parts)
{
	static const char *const functions[] = { "rt_sigreturn", "do_signal", "do_notify_resume" };
	const struct buffer *names = parts->kernel_names;

	if ((parts->cut != CUT_NO_UNWIND_RULES && parts->cut != CUT_UNKNOWN_MAPPING) ||
	    parts->sample->kind == SAMPLE_ASLEEP || !names->size)
		return false;
	for (size_t i = 0; i < LENGTH(functions); i++)
		if (memmem(names->data, names->size, functions[i], strlen(functions[i])))
			return true;
	return false;
}

static void add_user_frames(struct builder *builder, struct stack_parts *parts)
{
	int most = has_mixed_registers(parts) ? 1 : MAX_FRAMES;
	const struct segment *segment = NULL;
	struct read_frame frame;

	for (int i = 0; i < most && frame_reader_next(&parts->user_frames, &frame); i++) {
		if (frame.wire.region >= parts->space->segments.count)
			continue;
		segment = &parts->space->segments.items[frame.wire.region];
		add_user_frame(builder, parts, segment, &frame);
	}
	if (parts->cut != CUT_NONE && segment && is_unread(segment->mapping))
		parts->cut = CUT_FILE_NOT_READ;
}

uint32_t build_stack(struct stack_parts parts, struct stacks *stacks, _Atomic uint64_t *losses)
{
	struct builder builder = { stacks, losses, now_ns(), .first = LENGTH(builder.frames) };

	add_kernel_frames(&builder, &parts);
	if (parts.space)
		add_user_frames(&builder, &parts);
	if (parts.cut != CUT_NONE)
		add_cut(&builder, parts.cut);
	if (parts.sample->kind == SAMPLE_SMALL_GROWTH)
		add(&builder, &(struct frame){ SMALL_GROWTH_MARK, .kind = FRAME_CUT });
	buffer_release(&builder.function);
	buffer_release(&builder.source);
	return stacks_add(stacks, (struct stack){ builder.frames + builder.first,
						  LENGTH(builder.frames) - builder.first });
}
