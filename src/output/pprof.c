/* Encodes pprof's profile.proto. Protobuf lets fields come in any order, so each mapping, function
 * and location is written when it is first met, and the strings last. */
#include "base/gzip.h"
#include "output/frame_name.h"
#include "output/profile_formats.h"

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
};
enum location_field {
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4
};
enum line_field {
	LINE_FUNCTION = 1
};
enum function_field {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2
};

/* Every mapping starts at 0 and has no end to speak of, so an address is an offset in the file. */
#define MAPPING_END (~UINT64_C(0xfff))

struct encoder {
	struct buffer out;
	struct numbering strings, mappings, functions, locations;
};

static void put_varint(struct buffer *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		buffer_putc(out, (char)(number | 0x80));
	buffer_putc(out, (char)number);
}

static void put_number(struct buffer *out, unsigned field, uint64_t number)
{
	put_varint(out, field << 3 | WIRE_VARINT);
	put_varint(out, number);
}

static void put_bytes(struct buffer *out, unsigned field, const char *data, size_t size)
{
	put_varint(out, field << 3 | WIRE_BYTES);
	put_varint(out, size);
	buffer_add(out, data, size);
}

/* Empties `message`, so that it can hold the next one. */
static void put_message(struct buffer *out, unsigned field, struct buffer *message)
{
	put_bytes(out, field, message->data, message->size);
	message->size = 0;
}

static size_t string_id(struct encoder *encoder, const char *text)
{
	return numbering_of_text(&encoder->strings, text ? text : "");
}

static void put_value_type(struct encoder *encoder, unsigned field, const char *type,
			   const char *unit)
{
	AUTO_BUFFER struct buffer message = {};

	put_number(&message, VALUE_TYPE, string_id(encoder, type));
	put_number(&message, VALUE_UNIT, string_id(encoder, unit));
	put_message(&encoder->out, field, &message);
}

static size_t mapping_id(struct encoder *encoder, const struct frame *frame)
{
	AUTO_BUFFER struct buffer message = {};
	size_t file = string_id(encoder, frame->file),
	       build_id = string_id(encoder, frame->build_id);
	uint64_t key[] = { file, build_id, frame->process };
	size_t number;

	if (numbering_add(&encoder->mappings, key, sizeof(key), &number)) {
		put_number(&message, MAPPING_ID, number + 1);
		put_number(&message, MAPPING_LIMIT, MAPPING_END);
		put_number(&message, MAPPING_FILE, file);
		put_number(&message, MAPPING_BUILD_ID, build_id);
		/* Otherwise pprof takes names from whatever has this path where it runs. */
		put_number(&message, MAPPING_HAS_FUNCTIONS, true);
		put_message(&encoder->out, PROFILE_MAPPING, &message);
	}
	return number + 1;
}

/* A function has no system name: given one, pprof would shorten names that are demangled already.
 */
static size_t function_id(struct encoder *encoder, const struct frame *frame)
{
	AUTO_BUFFER struct buffer message = {}, name = {};
	size_t text, number;

	frame_add_name(&name, frame);
	text = string_id(encoder, buffer_text(&name));
	if (numbering_add(&encoder->functions, &text, sizeof(text), &number)) {
		put_number(&message, FUNCTION_ID, number + 1);
		put_number(&message, FUNCTION_NAME, text);
		put_message(&encoder->out, PROFILE_FUNCTION, &message);
	}
	return number + 1;
}

static size_t location_id(struct encoder *encoder, const struct frame *frame)
{
	AUTO_BUFFER struct buffer message = {}, line = {};
	size_t number;

	if (numbering_add(&encoder->locations, &frame, sizeof(frame), &number)) {
		put_number(&message, LOCATION_ID, number + 1);
		if (frame->kind != FRAME_CUT)
			put_number(&message, LOCATION_MAPPING, mapping_id(encoder, frame));
		put_number(&message, LOCATION_ADDRESS, frame->offset);
		put_number(&line, LINE_FUNCTION, function_id(encoder, frame));
		put_message(&message, LOCATION_LINE, &line);
		put_message(&encoder->out, PROFILE_LOCATION, &message);
	}
	return number + 1;
}

static void put_sample(struct encoder *encoder, const struct profile_entry *entry)
{
	AUTO_BUFFER struct buffer sample = {}, part = {};
	const struct trace *trace = entry->trace;
	const struct {
		const char *key, *text;
		uint32_t number;
	} labels[] = {
		{ "cgroup", trace->cgroup },
		{ "comm", trace->comm },
		{ "pid", NULL, trace->pid },
		{ "ns_pid", NULL, trace->ns_pid },
	};

	for (uint64_t i = trace->n_frames; i-- > 0;)
		put_varint(&part, location_id(encoder, trace->frames[i]));
	put_message(&sample, SAMPLE_LOCATIONS, &part);
	put_varint(&part, entry->samples);
	put_varint(&part, entry->value);
	put_message(&sample, SAMPLE_VALUES, &part);
	for (size_t i = 0; i < LENGTH(labels); i++) {
		put_number(&part, LABEL_KEY, string_id(encoder, labels[i].key));
		if (labels[i].text)
			put_number(&part, LABEL_TEXT, string_id(encoder, labels[i].text));
		else
			put_number(&part, LABEL_NUMBER, labels[i].number);
		put_message(&sample, SAMPLE_LABEL, &part);
	}
	put_message(&encoder->out, PROFILE_SAMPLE, &sample);
}

static void put_header(struct encoder *encoder, const struct profile *profile)
{
	const char *type = profile->off_cpu ? "off_cpu" : profile->event ? profile->event : "cpu";
	const char *unit = profile->event ? "count" : "nanoseconds";
	AUTO_FREE char *notes = xstrdup(profile->notes ? profile->notes : "");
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

void pprof_write(const struct profile *profile, struct buffer *out)
{
	AUTO(gzip_free) struct gzip *gzip = gzip_new();
	struct encoder encoder = {};

	/* The format reserves index 0 for the empty string. */
	string_id(&encoder, "");
	put_header(&encoder, profile);
	FOR_EACH(entry, profile->entries)
		put_sample(&encoder, entry);
	FOR_EACH(text, encoder.strings.keys)
		put_bytes(&encoder.out, PROFILE_STRING, *text, strlen(*text));
	gzip_add(gzip, &encoder.out, true, out);

	buffer_release(&encoder.out);
	numbering_release(&encoder.strings);
	numbering_release(&encoder.mappings);
	numbering_release(&encoder.functions);
	numbering_release(&encoder.locations);
}
