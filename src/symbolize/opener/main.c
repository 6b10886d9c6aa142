#include "symbolize/opener/main.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "symbolize/opener/tasks.h"

#define SPARE_THREADS 4
#define LARGEST_PACKET (OPENER_BATCH * sizeof(struct opener_request))
#define THREAD_STACK (256 << 10)

static atomic_int n_threads, n_idle;
/* A request may use what an earlier reply made on another thread. The daemon keeps the two in
 * order, and this says so in the terms of C's memory model. */
static atomic_uint replies;

/* Ends with the iterator, or when the daemon closes its end of the pipe. */
static void pump(int iterator, int pipe)
{
	char piece[16384];

	for (bool ended = false; !ended;) {
		ssize_t size = read(iterator, piece, sizeof(piece));

		/* A read stops with EAGAIN after each million tasks. */
		if (size < 0 && errno == EAGAIN)
			continue;
		ended = size == 0;
		if (ended) {
			size = SAMPLE_HEAD_SIZE;
			memset(piece, 0, size);
		}
		if (size < 0 || write(pipe, piece, size) != size)
			return;
	}
}

static void read_iterator(struct opener_reply *reply, int iterator)
{
	int ends[2] = { -1, -1 };

	reply->result = pipe2(ends, O_CLOEXEC) < 0 ? -errno : 0;
	packet_send(CHILD_SOCKET_FD, reply, sizeof(*reply), ends[0]);
	close_at(&ends[0]);
	pump(iterator, ends[1]);
	close_at(&ends[1]);
}

static int run_iterator(int iterator)
{
	while (read(iterator, &(char){ 0 }, 1) < 0)
		if (errno != EAGAIN)
			return -errno;
	return 0;
}

static void serve(const char *packet, size_t size, int fd)
{
	static opener_task *const tasks[] = {
		[OPENER_READ_MAPS] = read_maps,	    [OPENER_OPEN] = open_mapped,
		[OPENER_OPEN_MEMORY] = open_memory, [OPENER_COPY_ELF] = copy_elf,
		[OPENER_FIND_DEBUG] = find_debug,   [OPENER_READ_PERF_MAP] = read_perf_map
	};
	struct opener_reply answers[OPENER_BATCH], *reply = answers;
	const struct opener_request *request;
	AUTO_CLOSE int brought = -1;

	(void)atomic_load(&replies);
	for (size_t at = 0; at < size; at += opener_request_size(request)) {
		request = (const void *)(packet + at);
		*reply = (struct opener_reply){ request->id };
		if (request->task == OPENER_CLOSE) {
			close_at(&(int){ handle_fd(request->handle) });
		} else if (request->task == OPENER_READ_ITERATOR) {
			read_iterator(reply, fd);
		} else {
			if (request->task == OPENER_RUN_ITERATOR)
				reply->result = run_iterator(fd);
			else if (request->task != OPENER_PING)
				reply->result = tasks[request->task](request, reply, &brought);
			reply++;
		}
	}
	atomic_fetch_add(&replies, 1);
	if (reply != answers)
		packet_send(CHILD_SOCKET_FD, answers, (reply - answers) * sizeof(*reply), brought);
}

static void add_thread(void);

/* The thread that takes a task first makes sure that another one is listening. */
static void *listen_for_tasks(void *unused)
{
	AUTO_FREE char *packet = xrealloc(NULL, LARGEST_PACKET, 1);

	do {
		AUTO_CLOSE int fd = -1;
		ssize_t size;

		n_idle++;
		size = packet_receive(CHILD_SOCKET_FD, packet, LARGEST_PACKET, &fd);
		if (size < 0)
			_exit(EXIT_SUCCESS);
		if (--n_idle == 0)
			add_thread();
		serve(packet, size, fd);
	} while (n_idle < SPARE_THREADS);
	n_threads--;
	return NULL;
}

static void add_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	if (++n_threads > MAX_OPENER_THREADS ||
	    pthread_create(&thread, &attributes, listen_for_tasks, NULL))
		n_threads--;
	pthread_attr_destroy(&attributes);
}

/* Keeps only those that reach other users' files, as far as it has them. */
static int drop_capabilities(void)
{
	static const cap_value_t needed[] = { CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH,
					      CAP_CHECKPOINT_RESTORE };
	cap_t had = cap_get_proc(), kept = cap_init();
	int r;

	for (size_t i = 0; i < LENGTH(needed); i++) {
		cap_flag_value_t value = CAP_CLEAR;

		cap_get_flag(had, needed[i], CAP_PERMITTED, &value);
		cap_set_flag(kept, CAP_PERMITTED, 1, &needed[i], value);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &needed[i], value);
	}
	r = cap_set_proc(kept);
	cap_free(had);
	cap_free(kept);
	return r < 0 ? r : prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

int opener_main(void)
{
	int null = open("/dev/null", O_RDWR);

	/* Whoever reads the daemon's output must not have to wait for an abandoned opener. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_NAME, "cgprofd-open");
	mallopt(M_ARENA_MAX, 1);
	drop_loader_tables();
	if (drop_capabilities() < 0)
		return EXIT_FAILURE;
	for (;;) {
		n_threads++;
		listen_for_tasks(NULL);
	}
}
