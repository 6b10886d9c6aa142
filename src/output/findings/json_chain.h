#pragma once

#include "analysis/explain/findings.h"

/* Gives a finding's object the members that tell its symptom and its chain. */
void json_put_chain(struct buffer *out, const struct finding *finding);
