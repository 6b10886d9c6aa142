/* The stubs through which a file calls functions of other files. No symbol covers them. */
#pragma once

#include <libelf.h>
#include <stdint.h>

#include "base/memory.h"

struct stub {
	uint64_t address;
	uint32_t size;
	const char *name;  /* of its target, within the file; or NULL */
	uint64_t resolver; /* otherwise: the function in this file that chooses the target */
};

typedef ARRAY(struct stub) stub_list;

/* Whether a section with this name holds stubs. */
bool plt_is_section(const char *name);
/* The caller frees the items. */
stub_list plt_find_stubs(Elf *elf);
