#include "sample/traces.h"

#include "cgprofd/losses.h"

#define MAX_NAMELESS 16384

static const struct {
	const char *mark;
	enum loss loss;
} cuts[CUT_CAUSES] = {
	[CUT_STACK_TOO_LARGE] = { "[cut: stack too large]", LOSS_CUT_STACK_TOO_LARGE },
	[CUT_TOO_MANY_FRAMES] = { "[cut: too many frames]", LOSS_CUT_TOO_MANY_FRAMES },
	[CUT_NO_UNWIND_RULES] = { "[cut: no unwind rules]", LOSS_CUT_NO_UNWIND_RULES },
	[CUT_UNKNOWN_MAPPING] = { "[cut: unknown mapping]", LOSS_CUT_UNKNOWN_MAPPING },
	[CUT_UNWINDER_DOWN] = { "[cut: unwinder down]", LOSS_CUT_UNWINDER_DOWN },
};

bool frame_reader_next(struct frame_reader *reader, struct wire_frame *frame, const char **function)
{
	if ((size_t)(reader->end - reader->next) < sizeof(*frame))
		return false;
	memcpy(frame, reader->next, sizeof(*frame));
	reader->next += sizeof(*frame);
	if (frame->name_size > MIN((size_t)(reader->end - reader->next), MAX_FUNCTION_NAME) ||
	    (frame->name_size && reader->next[frame->name_size - 1]))
		return false;
	*function = frame->name_size ? reader->next : NULL;
	reader->next += frame->name_size;
	return true;
}

static const struct frame *add(struct draft *draft, const struct trace_builder *builder,
			       const struct frame *frame)
{
	return *PUSH(draft->frames, profile_store_frame(builder->store, frame));
}

static void add_cut(struct draft *draft, const struct trace_builder *builder, enum cut cut)
{
	add(draft, builder, &(struct frame){ .function = cuts[cut].mark, .kind = FRAME_CUT });
	builder->losses[cuts[cut].loss]++;
}

/* The tracepoint's way into BPF, at the inner end of a blocked stack. */
static bool is_own_frame(const char *function)
{
	return !function || after_prefix(function, "bpf_") || after_prefix(function, "__bpf_") ||
	       after_prefix(function, "__traceiter_");
}

/* An unknown kernel frame has no offset: it would give the kernel's layout away. */
static void add_kernel_frames(struct draft *draft, const struct trace_builder *builder,
			      const struct sample *sample)
{
	bool blocked = sample->kind == SAMPLE_BLOCKED;

	for (uint32_t i = 0; i < MIN(sample->n_kernel, MAX_KERNEL_FRAMES); i++) {
		const char *function =
			kallsyms_function(builder->kallsyms, sample->kernel[i] - (i || blocked));

		if (!blocked || draft->frames.count || !is_own_frame(function))
			add(draft, builder,
			    &(struct frame){ function, "[kernel]", .kind = FRAME_KERNEL });
	}
	if (sample->n_kernel >= MAX_KERNEL_FRAMES)
		add_cut(draft, builder, CUT_TOO_MANY_FRAMES);
}

void draft_begin(struct draft *draft, const struct trace_builder *builder,
		 const struct sample *sample, const char *cgroup, const struct process *process)
{
	*draft = (struct draft){ xstrdup(cgroup), text_valid(sample->comm), sample->pid,
				 sample->ns_pid };
	if (process) {
		draft->serial = process->serial;
		draft->space = space_ref(process->space);
		draft->jit_label = process->jit_label;
	}
	add_kernel_frames(draft, builder, sample);
}

static void add_user_frame(struct draft *draft, const struct trace_builder *builder,
			   const struct mapping *mapping, uint64_t address,
			   const char *raw_function)
{
	AUTO_FREE char *function = raw_function ? text_valid(raw_function) : NULL, *file = NULL;
	struct frame frame = { function, draft->jit_label ?: JIT_OTHER,
			       .offset = function ? 0 : address };
	struct process *process;
	const struct frame *added;

	if (!mapping_is_generated(mapping)) {
		frame.file = file = text_valid(mapping->name->text);
		if (ends_with(file, " (deleted)"))
			*strrchr(file, ' ') = '\0';
		frame.build_id = mapping->file ? mapping->file->build_id : NULL;
		frame.offset = function ? 0 : address - mapping->start + mapping->offset;
	} else if (!function) {
		frame.process = draft->serial;
	}
	added = add(draft, builder, &frame);
	if (!frame.process || !profile_store_is_last_ref(added))
		return;
	process = processes_find(builder->processes, draft->pid);
	if (process && process->serial == draft->serial && process->nameless.count < MAX_NAMELESS)
		PUSH(process->nameless, profile_store_ref(added));
}

const struct trace *draft_finish(struct draft *draft, const struct trace_builder *builder,
				 struct frame_reader user_frames, enum cut cut)
{
	struct trace head = { draft->cgroup, draft->comm, draft->pid, draft->ns_pid };
	const struct frame **frames;
	const struct trace *trace;
	struct wire_frame frame;
	const char *function;

	for (int i = 0; i < MAX_USER_FRAMES && frame_reader_next(&user_frames, &frame, &function);
	     i++)
		if (draft->space && frame.region < draft->space->mappings.count)
			add_user_frame(draft, builder, &draft->space->mappings.items[frame.region],
				       frame.address, function);
	if (cut != CUT_NONE)
		add_cut(draft, builder, cut);
	frames = draft->frames.items;
	head.n_frames = draft->frames.count;
	for (size_t i = 0; i < head.n_frames / 2; i++) {
		const struct frame *inner = frames[i];

		frames[i] = frames[head.n_frames - 1 - i];
		frames[head.n_frames - 1 - i] = inner;
	}
	trace = profile_store_trace(builder->store, &head, frames);
	space_unref(draft->space, builder->processes->files);
	free(draft->frames.items);
	free(draft->cgroup);
	free(draft->comm);
	return trace;
}
