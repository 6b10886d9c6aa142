/* What the host must offer. Each check returns 0, or explains the fault and its remedy. */
#pragma once

#include <stddef.h>

#include "base/log.h"

int host_check_btf(struct error *error);
/* Whether the kernel keeps the time that a hypervisor takes, where BPF can find it. */
int host_check_steal_clock(struct error *error);
int host_check_privileges(struct error *error);
/* What stack profiles need beyond that. */
int host_check_profiling(struct error *error);

/* Raises the limit on open files as far as it goes: a large host has thousands of counters. */
void host_allow_many_files(void);
/* Gives up CAP_SYS_ADMIN for good, unless perf_event_open() needs it here. Only threads that are
 * made later inherit that. */
int host_drop_sys_admin(struct error *error);
/* That of CGPROFD_HOST, since a pod has a name of its own; or else the kernel's. It is printable
 * ASCII. */
void host_name(char *name, size_t size);
