/* Reads the host's figures once a second, as the daemon does, and prints the CPU time of each
 * reading in microseconds. */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/host_reader.h"

#define READINGS 15

int main(void)
{
	AUTO(host_reader_free) struct host_reader *reader = host_reader_new("");
	struct host_use use = {};

	host_reader_update(reader, now_ns(), &use);
	for (int i = 0; i < READINGS; i++) {
		uint64_t start;

		sleep(1);
		start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		host_reader_update(reader, now_ns(), &use);
		printf("%.1f\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / MICROSECOND);
	}
	return 0;
}
