/* The CPU time and the memory of the daemon and its helpers. */
#pragma once

#include "daemon/recorder.h"

/* Sets `cpu_ns`, which never falls below what it was, and `resident_bytes`. */
void own_cost_update(struct daemon_figures *figures, const struct recorder *recorder);
