#include "client/naming/wanted.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/profile/nameless.h"
#include "profile/frame_name.h"

/* Inlined calls multiply a stack's frames, so past this a frame gets only its own function. */
#define NAMED_MEMORY (256 << 20)
/* How long one debug file may take. */
#define READ_LIMIT_NS MINUTE

static void list_addresses(struct wanted *wanted, uint32_t *file_of)
{
	const struct profile *profile = wanted->profile;
	AUTO(interner_release) struct interner build_ids = {}, places = {};

	for (uint32_t id = 0; id < interner_count(&profile->sums->stacks.frames); id++) {
		struct frame frame = profile_frame(profile, id);
		uint32_t place;

		if (!frame_awaits_name(&frame))
			continue;
		file_of[id] = interner_add_text(&build_ids, frame.build_id);
		if (file_of[id] >= wanted->files.count)
			PUSH(wanted->files,
			     ((struct wanted_file){ frame.build_id, frame_basename(&frame) }));
		place = interner_add(&places, (const uint64_t[]){ file_of[id], frame.address },
				     2 * sizeof(uint64_t));
		if (place >= wanted->addresses.count) {
			struct wanted_address *address = NEW(struct wanted_address);

			address->address = frame.address;
			PUSH(wanted->addresses, address);
			PUSH(wanted->files.items[file_of[id]].addresses, address);
		}
		wanted->by_frame[id] = wanted->addresses.items[place];
	}
}

/* A file weighs by the stacks whose innermost nameless frame it has. Otherwise the C library, in
 * which every stack begins, would always come first. */
static void weigh(struct wanted *wanted, const uint32_t *file_of)
{
	FOR_EACH(sum, wanted->profile->sums->all) {
		struct stack stack = profile_stack(wanted->profile, sum);
		double weight = (double)profile_weight(wanted->profile, sum);
		struct wanted_file *innermost = NULL;

		for (const uint32_t *id = stack.frames; id < stack.frames + stack.depth; id++) {
			if (!wanted->by_frame[*id])
				continue;
			wanted->by_frame[*id]->weight += weight;
			innermost = &wanted->files.items[file_of[*id]];
		}
		if (innermost)
			innermost->weight += weight;
	}
}

static int hottest_file_first(const void *left, const void *right)
{
	const struct wanted_file *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: strcmp(a->build_id, b->build_id);
}

static int hottest_address_first(const void *left, const void *right)
{
	const struct wanted_address *const *a = left, *const *b = right;

	return COMPARE((*b)->weight, (*a)->weight) ?: COMPARE((*a)->address, (*b)->address);
}

void wanted_collect(struct wanted *wanted, const struct profile *profile)
{
	uint32_t n_frames = interner_count(&profile->sums->stacks.frames);
	AUTO_FREE uint32_t *file_of = xcalloc(n_frames, sizeof(*file_of));

	*wanted = (struct wanted){ profile,
				   .by_frame = xcalloc(n_frames, sizeof(struct wanted_address *)) };
	list_addresses(wanted, file_of);
	weigh(wanted, file_of);
	SORT(wanted->files, hottest_file_first);
	FOR_EACH(file, wanted->files)
		SORT(file->addresses, hottest_address_first);
}

void wanted_release(struct wanted *wanted)
{
	FOR_EACH(address, wanted->addresses) {
		call_list_release(&(*address)->calls);
		free(*address);
	}
	FOR_EACH(file, wanted->files)
		free(file->addresses.items);
	free(wanted->addresses.items);
	free(wanted->files.items);
	free(wanted->by_frame);
}

static bool has_line(const call_list *calls)
{
	return calls->count && calls->items[0].line;
}

/* Each file has a process of its own, so that a hostile one cannot name another's code. */
int wanted_file_read(struct wanted_file *file, int fd, struct error *error)
{
	AUTO(namer_link_release) struct namer_link link = { .deadline = now_ns() + READ_LIMIT_NS };
	const char *build_id;
	int r = namer_read(&link, NAMER_LOAD, fd, &build_id, error);

	if (r < 0)
		return r;
	if (!*build_id)
		return fail(error, ENOEXEC, "it is damaged, or for another kind of machine");
	if (!streq(build_id, file->build_id))
		return fail(error, ENOEXEC, "it has another build id");
	FOR_EACH(each, file->addresses) {
		AUTO(call_list_release) call_list calls = {};
		struct wanted_address *address = *each;

		r = namer_describe(&link, address->address, &calls, error);
		if (r < 0)
			return r;
		file->has_names |= calls.count > 0;
		file->has_lines |= has_line(&calls);
		if (address->calls.count && !has_line(&calls))
			continue;
		call_list_release(&address->calls);
		address->calls = calls;
		calls = (call_list){};
	}
	return 0;
}

/* A frame's replacement is a stack: its function, and then the calls that are inlined there. */
static uint32_t add_replacement(struct stacks *stacks, struct frame frame, const call_list *calls)
{
	/* An interpreter's own frame has its function's start for an address, and a frame with a
	 * source has its inlined calls already. */
	bool function_only = frame.flags & FRAME_INTERPRETER || *frame.source;
	AUTO_FREE uint32_t *ids = xcalloc(calls->count, sizeof(*ids));
	size_t depth = 0;

	frame.offset = frame.address = frame.into = 0;
	for (size_t i = calls->count; i-- > 0 && !(depth && function_only);) {
		frame.function = calls->items[i].function;
		if (!*frame.function)
			continue;
		if (!function_only) {
			frame.source = calls->items[i].source;
			frame.line = calls->items[i].line;
		}
		ids[depth++] = stacks_add_frame(stacks, &frame);
		frame.flags = FRAME_INLINED;
	}
	return stacks_add(stacks, (struct stack){ ids, depth });
}

/* Returns the replacements' ids, by frame. */
static uint32_t *replace_frames(const struct wanted *wanted, struct stacks *stacks)
{
	uint32_t n_frames = interner_count(&wanted->profile->sums->stacks.frames);
	uint32_t *replacements = xcalloc(n_frames, sizeof(*replacements));

	for (uint32_t id = 0; id < n_frames; id++) {
		const struct wanted_address *address = wanted->by_frame[id];
		struct frame frame = profile_frame(wanted->profile, id);
		uint32_t same;

		if (address && address->calls.count) {
			replacements[id] = add_replacement(stacks, frame, &address->calls);
			continue;
		}
		same = stacks_add_frame(stacks, &frame);
		replacements[id] = stacks_add(stacks, (struct stack){ &same, 1 });
	}
	return replacements;
}

static struct samples *replace_stacks(const struct wanted *wanted)
{
	const struct profile *profile = wanted->profile;
	struct samples *named = samples_new();
	AUTO_FREE uint32_t *replacements = replace_frames(wanted, &named->stacks);
	AUTO_FREE ARRAY(uint32_t) frames = {};

	FOR_EACH(sum, profile->sums->all) {
		struct task_labels task = samples_task(profile->sums, sum->task);
		struct stack stack = profile_stack(profile, sum);
		size_t most = samples_memory(named) < NAMED_MEMORY ? SIZE_MAX : 1;
		struct sample copy = *sum;

		frames.count = 0;
		for (size_t i = 0; i < stack.depth; i++) {
			struct stack calls =
				stacks_get(&named->stacks, replacements[stack.frames[i]]);

			for (size_t j = 0; j < MIN(calls.depth, most); j++)
				PUSH(frames, calls.frames[j]);
		}
		copy.stack =
			stacks_add(&named->stacks, (struct stack){ frames.items, frames.count });
		copy.task = samples_add_task(named, &task);
		PUSH(named->all, copy);
	}
	return named;
}

struct profile *wanted_apply(const struct wanted *wanted, unsigned omit)
{
	AUTO(samples_unref) struct samples *sums = replace_stacks(wanted);
	const struct profile *profile = wanted->profile;
	struct profile *named = profile_new();

	named->origins = profile->origins;
	named->event = profile->event ? xstrdup(profile->event) : NULL;
	named->period = profile->period;
	named->start_ns = profile->start_ns;
	named->duration_ns = profile->duration_ns;
	named->span = profile->span;
	named->selection = profile->selection ? xstrdup(profile->selection) : NULL;
	buffer_add(&named->notes, profile->notes.data, profile->notes.size);
	name_table_copy(&named->cgroup_names, &profile->cgroup_names);
	named->view.by = profile->view.by;
	named->before = profile->before;
	named->omit = omit;
	named->budget = SIZE_MAX / 2;
	profile_add(named, sums, &(struct sample_filter){ 0, UINT64_MAX });
	return named;
}
