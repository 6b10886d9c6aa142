/* Tells the marks of a finding, and what else happened as it began. */
#pragma once

#include "analysis/explain/findings.h"
#include "base/wall_time.h"

/* The time of a mark as a sentence has it: "12:46:53 UTC". A sentence is made where the reader's
 * zone is not known, so it names its own, and a client puts the reader's time in its place. */
struct time_text time_in_sentence(uint64_t ns);
/* Appends whole sentences, each after a space. */
void coincidences_add_words(struct buffer *out, const struct finding *finding);
/* Gives the finding's object the members "death", "since" and "coincidences". */
void coincidences_put_json(struct buffer *out, const struct finding *finding);
