#include "cli/naming/download.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <inttypes.h>

#include "cli/terminal.h"
#include "output/human.h"

#define MEGABYTE 1e6

typedef int finder(debuginfod_client *client, const unsigned char *build_id, int size, char **path);

struct download {
	debuginfod_client *client;
	uint64_t left_ns;
	uint64_t most_seconds; /* for one file, as the user's DEBUGINFOD_MAXTIME says; or 0 */
	const struct wanted_file *file;
	size_t number, count, late;
	struct problems unreached, *unusable;
};

bool download_is_on(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "";

	return urls[strspn(urls, " ")];
}

static int on_progress(debuginfod_client *client, long done, long size)
{
	const struct download *download = debuginfod_get_user_data(client);
	char amount[64] = "";

	if (done > 0 && size >= done && debuginfod_get_url(client))
		snprintf(amount, sizeof(amount), ", %.1f of %.1f MB", (double)done / MEGABYTE,
			 (double)size / MEGABYTE);
	terminal_status("downloading symbols %zu of %zu%s: %s", download->number, download->count,
			amount, download->file->name);
	return 0;
}

/* The callback could end a download too, but before elfutils 0.189 the cache then records that no
 * server has the file. */
static void limit_time(const struct download *download)
{
	uint64_t seconds = howmany(download->left_ns, SECOND);
	AUTO_FREE char *text = xprintf("%" PRIu64, MIN(seconds, download->most_seconds ?: seconds));

	setenv(DEBUGINFOD_MAXTIME_ENV_VAR, text, true);
}

/* Returns a descriptor or a negative errno. */
static int fetch(struct download *download, finder *find, char **path)
{
	uint64_t began = now_ns();
	int fd;

	if (!download->left_ns)
		return -ETIME;
	limit_time(download);
	on_progress(download->client, 0, 0);
	fd = find(download->client, (const unsigned char *)download->file->build_id, 0, path);
	download->left_ns -= MIN(now_ns() - began, download->left_ns);
	return fd;
}

/* Returns false if the servers failed, so that it is no use to ask them for more of this file. */
static bool try_kind(struct download *download, struct wanted_file *file, finder *find)
{
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd = fetch(download, find, &path);
	struct error error;

	if (fd == -ENOENT)
		return true;
	if (fd < 0 && !download->left_ns)
		download->late++;
	else if (fd < 0)
		problems_add(&download->unreached,
			     "cannot download the symbols of %s: %s; check DEBUGINFOD_URLS and "
			     "debuginfod's cache, or set DEBUGINFOD_VERBOSE=1 for details",
			     file->name, strerror(-fd));
	if (fd < 0)
		return false;
	terminal_status("reading symbols %zu of %zu: %s", download->number, download->count,
			file->name);
	if (wanted_file_read(file, fd, READ_LIMIT_NS, &error) < 0)
		problems_add(download->unusable, "cannot use %s, downloaded for %s: %s", path,
			     file->name, error.text);
	return true;
}

void download_names(struct wanted *wanted, uint64_t limit_ns, struct problems *problems,
		    struct buffer *notes)
{
	struct download download = { debuginfod_begin(), limit_ns, .unusable = problems };

	if (!download.client) {
		problems_add(problems, "cannot set up downloads: %m");
		return;
	}
	download.most_seconds = strtoull(getenv(DEBUGINFOD_MAXTIME_ENV_VAR) ?: "", NULL, 10);
	/* Each retry would have the whole time again. */
	setenv(DEBUGINFOD_RETRY_LIMIT_ENV_VAR, "0", false);
	debuginfod_set_user_data(download.client, &download);
	debuginfod_set_progressfn(download.client, on_progress);
	FOR_EACH(file, wanted->files)
		download.count += !file->has_names;
	FOR_EACH(file, wanted->files) {
		if (file->has_names)
			continue;
		download.file = file;
		download.number++;
		if (try_kind(&download, file, debuginfod_find_debuginfo) && !file->has_names)
			try_kind(&download, file, debuginfod_find_executable);
	}
	debuginfod_end(download.client);
	problems_add_note(&download.unreached, notes);
	if (download.late)
		buffer_printf(notes,
			      "gave up on debuginfod after %s, with %zu of %zu files to go; ask "
			      "again to go on, or raise --download-time\n",
			      human_duration(limit_ns).text, download.late, download.count);
}
