/* Encodes pprof's profile.proto. Protobuf lets fields come in any order, so each function and
 * location is written when it is first met. The mappings and the strings come last. */
#include "base/gzip.h"
#include "base/varint.h"
#include "output/profile/format.h"
#include "profile/frame_name.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

enum profile_field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
};
enum value_type_field {
	VALUE_TYPE = 1,
	VALUE_UNIT = 2
};
enum sample_field {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3
};
enum label_field {
	LABEL_KEY = 1,
	LABEL_TEXT = 2,
	LABEL_NUMBER = 3
};
enum mapping_field {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_SOURCES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINED = 10,
};
enum location_field {
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4
};
enum line_field {
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2
};
enum function_field {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SOURCE = 4
};

/* Every mapping starts at 0 and has no end to speak of, so an address is an offset in the file. */
#define MAPPING_END (~UINT64_C(0xfff))

struct mapping {
	size_t file, build_id;
	bool has_sources, has_lines, has_inlined; /* in any of its locations */
};

struct encoder {
	const struct profile *profile;
	struct gzip *gzip;
	struct buffer out; /* the piece so far */
	struct interner strings, mapping_keys, functions;
	ARRAY(struct mapping) mappings;
	struct interner locations;   /* the ids of a frame and of those inlined into it */
	struct path *cgroup;	     /* of the latest sample */
	size_t sum, mapping, string; /* the next to write */
};

static void put_number(struct buffer *out, unsigned field, uint64_t number)
{
	varint_put(out, field << 3 | WIRE_VARINT);
	varint_put(out, number);
}

static void put_bytes(struct buffer *out, unsigned field, const char *data, size_t size)
{
	varint_put(out, field << 3 | WIRE_BYTES);
	varint_put_bytes(out, data, size);
}

/* Empties `message`, so that it can hold the next one. */
static void put_message(struct buffer *out, unsigned field, struct buffer *message)
{
	put_bytes(out, field, message->data, message->size);
	message->size = 0;
}

static size_t string_id(struct encoder *encoder, const char *text)
{
	return interner_add_text(&encoder->strings, text ?: "");
}

static void put_value_type(struct encoder *encoder, unsigned field, const char *type,
			   const char *unit)
{
	AUTO_BUFFER struct buffer message = {};

	put_number(&message, VALUE_TYPE, string_id(encoder, type));
	put_number(&message, VALUE_UNIT, string_id(encoder, unit));
	put_message(&encoder->out, field, &message);
}

static size_t mapping_id(struct encoder *encoder, const struct frame *frame, bool has_inlined)
{
	size_t file = string_id(encoder, frame->file),
	       build_id = string_id(encoder, frame->build_id);
	uint64_t key[] = { file, build_id, frame->process };
	uint32_t number = interner_add(&encoder->mapping_keys, key, sizeof(key));
	struct mapping *mapping;

	if (number >= encoder->mappings.count)
		PUSH(encoder->mappings, ((struct mapping){ file, build_id }));
	mapping = &encoder->mappings.items[number];
	mapping->has_sources |= *frame->source != '\0';
	mapping->has_lines |= frame->line != 0;
	mapping->has_inlined |= has_inlined;
	return number + 1;
}

static void put_mapping(struct encoder *encoder, size_t number)
{
	const struct mapping *mapping = &encoder->mappings.items[number];
	AUTO_BUFFER struct buffer message = {};

	put_number(&message, MAPPING_ID, number + 1);
	put_number(&message, MAPPING_LIMIT, MAPPING_END);
	put_number(&message, MAPPING_FILE, mapping->file);
	put_number(&message, MAPPING_BUILD_ID, mapping->build_id);
	/* Otherwise pprof takes names from whatever has this path where it runs. */
	put_number(&message, MAPPING_HAS_FUNCTIONS, true);
	put_number(&message, MAPPING_HAS_SOURCES, mapping->has_sources);
	put_number(&message, MAPPING_HAS_LINES, mapping->has_lines);
	put_number(&message, MAPPING_HAS_INLINED, mapping->has_inlined);
	put_message(&encoder->out, PROFILE_MAPPING, &message);
}

/* A function has no system name: given one, pprof would shorten names that are demangled already.
 */
static size_t function_id(struct encoder *encoder, const struct frame *frame)
{
	AUTO_BUFFER struct buffer message = {}, name = {};
	uint32_t known = interner_count(&encoder->functions), number;
	size_t key[2];

	frame_add_function(&name, frame);
	key[0] = string_id(encoder, buffer_text(&name));
	key[1] = string_id(encoder, frame->source);
	number = interner_add(&encoder->functions, key, sizeof(key));
	if (number == known) {
		put_number(&message, FUNCTION_ID, number + 1);
		put_number(&message, FUNCTION_NAME, key[0]);
		put_number(&message, FUNCTION_SOURCE, key[1]);
		put_message(&encoder->out, PROFILE_FUNCTION, &message);
	}
	return number + 1;
}

/* `calls` is one frame, and then those that are inlined into it. */
static size_t location_id(struct encoder *encoder, struct stack calls)
{
	AUTO_BUFFER struct buffer message = {}, line = {};
	uint32_t known = interner_count(&encoder->locations);
	uint32_t number = interner_add(&encoder->locations, calls.frames,
				       calls.depth * sizeof(*calls.frames));
	struct frame frame;

	if (number < known)
		return number + 1;
	frame = profile_frame(encoder->profile, calls.frames[0]);
	put_number(&message, LOCATION_ID, number + 1);
	if (frame.kind != FRAME_CUT)
		put_number(&message, LOCATION_MAPPING,
			   mapping_id(encoder, &frame, calls.depth > 1));
	put_number(&message, LOCATION_ADDRESS, frame.offset);
	for (size_t i = calls.depth; i-- > 0;) {
		frame = profile_frame(encoder->profile, calls.frames[i]);
		put_number(&line, LINE_FUNCTION, function_id(encoder, &frame));
		put_number(&line, LINE_NUMBER, frame.line);
		put_message(&message, LOCATION_LINE, &line);
	}
	put_message(&encoder->out, PROFILE_LOCATION, &message);
	return number + 1;
}

/* A call whose own frame was cut off stands alone. */
static bool is_inlined(const struct profile *profile, struct stack stack, size_t i)
{
	const struct interner *frames = &profile->sums->stacks.frames;
	const struct frame_key *frame = interner_key(frames, stack.frames[i]);

	return i && frame->flags & FRAME_INLINED &&
	       ((const struct frame_key *)interner_key(frames, stack.frames[i - 1]))->kind ==
		       FRAME_USER;
}

/* Valid until the next call. Neighbouring sums are mostly of one cgroup. */
static const struct labels *names_of(struct encoder *encoder, const char *cgroup)
{
	if (!encoder->profile->cgroup_names.list_of.count)
		return NULL;
	if (!encoder->cgroup || !streq(encoder->cgroup->text, cgroup)) {
		path_unref(encoder->cgroup);
		encoder->cgroup = name_table_path(&encoder->profile->cgroup_names, cgroup);
	}
	return path_labels(encoder->cgroup);
}

static const char *key_if_set(const struct labels *labels, enum label label)
{
	return *labels_get(labels, label) ? label_names[label] : NULL;
}

static void put_sample(struct encoder *encoder, const struct sample *sum)
{
	AUTO_BUFFER struct buffer sample = {}, part = {};
	struct task_labels task = samples_task(encoder->profile->sums, sum->task);
	struct stack stack = profile_stack(encoder->profile, sum);
	const struct labels *names = names_of(encoder, task.cgroup);
	const struct {
		const char *key, *text;
		uint32_t number;
	} labels[] = {
		{ "cgroup", task.cgroup },
		{ key_if_set(names, LABEL_NAMESPACE), labels_get(names, LABEL_NAMESPACE) },
		{ key_if_set(names, LABEL_POD), labels_get(names, LABEL_POD) },
		{ key_if_set(names, LABEL_CONTAINER), labels_get(names, LABEL_CONTAINER) },
		{ key_if_set(names, LABEL_IMAGE), labels_get(names, LABEL_IMAGE) },
		{ "comm", task.comm },
		{ profile_kind(encoder->profile)->origin_title ? "state" : NULL,
		  origin_names[task.origin] },
		{ "pid", NULL, task.pid },
		{ "ns_pid", NULL, task.ns_pid },
		{ encoder->profile->view.by == BY_THREAD ? "tid" : NULL, NULL, task.tid },
		/* As pprof's own -diff_base marks them. */
		{ task.side == SIDE_BEFORE ? "pprof::base" : NULL, "true" },
	};
	uint64_t sign = task.side == SIDE_BEFORE ? UINT64_MAX : 1;

	for (size_t i = stack.depth, end = i; i-- > 0;) {
		if (is_inlined(encoder->profile, stack, i))
			continue;
		varint_put(&part,
			   location_id(encoder, (struct stack){ stack.frames + i, end - i }));
		end = i;
	}
	put_message(&sample, SAMPLE_LOCATIONS, &part);
	varint_put(&part, sign * sum->count);
	varint_put(&part, sign * sum->value);
	put_message(&sample, SAMPLE_VALUES, &part);
	for (size_t i = 0; i < LENGTH(labels); i++) {
		if (!labels[i].key)
			continue;
		put_number(&part, LABEL_KEY, string_id(encoder, labels[i].key));
		if (labels[i].text)
			put_number(&part, LABEL_TEXT, string_id(encoder, labels[i].text));
		else
			put_number(&part, LABEL_NUMBER, labels[i].number);
		put_message(&sample, SAMPLE_LABEL, &part);
	}
	put_message(&encoder->out, PROFILE_SAMPLE, &sample);
}

static void put_header(struct encoder *encoder, struct profile *profile)
{
	const char *type = profile->event ?: profile_kind(profile)->type ?: profile_kind(profile)->name;
	const char *unit = profile_kind(profile)->unit;
	AUTO_FREE char *notes = xstrdup(buffer_text(&profile->notes));
	char *rest = notes;

	put_value_type(encoder, PROFILE_SAMPLE_TYPE, "samples", "count");
	put_value_type(encoder, PROFILE_SAMPLE_TYPE, type, unit);
	put_value_type(encoder, PROFILE_PERIOD_TYPE, type, unit);
	put_number(&encoder->out, PROFILE_PERIOD, profile->period);
	put_number(&encoder->out, PROFILE_TIME, profile->start_ns);
	put_number(&encoder->out, PROFILE_DURATION, profile->duration_ns);
	for (const char *note; (note = strsep(&rest, "\n"));)
		if (*note)
			put_number(&encoder->out, PROFILE_COMMENT, string_id(encoder, note));
}

static void *begin(struct profile *profile)
{
	struct encoder *encoder = NEW(struct encoder);

	encoder->profile = profile;
	encoder->gzip = gzip_new();
	/* The format reserves index 0 for the empty string. */
	string_id(encoder, "");
	put_header(encoder, profile);
	return encoder;
}

/* Returns false if nothing was left. */
static bool put_next(struct encoder *encoder)
{
	const struct samples *sums = encoder->profile->sums;

	if (encoder->sum < sums->all.count) {
		put_sample(encoder, &sums->all.items[encoder->sum++]);
		return true;
	}
	if (encoder->mapping < encoder->mappings.count) {
		put_mapping(encoder, encoder->mapping++);
		return true;
	}
	if (encoder->string == interner_count(&encoder->strings))
		return false;
	put_bytes(&encoder->out, PROFILE_STRING, interner_key(&encoder->strings, encoder->string),
		  interner_size(&encoder->strings, encoder->string));
	encoder->string++;
	return true;
}

static bool next(void *context, struct buffer *out)
{
	struct encoder *encoder = context;
	bool more = true;

	while (more && encoder->out.size < PROFILE_PIECE_SIZE)
		more = put_next(encoder);
	gzip_add(encoder->gzip, &encoder->out, !more, out);
	encoder->out.size = 0;
	return more;
}

static void end(void *context)
{
	struct encoder *encoder = context;

	gzip_free(encoder->gzip);
	path_unref(encoder->cgroup);
	buffer_release(&encoder->out);
	interner_release(&encoder->strings);
	interner_release(&encoder->mapping_keys);
	free(encoder->mappings.items);
	interner_release(&encoder->functions);
	interner_release(&encoder->locations);
	free(encoder);
}

const struct profile_format pprof_format = { "pprof",	      "application/octet-stream",
					     .begin = begin,  .next = next,
					     .end = end,      .compressed = true,
					     .detailed = true };
