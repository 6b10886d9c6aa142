/* Reads CRuby's objects, none of which is trusted, and copies texts into the record. */
#pragma once

#include "runtime.h"

#include "cgprofd/ruby.h"

#define RUBY_LONGEST_TEXT 512
#define RUBY_MEMO_BITS 4
#define RUBY_MEMOS (1 << RUBY_MEMO_BITS)
#define RUBY_IDS_TOGETHER 512

/* A frame takes several turns of one loop, each for one of these. Loops within loops would have the
 * verifier go through the inner ones many times. */
enum ruby_step {
	RUBY_STEP_FRAME,
	RUBY_STEP_METHOD,
	RUBY_STEP_CLASS,
	RUBY_STEP_VARIABLE,
	RUBY_STEP_SYMBOL,
	RUBY_STEP_TEXT,
	RUBY_STEP_STOP,
};

struct ruby_walk {
	__u64 sp, tls_vector, module, tls; /* for the search for the context */
	__u64 frame, end, native_top;
	__u64 name_id, shapes;
	__u32 step, status;
	__u32 depth, n_frames; /* that have been read, and written */
	__u32 done, size;      /* of the record, without and with the frame in the making */

	struct {
		struct ruby_frame made;
		__u64 strings[RUBY_TEXTS];
		__u64 id, class;
		__u64 environment, flags, method_iseq;
		__u64 cursor, variables; /* of the search in a class */
		__u32 turns, text, is_singleton;
	} now;

	/* Memos of the texts that are in the record, and of classes' names or attached objects.
	 * Each part of a frame has its own, so that they cannot crowd out each other. */
	__u64 copied[RUBY_TEXTS][RUBY_MEMOS], classes[RUBY_MEMOS];
	struct ruby_piece pieces[RUBY_TEXTS][RUBY_MEMOS];
	__u64 class_values[RUBY_MEMOS];

	/* Decisions pass through here, so that the verifier's paths meet again after each. */
	__u64 word;
	union ruby_object object;
	struct ruby_control_frame control;
	union {
		struct ruby_context context;
		struct ruby_environment environment;
		struct ruby_iseq_body body;
		struct ruby_lines lines;
		struct ruby_definition definition;
		struct ruby_table table;
		struct ruby_table_entry entry;
		struct ruby_shape shape;
	};
};

_Static_assert(sizeof(struct ruby_walk) <= sizeof(__u64[WORKSPACE_WORDS]), "no room");
_Static_assert(sizeof(struct ruby_recipe) <= RECIPE_SIZE, "no room");

static __always_inline struct ruby_walk *ruby_walk(const struct capture *capture)
{
	return (void *)capture->scratch->workspace;
}

static __always_inline const struct ruby_recipe *ruby_recipe(const struct capture *capture)
{
	return (const void *)capture->scratch->sample.recipe.details;
}

static __always_inline const struct ruby_layout *ruby_layout(const struct capture *capture)
{
	return &ruby_recipe(capture)->layout;
}

/* A read that fails leaves zeros. */
#define RB_READ(capture, member, address)                          \
	read_user((capture)->sleeper, &ruby_walk(capture)->member, \
		  sizeof(ruby_walk(capture)->member), address)

static __always_inline __u64 rb_word(const struct capture *capture, __u64 address)
{
	RB_READ(capture, word, address);
	return ruby_walk(capture)->word;
}

static __always_inline __u64 rb_global(const struct capture *capture, __s64 place)
{
	return rb_word(capture, capture->scratch->sample.recipe.anchor + place);
}

/* Takes the object in hand, and returns its flags. */
static __always_inline __u64 rb_take(const struct capture *capture, __u64 address)
{
	RB_READ(capture, object, address);
	return ruby_walk(capture)->object.flags;
}

/* Of the object in hand, which is at `array`; 0 if that is no array. */
static __always_inline __u64 rb_item(const struct capture *capture, __u64 array, __u64 index)
{
	const union ruby_object *object = &ruby_walk(capture)->object;
	__u64 items = array + __builtin_offsetof(union ruby_object, array.count);

	if ((object->flags & RUBY_TYPE_MASK) != RUBY_ARRAY)
		return 0;
	if (!(object->flags & RUBY_ARRAY_IS_EMBEDDED)) {
		if (index >= object->array.count)
			return 0;
		items = object->array.items;
	}
	return rb_word(capture, items + index * sizeof(__u64));
}

/* The table of symbols is an array of arrays, which have a string and a symbol for each id. */
static __always_inline enum ruby_step rb_name_symbol(const struct capture *capture)
{
	struct ruby_walk *walk = ruby_walk(capture);
	__u64 array = rb_global(capture, ruby_recipe(capture)->symbols);

	if (walk->now.id > ruby_layout(capture)->last_operator_id)
		walk->now.id >>= RUBY_ID_SHIFT;
	rb_take(capture, array);
	array = rb_item(capture, array, walk->now.id / RUBY_IDS_TOGETHER);
	rb_take(capture, array);
	walk->now.strings[RUBY_LABEL] =
		rb_item(capture, array, walk->now.id % RUBY_IDS_TOGETHER * 2);
	walk->now.made.flags |= RUBY_FRAME_BY_ID;
	return RUBY_STEP_TEXT;
}

/* Of a text that is too long, takes the end. The caller has seen to the room. */
static __always_inline bool rb_copy_string(const struct capture *capture, struct ruby_piece *piece,
					   __u64 string)
{
	struct ruby_walk *walk = ruby_walk(capture);
	struct raw_sample *sample = &capture->scratch->sample;
	union ruby_object *object = &walk->object;
	__u64 flags = rb_take(capture, string), from, size, at;

	if ((flags & RUBY_TYPE_MASK) != RUBY_STRING)
		return false;
	if (!(flags & RUBY_STRING_IS_APART)) {
		object->string.bytes = string + ruby_layout(capture)->string_embedded;
		if (ruby_layout(capture)->version == 301)
			object->string.size = flags >> RUBY_STRING_SIZE_SHIFT & 31;
	}
	barrier();
	at = walk->size % MAX_RECORD;
	size = lesser(object->string.size, RUBY_LONGEST_TEXT);
	from = object->string.bytes + object->string.size - size;
	barrier_var(size);
	if (size > RUBY_LONGEST_TEXT)
		return false;
	*piece = (struct ruby_piece){ at, size };
	if (read_user(capture->sleeper, sample->data + at, size, from)) {
		from -= sample->recipe.anchor;
		size = sizeof(from);
		__builtin_memcpy(sample->data + at, &from, sizeof(from));
		piece->size |= RUBY_PIECE_IN_FILE;
	}
	walk->size += size;
	return true;
}

static __always_inline __u64 rb_memo_slot(__u64 object)
{
	__u64 slot = hash_bits(object, RUBY_MEMO_BITS);

	barrier_var(slot);
	return slot % RUBY_MEMOS;
}

/* Returns false if it is no string. A frame may lack any text but its label. */
static __always_inline bool rb_add_text(const struct capture *capture, __u64 text)
{
	struct ruby_walk *walk = ruby_walk(capture);
	__u64 string = walk->now.strings[text], slot = rb_memo_slot(string);

	if (!string)
		return text != RUBY_LABEL;
	if (walk->copied[text][slot] != string &&
	    !rb_copy_string(capture, &walk->pieces[text][slot], string))
		return false;
	walk->copied[text][slot] = string;
	walk->now.made.texts[text] = walk->pieces[text][slot];
	return true;
}
