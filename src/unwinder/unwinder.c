#include "unwinder/unwinder.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/hash.h"
#include "base/log.h"
#include "unwinder/elf_file.h"
#include "unwinder/perf_map.h"
#include "unwinder/unwind.h"

#define MEMORY_LIMIT (UINT64_C(2) << 30)

struct file {
	uint32_t id;
	int fd; /* until it is parsed, which waits until a stack leads there */
	struct elf_file *elf;
	struct jit_map *jit_map;
	UT_hash_handle hh;
};

struct worker {
	struct file *files;
	struct unwind_cache *cache;
	struct buffer request, reply;
	const struct region *regions;
	struct jit_map *jit_map; /* of the request's process */
};

static int confine(void)
{
	static const int allowed[] = { SCMP_SYS(recvmsg),    SCMP_SYS(sendmsg),
				       SCMP_SYS(pread64),    SCMP_SYS(close),
				       SCMP_SYS(fstat),	     SCMP_SYS(brk),
				       SCMP_SYS(munmap),     SCMP_SYS(mremap),
				       SCMP_SYS(madvise),    SCMP_SYS(futex),
				       SCMP_SYS(exit_group), SCMP_SYS(restart_syscall),
				       SCMP_SYS(newfstatat), SCMP_SYS(fcntl) };
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	cap_t none = cap_init();
	int r = cap_set_proc(none);

	cap_free(none);
	prctl(PR_SET_NAME, "cgprofd-unwind");
	/* A core dump would hold other processes' stacks. */
	prctl(PR_SET_DUMPABLE, 0);
	setrlimit(RLIMIT_AS, &(struct rlimit){ MEMORY_LIMIT, MEMORY_LIMIT });
	for (size_t i = 0; i < LENGTH(allowed); i++)
		r = r ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	r = r ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1, SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) ?: seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

static void tell(enum message_kind kind, uint32_t file, uint64_t value, const char *text)
{
	AUTO_BUFFER struct buffer message = {};

	message_begin(&message, kind, file, value);
	buffer_puts(&message, text);
	message_send(UNWINDER_REQUEST_FD, &message, -1);
}

static void parse(struct file *file)
{
	AUTO_BUFFER struct buffer answer = {};
	AUTO_CLOSE int debug_fd = -1;

	tell(MESSAGE_PARSING, file->id, 0, "");
	file->elf = elf_file_read(file->fd);
	close_at(&file->fd);
	if (file->elf && elf_file_is_stripped(file->elf)) {
		tell(MESSAGE_WANT_DEBUG, file->id, 0, elf_file_build_id(file->elf));
		if (message_receive(UNWINDER_DEBUG_FD, &answer, &debug_fd) == 0 && debug_fd >= 0)
			elf_file_add_debug(file->elf, debug_fd);
	}
	tell(MESSAGE_PARSED, file->id, file->elf ? elf_file_memory(file->elf) : 0,
	     file->elf ? elf_file_build_id(file->elf) : "");
}

static struct file *find(const struct worker *worker, uint32_t id)
{
	struct file *file;

	HASH_GET(worker->files, id, file);
	return file;
}

static struct elf_file *file_of(void *context, const struct region *region)
{
	struct file *file = find(context, region->file);

	if (file && file->fd >= 0)
		parse(file);
	return file ? file->elf : NULL;
}

static void add_frame(struct worker *worker, uint32_t region, uint64_t address,
		      const char *function)
{
	/* However long the names are, all frames fit in one message. */
	size_t longest = worker->reply.size < MAX_MESSAGE / 2 ? MAX_FUNCTION_NAME
							      : MAX_MESSAGE / 4 / MAX_USER_FRAMES;
	size_t length = function ? strnlen(function, longest - 1) : 0;

	buffer_add(&worker->reply, &(struct wire_frame){ address, region, length ? length + 1 : 0 },
		   sizeof(struct wire_frame));
	buffer_add(&worker->reply, function, length);
	if (length)
		buffer_putc(&worker->reply, '\0');
}

static void on_frame(void *context, const struct region *region, uint64_t address,
		     const char *function)
{
	struct worker *worker = context;

	if (!function && region->generated && worker->jit_map)
		function = jit_map_function(worker->jit_map, address);
	add_frame(worker, region - worker->regions, address, function);
}

static void answer(struct worker *worker, const struct message *message)
{
	const struct file *map = find(worker, message->file);
	const char *end = worker->request.data + worker->request.size;
	enum cut cut = CUT_NONE;

	worker->jit_map = map ? map->jit_map : NULL;
	if (worker->jit_map)
		jit_map_refresh(worker->jit_map);
	worker->reply.size = 0;
	message_begin(&worker->reply, MESSAGE_FRAMES, NO_FILE, 0);
	if (message->kind == MESSAGE_UNWIND) {
		const struct unwind_request *request = (const void *)(message + 1);

		worker->regions = (const void *)(request + 1);
		cut = unwind(
			worker->cache,
			&(struct unwind_job){ request, worker->regions,
					      (const char *)(worker->regions + request->n_regions),
					      file_of, on_frame, worker });
		explicit_bzero(worker->request.data, worker->request.size);
	} else {
		for (const uint64_t *address = (const void *)(message + 1);
		     (const char *)address < end; address++)
			add_frame(worker, 0, *address,
				  worker->jit_map ? jit_map_function(worker->jit_map, *address)
						  : NULL);
	}
	((struct message *)worker->reply.data)->value = cut;
	message_send(UNWINDER_REQUEST_FD, &worker->reply, -1);
}

static void add_file(struct worker *worker, const struct message *message, int fd)
{
	struct file *file = NEW(struct file);

	file->id = message->file;
	file->fd = message->kind == MESSAGE_ADD_ELF ? fd : -1;
	file->jit_map = message->kind == MESSAGE_ADD_JIT_MAP ? jit_map_new(fd) : NULL;
	HASH_PUT(worker->files, id, file);
}

static void drop_file(struct worker *worker, struct file *file)
{
	if (!file)
		return;
	HASH_DEL(worker->files, file);
	if (file->elf)
		unwind_cache_forget(worker->cache, file->elf);
	elf_file_free(file->elf);
	jit_map_free(file->jit_map);
	close_at(&file->fd);
	free(file);
}

int worker_main(void)
{
	struct worker worker = { .cache = unwind_cache_new() };
	int fd;

	if (confine() < 0) {
		log_line("the unwinder cannot confine itself; it needs a kernel with seccomp "
			 "filters");
		return EXIT_FAILURE;
	}
	while (message_receive(UNWINDER_REQUEST_FD, &worker.request, &fd) == 0) {
		const struct message *message = (const void *)worker.request.data;

		if (message->kind == MESSAGE_ADD_ELF || message->kind == MESSAGE_ADD_JIT_MAP)
			add_file(&worker, message, fd);
		else if (message->kind == MESSAGE_DROP)
			drop_file(&worker, find(&worker, message->file));
		else
			answer(&worker, message);
	}
	return EXIT_SUCCESS;
}
