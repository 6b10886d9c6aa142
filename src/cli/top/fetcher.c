#include "cli/top/fetcher.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#define INTERVAL_NS SECOND
/* A removed cgroup stays on the screen for this long. */
#define LINGER_NS (20 * SECOND)

struct fetcher {
	struct client client;
	int news_fd, watch_fd, trip_fd; /* the last two wake a thread each */
	pthread_mutex_t lock;
	struct fetched news;
	char *watched;
	struct watch watch;	       /* its path is `watched` */
	struct kept_findings findings; /* only the thread of details has them */
	struct trip trip;
	bool trip_due;
	unsigned watches, trips; /* so far; a reply counts only if there has been no other since */
};

int fetch_window(const struct client *client, uint64_t ns, struct snapshot **window,
		 struct error *error)
{
	struct client quiet = { .socket = client->socket, .quiet = true };

	return client_window(&quiet, ns, LINGER_NS, window, error);
}

static void fetch_functions(struct fetcher *fetcher)
{
	AUTO_FREE char *path = NULL, *text = NULL;
	struct watch watch;
	unsigned serial;

	pthread_mutex_lock(&fetcher->lock);
	watch = fetcher->watch;
	watch.path = path = fetcher->watched ? xstrdup(fetcher->watched) : NULL;
	serial = fetcher->watches;
	pthread_mutex_unlock(&fetcher->lock);
	if (!path)
		return;
	if (serial != fetcher->findings.serial)
		fetcher->findings =
			(struct kept_findings){ serial, .text = fetcher->findings.text };
	text = details_read(&fetcher->client, &watch, &fetcher->findings);
	pthread_mutex_lock(&fetcher->lock);
	if (serial == fetcher->watches) {
		free(fetcher->news.functions);
		fetcher->news.functions = TAKE(text);
	}
	pthread_mutex_unlock(&fetcher->lock);
	eventfd_write(fetcher->news_fd, 1);
}

static void *run_functions(void *context)
{
	struct fetcher *fetcher = context;
	eventfd_t ignored;

	while (eventfd_read(fetcher->watch_fd, &ignored) == 0 || errno == EINTR)
		fetch_functions(fetcher);
	return NULL;
}

static void fetch_trip(struct fetcher *fetcher)
{
	AUTO(arrival_free) struct arrival *arrival = NULL;
	struct trip trip;
	unsigned serial;
	bool due;

	pthread_mutex_lock(&fetcher->lock);
	trip = fetcher->trip;
	due = fetcher->trip_due;
	fetcher->trip_due = false;
	serial = fetcher->trips;
	pthread_mutex_unlock(&fetcher->lock);
	if (!due)
		return;
	arrival = trip_make(&fetcher->client, &trip);
	pthread_mutex_lock(&fetcher->lock);
	if (serial == fetcher->trips)
		fetcher->news.arrival = TAKE(arrival);
	pthread_mutex_unlock(&fetcher->lock);
	eventfd_write(fetcher->news_fd, 1);
}

static void *run_trips(void *context)
{
	struct fetcher *fetcher = context;
	eventfd_t ignored;

	while (eventfd_read(fetcher->trip_fd, &ignored) == 0 || errno == EINTR)
		fetch_trip(fetcher);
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
		if (!fetcher->watch.span.to_ns)
			eventfd_write(fetcher->watch_fd, 1);
		pthread_mutex_unlock(&fetcher->lock);
		eventfd_write(fetcher->news_fd, 1);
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
	const char *history = client->source.history;
	int r;

	*fetcher = (struct fetcher){ { xstrdup(client->socket),
				       { .history = history ? xstrdup(history) : NULL } },
				     eventfd(0, EFD_NONBLOCK),
				     eventfd(0, 0),
				     eventfd(0, 0),
				     PTHREAD_MUTEX_INITIALIZER };
	r = history ? 0 : start_thread(run_windows, fetcher);
	if (r == 0)
		r = start_thread(run_functions, fetcher);
	if (r == 0)
		r = start_thread(run_trips, fetcher);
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

void fetcher_watch(struct fetcher *fetcher, const struct watch *watch)
{
	pthread_mutex_lock(&fetcher->lock);
	free(fetcher->watched);
	fetcher->watch = *watch;
	fetcher->watch.path = fetcher->watched = watch->path ? xstrdup(watch->path) : NULL;
	fetcher->watches++;
	free(TAKE(fetcher->news.functions));
	pthread_mutex_unlock(&fetcher->lock);
	eventfd_write(fetcher->watch_fd, 1);
}

void fetcher_travel(struct fetcher *fetcher, const struct trip *trip)
{
	pthread_mutex_lock(&fetcher->lock);
	fetcher->trip = trip ? *trip : (struct trip){};
	fetcher->trip_due = trip != NULL;
	fetcher->trips++;
	arrival_free(TAKE(fetcher->news.arrival));
	pthread_mutex_unlock(&fetcher->lock);
	eventfd_write(fetcher->trip_fd, 1);
}
