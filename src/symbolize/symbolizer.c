#include "symbolize/symbolizer.h"

#include "base/random.h"
#include "base/text.h"
#include "cgprofd/losses.h"
#include "symbolize/deferred.h"
#include "symbolize/opener/main.h"
#include "symbolize/processes.h"
#include "symbolize/stack_builder.h"
#include "unwinder/unwinder.h"

/* After this long, a sample goes ahead with the files that there are. */
#define SAMPLE_PATIENCE_NS (10 * SECOND)
/* Likewise the oldest, once the waiting ones take this much. */
#define WAITING_MEMORY (SYMBOLIZER_MEMORY / 2)
#define ROUTINE_MEMORY (512 << 10)
#define MAX_FILE_REQUESTS 64
#define MAX_DEATHS 2
#define SERIAL_BITS 48
#define WARM_UP_ROUND_NS (100 * MILLISECOND)
#define JIT_ROUND_NS (500 * MILLISECOND)
#define JIT_MEMORY_NS (10 * SECOND)
#define REVIEW_INTERVAL_NS (100 * MILLISECOND)
#define EXPIRY_INTERVAL_NS (2 * SECOND)
#define UNHEALTHY_SILENCE_NS (10 * SECOND)

/* A sample that awaits its user frames. It waits for files, then for room in the unwinder's socket,
 * then for the answer, and starts over if that asks for a file. */
struct pending {
	struct symbolizer *symbolizer;
	uint64_t number, deadline;
	struct sample_sink sink;
	struct buffer kernel_names;
	struct process *process;
	struct space *space;
	bool has_space;
	size_t opened;	    /* the segments that are no longer waited for */
	struct file *needs; /* borrowed from the space */
	int file_requests, deaths;
	uint64_t memory_grants; /* its process's, when it was sent */
	bool without_memory;
	size_t size;
	struct pending *older, *newer; /* among all */
	struct pending *prev, *next;   /* among the waiting or the ready */
	struct raw_sample *sample;
};

struct symbolizer {
	struct symbolizer_options options;
	struct opener_link opener;
	struct unwinder_link unwinder;
	struct images images;
	struct files files;
	struct processes processes;
	struct kallsyms *kallsyms;
	struct pending *all, *waiting, *ready;
	struct deferred deferred;
	size_t memory, waiting_memory;
	uint64_t numbers, recipes_sent, review_at, expiry_at, warming_up_at, jit_seen_at, needed_at;
	bool stopping;
};

static void finish(struct pending *pending, struct frame_reader frames, enum cut cut)
{
	struct symbolizer *symbolizer = pending->symbolizer;
	const struct raw_sample *raw = pending->sample;
	struct samples *into = *pending->sink.into;
	AUTO_FREE char *comm = text_valid(raw->comm);
	struct stack_parts parts = { raw, &pending->kernel_names, frames, cut, pending->space };
	struct sample sample = { raw->time_ns, .count = 1, .value = raw->weight };

	parts.jit = pending->process ? pending->process->jit : NULL;
	if (parts.jit)
		symbolizer->jit_seen_at = raw->time_ns;
	parts.process = pending->process ? &pending->process->key : NULL;
	sample.stack = build_stack(parts, &into->stacks, symbolizer->options.losses);
	sample.task = samples_add_task(
		into, &(struct task_labels){ NULL, comm, raw->pid, raw->ns_pid, raw->tid,
					     raw->cgroup, .origin = pending->sink.origin });
	pending->sink.done(pending->sink.context, &sample);

	DL_DELETE2(symbolizer->all, pending, older, newer);
	symbolizer->memory -= pending->size;
	explicit_bzero(pending->sample, SAMPLE_SIZE(raw));
	free(pending->sample);
	buffer_release(&pending->kernel_names);
	space_unref(pending->space);
	process_unref(pending->process);
	free(pending);
}

/* Starts whatever the sample needs next. Returns whether there is nothing left to wait for. */
static bool prepare(struct pending *pending, uint64_t now)
{
	const struct raw_sample *sample = pending->sample;
	struct process *process = pending->process;
	bool impatient = now >= pending->deadline, current;

	if (!pending->has_space) {
		if (!impatient && opener_job_is_due(process->reading, now))
			return false;
		pending->space = process_open_space(process, sample->cgroup, now);
		pending->has_space = true;
	}
	if (impatient || !pending->space)
		return true;
	current = !process->jit || jit_has_no_map(process->jit, now) ||
		  jit_catch_up(process->jit, sample->time_ns, now);
	for (; pending->opened < pending->space->segments.count; pending->opened++)
		if (opener_job_is_due(
			    pending->space->segments.items[pending->opened].mapping->opening, now))
			return false;
	if (pending->needs && !file_load(pending->needs, sample->cgroup, &process->key, now))
		return false;
	return current && !opener_job_is_due(process->opening_memory, now);
}

static void enqueue(struct pending *pending, uint64_t now)
{
	struct symbolizer *symbolizer = pending->symbolizer;

	if (prepare(pending, now)) {
		DL_APPEND(symbolizer->ready, pending);
	} else {
		DL_APPEND(symbolizer->waiting, pending);
		symbolizer->waiting_memory += pending->size;
	}
}

static void review_waiting(struct symbolizer *symbolizer, uint64_t now)
{
	struct pending *pending, *next;

	DL_FOREACH_SAFE(symbolizer->waiting, pending, next) {
		if (symbolizer->waiting_memory > WAITING_MEMORY)
			pending->deadline = 0;
		if (!prepare(pending, now))
			continue;
		DL_DELETE(symbolizer->waiting, pending);
		symbolizer->waiting_memory -= pending->size;
		DL_APPEND(symbolizer->ready, pending);
	}
	symbolizer->review_at = now + REVIEW_INTERVAL_NS;
}

static void on_death(struct pending *pending, bool fatal)
{
	pending->process->crashes += fatal;
	if (fatal || ++pending->deaths > MAX_DEATHS || pending->symbolizer->stopping)
		finish(pending, (struct frame_reader){}, CUT_UNWINDER_DOWN);
	else
		DL_APPEND(pending->symbolizer->ready, pending);
}

/* The unwinder chooses what is read, but not of which process. */
static void take_recipes(const struct pending *pending, struct frame_reader *rest)
{
	const struct symbolizer_options *options = &pending->symbolizer->options;
	const struct raw_sample *sample = pending->sample;
	struct recipes recipes;

	if ((size_t)(rest->end - rest->next) < sizeof(recipes))
		return;
	memcpy(&recipes, rest->next, sizeof(recipes));
	rest->next += sizeof(recipes);
	pending->symbolizer->recipes_sent++;
	options->send_recipe(options->context,
			     &(struct recipe_key){ sample->pid, sample->stack_start },
			     &recipes.process);
	if (recipes.program.runtime)
		options->send_recipe(options->context, &sample->program, &recipes.program);
}

/* Whatever the unwinder says, it gets only that of a process which maps such a runtime's file. */
static void grant_memory(struct pending *pending, const struct file *file)
{
	if (pending->memory_grants != pending->process->memory_grants)
		return;
	pending->without_memory = pending->symbolizer->options.no_process_memory || !file ||
				  !file->image || !file->image->reads_memory ||
				  !process_grant_memory(pending->process);
}

static void on_answer(void *context, const struct answer *answer)
{
	const struct message *message = answer->message;
	struct frame_reader frames = { answer->body, answer->end };
	struct pending *pending = context;

	if (!message || message->kind != MESSAGE_FRAMES)
		pending->symbolizer->needed_at = now_ns();
	if (!message) {
		on_death(pending, answer->fatal);
	} else if (message->kind == MESSAGE_FRAMES || message->kind == MESSAGE_RECIPES) {
		if (message->kind == MESSAGE_RECIPES)
			take_recipes(pending, &frames);
		images_measure(&pending->symbolizer->images, message->image);
		if (message->value & REPLY_WARMING_UP)
			pending->symbolizer->warming_up_at = now_ns();
		finish(pending, frames, MIN(message->value & ~REPLY_WARMING_UP, CUT_CAUSES - 1));
	} else if (pending->space && message->value < pending->space->segments.count &&
		   pending->file_requests++ < MAX_FILE_REQUESTS) {
		struct file *file = pending->space->segments.items[message->value].mapping->file;

		if (message->kind == MESSAGE_NEED_MEMORY)
			grant_memory(pending, file);
		else
			pending->needs = file;
		enqueue(pending, now_ns());
	} else {
		finish(pending, (struct frame_reader){}, CUT_FILE_NOT_READ);
	}
}

/* A process whose stacks keep killing the unwinder is walked without its files. */
static struct region region_of(const struct pending *pending, const struct segment *segment,
			       uint64_t now)
{
	uint32_t image = file_image_id(segment->mapping->file, now);

	if (pending->process->crashes >= MAX_DEATHS ||
	    (image == IMAGE_ON_REQUEST && now >= pending->deadline))
		image = NO_IMAGE;
	return (struct region){ segment->start,
				segment->end,
				segment_offset(segment, segment->start),
				image,
				segment->mapping->generated,
				segment->mapping->jit_label != NULL };
}

static void ask_to_unwind(struct pending *pending, uint64_t now)
{
	const struct opener_job *opening = pending->process->opening_memory;
	const struct raw_sample *sample = pending->sample;
	struct unwind_request request = {
		.stack_address = sample->stack_address,
		.stack_start = sample->stack_start,
		.code_start = sample->code_start,
		.time_ns = sample->time_ns,
		.cgroup = sample->cgroup,
		.recipe = sample->recipe,
		.record_size = sample->record_size,
		.stack_size = sample->stack_size,
		.n_regions = pending->space ? pending->space->segments.count : 0,
		.memory_refused = pending->symbolizer->options.no_process_memory,
	};
	struct buffer message = {};

	pending->memory_grants = pending->process->memory_grants;
	if (!pending->without_memory && (!opening || opener_job_is_due(opening, now)))
		request.process = pending->process->serial;
	memcpy(request.registers, sample->registers, sizeof(request.registers));
	buffer_reserve(&message, sizeof(struct message) + sizeof(request) +
					 request.n_regions * sizeof(struct region) +
					 request.record_size + request.stack_size);
	message_begin(&message, MESSAGE_UNWIND,
		      jit_image_id(pending->process->jit, sample->time_ns, now), 0);
	buffer_add(&message, &request, sizeof(request));
	for (size_t i = 0; i < request.n_regions; i++) {
		struct region region = region_of(pending, &pending->space->segments.items[i], now);

		buffer_add(&message, &region, sizeof(region));
	}
	buffer_add(&message, sample->data, request.record_size + request.stack_size);
	unwinder_ask(&pending->symbolizer->unwinder, &message, -1, on_answer, pending);
}

/* Requests are made as late as possible, so that they name the images that there are by then. */
static void send_ready(struct symbolizer *symbolizer, uint64_t now)
{
	while (symbolizer->ready) {
		struct pending *pending = symbolizer->ready;
		bool hopeless = !symbolizer->unwinder.child.pid && now >= pending->deadline;

		if (!hopeless && !unwinder_has_room(&symbolizer->unwinder))
			return;
		DL_DELETE(symbolizer->ready, pending);
		if (hopeless)
			finish(pending, (struct frame_reader){}, CUT_UNWINDER_DOWN);
		else
			ask_to_unwind(pending, now);
	}
}

void symbolizer_submit(struct symbolizer *symbolizer, const struct raw_sample *sample,
		       struct sample_sink sink)
{
	struct pending *pending = NEW(struct pending);
	size_t size = SAMPLE_SIZE(sample);
	uint64_t now = now_ns();

	*pending = (struct pending){
		symbolizer, ++symbolizer->numbers,	     now + SAMPLE_PATIENCE_NS,
		sink,	    .size = sizeof(*pending) + size, .sample = xmemdup(sample, size)
	};
	DL_APPEND2(symbolizer->all, pending, older, newer);
	symbolizer->memory += pending->size;
	kallsyms_catch_up(symbolizer->kallsyms, sample, now);
	name_kernel_frames(symbolizer->kallsyms, sample, &pending->kernel_names);
	if (!sample->stack_start) {
		finish(pending, (struct frame_reader){}, CUT_NONE);
		return;
	}
	pending->process = processes_sampled(&symbolizer->processes, sample);
	enqueue(pending, now);
}

size_t symbolizer_memory(const struct symbolizer *symbolizer)
{
	return symbolizer->memory;
}

uint64_t symbolizer_recipes_sent(const struct symbolizer *symbolizer)
{
	return symbolizer->recipes_sent;
}

uint64_t symbolizer_round_ns(const struct symbolizer *symbolizer, uint64_t now)
{
	if (now < symbolizer->warming_up_at + JIT_ROUND_NS)
		return WARM_UP_ROUND_NS;
	return now < symbolizer->jit_seen_at + JIT_MEMORY_NS ? JIT_ROUND_NS : LONGEST_ROUND_NS;
}

/* Its samples may not have their frames yet, so any process with generated code is worth a look. */
static void defer_late_names(void *context, struct process *process)
{
	struct symbolizer *symbolizer = context;

	if (process->jit || process->reading)
		deferred_add_naming(&symbolizer->deferred, ++symbolizer->numbers, process);
}

void symbolizer_after(struct symbolizer *symbolizer, callback *done, void *context)
{
	deferred_add_callback(&symbolizer->deferred, ++symbolizer->numbers, done, context);
}

void symbolizer_flush(struct symbolizer *symbolizer, callback *done, void *context)
{
	for (struct process *process = symbolizer->processes.table; process;
	     process = process->hh.next)
		defer_late_names(symbolizer, process);
	symbolizer_after(symbolizer, done, context);
}

void symbolizer_process_event(struct symbolizer *symbolizer, const struct process_event *event)
{
	kallsyms_apply(symbolizer->kallsyms, event);
	if (event->kind != KERNEL_CODE_ADDED && event->kind != KERNEL_CODE_REMOVED)
		processes_apply(&symbolizer->processes, event, now_ns());
}

/* Whether the unwinder's answers will most likely be just frames, which fit into its socket. */
static bool is_routine(const struct symbolizer *symbolizer)
{
	return !symbolizer->deferred.list && !symbolizer->waiting &&
	       !symbolizer->unwinder.child.queue && symbolizer->memory < ROUTINE_MEMORY &&
	       now_ns() > symbolizer->needed_at + SECOND;
}

void symbolizer_poll(const struct symbolizer *symbolizer, bool urgent, struct pollfd fds[N_HELPERS])
{
	fds[0] = child_poll(&symbolizer->opener.child);
	fds[1] = child_poll(&symbolizer->unwinder.child);
	if (!urgent && is_routine(symbolizer))
		fds[1].events = 0;
}

void symbolizer_run(struct symbolizer *symbolizer)
{
	uint64_t now = now_ns();
	int replies = opener_run(&symbolizer->opener, now);

	/* Their files are opened anew at their next samples. */
	if (replies < 0)
		processes_expire(&symbolizer->processes, UINT64_MAX);
	if (!unwinder_run(&symbolizer->unwinder, now)) {
		images_unload_all(&symbolizer->images);
		symbolizer->options.losses[LOSS_UNWINDER_RESTARTED]++;
		child_revive(&symbolizer->unwinder.child, now);
	}
	if (now >= symbolizer->expiry_at) {
		symbolizer->expiry_at = now + EXPIRY_INTERVAL_NS;
		processes_expire(&symbolizer->processes, now);
		images_expire(&symbolizer->images, now);
	}
	now = now_ns();
	if (replies || now >= symbolizer->review_at || symbolizer->waiting_memory > WAITING_MEMORY)
		review_waiting(symbolizer, now);
	send_ready(symbolizer, now);
	deferred_run(&symbolizer->deferred,
		     symbolizer->all ? symbolizer->all->number : symbolizer->numbers + 1, now);
	opener_flush(&symbolizer->opener, now);
}

/* Samples outlive the daemon, so no two runs may share a serial, even if the clock is set back.
 * The upper half of the range is room to count in. */
static uint64_t first_serial(void)
{
	return random_number() % (UINT64_C(1) << (SERIAL_BITS - 1));
}

int symbolizer_new(const struct symbolizer_options *options, struct symbolizer **result,
		   struct error *error)
{
	struct symbolizer *self = NEW(struct symbolizer);
	int r;

	self->options = *options;
	self->opener.child.command = OPENER_COMMAND;
	self->opener.losses = options->losses;
	self->unwinder.child.command = UNWINDER_COMMAND;
	self->images = (struct images){ &self->unwinder, options->losses, options->image_budget };
	self->files = (struct files){ &self->opener, &self->images };
	self->processes =
		(struct processes){ NULL, &self->files, first_serial(), defer_late_names, self };
	self->deferred = (struct deferred){ options->late_names, SAMPLE_PATIENCE_NS };
	self->kallsyms = kallsyms_new("/proc");
	r = child_start(&self->opener.child);
	if (r == 0)
		r = child_start(&self->unwinder.child);
	if (r < 0) {
		symbolizer_free(self);
		return fail(error, -r,
			    "cannot start the opener and the unwinder: %s; allow the daemon more "
			    "processes",
			    strerror(-r));
	}
	*result = self;
	return 0;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	symbolizer->stopping = symbolizer->deferred.stopping = true;
	unwinder_release(&symbolizer->unwinder);
	opener_release(&symbolizer->opener);
	while (symbolizer->all)
		finish(symbolizer->all, (struct frame_reader){}, CUT_UNWINDER_DOWN);
	processes_expire(&symbolizer->processes, UINT64_MAX);
	deferred_run(&symbolizer->deferred, UINT64_MAX, now_ns());
	files_release(&symbolizer->files);
	kallsyms_free(symbolizer->kallsyms);
	free(symbolizer);
}

struct opener_link *symbolizer_opener(struct symbolizer *symbolizer)
{
	return &symbolizer->opener;
}

const char *symbolizer_problem(const struct symbolizer *symbolizer)
{
	uint64_t now = now_ns();

	if (child_keeps_dying(&symbolizer->unwinder.child, now))
		return "the unwinder keeps dying; see the log, and whether memory has run out";
	if (unwinder_silent_ns(&symbolizer->unwinder, now) >= UNHEALTHY_SILENCE_NS)
		return "the unwinder does not answer; it will be replaced";
	if (child_keeps_dying(&symbolizer->opener.child, now))
		return "the opener keeps dying; see whether memory has run out";
	if (opener_is_stuck(&symbolizer->opener, now))
		return "the opener does not answer; look for hung file systems";
	return NULL;
}

void symbolizer_helpers(const struct symbolizer *symbolizer,
			struct helper_process helpers[N_HELPERS])
{
	const struct child *children[] = { &symbolizer->opener.child, &symbolizer->unwinder.child };

	for (size_t i = 0; i < LENGTH(children); i++) {
		helpers[i].past_cpu_ns = children[i]->past_cpu_ns;
		helpers[i].pid = children[i]->pid;
	}
}
