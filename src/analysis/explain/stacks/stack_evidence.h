/* What the stacks say about a finding: whose stacks to read, and which function to look for. */
#pragma once

#include "analysis/explain/stacks/stack_pair.h"

/* Sets the finding's verdict, and its function if the samples tell one. That is the function at the
 * end of its chain, or the one whose CPU time changed. */
void find_culprits_function(struct stack_reader *reader, struct finding *finding);
/* The same, and also the function in which each link's time was lost. */
void find_functions_of_chain(struct stack_reader *reader, struct finding *finding);
