/* What every user of a BPF skeleton needs. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sched.h>

#include "base/log.h"
#include "base/memory.h"
#include "cgprofd/cpu_mask.h"

/* Silences libbpf, unless CGPROFD_DEBUG is set. Call it before opening a skeleton. */
void loader_init(void);
/* Explains in one line why the programs called `what` did not load or attach. Returns -`number`. */
int loader_fail(struct error *error, int number, const char *what);

/* What a skeleton's header has as NAME__elf_bytes(). */
typedef const void *object_bytes(size_t *size);

int skeleton_open(struct bpf_object_skeleton *skeleton, object_bytes *object);
/* Destroys `bpf`, a skeleton called `name` or NULL, and opens a new one on `object`, which may be
 * another build of the same programs. Returns 0 or a negative errno. */
#define SKELETON_REOPEN(name, bpf, object)                                              \
	({                                                                              \
		name##__destroy(bpf);                                                   \
		(bpf) = NEW(struct name);                                               \
		name##__create_skeleton(bpf) ?: skeleton_open((bpf)->skeleton, object); \
	})

/* Every CPU if `cpus` is NULL. */
struct cpu_mask loader_mask(const cpu_set_t *cpus);

/* Starts a task iterator over one thread, or with 0 over all. Before Linux 6.1 it is always over
 * all. Returns its descriptor, or a negative errno. */
int task_iterator_open(const struct bpf_program *program, uint32_t tid);
/* Returns the size, 0 at the end, or a negative errno. */
ssize_t task_iterator_read(int fd, void *to, size_t size);

/* Runs a program with one argument. Returns its 32-bit result, or a negative errno. */
int64_t program_run(const struct bpf_program *program, __u64 argument);
/* The same, but returns 0 if it did not run. `pending` is cleared for BPF to set again. */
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
