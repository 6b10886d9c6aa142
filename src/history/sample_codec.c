#include "history/sample_codec.h"

#include "base/text.h"
#include "base/varint.h"

/* Decoding stops at this, however well a hostile block compresses. */
#define MAX_MEMORY (64 << 20)
#define MAX_DEPTH 4096
/* A frame's kind, its flags, and whether an address follows, share one number. */
#define KIND_BITS 2
#define HAS_ADDRESS (1 << KIND_BITS)
#define FLAGS_SHIFT (KIND_BITS + 1)

static void put_frames(const struct interner *frames, struct buffer *out)
{
	varint_put(out, interner_count(frames));
	for (uint32_t id = 0; id < interner_count(frames); id++) {
		const struct frame_key *frame = interner_key(frames, id);
		bool has_address = frame->address || frame->into;
		uint32_t type =
			frame->kind | (has_address ? HAS_ADDRESS : 0) | frame->flags << FLAGS_SHIFT;
		const uint64_t fields[] = { frame->function, frame->file,   frame->build_id,
					    frame->source,   frame->line,   type,
					    frame->offset,   frame->process };

		for (size_t i = 0; i < LENGTH(fields); i++)
			varint_put(out, fields[i]);
		if (has_address) {
			varint_put_signed(out, frame->address - frame->offset);
			varint_put(out, frame->into);
		}
	}
}

static void put_stacks(const struct stacks *stacks, struct buffer *out)
{
	varint_put(out, interner_count(&stacks->texts));
	for (uint32_t id = 0; id < interner_count(&stacks->texts); id++)
		varint_put_bytes(out, stacks_text(stacks, id), interner_size(&stacks->texts, id));
	put_frames(&stacks->frames, out);
	varint_put(out, interner_count(&stacks->stacks));
	for (uint32_t id = 0; id < interner_count(&stacks->stacks); id++) {
		struct stack stack = stacks_get(stacks, id);

		varint_put(out, stack.depth);
		for (size_t i = 0; i < stack.depth; i++)
			varint_put(out, stack.frames[i]);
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

/* A stack mostly comes from the task that it came from before, and a new one from the last task. */
struct task_guesser {
	uint32_t *by_stack; /* plus one */
	uint32_t last;
};

static uint64_t guess_task(const struct task_guesser *guesser, uint32_t stack)
{
	return guesser->by_stack[stack] ? guesser->by_stack[stack] - 1 : guesser->last;
}

static void learn_task(struct task_guesser *guesser, const struct sample *sample)
{
	guesser->by_stack[sample->stack] = sample->task + 1;
	guesser->last = sample->task;
}

static uint32_t *room_to_guess(const struct samples *samples)
{
	return xcalloc(interner_count(&samples->stacks.stacks) + 1, sizeof(uint32_t));
}

static void put_sampled_tasks(const struct samples *samples, struct buffer *out)
{
	AUTO_FREE uint32_t *by_stack = room_to_guess(samples);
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
	put_stacks(&samples->stacks, out);
	put_tasks(&samples->tasks, out);
	put_samples(samples, out);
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

struct decoder {
	struct reader in;
	struct samples *samples;
};

static bool goes_on(struct decoder *decoder)
{
	if (samples_memory(decoder->samples) > MAX_MEMORY)
		reader_fail(&decoder->in);
	return !decoder->in.failed;
}

static uint32_t get_text(struct decoder *decoder)
{
	return varint_get_below(&decoder->in, interner_count(&decoder->samples->stacks.texts));
}

static void get_texts(struct decoder *decoder)
{
	for (size_t n = varint_get_count(&decoder->in); n && goes_on(decoder); n--) {
		size_t size;
		const char *text = varint_get_bytes(&decoder->in, &size);

		if (!text_is_valid(text, size))
			reader_fail(&decoder->in);
		interner_append(&decoder->samples->stacks.texts, text, size);
	}
}

static void get_frames(struct decoder *decoder)
{
	for (size_t n = varint_get_count(&decoder->in); n && goes_on(decoder); n--) {
		struct frame_key frame = {};
		uint32_t type;

		frame.function = get_text(decoder);
		frame.file = get_text(decoder);
		frame.build_id = get_text(decoder);
		frame.source = get_text(decoder);
		frame.line = varint_get(&decoder->in);
		type = varint_get_below(&decoder->in, (FRAME_FLAGS + 1) << FLAGS_SHIFT);
		frame.kind = type % (1 << KIND_BITS);
		frame.flags = type >> FLAGS_SHIFT;
		frame.offset = varint_get(&decoder->in);
		frame.process = varint_get(&decoder->in);
		if (type & HAS_ADDRESS) {
			frame.address = frame.offset + varint_get_signed(&decoder->in);
			frame.into = varint_get(&decoder->in);
		}
		if (frame.kind >= FRAME_KINDS)
			reader_fail(&decoder->in);
		interner_append(&decoder->samples->stacks.frames, &frame, sizeof(frame));
	}
}

static void get_stacks(struct decoder *decoder)
{
	struct stacks *stacks = &decoder->samples->stacks;
	uint32_t frames[MAX_DEPTH], n_frames = interner_count(&stacks->frames);

	for (size_t n = varint_get_count(&decoder->in); n && goes_on(decoder); n--) {
		struct reader in = decoder->in;
		size_t depth = varint_get_below(&in, MAX_DEPTH);

		for (size_t i = 0; i < depth; i++)
			frames[i] = varint_get_below(&in, n_frames);
		decoder->in = in;
		interner_append(&stacks->stacks, frames, depth * sizeof(*frames));
	}
}

static void get_tasks(struct decoder *decoder)
{
	for (size_t n = varint_get_count(&decoder->in); n && goes_on(decoder); n--) {
		struct task_key task = {};

		task.cgroup = get_text(decoder);
		task.comm = get_text(decoder);
		task.pid = varint_get(&decoder->in);
		task.ns_pid = varint_get(&decoder->in) ^ task.pid;
		task.tid = varint_get(&decoder->in) ^ task.pid;
		interner_append(&decoder->samples->tasks, &task, sizeof(task));
	}
}

/* An id that is written as its difference from `base`. */
static inline uint32_t get_near_id(struct reader *in, uint32_t count, uint64_t base)
{
	uint64_t id = base + varint_get_signed(in);

	return id < count ? id : reader_fail(in);
}

/* Returns a reader for the next `count` numbers, and passes over them. */
static struct reader take_column(struct reader *in, size_t count)
{
	struct reader column = *in;
	const char *at = in->next;

	while (count && at < in->end)
		count -= (unsigned char)*at++ < 0x80;
	column.end = in->next = at;
	if (count)
		reader_fail(in);
	return column;
}

/* All columns at once, so that what is not wanted takes no memory. */
static void get_samples(struct decoder *decoder, const struct sample_filter *filter)
{
	struct samples *samples = decoder->samples;
	struct reader *in = &decoder->in;
	size_t count = varint_get_count(in);
	uint64_t time_unit = varint_get(in), value_unit = varint_get(in), time = 0;
	struct reader times = take_column(in, count), stacks = take_column(in, count);
	struct reader tasks = take_column(in, count), counts = take_column(in, count);
	struct reader values = take_column(in, count);
	uint32_t n_stacks = interner_count(&samples->stacks.stacks);
	uint32_t n_tasks = interner_count(&samples->tasks);
	AUTO_FREE uint32_t *by_stack = room_to_guess(samples);
	struct task_guesser guesser = { by_stack };
	struct sample sample = {};

	if (!goes_on(decoder) || samples_memory(samples) + count * sizeof(sample) > MAX_MEMORY)
		count = reader_fail(in);
	samples->all.capacity = count;
	samples->all.items = xcalloc(count, sizeof(sample));
	while (count--) {
		time += varint_get_signed(&times);
		sample.time_ns = time * time_unit;
		sample.stack = get_near_id(&stacks, n_stacks, sample.stack);
		sample.task = get_near_id(&tasks, n_tasks, guess_task(&guesser, sample.stack));
		sample.count = varint_get(&counts);
		sample.value = (sample.count + varint_get_signed(&values)) * value_unit;
		learn_task(&guesser, &sample);
		if (!filter || sample_filter_covers(filter, sample.time_ns))
			samples->all.items[samples->all.count++] = sample;
	}
	if (times.failed || stacks.failed || tasks.failed || counts.failed || values.failed)
		reader_fail(in);
}

static void get_names_and_losses(struct decoder *decoder)
{
	struct reader *in = &decoder->in;

	for (size_t n = varint_get_count(in); n && goes_on(decoder); n--) {
		struct late_name *name = PUSH(decoder->samples->names, (struct late_name){});

		name->process = varint_get(in);
		name->address = varint_get(in);
		name->since_ns = varint_get(in);
		name->function = get_text(decoder);
	}
	for (size_t n = varint_get_count(in); n && goes_on(decoder); n--) {
		struct sample_loss *loss = PUSH(decoder->samples->lost, (struct sample_loss){});

		loss->time_ns = varint_get(in);
		loss->count = varint_get(in);
	}
}

struct samples *samples_decode_some(const char *data, size_t size,
				    const struct sample_filter *filter)
{
	AUTO(samples_unref) struct samples *samples = samples_new();
	struct decoder decoder = { { data, data + size }, samples };

	get_texts(&decoder);
	get_frames(&decoder);
	get_stacks(&decoder);
	get_tasks(&decoder);
	get_samples(&decoder, filter);
	get_names_and_losses(&decoder);
	return decoder.in.failed || decoder.in.next != decoder.in.end ? NULL : TAKE(samples);
}
