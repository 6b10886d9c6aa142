#include "base/packet.h"

#include <errno.h>
#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int packet_send(int socket, const void *data, size_t size, int fd)
{
	union control control = { { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr packet = { .msg_iov = &(struct iovec){ (void *)data, size },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd < 0 ? 0 : sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket, &packet, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t packet_receive(int socket, void *data, size_t room, int *fd)
{
	union control control = {};
	struct msghdr packet = { .msg_iov = &(struct iovec){ data, room },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd ? sizeof(control) : 0 };
	ssize_t size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);

	if (fd)
		*fd = -1;
	if (size <= 0)
		return size < 0 ? -errno : -EPIPE;
	if (fd && control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return size;
}
