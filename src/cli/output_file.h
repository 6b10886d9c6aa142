/* The file of -o. It is written beside its target and renamed, so a failure leaves an earlier one
 * as it was. Devices and pipes are written to directly. */
#pragma once

#include "base/buffer.h"
#include "base/log.h"

/* Finds out early whether output_file_save() can work, and changes nothing. */
int output_file_check(const char *path, struct error *error);
/* Empties `content`. */
int output_file_save(const char *path, struct buffer *content, struct error *error);
