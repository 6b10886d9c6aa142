#include "sample/symbolizer.h"

#include <errno.h>

#include "cgprofd/losses.h"
#include "sample/procfs.h"
#include "sample/traces.h"

#define MAX_QUEUED_BYTES (32 << 20)
#define MAX_TASKS 100000
/* An unwinder that has work but says nothing for this long is replaced. */
#define PATIENCE_NS (20 * SECOND)
#define RESTART_DELAY_NS (200 * MILLISECOND)
#define UPKEEP_INTERVAL_NS (2 * SECOND)

enum task_kind {
	TASK_TICKET,
	TASK_TRACE,
	TASK_NAMES,
};

struct task {
	enum task_kind kind;
	bool asked; /* the unwinder owes it a reply */
	struct ticket ticket;
	struct draft draft; /* TASK_NAMES uses its frames alone */
	struct task *prev, *next;
};

struct symbolizer {
	struct symbolizer_options options;
	struct unwinder unwinder;
	struct files files;
	struct processes processes;
	struct trace_builder builder;
	struct task *tasks;
	size_t n_tasks;
	struct buffer reply;
	uint32_t parsing;
	uint64_t heard_at, start_at, upkeep_at;
};

static struct task *add_task(struct symbolizer *symbolizer, enum task_kind kind)
{
	struct task *task = NEW(struct task);

	if (!symbolizer->tasks)
		symbolizer->heard_at = now_ns();
	task->kind = kind;
	DL_APPEND(symbolizer->tasks, task);
	symbolizer->n_tasks++;
	return task;
}

static void finish_names(struct profile_store *store, struct draft *draft,
			 struct frame_reader reader)
{
	FOR_EACH(frame, draft->frames) {
		struct wire_frame ignored;
		const char *function;

		if (frame_reader_next(&reader, &ignored, &function) && function) {
			AUTO_FREE char *valid = text_valid(function);

			profile_store_name_frame(store, *frame, valid);
		}
		profile_store_unref(store, *frame);
	}
	free(draft->frames.items);
}

static void finish_first(struct symbolizer *symbolizer, struct frame_reader frames, enum cut cut)
{
	const struct symbolizer_options *options = &symbolizer->options;
	AUTO_FREE struct task *task = symbolizer->tasks;

	DL_DELETE(symbolizer->tasks, task);
	symbolizer->n_tasks--;
	if (task->kind == TASK_NAMES)
		finish_names(options->store, &task->draft, frames);
	else
		options->done(
			options->context, &task->ticket,
			task->kind == TASK_TRACE
				? draft_finish(&task->draft, &symbolizer->builder, frames, cut)
				: NULL);
}

/* Finishes the tasks at the front that need no reply, or will never get one. */
static void finish_ready(struct symbolizer *symbolizer)
{
	while (symbolizer->tasks && (!symbolizer->tasks->asked || !symbolizer->unwinder.pid))
		finish_first(symbolizer, (struct frame_reader){},
			     symbolizer->tasks->asked ? CUT_UNWINDER_DOWN : CUT_NONE);
}

static void ask_for_names(struct symbolizer *symbolizer, struct process *process)
{
	if (process->nameless.count)
		processes_open_jit_map(&symbolizer->processes, process);
	for (size_t first = 0; process->jit_map && first < process->nameless.count;
	     first += MAX_USER_FRAMES) {
		struct task *task = add_task(symbolizer, TASK_NAMES);
		AUTO_BUFFER struct buffer message = {};

		task->asked = true;
		message_begin(&message, MESSAGE_NAME, process->jit_map->id, 0);
		for (size_t i = first; i < MIN(first + MAX_USER_FRAMES, process->nameless.count);
		     i++) {
			PUSH(task->draft.frames, profile_store_ref(process->nameless.items[i]));
			buffer_add(&message, &process->nameless.items[i]->offset, sizeof(uint64_t));
		}
		unwinder_post(&symbolizer->unwinder, &message, -1);
	}
}

/* Lets go of the frames that have a name by now or are in no trace any more, or of all. */
static void prune_nameless(struct profile_store *store, struct process *process, bool all)
{
	size_t kept = 0;

	FOR_EACH(frame, process->nameless) {
		if (all || (*frame)->function || profile_store_is_last_ref(*frame))
			profile_store_unref(store, *frame);
		else
			process->nameless.items[kept++] = *frame;
	}
	process->nameless.count = kept;
}

static void on_process_ending(void *context, struct process *process)
{
	struct symbolizer *symbolizer = context;

	if (symbolizer->unwinder.pid)
		ask_for_names(symbolizer, process);
	prune_nameless(symbolizer->options.store, process, true);
}

void symbolizer_name_generated(struct symbolizer *symbolizer)
{
	for (struct process *process = symbolizer->processes.table; process;
	     process = process->hh.next)
		ask_for_names(symbolizer, process);
}

static void stop_unwinder(struct symbolizer *symbolizer)
{
	unwinder_stop(&symbolizer->unwinder);
	files_reset(&symbolizer->files, files_find(&symbolizer->files, symbolizer->parsing));
	symbolizer->parsing = NO_FILE;
	finish_ready(symbolizer);
	processes_expire(&symbolizer->processes, 0, true);
	files_reset(&symbolizer->files, NULL);
}

int symbolizer_new(const struct symbolizer_options *options, struct symbolizer **result,
		   struct error *error)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);
	int r = unwinder_start(&symbolizer->unwinder);

	if (r < 0) {
		free(symbolizer);
		return fail(error, -r,
			    "cannot start the unwinder: %s; allow the daemon one more process",
			    strerror(-r));
	}
	symbolizer->options = *options;
	symbolizer->files.unwinder = &symbolizer->unwinder;
	symbolizer->processes = (struct processes){ .files = &symbolizer->files,
						    .vdso_fd = procfs_open_vdso(),
						    .losses = options->losses,
						    .ending = on_process_ending,
						    .context = symbolizer };
	symbolizer->builder = (struct trace_builder){ options->store, kallsyms_new(),
						      &symbolizer->processes, options->losses };
	kallsyms_refresh(symbolizer->builder.kallsyms);
	*result = symbolizer;
	return 0;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	stop_unwinder(symbolizer);
	kallsyms_free(symbolizer->builder.kallsyms);
	close_at(&symbolizer->processes.vdso_fd);
	buffer_release(&symbolizer->reply);
	free(symbolizer);
}

void symbolizer_process_event(struct symbolizer *symbolizer, const struct process_event *event)
{
	if (event->kind == KERNEL_CODE_ADDED || event->kind == KERNEL_CODE_REMOVED)
		kallsyms_apply(symbolizer->builder.kallsyms, event);
	else
		processes_apply(&symbolizer->processes, event, now_ns());
}

static void ask_to_unwind(struct symbolizer *symbolizer, const struct process *process,
			  const struct sample *sample)
{
	size_t n_regions = process->space ? process->space->mappings.count : 0;
	struct unwind_request request = { .stack_address = sample->stack_address,
					  .stack_start = sample->stack_start,
					  .stack_size = MIN(sample->stack_size, MAX_STACK_COPY),
					  .n_regions = n_regions };
	AUTO_BUFFER struct buffer message = {};

	memcpy(request.registers, sample->registers, sizeof(request.registers));
	buffer_reserve(&message, sizeof(struct message) + sizeof(request) +
					 n_regions * sizeof(struct region) + request.stack_size);
	message_begin(&message, MESSAGE_UNWIND, process->jit_map ? process->jit_map->id : NO_FILE,
		      0);
	buffer_add(&message, &request, sizeof(request));
	for (size_t i = 0; i < n_regions; i++) {
		const struct mapping *mapping = &process->space->mappings.items[i];

		buffer_add(&message,
			   &(struct region){ mapping->start, mapping->end, mapping->offset,
					     mapping->file ? mapping->file->id : NO_FILE,
					     mapping_is_generated(mapping) },
			   sizeof(struct region));
	}
	buffer_add(&message, sample->stack, request.stack_size);
	unwinder_post(&symbolizer->unwinder, &message, -1);
}

bool symbolizer_submit(struct symbolizer *symbolizer, const struct ticket *ticket,
		       const struct sample *sample, const char *cgroup)
{
	const struct process *process = NULL;
	struct task *task;

	if (sample && (symbolizer->unwinder.queued_bytes > MAX_QUEUED_BYTES ||
		       symbolizer->n_tasks > MAX_TASKS))
		return false;
	if (sample && sample->stack_start && symbolizer->unwinder.pid) {
		process = processes_prepare(&symbolizer->processes, sample);
		ask_to_unwind(symbolizer, process, sample);
	}
	task = add_task(symbolizer, sample ? TASK_TRACE : TASK_TICKET);
	task->ticket = *ticket;
	task->asked = sample && sample->stack_start;
	if (sample)
		draft_begin(&task->draft, &symbolizer->builder, sample, cgroup, process);
	return true;
}

/* The process's own root comes first, for a container that brings its debug files along. */
static void send_debug_file(struct symbolizer *symbolizer, const char *build_id)
{
	AUTO_FREE char *path = xprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", build_id,
				       build_id + strnlen(build_id, 2));
	AUTO_CLOSE int found = symbolizer->tasks
				       ? procfs_open_in_root(symbolizer->tasks->draft.pid, path)
				       : -1,
		       fd = -1;
	AUTO_BUFFER struct buffer message = {};

	if (found < 0)
		found = procfs_open_in_root(getpid(), path);
	fd = procfs_open_regular(found);
	message_begin(&message, MESSAGE_ADD_ELF, NO_FILE, 0);
	message_send(symbolizer->unwinder.debug_socket, &message, fd);
}

static void take_reply(struct symbolizer *symbolizer)
{
	const char *body = buffer_text(&symbolizer->reply) + sizeof(struct message);
	const struct message *message = (const void *)symbolizer->reply.data;
	struct file *file = files_find(&symbolizer->files, message->file);
	char build_id[BUILD_ID_SIZE];

	snprintf(build_id, sizeof(build_id), "%.*s", (int)strspn(body, "0123456789abcdef"), body);
	if (message->kind == MESSAGE_PARSING) {
		symbolizer->parsing = message->file;
	} else if (message->kind == MESSAGE_WANT_DEBUG) {
		send_debug_file(symbolizer, build_id);
	} else if (message->kind == MESSAGE_PARSED && file && !file->parsed) {
		symbolizer->parsing = NO_FILE;
		symbolizer->options.losses[LOSS_FILE_UNREADABLE] += !message->value;
		file->parsed = true;
		file->memory = MIN(message->value, UINT32_MAX);
		memcpy(file->build_id, build_id, sizeof(build_id));
	} else if (message->kind == MESSAGE_FRAMES && symbolizer->tasks) {
		finish_first(symbolizer,
			     (struct frame_reader){ body, symbolizer->reply.data +
								  symbolizer->reply.size },
			     MIN(message->value, CUT_CAUSES - 1));
	}
}

/* Returns false if the unwinder is dead or stuck. */
static bool converse(struct symbolizer *symbolizer)
{
	for (;;) {
		int r;

		finish_ready(symbolizer);
		unwinder_flush(&symbolizer->unwinder);
		r = message_receive(symbolizer->unwinder.socket, &symbolizer->reply, NULL);
		if (r < 0)
			return r == -EAGAIN && (!symbolizer->tasks ||
						now_ns() - symbolizer->heard_at < PATIENCE_NS);
		symbolizer->heard_at = now_ns();
		take_reply(symbolizer);
	}
}

struct pollfd symbolizer_poll(const struct symbolizer *symbolizer)
{
	const struct unwinder *unwinder = &symbolizer->unwinder;

	return (struct pollfd){ unwinder->pid ? unwinder->socket : -1,
				unwinder->queue ? POLLIN | POLLOUT : POLLIN };
}

void symbolizer_run(struct symbolizer *symbolizer)
{
	uint64_t now = now_ns();

	if (now >= symbolizer->upkeep_at) {
		symbolizer->upkeep_at = now + UPKEEP_INTERVAL_NS;
		for (struct process *process = symbolizer->processes.table; process;
		     process = process->hh.next)
			prune_nameless(symbolizer->options.store, process, false);
		processes_expire(&symbolizer->processes, now, false);
		kallsyms_refresh(symbolizer->builder.kallsyms);
	}
	if (symbolizer->unwinder.pid && !converse(symbolizer)) {
		stop_unwinder(symbolizer);
		symbolizer->options.losses[LOSS_UNWINDER_RESTARTED]++;
	}
	finish_ready(symbolizer);
	if (!symbolizer->unwinder.pid && now >= symbolizer->start_at) {
		symbolizer->start_at = now + RESTART_DELAY_NS;
		unwinder_start(&symbolizer->unwinder);
	}
}

pid_t symbolizer_unwinder(const struct symbolizer *symbolizer, uint64_t *past_cpu_ns)
{
	*past_cpu_ns = symbolizer->unwinder.past_cpu_ns;
	return symbolizer->unwinder.pid;
}
