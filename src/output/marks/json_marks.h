/* Marks as docs/reference.md describes them. */
#pragma once

#include "counts/marks.h"

/* `key` is NULL within an array. */
void json_put_mark(struct buffer *out, const char *key, const struct mark *mark);
/* Gives the object that is open the member "marks", and those that tell what it may lack. */
void json_put_marks(struct buffer *out, const struct window_marks *marks);
