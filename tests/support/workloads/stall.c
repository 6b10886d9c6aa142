/* stall SCENE VICTIM_DIR PARTNER_DIR MS AMOUNT FILE: for that long, a victim blocks again and again
 * on a partner, and never sleeps by choice. AMOUNT is the microseconds of a block, unless the scene
 * says otherwise. Prints what the victim has measured, in nanoseconds, from joining its cgroup. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"

#define PAGE 4096
#define KEPT_BYTES (64 << 20)
#define CHURNED_BYTES (1 << 20)

static struct {
	pthread_mutex_t mutex;
	atomic_bool is_ready;
	uint64_t blocks, blocked_ns, waited_ns, reply_ns;
} * shared;

static const char *victim_directory, *file;
static long amount;
static pid_t victim;
static int orders[2], full_pipe[2], listener, fd = -1;
static struct sockaddr_storage address;
static socklen_t address_size = sizeof(address);
static char page[PAGE], *buffer;

static long check(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void *map(size_t size, int sharing)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    sharing | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static void set(const char *directory, const char *name, long value)
{
	char path[PATH_MAX];
	int control;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	control = (int)check(open(path, O_WRONLY), path);
	check(dprintf(control, "%ld", value), path);
	close(control);
}

/* The number at this place in the file's first line. */
static uint64_t get(const char *directory, const char *name, int place)
{
	char path[PATH_MAX], text[128] = "", *rest = text;
	uint64_t value = 0;
	int source;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	source = (int)check(open(path, O_RDONLY), path);
	check(read(source, text, sizeof(text) - 1), path);
	close(source);
	while (place-- >= 0)
		value = strtoull(rest, &rest, 10);
	return value;
}

/* Lets the victim go on to its block, and keeps it there. */
static void linger(void)
{
	shared->is_ready = true;
	usleep(amount);
}

static void lock_file(int operation)
{
	if (fd < 0)
		fd = (int)check(open(file, O_RDONLY), file);
	check(flock(fd, operation), "flock");
}

static void hold_file(void)
{
	lock_file(LOCK_EX);
	linger();
	lock_file(LOCK_UN);
}

static void await_file(void)
{
	lock_file(LOCK_EX);
	lock_file(LOCK_UN);
}

static void make_mutex(void)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&shared->mutex, &attributes);
}

static void hold_mutex(void)
{
	pthread_mutex_lock(&shared->mutex);
	linger();
	pthread_mutex_unlock(&shared->mutex);
}

static void await_mutex(void)
{
	pthread_mutex_lock(&shared->mutex);
	pthread_mutex_unlock(&shared->mutex);
}

static void await_room(void)
{
	check(write(full_pipe[1], page, PAGE), "write");
}

static void fill_pipe(void)
{
	check(pipe(full_pipe), "pipe");
	for (long size = check(fcntl(full_pipe[1], F_SETPIPE_SZ, PAGE), "pipe"); size; size -= PAGE)
		await_room();
}

static void make_room(void)
{
	linger();
	check(read(full_pipe[0], page, PAGE), "read");
}

static void listen_at(const void *wanted, socklen_t size)
{
	listener = (int)check(socket(*(const sa_family_t *)wanted, SOCK_STREAM, 0), "socket");
	check(bind(listener, wanted, size), "bind");
	check(listen(listener, 1), "listen");
	check(getsockname(listener, (struct sockaddr *)&address, &address_size), "getsockname");
}

/* The kernel chooses the name. */
static void listen_on_unix(void)
{
	listen_at(&(sa_family_t){ AF_UNIX }, sizeof(sa_family_t));
}

static void listen_on_tcp(void)
{
	struct sockaddr_in local = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };

	listen_at(&local, sizeof(local));
}

/* On a unix socket, reading the request wakes a client that sleeps already. */
static void reply(void)
{
	shared->is_ready = true;
	if (fd < 0)
		fd = (int)check(accept(listener, NULL, NULL), "accept");
	usleep(amount / 2);
	check(read(fd, page, 1), "read");
	usleep(amount / 2);
	check(write(fd, page, 1), "write");
}

static void await_reply(void)
{
	uint64_t start;

	if (fd < 0) {
		fd = (int)check(socket(address.ss_family, SOCK_STREAM, 0), "socket");
		check(connect(fd, (struct sockaddr *)&address, address_size), "connect");
	}
	start = now_ns();
	check(write(fd, page, 1), "write");
	check(read(fd, page, 1), "read");
	shared->reply_ns += now_ns() - start;
}

static void resume(void)
{
	shared->is_ready = true;
	check(waitpid(victim, NULL, WUNTRACED), "waitpid");
	usleep(amount);
	kill(victim, SIGCONT);
}

static void stop(void)
{
	raise(SIGSTOP);
}

static int nap(void *unused)
{
	return usleep(amount);
}

/* As vfork() does. */
static void await_child(void)
{
	static char stack[16 * PAGE] __attribute__((aligned(16)));

	signal(SIGCHLD, SIG_IGN);
	check(clone(nap, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL), "clone");
}

/* AMOUNT is the bytes of a read. */
static void read_disk(void)
{
	if (fd < 0) {
		fd = (int)check(open(file, O_RDONLY | O_DIRECT), file);
		buffer = map(amount, MAP_PRIVATE);
	}
	check(pread(fd, buffer, amount, 0), file);
}

/* AMOUNT is the percentage by which the victim is over its memory.high. It must have no swap. */
static void exceed_memory(void)
{
	if (!buffer) {
		buffer = map(KEPT_BYTES, MAP_PRIVATE);
		set(victim_directory, "memory.high",
		    (long)get(victim_directory, "memory.current", 0) * 100 / (100 + amount));
	}
	munmap(map(CHURNED_BYTES, MAP_PRIVATE), CHURNED_BYTES);
}

static const struct scene {
	const char *name;
	void (*block)(void);
	/* The partner's parts, if it has any: for each block, and before the first. */
	void (*serve)(void), (*prepare)(void);
} scenes[] = {
	{ "flock", await_file, hold_file },
	{ "mutex", await_mutex, hold_mutex, make_mutex },
	{ "pipe", await_room, make_room, fill_pipe },
	{ "unix", await_reply, reply, listen_on_unix },
	{ "tcp", await_reply, reply, listen_on_tcp },
	{ "signal", stop, resume },
	{ "vfork", await_child },
	{ "read", read_disk },
	{ "memory.high", exceed_memory },
};

static uint64_t waited_ns(void)
{
	return get("/proc/self", "schedstat", 1);
}

static uint64_t off_cpu_ns(void)
{
	return now_ns() - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void suffer(const struct scene *scene, uint64_t length)
{
	uint64_t waited, off_cpu;

	set(victim_directory, "cgroup.procs", 0);
	waited = waited_ns();
	off_cpu = off_cpu_ns();
	for (uint64_t end = now_ns() + length; now_ns() < end; shared->blocks++) {
		if (scene->serve) {
			check(write(orders[1], "", 1), "write");
			while (!atomic_exchange(&shared->is_ready, false))
				sched_yield();
		}
		scene->block();
	}
	shared->waited_ns = waited_ns() - waited;
	shared->blocked_ns = off_cpu_ns() - off_cpu - shared->waited_ns;
}

int main(int argc, char **argv)
{
	const struct scene *scene = scenes;
	int status;

	while (argc == 7 && scene < scenes + LENGTH(scenes) && strcmp(scene->name, argv[1]) != 0)
		scene++;
	if (argc != 7 || scene == scenes + LENGTH(scenes))
		errx(2, "usage: stall SCENE VICTIM_DIR PARTNER_DIR MS AMOUNT FILE");
	victim_directory = argv[2];
	amount = strtol(argv[5], NULL, 10);
	file = argv[6];
	shared = map(sizeof(*shared), MAP_SHARED);
	set(argv[3], "cgroup.procs", 0);
	if (scene->prepare)
		scene->prepare();
	check(pipe(orders), "pipe");
	victim = (pid_t)check(fork(), "fork");
	if (!victim) {
		suffer(scene, strtol(argv[4], NULL, 10) * MILLISECOND);
		_exit(0);
	}
	close(orders[1]);
	while (read(orders[0], page, 1) == 1)
		scene->serve();
	if (waitpid(victim, &status, 0) < 0 || status)
		errx(1, "the victim failed");
	printf("{\"blocks\": %lu, \"blocked_ns\": %ld, \"wait_ns\": %lu, \"reply_ns\": %lu}\n",
	       shared->blocks, (long)shared->blocked_ns, shared->waited_ns, shared->reply_ns);
	return 0;
}
