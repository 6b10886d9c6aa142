/* What the answers of the routes share. answer.c has windows and selections, answer_file.c who is
 * in a file, and answer_profile.c the reading of stacks. */
#pragma once

#include "analysis/explain/findings.h"
#include "query/answer.h"

/* The answer of each route. It sets the answer's body or line, and may add to its notes. */
answer_function answer_page, answer_health, answer_snapshot, answer_timeline, answer_explain,
	answer_export, answer_metrics, answer_profile, answer_counts, answer_report;

/* Decides the selector. `other` is a second window, or NULL. */
int answer_resolve(struct answer *answer, const struct window *window, const struct window *other,
		   struct error *error);
/* Returns the `result` of deciding it, with a better error if the cgroup is not to blame. */
int answer_no_match(struct answer *answer, const struct window *window, int result,
		    struct error *error);
/* Does both for one window. */
int answer_select(struct answer *answer, const struct window *window, struct error *error);
/* The same, but a cgroup that the window lacks may be one of an earlier time. */
int answer_select_or_earlier(struct answer *answer, const struct window *window,
			     const struct window *earlier, struct error *error);
/* Fails if nothing was recorded in the window. With `note`, it notes what is covered. */
int answer_check_recorded(struct answer *answer, const struct window *window, bool note,
			  struct error *error);
/* Leaves `other` empty if the query compares nothing. */
int answer_other_window(const struct answer *answer, const struct window *window,
			struct window *other, struct error *error);

/* For a report or an export, whose selector is decided: limits the past to what the file may hold,
 * and notes who that is. `findings` may be NULL, and otherwise gets ones that tell of nobody else.
 */
int answer_limit_file(struct answer *answer, const struct window *window,
		      const struct window *other, struct findings **findings, struct error *error);
/* For any other answer: notes who is in its source, if that leaves cgroups out. */
void answer_note_source(struct answer *answer);
/* The one subtree that such a source has, or else a glob for all. Its ancestors have only a part of
 * their figures, so the sum must not go by the name of one. */
char *answer_name_of_part(struct past *past, const struct window *window);

void answer_read_profile(const struct answer *answer, const struct window *window,
			 struct profile *profile);
int answer_add_before(struct answer *answer, const struct window *other, struct profile *profile,
		      struct error *error);
