/* Makes a sample's whole stack, of the native frames and of what a runtime adds. */
#pragma once

#include "unwinder/unwind.h"

void stack_release(struct found_stack *stack);
/* The job has the sample's record, whatever its recipe was. */
void stack_find(struct found_stack *stack, struct unwind_cache *cache, struct unwind_job job);
