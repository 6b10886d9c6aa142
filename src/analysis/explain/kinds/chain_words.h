/* Tells a finding's chain. Each phrase follows the name of the cgroup that it is about, or a verb
 * of that cgroup's, and comes out printable. `index` is that of a link. */
#pragma once

#include "analysis/explain/findings.h"

/* "'s replies took 480ms (usually 12ms). It" */
void phrase_replies(struct buffer *out, const struct finding *finding);
/* " lost 91s in fetch_cart (cart.py), waiting for db, which ...", to the chain's end. */
void phrase_blocked_chain(struct buffer *out, const struct finding *finding);
/* " got 5 times as many requests as usual, from batch, which ...", likewise. */
void phrase_requests(struct buffer *out, const struct finding *finding, int index);
/* "; backup held its CPU for 98% of that, mostly in lzma_code (xz)" */
void phrase_cpu_holders(struct buffer *out, const struct finding *finding, int index);
/* " by its own quota of 0.5 CPUs" */
void phrase_quota(struct buffer *out, const struct finding *finding, int index);
/* " used 1.00 CPUs, up from 0.20", or whatever else the last cgroup did. */
void phrase_ending(struct buffer *out, const struct finding *finding);
/* Appends sentences on what the chain does not account for, if there is any such time. */
void phrase_rest(struct buffer *out, const struct finding *finding);
