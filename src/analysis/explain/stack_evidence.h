/* What the stacks say about a finding: the hottest function, or the one that changed. */
#pragma once

#include "analysis/explain/findings.h"
#include "cgroup/selector.h"
#include "history/past.h"

struct stack_reader {
	struct past *past;
	const struct selector *selector; /* what explain was asked about; NULL for the host */
	size_t budget;			 /* stored bytes that may still be read */
};

/* Each of these sets the finding's verdict, and its function if the samples tell one. */
void find_functions_of_chain(struct stack_reader *reader, struct finding *finding);
/* Compares the victim's stacks during the finding with those of its usual span. */
void find_changed_function(struct stack_reader *reader, struct finding *finding);
