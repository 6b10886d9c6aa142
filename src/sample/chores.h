/* What is to be done once the samples before it are: name a process's generated code anew, or call
 * back. Samples and chores take their numbers from one sequence. */
#pragma once

#include "base/mailbox.h"
#include "sample/processes.h"

struct chores {
	struct samples **late_names; /* where they go */
	uint64_t patience_ns;	     /* with a perf map */
	bool stopping;		     /* no more names are asked for */
	struct chore *list;
};

void chores_add_naming(struct chores *chores, uint64_t number, struct process *process);
/* It also waits for every chore before it. */
void chores_add_callback(struct chores *chores, uint64_t number, callback *done, void *context);
/* Goes on with those that come before the sample with this number. */
void chores_do(struct chores *chores, uint64_t open_sample, uint64_t now);
