/* The host's pressure, memory and disks, in the formats that programs read. */
#pragma once

#include "output/counts/metrics.h"
#include "output/counts/stream.h"

/* Gives the open object the member "host_use", unless nothing was measured. Running `totals` also
 * tell since when each disk is counted. */
void host_put_json(struct buffer *out, const struct host_use *use, bool totals);
void host_put_metrics(const struct exposition *to, const struct host_use *use);

/* For a window, or for each step of a timeline: a line for the host, and one for each disk. */
stream_writer host_csv_write;
timeline_writer host_csv_write_timeline;
