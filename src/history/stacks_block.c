#include "history/stacks_block.h"

struct stacks_encoder stacks_encoder_make(struct dictionary *dictionary)
{
	return (struct stacks_encoder){ dictionary, samples_new() };
}

void stacks_encoder_release(struct stacks_encoder *encoder)
{
	samples_unref(TAKE(encoder->samples));
}

/* Numbers the sections of a set's tasks, and returns them by task. */
static uint32_t *find_sections(const struct samples *set, uint32_t *count)
{
	uint32_t *sections = xcalloc(interner_count(&set->tasks), sizeof(*sections));
	AUTO(interner_release) struct interner keys = {};

	for (uint32_t id = 0; id < interner_count(&set->tasks); id++) {
		const struct task_key *task = interner_key(&set->tasks, id);
		const uint32_t key[] = { task->cgroup, task->origin };

		sections[id] = interner_add(&keys, key, sizeof(key));
	}
	*count = interner_count(&keys);
	return sections;
}

/* Sorts the samples from `first` on by section, and otherwise keeps their order. Returns the
 * sections by task. */
static uint32_t *sort_by_section(struct samples *set, size_t first)
{
	size_t count = set->all.count - first;
	uint32_t n_sections, *sections = find_sections(set, &n_sections);
	AUTO_FREE size_t *places = xcalloc(n_sections + 1, sizeof(*places));
	AUTO_FREE struct sample *unsorted =
		count ? xmemdup(set->all.items + first, count * sizeof(*unsorted)) : NULL;

	places[0] = first;
	for (size_t i = 0; i < count; i++)
		places[sections[unsorted[i].task] + 1]++;
	for (uint32_t section = 0; section < n_sections; section++)
		places[section + 1] += places[section];
	for (size_t i = 0; i < count; i++)
		set->all.items[places[sections[unsorted[i].task]]++] = unsorted[i];
	return sections;
}

void stacks_encoder_add(struct stacks_encoder *encoder, const struct samples *samples,
			uint64_t shift_ns)
{
	struct samples *all = encoder->samples;
	size_t first = all->all.count;
	AUTO_FREE uint32_t *sections = NULL;

	samples_append_without_stacks(all, samples, NULL, shift_ns);
	sections = sort_by_section(all, first);
	if (first < all->all.count)
		dictionary_add(encoder->dictionary, &samples->stacks, all->all.items + first,
			       all->all.count - first, sections);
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

struct writer {
	const struct samples *set;
	uint64_t first_ns, last_ns, time_unit, value_unit;
	struct buffer sections, columns[SAMPLE_COLUMNS];
	uint32_t *places; /* by task: its place in its section's list, plus one */
	uint32_t n_sections;
};

static uint64_t unit_of_values(const struct sample *samples, size_t count)
{
	uint64_t unit = 0;

	for (size_t i = 0; i < count; i++)
		if (samples[i].value != unit)
			unit = common_divisor(samples[i].value, unit);
	return MAX(unit, 1);
}

/* The samples are in the order of their times. Values of different origins have no useful unit in
 * common, so then the block's is 0, and each section has its own. */
static void choose_units(struct writer *writer)
{
	const struct samples *set = writer->set;
	unsigned origins = 0;

	writer->first_ns = writer->last_ns = set->all.count ? set->all.items[0].time_ns : 0;
	FOR_EACH(sample, set->all) {
		if (sample->time_ns != writer->last_ns)
			writer->time_unit = common_divisor(sample->time_ns - writer->last_ns,
							   writer->time_unit);
		writer->last_ns = sample->time_ns;
		origins |= ORIGIN_BIT(samples_origin(set, sample->task));
	}
	writer->time_unit = MAX(writer->time_unit, 1);
	if (!(origins & ~ORIGIN_BIT(ORIGIN_CPU)))
		writer->value_unit = unit_of_values(set->all.items, set->all.count);
}

static void put_text(struct buffer *out, const char *text)
{
	varint_put_bytes(out, text, strlen(text));
}

static void put_task(struct buffer *out, struct task_labels task)
{
	put_text(out, task.comm);
	varint_put(out, task.pid);
	varint_put(out, task.ns_pid ^ task.pid);
	varint_put(out, task.tid ^ task.pid);
}

static void put_section(struct writer *writer, const struct sample *first, const struct sample *end)
{
	struct task_labels labels = samples_task(writer->set, first->task);
	struct buffer *columns = writer->columns;
	AUTO_BUFFER struct buffer tasks = {};
	uint64_t time_ns = writer->first_ns, stack = 0, total = 0;
	uint64_t value_unit = writer->value_unit ?: unit_of_values(first, end - first);
	uint32_t n_tasks = 0;

	for (const struct sample *sample = first; sample < end; sample++) {
		uint32_t *place = &writer->places[sample->task];

		if (!*place) {
			*place = ++n_tasks;
			put_task(&tasks, samples_task(writer->set, sample->task));
		}
		varint_put(&columns[SAMPLE_TIMES], (sample->time_ns - time_ns) / writer->time_unit);
		varint_put_signed(&columns[SAMPLE_STACKS], sample->stack - stack);
		varint_put(&columns[SAMPLE_TASKS], *place - 1);
		varint_put(&columns[SAMPLE_COUNTS], sample->count);
		varint_put_signed(&columns[SAMPLE_VALUES],
				  sample->value / value_unit - sample->count);
		time_ns = sample->time_ns;
		stack = sample->stack;
		total += sample->count;
	}
	varint_put(&writer->sections, labels.origin);
	put_text(&writer->sections, labels.cgroup);
	varint_put(&writer->sections, end - first);
	varint_put(&writer->sections, total);
	if (!writer->value_unit)
		varint_put(&writer->sections, value_unit);
	varint_put_bytes(&writer->sections, tasks.data, tasks.size);
	writer->n_sections++;
}

static void put_samples(struct samples *set, uint64_t from_ns, struct buffer *out)
{
	AUTO_FREE uint32_t *places = xcalloc(interner_count(&set->tasks), sizeof(*places));
	struct writer writer = { set, .places = places };
	AUTO_FREE uint32_t *sections = NULL;

	choose_units(&writer);
	sections = sort_by_section(set, 0);
	for (size_t first = 0, end = 0; first < set->all.count; first = end) {
		const struct sample *all = set->all.items;

		while (end < set->all.count && sections[all[end].task] == sections[all[first].task])
			end++;
		put_section(&writer, all + first, all + end);
	}
	varint_put_signed(out, set->all.count ? writer.first_ns - from_ns : 0);
	varint_put(out, writer.last_ns - writer.first_ns);
	varint_put(out, writer.time_unit);
	varint_put(out, writer.value_unit);
	for (int i = 0; i < SAMPLE_COLUMNS; i++) {
		varint_put_bytes(out, writer.columns[i].data, writer.columns[i].size);
		buffer_release(&writer.columns[i]);
	}
	varint_put(out, writer.n_sections);
	buffer_add(out, writer.sections.data, writer.sections.size);
	buffer_release(&writer.sections);
}

void stacks_encoder_write(struct stacks_encoder *encoder, const struct sampling *sampling,
			  uint64_t from_ns, uint64_t step_ns, struct buffer *out)
{
	struct samples *set = encoder->samples;

	dictionary_end_piece(encoder->dictionary);
	samples_coarsen(set, step_ns);
	put_text(out, sampling->event);
	varint_put(out, sampling->period);
	varint_put(out, sampling->origins);
	varint_put(out, set->omitted);
	varint_put(out, set->all.count ? encoder->dictionary->id : 0);
	put_samples(set, from_ns, out);
	varint_put(out, set->names.count);
	FOR_EACH(name, set->names) {
		varint_put(out, name->process);
		varint_put(out, name->address);
		varint_put(out, name->since_ns);
		put_text(out, stacks_text(&set->stacks, name->function));
	}
	varint_put(out, set->lost.count);
	FOR_EACH(loss, set->lost) {
		varint_put_signed(out, loss->time_ns - from_ns);
		varint_put(out, loss->count);
		varint_put(out, loss->origin);
	}
	if (set->names.count && set->names.items[0].until_ns)
		FOR_EACH(name, set->names)
			varint_put(out, name->until_ns);
}

struct block *stacks_encoder_pack(struct stacks_encoder *encoder, const struct block_info *info,
				  const struct sampling *sampling, uint64_t step_ns)
{
	AUTO_BUFFER struct buffer content = {};
	struct block *block;

	stacks_encoder_write(encoder, sampling, info->span.from_ns, step_ns, &content);
	block = block_pack(info, &content);
	if (encoder->dictionary->last)
		block->dictionary = block_ref(encoder->dictionary->last);
	FOR_EACH(sample, encoder->samples->all)
		if (samples_origin(encoder->samples, sample->task) == ORIGIN_CPU)
			block->n_samples += sample->count;
	return block;
}

struct block *stacks_block_pack(const struct block_info *info, const struct sampling *sampling,
				const struct samples *samples)
{
	AUTO(dictionary_release) struct dictionary dictionary = { (int)info->tier };
	AUTO(stacks_encoder_release)
	struct stacks_encoder encoder = stacks_encoder_make(&dictionary);

	stacks_encoder_add(&encoder, samples, 0);
	FOR_EACH(name, samples->names)
		samples_append_name(encoder.samples, samples, name, 0);
	return stacks_encoder_pack(&encoder, info, sampling, 1);
}
