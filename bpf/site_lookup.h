/* Finds a cause by the names of the kernel's functions in a stack. The name of each return address
 * is looked up once. Whoever includes this first defines:
 *
 * site_rules      an array whose elements have a `prefix` and a `cause`
 * SITE_FRAMES     how many of the innermost frames are looked at
 * SITE_UNDECIDED  the cause of a function without a rule
 * SITES_ARE_USED  false to keep the verifier out of this code */
#pragma once

#include "common.h"

#define SITE_BITS 10
#define SITE_NAME_SIZE sizeof(site_rules->prefix)

struct site_frames {
	__u64 addresses[SITE_FRAMES];
	char name[SITE_NAME_SIZE];
};

/* An iterator can be preempted, so it has one of its own. */
enum {
	FRAMES_OF_SWITCH, /* or of another tracepoint */
	FRAMES_OF_ITERATOR,
	FRAMES_USERS
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, FRAMES_USERS);
	__type(key, __u32);
	__type(value, struct site_frames);
} site_frames SEC(".maps");

/* An address with its cause in place of its top byte, so that one store writes both. */
static __u64 known_sites[1 << SITE_BITS];

__noinline int site_matches(const struct site_frames *frames, __u32 rule)
{
	if (!frames || rule >= sizeof(site_rules) / sizeof(*site_rules))
		return false;
	for (__u32 i = 0; i < SITE_NAME_SIZE && site_rules[rule].prefix[i]; i++)
		if (site_rules[rule].prefix[i] != frames->name[i])
			return false;
	return true;
}

__noinline int cause_at(struct site_frames *frames, __u64 address)
{
	__u64 *slot = &known_sites[hash_bits(address, SITE_BITS) % (1 << SITE_BITS)], known = *slot;
	int cause = SITE_UNDECIDED;

	if (!frames || !SITES_ARE_USED || !(known << 8 ^ address << 8))
		return (int)(known >> 56);
	if (bpf_snprintf(frames->name, sizeof(frames->name), "%ps", &address, sizeof(address)) < 0)
		return cause;
	for (__u32 rule = 0; rule < sizeof(site_rules) / sizeof(*site_rules); rule++) {
		if (site_matches(frames, rule)) {
			cause = site_rules[rule].cause;
			break;
		}
	}
	*slot = address << 8 >> 8 | (__u64)cause << 56;
	return cause;
}

/* `size` is that of the addresses which the user's frames have, or an error. */
__noinline int cause_in_frames(__u32 user, long size, int otherwise)
{
	struct site_frames *frames = bpf_map_lookup_elem(&site_frames, &user);

	for (long i = 0; frames && i < SITE_FRAMES && i * (long)sizeof(__u64) < size; i++) {
		int cause = cause_at(frames, frames->addresses[i]);

		if (cause != SITE_UNDECIDED)
			return cause;
	}
	return otherwise;
}
