/* Finds in the marks the times at which a service's processes were killed, crashed, or kept being
 * started again. */
#pragma once

#include "analysis/explain/findings.h"

/* Kubernetes waits up to 5 minutes before it starts a container again. */
#define BACK_OFF_NS (6 * MINUTE)

typedef ARRAY(struct death) death_list;

void death_list_release(death_list *deaths);
DEFINE_CLEANUP_IN_PLACE(death_list, death_list_release)

death_list deaths_find(const mark_list *marks);

/* Whether it is one that a program brings on itself. Any other signal was sent to it. */
bool signal_is_fault(int signal);
/* Whether two findings tell of the same service, and of the same way to end. */
bool deaths_are_alike(const struct finding *a, const struct finding *b);
