/* Runs the steps on its command line in order. Their true counts are known in advance.
 *
 * A tick is one getsid() call and one store to TICK_ADDRESS, so that both a tracepoint and a
 * breakpoint count it. DIR is a cgroup's directory. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"

#define TICK_ADDRESS 0x6a0b000000

static volatile int *tick_cell;

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static void tick(long count)
{
	for (long i = 0; i < count; i++)
		*tick_cell = getsid(0);
}

static void move(const char *directory, const char *file, pid_t pid)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", directory, file);
	fd = open(path, O_WRONLY);
	if (fd < 0 || dprintf(fd, "%d", pid) < 0)
		err(1, "%s", path);
	close(fd);
}

static void join(const char *directory)
{
	move(directory, "cgroup.procs", 0);
}

static void pin(long cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		err(1, "CPU %ld", cpu);
}

static void spin(uint64_t ns)
{
	for (uint64_t end = now_ns() + ns; now_ns() < end;)
		;
}

static void wait_for_children(void)
{
	for (int status; wait(&status) > 0;)
		if (status)
			errx(1, "a child failed");
}

/* join DIR */
static void step_join(char **words)
{
	join(words[0]);
}

/* pin CPU */
static void step_pin(char **words)
{
	pin(number(words[0]));
}

/* tick COUNT */
static void step_tick(char **words)
{
	tick(number(words[0]));
}

/* spin MS */
static void step_spin(char **words)
{
	spin(number(words[0]) * MILLISECOND);
}

/* naps COUNT SLEEP_US SPIN_US */
static void step_naps(char **words)
{
	for (long i = number(words[0]); i > 0; i--) {
		usleep(number(words[1]));
		spin(number(words[2]) * MICROSECOND);
	}
}

/* hold: says "held", and goes on when its input ends. */
static void step_hold(char **words)
{
	dprintf(STDOUT_FILENO, "held\n");
	while (getchar() != EOF)
		;
}

/* stop: goes on at SIGCONT. */
static void step_stop(char **words)
{
	raise(SIGSTOP);
}

static void map_tick_cell(uintptr_t address)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a breakpoint names the address */
	tick_cell = mmap((void *)address, sizeof(int), PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0);
	if (tick_cell == MAP_FAILED)
		err(1, "mmap");
}

/* cell ADDRESS: later ticks store there instead of to TICK_ADDRESS. */
static void step_cell(char **words)
{
	map_tick_cell(number(words[0]));
}

/* exec PROGRAM ARGUMENT... */
static void step_exec(char **words)
{
	execvp(words[0], words);
	err(1, "%s", words[0]);
}

static const char *numbered(const char *parent, long n)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%ld", parent, n);
	return path;
}

/* tour DIR COUNT ROUNDS: visits DIR/0 to DIR/COUNT-1 in turn, and in DIR/N ticks N % 7 + 1 times.
 */
static void step_tour(char **words)
{
	for (long visit = 0, count = number(words[1]); visit < count * number(words[2]); visit++) {
		join(numbered(words[0], visit % count));
		tick(visit % count % 7 + 1);
	}
}

/* churn DIR COUNT NAMES: makes, visits as tour does, and removes COUNT cgroups, one at a time. */
static void step_churn(char **words)
{
	for (long visit = 0; visit < number(words[1]); visit++) {
		long n = visit % number(words[2]);
		const char *path = numbered(words[0], n);

		if (mkdir(path, 0755) < 0)
			err(1, "%s", path);
		join(path);
		tick(n % 7 + 1);
		join(words[0]);
		if (rmdir(path) < 0)
			err(1, "%s", path);
	}
}

static void hand_on(int from, int to, long ticks)
{
	char token;

	if (read(from, &token, 1) != 1)
		err(1, "relay");
	tick(ticks);
	if (write(to, &token, 1) != 1)
		err(1, "relay");
}

/* relay DIR_A DIR_B ROUNDS TICKS: two processes take turns, one with TICKS ticks a turn and one
 * with twice as many. Prints the nanoseconds for each turn in the fastest batch of 100 rounds. */
static void step_relay(char **words)
{
	long rounds = number(words[2]), ticks = number(words[3]);
	uint64_t fastest = UINT64_MAX, start = 0;
	int to_a[2], to_b[2];

	if (pipe(to_a) < 0 || pipe(to_b) < 0 || write(to_a[1], "", 1) != 1)
		err(1, "relay");
	if (fork() == 0) {
		join(words[1]);
		while (rounds--)
			hand_on(to_b[0], to_a[1], 2 * ticks);
		_exit(0);
	}
	join(words[0]);
	for (long round = 0; round < rounds; round++) {
		if (round % 100 == 0) {
			uint64_t now = now_ns();

			fastest = MIN(fastest, now - start);
			start = now;
		}
		hand_on(to_a[0], to_b[1], ticks);
	}
	wait_for_children();
	dprintf(STDOUT_FILENO, "%.1f\n", (double)fastest / 200);
}

static void *tick_in_thread(void *argument)
{
	char **words = argument;

	move(words[0], "cgroup.threads", 0);
	tick(number(words[1]));
	return NULL;
}

/* thread DIR COUNT: ticks in a thread that is alone in a threaded cgroup. */
static void step_thread(char **words)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, tick_in_thread, words) || pthread_join(thread, NULL))
		errx(1, "no thread");
}

static void *sleep_for_ever(void *unused)
{
	pause();
	return NULL;
}

/* companion: starts a second thread, which only sleeps. */
static void step_companion(char **words)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, sleep_for_ever, NULL))
		errx(1, "no thread");
}

/* shove DIR_A DIR_B MOVES: moves a child, which never leaves CPU 1, back and forth from CPU 0. The
 * child ticks 3 times after each move to A and 5 times after each move to B. */
static void step_shove(char **words)
{
	atomic_long *orders = mmap(NULL, sizeof(*orders), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	long moves = number(words[2]);
	pid_t child = fork();

	pin(child == 0);
	for (long i = 0; i < moves; i++) {
		if (child) {
			move(words[i % 2], "cgroup.procs", child);
			*orders = i % 2 ? 5 : 3;
		}
		while ((*orders != 0) == (child != 0))
			;
		if (!child) {
			tick(*orders);
			*orders = 0;
		}
	}
	if (!child)
		_exit(0);
	wait_for_children();
}

/* forks COUNT */
static void step_forks(char **words)
{
	for (long i = number(words[0]); i > 0; i--) {
		if (fork() == 0)
			_exit(0);
		wait_for_children();
	}
}

/* crashes COUNT: children end by SIGABRT one after another, and leave no core. */
static void step_crashes(char **words)
{
	prctl(PR_SET_DUMPABLE, 0);
	for (long i = number(words[0]); i > 0; i--) {
		if (fork() == 0)
			abort();
		if (wait(NULL) < 0)
			err(1, "wait");
	}
}

static const struct step {
	const char *name;
	int n_words;
	void (*run)(char **words);
} steps[] = {
	{ "join", 1, step_join },	{ "pin", 1, step_pin },
	{ "tick", 1, step_tick },	{ "spin", 1, step_spin },
	{ "naps", 3, step_naps },	{ "hold", 0, step_hold },
	{ "exec", 1, step_exec },	{ "tour", 3, step_tour },
	{ "churn", 3, step_churn },	{ "relay", 4, step_relay },
	{ "thread", 2, step_thread },	{ "shove", 3, step_shove },
	{ "forks", 1, step_forks },	{ "companion", 0, step_companion },
	{ "stop", 0, step_stop },	{ "cell", 1, step_cell },
	{ "crashes", 1, step_crashes },
};

int main(int argc, char **argv)
{
	map_tick_cell(TICK_ADDRESS);
	for (int at = 1; at < argc;) {
		const struct step *step = steps;

		while (step < steps + LENGTH(steps) && strcmp(step->name, argv[at]) != 0)
			step++;
		if (step == steps + LENGTH(steps) || at + step->n_words >= argc)
			errx(2, "cannot run step '%s'", argv[at]);
		step->run(argv + at + 1);
		at += 1 + step->n_words;
	}
	return 0;
}
