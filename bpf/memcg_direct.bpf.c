/* The same programs, with the quicker loads of Linux 6.2 and later. */
#define DIRECT_LOADS
#include "memcg.bpf.c" /* NOLINT(bugprone-suspicious-include) */
