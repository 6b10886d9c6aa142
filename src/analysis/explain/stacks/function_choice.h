/* Chooses among the functions of a pair of profiles. Rates are in CPUs or threads. */
#pragma once

#include "analysis/explain/stacks/stack_pair.h"

struct choice {
	enum verdict verdict;
	const struct function_sum *function, *caller, *usual; /* each may be NULL */
	double share, caller_share;			      /* as in a finding */
};

/* `rate` and `rise` are what the counts have for the trouble, or 0 if they cannot tell. */

/* The function with the most time. */
struct choice choose_hottest(const struct stack_pair *pair, double rate);
/* The one that took a far larger share than usual, or else the hottest. */
struct choice choose_newest(const struct stack_pair *pair, double rate, double usual);
/* The same among the stacks that read or write files, if there are any. The pair keeps only those.
 */
struct choice choose_file_use(struct stack_pair *pair);
/* The one whose time rose most, with its share of all that rose. */
struct choice choose_risen(const struct stack_pair *pair, double rise);
/* The one whose CPU time changed most, and whether the mix of functions changed. */
struct choice choose_changed(const struct stack_pair *pair, double cpus, double usual);
/* The one in which threads slept far more, unless they only waited for work there. */
struct choice choose_sleep(const struct stack_pair *pair, double rise);
