/* The host's pressure, memory and disks in one step of a block of counts. */
#pragma once

#include "base/varint.h"
#include "counts/host_use.h"

void host_use_encode(struct buffer *out, const struct host_use *use);
/* Fails `in` if its bytes are unsound. */
void host_use_decode(struct reader *in, struct host_use *use);
