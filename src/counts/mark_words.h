/* Marks in plain sentences. All that these append is printable. */
#pragma once

#include "counts/marks.h"

/* Appends what happened: "python3 (4242) was killed at the memory.max of /pod, 64MiB". */
void mark_add_words(struct buffer *out, const struct mark *mark);
/* The same after the cgroup's short name and a colon. */
void mark_add_sentence(struct buffer *out, const struct mark *mark);
