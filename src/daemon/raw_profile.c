#include "daemon/raw_profile.h"

#include "base/text.h"
#include "base/varint.h"
#include "history/sample_codec.h"

#define MAGIC "cgprofd raw profile 1\n"
#define MAX_TEXT (1 << 20)

static void put_text(struct buffer *out, const char *text)
{
	varint_put_bytes(out, text, text ? strnlen(text, MAX_TEXT) : 0);
}

static void *begin(struct profile *profile)
{
	struct rendered *raw = NEW(struct rendered);
	struct buffer *out = &raw->text;

	buffer_puts(out, MAGIC);
	varint_put(out, profile->off_cpu);
	varint_put(out, profile->period);
	varint_put(out, profile->start_ns);
	varint_put(out, profile->duration_ns);
	put_text(out, profile->event);
	put_text(out, profile->selection);
	put_text(out, buffer_text(&profile->notes));
	samples_encode(profile->sums, out);
	return raw;
}

const struct profile_format raw_format = { "raw1",	  "application/octet-stream",
					   false,	  begin,
					   rendered_next, rendered_end };

/* NULL for an empty one. */
static char *get_text(struct reader *in)
{
	size_t size;
	const char *text = varint_get_bytes(in, &size);

	if (size > MAX_TEXT || memchr(text, '\0', size))
		size = reader_fail(in);
	return size ? xstrndup(text, size) : NULL;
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
	profile->off_cpu = varint_get_below(&in, 2);
	profile->period = varint_get(&in);
	profile->start_ns = varint_get(&in);
	profile->duration_ns = varint_get(&in);
	profile->event = get_text(&in);
	profile->selection = get_text(&in);
	notes = get_text(&in);
	if (in.failed)
		return NULL;
	buffer_puts(&profile->notes, notes ?: "");
	sums = samples_decode(in.next, in.end - in.next);
	if (!sums)
		return NULL;
	/* The decoder has a limit of its own, and what the daemon kept whole must stay so. */
	profile->budget = SIZE_MAX / 2;
	profile_add(profile, sums, &(struct sample_filter){ 0, UINT64_MAX });
	return TAKE(profile);
}
