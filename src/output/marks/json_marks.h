/* Marks as docs/reference.md describes them. */
#pragma once

#include "counts/marks.h"

/* Gives the object that is open the member "marks", and those that tell what it may lack. */
void json_put_marks(struct buffer *out, const struct window_marks *marks);
