#include "cli/top/fetcher.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/clock.h"

#define INTERVAL_NS SECOND
/* A removed cgroup stays on the screen for this long. */
#define LINGER_NS (20 * SECOND)

struct fetcher {
	struct client client;
	int news_fd, wake_fd; /* the second asks for the hottest functions */
	pthread_mutex_t lock;
	struct fetched news;
	char *watched;
};

int fetch_window(const struct client *client, uint64_t ns, struct snapshot **window,
		 struct error *error)
{
	struct client quiet = { .socket = client->socket, .quiet = true };

	return client_window(&quiet, ns, LINGER_NS, window, error);
}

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
	if (client_get(&fetcher->client, buffer_text(&route), 0, &reply, &error) < 0)
		text = xprintf("%s\n", error.text);
	else
		text = xprintf("%s%s", buffer_text(&reply.body), buffer_text(&reply.notes));
	pthread_mutex_lock(&fetcher->lock);
	free(fetcher->news.functions_of);
	free(fetcher->news.functions);
	fetcher->news.functions_of = path;
	fetcher->news.functions = text;
	pthread_mutex_unlock(&fetcher->lock);
	eventfd_write(fetcher->news_fd, 1);
}

static void *run_functions(void *context)
{
	struct fetcher *fetcher = context;
	eventfd_t ignored;

	while (eventfd_read(fetcher->wake_fd, &ignored) == 0 || errno == EINTR)
		fetch_functions(fetcher);
	return NULL;
}

static void *run_windows(void *context)
{
	struct fetcher *fetcher = context;
	const struct timespec pause = to_timespec(INTERVAL_NS);

	for (;;) {
		struct snapshot *window = NULL;
		struct error ignored;
		int r = fetch_window(&fetcher->client, INTERVAL_NS, &window, &ignored);

		pthread_mutex_lock(&fetcher->lock);
		snapshot_unref(fetcher->news.window);
		fetcher->news.window = window;
		fetcher->news.result = r;
		pthread_mutex_unlock(&fetcher->lock);
		eventfd_write(fetcher->news_fd, 1);
		eventfd_write(fetcher->wake_fd, 1);
		if (r < 0)
			nanosleep(&pause, NULL);
	}
	return NULL;
}

static int start_thread(void *(*run)(void *), struct fetcher *fetcher)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int r;

	/* Resizes must interrupt the thread that draws. */
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	r = pthread_create(&thread, &attributes, run, fetcher);
	pthread_attr_destroy(&attributes);
	return r;
}

struct fetcher *fetcher_start(const struct client *client, struct error *error)
{
	struct fetcher *fetcher = NEW(struct fetcher);
	int r;

	*fetcher = (struct fetcher){ { xstrdup(client->socket) },
				     eventfd(0, EFD_NONBLOCK),
				     eventfd(0, 0),
				     PTHREAD_MUTEX_INITIALIZER };
	r = start_thread(run_windows, fetcher);
	if (r == 0)
		r = start_thread(run_functions, fetcher);
	if (r == 0)
		return fetcher;
	error_set(error, "cannot start a thread: %s; raise the limit on tasks", strerror(r));
	return NULL;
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
	fetcher->news = (struct fetched){ .result = news.result };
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
