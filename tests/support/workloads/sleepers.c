/* sleepers IDLE BLOCKED [FILE]: starts that many threads of each kind, says "held", and ends when
 * its input does. The idle ones sleep in four usual ways, and the blocked ones write to a full
 * pipe. With a FILE, their stacks are private mappings of it. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

#define STACK_SIZE (128 << 10)

static int full_pipe[2], listener, poller, stack_file = -1;

static void *await_work(void *unused)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t work = PTHREAD_COND_INITIALIZER;

	for (pthread_mutex_lock(&mutex); pthread_cond_wait(&work, &mutex) == 0;)
		;
	errx(1, "pthread_cond_wait");
}

static void *await_timer(void *unused)
{
	sleep(1000000);
	errx(1, "sleep");
}

static void *await_event(void *unused)
{
	epoll_wait(poller, &(struct epoll_event){}, 1, -1);
	err(1, "epoll_wait");
}

static void *await_client(void *unused)
{
	err(1, "accept gave %d", accept(listener, NULL, NULL));
}

static void *await_room(void *unused)
{
	static const char page[4096];

	while (write(full_pipe[1], page, sizeof(page)) > 0)
		;
	err(1, "write");
}

static void start(void *(*sleeper)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (stack_file >= 0)
		pthread_attr_setstack(
			&attributes,
			mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, stack_file, 0),
			STACK_SIZE);
	/* A guard would be a mapping of its own, and a process may have only 65,530. */
	pthread_attr_setguardsize(&attributes, 0);
	if (pthread_create(&thread, &attributes, sleeper, NULL))
		errx(1, "no thread");
}

int main(int argc, char **argv)
{
	static void *(*const idlers[])(void *) = { await_work, await_timer, await_event,
						   await_client };
	const struct sockaddr any_name = { AF_UNIX };

	if (argc != 3 && argc != 4)
		errx(2, "usage: sleepers IDLE BLOCKED [FILE]");
	if (argc == 4 && (stack_file = open(argv[3], O_RDONLY)) < 0)
		err(1, "%s", argv[3]);
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	poller = epoll_create1(0);
	if (listener < 0 || poller < 0 || pipe(full_pipe) < 0 ||
	    bind(listener, &any_name, sizeof(any_name.sa_family)) < 0 || listen(listener, 1) < 0)
		err(1, "sleepers");
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
		start(idlers[i % LENGTH(idlers)]);
	for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
		start(await_room);
	dprintf(STDOUT_FILENO, "held\n");
	while (getchar() != EOF)
		;
	return 0;
}
