/* A set of samples as bytes. */
#pragma once

#include "model/samples.h"

/* Its cgroups must have been named. */
void samples_encode(const struct samples *samples, struct buffer *out);
/* The bytes are untrusted. NULL if they are not a sound set. Nothing can be added to it. */
struct samples *samples_decode(const char *data, size_t size);
