#include "sample/files.h"

#include <errno.h>

#include "cgprofd/losses.h"

/* These keep their digests, in case another process maps them. */
#define MAX_UNMAPPED 1024
/* A copy takes memory and a CPU. One that hangs does not count. */
#define COPIES_AT_ONCE 2
#define RETRY_NS (10 * SECOND)

struct file *files_get(struct files *files, const struct opener_reply *opened, const char *name)
{
	struct file *file;

	HASH_GET(files->table, opened->identity, file);
	if (!file) {
		file = NEW(struct file);
		*file = (struct file){ files, opened->identity, .name = xstrdup(name) };
		HASH_PUT(files->table, identity, file);
	} else if (!file->references) {
		DL_DELETE(files->unmapped, file);
		files->n_unmapped--;
	}
	file->references++;
	/* The newer handle is kept, as the older may be from an opener that has died. */
	opener_close(files->opener, file->copying ? opened->handle : file->handle);
	if (!file->copying)
		file->handle = opened->handle;
	return file;
}

static void forget_oldest(struct files *files)
{
	struct file *file = files->unmapped;

	DL_DELETE(files->unmapped, file);
	files->n_unmapped--;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds the file */
	HASH_DEL(files->table, file);
	image_unref(file->image);
	free(file->name);
	free(file);
}

void file_unref(struct file *file)
{
	struct files *files;

	if (!file || --file->references)
		return;
	files = file->files;
	/* An open file would keep its file system busy. */
	opener_close(files->opener, file->handle);
	file->handle = 0;
	DL_APPEND(files->unmapped, file);
	if (++files->n_unmapped > MAX_UNMAPPED)
		forget_oldest(files);
}

void files_release(struct files *files)
{
	while (files->unmapped)
		forget_oldest(files);
}

uint32_t file_image_id(const struct file *file, uint64_t now)
{
	if (!file || file->not_elf)
		return NO_IMAGE;
	if (file->image && file->image->id != NO_IMAGE)
		return file->image->id;
	if (now < file->retry_at || (file->image && now < file->image->barred_until))
		return NO_IMAGE;
	if (file->copying && !opener_job_is_due(file->copying, now))
		return NO_IMAGE;
	return IMAGE_ON_REQUEST;
}

static void give_up(struct file *file, enum loss loss)
{
	file->retry_at = now_ns() + RETRY_NS;
	file->files->images->losses[loss]++;
}

static void on_copied(void *context, const struct opener_reply *reply, int fd)
{
	struct file *file = context;
	struct image *earlier = file->image;

	file->copying = NULL;
	DL_DELETE(file->files->copying, file);
	if (reply->result == 0) {
		file->image = images_get_elf(file->files->images, reply->digest, file->name);
		image_unref(earlier);
		if (file->image->id == NO_IMAGE && now_ns() >= file->image->barred_until)
			image_add_elf(file->image, &reply->copies, take_fd(&fd));
	} else if (reply->result != -ECHILD) {
		file->not_elf = reply->result == -ENOEXEC;
		give_up(file, LOSS_FILE_UNREADABLE);
	}
	close_at(&fd);
	file_unref(file);
}

static void start_copy(struct file *file, uint64_t cgroup, const struct process_key *process)
{
	struct opener_request request = { .task = OPENER_COPY_ELF,
					  .process = *process,
					  .handle = file->handle,
					  .identity = file->identity };

	snprintf(request.name, sizeof(request.name), "%s", file->name);
	file->copying = opener_submit(file->files->opener,
				      (struct job_place){ cgroup, file->identity.device }, &request,
				      -1, on_copied, file);
	if (!file->copying) {
		give_up(file, LOSS_FILE_TIMED_OUT);
		return;
	}
	file->references++;
	DL_APPEND(file->files->copying, file);
}

bool file_load(struct file *file, uint64_t cgroup, const struct process_key *process, uint64_t now)
{
	struct files *files = file->files;
	int busy = 0;

	if (file_image_id(file, now) != IMAGE_ON_REQUEST)
		return true;
	/* After the opener has died, the next process that is sampled brings a new handle. */
	if (file->copying || !opener_holds(files->opener, file->handle))
		return false;
	if (!opener_has_allowance(files->opener, cgroup, now)) {
		give_up(file, LOSS_FILE_OVER_BUDGET);
		return true;
	}
	for (const struct file *other = files->copying; other; other = other->next)
		busy += opener_job_is_due(other->copying, now);
	if (busy >= COPIES_AT_ONCE)
		return false;
	start_copy(file, cgroup, process);
	return !file->copying;
}
