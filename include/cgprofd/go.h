/* What the sampler is told about a Go program, and what it records. Include the __u64 family first.
 *
 * A thread of Go's (an m) has three stacks: that of the goroutine which it runs (curg), the system
 * stack (g0) for the scheduler and for C, and one for signal handlers (gsignal). Each has a g. */
#pragma once

/* The start of a g, which is the same in every version. */
struct go_g {
	__u64 low, high; /* of its stack */
	__u64 guards[2], panic, defer;
	__u64 m;
	__u64 sp, pc; /* where it has left its stack */
};

/* The details of a recipe. */
struct go_recipe {
	__s64 tls_offset; /* of the current g, from the thread pointer; or 0 */
	__s64 tls_slot;	  /* in a library: where the loader puts that offset, from the anchor */
	__u32 m_gsignal, m_curg, m_vdso_sp;
	__u32 g_link;	     /* the saved link register; 0 if the architecture has none */
	__u32 callback_slot; /* where a callback's frame keeps the system stack's earlier place */
	__u32 sp_register, g_register; /* in struct pt_regs; the second may be 0 for none */
	__u32 unused;
};

struct go_range {
	__u64 start, size;
};

enum go_piece {
	GO_PIECE_SYSTEM,
	GO_PIECE_GOROUTINE,
	GO_PIECES,
};

/* The bytes of the pieces follow, in order. */
struct go_record {
	__u64 m;	 /* 0 if the thread has none, and then all is zeros */
	__u64 goroutine; /* 0 if the thread runs none */
	struct go_range goroutine_stack, signal_stack;
	__u64 saved_sp, saved_pc, saved_link; /* of the goroutine */
	__u64 system_sp;		      /* where a switch to the system stack arrives */
	__u64 vdso_sp;			      /* of the function that has called into the vDSO */
	struct go_range pieces[GO_PIECES];
};

static inline int go_range_holds(struct go_range range, __u64 address)
{
	return address - range.start < range.size;
}
