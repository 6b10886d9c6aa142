/* A runtime's perf-PID.map: lines of "START SIZE NAME" in hex, where later lines win. However long
 * the file grows, the newest lines are kept, and the oldest are forgotten. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A map keeps between this much and twice as much. */
#define PERF_MAP_MEMORY (32 << 20)

struct perf_map;

struct perf_map *perf_map_new(size_t memory);
void perf_map_free(struct perf_map *map);
/* Takes the next bytes of the file, which may end in the middle of a line. */
void perf_map_add(struct perf_map *map, const char *text, size_t size);
size_t perf_map_memory(const struct perf_map *map);
/* Valid until the next addition; NULL if unknown. */
const char *perf_map_function(const struct perf_map *map, uint64_t address);
