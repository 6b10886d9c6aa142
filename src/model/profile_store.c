#include "model/profile_store.h"

#include "base/hash.h"

#define CHUNK_SAMPLES 512
#define MALLOC_OVERHEAD 16

enum item_kind {
	ITEM_TEXT,
	ITEM_FRAME,
	ITEM_TRACE,
	ITEM_KINDS,
};

/* An item is found by its bytes, whose pointers lead to other items. A frame is followed by its
 * key, so that naming it later does not move it. */
struct item {
	UT_hash_handle hh;
	uint32_t references, size;
	enum item_kind kind;
	_Alignas(8) char data[];
};

struct chunk {
	struct chunk *prev, *next;
	unsigned first, end;
	struct stored_sample {
		uint64_t time_ns, value;
		const struct trace *trace;
	} samples[CHUNK_SAMPLES];
};

struct profile_store {
	struct item *items[ITEM_KINDS];
	struct chunk *chunks; /* oldest first */
	size_t size, budget;
	uint64_t evicted_until;
};

struct tally_entry {
	struct profile_entry sum;
	UT_hash_handle hh;
};

static struct item *item_of(const void *data)
{
	return (struct item *)((char *)data - offsetof(struct item, data));
}

/* Returns a reference to the item with this key. A new one has `before` unset bytes ahead of it. */
static struct item *intern(struct profile_store *store, enum item_kind kind, const void *key,
			   size_t size, size_t before)
{
	struct item *item;

	HASH_FIND(hh, store->items[kind], key, size, item);
	if (!item) {
		item = xcalloc(1, sizeof(*item) + before + size);
		item->kind = kind;
		item->size = sizeof(*item) + before + size + MALLOC_OVERHEAD;
		store->size += item->size;
		HASH_ADD_KEYPTR(hh, store->items[kind], memcpy(item->data + before, key, size),
				size, item);
	}
	item->references++;
	return item;
}

static const char *intern_text(struct profile_store *store, const char *text)
{
	return text ? intern(store, ITEM_TEXT, text, strlen(text) + 1, 0)->data : NULL;
}

/* Gives a reference back. Returns the item if that was the last, for the caller to free. */
static struct item *release(struct profile_store *store, const void *data)
{
	struct item *item = data ? item_of(data) : NULL;

	if (!item || --item->references)
		return NULL;
	HASH_DEL(store->items[item->kind], item);
	store->size -= item->size;
	return item;
}

static void release_frame_texts(struct profile_store *store, const struct frame *frame)
{
	free(release(store, frame->function));
	free(release(store, frame->file));
	free(release(store, frame->build_id));
}

static void release_frame(struct profile_store *store, const struct frame *frame)
{
	AUTO_FREE struct item *last = release(store, frame);

	if (last)
		release_frame_texts(store, frame);
}

static void release_trace_parts(struct profile_store *store, const struct trace *trace)
{
	free(release(store, trace->cgroup));
	free(release(store, trace->comm));
	for (uint64_t i = 0; i < trace->n_frames; i++)
		release_frame(store, trace->frames[i]);
}

void profile_store_unref(struct profile_store *store, const void *data)
{
	AUTO_FREE struct item *last = NULL;

	if (!data)
		return;
	if (item_of(data)->kind == ITEM_FRAME)
		release_frame(store, data);
	else if ((last = release(store, data)))
		release_trace_parts(store, data);
}

const void *profile_store_ref(const void *item)
{
	item_of(item)->references++;
	return item;
}

bool profile_store_is_last_ref(const void *item)
{
	return item_of(item)->references == 1;
}

const struct frame *profile_store_frame(struct profile_store *store, const struct frame *frame)
{
	struct frame key;
	struct item *item;

	/* The padding is part of the key. */
	memset(&key, 0, sizeof(key));
	key.function = intern_text(store, frame->function);
	key.file = intern_text(store, frame->file ?: "");
	key.build_id = intern_text(store, frame->build_id ?: "");
	key.offset = frame->offset;
	key.process = frame->process;
	key.kind = frame->kind;
	item = intern(store, ITEM_FRAME, &key, sizeof(key), sizeof(key));
	if (item->references == 1)
		memcpy(item->data, &key, sizeof(key));
	else
		release_frame_texts(store, &key);
	return (const struct frame *)item->data;
}

void profile_store_name_frame(struct profile_store *store, const struct frame *frame,
			      const char *function)
{
	struct frame *named = (struct frame *)item_of(frame)->data;

	if (!named->function) {
		named->function = intern_text(store, function);
		named->offset = 0;
	}
}

const struct trace *profile_store_trace(struct profile_store *store, const struct trace *head,
					const struct frame *const frames[])
{
	size_t size = sizeof(*head) + head->n_frames * sizeof(void *);
	AUTO_FREE struct trace *key = xcalloc(1, size);
	struct item *item;

	*key = *head;
	key->cgroup = intern_text(store, head->cgroup);
	key->comm = intern_text(store, head->comm);
	for (uint64_t i = 0; i < head->n_frames; i++)
		key->frames[i] = frames[i];
	item = intern(store, ITEM_TRACE, key, size, 0);
	if (item->references > 1)
		release_trace_parts(store, key);
	return (const struct trace *)item->data;
}

struct profile_store *profile_store_new(size_t budget)
{
	struct profile_store *store = NEW(struct profile_store);

	store->budget = budget;
	return store;
}

static void drop_oldest(struct profile_store *store)
{
	struct chunk *chunk = store->chunks;

	profile_store_unref(store, chunk->samples[chunk->first++].trace);
	if (chunk->first < chunk->end)
		return;
	DL_DELETE(store->chunks, chunk);
	store->size -= sizeof(*chunk);
	free(chunk);
}

void profile_store_free(struct profile_store *store)
{
	while (store && store->chunks)
		drop_oldest(store);
	free(store);
}

size_t profile_store_size(const struct profile_store *store)
{
	return store->size;
}

void profile_store_add(struct profile_store *store, uint64_t time_ns, const struct trace *trace,
		       uint64_t value)
{
	struct chunk *chunk = store->chunks ? store->chunks->prev : NULL;

	if (!chunk || chunk->end == CHUNK_SAMPLES) {
		chunk = NEW(struct chunk);
		store->size += sizeof(*chunk);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a head has a prev */
		DL_APPEND(store->chunks, chunk);
	}
	chunk->samples[chunk->end++] = (struct stored_sample){ time_ns, value, trace };
}

uint64_t profile_store_trim(struct profile_store *store, uint64_t now)
{
	uint64_t evicted = 0;

	while (store->chunks) {
		uint64_t time_ns = store->chunks->samples[store->chunks->first].time_ns;

		/* A little longer than promised, as a request for all of it is answered a moment
		 * late. */
		if (time_ns + PROFILE_HISTORY_NS + 10 * SECOND > now) {
			if (store->size <= store->budget)
				break;
			store->evicted_until = time_ns;
			evicted++;
		}
		drop_oldest(store);
	}
	return evicted;
}

uint64_t profile_store_evicted_until(const struct profile_store *store)
{
	return store->evicted_until;
}

void tally_add(struct tally *tally, const struct trace *trace, uint64_t samples, uint64_t value)
{
	struct tally_entry *entry;

	HASH_FIND_PTR(tally->entries, &trace, entry);
	if (!entry) {
		entry = NEW(struct tally_entry);
		entry->sum.trace = profile_store_ref(trace);
		HASH_ADD_PTR(tally->entries, sum.trace, entry);
	}
	entry->sum.samples += samples;
	entry->sum.value += value;
}

void tally_add_window(struct tally *tally, const struct profile_store *store, uint64_t from_ns,
		      uint64_t to_ns)
{
	for (const struct chunk *chunk = store->chunks; chunk; chunk = chunk->next) {
		if (chunk->samples[chunk->end - 1].time_ns < from_ns)
			continue;
		for (const struct stored_sample *sample = chunk->samples + chunk->first;
		     sample < chunk->samples + chunk->end; sample++)
			if (sample->time_ns >= from_ns && sample->time_ns < to_ns)
				tally_add(tally, sample->trace, 1, sample->value);
	}
}

size_t tally_size(const struct tally *tally)
{
	return HASH_COUNT(tally->entries);
}

void tally_list(const struct tally *tally, struct profile *profile)
{
	for (const struct tally_entry *entry = tally->entries; entry; entry = entry->hh.next)
		PUSH(profile->entries, entry->sum);
}

void tally_release(struct tally *tally, struct profile_store *store)
{
	for (const struct tally_entry *entry = tally->entries; entry; entry = entry->hh.next)
		profile_store_unref(store, entry->sum.trace);
	HASH_DESTROY(tally->entries, free);
}
