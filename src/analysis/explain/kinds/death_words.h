/* What the kinds `killed` and `crashed` have in common. */
#pragma once

#include "analysis/explain/findings.h"

/* " relies on redis, which", and then `verb`, the mark, and what followed. */
void phrase_death(struct buffer *out, const struct finding *finding, const char *verb);
/* The timeline of the cgroup that had the death, which shows its marks. */
struct evidence evidence_of_death(const struct finding *finding);
