#include "sample/files.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "sample/procfs.h"

#define UNUSED_BUDGET (24 << 20)
/* Each counts for at least this much, which bounds their number too. */
#define SMALLEST_FILE (32 << 10)

struct file *file_ref(struct file *file)
{
	if (file)
		file->references++;
	return file;
}

struct file *files_find(const struct files *files, uint32_t id)
{
	struct file *file;

	HASH_FIND(by_id, files->by_id, &id, sizeof(id), file);
	return file;
}

/* One death proves nothing: a signal from outside may come while the C library is being read. */
static bool is_deadly(const struct files *files, const struct file_identity *identity)
{
	int deaths = 0;

	for (size_t i = 0; i < LENGTH(files->deadly); i++)
		deaths += memcmp(&files->deadly[i], identity, sizeof(*identity)) == 0;
	return deaths >= 2;
}

static void take_from_unused(struct files *files, struct file *file)
{
	DL_DELETE(files->unused, file);
	files->unused_memory -= MAX(file->memory, SMALLEST_FILE);
}

struct file *files_get(struct files *files, int path_fd, enum message_kind kind)
{
	AUTO_BUFFER struct buffer message = {};
	struct file_identity identity;
	struct stat status;
	struct file *file;
	int fd;

	if (fstat(path_fd, &status) < 0)
		return NULL;
	identity = (struct file_identity){ status.st_dev, status.st_ino };
	if (kind == MESSAGE_ADD_ELF) {
		identity.size = status.st_size;
		identity.modified_ns = status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec;
	}
	HASH_GET(files->by_identity, identity, file);
	if (file && !file->references)
		take_from_unused(files, file);
	if (file)
		return file_ref(file);
	if (is_deadly(files, &identity) || (fd = procfs_open_regular(path_fd)) < 0)
		return NULL;
	file = NEW(struct file);
	file->id = ++files->last_id ?: ++files->last_id;
	file->identity = identity;
	HASH_PUT(files->by_identity, identity, file);
	HASH_ADD(by_id, files->by_id, id, sizeof(file->id), file);
	message_begin(&message, kind, file->id, 0);
	unwinder_post(files->unwinder, &message, fd);
	return file_ref(file);
}

static void drop(struct files *files, struct file *file)
{
	AUTO_BUFFER struct buffer message = {};

	message_begin(&message, MESSAGE_DROP, file->id, 0);
	unwinder_post(files->unwinder, &message, -1);
	/* NOLINTBEGIN(clang-analyzer-core.NullDereference): both tables hold the file */
	HASH_DEL(files->by_identity, file);
	HASH_DELETE(by_id, files->by_id, file);
	/* NOLINTEND(clang-analyzer-core.NullDereference) */
	free(file);
}

static void shrink_unused(struct files *files, size_t budget)
{
	while (files->unused && files->unused_memory > budget) {
		struct file *oldest = files->unused;

		take_from_unused(files, oldest);
		drop(files, oldest);
	}
}

void files_unref(struct files *files, struct file *file)
{
	if (!file || --file->references)
		return;
	/* The unwinder still has an unparsed file open, which would keep its file system busy. */
	if (!file->parsed) {
		drop(files, file);
		return;
	}
	DL_APPEND(files->unused, file);
	files->unused_memory += MAX(file->memory, SMALLEST_FILE);
	shrink_unused(files, UNUSED_BUDGET);
}

void files_reset(struct files *files, const struct file *culprit)
{
	if (culprit)
		files->deadly[files->n_deadly++ % LENGTH(files->deadly)] = culprit->identity;
	shrink_unused(files, 0);
}
