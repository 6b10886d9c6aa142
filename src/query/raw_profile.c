#include "query/raw_profile.h"

#include "base/text.h"
#include "base/varint.h"
#include "history/sample_codec.h"

#define MAGIC "cgprofd raw profile\n"
#define MAX_TEXT (1 << 20)
#define SIDE_TIME (UINT64_C(1) << 32)

static void put_text(struct buffer *out, const char *text)
{
	varint_put_bytes(out, text, text ? strnlen(text, MAX_TEXT) : 0);
}

/* The encoder keeps neither sides nor the order of the sums. A sum has no time, so both go there.
 */
static void put_sums(struct buffer *out, struct profile *profile)
{
	FOR_EACH(sum, profile->sums->all)
		sum->time_ns =
			profile_side(profile, sum) * SIDE_TIME + (sum - profile->sums->all.items);
	samples_encode(profile->sums, out);
	FOR_EACH(sum, profile->sums->all)
		sum->time_ns = 0;
}

static void put_names(struct buffer *out, const struct name_table *names)
{
	varint_put(out, names->list_of.count);
	for (uint32_t id = 0; id < names->list_of.count; id++) {
		size_t size;
		const char *list = name_table_list(names, id, &size);

		put_text(out, interner_key(&names->paths, id));
		varint_put_bytes(out, list, size);
	}
}

static void render(struct profile *profile, struct buffer *out)
{
	buffer_puts(out, MAGIC);
	varint_put(out, profile->origins);
	varint_put(out, profile->period);
	varint_put(out, profile->start_ns);
	varint_put(out, profile->duration_ns);
	varint_put(out, profile->span.from_ns);
	varint_put(out, profile->span.to_ns);
	varint_put(out, profile->view.by);
	varint_put(out, profile->before.span.from_ns);
	varint_put(out, profile->before.span.to_ns);
	varint_put(out, profile->before.duration_ns);
	put_text(out, profile->event);
	put_text(out, profile->selection);
	put_text(out, buffer_text(&profile->notes));
	put_names(out, &profile->cgroup_names);
	put_sums(out, profile);
}

const struct profile_format raw_format = { "raw", "application/octet-stream", render };

/* NULL for an empty one. */
static char *get_text(struct reader *in)
{
	size_t size;
	const char *text = varint_get_bytes(in, &size);

	if (size > MAX_TEXT || memchr(text, '\0', size))
		size = reader_fail(in);
	return size ? xstrndup(text, size) : NULL;
}

static void get_names(struct reader *in, struct name_table *names)
{
	for (size_t count = varint_get_count(in); count && !in->failed; count--) {
		AUTO_FREE char *path = get_text(in);
		size_t size;
		const char *list = varint_get_bytes(in, &size);

		if (!path || !labels_is_list(list, size)) {
			reader_fail(in);
		} else {
			name_table_want(names, path);
			name_table_set(names, path, list, size);
		}
	}
}

struct profile *raw_profile_decode(const char *data, size_t size)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO(samples_unref) struct samples *sums = NULL;
	AUTO_FREE char *notes = NULL;
	struct reader in = { data, data + size };

	if (size < strlen(MAGIC) || memcmp(data, MAGIC, strlen(MAGIC)) != 0)
		return NULL;
	in.next += strlen(MAGIC);
	profile->origins = varint_get_below(&in, ORIGIN_BIT(ORIGINS));
	profile->period = varint_get(&in);
	profile->start_ns = varint_get(&in);
	profile->duration_ns = varint_get(&in);
	profile->span.from_ns = varint_get(&in);
	profile->span.to_ns = varint_get(&in);
	profile->view.by = varint_get_below(&in, GROUPINGS);
	profile->before.span.from_ns = varint_get(&in);
	profile->before.span.to_ns = varint_get(&in);
	profile->before.duration_ns = varint_get(&in);
	profile->event = get_text(&in);
	profile->selection = get_text(&in);
	notes = get_text(&in);
	get_names(&in, &profile->cgroup_names);
	if (in.failed || !profile->origins || !kind_of_origins(profile->origins))
		return NULL;
	buffer_puts(&profile->notes, notes ?: "");
	sums = samples_decode(in.next, in.end - in.next);
	if (!sums)
		return NULL;
	/* The decoder has a limit of its own, and what the daemon kept whole must stay so. */
	profile->budget = SIZE_MAX / 2;
	samples_coarsen(sums, 1);
	for (enum side side = 0; side < SIDES; side++) {
		profile->adding = side;
		profile_add(profile, sums,
			    &(struct sample_filter){ side * SIDE_TIME, (side + 1) * SIDE_TIME });
	}
	profile->adding = SIDE_NOW;
	return TAKE(profile);
}
