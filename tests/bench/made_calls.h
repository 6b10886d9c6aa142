/* Requests among the services of a made-up host, with incidents and marks.
 *
 * Each five services are an application: a proxy with an event loop, an API that calls a database,
 * a cache and a remote address, and a worker that calls the database too. In each minute a database
 * has an incident, which its API and its proxy feel. Every tenth is that of the second application.
 */
#pragma once

#include "counts/marks.h"
#include "made_host.h"

/* Each of these is for the second that begins at `time_ns`. The first precedes made_host_charge(),
 * and the second follows made_host_sample(). */
void made_calls_charge(struct tree *tree, struct snapshot_header *header, int n_cgroups,
		       uint64_t time_ns);
void made_calls_sample(struct made_host *host, int n_cgroups, uint64_t time_ns);
mark_list made_calls_marks(const struct tree *tree, int n_cgroups, uint64_t time_ns);
