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
/* Waits for `ns`, or until `fd` (which may be -1) is readable. On a terminal, shows progress. */
void terminal_wait(int fd, uint64_t ns);
/* Writes a result to stdout, and empties the buffer. */
int terminal_print(struct buffer *text, struct error *error);
