/* Infers from the readings of memory which cgroup filled a limit that several share. */
#pragma once

#include "history/past.h"

/* The path of the deepest cgroup below `top` that accounts for most of the growth there, which the
 * caller frees; or NULL. Takes the stored bytes that it reads from `budget`. */
char *growth_find(struct past *past, struct span span, const char *top, size_t *budget);
