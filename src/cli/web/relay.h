/* Answers the page's requests by asking the daemon, or the history's files, on other threads. */
#pragma once

#include "cli/client.h"

struct relayed;

/* Set the first two, and the rest to zero. */
struct relay {
	const struct client *client;
	struct workers *workers; /* whose mailbox the server's loop runs */
	struct relayed *pending;
	int n_pending;
};

void relay_serve(struct relay *relay, struct request *request);
/* Ends the questions that nobody waits for, or all. Each still gets its reply. */
void relay_cancel(struct relay *relay, bool all);
