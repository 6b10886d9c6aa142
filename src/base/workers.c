#include "base/workers.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/hash.h"

struct job {
	callback *run, *done;
	void *context;
	uint64_t since_ns; /* it was submitted, or else taken */
	struct job *prev, *next;
};

struct workers {
	struct mailbox *owner;
	pthread_mutex_t lock;
	pthread_cond_t submitted, finished;
	struct job *queue, *running;
	uint64_t taken_ns;
	bool stopping;
	ARRAY(pthread_t) threads;
};

/* The lock is held before and after. */
static void run_first(struct workers *workers)
{
	AUTO_FREE struct job *job = workers->queue;

	DL_DELETE(workers->queue, job);
	DL_APPEND(workers->running, job);
	workers->taken_ns = job->since_ns = now_ns();
	pthread_mutex_unlock(&workers->lock);
	job->run(job->context);
	if (job->done)
		mailbox_post(workers->owner, job->done, job->context);
	pthread_mutex_lock(&workers->lock);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the job is still in the list */
	DL_DELETE(workers->running, job);
	pthread_cond_broadcast(&workers->finished);
}

static void *work(void *context)
{
	struct workers *workers = context;

	pthread_mutex_lock(&workers->lock);
	while (workers->queue || !workers->stopping) {
		if (workers->queue)
			run_first(workers);
		else
			pthread_cond_wait(&workers->submitted, &workers->lock);
	}
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

int workers_new(const char *name, int count, struct mailbox *owner, struct workers **result,
		struct error *error)
{
	struct workers *workers = NEW(struct workers);

	*workers = (struct workers){ owner, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
				     PTHREAD_COND_INITIALIZER };
	for (int i = 0; i < count; i++) {
		pthread_t thread;
		int r = pthread_create(&thread, NULL, work, workers);

		if (r) {
			workers_free(workers);
			return fail(error, r, "cannot start a thread: %s; raise the limit on tasks",
				    strerror(r));
		}
		pthread_setname_np(thread, name);
		PUSH(workers->threads, thread);
	}
	*result = workers;
	return 0;
}

void workers_free(struct workers *workers)
{
	if (!workers)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->stopping = true;
	pthread_cond_broadcast(&workers->submitted);
	pthread_mutex_unlock(&workers->lock);
	FOR_EACH(thread, workers->threads)
		pthread_join(*thread, NULL);
	free(workers->threads.items);
	free(workers);
}

void workers_submit(struct workers *workers, callback *run, callback *done, void *context)
{
	struct job *job = NEW(struct job);

	*job = (struct job){ run, done, context, now_ns() };
	pthread_mutex_lock(&workers->lock);
	DL_APPEND(workers->queue, job);
	pthread_mutex_unlock(&workers->lock);
	pthread_cond_signal(&workers->submitted);
}

void workers_wait(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);
	while (workers->queue || workers->running)
		pthread_cond_wait(&workers->finished, &workers->lock);
	pthread_mutex_unlock(&workers->lock);
}

bool workers_wait_for(struct workers *workers, uint64_t ns)
{
	const struct timespec deadline = to_timespec(now_ns() + ns);
	int r = 0;

	pthread_mutex_lock(&workers->lock);
	while ((workers->queue || workers->running) && r == 0)
		r = pthread_cond_clockwait(&workers->finished, &workers->lock, CLOCK_MONOTONIC,
					   &deadline);
	pthread_mutex_unlock(&workers->lock);
	return r == 0;
}

uint64_t workers_stalled_ns(struct workers *workers)
{
	uint64_t now, since;

	pthread_mutex_lock(&workers->lock);
	since = now = now_ns();
	if (workers->queue)
		since = MAX(workers->queue->since_ns, workers->taken_ns);
	if (workers->running)
		since = MIN(since, workers->running->since_ns);
	pthread_mutex_unlock(&workers->lock);
	return now - since;
}
