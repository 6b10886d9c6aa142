/* Tells how many samples lack the frames of their runtime's program, and why. */
#pragma once

#include "model/profile.h"

void runtime_notes_add(struct profile *profile);
