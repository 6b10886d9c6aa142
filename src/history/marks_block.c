/* Each mark has its paths and texts in full, and zstd finds the repeats. */
#include "history/marks_block.h"

#include "history/store.h"
#include "history/thinning_job.h"

#define MAX_KINDS 32
#define MAX_LABEL_BYTES 2048
#define MAX_SIGNAL 128
/* At these sizes, the marks of all tiers take about a tenth of the history at worst. */
#define ROOM_PARTS 65536
#define SMALLEST_ROOM (2 << 10)
#define LARGEST_FINE_ROOM (16 << 10)
/* A text may take this part of a block that is full, or a few long ones would crowd out the rest.
 */
#define TEXT_PARTS 16
#define SHORTEST_CUT 256

enum {
	FLAG_DESCENDANTS = 1,
	FLAG_MIXED = 2,
};

void marks_content_release(struct marks_content *content)
{
	mark_list_release(&content->marks);
	content->noticed = 0;
}

size_t marks_block_room(uint64_t history_size, int tier)
{
	size_t room = MAX(history_size / ROOM_PARTS, SMALLEST_ROOM);

	return tier ? room << (tier - 1) : MIN(room, LARGEST_FINE_ROOM);
}

static void put_text(struct buffer *out, const char *text)
{
	varint_put_bytes(out, text, text ? strlen(text) : 0);
}

static void put_path(struct buffer *out, const struct path *path)
{
	AUTO_BUFFER struct buffer labels = {};

	put_text(out, path ? path->text : NULL);
	if (path && path_is_relabelled(path))
		labels_write_given(&labels, path_labels(path));
	varint_put_bytes(out, labels.data, labels.size <= MAX_LABEL_BYTES ? labels.size : 0);
}

static void put_mark(struct buffer *out, const struct mark *mark, uint64_t before_ns)
{
	varint_put(out, mark->kind);
	varint_put(out, mark->descendants * FLAG_DESCENDANTS | mark->mixed * FLAG_MIXED);
	varint_put_signed(out, mark->first_ns - before_ns);
	varint_put(out, mark->last_ns - mark->first_ns);
	varint_put(out, mark->count);
	varint_put(out, mark->pid);
	varint_put(out, mark->signal);
	put_path(out, mark->cgroup);
	put_path(out, mark->limit_cgroup);
	put_text(out, mark->process);
	put_text(out, mark->file);
	put_text(out, mark->limit);
	put_text(out, mark->before);
	put_text(out, mark->after);
}

static struct block *pack(struct block_info info, const struct marks_content *content)
{
	AUTO_BUFFER struct buffer out = {};
	uint64_t before_ns = info.span.from_ns;

	varint_put(&out, MARK_KINDS);
	for (int kind = 0; kind < MARK_KINDS; kind++)
		put_text(&out, mark_kind_names[kind]);
	varint_put(&out, content->noticed);
	varint_put(&out, content->marks.count);
	FOR_EACH(mark, content->marks) {
		put_mark(&out, mark, before_ns);
		before_ns = mark->first_ns;
		span_widen(&info.reach, mark_span(mark));
	}
	return block_pack(&info, &out);
}

struct block *marks_block_pack(const struct block_info *info, struct marks_content *content,
			       size_t room)
{
	uint64_t lost = marks_shrink(&content->marks, MAX_BLOCK_MARKS);
	struct block *block = pack(*info, content);

	for (size_t most = content->marks.count; most && block->size > room; most = most * 3 / 4) {
		FOR_EACH(mark, content->marks)
			lost += mark_cut(mark, MAX(room / TEXT_PARTS, SHORTEST_CUT));
		lost += marks_shrink(&content->marks, most);
		block_unref(block);
		block = pack(*info, content);
	}
	block->n_shortened = lost;
	return block;
}

/* NULL for an empty one. */
static char *get_text(struct reader *reader)
{
	size_t size;
	const char *bytes = varint_get_bytes(reader, &size);

	if (size > MAX_MARK_TEXT || !text_is_valid(bytes, size))
		reader_fail(reader);
	return size && !reader->failed ? xstrndup(bytes, size) : NULL;
}

static bool is_path(const char *text)
{
	return *text == '/' && !strstr(text, "//") && (!text[1] || !ends_with(text, "/"));
}

static struct path *get_path(struct reader *reader)
{
	AUTO_FREE char *text = get_text(reader);
	size_t size;
	const char *labels = varint_get_bytes(reader, &size);
	struct path *path;

	if ((text && !is_path(text)) || size > MAX_LABEL_BYTES ||
	    (size && !labels_is_list(labels, size)))
		reader_fail(reader);
	if (!text || reader->failed)
		return NULL;
	path = path_new(text);
	if (size)
		path_amend_from_list(path, labels, size);
	return path;
}

/* All but its kind. */
static struct mark get_mark(struct reader *reader, uint64_t before_ns, struct span reach)
{
	uint64_t flags = varint_get(reader);
	struct mark mark = { .descendants = flags & FLAG_DESCENDANTS };

	mark.first_ns = before_ns + varint_get_signed(reader);
	if (mark.first_ns < reach.from_ns || mark.first_ns >= reach.to_ns)
		reader_fail(reader);
	mark.last_ns = mark.first_ns + varint_get_below(reader, reach.to_ns - mark.first_ns);
	mark.count = varint_get(reader);
	mark.pid = (uint32_t)varint_get_below(reader, UINT32_MAX);
	mark.signal = (int)varint_get_below(reader, MAX_SIGNAL);
	mark.cgroup = get_path(reader);
	mark.limit_cgroup = get_path(reader);
	mark.process = get_text(reader);
	mark.file = get_text(reader);
	mark.limit = get_text(reader);
	mark.before = get_text(reader);
	mark.after = get_text(reader);
	if (!mark.count || !mark.cgroup)
		reader_fail(reader);
	if (flags & FLAG_MIXED)
		mark_drop_details(&mark);
	return mark;
}

/* A kind that only a later version knows is skipped. */
int marks_block_read(const struct block *block, struct reader bytes, struct marks_content *content,
		     struct error *error)
{
	size_t n_kinds = varint_get_below(&bytes, MAX_KINDS + 1);
	uint64_t before_ns = block->info.span.from_ns, noticed;
	enum mark_kind kinds[MAX_KINDS] = {};

	marks_content_release(content);
	for (size_t i = 0; i < n_kinds; i++) {
		AUTO_FREE char *name = get_text(&bytes);

		kinds[i] = mark_kind_named(name ?: "");
	}
	noticed = varint_get(&bytes);
	for (size_t i = 0; i < n_kinds; i++)
		content->noticed |= (unsigned)(noticed >> i & 1) << kinds[i] & ALL_MARK_KINDS;
	for (size_t n = varint_get_below(&bytes, MAX_BLOCK_MARKS + 1); n && !bytes.failed; n--) {
		enum mark_kind kind = kinds[varint_get_below(&bytes, n_kinds)];
		struct mark mark = get_mark(&bytes, before_ns, block->info.reach);

		before_ns = mark.first_ns;
		mark.kind = kind;
		if (kind == MARK_KINDS)
			mark_release(&mark);
		else
			PUSH(content->marks, mark);
	}
	if (!bytes.failed && bytes.next == bytes.end)
		return 0;
	marks_content_release(content);
	return block_refuse(block, error);
}

/* The marks are only joined, and keep their times. Otherwise a month would have a block for every
 * few seconds. */
int marks_add_up(struct thinning *thinning, struct block **result, struct error *error)
{
	AUTO(marks_content_release) struct marks_content sum = {}, part = {};
	uint64_t history_size = MIN(thinning->options->most_bytes, UINT32_MAX) * SIZE_PARTS;
	uint64_t lost = 0;
	size_t taken = 0;
	struct block_info info;
	int r;

	do {
		const struct block *block = thinning->blocks->items[taken];
		struct reader bytes;

		r = block_reader_load(&thinning->reader, block, &bytes, NULL, error);
		if (r == 0)
			r = marks_block_read(block, bytes, &part, error);
		if (r < 0 || (taken && part.noticed != sum.noticed))
			break;
		sum.noticed = part.noticed;
		FOR_EACH(mark, part.marks)
			PUSH(sum.marks, *mark);
		part.marks.count = 0;
		if (sum.marks.count > MAX_BLOCK_MARKS)
			lost += marks_shrink(&sum.marks, MAX_BLOCK_MARKS);
	} while (thinning_goes_on(thinning, ++taken));
	if (!taken)
		return r;
	info = thinning_info(thinning, taken);
	*result = marks_block_pack(&info, &sum, marks_block_room(history_size, thinning->tier));
	(*result)->n_shortened += lost;
	return (int)taken;
}
