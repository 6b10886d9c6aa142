/* The daemon's end of the unwinder: starts it, and queues messages so that it is never waited for.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "unwinder/protocol.h"

/* All zeros is one that is not running. */
struct unwinder {
	_Atomic pid_t pid;
	_Atomic uint64_t past_cpu_ns; /* of those that have ended */
	int socket, debug_socket;
	struct queued_message *queue;
	size_t queued_bytes;
};

int unwinder_start(struct unwinder *unwinder);
void unwinder_stop(struct unwinder *unwinder);
/* Takes over the contents of `message`, and `fd`, which may be -1. */
void unwinder_post(struct unwinder *unwinder, struct buffer *message, int fd);
/* Sends as much as the socket takes. */
void unwinder_flush(struct unwinder *unwinder);
