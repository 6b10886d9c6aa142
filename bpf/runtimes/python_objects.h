/* Reads CPython's objects, none of which is trusted, and copies texts into the record. */
#pragma once

#include "runtime.h"

#include "cgprofd/python.h"

#define LONGEST_TEXT 512
#define LONGEST_LINES 8192
#define MEMO_BITS 4
#define BYTES_FLAG (1UL << 27)
#define STR_FLAG (1UL << 28)

struct python_object {
	__u8 bytes[PY_LARGEST_OBJECT + sizeof(__u64)];
};

/* Files, and the functions of a recursion, are copied once. Each part of a frame has memos of its
 * own, so that they cannot crowd out each other. */
struct python_memo {
	__u64 object;
	struct python_piece piece;
};

struct python_memos {
	struct python_memo all[1 << MEMO_BITS];
};

struct python_walk {
	__u64 interpreter, thread, frame, c_frame, code;
	__u64 code_type, str_type, bytes_type; /* once they have been checked */
	__u64 mro, n_classes, name, hash, qualified_name;
	__u32 size, line_bytes; /* of the record */
	__u32 status;
	struct python_frame made;
	struct python_object frame_copy, code_copy, other;
	struct python_memos names, files, lines;
};

_Static_assert(sizeof(struct python_walk) <= sizeof(__u64[WORKSPACE_WORDS]), "no room");
_Static_assert(sizeof(struct python_recipe) <= RECIPE_SIZE, "no room");

static __always_inline struct python_walk *python_walk(const struct capture *capture)
{
	return (void *)capture->scratch->workspace;
}

static __always_inline const struct python_recipe *python_recipe(const struct capture *capture)
{
	return (const void *)capture->scratch->sample.recipe.details;
}

#define PY_AT(capture, offset) (python_recipe(capture)->at[offset])
#define PY_FIELD(type, capture, copy, offset) \
	(*(const type *)&(copy)->bytes[PY_AT(capture, offset) % PY_LARGEST_OBJECT])

/* 0 if it cannot be read. */
static __always_inline __u64 read_word(const struct capture *capture, __u64 address)
{
	__u64 word = 0;

	read_user(capture->sleeper, &word, sizeof(word), address);
	return word;
}

static __always_inline __u64 py_word(const struct capture *capture, __u64 object,
				     enum python_offset offset)
{
	return read_word(capture, object + PY_AT(capture, offset));
}

static __always_inline bool py_copy(const struct capture *capture, struct python_object *copy,
				    __u64 object, enum python_offset size)
{
	return !read_user(capture->sleeper, copy->bytes, PY_AT(capture, size) % PY_LARGEST_OBJECT,
			  object);
}

/* Types are known by what they say of themselves, since their symbols may be a program's copies. */
static __always_inline bool py_has_type(const struct capture *capture, __u64 *checked, __u64 flag)
{
	__u64 type = PY_FIELD(__u64, capture, &python_walk(capture)->other, PY_OBJECT_TYPE);

	if (type != *checked && !(py_word(capture, type, PY_TYPE_FLAGS) & flag))
		return false;
	*checked = type;
	return type;
}

static __always_inline struct python_memo *py_memo(struct python_memos *memos, __u64 object)
{
	return &memos->all[hash_bits(object, MEMO_BITS) % (1 << MEMO_BITS)];
}

/* The caller has seen to the room. */
static __always_inline void py_append(const struct capture *capture, struct python_piece *piece,
				      __u64 from, __u64 size)
{
	struct python_walk *walk = python_walk(capture);
	__u64 at = walk->size % MAX_RECORD;

	barrier_var(size);
	if (size > LONGEST_LINES ||
	    read_user(capture->sleeper, capture->scratch->sample.data + at, size, from))
		return;
	piece->offset = at;
	piece->size = size;
	walk->size += size;
}

/* Of a text that is too long, takes the end. */
static __noinline void py_add_text(const struct capture *capture, struct python_piece *piece,
				   struct python_memos *memos, __u64 object)
{
	struct python_walk *walk = python_walk(capture);
	struct python_memo *memo = py_memo(memos, object);
	__u64 state, size, kept;

	*piece = memo->piece;
	if (memo->object == object)
		return;
	piece->size = 0;
	if (!py_copy(capture, &walk->other, object, PY_STR_ASCII_DATA) ||
	    !py_has_type(capture, &walk->str_type, STR_FLAG))
		return;
	state = PY_FIELD(__u32, capture, &walk->other, PY_STR_STATE) >>
		PY_AT(capture, PY_STR_WIDTH_BIT) % 32;
	/* Only a compact string has its characters right behind it. */
	if (!(state & 8))
		return;
	piece->width = state & 7;
	size = PY_FIELD(__u64, capture, &walk->other, PY_OBJECT_LENGTH) * (state & 7);
	kept = lesser(size, LONGEST_TEXT);
	size += state & 16 ? PY_AT(capture, PY_STR_ASCII_DATA) : PY_AT(capture, PY_STR_OTHER_DATA);
	py_append(capture, piece, object + size - kept, kept);
	*memo = (struct python_memo){ object, *piece };
}

/* Takes the start of a table of lines, as far as it is likely to be needed. Only one that is cut
 * short has a width. */
static __noinline void py_add_lines(const struct capture *capture, struct python_piece *piece,
				    __u64 object, __u64 wanted)
{
	struct python_walk *walk = python_walk(capture);
	struct python_memo *memo = py_memo(&walk->lines, object);
	__u64 whole, size;

	*piece = memo->piece;
	if (memo->object == object && (!piece->width || piece->size >= wanted))
		return;
	piece->size = 0;
	if (!py_copy(capture, &walk->other, object, PY_BYTES_DATA) ||
	    !py_has_type(capture, &walk->bytes_type, BYTES_FLAG))
		return;
	whole = PY_FIELD(__u64, capture, &walk->other, PY_OBJECT_LENGTH);
	size = lesser(whole, lesser(wanted, LONGEST_LINES));
	/* Names matter more than lines. */
	if (walk->line_bytes + size > capture->room / 2 || walk->size + size > capture->room)
		return;
	piece->width = size < whole;
	py_append(capture, piece, object + PY_AT(capture, PY_BYTES_DATA), size);
	walk->line_bytes += size;
	*memo = (struct python_memo){ object, *piece };
}
