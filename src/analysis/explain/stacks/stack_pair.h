/* One cgroup's stacks during a trouble, beside those of its usual time, added up by the functions
 * of its own. */
#pragma once

#include "analysis/explain/findings.h"
#include "cgroup/selector.h"
#include "history/past.h"
#include "profile/functions.h"

struct stack_reader {
	struct past *past;
	const struct selector *selector; /* what explain was asked about; NULL for the host */
	size_t budget;			 /* stored bytes that may still be read */
	size_t kept; /* the part of those that is only for the functions of culprits */
};

struct stack_request {
	struct party party; /* without a path for the whole selection */
	enum origin origin;
	struct span span, usual; /* the second may be empty */
};

struct stack_pair {
	struct profile *profile; /* NULL if the budget was spent */
	struct functions functions;
	double seconds[SIDES]; /* that were sampled; 0 for a side that cannot be used */
	double lost_share;     /* of the samples; 0 unless it is enough to mislead */
	/* Old stacks are stored in steps. This part of those that were read is of the trouble. */
	double covered;
	struct span shown, usual; /* the times for a command that shows the same */
};

struct stack_pair stack_pair_read(struct stack_reader *reader, const struct stack_request *request);
void stack_pair_release(struct stack_pair *pair);
DEFINE_CLEANUP_IN_PLACE(struct stack_pair, stack_pair_release)

/* The command that shows the stacks of the trouble. It lacks its cgroup. */
struct evidence stack_pair_evidence(const struct stack_pair *pair);
