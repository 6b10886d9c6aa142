/* The parts that the kinds make their sentences and JSON of. Names in sentences come out
 * printable. */
#pragma once

#include "analysis/explain/findings.h"

/* A function with this share of the samples has "most" of them. */
#define MOSTLY 0.5

static inline bool is_glob(const char *cgroup)
{
	return strpbrk(cgroup, "*?[");
}

/* The short name of a path. A name or a glob is given as it is. */
void phrase_cgroup(struct buffer *out, const struct name_table *names, const char *cgroup);
void phrase_percent(struct buffer *out, double share);
void phrase_cpus(struct buffer *out, double cpus);
/* "40% of the time", or "with 2.5 threads on average" */
void phrase_waiting(struct buffer *out, double level);
/* "40% of the time (usually 2%)" */
void phrase_wait_levels(struct buffer *out, const struct finding *finding);
/* "parse (api.py)". It adds the process of `with_process`, if that is not NULL and has one. */
void phrase_function(struct buffer *out, const struct function_share *function,
		     const struct finding *with_process);
/* The finding's function with its process, and " below parse (api.py)" if it has a caller. */
void phrase_culprits_function(struct buffer *out, const struct finding *finding);
/* ", mostly in parse (api.py)", or nothing if no hottest function was found. */
void phrase_hottest(struct buffer *out, const struct finding *finding);
/* " used 1.00 CPUs, up from 0.50; the mix is different: ..." */
void phrase_cpu_change(struct buffer *out, const struct finding *finding, double cpus,
		       double usual);
/* The same for the cgroup at the end of a chain, which may have run more only for each reply. */
void phrase_more_work(struct buffer *out, const struct finding *finding);
/* ": it slept in ProcSleep (postgres), and usually ...". The finding must have a function. */
void phrase_sleep(struct buffer *out, const struct finding *finding);

/* Writes the member "name": the full name of `path`, or null if that says no more than the path. */
void put_cgroup_name(struct buffer *out, const struct name_table *names, const char *path);
/* Writes the member "causes", with each cause's figure under `figure_key`. */
void put_causes(struct buffer *out, const struct finding *finding, const char *figure_key);
/* The same for causes whose figures are their shares of a loss. */
void put_shares(struct buffer *out, const struct finding *finding);
