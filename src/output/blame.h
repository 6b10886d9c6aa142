#pragma once

#include "model/snapshot.h"

/* Appends, as printable text for one screen, who made a row and its descendants wait. `socket`, if
 * not NULL, goes into the command that it suggests. */
void blame_write(const struct snapshot *snapshot, int row, const char *socket, struct buffer *out);
