#include "symbolize/images.h"

#include "base/clock.h"
#include "base/log.h"
#include "cgprofd/losses.h"

#define IDLE_LIFE_NS (5 * MINUTE)
/* For large DWARF that has been read once, and was needed only for a moment. */
#define PASSING_LIFE_NS (30 * SECOND)
#define LARGE_DWARF (4 << 20)
/* One that was used more recently is part of the working set. */
#define RECENT_NS (10 * SECOND)
#define TOO_LARGE_BAR_NS MINUTE
#define CRASH_BAR_NS (10 * MINUTE)

struct image *image_new(struct images *images, const char *name)
{
	struct image *image = NEW(struct image);

	*image = (struct image){ images, 1, .name = xstrdup(name) };
	return image;
}

struct image *images_get_elf(struct images *images, const uint8_t digest[DIGEST_SIZE],
			     const char *name)
{
	struct image *image;

	HASH_FIND(hh, images->by_digest, digest, DIGEST_SIZE, image);
	if (image) {
		image->references++;
		return image;
	}
	image = image_new(images, name);
	image->shared = true;
	memcpy(image->digest, digest, DIGEST_SIZE);
	HASH_PUT(images->by_digest, digest, image);
	return image;
}

void image_unload(struct image *image)
{
	struct images *images = image->images;
	struct buffer message = {};

	if (image->id == NO_IMAGE)
		return;
	message_begin(&message, MESSAGE_DROP, image->id, 0);
	unwinder_ask(images->unwinder, &message, -1, NULL, NULL);
	DL_DELETE(images->loaded, image);
	images->memory -= image->memory;
	image->memory = image->dwarf_memory = 0;
	image->lost_lines = image->dwarf_dropped = false;
	image->id = NO_IMAGE;
}

void image_unref(struct image *image)
{
	if (!image || --image->references)
		return;
	image_unload(image);
	if (image->shared)
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds the image */
		HASH_DEL(image->images->by_digest, image);
	free(image->name);
	free(image);
}

void image_count_lost_lines(struct image *image)
{
	image->images->losses[LOSS_FILE_LINES_LOST] += !image->lost_lines;
	image->lost_lines = true;
}

static answer_handler on_parsed;

static void ask(struct image *image, enum message_kind kind)
{
	struct buffer message = {};

	message_begin(&message, kind, image->id, 0);
	if (unwinder_ask(image->images->unwinder, &message, -1, on_parsed, image))
		image->references++;
}

void images_measure(struct images *images, uint32_t id)
{
	for (struct image *image = images->loaded; image && id != NO_IMAGE; image = image->next)
		if (image->id == id && image->shared)
			ask(image, MESSAGE_MEASURE);
}

static void set_memory(struct image *image, size_t memory, size_t dwarf_memory)
{
	image->images->memory -= image->memory;
	image->dwarf_memory = image->dwarf_dropped ? 0 : dwarf_memory;
	image->memory = memory - dwarf_memory + image->dwarf_memory;
	image->images->memory += image->memory;
}

static void drop_dwarf(struct image *image)
{
	image->dwarf_dropped = true;
	set_memory(image, image->memory, image->dwarf_memory);
	image_count_lost_lines(image);
	ask(image, MESSAGE_DROP_DWARF);
}

/* The one that was unused longest goes first; it is read again if need be. If all are in use, the
 * largest DWARF goes. Only if there is none does the largest image go, and stays out for a while: a
 * tenant with huge files thus loses its own names, and nobody else's. */
static void evict_one(struct images *images, uint64_t now)
{
	struct image *oldest = images->loaded, *largest = images->loaded;
	struct image *wordiest = images->loaded;

	for (struct image *image = images->loaded; image; image = image->next) {
		oldest = image->used_at < oldest->used_at ? image : oldest;
		largest = image->memory > largest->memory ? image : largest;
		wordiest = image->dwarf_memory > wordiest->dwarf_memory ? image : wordiest;
	}
	if (oldest->used_at + RECENT_NS < now) {
		image_unload(oldest);
		return;
	}
	if (wordiest->dwarf_memory) {
		drop_dwarf(wordiest);
		return;
	}
	largest->barred_until = now + TOO_LARGE_BAR_NS;
	images->losses[LOSS_FILE_OVER_BUDGET]++;
	image_unload(largest);
}

static void count_crash(struct image *image)
{
	if (++image->crashes < 2)
		return;
	image->barred_until = now_ns() + CRASH_BAR_NS;
	image->images->losses[LOSS_FILE_UNREADABLE]++;
	log_line("the unwinder keeps failing on %s, so its code has no names for ten minutes",
		 image->name);
}

static void take_parsed(struct image *image, const struct answer *answer)
{
	struct images *images = image->images;
	size_t memory = MIN(answer->message->value, UINT32_MAX);
	struct parsed parsed = {};

	memcpy(&parsed, answer->body, MIN((size_t)(answer->end - answer->body), sizeof(parsed)));
	parsed.build_id[BUILD_ID_SIZE - 1] = '\0';
	snprintf(image->build_id, sizeof(image->build_id), "%.*s",
		 (int)strspn(parsed.build_id, "0123456789abcdef"), parsed.build_id);
	if (parsed.lacks_lines)
		image_count_lost_lines(image);
	images->losses[LOSS_FILE_UNREADABLE] += !answer->message->value;
	set_memory(image, memory, MIN(parsed.dwarf_memory, memory));
	while (images->loaded && images->memory > images->budget)
		evict_one(images, now_ns());
}

static void on_parsed(void *context, const struct answer *answer)
{
	struct image *image = context;

	if (answer->fatal)
		count_crash(image);
	if (answer->message && image->id != NO_IMAGE && answer->message->image == image->id)
		take_parsed(image, answer);
	image_unref(image);
}

static void load(struct image *image, enum message_kind kind, uint64_t value, const void *body,
		 size_t size, int fd)
{
	struct images *images = image->images;
	struct buffer message = {};

	if (image->id == NO_IMAGE) {
		images->last_id = images->last_id % (IMAGE_ON_REQUEST - 1) + 1;
		image->id = images->last_id;
		DL_APPEND(images->loaded, image);
		image->first_loaded_at = image->first_loaded_at ?: now_ns();
	}
	image->used_at = now_ns();
	message_begin(&message, kind, image->id, value);
	buffer_add(&message, body, size);
	if (unwinder_ask(images->unwinder, &message, fd, on_parsed, image))
		image->references++;
	else
		image_unload(image);
}

void image_add_elf(struct image *image, const struct elf_copies *copies, int fd)
{
	image->reads_memory = copies->reads_memory;
	load(image, MESSAGE_ADD_ELF, 0, copies, sizeof(*copies), fd);
}

void image_add_lines(struct image *image, uint64_t size, int fd)
{
	load(image, MESSAGE_ADD_LINES, size, NULL, 0, fd);
}

static uint64_t idle_life(const struct image *image)
{
	bool is_passing = image->used_at < image->first_loaded_at + RECENT_NS;

	return is_passing && image->dwarf_memory >= LARGE_DWARF ? PASSING_LIFE_NS : IDLE_LIFE_NS;
}

void images_expire(struct images *images, uint64_t now)
{
	struct image *image, *next;

	DL_FOREACH_SAFE(images->loaded, image, next)
		if (image->used_at + idle_life(image) < now)
			image_unload(image);
}

void images_unload_all(struct images *images)
{
	while (images->loaded)
		image_unload(images->loaded);
}
