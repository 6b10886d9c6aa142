/* What the wait programs and user space share. Include the __u64 family first. */
#pragma once

/* Bucket 0 holds waits below 2^10 ns. Then each power of two has two buckets, up to 2^34 ns (17 s),
 * and the last bucket holds the rest. */
#define WAIT_FIRST_POWER 10
#define WAIT_LAST_POWER 34
#define WAIT_BUCKETS (2 * (WAIT_LAST_POWER - WAIT_FIRST_POWER) + 2)

/* Beside its rows, a bank has cells. Each holds one figure about one victim's lost time. */
#define BANK_CELL_BITS 9
#define BANK_CELLS (1U << BANK_CELL_BITS)

/* A cell's key is the owner that is to blame, or one of these. */
#define KEY_DESCENDANTS (1ULL << 62) /* added to a cgroup's id: it was some of its children */
#define KEY_ADDRESS (1ULL << 61)     /* added to the number of a remote peer */
#define KEY_THROTTLED (~0ULL - 1)
#define KEY_UNKNOWN (~0ULL - 2)
#define KEY_STOLEN (~0ULL - 3)
#define KEY_FREEZER (~0ULL - 4)
#define KEY_SIGNAL (~0ULL - 5)
#define KEY_OTHER (~0ULL - 6)
#define KEY_FIRST_BUCKET (KEY_OTHER - WAIT_BUCKETS)

static inline __attribute__((always_inline)) _Bool key_is_bucket(__u64 key)
{
	return key >= KEY_FIRST_BUCKET && key < KEY_OTHER;
}

/* A cell's victim is a cgroup's id, with the reason in its top byte. */
#define REASON_SHIFT 56
#define VICTIM_OF(cgroup, reason) ((cgroup) | (__u64)(reason) << REASON_SHIFT)
#define VICTIM_CGROUP(victim) ((victim) & ((1ULL << REASON_SHIFT) - 1))
#define VICTIM_REASON(victim) ((victim) >> REASON_SHIFT)

struct cell {
	__u64 victim, key;
	__u64 amount; /* nanoseconds; for a bucket, waits */
};

/* How much of `length` nanoseconds a part of them took, which was timed as `part` on a clock that
 * fell behind by `lag` over the whole length. It takes that clock's rate to have been even. */
static inline __attribute__((always_inline)) __u64 part_by_slow_clock(__u64 part, __u64 length,
								      __s64 lag)
{
	__s64 whole = (__s64)length - lag;

	return (__s64)part >= whole ? length : (part << 16) / (__u64)whole * length >> 16;
}
