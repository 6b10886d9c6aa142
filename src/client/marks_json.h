/* Reads what json_put_marks() wrote. */
#pragma once

#include "base/json_reader.h"
#include "counts/marks.h"

/* It skips the marks that it cannot make sense of. An older daemon sends none, and then all of
 * `window` is unrecorded. */
struct window_marks json_get_marks(const struct json *document, struct span window);
