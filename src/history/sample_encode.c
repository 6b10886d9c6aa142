#include "history/sample_layout.h"

static void put_texts(const struct interner *texts, struct buffer *out)
{
	varint_put(out, interner_count(texts));
	for (uint32_t id = 0; id < interner_count(texts); id++)
		varint_put_bytes(out, interner_key(texts, id), interner_size(texts, id));
}

static void put_frame(const struct frame_key *frame, uint64_t last[FRAME_FIELDS],
		      uint64_t *next_text, struct buffer *out)
{
	const uint64_t fields[FRAME_FIELDS] = {
		[FIELD_FUNCTION] = frame->function,
		[FIELD_FILE] = frame->file,
		[FIELD_BUILD_ID] = frame->build_id,
		[FIELD_SOURCE] = frame->source,
		[FIELD_LINE] = frame->line,
		[FIELD_TYPE] = frame->kind | frame->flags << KIND_BITS,
		[FIELD_OFFSET] = frame->offset,
		[FIELD_INTO] = frame->into,
		[FIELD_BIAS] = zigzag(frame->address - frame->offset),
		[FIELD_PROCESS] = frame->process,
	};
	char *end = buffer_reserve(out, (size_t)(FRAME_FIELDS + 1) * VARINT_SIZE);
	unsigned changed = 0;

#pragma GCC unroll 16
	for (int i = 0; i < FRAME_FIELDS; i++)
		changed |= (unsigned)(fields[i] != last[i]) << i;
	end = varint_write(end, changed);
	for (; changed; changed &= changed - 1) {
		int i = __builtin_ctz(changed);

		last[i] = fields[i];
		end = varint_write(end,
				   i < TEXT_FIELDS ? reference_to(last[i], next_text) : last[i]);
	}
	out->size = end - out->data;
}

static void put_frames(const struct interner *frames, struct buffer *out)
{
	uint64_t last[FRAME_FIELDS] = {}, next_text = 0;

	varint_put(out, interner_count(frames));
	for (uint32_t id = 0; id < interner_count(frames); id++)
		put_frame(interner_key(frames, id), last, &next_text, out);
}

static void put_stacks(const struct stacks *stacks, struct buffer *out)
{
	struct stack last = {};
	uint64_t next_frame = 0;

	for (uint32_t id = 0; id < interner_count(&stacks->stacks); id++) {
		struct stack stack = stacks_get(stacks, id);
		size_t shared = MIN(stack_shared(last, stack), MOST_SHARED);
		char *end = buffer_reserve(out, (stack.depth + 2) * VARINT_SIZE);

		end = varint_write(end, shared);
		end = varint_write(end, stack.depth - shared);
		for (size_t i = shared; i < stack.depth; i++)
			end = varint_write_any(end, reference_to(stack.frames[i], &next_frame));
		out->size = end - out->data;
		last = stack;
	}
}

static void put_tasks(const struct interner *tasks, struct buffer *out)
{
	varint_put(out, interner_count(tasks));
	for (uint32_t id = 0; id < interner_count(tasks); id++) {
		const struct task_key *task = interner_key(tasks, id);

		varint_put(out, task->cgroup);
		varint_put(out, task->comm);
		varint_put(out, task->pid);
		varint_put(out, task->ns_pid ^ task->pid);
		varint_put(out, task->tid ^ task->pid);
	}
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static void put_sampled_tasks(const struct samples *samples, struct buffer *out)
{
	AUTO_FREE uint32_t *by_stack =
		xcalloc(interner_count(&samples->stacks.stacks), sizeof(uint32_t));
	struct task_guesser guesser = { by_stack };

	FOR_EACH(sample, samples->all) {
		varint_put_signed(out, sample->task - guess_task(&guesser, sample->stack));
		learn_task(&guesser, sample);
	}
}

/* Column by column, as that compresses best. Times and values are in their largest common units. */
static void put_samples(const struct samples *samples, struct buffer *out)
{
	uint64_t time_unit = 0, value_unit = 0, last = 0, last_stack = 0;

	FOR_EACH(sample, samples->all) {
		if (sample->time_ns != last)
			time_unit = common_divisor(sample->time_ns, time_unit);
		if (sample->value != value_unit)
			value_unit = common_divisor(sample->value, value_unit);
		last = sample->time_ns;
	}
	last = 0;
	time_unit = MAX(time_unit, 1);
	value_unit = MAX(value_unit, 1);
	varint_put(out, samples->all.count);
	varint_put(out, time_unit);
	varint_put(out, value_unit);
	FOR_EACH(sample, samples->all) {
		varint_put_signed(out, sample->time_ns / time_unit - last);
		last = sample->time_ns / time_unit;
	}
	FOR_EACH(sample, samples->all) {
		varint_put_signed(out, sample->stack - last_stack);
		last_stack = sample->stack;
	}
	put_sampled_tasks(samples, out);
	FOR_EACH(sample, samples->all)
		varint_put(out, sample->count);
	FOR_EACH(sample, samples->all)
		varint_put_signed(out, sample->value / value_unit - sample->count);
}

void samples_encode(const struct samples *samples, struct buffer *out)
{
	buffer_add(out, LAYOUT_MARK, LAYOUT_MARK_SIZE);
	varint_put(out, samples->omitted);
	put_texts(&samples->stacks.texts, out);
	put_frames(&samples->stacks.frames, out);
	put_tasks(&samples->tasks, out);
	varint_put(out, interner_count(&samples->stacks.stacks));
	put_samples(samples, out);
	put_stacks(&samples->stacks, out);
	varint_put(out, samples->names.count);
	FOR_EACH(name, samples->names) {
		varint_put(out, name->process);
		varint_put(out, name->address);
		varint_put(out, name->since_ns);
		varint_put(out, name->function);
	}
	varint_put(out, samples->lost.count);
	FOR_EACH(loss, samples->lost) {
		varint_put(out, loss->time_ns);
		varint_put(out, loss->count);
	}
}
