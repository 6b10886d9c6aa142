#include "query/bodies.h"

#include "output/counts/host_formats.h"

#include <malloc.h>

#include "history/export.h"

/* Smaller replies are not worth limiting: they are soon sent, or else the server drops them. */
#define BULKY_SIZE (256 << 10)

struct snapshot_body {
	struct body body;
	struct snapshot *snapshot;
	stream_writer *write;
	_Atomic uint64_t *busy_ns;
	struct cursor cursor;
};

static bool snapshot_next(struct body *body, struct buffer *out)
{
	struct snapshot_body *self = (struct snapshot_body *)body;
	uint64_t start = now_ns();
	bool more = self->write(self->snapshot, &self->cursor, out);

	if (self->busy_ns)
		*self->busy_ns += now_ns() - start;
	return more;
}

static void snapshot_destroy(struct body *body)
{
	snapshot_unref(((struct snapshot_body *)body)->snapshot);
	free(body);
}

struct body *snapshot_body_new(struct snapshot *snapshot, stream_writer *write, const char *type,
			       _Atomic uint64_t *busy_ns)
{
	struct snapshot_body *self = NEW(struct snapshot_body);

	*self = (struct snapshot_body){ { snapshot_next, snapshot_destroy, type,
					  snapshot_size(snapshot), &snapshot->references },
					snapshot,
					write,
					busy_ns };
	return &self->body;
}

struct timeline_body {
	struct body body;
	struct timeline *timeline;
	timeline_writer *write;
	struct cursor cursor;
};

static bool timeline_next(struct body *body, struct buffer *out)
{
	struct timeline_body *self = (struct timeline_body *)body;

	return self->write(self->timeline, &self->cursor, out);
}

static void timeline_destroy(struct body *body)
{
	timeline_free(((struct timeline_body *)body)->timeline);
	free(body);
}

struct body *timeline_body_new(struct timeline *timeline, bool csv)
{
	struct timeline_body *self = NEW(struct timeline_body);
	size_t size = 0;

	FOR_EACH(step, timeline->steps)
		size += sizeof(*step) + timeline->header.schema.width * sizeof(*step->total) +
			waits_memory(step->waits) +
			(step->host_use ? host_use_size(step->host_use) : 0);
	*self = (struct timeline_body){ { timeline_next, timeline_destroy,
					  csv ? "text/csv; charset=utf-8" : "application/json",
					  size, .bulky = size >= BULKY_SIZE },
					timeline,
					!csv		    ? json_write_timeline
					: timeline->of_host ? host_csv_write_timeline
							    : csv_write_timeline };
	return &self->body;
}

/* The memory of a bulky body goes back to the system. */
static void body_free(struct body *body)
{
	bool bulky = body->bulky;

	free(body);
	if (bulky)
		malloc_trim(0);
}

struct text_body {
	struct body body;
	struct buffer text;
	size_t sent;
};

static bool text_next(struct body *body, struct buffer *out)
{
	struct text_body *self = (struct text_body *)body;
	size_t size = MIN(self->text.size - self->sent, PIECE_SIZE);

	buffer_add(out, buffer_text(&self->text) + self->sent, size);
	self->sent += size;
	return self->sent < self->text.size;
}

static void text_destroy(struct body *body)
{
	buffer_release(&((struct text_body *)body)->text);
	body_free(body);
}

struct body *text_body_new(struct buffer *text, const char *type)
{
	struct text_body *self = NEW(struct text_body);

	*self = (struct text_body){ { text_next, text_destroy, type, text->size,
				      .bulky = text->size >= BULKY_SIZE },
				    *text };
	*text = (struct buffer){};
	return &self->body;
}

struct profile_body {
	struct body body;
	const struct profile_format *format;
	struct profile *profile;
	void *writer;
};

static bool profile_next(struct body *body, struct buffer *out)
{
	struct profile_body *self = (struct profile_body *)body;

	return self->format->next(self->writer, out);
}

static void profile_destroy(struct body *body)
{
	struct profile_body *self = (struct profile_body *)body;

	self->format->end(self->writer);
	profile_free(self->profile);
	body_free(body);
}

struct body *profile_body_new(struct profile *profile, const struct profile_format *format,
			      struct buffer *notes)
{
	struct buffer text = {};
	struct profile_body *self;

	if (format->render) {
		format->render(profile, &text);
		buffer_puts(notes, buffer_text(&profile->notes));
		profile_free(profile);
		return text_body_new(&text, format->media_type);
	}
	self = NEW(struct profile_body);
	*self = (struct profile_body){
		{ profile_next, profile_destroy, format->media_type,
		  .compressed = format->compressed },
		format,
		profile,
		format->begin(profile),
	};
	buffer_puts(notes, buffer_text(&profile->notes));
	self->body.size = profile_memory(profile);
	self->body.bulky = self->body.size >= BULKY_SIZE;
	return &self->body;
}

struct export_body {
	struct body body;
	struct past *past;
	struct selector *selector;
	struct export *export;
};

static bool export_body_next(struct body *body, struct buffer *out)
{
	return export_next(((struct export_body *)body)->export, out);
}

static void export_destroy(struct body *body)
{
	struct export_body *self = (struct export_body *)body;

	export_free(self->export);
	selector_free(self->selector);
	past_free(self->past);
	body_free(body);
}

struct body *export_body_new(struct past *past, const struct window *window,
			     struct selector *selector)
{
	struct export_body *self = NEW(struct export_body);

	*self = (struct export_body){ { export_body_next, export_destroy,
					"application/octet-stream", .compressed = true,
					.bulky = true },
				      past,
				      selector,
				      export_new(past, window) };
	return &self->body;
}
