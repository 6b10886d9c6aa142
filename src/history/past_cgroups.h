/* The cgroups of a window, and what they were called. */
#pragma once

#include "history/past.h"
#include "model/name_table.h"
#include "model/selector.h"

/* Offers the cgroups that existed in the window. */
void past_offer_cgroups(struct past *past, const struct window *window, struct selector *selector);
/* Fills in the names that `names` wants, as far as the window knows them. */
void past_name_cgroups(struct past *past, const struct window *window, struct name_table *names);
