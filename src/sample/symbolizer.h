/* Turns samples into traces. Nothing here waits for the unwinder; results come later, in order. */
#pragma once

#include <linux/types.h>
#include <poll.h>

#include "base/log.h"
#include "cgprofd/samples.h"
#include "model/profile_store.h"
#include "sample/process_event.h"

struct symbolizer;

/* What the caller wants back with a result. */
struct ticket {
	void *owner;
	int kind;
	uint32_t tid;
	uint64_t time_ns, weight;
};

struct symbolizer_options {
	struct profile_store *store;
	uint64_t *losses; /* is added to */
	/* Gets a reference to the trace; NULL for a ticket without a sample. */
	void (*done)(void *context, const struct ticket *ticket, const struct trace *trace);
	void *context;
};

int symbolizer_new(const struct symbolizer_options *options, struct symbolizer **symbolizer,
		   struct error *error);
/* Every ticket comes back first. */
void symbolizer_free(struct symbolizer *symbolizer);

void symbolizer_process_event(struct symbolizer *symbolizer, const struct process_event *event);
/* Returns false, and keeps no ticket, if the unwinder is too far behind. Without a sample, the
 * ticket only takes its place in the order. */
bool symbolizer_submit(struct symbolizer *symbolizer, const struct ticket *ticket,
		       const struct sample *sample, const char *cgroup);
/* Asks again for the names of generated code. Tickets submitted after this come back after them. */
void symbolizer_name_generated(struct symbolizer *symbolizer);

/* What to wait for before the next symbolizer_run(), which is also due about once a second. */
struct pollfd symbolizer_poll(const struct symbolizer *symbolizer);
void symbolizer_run(struct symbolizer *symbolizer);

/* Any thread may ask for the unwinder's pid, or 0, and the CPU time of those before it. */
pid_t symbolizer_unwinder(const struct symbolizer *symbolizer, uint64_t *past_cpu_ns);
