/* The kernels on which copying a user stack from BPF can deadlock the host.
 *
 * From Linux 5.19, HARDENED_USERCOPY takes a spinlock to check a copy into vmalloc memory, which
 * BPF maps are. A sample that interrupts the lock's holder then never ends. Commit d319f344561d
 * ("mm: Fix copy_from_user_nofault()") mends that. No probe for it is safe, so the version decides.
 */
#pragma once

#include <stdbool.h>

#include "base/log.h"

struct kernel_version {
	int major, minor, patch;
};

/* The upstream version that a kernel is built from. Debian and Ubuntu hide it from `release`
 * (uname -r), and give it in `build` (uname -v) and in `signature` (/proc/version_signature, or
 * NULL). */
struct kernel_version kernel_version_parse(const char *release, const char *build,
					   const char *signature);
bool kernel_can_deadlock(struct kernel_version version);

/* Returns 0 if the running kernel is safe to sample, or explains why it is not. */
int host_check_deadlock(struct error *error);
