/* All that sets one kind of finding apart from the others. The rest of explain knows kinds only by
 * this interface, whose members are in the order in which they are used. */
#pragma once

#include "analysis/explain/search/search.h"
#include "analysis/explain/stacks/stack_evidence.h"

struct finding_kind {
	const char *name; /* in JSON */
	bool is_fatal;	  /* processes ended, which is harm whatever its size */

	/* Appends the changes of one cgroup, with the sizes by which they rank. It is NULL if the
	 * search of another kind finds this one too, or if it comes from marks. */
	void (*search)(const struct search *search, const struct finding_kind *kind);
	/* Gives causes to all changes of this kind, and keeps their order. `before` is the window
	 * to compare with, or NULL. It is NULL for the kinds of loss, whose causes are a chain's.
	 */
	void (*find_causes)(struct rates *rates, struct rates *before, change_list *changes);

	/* Whether two findings may be repeats. NULL if that takes one cgroup and one chain. */
	bool (*are_alike)(const struct finding *a, const struct finding *b);

	/* Names the function behind the finding. Optional. */
	void (*read_stacks)(struct stack_reader *reader, struct finding *finding);

	/* Appends what follows the victim's name in the finding's sentence. */
	void (*describe)(struct buffer *out, const struct finding *finding);
	struct evidence (*evidence)(const struct finding *finding);
	/* Gives the finding's JSON object the members of this kind, which include "causes". */
	void (*put_fields)(struct buffer *out, const struct finding *finding);
};

extern const struct finding_kind delayed_kind, throttled_kind, more_cpu_kind, less_cpu_kind,
	lower_ipc_kind, blocked_kind, slow_replies_kind, killed_kind, crashed_kind;

/* The table of all kinds. It ends with NULL. */
extern const struct finding_kind *const finding_kinds[];
