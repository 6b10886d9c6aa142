#include "sample/processes.h"

#include <fcntl.h>
#include <linux/types.h>
#include <sys/stat.h>

#include "cgprofd/losses.h"
#include "sample/procfs.h"

#define UNSAMPLED_LIFE_NS (5 * SECOND)
/* Longer than BPF takes to forget a process. */
#define SAMPLED_LIFE_NS MINUTE
#define JIT_LIFE_NS PROFILE_HISTORY_NS
/* The vDSO of a 32-bit process is another one. */
#define LOWEST_VDSO (UINT64_C(1) << 32)

struct process *processes_find(const struct processes *processes, uint32_t pid)
{
	struct process *process;

	HASH_GET(processes->table, pid, process);
	return process;
}

static void forget(struct processes *processes, struct process *process)
{
	if (!process)
		return;
	processes->ending(processes->context, process);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds the process */
	HASH_DEL(processes->table, process);
	space_unref(process->space, processes->files);
	files_unref(processes->files, process->jit_map);
	close_at(&process->tmp_fd);
	free(process->nameless.items);
	free(process);
}

/* Replaces whatever had this pid. */
static struct process *begin(struct processes *processes, uint32_t pid, uint32_t parent,
			     uint64_t now)
{
	struct process *process = NEW(struct process);

	forget(processes, processes_find(processes, pid));
	*process = (struct process){ .pid = pid,
				     .parent = parent,
				     .serial = ++processes->serials,
				     .active_at = now,
				     .tmp_fd = -1 };
	HASH_PUT(processes->table, pid, process);
	return process;
}

void processes_apply(struct processes *processes, const struct process_event *event, uint64_t now)
{
	struct process *process = processes_find(processes, event->pid);
	const struct process *parent;

	switch (event->kind) {
	case PROCESS_FORK:
		process = begin(processes, event->pid, event->parent, now);
		parent = processes_find(processes, event->parent);
		process->complete = parent && parent->complete;
		process->space = parent ? space_ref(parent->space) : NULL;
		break;
	case PROCESS_EXEC:
		begin(processes, event->pid, process ? process->parent : 0, now)->complete = true;
		break;
	case PROCESS_EXIT:
		forget(processes, process);
		break;
	case PROCESS_MAP:
		if (process && !space_map(&process->space, event, processes->files))
			process->complete = false;
		break;
	default:
		for (process = processes->table; process; process = process->hh.next)
			process->complete = false;
	}
}

struct reading {
	struct space *space;
	struct files *files;
};

static void add_from_procfs(void *context, const struct process_event *mapping)
{
	struct reading *reading = context;

	space_map(&reading->space, mapping, reading->files);
}

/* If that fails, the records so far are the best there is. */
static void read_maps(struct processes *processes, struct process *process,
		      const struct sample *sample)
{
	struct reading reading = { NULL, processes->files };

	process->complete = true;
	if (!procfs_read_maps(sample, add_from_procfs, &reading))
		return;
	space_unref(process->space, processes->files);
	process->space = reading.space;
}

static void open_file(struct processes *processes, const struct process *process,
		      struct mapping *mapping, const struct sample *sample)
{
	const struct process_event wanted = { PROCESS_MAP,
					      process->pid,
					      0,
					      mapping->start,
					      mapping->end - mapping->start,
					      mapping->offset,
					      mapping->device,
					      mapping->inode,
					      mapping->name->text };
	AUTO_CLOSE int fd = -1;

	mapping->tried = true;
	if (streq(wanted.name, "[vdso]") && mapping->start >= LOWEST_VDSO)
		mapping->file = files_get(processes->files, processes->vdso_fd, MESSAGE_ADD_ELF);
	if (*wanted.name != '/')
		return;
	fd = procfs_open_mapped(sample, process->parent, &wanted);
	mapping->file = fd < 0 ? NULL : files_get(processes->files, fd, MESSAGE_ADD_ELF);
	processes->losses[LOSS_FILE_UNREADABLE] += !mapping->file;
}

static const char *runtime_label(const struct space *space)
{
	FOR_EACH(mapping, space->mappings) {
		const char *name = strrchr(mapping->name->text, '/') ?: "";

		if (streq(name, "/libjvm.so"))
			return JIT_JAVA;
		if (streq(name, "/node") || streq(name, "/nodejs") ||
		    after_prefix(name, "/libnode.so"))
			return JIT_NODE;
	}
	return JIT_OTHER;
}

void processes_open_jit_map(struct processes *processes, struct process *process)
{
	AUTO_FREE char *name = xprintf("perf-%u.map", process->ns_pid);
	AUTO_CLOSE int fd =
		process->jit_map ? -1
				 : openat(process->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	uint64_t booted_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
	struct stat status;

	/* An older file was left by another process with the same pid. In a shared /tmp anyone can
	 * make one, so it must be root's or the process's own. */
	if (fd >= 0 && fstat(fd, &status) == 0 &&
	    (status.st_uid == 0 || status.st_uid == process->uid) &&
	    status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec + 20 * MILLISECOND >=
		    booted_ns + process->started_ns)
		process->jit_map = files_get(processes->files, fd, MESSAGE_ADD_JIT_MAP);
}

static void prepare_jit(struct processes *processes, struct process *process,
			const struct sample *sample)
{
	if (!process->jit_label) {
		AUTO_FREE char *directory = xprintf("/proc/%u", sample->pid);
		struct stat status;

		process->jit_label = runtime_label(process->space);
		process->uid = stat(directory, &status) == 0 ? status.st_uid : 0;
		process->tmp_fd = procfs_open_in_root(sample->pid, "/tmp");
	}
	/* For each sample: those that are read along with the process's exit get no second try. */
	if (!process->jit_map)
		processes_open_jit_map(processes, process);
}

struct process *processes_prepare(struct processes *processes, const struct sample *sample)
{
	struct process *process = processes_find(processes, sample->pid);
	bool generates = false;

	/* Another image than at the last sample means that records were lost. */
	if (!process || (process->sampled && process->stack_start != sample->stack_start))
		process = begin(processes, sample->pid, 0, sample->time_ns);
	process->sampled = true;
	process->active_at = sample->time_ns;
	process->stack_start = sample->stack_start;
	process->started_ns = sample->started_ns;
	process->ns_pid = sample->ns_pid;
	if (!process->complete)
		read_maps(processes, process, sample);
	if (!process->space)
		return process;
	FOR_EACH(mapping, process->space->mappings) {
		if (mapping_is_generated(mapping))
			generates = true;
		else if (!mapping->tried)
			open_file(processes, process, mapping, sample);
	}
	if (generates)
		prepare_jit(processes, process, sample);
	return process;
}

void processes_expire(struct processes *processes, uint64_t now, bool all)
{
	struct process *process, *next;

	HASH_ITER(hh, processes->table, process, next) {
		uint64_t life_ns = process->nameless.count ? JIT_LIFE_NS
				   : process->sampled	   ? SAMPLED_LIFE_NS
							   : UNSAMPLED_LIFE_NS;

		if (all || process->active_at + life_ns < now)
			forget(processes, process);
	}
}
