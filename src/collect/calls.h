/* What BPF has to be told about this architecture to see why a task sleeps, and who wakes it. */
#pragma once

#include <bpf/btf.h>
#include <linux/types.h>

#include "cgprofd/blocked.h"

void calls_classify(struct call_kinds *kinds);
struct preempt_layout calls_find_preempt_layout(const struct btf *btf);
