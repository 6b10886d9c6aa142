/* What the reader of a profile should know about it. */
#pragma once

#include "profile/profile.h"

/* Adds the notes that follow from the samples themselves. */
void profile_add_notes(struct profile *profile);
/* Says why a profile has gaps in a time of which there are other stacks, a line for each cause. */
void profile_add_gap_causes(struct buffer *out, const struct profile *profile);
