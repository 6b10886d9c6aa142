#include "unwinder/protocol.h"

#include <errno.h>
#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int message_send(int socket, const struct buffer *message, int fd)
{
	union control control = { { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr packet = { .msg_iov = &(struct iovec){ message->data, message->size },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd < 0 ? 0 : sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket, &packet, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int message_receive(int socket, struct buffer *message, int *fd)
{
	union control control = {};
	struct iovec data = { .iov_len = MAX_MESSAGE };
	struct msghdr packet = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd ? sizeof(control) : 0 };
	ssize_t size;

	message->size = 0;
	data.iov_base = buffer_reserve(message, MAX_MESSAGE);
	size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
	if (fd)
		*fd = -1;
	if (size < (ssize_t)sizeof(struct message))
		return size < 0 ? -errno : -EPIPE;
	if (fd && control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	message->size = size;
	return 0;
}
