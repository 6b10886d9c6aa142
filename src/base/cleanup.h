/* Scope-bound ownership. Every destructor in the project accepts NULL. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

/* Declares a variable that is passed to `destructor` when it leaves its scope. */
#define AUTO(destructor) __attribute__((cleanup(destructor##_at)))

/* Makes `destructor`, which takes a `type`, usable with AUTO(). */
#define DEFINE_CLEANUP(type, destructor)                  \
	static inline void destructor##_at(type *pointer) \
	{                                                 \
		if (*pointer)                             \
			destructor(*pointer);             \
	}

/* The same for a destructor that takes the address of a `type`. */
#define DEFINE_CLEANUP_IN_PLACE(type, destructor)         \
	static inline void destructor##_at(type *pointer) \
	{                                                 \
		destructor(pointer);                      \
	}

static inline void free_at(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd unless it is negative, and makes it so. */
static inline void close_at(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

#define AUTO_FREE AUTO(free)
#define AUTO_CLOSE AUTO(close)

/* Takes ownership away from a variable. */
#define TAKE(pointer)                               \
	({                                          \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL;                   \
		taken_;                             \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
