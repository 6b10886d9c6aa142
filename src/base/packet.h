/* Messages on a SOCK_SEQPACKET socket, each of which may carry a descriptor. */
#pragma once

#include "base/buffer.h"

#define MAX_PACKET (192 << 10)
/* Where a child process finds its socket to the daemon. */
#define CHILD_SOCKET_FD 3

/* `fd` may be -1. Returns 0 or a negative errno. */
int packet_send(int socket, const void *data, size_t size, int fd);
/* Leaves the descriptor that came along, or -1, in *fd, if that is not NULL. Returns the packet's
 * size or a negative errno; -EPIPE is the end. */
ssize_t packet_receive(int socket, void *data, size_t room, int *fd);
