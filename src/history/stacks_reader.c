#include "history/stacks_reader.h"

#include "base/text.h"
#include "history/format_3_stacks.h"

/* What one block may add to a set, however well a hostile one compresses. */
#define MAX_MEMORY (80 << 20)

static const struct sample_filter everything = { 0, UINT64_MAX };

struct decoder {
	struct reader in, columns[SAMPLE_COLUMNS];
	struct samples *set;
	const struct sample_filter *filter;
	size_t room; /* of MAX_MEMORY */
	uint64_t first_ns, last_ns, time_unit, value_unit;
	uint64_t n_entries;	       /* of the dictionary */
	size_t behind[SAMPLE_COLUMNS]; /* the numbers of earlier sections that are still to skip */
	ARRAY(uint32_t) tasks;	       /* of the present section */
	struct buffer path;
	uint64_t unselected, unattributed;
};

void stacks_reader_release(struct stacks_reader *reader)
{
	dictionary_reader_release(&reader->dictionary);
	samples_unref(TAKE(reader->samples));
}

struct samples *stacks_reader_take(struct stacks_reader *reader)
{
	dictionary_reader_forget(&reader->dictionary);
	reader->is_closed = false;
	return TAKE(reader->samples);
}

static bool take_room(struct decoder *decoder, size_t memory)
{
	if (memory > decoder->room)
		reader_fail(&decoder->in);
	else
		decoder->room -= memory;
	return !decoder->in.failed;
}

static const char *get_text(struct reader *in, size_t *size)
{
	const char *text = varint_get_bytes(in, size);

	if (!text_is_valid(text, *size))
		*size = reader_fail(in);
	return text;
}

static uint32_t add_text(struct decoder *decoder, const char *text, size_t size)
{
	if (!take_room(decoder, interned_memory(size)))
		return 0;
	return interner_add(&decoder->set->stacks.texts, text, size);
}

static struct sampling get_sampling(struct reader *in, int version)
{
	struct sampling sampling = {};
	size_t size;
	const char *event = get_text(in, &size);

	if (size >= sizeof(sampling.event))
		size = reader_fail(in);
	memcpy(sampling.event, event, size);
	sampling.period = varint_get(in);
	sampling.origins = version > 3 ? varint_get(in) : ORIGIN_BIT(ORIGIN_CPU);
	return sampling;
}

static void get_tasks(struct decoder *decoder, struct reader in, struct task_key task)
{
	decoder->tasks.count = 0;
	while (in.next < in.end && take_room(decoder, interned_memory(sizeof(task)))) {
		size_t size;
		const char *comm = get_text(&in, &size);

		task.comm = add_text(decoder, comm, size);
		task.pid = varint_get(&in);
		task.ns_pid = varint_get(&in) ^ task.pid;
		task.tid = varint_get(&in) ^ task.pid;
		PUSH(decoder->tasks, interner_add(&decoder->set->tasks, &task, sizeof(task)));
	}
	if (in.failed)
		reader_fail(&decoder->in);
}

/* A column at the present section. */
static struct reader catch_up(struct decoder *decoder, enum sample_column column)
{
	varint_skip(&decoder->columns[column], decoder->behind[column]);
	return decoder->columns[column];
}

/* Notes that the present section's numbers were read from a column. */
static void move_on(struct decoder *decoder, enum sample_column column, struct reader rest,
		    size_t count)
{
	decoder->columns[column] = rest;
	decoder->behind[column] = -count;
	if (rest.failed)
		reader_fail(&decoder->in);
}

static void get_samples(struct decoder *decoder, size_t count, uint64_t value_unit)
{
	struct reader times = catch_up(decoder, SAMPLE_TIMES);
	struct reader stacks = catch_up(decoder, SAMPLE_STACKS);
	struct reader tasks = catch_up(decoder, SAMPLE_TASKS);
	struct reader counts = catch_up(decoder, SAMPLE_COUNTS);
	struct reader values = catch_up(decoder, SAMPLE_VALUES);
	struct sample sample = { decoder->first_ns };
	uint64_t stack = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t task = varint_get(&tasks);

		sample.time_ns += varint_get(&times) * decoder->time_unit;
		stack += varint_get_signed(&stacks);
		sample.count = varint_get(&counts);
		sample.value = (sample.count + varint_get_signed(&values)) * value_unit;
		if (task >= decoder->tasks.count || stack >= decoder->n_entries) {
			reader_fail(&decoder->in);
			break;
		}
		sample.stack = stack;
		sample.task = decoder->tasks.items[task];
		if (sample_filter_covers(decoder->filter, sample.time_ns))
			PUSH(decoder->set->all, sample);
	}
	move_on(decoder, SAMPLE_TIMES, times, count);
	move_on(decoder, SAMPLE_STACKS, stacks, count);
	move_on(decoder, SAMPLE_TASKS, tasks, count);
	move_on(decoder, SAMPLE_COUNTS, counts, count);
	move_on(decoder, SAMPLE_VALUES, values, count);
}

/* How many of a section's `total` samples were taken within the filter's time. */
static uint64_t count_covered(struct decoder *decoder, size_t count, uint64_t total)
{
	uint64_t time_ns = decoder->first_ns, covered = 0;
	struct reader times, counts;

	if (sample_filter_covers(decoder->filter, decoder->first_ns) &&
	    sample_filter_covers(decoder->filter, decoder->last_ns))
		return total;
	times = catch_up(decoder, SAMPLE_TIMES);
	counts = catch_up(decoder, SAMPLE_COUNTS);
	for (size_t i = 0; i < count; i++) {
		uint64_t weight = varint_get(&counts);

		time_ns += varint_get(&times) * decoder->time_unit;
		covered += sample_filter_covers(decoder->filter, time_ns) ? weight : 0;
	}
	move_on(decoder, SAMPLE_TIMES, times, count);
	move_on(decoder, SAMPLE_COUNTS, counts, count);
	return covered;
}

static bool is_selected(struct decoder *decoder, const char *path, size_t size)
{
	if (!decoder->filter->selector)
		return true;
	decoder->path.size = 0;
	buffer_add(&decoder->path, path, size);
	return selector_includes(decoder->filter->selector, buffer_text(&decoder->path));
}

/* Returns how many numbers the section has in each column. */
static size_t get_section(struct decoder *decoder, size_t most)
{
	struct reader *in = &decoder->in;
	struct task_key task = { .origin = varint_get_below(in, MAX_ORIGINS) };
	size_t path_size, tasks_size;
	const char *path = get_text(in, &path_size);
	size_t count = varint_get_below(in, most + 1);
	uint64_t total = varint_get(in);
	uint64_t value_unit = decoder->value_unit ?: varint_get(in);
	const char *tasks = varint_get_bytes(in, &tasks_size);

	if (in->failed || !sample_filter_takes_origin(decoder->filter, task.origin))
		return count;
	if (!is_selected(decoder, path, path_size)) {
		total = count_covered(decoder, count, total);
		decoder->unselected += total;
		decoder->unattributed += path_size && *path == '/' ? 0 : total;
		return count;
	}
	task.cgroup = add_text(decoder, path, path_size);
	get_tasks(decoder, (struct reader){ tasks, tasks + tasks_size }, task);
	if (take_room(decoder, count * sizeof(struct sample)))
		get_samples(decoder, count, value_unit);
	return count;
}

static void get_sections(struct decoder *decoder, uint64_t from_ns)
{
	struct reader *in = &decoder->in;
	size_t size, left;

	decoder->first_ns = from_ns + varint_get_signed(in);
	decoder->last_ns = decoder->first_ns + varint_get(in);
	decoder->time_unit = varint_get(in);
	decoder->value_unit = varint_get(in);
	for (int i = 0; i < SAMPLE_COLUMNS; i++) {
		const char *numbers = varint_get_bytes(in, &size);

		decoder->columns[i] = (struct reader){ numbers, numbers + size };
	}
	left = size; /* no column has more numbers than bytes */
	for (size_t n = varint_get_count(in); n && !in->failed; n--) {
		size_t count = get_section(decoder, left);

		left -= count;
		for (int i = 0; i < SAMPLE_COLUMNS; i++)
			decoder->behind[i] += count;
	}
}

static void get_names_and_losses(struct decoder *decoder, uint64_t from_ns)
{
	struct reader *in = &decoder->in;

	for (size_t n = varint_get_count(in); n && take_room(decoder, sizeof(struct late_name));
	     n--) {
		struct late_name *name = PUSH(decoder->set->names, (struct late_name){});
		const char *function;
		size_t size;

		name->process = varint_get(in);
		name->address = varint_get(in);
		name->since_ns = varint_get(in);
		function = get_text(in, &size);
		name->function = add_text(decoder, function, size);
	}
	for (size_t n = varint_get_count(in); n && take_room(decoder, sizeof(struct sample_loss));
	     n--) {
		struct sample_loss loss = { from_ns + varint_get_signed(in) };

		loss.count = varint_get(in);
		loss.origin = varint_get_below(in, MAX_ORIGINS);
		if (sample_filter_takes_loss(decoder->filter, &loss))
			PUSH(decoder->set->lost, loss);
	}
}

/* Leaves out those of the names from `first` on that ended before the filter's time. */
static void get_name_ends(struct decoder *decoder, size_t first)
{
	struct samples *set = decoder->set;
	size_t count = set->names.count;

	set->names.count = first;
	for (size_t i = first; i < count; i++) {
		struct late_name name = set->names.items[i];

		name.until_ns = varint_get(&decoder->in);
		if (!name.until_ns || name.until_ns > decoder->filter->from_ns)
			set->names.items[set->names.count++] = name;
	}
}

static int add_format_4(struct stacks_reader *reader, const struct block *block,
			struct decoder *decoder, bool with_stacks, struct error *error)
{
	struct samples *set = decoder->set;
	struct block *last = block->dictionary;
	unsigned omitted = varint_get_below(&decoder->in, OMIT_ALL + 1);
	uint64_t dictionary_id = varint_get(&decoder->in);
	size_t first = set->all.count, first_name = set->names.count;
	int r = 0;

	decoder->n_entries = last && last->info.run == dictionary_id ? last->info.span.to_ns : 0;
	get_sections(decoder, block->info.span.from_ns);
	get_names_and_losses(decoder, block->info.span.from_ns);
	if (decoder->in.next < decoder->in.end)
		get_name_ends(decoder, first_name);
	if (decoder->in.failed || decoder->in.next != decoder->in.end)
		return block_refuse(block, error);
	if (first < set->all.count)
		r = dictionary_reader_open(&reader->dictionary, last, error);
	if (first < set->all.count && r == 0 && with_stacks)
		r = dictionary_reader_copy(&reader->dictionary, set->all.items + first,
					   set->all.count - first, &set->stacks,
					   stacks_memory(&set->stacks) + decoder->room, error);
	if (r < 0)
		return r;
	set->omitted |= omitted;
	set->unselected += decoder->unselected;
	set->unattributed += decoder->unattributed;
	return 0;
}

/* After a failure the set's tables may have entries that no sample has. */
static int add(struct stacks_reader *reader, const struct block *block, struct reader content,
	       const struct sample_filter *filter, bool with_stacks, struct error *error)
{
	struct sampling sampling = get_sampling(&content, block->version);
	struct samples *set = reader->samples ?: samples_new();
	struct decoder decoder = { content, .set = set, filter ?: &everything, MAX_MEMORY };
	size_t n_samples = set->all.count, n_names = set->names.count, n_lost = set->lost.count;
	bool is_first = !reader->samples;
	int r = add_format_4(reader, block, &decoder, with_stacks, error);

	free(decoder.tasks.items);
	buffer_release(&decoder.path);
	reader->samples = set;
	if (r == 0) {
		reader->sampling = sampling;
		return 0;
	}
	set->all.count = n_samples;
	set->names.count = n_names;
	set->lost.count = n_lost;
	reader->is_closed = true;
	if (is_first)
		samples_unref(stacks_reader_take(reader));
	return r;
}

int stacks_reader_add_ids(struct stacks_reader *reader, const struct block *block,
			  struct reader content, const struct sample_filter *filter,
			  struct error *error)
{
	return add(reader, block, content, filter, false, error);
}

int stacks_reader_add(struct stacks_reader *reader, const struct block *block,
		      struct reader content, const struct sample_filter *filter,
		      struct error *error)
{
	if (block->version > 3)
		return add(reader, block, content, filter, true, error);
	reader->sampling = get_sampling(&content, block->version);
	reader->samples = format_3_stacks_decode(content, filter);
	reader->is_closed = reader->samples;
	return reader->samples ? 0 : block_refuse(block, error);
}

bool stacks_reader_accepts(const struct stacks_reader *reader, const struct block *block,
			   struct reader content)
{
	const struct sampling next = get_sampling(&content, block->version);

	return !reader->is_closed && block->version > 3 && next.period == reader->sampling.period &&
	       next.origins == reader->sampling.origins &&
	       streq(next.event, reader->sampling.event);
}
