#include "host/loader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"

void loader_init(void)
{
	if (!getenv("CGPROFD_DEBUG"))
		libbpf_set_print(NULL);
}

/* Lockdown makes helpers unknown to the verifier, just as an old kernel's are. A container may not
 * see its level. */
int loader_fail(struct error *error, int number, const char *what)
{
	AUTO_FREE char *lockdown = read_file("/sys/kernel/security/lockdown");
	const char *remedy = "this kernel lacks something that they need, which Linux 6.1 with BPF "
			     "tracing has; CGPROFD_DEBUG=1 shows the kernel's reasons";

	if (number == EMFILE)
		remedy = "raise the limit on open files (ulimit -n)";
	else if (lockdown && strstr(lockdown, "[confidentiality]"))
		remedy = "kernel lockdown is at confidentiality, which forbids BPF to read the "
			 "kernel's memory; boot with lockdown=integrity";
	else if (number == EPERM)
		remedy =
			"run as root on the host: a user namespace or a seccomp filter forbids BPF";
	else if (number == EINVAL && !lockdown)
		remedy = "this kernel lacks something that they need, which Linux 6.1 with BPF "
			 "tracing has, or it was booted with lockdown=confidentiality; "
			 "CGPROFD_DEBUG=1 shows the kernel's reasons";
	return fail(error, number, "cannot load the BPF programs for %s: %s; %s", what,
		    strerror(number), remedy);
}

int skeleton_open(struct bpf_object_skeleton *skeleton, object_bytes *object)
{
	skeleton->data = object(&skeleton->data_sz);
	return bpf_object__open_skeleton(skeleton, NULL);
}

struct cpu_mask loader_mask(const cpu_set_t *cpus)
{
	struct cpu_mask mask;

	_Static_assert(sizeof(mask) == sizeof(*cpus), "a mask holds a cpu_set_t");
	memset(&mask, ~0, sizeof(mask));
	if (cpus)
		memcpy(&mask, cpus, sizeof(mask));
	return mask;
}

int task_iterator_open(const struct bpf_program *program, uint32_t tid)
{
	union bpf_iter_link_info which = { .task.tid = tid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &which,
		    .iter_info_len = sizeof(which));
	AUTO_CLOSE int link =
		bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &options);

	return link < 0 ? link : bpf_iter_create(link);
}

/* A read stops with EAGAIN after each million tasks. */
ssize_t task_iterator_read(int fd, void *to, size_t size)
{
	ssize_t got;

	while ((got = read(fd, to, size)) < 0 && errno == EAGAIN)
		;
	return got < 0 ? -errno : got;
}

int64_t program_run(const struct bpf_program *program, __u64 argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &argument,
		    .ctx_size_in = sizeof(argument));
	int64_t r = bpf_prog_test_run_opts(bpf_program__fd(program), &options);

	return r < 0 ? r : options.retval;
}

uint32_t program_run_if(bool *pending, const struct bpf_program *program, __u64 argument)
{
	int64_t result;

	if (!__atomic_exchange_n(pending, false, __ATOMIC_SEQ_CST))
		return 0;
	result = program_run(program, argument);
	if (result >= 0)
		return (uint32_t)result;
	*pending = true;
	return 0;
}

int mapped_array_open(struct mapped_array *array, const struct bpf_map *map)
{
	size_t stride = bpf_map__value_size(map), size = stride * bpf_map__max_entries(map);
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (memory == MAP_FAILED)
		return -errno;
	*array = (struct mapped_array){ memory, size, stride };
	return 0;
}

void mapped_array_close(struct mapped_array *array)
{
	if (array->memory)
		munmap(array->memory, array->size);
}
