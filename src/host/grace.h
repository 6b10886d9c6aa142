/* Waiting for the BPF programs that are running on other CPUs. membarrier() would do that too, but
 * refuses on a host with nohz_full. */
#pragma once

struct grace {
	int outer, inner; /* BPF maps */
};

/* After a failure too, it is to be closed. */
int grace_open(struct grace *grace);
void grace_close(struct grace *grace);
/* Returns 0 once every program that was running at the call has ended, or a negative errno. */
int grace_wait(const struct grace *grace);
