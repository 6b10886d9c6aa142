#include "unwinder/perf_map.h"

#include <sys/stat.h>

#include "base/buffer.h"

#define MAX_TEXT (64 << 20)
#define MAX_CODE_SIZE (16 << 20)
#define MAX_LINKS (4 << 20)
#define BLOCK_SHIFT 12
#define BUCKETS 4096
/* If this much of the text's end is still in its place, the file has only grown. */
#define OVERLAP 256

/* A function is linked into the bucket of each block that it touches, newest first. */
struct link {
	uint64_t start;
	uint32_t size, name;
	uint32_t older; /* an index plus one */
};

struct jit_map {
	int fd;
	struct timespec modified;
	struct buffer text; /* whole lines, with NULs for their newlines */
	ARRAY(struct link) links;
	uint32_t buckets[BUCKETS];
};

struct jit_map *jit_map_new(int fd)
{
	struct jit_map *map = NEW(struct jit_map);

	map->fd = fd;
	return map;
}

void jit_map_free(struct jit_map *map)
{
	if (!map)
		return;
	close_at(&map->fd);
	buffer_release(&map->text);
	free(map->links.items);
	free(map);
}

static void add_line(struct jit_map *map, char *line)
{
	uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

	if (*line != ' ' || !line[1] || !size || size > MAX_CODE_SIZE || start + size < start)
		return;
	for (uint64_t block = start >> BLOCK_SHIFT;
	     block <= (start + size - 1) >> BLOCK_SHIFT && map->links.count < MAX_LINKS; block++) {
		uint32_t *bucket = &map->buckets[block % BUCKETS];

		PUSH(map->links,
		     ((struct link){ start, size, line + 1 - map->text.data, *bucket }));
		*bucket = map->links.count;
	}
}

static bool has_only_grown(const struct jit_map *map)
{
	size_t size = MIN(map->text.size, OVERLAP), from = map->text.size - size;
	char tail[OVERLAP];

	if (pread(map->fd, tail, size, (off_t)from) != (ssize_t)size)
		return false;
	for (size_t i = 0; i < size; i++)
		if ((tail[i] == '\n' ? '\0' : tail[i]) != map->text.data[from + i])
			return false;
	return true;
}

void jit_map_refresh(struct jit_map *map)
{
	struct stat status;
	size_t wanted;
	ssize_t size;
	char *line, *end;

	if (fstat(map->fd, &status) < 0 ||
	    ((size_t)status.st_size == map->text.size &&
	     memcmp(&status.st_mtim, &map->modified, sizeof(map->modified)) == 0))
		return;
	map->modified = status.st_mtim;
	if (!has_only_grown(map) || (size_t)status.st_size < map->text.size) {
		map->text.size = map->links.count = 0;
		memset(map->buckets, 0, sizeof(map->buckets));
	}
	wanted = MIN((size_t)status.st_size, MAX_TEXT) - map->text.size;
	line = buffer_reserve(&map->text, wanted);
	size = pread(map->fd, line, wanted, (off_t)map->text.size);
	for (char *limit = line + MAX(size, 0); (end = memchr(line, '\n', limit - line));
	     line = end + 1) {
		*end = '\0';
		add_line(map, line);
	}
	map->text.size = line - map->text.data;
}

const char *jit_map_function(const struct jit_map *map, uint64_t address)
{
	for (uint32_t next = map->buckets[(address >> BLOCK_SHIFT) % BUCKETS]; next;) {
		const struct link *link = &map->links.items[next - 1];

		if (address - link->start < link->size)
			return map->text.data + link->name;
		next = link->older;
	}
	return NULL;
}
