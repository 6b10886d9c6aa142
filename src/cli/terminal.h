/* What depends on whether a person is watching. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/log.h"

/* Takes the locale's character set. Call it first. */
void terminal_init(void);
/* The columns that stdout has, or 0 if it is not a terminal. */
int terminal_width(void);
bool terminal_has_colour(void);
/* On a terminal, draws a bar for a wait, and erases it once that is done. */
void terminal_progress(uint64_t done_ns, uint64_t total_ns);
/* Writes a result to stdout, and empties the buffer. */
int terminal_print(struct buffer *text, struct error *error);
