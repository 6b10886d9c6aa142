#include "unwinder/runtimes/runtime.h"

static bool extract(const struct whole_file *file, struct buffer *out)
{
	return false;
}

const struct runtime go_runtime = { RUNTIME_GO, extract };
