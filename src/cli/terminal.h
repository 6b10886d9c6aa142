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
/* On a terminal, shows a line of stderr in place of the last such line. It may quote any name. */
__attribute__((format(printf, 1, 2))) void terminal_status(const char *format, ...);
void terminal_end_status(void);
/* Writes whole lines, and empties the buffer. Programs get every byte as it is, but a terminal gets
 * \xNN for whatever could steer it. Returns 0 or a negative errno. */
int terminal_write(struct buffer *text, FILE *file);
/* The same to stdout. */
int terminal_print(struct buffer *text, struct error *error);
/* For text that has colours of its own, and whose names are printable already. */
int terminal_print_styled(struct buffer *text, struct error *error);
