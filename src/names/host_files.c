#include "names/host_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int host_root_open(struct host_root *root, const char *path, struct error *error)
{
	*root = (struct host_root){ streq(path, "/") ? "" : path,
				    open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) };
	if (root->fd < 0)
		return fail(error, errno,
			    "cannot open --host-root '%s': %m; give the directory at which the "
			    "host's / is mounted",
			    path);
	return 0;
}

static int open_below(const struct host_root *root, const char *path, int flags,
		      struct error *error)
{
	struct open_how how = { .flags = flags | O_RDONLY | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, root->fd, path, &how, sizeof(how));

	if (fd >= 0)
		return fd;
	if (errno == ENOENT || errno == ENOTDIR)
		return -ENOENT;
	return fail(error, errno, "cannot open %s%s: %m%s", root->path, path,
		    errno == EACCES ? "; give the daemon CAP_DAC_READ_SEARCH" : "");
}

int host_open_directory(const struct host_root *root, const char *path, DIR **directory,
			struct error *error)
{
	AUTO_CLOSE int fd = open_below(root, path, O_DIRECTORY, error);

	if (fd < 0)
		return fd;
	*directory = fdopendir(fd);
	if (!*directory)
		return fail(error, errno, "cannot list %s%s: %m", root->path, path);
	take_fd(&fd);
	return 0;
}

int host_read_json(const struct host_root *root, const char *path, size_t limit,
		   const struct json_visitor *visitor, struct error *error)
{
	AUTO_CLOSE int fd = open_below(root, path, O_NONBLOCK | O_NOCTTY, error);
	AUTO_FREE char *text = NULL;
	const char *start;
	struct stat status;
	ssize_t size;
	bool whole;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return fail(error, EINVAL, "%s%s is not a regular file", root->path, path);
	if ((size_t)status.st_size > limit)
		return fail(error, EFBIG, "%s%s is larger than %zu MiB", root->path, path,
			    limit >> 20);
	text = xcalloc(status.st_size + 1, 1);
	size = read(fd, text, status.st_size);
	if (size < 0)
		return fail(error, errno, "cannot read %s%s: %m", root->path, path);
	start = after_prefix(text, BYTE_ORDER_MARK) ?: text;
	whole = json_visit_texts(start, text + size - start, visitor);
	/* It has a container's environment. */
	explicit_bzero(text, size);
	return whole ? 0 : fail(error, EBADMSG, "%s%s is not valid JSON", root->path, path);
}
