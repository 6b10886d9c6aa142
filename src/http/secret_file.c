#include "http/secret_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int secret_file_read(const char *option, const char *path, size_t limit, struct buffer *text,
		     struct error *error)
{
	/* Opening a pipe would wait for its writer. */
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;
	int r;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(error, errno,
			    "%s: cannot open '%s': %m; give a file that the daemon may read",
			    option, path);
	if (!S_ISREG(status.st_mode))
		return fail(error, EINVAL,
			    "%s: %s is a directory, pipe or device; give a regular file", option,
			    path);
	if ((uint64_t)status.st_size > limit)
		return fail(error, EFBIG,
			    "%s: %s has more than %zu bytes; check that it is the right file",
			    option, path, limit);
	r = buffer_read(text, fd);
	if (r < 0)
		return fail(error, -r,
			    "%s: cannot read %s: %s; give a file that the daemon may read", option,
			    path, strerror(-r));
	buffer_text(text);
	return 0;
}
