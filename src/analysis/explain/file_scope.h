/* A report or an export about one cgroup also holds the chains of its findings. */
#pragma once

#include "analysis/explain/findings.h"
#include "history/past.h"
#include "history/scope.h"

/* `findings` are those of `subject`, in a past that has no scope yet. Without `culprits`, the scope
 * adds only the limits that held the subject back, which belong to its own ancestors. */
struct scope *file_scope(struct past *past, const struct selector *subject,
			 const struct findings *findings, bool culprits);
