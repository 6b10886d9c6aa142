/* The same programs, for a kernel that lets them load a count without a helper (from Linux 6.2).
 * Where that function is missing, libbpf gives up the whole object, hence a second one. */
#define DIRECT_LOADS
#include "accounting.bpf.c" /* NOLINT(bugprone-suspicious-include) */
