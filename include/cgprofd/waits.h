/* What the wait programs and user space share. Include the __u64 family first. */
#pragma once

/* Bucket 0 holds waits below 2^10 ns. Then each power of two has two buckets, up to 2^34 ns (17 s),
 * and the last bucket holds the rest. */
#define WAIT_FIRST_POWER 10
#define WAIT_LAST_POWER 34
#define WAIT_BUCKETS (2 * (WAIT_LAST_POWER - WAIT_FIRST_POWER) + 2)
