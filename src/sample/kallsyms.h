/* Names of kernel functions. */
#pragma once

#include "sample/process_event.h"

struct kallsyms;

/* Reads the symbols from `proc`, a directory that must outlive them. */
struct kallsyms *kallsyms_new(const char *proc);
void kallsyms_free(struct kallsyms *kallsyms);
/* Heeds KERNEL_CODE_ADDED, KERNEL_CODE_REMOVED and PROCESS_EVENTS_LOST. */
void kallsyms_apply(struct kallsyms *kallsyms, const struct process_event *event);
/* No event tells of modules. So if a sample has code that may be a module's, this looks whether
 * they have changed since before it was taken, and then reads the symbols anew. */
void kallsyms_catch_up(struct kallsyms *kallsyms, const struct raw_sample *sample, uint64_t now);
/* Valid until the next change; NULL if unknown. */
const char *kallsyms_function(const struct kallsyms *kallsyms, uint64_t address);
