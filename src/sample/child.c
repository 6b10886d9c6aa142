#include "sample/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/hash.h"
#include "unwinder/unwinder.h"

struct queued_message {
	struct buffer message;
	int fd;
	struct queued_message *prev, *next;
};

/* Returns the unwinder's end, above the places that it is going to take. */
static int make_channel(int *own)
{
	int ends[2], moved;

	*own = -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	*own = ends[0];
	fcntl(*own, F_SETFL, O_NONBLOCK);
	moved = fcntl(ends[1], F_DUPFD_CLOEXEC, UNWINDER_DEBUG_FD + 1);
	close(ends[1]);
	return moved;
}

/* A fresh image, not a fork: the unwinder is to have none of the daemon's memory or descriptors. */
int unwinder_start(struct unwinder *unwinder)
{
	AUTO_CLOSE int requests = make_channel(&unwinder->socket),
		       debug = make_channel(&unwinder->debug_socket);
	char *arguments[] = { "cgprofd", UNWINDER_COMMAND, NULL }, *environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int r;

	posix_spawn_file_actions_init(&actions);
	r = requests < 0 || debug < 0 ? EMFILE :
	    posix_spawn_file_actions_adddup2(&actions, requests, UNWINDER_REQUEST_FD) ?:
	    posix_spawn_file_actions_adddup2(&actions, debug, UNWINDER_DEBUG_FD) ?:
	    posix_spawn_file_actions_addclosefrom_np(&actions, UNWINDER_DEBUG_FD + 1) ?:
	    posix_spawn(&pid, "/proc/self/exe", &actions, NULL, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	if (r) {
		close_at(&unwinder->socket);
		close_at(&unwinder->debug_socket);
		return -r;
	}
	unwinder->pid = pid;
	return 0;
}

static void drop_first(struct unwinder *unwinder)
{
	struct queued_message *first = unwinder->queue;

	DL_DELETE(unwinder->queue, first);
	unwinder->queued_bytes -= first->message.size;
	explicit_bzero(first->message.data, first->message.size);
	buffer_release(&first->message);
	close_at(&first->fd);
	free(first);
}

void unwinder_stop(struct unwinder *unwinder)
{
	pid_t pid = atomic_exchange(&unwinder->pid, 0);
	struct rusage usage;

	if (!pid)
		return;
	kill(pid, SIGKILL);
	if (wait4(pid, NULL, 0, &usage) == pid)
		unwinder->past_cpu_ns +=
			(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
			(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
	close_at(&unwinder->socket);
	close_at(&unwinder->debug_socket);
	while (unwinder->queue)
		drop_first(unwinder);
}

void unwinder_post(struct unwinder *unwinder, struct buffer *message, int fd)
{
	struct queued_message *queued = NEW(struct queued_message);

	*queued = (struct queued_message){ *message, fd };
	*message = (struct buffer){};
	DL_APPEND(unwinder->queue, queued);
	unwinder->queued_bytes += queued->message.size;
	if (!unwinder->pid)
		drop_first(unwinder);
}

void unwinder_flush(struct unwinder *unwinder)
{
	while (unwinder->queue) {
		int r = message_send(unwinder->socket, &unwinder->queue->message,
				     unwinder->queue->fd);

		if (r == -EAGAIN)
			return;
		/* Replies are matched by their order, so none may be skipped: start afresh. */
		if (r < 0)
			kill(unwinder->pid, SIGKILL);
		drop_first(unwinder);
	}
}
