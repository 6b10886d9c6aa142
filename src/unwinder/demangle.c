/* On its own, since libiberty declares allocators with the names of those in base/memory.h. */
#include "unwinder/demangle.h"

#include <libiberty/demangle.h>

char *demangle(const char *symbol)
{
	/* Rust's older names are valid C++ too, but read better as Rust. */
	return rust_demangle(symbol, DMGL_NO_OPTS) ?: cplus_demangle_v3(symbol, DMGL_NO_OPTS);
}
