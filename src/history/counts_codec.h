/* A block of counts holds consecutive steps of one run. docs/history-format.md has its layout. */
#pragma once

#include "cgroup/selector.h"
#include "counts/step.h"
#include "history/block.h"

#define MAX_BLOCK_STEPS 256
#define MAX_STORED_COLUMNS 64
#define MAX_STORED_REASONS 16
#define MAX_STORED_KINDS (FIRST_CGROUP_KEY - WAIT_BUCKETS)
/* A larger step must be shrunk before it is encoded. */
#define STEP_MEMORY (24 << 20)

struct counts_encoder {
	struct cgroup_table cgroups;
	struct snapshot_header last; /* the last step's, which gives the block its events */
	struct buffer steps, host_uses;
	struct span span;
	size_t n_steps, memory; /* the second is more than decoding them takes */
};

void counts_encoder_init(struct counts_encoder *encoder);
void counts_encoder_release(struct counts_encoder *encoder);
DEFINE_CLEANUP_IN_PLACE(struct counts_encoder, counts_encoder_release)
/* Each step begins where the last ended, and has the same events. */
void counts_encoder_add(struct counts_encoder *encoder, const struct step *step);
/* There must have been a step. */
struct block *counts_encoder_pack(const struct counts_encoder *encoder, uint64_t run, int tier);

/* What the names in a block's head mean to this version. A column or a reason that it does not know
 * is NO_COLUMN or N_REASONS, and its figures are skipped. A kind of culprit that it does not know
 * is CULPRIT_OTHER. */
struct counts_layout {
	int columns[MAX_STORED_COLUMNS];
	enum reason reasons[MAX_STORED_REASONS];
	bool is_unknown_limit[MAX_STORED_REASONS]; /* its reason is the one that it is a part of */
	enum culprit_kind kinds[MAX_STORED_KINDS];
	size_t n_reasons, n_kinds;
	uint64_t of_usages,
		of_readings; /* a bit for each of `columns`, by its rule over the tree */
};

/* Its bytes are untrusted. Once they prove unsound, `in.failed` is set and no step follows. */
struct counts_decoder {
	struct reader in, host_uses; /* the second is empty if the block has none */
	struct step *step;	     /* the same one for each step, so ids last for the block */
	int version;
	struct counts_layout layout;
	uint64_t measured; /* the bits of the layout's columns that the step's usages have */
	bool *selected;
	uint32_t n_cgroups;
	size_t steps_left;
	struct span left;
	bool partial;  /* the block itself leaves cgroups out */
	bool skimming; /* the present row is not wanted */
	/* Set these after the init. */
	bool usage_only; /* tallies may lack their waits */
	bool no_readings;
	bool readings_only; /* rows may lack their tallies */
	/* By id, or NULL for all. Any other row keeps only its usage, the peers that it blocked on,
	 * and its calls to wanted rows. */
	const bool *wanted;
};

/* Rows that a decided `selector`, if any, does not include are skipped. */
void counts_decoder_init(struct counts_decoder *decoder, struct reader content, int version,
			 struct span span, const struct selector *selector);
void counts_decoder_release(struct counts_decoder *decoder);
DEFINE_CLEANUP_IN_PLACE(struct counts_decoder, counts_decoder_release)
/* The next step that overlaps `window`, or NULL. Without `figures`, its rows are only listed. */
struct step *counts_decoder_next(struct counts_decoder *decoder, struct span window, bool figures);

/* What the two halves share. */
enum {
	STEPS_HAVE_WAITS = 1 << 0,
	STEPS_OF_NAMESPACE = 1 << 1,
	STEPS_FILTERED = 1 << 2,
	STEPS_HAVE_HOST = 1 << 3,
};

enum {
	EVENT_WAS_MEASURED = 1 << 0,
	EVENT_WAS_MULTIPLEXED = 1 << 1,
};

enum {
	ROW_REMOVED = 1 << 0,
	ROW_HAS_SELF = 1 << 1,
	ROW_HAS_DEPARTED = 1 << 2,
	ROW_HAS_READINGS = 1 << 3,
	ROW_FLAGS = 1 << 4,
};

_Static_assert(EVENT_COLUMNS == 4 && FIRST_CGROUP_KEY == 64 && MAX_PEERS == 64 &&
		       WAIT_BUCKETS == 50 && WAIT_FIRST_POWER == 10,
	       "stored blocks have these keys and columns of events; others need a new version");
