#include "cli/top/fetcher.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/clock.h"

#define FIRST_INTERVAL_NS (300 * MILLISECOND)
#define INTERVAL_NS SECOND

struct fetcher {
	struct client client;
	int news_fd, wake_fd;
	pthread_mutex_t lock;
	struct fetched news;
	char *watched;
};

static void fetch_functions(struct fetcher *fetcher)
{
	AUTO(reply_release) struct reply reply = {};
	AUTO_BUFFER struct buffer route = {};
	struct error error;
	char *path, *text;

	pthread_mutex_lock(&fetcher->lock);
	path = fetcher->watched ? xstrdup(fetcher->watched) : NULL;
	pthread_mutex_unlock(&fetcher->lock);
	if (!path)
		return;
	buffer_puts(&route, "/debug/pprof/profile?last=1m&format=text");
	route_add(&route, "cgroup", path);
	text = xstrdup(client_get(&fetcher->client, buffer_text(&route), 0, &reply, &error) < 0
			       ? error.text
			       : buffer_text(&reply.body));
	pthread_mutex_lock(&fetcher->lock);
	free(fetcher->news.functions_of);
	free(fetcher->news.functions);
	fetcher->news.functions_of = path;
	fetcher->news.functions = text;
	pthread_mutex_unlock(&fetcher->lock);
}

static void fetch_snapshot(struct fetcher *fetcher)
{
	struct snapshot *snapshot = NULL;
	struct error error = {};

	client_snapshot(&fetcher->client, &snapshot, &error);
	pthread_mutex_lock(&fetcher->lock);
	snapshot_unref(fetcher->news.snapshot);
	fetcher->news.snapshot = snapshot;
	fetcher->news.error = error;
	pthread_mutex_unlock(&fetcher->lock);
}

static void *run(void *context)
{
	struct fetcher *fetcher = context;
	struct pollfd wake = { fetcher->wake_fd, POLLIN };
	uint64_t due = now_ns() + FIRST_INTERVAL_NS;

	for (;;) {
		struct timespec timeout = to_timespec(due - MIN(now_ns(), due));
		eventfd_t ignored;

		if (ppoll(&wake, 1, &timeout, NULL) > 0) {
			eventfd_read(fetcher->wake_fd, &ignored);
		} else {
			fetch_snapshot(fetcher);
			due = now_ns() + INTERVAL_NS;
		}
		fetch_functions(fetcher);
		eventfd_write(fetcher->news_fd, 1);
	}
	return NULL;
}

struct fetcher *fetcher_start(const struct client *client, struct error *error)
{
	struct fetcher *fetcher = NEW(struct fetcher);
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int r;

	*fetcher = (struct fetcher){ { xstrdup(client->socket) },
				     eventfd(0, EFD_NONBLOCK),
				     eventfd(0, EFD_NONBLOCK),
				     PTHREAD_MUTEX_INITIALIZER };
	/* Resizes must interrupt the thread that draws. */
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	r = pthread_create(&thread, &attributes, run, fetcher);
	pthread_attr_destroy(&attributes);
	if (r)
		error_set(error, "cannot start a thread: %s; raise the limit on tasks",
			  strerror(r));
	return r ? NULL : fetcher;
}

int fetcher_fd(const struct fetcher *fetcher)
{
	return fetcher->news_fd;
}

struct fetched fetcher_take(struct fetcher *fetcher)
{
	struct fetched news;
	eventfd_t ignored;

	eventfd_read(fetcher->news_fd, &ignored);
	pthread_mutex_lock(&fetcher->lock);
	news = fetcher->news;
	fetcher->news = (struct fetched){ .error = news.error };
	pthread_mutex_unlock(&fetcher->lock);
	return news;
}

void fetcher_watch(struct fetcher *fetcher, const char *path)
{
	pthread_mutex_lock(&fetcher->lock);
	free(fetcher->watched);
	fetcher->watched = path ? xstrdup(path) : NULL;
	pthread_mutex_unlock(&fetcher->lock);
	eventfd_write(fetcher->wake_fd, 1);
}
