/* Has a confined process copy an ELF file and its debug file, and takes the copies' digest. */
#include <errno.h>
#include <nettle/sha2.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sample/opener/procfs.h"
#include "sample/opener/tasks.h"
#include "unwinder/unwinder.h"

static int run_copier(int path_fd, int to, struct elf_copy *copy)
{
	struct elf_copy *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = -1;
	pid_t pid;

	if (shared == MAP_FAILED)
		return -errno;
	*shared = *copy;
	pid = fork();
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		path_fd = procfs_open_regular(path_fd);
		if (path_fd < 0)
			_exit(EXIT_FAILURE);
		copier_main(path_fd, to, shared);
	}
	if (pid > 0)
		waitpid(pid, &status, 0);
	copy->size = MIN(shared->size, MAX_ELF_COPY);
	copy->extract_size = MIN(shared->extract_size, MAX_ELF_COPY - copy->size);
	copy->stripped = *(const char *)&shared->stripped;
	shared->build_id[BUILD_ID_SIZE - 1] = '\0';
	memcpy(copy->build_id, shared->build_id, strspn(shared->build_id, "0123456789abcdef"));
	munmap(shared, sizeof(*shared));
	return status ? -EIO : 0;
}

/* `expected` may be NULL. A file that has been rewritten is not the one that was mapped. */
static int copy_file(int path_fd, const struct file_identity *expected, int to,
		     struct elf_copy *copy)
{
	struct file_identity before, after;
	int r;

	if (file_identify(path_fd, &before) < 0)
		return -EIO;
	copy->file_size = before.size;
	r = run_copier(path_fd, to, copy);
	if (r < 0)
		return r;
	expected = expected ?: &before;
	if (file_identify(path_fd, &after) < 0 || after.size != expected->size ||
	    after.modified_ns != expected->modified_ns)
		return -ESTALE;
	return 0;
}

/* The process's own root comes first, for a container that brings its debug files along. */
static int open_debug_file(const struct process_key *process, const char *build_id)
{
	AUTO_FREE char *path = xprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", build_id,
				       build_id + strnlen(build_id, 2));
	int fd = procfs_open_in_root(process->pid, path);

	if (fd < 0)
		fd = procfs_open_as_parent(process, path);
	return fd >= 0 ? fd : procfs_open_in_root(getpid(), path);
}

static void add_debug_file(const struct process_key *process, const struct elf_copy *file, int to,
			   struct elf_copies *copies)
{
	struct elf_copy debug = { .offset = roundup(file->size + file->extract_size,
						    (uint64_t)getpagesize()),
				  .symbols_only = true };
	AUTO_CLOSE int fd = open_debug_file(process, file->build_id);

	if (fd < 0 || copy_file(fd, NULL, to, &debug) < 0 || !debug.size)
		return;
	copies->debug_offset = debug.offset;
	copies->debug_size = debug.size;
}

/* It covers the debug file too, so that one tenant's cannot name another's code. */
static int take_digest(int fd, struct opener_reply *reply)
{
	const struct elf_copies *copies = &reply->copies;
	uint64_t size =
		MAX(copies->size + copies->extract_size, copies->debug_offset + copies->debug_size);
	struct sha256_ctx hash;
	uint8_t piece[32768];

	sha256_init(&hash);
	sha256_update(&hash, sizeof(*copies), (const uint8_t *)copies);
	while (reply->bytes < size) {
		ssize_t got = pread(fd, piece, MIN(sizeof(piece), size - reply->bytes),
				    (off_t)reply->bytes);

		if (got <= 0)
			return -EIO;
		sha256_update(&hash, got, piece);
		reply->bytes += got;
	}
	sha256_digest(&hash, sizeof(reply->digest), reply->digest);
	return 0;
}

int copy_elf(const struct opener_request *request, struct opener_reply *reply, int *brought)
{
	AUTO_CLOSE int to = memory_file(NULL, 0);
	struct elf_copy copy = {};
	int r = copy_file(handle_fd(request->handle), &request->identity, to, &copy);

	if (r < 0) {
		reply->bytes = copy.size;
		return r;
	}
	if (!copy.size)
		return -ENOEXEC;
	reply->copies.size = copy.size;
	reply->copies.extract_size = copy.extract_size;
	if (copy.stripped && *copy.build_id)
		add_debug_file(&request->process, &copy, to, &reply->copies);
	r = take_digest(to, reply);
	if (r == 0)
		*brought = take_fd(&to);
	return r;
}
