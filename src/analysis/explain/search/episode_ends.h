/* Decides where one episode ends and the next begins. */
#pragma once

#include "analysis/explain/search/episodes.h"

/* Takes the unbroken stretches that are off the usual level. It cuts one where its level jumps, and
 * joins those that are bursts of one incident. */
void episodes_set_ends(struct episodes *episodes, const curve *points,
		       const struct threshold *threshold);
