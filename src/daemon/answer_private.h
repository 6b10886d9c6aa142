/* What the answers' files share: answer.c has windows, selections and most kinds, answer_profile.c
 * the profiles, and answer_page.c the page's counts and its report. */
#pragma once

#include "daemon/answer.h"

/* Decides the selector. `other` is a second window, or NULL. */
int answer_resolve(struct answer *answer, const struct window *window, const struct window *other,
		   struct error *error);
/* Returns what that did, with a better error if nothing was recorded at all. */
int answer_no_match(struct answer *answer, const struct window *window, int result,
		    struct error *error);
/* Leaves `other` empty if the query compares nothing. */
int answer_other_window(const struct answer *answer, const struct window *window,
			struct window *other, struct error *error);

void answer_read_profile(const struct answer *answer, const struct window *window,
			 struct profile *profile);
int answer_add_before(struct answer *answer, const struct window *other, struct profile *profile,
		      struct error *error);

int answer_profile(struct answer *answer, const struct window *window, struct error *error);
int answer_counts(struct answer *answer, const struct window *window, struct error *error);
int answer_report(struct answer *answer, const struct window *window, struct error *error);
