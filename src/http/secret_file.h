/* Reading the file of a token, a certificate or a key. */
#pragma once

#include "base/buffer.h"
#include "base/log.h"

/* Fills `text`, NUL-terminated, from a regular file of at most `limit` bytes. `option` is the flag
 * that named the file. No message quotes its contents. */
int secret_file_read(const char *option, const char *path, size_t limit, struct buffer *text,
		     struct error *error);
