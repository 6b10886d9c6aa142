#include "unwinder/standby.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"

#define N_THREADS 8
/* A read is stuck once two looks have found it. */
#define LOOK_INTERVAL_NS (100 * MILLISECOND)

struct thread {
	jmp_buf replaced;
	_Atomic uint64_t reading_for; /* a cgroup plus one; 0 between reads */
};

static struct {
	serving_loop *serve;
	void *context;
	struct thread threads[N_THREADS];
	pthread_barrier_t started;
	/* Of the spare thread whose turn is next. At a mutex, the others would count as blocked. */
	sem_t watch;
	sem_t alarm; /* for a watcher that has nothing to watch */
	_Atomic bool is_watched;
	_Atomic uint64_t edges; /* beginnings and ends of reads, so it is odd during one */
} standby;

static _Thread_local struct thread *self = standby.threads;

/* The reader and the watcher race for the end of a read, and the winner serves on. */
static bool end_read(uint64_t edges)
{
	return edges % 2 && atomic_compare_exchange_strong(&standby.edges, &edges, edges + 1);
}

/* A read that begins as the watcher nods off either finds that, or is found. */
static void await_reads(uint64_t seen)
{
	standby.is_watched = false;
	if (standby.edges == seen)
		sem_wait(&standby.alarm);
}

static void await_turn(void)
{
	const struct timespec interval = to_timespec(LOOK_INTERVAL_NS);
	uint64_t seen;

	while (sem_wait(&standby.watch) < 0)
		;
	do {
		seen = standby.edges;
		if (seen % 2 == 0)
			await_reads(seen);
		seen = standby.edges;
		clock_nanosleep(CLOCK_MONOTONIC, 0, &interval, NULL);
	} while (!end_read(seen));
	sem_post(&standby.watch);
}

__attribute__((noreturn)) static void serve_in_turn(bool first)
{
	if (!setjmp(self->replaced) && first)
		standby.serve(standby.context, false);
	await_turn();
	standby.serve(standby.context, true);
	abort();
}

static void *stand_by(void *thread)
{
	self = thread;
	pthread_setname_np(pthread_self(), "cgprofd-standby");
	pthread_barrier_wait(&standby.started);
	serve_in_turn(false);
}

int standby_start(serving_loop *serve, void *context)
{
	pthread_t thread;
	int r = 0;

	standby.serve = serve;
	standby.context = context;
	sem_init(&standby.watch, 0, 1);
	sem_init(&standby.alarm, 0, 0);
	pthread_barrier_init(&standby.started, NULL, N_THREADS);
	for (int i = 1; i < N_THREADS && r == 0; i++)
		r = pthread_create(&thread, NULL, stand_by, &standby.threads[i]);
	if (r == 0)
		pthread_barrier_wait(&standby.started);
	return -r;
}

void standby_serve(void)
{
	serve_in_turn(true);
}

/* All reads are barred when only one thread is free, since that one must not get stuck too. */
bool standby_bars(uint64_t cgroup)
{
	int n_stuck = 0;

	for (int i = 0; i < N_THREADS; i++) {
		uint64_t reading_for = standby.threads[i].reading_for;

		if (reading_for == cgroup + 1)
			return true;
		n_stuck += reading_for != 0;
	}
	return n_stuck == N_THREADS - 1;
}

bool standby_read(uint64_t cgroup, int fd, uint64_t address, void *to, size_t size)
{
	uint64_t edges;
	bool whole;

	self->reading_for = cgroup + 1;
	edges = ++standby.edges;
	if (!atomic_exchange(&standby.is_watched, true))
		sem_post(&standby.alarm);
	whole = pread(fd, to, size, (off_t)address) == (ssize_t)size;
	self->reading_for = 0;
	if (!end_read(edges))
		longjmp(self->replaced, 1);
	return whole;
}
