/* Inlined calls and source lines, from DWARF 2 to 5. libdw cannot be told to stop, and does not say
 * what it has allocated. This reader counts its steps and its memory, and gives up at their limits.
 */
#pragma once

#include <libelf.h>

#include "unwinder/frames.h"

struct debug_info;

/* Whether a section with this name is read. */
bool debug_info_needs(const char *section);

/* Copies what it needs, if that takes `most` bytes at most. NULL if the file has no DWARF. */
struct debug_info *debug_info_read(Elf *elf, size_t most);
void debug_info_free(struct debug_info *info);

/* Fills in the places, of which the last may have no function. Their texts last as long as `info`.
 */
void debug_info_describe(struct debug_info *info, uint64_t address,
			 struct description *description);
/* It grows with each unit that an address leads into. */
size_t debug_info_memory(const struct debug_info *info);
/* Whether something was left out so far, as damaged, out of reach or over a limit. */
bool debug_info_is_partial(const struct debug_info *info);
