/* Reading the history without a daemon. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "history/directory.h"
#include "history/export_file.h"
#include "history/past.h"

#define SQLITE_MAGIC "SQLite format 3"
#define MAX_FILE_NOTES 5

static int list_database(const char *path, block_list *blocks, struct error *error)
{
	AUTO(block_file_unref) struct block_file *file = block_file_new(path, false);
	AUTO(block_db_close) struct block_db *db = NULL;
	int r = block_db_open(path, &db, error);

	return r < 0 ? r : block_db_list(db, file, blocks, error);
}

static int refuse(const char *path, int cause, struct error *error)
{
	return fail(error, cause, "cannot read %s: %s; %s", path, strerror(cause),
		    cause == EACCES ? "run as root, or join the group cgprofd"
				    : "give --history the daemon's directory, or an exported file");
}

/* The daemon may remove a file at any time. */
static int list_directory(const char *path, block_list *blocks, struct buffer *notes,
			  struct error *error)
{
	AUTO(directory_list_release) directory_list entries = {};
	int r = directory_read(path, &entries), noted = 0;

	if (r < 0)
		return refuse(path, -r, error);
	FOR_EACH(entry, entries) {
		struct error cause;

		r = *entry->suffix ? 0 : list_database(entry->path, blocks, &cause);
		if (r == -EACCES)
			return refuse(entry->path, EACCES, error);
		if (r == -E2BIG)
			return fail(error, E2BIG, "cannot read %s: %s; read fewer files at once",
				    path, cause.text);
		if (r < 0 && r != -ENOENT && noted++ < MAX_FILE_NOTES)
			buffer_printf(notes, "cannot read all of %s: %s\n", entry->path,
				      cause.text);
	}
	if (blocks->count)
		return 0;
	if (notes->size)
		return fail(error, EBADMSG, "%.*s", (int)strcspn(notes->data, "\n"), notes->data);
	return fail(error, ENODATA,
		    "there is no history in %s; a daemon with --history writes one every 5 s",
		    path);
}

static bool is_database(int fd)
{
	char magic[sizeof(SQLITE_MAGIC)];

	return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       memcmp(magic, SQLITE_MAGIC, sizeof(magic)) == 0;
}

static int list_file(const char *path, int fd, block_list *blocks, struct buffer *notes,
		     struct error *error)
{
	AUTO(block_file_unref) struct block_file *file = block_file_new(path, true);
	struct error cause;
	int r;

	if (export_file_is(fd))
		r = export_file_list(fd, file, blocks, &cause);
	else if (is_database(fd))
		r = list_database(path, blocks, &cause);
	else
		return fail(
			error, EBADMSG,
			"%s is not a history; give a file that 'cgprofd export' wrote, unpacked "
			"if it came in an archive",
			path);
	if (r == -EBADMSG && blocks->count)
		buffer_printf(notes, "cannot read all of %s: %s\n", path, cause.text);
	else if (r < 0)
		return fail(error, -r, "cannot read %s: %s", path, cause.text);
	if (!blocks->count)
		return fail(error, ENODATA, "%s is empty; export a window in which the daemon ran",
			    path);
	return 0;
}

int past_open(const char *path, struct past **result, struct error *error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	AUTO(block_list_release) block_list blocks = {};
	AUTO_BUFFER struct buffer notes = {};
	struct stat status;
	int r;

	if (fd < 0 || fstat(fd, &status) < 0)
		return refuse(path, errno, error);
	if (S_ISDIR(status.st_mode))
		r = list_directory(path, &blocks, &notes, error);
	else if (S_ISREG(status.st_mode))
		r = list_file(path, fd, &blocks, &notes, error);
	else
		r = fail(error, ESPIPE, "%s is no file or directory; save it to a file first",
			 path);
	if (r < 0)
		return r;
	*result = past_new(&blocks, NULL, NULL);
	buffer_add(&(*result)->notes, notes.data, notes.size);
	return 0;
}
