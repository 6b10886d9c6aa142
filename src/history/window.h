/* A window of the past, as it is asked for. */
#pragma once

#include "base/gaps.h"
#include "base/log.h"

struct window {
	uint64_t since_ns; /* 0 for the first that is stored */
	uint64_t until_ns; /* 0 for the last */
	bool relative; /* to the present, so it holds what is that old, whatever the clock said */
	uint64_t around_ns; /* its middle, if it was asked for by that; otherwise 0 */
};

static inline struct span window_span(const struct window *window)
{
	return (struct span){ window->since_ns, window->until_ns ?: UINT64_MAX };
}

/* As typed; NULL where absent. */
struct typed_window {
	const char *last, *since, *until;
	bool in_route; /* so errors speak of parameters, not of options */
	const char *around;
};

static inline bool window_is_typed(const struct typed_window *typed)
{
	return typed->last || typed->since || typed->until || typed->around;
}

struct window window_of_last(uint64_t length_ns, uint64_t now_ns);
/* Returns 0 or -EINVAL. With nothing typed, the window is all that is stored. */
int window_parse(const struct typed_window *typed, uint64_t now_ns, struct window *window,
		 struct error *error);
