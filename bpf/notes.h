/* Tables that note a cgroup for an object of the kernel's. They take no lock, and a new note
 * displaces an old one. */
#pragma once

#include "common.h"

#define NOTE_BITS 12

/* `check` is the sum of the cgroup and the object's id, so that a torn note is not believed. */
struct note {
	__u64 cgroup, check;
};

struct notes {
	struct note slots[1 << NOTE_BITS];
};

static __always_inline struct note *note_for(struct notes *notes, __u64 id)
{
	return &notes->slots[hash_bits(id, NOTE_BITS) % (1 << NOTE_BITS)];
}

static __always_inline __u64 noted_cgroup(struct notes *notes, __u64 id, __u64 otherwise)
{
	const struct note *note = note_for(notes, id);
	__u64 cgroup = *(const volatile __u64 *)&note->cgroup;

	return cgroup && note->check == id + cgroup ? cgroup : otherwise;
}

static __always_inline void note_cgroup(struct notes *notes, __u64 id, __u64 cgroup)
{
	struct note *note = note_for(notes, id);

	if (note->check != id + cgroup)
		*note = (struct note){ cgroup, id + cgroup };
}
