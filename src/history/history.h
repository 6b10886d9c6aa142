/* The recent past's samples, within a memory budget. A writer thread packs them into blocks, which
 * never change, so a reader holds no lock while it reads. */
#pragma once

#include "base/clock.h"
#include "base/workers.h"
#include "model/samples.h"

#define PROFILE_HISTORY_NS (15 * MINUTE)

struct history;

int history_new(size_t budget, _Atomic uint64_t *losses, struct history **history,
		struct error *error);
void history_free(struct history *history);

/* Takes over the reference. Readers see the samples at once. */
void history_add(struct history *history, struct samples *samples);
/* For how long the writer has had work, and finished none. */
uint64_t history_stalled_ns(struct history *history);

/* Calls `visit` with each set that has samples of the window, or names for them, until it returns
 * false. Returns the time of the newest sample that had to make room, or 0. */
uint64_t history_visit(struct history *history, uint64_t from_ns, uint64_t to_ns,
		       bool (*visit)(void *context, const struct samples *samples), void *context);
