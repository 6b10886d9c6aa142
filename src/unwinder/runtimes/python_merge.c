/* Puts the Python frames of a record among the native ones, each right inside the call of the
 * evaluation loop that runs it. */
#include "base/text.h"
#include "unwinder/elf_file.h"
#include "unwinder/runtimes/python.h"

struct script_frame {
	struct place place; /* without a function if it only marks an entry */
	uint64_t entry;
	size_t before; /* the native frame that it is inside of */
};

struct merge {
	const struct code *code;
	const struct python *python;
	struct found_stack *stack;
	uint64_t cold_start;
	ARRAY(struct script_frame) script;
};

static void merge_release(struct merge *merge)
{
	free(merge->script.items);
}
DEFINE_CLEANUP_IN_PLACE(struct merge, merge_release)

static struct record piece_of(struct record record, struct python_piece piece)
{
	if ((size_t)piece.offset + piece.size > record.size)
		return (struct record){};
	return (struct record){ record.data + piece.offset, piece.size };
}

static const char *text_of(struct merge *merge, struct record record, struct python_piece piece)
{
	return *PUSH(merge->stack->texts, python_text(piece_of(record, piece), piece.width));
}

/* Returns false if a name is damaged. */
static bool read_frames(struct merge *merge, struct record record)
{
	struct python_frame frame;

	for (size_t at = sizeof(struct python_record); at + sizeof(frame) <= record.size;
	     at = frame.next) {
		struct place place = {};

		memcpy(&frame, record.data + at, sizeof(frame));
		if (frame.next < at + sizeof(frame))
			return false;
		if (frame.name.size) {
			place.function = text_of(merge, record, frame.name);
			place.source = text_of(merge, record, frame.file);
			place.line = python_line(merge->python->recipe.minor,
						 piece_of(record, frame.lines),
						 frame.lines.offset && !frame.lines.width,
						 frame.first_line, frame.position);
		}
		if (frame.name.size && !place.function)
			return false;
		PUSH(merge->script, ((struct script_frame){ place, frame.entry }));
	}
	return true;
}

static bool is_own_call(const struct merge *merge, const struct found_frame *frame)
{
	return frame->code == merge->code && !(frame->flags & FRAME_INLINED);
}

static bool is_loop(struct merge *merge, const struct found_frame *frame)
{
	const struct python *python = merge->python;
	struct description cold;

	if (!is_own_call(merge, frame))
		return false;
	if (frame->address - python->loop < python->loop_size)
		return true;
	if (!merge->cold_start && python->cold && frame->start && frame->start <= python->cold) {
		elf_file_describe(merge->code->elf, python->cold, &cold);
		merge->cold_start = cold.start ?: UINT64_MAX;
	}
	return frame->start && frame->start == merge->cold_start;
}

static void report(struct merge *merge, enum frame_flag problem)
{
	FOR_EACH(frame, merge->stack->frames) {
		if (is_loop(merge, frame)) {
			frame->flags |= problem;
			return;
		}
	}
}

/* Whether `entry` is not further out than this native frame. */
static bool holds(struct merge *merge, size_t index, uint64_t entry)
{
	const frame_list *frames = &merge->stack->frames;

	if (entry == PYTHON_SOME_ENTRY)
		return is_loop(merge, &frames->items[index]);
	return is_own_call(merge, &frames->items[index]) && index + 1 < frames->count &&
	       entry < frames->items[index + 1].sp;
}

/* Without addresses, calls and entries pair off in their order. But a call that has only just
 * begun, or is about to end, has no frame. */
static size_t first_candidate(struct merge *merge)
{
	const frame_list *frames = &merge->stack->frames;
	size_t n_loops = 0, leaf = 0;

	if (merge->python->recipe.minor != 9)
		return 0;
	FOR_EACH(frame, *frames)
		n_loops += is_loop(merge, frame);
	while (leaf < frames->count && frames->items[leaf].flags & FRAME_INLINED)
		leaf++;
	return n_loops > merge->script.count && is_loop(merge, &frames->items[leaf]) ? leaf + 1 : 0;
}

/* Frames whose call is not found are beyond a cut, or else go with the last one that was. */
static void place_frames(struct merge *merge)
{
	size_t count = merge->stack->frames.count, next = first_candidate(merge), last = 0;
	struct script_frame *placed = merge->script.items;

	FOR_EACH(frame, merge->script) {
		if (!frame->entry && frame + 1 < merge->script.items + merge->script.count)
			continue;
		while (next < count && !holds(merge, next, frame->entry ?: PYTHON_SOME_ENTRY))
			next++;
		if (next < count || merge->stack->cut != CUT_NONE)
			last = next;
		next += next < count;
		while (placed <= frame)
			placed++->before = last;
	}
}

static bool is_interpreter(const struct merge *merge, const struct found_frame *frame)
{
	const char *function = frame->place.function ?: "";

	return frame->code == merge->code &&
	       (!merge->python->embedded || after_prefix(function + (*function == '_'), "Py"));
}

/* A whole stack keeps its root in sight. Outside a script that is cut, native frames would mislead.
 */
static void interleave(struct merge *merge, bool script_is_cut)
{
	struct found_stack *stack = merge->stack;
	AUTO_FREE struct found_frame *native = TAKE(stack->frames.items);
	const struct script_frame *script = merge->script.items,
				  *end = script + merge->script.count;
	size_t count = stack->frames.count;

	stack->frames = (frame_list){};
	for (size_t i = 0; i <= count; i++) {
		for (; script < end && script->before == i; script++)
			if (script->place.function)
				PUSH(stack->frames,
				     ((struct found_frame){ script->place, FRAME_SCRIPT,
							    stack->anchored }));
		if (i == count || (script_is_cut && script == end))
			break;
		if (is_interpreter(merge, &native[i]) && (i + 1 < count || stack->cut != CUT_NONE))
			native[i].flags |= FRAME_INTERPRETER;
		PUSH(stack->frames, native[i]);
	}
	if (script_is_cut || stack->frames.count > MAX_FRAMES)
		stack->cut = CUT_TOO_MANY_FRAMES;
	stack->frames.count = MIN(stack->frames.count, MAX_FRAMES);
}

static bool has_names(const struct merge *merge)
{
	FOR_EACH(frame, merge->script)
		if (frame->place.function)
			return true;
	return false;
}

void python_merge(const struct code *code, struct record record, struct found_stack *stack)
{
	AUTO(merge_release) struct merge merge = { code, code->tables, stack };
	struct python_record head = { PYTHON_TORN };

	if (!record.data) {
		report(&merge, code->recipe.runtime ? FRAME_TOO_EARLY : FRAME_UNKNOWN_VERSION);
		return;
	}
	if (record.size >= sizeof(head))
		memcpy(&head, record.data, sizeof(head));
	if ((head.status != PYTHON_WHOLE && head.status != PYTHON_TOO_DEEP) ||
	    !read_frames(&merge, record)) {
		report(&merge, FRAME_BAD_READ);
		return;
	}
	if (!has_names(&merge))
		return;
	place_frames(&merge);
	interleave(&merge, head.status == PYTHON_TOO_DEEP);
}
