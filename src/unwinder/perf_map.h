/* A runtime's perf-PID.map: lines of "START SIZE NAME" in hex, where later lines win. */
#pragma once

#include <stdint.h>

struct jit_map;

/* Takes over `fd`. */
struct jit_map *jit_map_new(int fd);
void jit_map_free(struct jit_map *map);
/* Catches up with a file that has grown, or has been written anew. */
void jit_map_refresh(struct jit_map *map);
/* Valid until the next refresh; NULL if unknown. */
const char *jit_map_function(const struct jit_map *map, uint64_t address);
