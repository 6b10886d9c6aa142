/* Finds a Go thread's three stacks, and copies from those that the thread has left for now. */
#pragma once

#include "runtime.h"

#include "cgprofd/go.h"

/* The frames that switch stacks begin this little below the saved stack pointers. */
#define GO_MARGIN 128
#define GO_LARGEST_OWN_STACK (64 << 10)
#define GO_LARGEST_C_STACK (64 << 20)

/* All decisions pass through here, so that the verifier's paths meet again after each. */
struct go_workspace {
	struct go_g system, other;
	__u64 sp, word, top;
};

static __always_inline __u64 go_word(const struct capture *capture, __u64 address)
{
	struct go_workspace *space = (void *)capture->scratch->workspace;

	/* A read that fails leaves zeros. */
	read_user(capture->sleeper, &space->word, sizeof(space->word), address);
	return space->word;
}

static __always_inline struct go_range go_stack_of(const struct go_g *g)
{
	return (struct go_range){ g->low, g->high - g->low };
}

/* Returns 0 unless `g` leads to an m whose system stack leads back to it. */
static __always_inline __u64 go_m_of(const struct capture *capture, __u64 g)
{
	struct go_workspace *space = (void *)capture->scratch->workspace;
	__u64 m = go_word(capture, g + __builtin_offsetof(struct go_g, m));

	read_user(capture->sleeper, &space->system, sizeof(space->system), go_word(capture, m));
	return space->system.m == m ? m : 0;
}

/* arm64 keeps g in a register, and in TLS only if there is C code, which may use that register. */
static __always_inline __u64 go_find_m(const struct capture *capture,
				       const struct go_recipe *recipe)
{
	const struct raw_sample *sample = &capture->scratch->sample;
	__u64 offset = recipe->tls_offset, index = recipe->g_register, m = 0;

	if (recipe->tls_slot)
		offset = go_word(capture, sample->recipe.anchor + recipe->tls_slot);
	if (capture->thread_pointer)
		m = go_m_of(capture, go_word(capture, capture->thread_pointer + offset));
	if (!m && index)
		m = go_m_of(capture, sample->registers[index % 32]);
	return m;
}

static __always_inline void go_read_thread(const struct capture *capture,
					   const struct go_recipe *recipe, struct go_record *record)
{
	struct go_workspace *space = (void *)capture->scratch->workspace;
	struct go_g *g = &space->other;
	__u64 goroutine;

	record->system_sp = space->system.sp;
	record->vdso_sp = go_word(capture, record->m + recipe->m_vdso_sp);
	read_user(capture->sleeper, g, sizeof(*g), go_word(capture, record->m + recipe->m_gsignal));
	if (g->m == record->m)
		record->signal_stack = go_stack_of(g);
	goroutine = go_word(capture, record->m + recipe->m_curg);
	if (!goroutine)
		return;
	read_user(capture->sleeper, g, sizeof(*g), goroutine);
	if (g->m != record->m)
		return;
	record->goroutine = goroutine;
	record->goroutine_stack = go_stack_of(g);
	record->saved_sp = g->sp;
	record->saved_pc = g->pc;
	if (recipe->g_link)
		record->saved_link = go_word(capture, goroutine + recipe->g_link);
}

/* Go only guesses the bounds of a stack that C has made, and C's frames lie beyond them. */
static __always_inline bool go_made_stack(const struct go_g *g)
{
	__u64 size = g->high - g->low;

	return size <= GO_LARGEST_OWN_STACK && !((size & (size - 1)) | g->high % STACK_CHUNK);
}

static __always_inline void go_plan_system_piece(const struct capture *capture,
						 struct go_record *record, __u64 start)
{
	const struct go_workspace *space = (void *)capture->scratch->workspace;
	__u64 size = lesser(capture->scratch->sample.stack_start + sizeof(__u64) - start,
			    capture->thread_pointer - start);

	if (go_made_stack(&space->system))
		size = space->system.high - start;
	record->pieces[GO_PIECE_SYSTEM] =
		(struct go_range){ start, lesser(size, capture->room / 2) };
}

static __always_inline void go_plan_goroutine_piece(const struct capture *capture,
						    struct go_record *record, bool in_handler)
{
	struct go_range stack = record->goroutine_stack;
	__u64 room = capture->room - sizeof(*record) - record->pieces[GO_PIECE_SYSTEM].size;
	__u64 sp = go_range_holds(stack, record->vdso_sp) ? record->vdso_sp : record->saved_sp;
	__u64 top = stack.start + stack.size, size = lesser(top - sp + GO_MARGIN, stack.size);

	/* Only the handler's stack says where the signal has struck, so take all that fits. */
	if (in_handler)
		size = lesser(stack.size, room);
	record->pieces[GO_PIECE_GOROUTINE] = (struct go_range){ top - size, lesser(size, room) };
}

static __always_inline void go_plan(const struct capture *capture, const struct go_recipe *recipe,
				    struct go_record *record)
{
	struct go_workspace *space = (void *)capture->scratch->workspace;
	__u64 system_sp = record->system_sp;

	if (go_range_holds(record->goroutine_stack, space->sp)) {
		space->top = record->goroutine_stack.start + record->goroutine_stack.size;
		/* If C has called back, its frames belong between the goroutine's. */
		if (!go_made_stack(&space->system) &&
		    go_word(capture, system_sp + recipe->callback_slot) - system_sp <
			    GO_LARGEST_C_STACK)
			go_plan_system_piece(capture, record, system_sp - GO_MARGIN);
	} else if (go_range_holds(record->signal_stack, space->sp)) {
		space->top = record->signal_stack.start + record->signal_stack.size;
		go_plan_system_piece(capture, record, system_sp - capture->room / 4);
		go_plan_goroutine_piece(capture, record, true);
	} else {
		if (go_made_stack(&space->system) &&
		    go_range_holds(go_stack_of(&space->system), space->sp))
			space->top = space->system.high;
		go_plan_goroutine_piece(capture, record, false);
	}
}

/* Page by page, since one that was never touched cannot be read. */
static __always_inline void go_copy(const struct capture *capture, struct go_range *piece)
{
	struct raw_sample *sample = &capture->scratch->sample;
	volatile __u64 *done = &((struct go_workspace *)capture->scratch->workspace)->word;

	piece->size &= ~7ULL;
	*done = 0;
	/* Linux 6.1 rejects the loop that clang would make, which is entered in its middle. */
#pragma unroll
	for (__u32 chunk = 0; chunk <= MAX_RECORD / STACK_CHUNK; chunk++) {
		__u64 from = piece->start + *done, at = sample->record_size + *done;
		__u64 length = lesser(STACK_CHUNK - from % STACK_CHUNK, piece->size - *done);

		if (!length)
			break;
		*done += length;
		barrier_var(at);
		barrier_var(length);
		if (at > MAX_RECORD || length > STACK_CHUNK)
			break;
		read_user(capture->sleeper, sample->data + at, length, from);
	}
	sample->record_size += piece->size;
}

static __always_inline void capture_go(struct capture *capture)
{
	struct raw_sample *sample = &capture->scratch->sample;
	struct go_workspace *space = (void *)capture->scratch->workspace;
	const struct go_recipe *recipe = (void *)sample->recipe.details;
	struct go_record *record = (void *)sample->data;

	*record = (struct go_record){};
	sample->record_size = sizeof(*record);
	record->m = go_find_m(capture, recipe);
	if (!record->m)
		return;
	space->sp = sample->registers[recipe->sp_register % 32];
	space->top = 0;
	go_read_thread(capture, recipe, record);
	go_plan(capture, recipe, record);
	go_copy(capture, &record->pieces[GO_PIECE_SYSTEM]);
	go_copy(capture, &record->pieces[GO_PIECE_GOROUTINE]);
	capture->stack_top = space->top;
}
