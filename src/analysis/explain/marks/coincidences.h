/* What else happened as a finding began. Only the time ties these to it. */
#pragma once

#include "analysis/explain/findings.h"
#include "analysis/explain/search/rates.h"

/* The stored bytes of counts that may be read for all findings together. */
#define COINCIDENCES_BUDGET (8 << 20)

/* Gives the finding a mark of a cgroup on its chain, if one coincides with its start. If its chain
 * leaves much open, this also looks at the rest of the host. */
void coincidences_find(const struct rates *rates, size_t *budget, struct finding *finding);
