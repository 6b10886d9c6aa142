/* Names of kernel functions. */
#pragma once

#include "sample/process_event.h"

struct kallsyms;

struct kallsyms *kallsyms_new(void);
void kallsyms_free(struct kallsyms *kallsyms);
/* Takes KERNEL_CODE_ADDED and KERNEL_CODE_REMOVED. */
void kallsyms_apply(struct kallsyms *kallsyms, const struct process_event *event);
/* Reads the symbols, unless the same modules are loaded as the last time. */
void kallsyms_refresh(struct kallsyms *kallsyms);
/* Valid until the next change; NULL if unknown. */
const char *kallsyms_function(const struct kallsyms *kallsyms, uint64_t address);
