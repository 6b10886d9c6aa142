/* Calls that any thread posts, and that one thread makes, in order. */
#pragma once

#include <stdbool.h>

typedef void callback(void *context);

struct mailbox;

/* NULL if descriptors have run out. */
struct mailbox *mailbox_new(void);
/* It must be empty. */
void mailbox_free(struct mailbox *mailbox);

void mailbox_post(struct mailbox *mailbox, callback *call, void *context);
/* Readable while there are calls to make. */
int mailbox_fd(const struct mailbox *mailbox);
/* Makes the calls that were posted so far. Returns whether there were any. */
bool mailbox_run(struct mailbox *mailbox);
