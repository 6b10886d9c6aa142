#include "base/mailbox.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/memory.h"

struct call {
	callback *call;
	void *context;
};

typedef ARRAY(struct call) call_list;

struct mailbox {
	pthread_mutex_t lock;
	call_list calls;
	int fd;
};

struct mailbox *mailbox_new(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return NULL;
	return xmemdup(&(struct mailbox){ PTHREAD_MUTEX_INITIALIZER, .fd = fd },
		       sizeof(struct mailbox));
}

void mailbox_free(struct mailbox *mailbox)
{
	if (mailbox)
		close(mailbox->fd);
	free(mailbox);
}

void mailbox_post(struct mailbox *mailbox, callback *call, void *context)
{
	pthread_mutex_lock(&mailbox->lock);
	PUSH(mailbox->calls, ((struct call){ call, context }));
	pthread_mutex_unlock(&mailbox->lock);
	eventfd_write(mailbox->fd, 1);
}

int mailbox_fd(const struct mailbox *mailbox)
{
	return mailbox->fd;
}

bool mailbox_run(struct mailbox *mailbox)
{
	eventfd_t ignored;
	call_list calls;

	eventfd_read(mailbox->fd, &ignored);
	pthread_mutex_lock(&mailbox->lock);
	calls = mailbox->calls;
	mailbox->calls = (call_list){};
	pthread_mutex_unlock(&mailbox->lock);
	FOR_EACH(each, calls)
		each->call(each->context);
	free(calls.items);
	return calls.count;
}
