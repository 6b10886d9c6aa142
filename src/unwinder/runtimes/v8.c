#include "unwinder/runtimes/runtime.h"

static bool extract(const struct whole_file *file, struct buffer *out)
{
	return false;
}

static void *open_tables(const char *data, size_t size)
{
	return NULL;
}

const struct runtime v8_runtime = { RUNTIME_V8, extract, open_tables };
