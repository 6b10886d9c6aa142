#include "daemon/snapshot_body.h"

#include "base/clock.h"
#include "output/stream.h"

static const struct {
	stream_writer *write;
	const char *media_type;
} formats[] = {
	[SNAPSHOT_JSON] = { json_write, "application/json" },
	[SNAPSHOT_PROMETHEUS] = { prometheus_write, "text/plain; version=0.0.4; charset=utf-8" },
	[SNAPSHOT_OPENMETRICS] = { openmetrics_write,
				   "application/openmetrics-text; version=1.0.0; charset=utf-8" },
};

struct snapshot_body {
	struct body body;
	struct snapshot *snapshot;
	stream_writer *write;
	_Atomic uint64_t *busy_ns;
	struct cursor cursor;
};

static bool next(struct body *body, struct buffer *out)
{
	struct snapshot_body *self = (struct snapshot_body *)body;
	uint64_t start = now_ns();
	bool more = self->write(self->snapshot, &self->cursor, out);

	*self->busy_ns += now_ns() - start;
	return more;
}

static size_t held(const struct body *body)
{
	const struct snapshot *snapshot = ((const struct snapshot_body *)body)->snapshot;

	return snapshot_size(snapshot) / snapshot->references;
}

static void destroy(struct body *body)
{
	snapshot_unref(((struct snapshot_body *)body)->snapshot);
	free(body);
}

struct body *snapshot_body_new(struct snapshot *snapshot, enum snapshot_format format,
			       _Atomic uint64_t *busy_ns)
{
	struct snapshot_body *self = NEW(struct snapshot_body);

	*self = (struct snapshot_body){ { next, held, destroy, formats[format].media_type },
					snapshot,
					formats[format].write,
					busy_ns };
	return &self->body;
}
