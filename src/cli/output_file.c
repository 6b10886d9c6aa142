#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/text.h"

static int refuse(const char *path, int cause, struct error *error)
{
	return fail(error, cause, "cannot write %s: %s; give another -o", path, strerror(cause));
}

/* The file to replace, which is where a link leads; or NULL for one that is written directly.
 * /dev/stdout and its like may lead to a regular file, but one that somebody has open. */
static char *target_of(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return xstrdup(path);
	if (!S_ISREG(status.st_mode) || after_prefix(path, "/dev/std") ||
	    after_prefix(path, "/dev/fd/") || after_prefix(path, "/proc/"))
		return NULL;
	return realpath(path, NULL);
}

int output_file_check(const char *path, struct error *error)
{
	AUTO_FREE char *target = target_of(path);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	/* A pipe may get its reader later. */
	if (fd < 0 && errno != ENXIO && errno != ENOENT)
		return refuse(path, errno, error);
	if (target && access(dirname(target), W_OK) < 0)
		return refuse(path, errno, error);
	return 0;
}

/* Takes the file. */
static int write_all(FILE *file, struct buffer *content, bool durable)
{
	int r = file ? buffer_flush(content, file) : -errno;

	if (r == 0 && durable && fsync(fileno(file)) < 0)
		r = -errno;
	if (file && fclose(file) && r == 0)
		r = -errno;
	return r;
}

/* Only root can keep another user's ownership, and some file systems have no modes. */
static void inherit_access(int fd, const char *target)
{
	mode_t mask = umask(0);
	struct stat earlier = { .st_mode = DEFFILEMODE & ~mask };

	umask(mask);
	if (stat(target, &earlier) == 0 && fchown(fd, earlier.st_uid, earlier.st_gid) < 0)
		earlier.st_mode &= ~mask;
	fchmod(fd, earlier.st_mode & ACCESSPERMS);
}

static int replace(const char *target, struct buffer *content)
{
	AUTO_FREE char *copy = xstrdup(target);
	AUTO_FREE char *beside = xprintf("%s/.cgprofd-XXXXXX", dirname(copy));
	int fd = mkostemp(beside, O_CLOEXEC), r;

	if (fd < 0)
		return -errno;
	inherit_access(fd, target);
	r = write_all(fdopen(fd, "w"), content, true);
	if (r == 0 && rename(beside, target) < 0)
		r = -errno;
	if (r < 0)
		unlink(beside);
	return r;
}

int output_file_save(const char *path, struct buffer *content, struct error *error)
{
	AUTO_FREE char *target = target_of(path);
	int r = target ? replace(target, content) : write_all(fopen(path, "ae"), content, false);

	return r < 0 ? refuse(path, -r, error) : 0;
}
