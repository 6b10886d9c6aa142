/* Where the FDEs of a file begin. libdw tells only where one row of an FDE does. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct fde_index;

/* Of .eh_frame, or else of .debug_frame. The file must outlive it. */
struct fde_index *fde_index_new(Elf *elf, bool eh_frame);
void fde_index_free(struct fde_index *index);
size_t fde_index_memory(const struct fde_index *index);

/* 0 if unknown. .eh_frame_hdr has no sizes, so for .eh_frame an FDE must cover the address. */
uint64_t fde_index_start(const struct fde_index *index, uint64_t address);
