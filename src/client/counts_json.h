/* Reads the parts that the JSON of snapshots and of timelines have in common. Unknown keys are
 * ignored, and a column that the system's usage lacks is absent. */
#pragma once

#include "base/hash.h"
#include "base/json_reader.h"
#include "base/log.h"
#include "counts/snapshot.h"

/* Rows and culprits with the same text share one path. */
struct known_path {
	struct path *path;
	int row; /* the latest that has it, or NO_ROW */
	UT_hash_handle hh;
};

struct counts_reader {
	void *result; /* what the visitors have made so far; the caller frees it */
	struct known_path *paths;
	bool malformed;
};

/* Takes two passes, since the events that give a row its columns may come after the rows. The
 * visitors are as for json_parse(), and get the reader. Returns 0 or -EPROTO. */
int counts_json_read(struct counts_reader *reader, const char *text, size_t size,
		     const char *long_key, json_visitor *read_head, json_visitor *read_element,
		     struct error *error);

/* Returns whether the document is sound so far. The caller owns the header's gaps in any case. */
bool counts_json_header(struct counts_reader *reader, const struct json *document,
			const char *long_key, struct snapshot_header *header);
/* 0 if the member is absent. */
uint64_t counts_json_number(struct counts_reader *reader, const struct json *object,
			    const char *key);
void counts_json_usage(struct counts_reader *reader, const struct json *parent, const char *key,
		       const struct schema *schema, uint64_t *usage);
void counts_json_waits(struct counts_reader *reader, const struct json *object,
		       struct waits **waits);
void counts_json_readings(struct counts_reader *reader, const struct json *object,
			  const struct readings **place);
/* NULL if the object has no path. */
struct known_path *counts_json_path(struct counts_reader *reader, const struct json *object);
/* Amends the path. With `all`, a label that the object lacks is taken to be empty. */
void counts_json_labels(const struct json *object, struct path *path, bool all);

/* The columns of a usage that it lacks. */
column_set counts_json_absent(struct counts_reader *reader, const struct json *usage);
bool counts_json_lists_event(const struct json *usage, enum event_column column, const char *name);
