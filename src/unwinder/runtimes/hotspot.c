#include "unwinder/runtimes/runtime.h"

static bool extract(const struct whole_file *file, struct buffer *out)
{
	return false;
}

static void *open_tables(const char *data, size_t size)
{
	return NULL;
}

const struct runtime hotspot_runtime = { RUNTIME_HOTSPOT, extract, open_tables };
