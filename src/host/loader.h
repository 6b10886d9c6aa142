/* What every user of a BPF skeleton needs. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sched.h>

#include "base/log.h"
#include "cgprofd/cpu_mask.h"

/* Silences libbpf, unless CGPROFD_DEBUG is set. Call it before opening a skeleton. */
void loader_init(void);
/* Explains in one line why the programs called `what` did not load or attach. Returns -`number`. */
int loader_fail(struct error *error, int number, const char *what);

/* Every CPU if `cpus` is NULL. */
struct cpu_mask loader_mask(const cpu_set_t *cpus);

/* Starts a task iterator over one thread, or with 0 over all. Before Linux 6.1 it is always over
 * all. Returns its descriptor, or a negative errno. */
int task_iterator_open(const struct bpf_program *program, uint32_t tid);
/* Returns the size, 0 at the end, or a negative errno. */
ssize_t task_iterator_read(int fd, void *to, size_t size);

/* Runs a program with one argument, and returns its result, or 0 if it did not run. `pending` is
 * cleared for BPF to set again. */
uint32_t program_run_if(bool *pending, const struct bpf_program *program, __u64 argument);

/* An array map's values in this process's memory. Reading them takes no system call, which
 * matters as the kernel drops samples during any BPF map system call. */
struct mapped_array {
	char *memory;
	size_t size, stride;
};

int mapped_array_open(struct mapped_array *array, const struct bpf_map *map);
void mapped_array_close(struct mapped_array *array);

static inline void *mapped_array_at(const struct mapped_array *array, size_t index)
{
	return array->memory + index * array->stride;
}
