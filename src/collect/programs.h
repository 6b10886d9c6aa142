/* Remembers which files each service has run, to tell when it runs a new one. */
#pragma once

#include "collect/service.h"
#include "counts/tree.h"

#define PROGRAM_SETS 1024
#define PROGRAM_WAYS 8
/* A service uses only so many of the sets, and so cannot displace what all others have run. */
#define SETS_PER_SERVICE 16

struct programs;

/* `tree` says which cgroups are gone, whose programs make room first. */
struct programs *programs_new(const struct tree *tree);
void programs_free(struct programs *programs);
DEFINE_CLEANUP(struct programs *, programs_free)

/* Takes a RECORD_EXEC or a RECORD_RUNNING of `cgroup`, whose time since the epoch is `time_ns`.
 * Returns whether the program is new. */
bool programs_note(struct programs *programs, const struct path *cgroup,
		   const struct mark_record *record, uint64_t time_ns);
/* What that last returned for a program of the same name. */
bool programs_was_new(struct programs *programs, const struct path *cgroup,
		      const struct mark_record *record);
