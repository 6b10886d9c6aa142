/* What is known of each bio in flight, by its address. No note is removed, so a missed completion
 * leaks nothing: the bio itself says whether it is still in flight. */
#pragma once

#include "common.h"

#include "cgprofd/disks.h"

#define BIO_NOTE_BITS 13

const volatile struct block_layout block_layout;

struct filler {
	__u64 key;    /* a culprit */
	__u64 parent; /* its parent's id, or 0 */
};

struct bio_note {
	__u64 bio;
	struct filler owner;
	__u32 device;
	__u32 tid : 22;
	__u32 ending : 8; /* a hash of its callback, which tells it from a later one at its address
			   */
	__u32 reads_evicted : 1;
	__u32 displaced_another : 1;
};

struct bio_notes {
	struct bio_note ways[2];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE); /* which aligns it with the cache's lines */
	__uint(max_entries, 1 << BIO_NOTE_BITS);
	__type(key, __u32);
	__type(value, struct bio_notes);
} bio_notes SEC(".maps");

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static __always_inline struct bio_notes *notes_for(__u64 bio)
{
	return bpf_map_lookup_elem(&bio_notes, &(__u32){ hash_bits(bio, BIO_NOTE_BITS) });
}

static __always_inline __u32 ending_of(__u64 bio)
{
	return hash_bits((__u64)BPF_CORE_READ((struct bio *)bio, bi_end_io), 8);
}

static __always_inline bool has_flag(__u64 bio, __u32 flag)
{
	return BPF_CORE_READ((struct bio *)bio, bi_flags) & flag;
}

static __always_inline const struct bio_note *note_of(__u64 bio)
{
	const struct bio_notes *notes = notes_for(bio);
	const struct bio_note *note;

	if (!notes)
		return NULL;
	note = notes->ways[0].bio == bio ? &notes->ways[0] : &notes->ways[1];
	return note->bio == bio && note->ending == ending_of(bio) ? note : NULL;
}

static __always_inline void keep_note(struct bio_note *note)
{
	struct bio_notes *notes = notes_for(note->bio);
	struct bio_note *ways;

	if (!notes)
		return;
	ways = notes->ways;
	if (ways[0].bio == note->bio ||
	    (ways[1].bio != note->bio && !has_flag(ways[0].bio, block_layout.bio_in_flight))) {
		ways[0] = *note;
		return;
	}
	note->displaced_another =
		ways[1].bio != note->bio && has_flag(ways[1].bio, block_layout.bio_in_flight);
	ways[1] = *note;
}

/* NULL unless the bio is in flight. */
static __always_inline const struct bio_note *open_note_of(__u64 bio)
{
	return bio && has_flag(bio, block_layout.bio_in_flight) ? note_of(bio) : NULL;
}
/* NOLINTEND(performance-no-int-to-ptr) */
