/* The host's CPUs, and keeping to some of them. */
#pragma once

#include <sched.h>

#include "base/log.h"

/* The CPUs that are or can ever be online. */
int cpus_possible(cpu_set_t *cpus, struct error *error);
/* Those that the host keeps quiet, by isolcpus= or nohz_full=. */
void cpus_isolated(cpu_set_t *cpus);
/* If there are any, keeps the memory of this process from having them interrupted. */
int cpus_spare_isolated(struct error *error);
/* Fails if `cpus` has one that the host does not. An offline CPU exists. */
int cpus_check_exist(const cpu_set_t *cpus, struct error *error);
/* Keeps this thread on `cpus`, and the threads and processes that it makes later. */
int cpus_confine(const cpu_set_t *cpus, struct error *error);

void cpus_subtract(cpu_set_t *cpus, const cpu_set_t *others);
/* "0,2-5", for the caller to free. */
char *cpus_text(const cpu_set_t *cpus);
