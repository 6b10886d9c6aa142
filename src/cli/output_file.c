#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/text.h"

int output_file_refuse(const char *path, int cause, struct error *error)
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
		return output_file_refuse(path, errno, error);
	if (target && access(dirname(target), W_OK) < 0)
		return output_file_refuse(path, errno, error);
	return 0;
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

static const char *_Atomic unfinished;

static void on_signal(int number)
{
	const char *path = unfinished;

	if (path)
		unlink(path);
	raise(number);
}

static void remove_on_signals(const char *path)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESETHAND };

	unfinished = path;
	for (size_t i = 0; i < LENGTH(numbers); i++) {
		struct sigaction earlier;

		if (sigaction(numbers[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
	}
}

static FILE *open_beside(struct output_file *file)
{
	AUTO_FREE char *copy = xstrdup(file->target);
	AUTO_FREE char *beside = xprintf("%s/.cgprofd-XXXXXX", dirname(copy));
	int fd = mkostemp(beside, O_CLOEXEC);

	if (fd < 0)
		return NULL;
	file->beside = TAKE(beside);
	remove_on_signals(file->beside);
	inherit_access(fd, file->target);
	return fdopen(fd, "w");
}

int output_file_open(struct output_file *file, const char *path, struct error *error)
{
	int r = output_file_check(path, error);

	if (r < 0)
		return r;
	*file = (struct output_file){ path, target_of(path) };
	file->stream = file->target ? open_beside(file) : fopen(path, "ae");
	return file->stream ? 0 : output_file_refuse(path, errno, error);
}

int output_file_commit(struct output_file *file, struct error *error)
{
	if (fflush(file->stream) || (file->beside && fsync(fileno(file->stream)) < 0) ||
	    fclose(TAKE(file->stream)) || (file->beside && rename(file->beside, file->target) < 0))
		return output_file_refuse(file->path, errno, error);
	unfinished = NULL;
	free(TAKE(file->beside));
	return 0;
}

void output_file_release(struct output_file *file)
{
	if (file->stream)
		fclose(file->stream);
	if (file->beside)
		unlink(file->beside);
	unfinished = NULL;
	free(file->beside);
	free(file->target);
}

int output_file_save(const char *path, struct buffer *content, struct error *error)
{
	AUTO(output_file_release) struct output_file file = {};
	int r = output_file_open(&file, path, error);

	if (r != 0)
		return r;
	r = buffer_flush(content, file.stream);
	return r < 0 ? output_file_refuse(path, -r, error) : output_file_commit(&file, error);
}
