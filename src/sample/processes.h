/* Follows every process's mappings, and opens the files of those that are sampled. A process that
 * is not sampled is forgotten within seconds, and /proc tells about it should it be sampled later.
 */
#pragma once

#include "model/profile_store.h"
#include "sample/space.h"

struct process {
	uint32_t pid, parent, ns_pid, uid;
	uint64_t serial; /* unlike the pid, never used again */
	uint64_t stack_start, started_ns, active_at;
	bool complete; /* `space` has all its mappings */
	bool sampled;
	struct space *space;
	const char *jit_label; /* set if it has generated code */
	/* Some runtimes write their map only when asked, or as they exit. */
	int tmp_fd;
	struct file *jit_map;
	ARRAY(const struct frame *) nameless;
	UT_hash_handle hh;
};

struct processes {
	struct process *table;
	struct files *files;
	int vdso_fd;
	uint64_t serials, *losses;
	/* Is called before a process is freed, and must empty its `nameless`. */
	void (*ending)(void *context, struct process *process);
	void *context;
};

void processes_apply(struct processes *processes, const struct process_event *event, uint64_t now);
/* The sample's process, with its files open as far as that is possible. */
struct process *processes_prepare(struct processes *processes, const struct sample *sample);
struct process *processes_find(const struct processes *processes, uint32_t pid);
void processes_open_jit_map(struct processes *processes, struct process *process);
/* Forgets those that have been quiet for long, or with `all`, every one. */
void processes_expire(struct processes *processes, uint64_t now, bool all);
