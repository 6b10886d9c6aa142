/* The hash of numbers, for BPF and user space alike. Include the __u64 family first. */
#pragma once

/* Mixes `key` into `bits` bits. Cgroup ids advance by the number of files in a directory, so
 * their low bits alone would crowd a few slots. */
static inline __attribute__((always_inline)) __u32 hash_bits(__u64 key, __u32 bits)
{
	return (key * 0x9e3779b97f4a7c15ULL) >> (64 - bits);
}

/* Adds one value to the hash of several, which begins as a seed. */
static inline __attribute__((always_inline)) __u64 hash_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}
