/* An image is what the unwinder has parsed of an ELF file or a perf map. This is the daemon's list
 * of them, which keeps all images within one memory budget. ELF files with the same contents share
 * an image. Contents are compared by digest, never by path or build id, both of which a tenant
 * chooses. */
#pragma once

#include "base/hash.h"
#include "symbolize/opener/protocol.h"
#include "symbolize/unwinder_link.h"

#define IMAGE_BUDGET (256 << 20)

struct image {
	struct images *images;
	int references;
	uint32_t id; /* NO_IMAGE unless the unwinder has it, or is about to */
	bool shared; /* an ELF file, and not a perf map */
	uint8_t digest[DIGEST_SIZE];
	char *name; /* of the first file that had it */
	char build_id[BUILD_ID_SIZE];
	size_t memory, dwarf_memory; /* the second is part of the first */
	bool lost_lines;	     /* that has been counted */
	bool dwarf_dropped;
	bool reads_memory; /* of the processes that map it, as its copier has found */
	uint64_t first_loaded_at, used_at;
	uint64_t barred_until; /* it was too large, or the unwinder has died of it */
	int crashes;
	struct image *prev, *next; /* while it has an id */
	UT_hash_handle hh;
};

struct images {
	struct unwinder_link *unwinder;
	_Atomic uint64_t *losses;
	size_t budget, memory;
	struct image *by_digest, *loaded;
	uint32_t last_id;
};

/* Each returns a reference. The first makes an image that is not shared, as a perf map's is. */
struct image *image_new(struct images *images, const char *name);
struct image *images_get_elf(struct images *images, const uint8_t digest[DIGEST_SIZE],
			     const char *name);
void image_unref(struct image *image);

/* These take over `fd`, and hand it to the unwinder. */
void image_add_elf(struct image *image, const struct elf_copies *copies, int fd);
void image_add_lines(struct image *image, uint64_t size, int fd);
/* Asks how much memory an image takes by now. `id` is the unwinder's word, and may be anything. */
void images_measure(struct images *images, uint32_t id);
/* Counts the loss of its line numbers, once for each time that the image is loaded. */
void image_count_lost_lines(struct image *image);
/* Has the unwinder forget it. */
void image_unload(struct image *image);

/* Unloads those that have not been used for long. */
void images_expire(struct images *images, uint64_t now);
/* For after the unwinder's death. */
void images_unload_all(struct images *images);
