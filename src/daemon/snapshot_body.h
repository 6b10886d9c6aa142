/* A snapshot as the body of a reply. */
#pragma once

#include "http/server.h"
#include "model/snapshot.h"

enum snapshot_format {
	SNAPSHOT_JSON,
	SNAPSHOT_PROMETHEUS,
	SNAPSHOT_OPENMETRICS,
};

/* Takes over the reference. The time that writing takes is added to *busy_ns. */
struct body *snapshot_body_new(struct snapshot *snapshot, enum snapshot_format format,
			       _Atomic uint64_t *busy_ns);
