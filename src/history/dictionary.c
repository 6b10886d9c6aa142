#include "history/dictionary.h"

#include <assert.h>
/* Most entries are short, and a call would cost as much as hashing them. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/random.h"
#include "history/dictionary_reader.h"

/* A reader unpacks a whole piece for one entry, but smaller ones compress worse. */
#define PIECE_SIZE (64 << 10)
/* With more, the next block begins a new dictionary. */
#define FULL_ENTRIES (7 << 18)
#define FULL_PIECES (MAX_PIECES / 2)
/* Stacks are added in groups of whole cgroups, each of at least so many stacks. */
#define GROUP_SIZE 128
/* About as many reads as a CPU has under way at once. */
#define AHEAD 12
#define PENDING UINT32_MAX

/* An entry is known by 96 bits of a hash with a secret seed. In a full dictionary, the chance that
 * two entries have the same ones is below 1 in 10^16. */
struct fingerprint {
	uint64_t low;
	uint32_t high, id_plus_one;
};

void dictionary_release(struct dictionary *dictionary)
{
	block_unref(dictionary->last);
	free(dictionary->slots);
	buffer_release(&dictionary->open);
	*dictionary = (struct dictionary){ dictionary->tier };
}

static bool is_full(const struct block *last)
{
	size_t count = 0;

	for (const struct block *piece = last; piece; piece = piece->dictionary)
		count++;
	return count >= FULL_PIECES || (last && last->info.span.to_ns >= FULL_ENTRIES);
}

bool dictionary_is_full(const struct dictionary *dictionary)
{
	return is_full(dictionary->last);
}

size_t dictionary_memory(const struct dictionary *dictionary)
{
	return dictionary->n_slots * sizeof(struct fingerprint) + dictionary->packed_size;
}

static struct fingerprint fingerprint_of(const struct dictionary *dictionary, enum entry_type type,
					 const void *key, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(key, size, dictionary->seed);

	return (struct fingerprint){ hash.low64 ^ type, hash.high64 };
}

static struct fingerprint *first_slot(const struct dictionary *dictionary, struct fingerprint print)
{
	return &dictionary->slots[print.high * (uint64_t)dictionary->n_slots >> 32];
}

/* The entry's slot, or the empty one where it belongs. */
static inline struct fingerprint *slot_of(const struct dictionary *dictionary,
					  struct fingerprint print)
{
	struct fingerprint *slot = first_slot(dictionary, print);

	while (slot->id_plus_one && (slot->low != print.low || slot->high != print.high))
		if (++slot == dictionary->slots + dictionary->n_slots)
			slot = dictionary->slots;
	return slot;
}

static void reserve(struct dictionary *dictionary, size_t more)
{
	size_t needed = dictionary->count + more, n_old = dictionary->n_slots;
	AUTO_FREE struct fingerprint *old = NULL;

	if (dictionary->slots && 4 * needed < 3 * n_old)
		return;
	old = dictionary->slots;
	dictionary->n_slots = 2 * needed + 64;
	dictionary->slots = xcalloc(dictionary->n_slots, sizeof(*old));
	for (size_t i = 0; old && i < n_old; i++)
		if (old[i].id_plus_one)
			*slot_of(dictionary, old[i]) = old[i];
}

static int learn_entries(struct dictionary *dictionary, struct dictionary_reader *reader,
			 uint32_t count)
{
	struct fingerprint prints[AHEAD];
	struct error ignored;

	reserve(dictionary, count);
	for (uint32_t first = 0; first < count; first += AHEAD) {
		uint32_t n = MIN(AHEAD, count - first);

		for (uint32_t i = 0; i < n; i++) {
			struct entry entry;

			if (dictionary_reader_get(reader, first + i, &entry, &ignored) < 0)
				return -1;
			prints[i] = fingerprint_of(dictionary, entry.type, entry.key, entry.size);
			prints[i].id_plus_one = first + i + 1;
			__builtin_prefetch(first_slot(dictionary, prints[i]));
		}
		for (uint32_t i = 0; i < n; i++)
			*slot_of(dictionary, prints[i]) = prints[i];
	}
	dictionary->count = count;
	return 0;
}

void dictionary_resume(struct dictionary *dictionary, struct block_reader *blocks,
		       struct block *last)
{
	AUTO(dictionary_reader_release) struct dictionary_reader reader = { blocks };
	struct error ignored;

	if (last && !is_full(last) && last->info.run == dictionary->id &&
	    last->info.span.to_ns == dictionary->count) {
		block_ref(last);
		block_unref(dictionary->last);
		dictionary->last = last;
		return;
	}
	dictionary_release(dictionary);
	if (!last || is_full(last) || block_reader_check(blocks, last, &ignored) < 0 ||
	    dictionary_reader_open(&reader, last, &ignored) < 0)
		return;
	dictionary->id = last->info.run;
	dictionary->seed = random_number();
	dictionary->last = block_ref(last);
	if (learn_entries(dictionary, &reader, last->info.span.to_ns) < 0)
		dictionary_release(dictionary);
}

void dictionary_end_piece(struct dictionary *dictionary)
{
	struct span ids = { dictionary->last ? dictionary->last->info.span.to_ns : 0,
			    dictionary->count };
	const struct block_info info = { PIECE_KIND, dictionary->tier, dictionary->id, ids, ids };
	struct block *piece;

	if (!dictionary->open.size)
		return;
	piece = block_pack(&info, &dictionary->open);
	piece->dictionary = dictionary->last;
	dictionary->last = piece;
	dictionary->packed_size += sizeof(*piece) + piece->size;
	dictionary->open.size = 0;
}

/* An entry of the source's table that the present group of stacks needs. */
struct wanted {
	const void *key; /* with the dictionary's ids */
	size_t size;
	uint32_t *id_plus_one;
	struct fingerprint print;
};

typedef ARRAY(struct wanted) wanted_list;

struct addition {
	struct dictionary *dictionary;
	const struct stacks *from;
	uint32_t *ids[ENTRY_STACK + 1]; /* by type and the source's id: the dictionary's plus one */
	wanted_list wanted[ENTRY_STACK + 1];
	struct buffer keys, entry;
	size_t n_frames; /* of the wanted stacks */
};

/* Returns whether the entry was not wanted before. */
static inline bool want(struct addition *addition, enum entry_type type,
			const struct interner *table, uint32_t id)
{
	uint32_t *id_plus_one = &addition->ids[type][id];

	if (*id_plus_one)
		return false;
	*id_plus_one = PENDING;
	PUSH(addition->wanted[type],
	     ((struct wanted){ interner_key(table, id), interner_size(table, id), id_plus_one }));
	return true;
}

static void want_stack(struct addition *addition, uint32_t id)
{
	const struct stacks *from = addition->from;
	struct stack stack;

	if (!want(addition, ENTRY_STACK, &from->stacks, id))
		return;
	stack = stacks_get(from, id);
	addition->n_frames += stack.depth;
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame_key *frame;

		if (!want(addition, ENTRY_FRAME, &from->frames, stack.frames[i]))
			continue;
		frame = interner_key(&from->frames, stack.frames[i]);
		want(addition, ENTRY_TEXT, &from->texts, frame->function);
		want(addition, ENTRY_TEXT, &from->texts, frame->file);
		want(addition, ENTRY_TEXT, &from->texts, frame->build_id);
		want(addition, ENTRY_TEXT, &from->texts, frame->source);
	}
}

/* Gives the known entries their ids, and leaves the others in the list. */
static void keep_unknown(struct addition *addition, enum entry_type type)
{
	struct dictionary *dictionary = addition->dictionary;
	wanted_list *list = &addition->wanted[type];
	size_t count = list->count;

	list->count = 0;
	for (size_t i = 0; i < count + AHEAD; i++) {
		if (i < count) {
			struct wanted *next = &list->items[i];

			next->print = fingerprint_of(dictionary, type, next->key, next->size);
			__builtin_prefetch(first_slot(dictionary, next->print));
		}
		if (i >= AHEAD) {
			const struct wanted *due = &list->items[i - AHEAD];

			*due->id_plus_one = slot_of(dictionary, due->print)->id_plus_one;
			if (!*due->id_plus_one)
				list->items[list->count++] = *due;
		}
	}
	reserve(dictionary, list->count);
}

/* Gives an entry the next id, and returns true, unless the source had it twice. */
static bool take_id(struct dictionary *dictionary, const struct wanted *wanted)
{
	struct fingerprint *slot = slot_of(dictionary, wanted->print);
	bool is_new = !slot->id_plus_one;

	if (is_new && dictionary->open.size >= PIECE_SIZE)
		dictionary_end_piece(dictionary);
	if (is_new) {
		*slot = wanted->print;
		slot->id_plus_one = ++dictionary->count;
	}
	*wanted->id_plus_one = slot->id_plus_one;
	return is_new;
}

static void put_entry(struct dictionary *dictionary, enum entry_type type, const char *bytes,
		      size_t size)
{
	varint_put(&dictionary->open, size << ENTRY_TYPE_BITS | type);
	buffer_add(&dictionary->open, bytes, size);
}

static void add_texts(struct addition *addition)
{
	keep_unknown(addition, ENTRY_TEXT);
	FOR_EACH(text, addition->wanted[ENTRY_TEXT])
		if (take_id(addition->dictionary, text))
			put_entry(addition->dictionary, ENTRY_TEXT, text->key, text->size);
}

static void put_frame(struct dictionary *dictionary, const struct frame_key *frame)
{
	const uint64_t fields[FRAME_FIELDS] = {
		[FIELD_FUNCTION] = dictionary->count - 1 - frame->function,
		[FIELD_FILE] = frame->file,
		[FIELD_BUILD_ID] = frame->build_id,
		[FIELD_SOURCE] = frame->source,
		[FIELD_LANGUAGE] = frame->language,
		[FIELD_KIND] = frame->kind,
		[FIELD_FLAGS] = frame->flags,
		[FIELD_LINE] = frame->line,
		[FIELD_OFFSET] = frame->offset,
		[FIELD_INTO] = frame->into,
		[FIELD_BIAS] = zigzag(frame->address - frame->offset),
		[FIELD_PROCESS] = frame->process,
	};
	char bytes[FRAME_FIELDS * VARINT_SIZE], *end = bytes;
	int count = FRAME_FIELDS;

	while (count && !fields[count - 1])
		count--;
	for (int i = 0; i < count; i++)
		end = varint_write(end, fields[i]);
	put_entry(dictionary, ENTRY_FRAME, bytes, end - bytes);
}

static void add_frames(struct addition *addition)
{
	wanted_list *frames = &addition->wanted[ENTRY_FRAME];
	struct frame_key *key =
		(void *)buffer_reserve(&addition->keys, frames->count * sizeof(*key));
	const uint32_t *texts = addition->ids[ENTRY_TEXT];

	FOR_EACH(frame, *frames) {
		*key = *(const struct frame_key *)frame->key;
		key->function = texts[key->function] - 1;
		key->file = texts[key->file] - 1;
		key->build_id = texts[key->build_id] - 1;
		key->source = texts[key->source] - 1;
		frame->key = key++;
	}
	keep_unknown(addition, ENTRY_FRAME);
	FOR_EACH(frame, *frames)
		if (take_id(addition->dictionary, frame))
			put_frame(addition->dictionary, frame->key);
}

static struct stack stack_of(const struct wanted *wanted)
{
	return (struct stack){ wanted->key, wanted->size / sizeof(uint32_t) };
}

static int by_frames(const void *left, const void *right)
{
	struct stack a = stack_of(left), b = stack_of(right);
	size_t shared = stack_shared(a, b);

	if (shared == a.depth || shared == b.depth)
		return COMPARE(a.depth, b.depth);
	return COMPARE(a.frames[shared], b.frames[shared]);
}

/* In their order, each stack has the most outer frames in common with the one before. `owners`
 * tells, for each frame of that one, which stack's entry holds it. */
static void put_stacks(struct addition *addition)
{
	struct dictionary *dictionary = addition->dictionary;
	uint32_t owners[MAX_STACK_DEPTH];
	struct stack last = {};

	SORT(addition->wanted[ENTRY_STACK], by_frames);
	FOR_EACH(wanted, addition->wanted[ENTRY_STACK]) {
		struct stack stack = stack_of(wanted);
		size_t shared = stack_shared(last, stack);
		char *start = buffer_reserve(&addition->entry, (stack.depth + 2) * VARINT_SIZE);
		char *end = varint_write(start, shared);
		uint64_t id = dictionary->count, before = id;

		if (!take_id(dictionary, wanted))
			continue;
		if (shared)
			end = varint_write(end, id - owners[shared - 1]);
		for (size_t i = shared; i < stack.depth; i++) {
			end = varint_write_any(end, zigzag(stack.frames[i] - before));
			before = stack.frames[i];
			owners[i] = id;
		}
		put_entry(dictionary, ENTRY_STACK, start, end - start);
		last = stack;
	}
}

static void add_stacks(struct addition *addition)
{
	uint32_t *end = (void *)buffer_reserve(&addition->keys, addition->n_frames * sizeof(*end));
	const uint32_t *frames = addition->ids[ENTRY_FRAME];

	FOR_EACH(wanted, addition->wanted[ENTRY_STACK]) {
		struct stack stack = stack_of(wanted);

		assert(stack.depth <= MAX_STACK_DEPTH);
		wanted->key = end;
		for (size_t i = 0; i < stack.depth; i++)
			*end++ = frames[stack.frames[i]] - 1;
	}
	keep_unknown(addition, ENTRY_STACK);
	put_stacks(addition);
}

static void add_group(struct addition *addition)
{
	add_texts(addition);
	add_frames(addition);
	add_stacks(addition);
	for (int type = 0; type <= ENTRY_STACK; type++)
		addition->wanted[type].count = 0;
	addition->n_frames = 0;
}

void dictionary_add(struct dictionary *dictionary, const struct stacks *from,
		    struct sample *samples, size_t count, const uint32_t *cgroups)
{
	struct addition addition = {
		dictionary,
		from,
		{ xcalloc(interner_count(&from->texts), sizeof(uint32_t)),
		  xcalloc(interner_count(&from->frames), sizeof(uint32_t)),
		  xcalloc(interner_count(&from->stacks), sizeof(uint32_t)) },
	};

	if (!dictionary->slots) {
		dictionary->id = random_number();
		dictionary->seed = random_number();
		reserve(dictionary, 0);
	}
	for (size_t i = 0; i < count; i++) {
		want_stack(&addition, samples[i].stack);
		if (i + 1 == count || (addition.wanted[ENTRY_STACK].count >= GROUP_SIZE &&
				       cgroups[samples[i + 1].task] != cgroups[samples[i].task]))
			add_group(&addition);
	}
	for (size_t i = 0; i < count; i++)
		samples[i].stack = addition.ids[ENTRY_STACK][samples[i].stack] - 1;
	for (int type = 0; type <= ENTRY_STACK; type++) {
		free(addition.ids[type]);
		free(addition.wanted[type].items);
	}
	buffer_release(&addition.keys);
	buffer_release(&addition.entry);
}
