/* Up to CPython 3.10 only a function has a qualified name, and a frame leads only to its code. A
 * method's function is found among the classes of its first argument. */
#pragma once

#include "python_objects.h"

#define MOST_CLASSES 24
#define MOST_PROBES 8
#define MOST_CELLS 4
#define TYPE_FLAG (1UL << 31)
/* A cell, a property, a classmethod and a staticmethod all have their content first. */
#define CONTENT 16

/* The start of a dictionary's keys, which no header has. Indexes follow, and then entries. */
struct python_keys {
	__u64 references, size, lookup, usable, used;
};

struct python_entry {
	__u64 hash, key, value;
};

/* The names of attributes are interned, so their addresses can be compared. */
static __always_inline __u64 py_look_up(const struct capture *capture, __u64 dictionary)
{
	struct python_walk *walk = python_walk(capture);
	__u64 keys = py_word(capture, dictionary, PY_DICT_KEYS);
	__u64 size = read_word(capture, keys + __builtin_offsetof(struct python_keys, size));
	__u64 width = 1 + (size > 0xff), indexes = keys + sizeof(struct python_keys);
	__u64 slot = walk->hash, perturbation = walk->hash;

	for (int probe = 0; probe < MOST_PROBES; probe++) {
		__u64 bits = 64 - 8 * width;
		__s64 index = (__s64)(read_word(capture, indexes + (slot & (size - 1)) * width)
				      << bits) >>
			      bits;
		struct python_entry entry;

		if (index == -1 || read_user(capture->sleeper, &entry, sizeof(entry),
					     indexes + size * width + index * sizeof(entry)))
			break;
		if (entry.key == walk->name)
			return entry.value;
		perturbation >>= 5;
		slot = 5 * slot + perturbation + 1;
	}
	return 0;
}

static long py_search_class(__u32 index, struct capture *capture)
{
	struct python_walk *walk = python_walk(capture);
	__u64 class, found;

	if (index >= walk->n_classes)
		return true;
	class = py_word(capture, walk->mro + index * sizeof(__u64), PY_TUPLE_ITEMS);
	found = py_look_up(capture, py_word(capture, class, PY_TYPE_DICT));
	if (found && py_word(capture, found, PY_FUNCTION_CODE) != walk->code)
		found = read_word(capture, found + CONTENT);
	if (!found || py_word(capture, found, PY_FUNCTION_CODE) != walk->code)
		return false;
	walk->qualified_name = py_word(capture, found, PY_FUNCTION_NAME);
	return true;
}

static __always_inline void py_search_classes(struct capture *capture, __u64 class)
{
	struct python_walk *walk = python_walk(capture);

	walk->mro = py_word(capture, class, PY_TYPE_MRO);
	walk->n_classes = py_word(capture, walk->mro, PY_OBJECT_LENGTH);
	bpf_loop(MOST_CLASSES, py_search_class, capture, 0);
}

/* An argument that an inner function uses has moved to one of the cells after the locals. */
static long py_search_argument(__u32 attempt, struct capture *capture)
{
	struct python_walk *walk = python_walk(capture);
	__u64 first = py_word(capture, walk->frame, PY_FRAME_LOCALS), self = first, class;
	__u64 cell = PY_FIELD(__u32, capture, &walk->code_copy, PY_CODE_LOCALS) + attempt;

	if (!first)
		self = read_word(capture, py_word(capture, walk->frame + cell * sizeof(__u64),
						  PY_FRAME_LOCALS) +
						  CONTENT);
	class = py_word(capture, self, PY_OBJECT_TYPE);
	py_search_classes(capture, class);
	if (!walk->qualified_name && py_word(capture, class, PY_TYPE_FLAGS) & TYPE_FLAG)
		py_search_classes(capture, self);
	return first || walk->qualified_name;
}

/* Of the frame and the code in hand; `name` if it is no method's. */
static __always_inline __u64 py_qualified_name(struct capture *capture, __u64 name)
{
	struct python_walk *walk = python_walk(capture);

	if (!PY_FIELD(__u32, capture, &walk->code_copy, PY_CODE_ARGUMENTS))
		return name;
	walk->name = name;
	walk->hash = py_word(capture, name, PY_STR_HASH);
	walk->qualified_name = 0;
	bpf_loop(MOST_CELLS, py_search_argument, capture, 0);
	return walk->qualified_name ?: name;
}
