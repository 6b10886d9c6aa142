/* Notes the function of each of V8's frames, while the thread stands still. It searches the stack
 * for them, since native code nearer to the leaf may have put the frame pointer to other use. */
#pragma once

#include "runtime.h"

#include "cgprofd/v8.h"

#define V8_BLOCK_WORDS 128
#define V8_BLOCK (V8_BLOCK_WORDS * sizeof(__u64))
#define V8_LARGEST_FRAME (1 << 20)
#define V8_ADDRESS_MASK ((1ULL << 48) - 1)

/* In the order of their addresses. The frame pointer points at `caller`. */
struct v8_slots {
	__u64 closure, context, caller, return_address;
};

#define V8_CARRIED_WORDS (sizeof(struct v8_slots) / sizeof(__u64) - 1)

struct v8_workspace {
	__u64 sp, start, word;
	struct v8_code_bytes bytes;
	__u64 words[V8_CARRIED_WORDS + V8_BLOCK_WORDS];
};

static __always_inline struct v8_workspace *v8_space(const struct capture *capture)
{
	return (void *)capture->scratch->workspace;
}

/* A read that fails leaves zeros. */
static __always_inline __u64 v8_word(const struct capture *capture, __u64 address)
{
	struct v8_workspace *space = v8_space(capture);

	read_user(capture->sleeper, &space->word, sizeof(space->word), address);
	return space->word;
}

static __always_inline __u32 v8_check_at(const struct capture *capture, __u64 address)
{
	struct v8_code_bytes *bytes = &v8_space(capture)->bytes;

	read_user(capture->sleeper, bytes, sizeof(*bytes),
		  (address & V8_ADDRESS_MASK) - sizeof(*bytes));
	return v8_check(bytes);
}

/* An object that the collector has just moved is whole, but has its new address for a map. */
static __always_inline void v8_note_function(const struct capture *capture, struct v8_frame *frame,
					     __u64 closure)
{
	const struct v8_recipe *recipe = (void *)capture->scratch->sample.recipe.details;
	__u64 shared = v8_word(capture, closure - V8_TAG + recipe->closure_shared);
	__u64 map = v8_word(capture, shared - V8_TAG), script;

	if (!v8_is_object(map)) {
		shared = map + V8_TAG;
		map = v8_word(capture, map);
	}
	if ((__u16)v8_word(capture, map - V8_TAG + V8_MAP_TYPE) != recipe->shared_type)
		return;
	script = v8_word(capture, shared - V8_TAG + recipe->shared_script);
	frame->shared = shared;
	frame->identity = v8_word(capture, script - V8_TAG + V8_SCRIPT_ID);
	frame->identity = v8_identity(frame->identity,
				      v8_word(capture, shared - V8_TAG + recipe->shared_flags));
}

/* Each step takes one more word, and tries it as a frame's return address. */
static long v8_search(__u32 step, struct capture *capture)
{
	struct raw_sample *sample = &capture->scratch->sample;
	struct v8_workspace *space = v8_space(capture);
	__u64 address = space->start + step * sizeof(__u64), fp = address - sizeof(__u64), at;
	const struct v8_slots *slots = (void *)&space->words[step % V8_BLOCK_WORDS];
	struct v8_frame *frame;

	if (address % V8_BLOCK == 0) {
		__builtin_memcpy(space->words, space->words + V8_BLOCK_WORDS,
				 V8_CARRIED_WORDS * sizeof(__u64));
		read_user(capture->sleeper, space->words + V8_CARRIED_WORDS, V8_BLOCK, address);
	}
	if (slots->caller - address > V8_LARGEST_FRAME || fp <= space->sp)
		return false;
	if (!v8_is_marker(slots->context) &&
	    !(v8_is_object(slots->context) && v8_is_object(slots->closure)))
		return false;
	at = sample->record_size;
	barrier_var(at);
	if (at >= V8_MOST_FRAMES * sizeof(*frame))
		return true;
	frame = (void *)sample->data + at;
	sample->record_size += sizeof(*frame);
	*frame = (struct v8_frame){ fp - space->sp };
	frame->return_check = v8_check_at(capture, slots->return_address);
	if (v8_is_object(slots->context))
		v8_note_function(capture, frame, slots->closure);
	return false;
}

static __always_inline void capture_v8(struct capture *capture)
{
	struct raw_sample *sample = &capture->scratch->sample;
	const struct v8_recipe *recipe = (void *)sample->recipe.details;
	struct v8_workspace *space = v8_space(capture);
	struct v8_record *record = (void *)sample->data;
	__u64 depth;

	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_loop))
		return;
	space->sp = record->sp = sample->registers[recipe->sp_register % 32];
	space->start = space->sp & ~(V8_BLOCK - 1);
	space->word = sample->registers[recipe->link_register % 32];
	if (!recipe->link_register)
		v8_word(capture, space->sp);
	record->link_check = v8_check_at(capture, space->word);
	/* On arm64 the pc is the 33rd. */
	record->pc_check =
		v8_check_at(capture, sample->registers[1 + (recipe->pc_register - 1U) % 32]);
	sample->record_size = sizeof(*record);
	depth = lesser(sample->stack_start - space->start, capture->thread_pointer - space->start);
	bpf_loop(lesser(depth, 2 * capture->room) / sizeof(__u64), v8_search, capture, 0);
}
