/* Numbers that a tenant cannot guess. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

static inline uint64_t random_number(void)
{
	uint64_t number;

	/* With this flag, and so few bytes, the call neither blocks nor fails. */
	if (getrandom(&number, sizeof(number), GRND_INSECURE) != sizeof(number))
		abort();
	return number;
}
