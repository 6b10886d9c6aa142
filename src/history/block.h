/* A block is the unit of the history, in memory, on disk and in an export. It holds one kind of
 * data for some time, under zstd with a checksum. It never changes, and any thread may use it. */
#pragma once

#include "base/gaps.h"
#include "base/log.h"
#include "base/varint.h"
#include "history/tiers.h"

/* The versions that are written, and still read. docs/history-format.md describes all. A file
 * holds only blocks of its own version. */
#define HISTORY_VERSION 5
#define OLDEST_HISTORY_VERSION 3
#define MAX_BLOCK_SIZE (64 << 20)
/* Of one directory or export. */
#define MAX_BLOCKS 500000

/* Files have these numbers, so a new kind comes last. Each has a row in history/block_kind.c. */
enum block_kind {
	BLOCK_COUNTS,
	BLOCK_STACKS,
	BLOCK_NAMES, /* of generated code, which came after its samples */
	BLOCK_MARKS,
	BLOCK_KINDS,
};

/* The kind of a piece of a dictionary, as in history/dictionary.h. Its `run` is the dictionary's
 * id, and its span the ids of its entries. Readers get at a piece only through a block of stacks.
 */
#define PIECE_KIND 255
#define MAX_PIECES 4096

/* Returns 0, or -EPROTONOSUPPORT with a clause that begins with "it". */
int history_version_check(int64_t version, struct error *error);

struct block_info {
	uint64_t kind; /* a newer cgprofd's may lie beyond BLOCK_KINDS */
	uint64_t tier;
	uint64_t run;	   /* one daemon's time between two steps of the clock */
	struct span span;  /* that it measured; a run's blocks are nested by this */
	struct span reach; /* of what it holds, since samples arrive late */
};

#define BLOCK_INFO_FIELDS 7

/* As files have it. The second returns false if it makes no sense. */
void block_info_to_fields(const struct block_info *info, uint64_t fields[BLOCK_INFO_FIELDS]);
bool block_info_from_fields(struct block_info *info, const uint64_t fields[BLOCK_INFO_FIELDS]);

struct block_file {
	atomic_uint references;
	atomic_bool damaged; /* or gone; set by whoever finds out */
	bool is_export;
	int version; /* as of when its blocks were listed */
	char path[];
};

struct block_file *block_file_new(const char *path, bool is_export);
void block_file_unref(struct block_file *file);
DEFINE_CLEANUP(struct block_file *, block_file_unref)

struct block {
	atomic_uint references;
	int version; /* of its content's layout */
	struct block_info info;
	struct block_file *file;	 /* NULL if it is in memory */
	uint64_t place;			 /* in the file: a row, or an offset */
	uint64_t n_samples, n_shortened; /* only in memory; the second counts what lost detail */
	/* Of stacks, the last piece that they need; of a piece, the one before. It may be NULL. */
	struct block *dictionary;
	size_t size; /* packed */
	char packed[];
};

struct block *block_pack(const struct block_info *info, const struct buffer *content);
struct block *block_in_file(const struct block_info *info, struct block_file *file, uint64_t place,
			    size_t size);
struct block *block_ref(struct block *block);
void block_unref(struct block *block);
DEFINE_CLEANUP(struct block *, block_unref)

/* `content` is left pointing into `plain`. False if the bytes are damaged, too many, or those of
 * another block. */
bool block_unpack(const struct block *block, const char *packed, struct buffer *plain,
		  struct reader *content);

/* Whether a piece's bytes are sound, which this tells without unpacking them. */
bool piece_is_sealed(const struct block *piece, const char *packed);

/* By kind, run and time, with each block before those that it is the sum of. */
int block_compare(const struct block *a, const struct block *b);

/* It holds a reference to each. */
typedef ARRAY(struct block *) block_list;

void block_list_release(block_list *list);
DEFINE_CLEANUP_IN_PLACE(block_list, block_list_release)
void block_list_remove(block_list *list, size_t first, size_t count);
void block_list_sort(block_list *list);

/* Whether the dictionary that ends with `last`, which may be NULL, has the piece's entries. */
static inline bool piece_is_within(const struct block *piece, const struct block *last)
{
	return last && piece->info.run == last->info.run &&
	       piece->info.span.to_ns <= last->info.span.to_ns;
}

/* Appends, in their order, the pieces up to `last` that are not within `known`. */
void block_list_add_pieces(block_list *list, struct block *last, const struct block *known);
/* Takes the pieces out of a file's blocks from `first` on, which are in the file's order, and has
 * the others refer to them. Unless `last` is NULL, it has the file's last piece before and after.
 */
void block_list_link(block_list *list, size_t first, struct block **last);
