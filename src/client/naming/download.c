#include "client/naming/download.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/human.h"
#include "client/naming/debug_dir.h"
#include "client/naming/download_log.h"
#include "client/progress.h"

#define MEGABYTE 1e6
#define STATUS_UNAUTHORIZED 401
#define STATUS_FORBIDDEN 403
#define STATUS_TOO_MANY_REQUESTS 429
#define STATUS_SERVER_ERROR 500
#define GENERAL_REMEDY \
	"check DEBUGINFOD_URLS and debuginfod's cache, or set DEBUGINFOD_VERBOSE=1 for details"

/* The best first. */
static const struct kind {
	const char *name; /* in the cache */
	int (*find)(debuginfod_client *client, const unsigned char *build_id, int size,
		    char **path);
} kinds[] = { { "debuginfo", debuginfod_find_debuginfo },
	      { "executable", debuginfod_find_executable } };

struct download {
	debuginfod_client *client;
	uint64_t left_ns;
	uint64_t most_seconds; /* for one file, as the user's DEBUGINFOD_MAXTIME says; or 0 */
	const struct wanted_file *file;
	size_t number, count, late;
	struct problems unreached, *unusable;
};

bool download_has_servers(void)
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
	progress_say("downloading symbols %zu of %zu%s: %s", download->number, download->count,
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

/* Returns a descriptor or a negative errno, and the library's log of the request in `said`. */
static int fetch(struct download *download, const struct kind *kind, char **path,
		 struct buffer *said)
{
	uint64_t began = now_ns();
	AUTO_CLOSE int log = -1;
	int fd;

	if (!download->left_ns)
		return -ETIME;
	log = memfd_create("debuginfod", MFD_CLOEXEC);
	if (log < 0)
		return -EMFILE;
	debuginfod_set_verbose_fd(download->client, log);
	limit_time(download);
	on_progress(download->client, 0, 0);
	fd = kind->find(download->client, (const unsigned char *)download->file->build_id, 0, path);
	download->left_ns -= MIN(now_ns() - began, download->left_ns);
	lseek(log, 0, SEEK_SET);
	buffer_read(said, log);
	if (getenv(DEBUGINFOD_VERBOSE_ENV_VAR))
		log_lines(buffer_text(said));
	return fd;
}

static const char *remedy_for(long status)
{
	if (status == STATUS_UNAUTHORIZED || status == STATUS_FORBIDDEN)
		return "put the header with your credentials into the file that "
		       "DEBUGINFOD_HEADERS_FILE names";
	if (status == STATUS_TOO_MANY_REQUESTS || status >= STATUS_SERVER_ERROR)
		return "ask again later";
	return GENERAL_REMEDY;
}

/* The cache marks a miss with an empty file, which may stay only if every server has denied having
 * the real one. */
static void examine_miss(const struct download *download, const struct kind *kind, char *said,
			 struct error *failure)
{
	struct download_log log = download_log_parse(said);
	AUTO_FREE char *mark =
		log.cache ? xprintf("%s/%s/%s", log.cache, download->file->build_id, kind->name)
			  : NULL;
	struct stat status;
	bool marked = mark && stat(mark, &status) == 0;

	if (log.failure && marked && !status.st_size)
		unlink(mark);
	if (log.failure)
		error_set(failure, "%s; %s", log.failure, remedy_for(log.status));
	else if (!marked)
		error_set(failure,
			  "debuginfod's cache cannot be made; set DEBUGINFOD_CACHE_PATH to a "
			  "directory that you can write");
}

/* Returns false if the servers were not reached, so that it is no use to ask them for more of this
 * file. */
static bool try_kind(struct download *download, struct wanted_file *file, const struct kind *kind,
		     struct error *failure)
{
	AUTO_BUFFER struct buffer said = {};
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd = fetch(download, kind, &path, &said);
	struct error error;

	if (fd == -ENOENT) {
		examine_miss(download, kind, buffer_text(&said), failure);
		return true;
	}
	if (fd < 0 && !download->left_ns)
		download->late++;
	else if (fd < 0)
		error_set(failure, "%s; " GENERAL_REMEDY, strerror(-fd));
	if (fd < 0)
		return false;
	/* Such as a proxy's page for logging in, which the cache would keep. */
	if (!is_elf_file(fd)) {
		unlink(path);
		error_set(failure, "the answer is no ELF file; " GENERAL_REMEDY);
		return true;
	}
	progress_say("reading symbols %zu of %zu: %s", download->number, download->count,
		     file->name);
	if (wanted_file_read(file, fd, &error) < 0)
		problems_add(download->unusable, "cannot use %s, downloaded for %s: %s", path,
			     file->name, error.text);
	return true;
}

static void try_file(struct download *download, struct wanted_file *file)
{
	struct error failure = {};

	download->file = file;
	download->number++;
	for (size_t i = 0; i < LENGTH(kinds) && !file->has_names; i++)
		if (!try_kind(download, file, &kinds[i], &failure))
			break;
	if (*failure.text && !file->has_names)
		problems_add(&download->unreached, "cannot download the symbols of %s: %s",
			     file->name, failure.text);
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
	FOR_EACH(file, wanted->files)
		if (!file->has_names)
			try_file(&download, file);
	debuginfod_end(download.client);
	problems_add_note(&download.unreached, notes);
	if (download.late)
		buffer_printf(notes,
			      "gave up on debuginfod after %s, with %zu of %zu files to go; ask "
			      "again to go on, or raise --download-time\n",
			      human_duration(limit_ns).text, download.late, download.count);
}
