/* The commands that show what findings rest on. */
#pragma once

#include "analysis/explain/findings.h"

/* Shows the victim's counts, during the finding and at their usual level. */
struct evidence evidence_of_counts(const struct finding *finding);
/* Shows the stacks that were read for the finding, or else the counts. */
struct evidence evidence_of_stacks(const struct finding *finding);
/* Shows the function at the chain's end if one is named, and otherwise the last culprit or limit.
 */
struct evidence evidence_of_chain(const struct finding *finding);
