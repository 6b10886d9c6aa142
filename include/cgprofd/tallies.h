/* The sizes of bpf/tallies.h. */
#pragma once

#define MIN_TALLIES 4096
#define TALLIES_PER_CPU 512
#define DRAIN_BATCH 512
