/* Opening the store, and writing new blocks and sums into it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/wall_time.h"
#include "cgprofd/losses.h"
#include "history/store_private.h"

#define DIRECTORY_MODE 0750
/* Only its owner can open it, so no reader can keep the daemon from starting. */
#define LOCK_MODE 0600
#define SMALLEST_FILE (128 << 10)
#define SMALLEST_LOG (16 << 10)
#define LARGEST_LOG (1 << 20)
/* More than SQLite adds to a block, and than an empty file takes with its log's index. */
#define BLOCK_OVERHEAD (24 << 10)
#define FILE_OVERHEAD (48 << 10)
/* The pieces of a dictionary are many, and may be tiny. Each wastes less than a page. */
#define PAGE_OVERHEAD 4096
#define ROW_OVERHEAD 128
/* In place of 0, from a write that did nothing: a sum was made for a file that has ended since. */
#define DICTIONARY_IS_GONE 1

static char *lock_path(const struct store *store)
{
	return xprintf("%s/lock", store->options.directory);
}

static int take_lock(struct store *store, struct error *error)
{
	const char *directory = store->options.directory;
	AUTO_FREE char *path = lock_path(store);
	AUTO_CLOSE int fd = -1;

	if (mkdir(directory, DIRECTORY_MODE) == 0)
		chmod(directory, DIRECTORY_MODE);
	else if (errno != EEXIST)
		return fail(error, errno, "cannot make %s: %m", directory);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, LOCK_MODE);
	if (fd < 0)
		return fail(error, errno, "cannot write in %s: %m", directory);
	if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
		store->lock_fd = take_fd(&fd);
		return 0;
	}
	if (errno == EWOULDBLOCK)
		return fail(error, EBUSY, "another cgprofd is recording in %s", directory);
	return fail(error, errno, "cannot lock %s: %m", path);
}

static bool may_pass(int result)
{
	return result == -ENOSPC || result == -EDQUOT || result == -EROFS || result == -EIO;
}

int store_open(const struct store_options *options, _Atomic uint64_t *losses, struct store **result,
	       struct error *error)
{
	AUTO(store_close) struct store *store = NEW(struct store);
	struct error cause;
	int r;

	*store = (struct store){ *options, losses, -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	store->thinning.most_bytes = options->size / SIZE_PARTS;
	r = take_lock(store, &cause);
	if (r == -EBUSY)
		return fail(error, EBUSY, "%s; stop it, or give another --history", cause.text);
	if (r < 0 && !may_pass(r))
		return fail(error, -r, "%s; give --history a directory that the daemon can write",
			    cause.text);
	*result = TAKE(store);
	return 0;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	store_drop_all(store);
	free(store->files.items);
	dictionary_release(&store->dictionary);
	close_at(&store->lock_fd);
	free(store);
}

/* The directory may have been removed or replaced, or have become writable. */
static int keep_lock(struct store *store, struct error *error)
{
	AUTO_FREE char *path = lock_path(store);
	struct stat held, named;
	int r;

	if (fstat(store->lock_fd, &held) == 0) {
		if (stat(path, &named) < 0 ? errno != ENOENT : named.st_ino == held.st_ino)
			return 0;
	}
	close_at(&store->lock_fd);
	r = take_lock(store, error);
	if (r == 0)
		store_load(store);
	return r;
}

static bool is_full(const struct store *store, const struct stored_file *file,
		    const struct block *next)
{
	uint64_t most_ns = store_file_ns(&store->options, file->tier);

	/* The finest stacks begin a new dictionary at these times, whatever the files do. */
	if (!file->tier && next->info.span.from_ns / most_ns != file->span.from_ns / most_ns)
		return true;
	/* The difference wraps around if the clock was set back, which also ends the file. */
	return file->size >= MAX(store->options.size / SIZE_PARTS, SMALLEST_FILE) ||
	       next->info.span.from_ns - file->span.from_ns >= most_ns;
}

/* A file that was not made whole is removed as the store is next loaded. */
static int begin_file(struct store *store, int tier, struct error *error)
{
	AUTO_FREE char *path = directory_path(store->options.directory, store->next_serial++, tier);
	size_t log_size = MIN(MAX(store->options.size / 256, SMALLEST_LOG), LARGEST_LOG);
	struct stored_file *file = store_add_file(store, path, tier);

	store->writing[tier] = file;
	return block_db_create(path, log_size, &file->db, error);
}

/* Lists the blocks, each after those pieces of its dictionary that the tier's file lacks. Returns
 * false if one of those is in another file. */
static bool add_with_pieces(const struct stored_file *file, const block_list *blocks,
			    block_list *all)
{
	const struct block *known = file ? file->last_piece : NULL;

	FOR_EACH(block, *blocks) {
		size_t first = all->count;

		block_list_add_pieces(all, (*block)->dictionary, known);
		if (first < all->count && all->items[first]->file)
			return false;
		known = first < all->count ? (*block)->dictionary : known;
		PUSH(*all, block_ref(*block));
	}
	return true;
}

/* A sum lets its parts be removed, so it must outlast a power failure. */
static int append(struct store *store, int tier, const block_list *blocks, struct error *error)
{
	bool is_sum = tier && kind_is_thinned(blocks->items[0]->info.kind);
	AUTO(block_list_release) block_list all = {};
	block_list stored = {};
	struct stored_file *file;
	int r;

	if (!add_with_pieces(store->writing[tier], blocks, &all))
		return DICTIONARY_IS_GONE;
	r = store->writing[tier] ? 0 : begin_file(store, tier, error);
	file = store->writing[tier];
	if (r == 0)
		r = block_db_append(file->db, file->file, &all, is_sum, &stored, error);
	block_list_link(&stored, 0, &file->last_piece);
	FOR_EACH(block, stored)
		store_add_unthinned(store, *block);
	store_add_blocks(store, file, &stored);
	if (r == 0)
		stored_file_measure(file);
	else if (file->blocks.count || store_drop_file(store, file, true) < 0)
		store_finish_file(store, file);
	return r;
}

/* A block is in the log, and then in the file too. Making room may remove the file that is being
 * written, and then the next one needs the whole dictionary. */
static uint64_t room_for(const block_list *blocks)
{
	uint64_t size = 0;

	FOR_EACH(block, *blocks) {
		size += (*block)->size + (*block)->size / 32 + BLOCK_OVERHEAD;
		for (const struct block *piece = (*block)->dictionary; piece && !piece->file;
		     piece = piece->dictionary)
			size += piece->size + MIN(piece->size, PAGE_OVERHEAD) + ROW_OVERHEAD;
	}
	return 2 * size + FILE_OVERHEAD;
}

static const char *remedy_for(int result)
{
	if (result == -ENOSPC || result == -EDQUOT)
		return "free some space there";
	return result == -EROFS || result == -EACCES ? "make it writable" : "check the disk";
}

int store_write(struct store *store, const block_list *blocks, struct error *error)
{
	int tier = (int)blocks->items[0]->info.tier;
	struct stored_file *file;
	struct error cause;
	int r = keep_lock(store, &cause);

	if (r < 0)
		return fail(error, -r, "%s; %s", cause.text,
			    r == -EBUSY ? "stop one of the two" : remedy_for(r));
	file = store->writing[tier];
	if (file && !stored_file_measure(file)) {
		file->file->damaged = true;
		store_check(store);
	} else if (file && is_full(store, file, blocks->items[0])) {
		store_finish_file(store, file);
	}
	r = store_make_room(store, room_for(blocks), error);
	if (r < 0)
		return r;
	r = append(store, tier, blocks, &cause);
	if (r < 0)
		return fail(error, r == -EFBIG ? EIO : -r, "cannot write in %s: %s; %s",
			    store->options.directory, cause.text, remedy_for(r));
	return r;
}

/* Writing the sum may have taken some of them away, or brought older ones back. */
static void mark_thinned(block_list *unthinned, const struct block_info *sum)
{
	size_t kept = 0;

	FOR_EACH(block, *unthinned) {
		if ((*block)->info.run == sum->run && spans_overlap((*block)->info.span, sum->span))
			block_unref(*block);
		else
			unthinned->items[kept++] = *block;
	}
	unthinned->count = kept;
}

/* Its file then stays for as long as the last tier's do. */
static void give_up(struct store *store, const struct block *block, const char *cause)
{
	store->losses[LOSS_HISTORY_DROPPED]++;
	log_line("cannot thin %s (%s): %s", block->file->path,
		 time_span(block->info.span.from_ns, block->info.span.to_ns).text, cause);
}

/* A reference to the last piece in the file that a sum from this block on will go to; or NULL. */
static struct block *last_piece_for(const struct store *store, const struct block *first)
{
	const struct stored_file *file = store->writing[first->info.tier + 1];

	if (!file || !file->last_piece || is_full(store, file, first))
		return NULL;
	return block_ref(file->last_piece);
}

/* A block that cannot be read is tried again, unless it is damaged or has held up its tier for too
 * long. */
static int thin(struct store *store, block_list *unthinned, size_t count, uint64_t age_ns,
		struct error *error)
{
	AUTO(block_list_release) block_list due = {};
	AUTO(block_unref) struct block *sum = NULL;
	const struct block *first = unthinned->items[0];
	AUTO(block_unref) struct block *last_piece = last_piece_for(store, first);
	struct thinning_options options = store->thinning;
	struct error cause = {};
	int r;

	options.last_piece = last_piece;
	options.dictionary = &store->dictionary;
	/* A write during a pause changes the list. */
	for (size_t i = 0; i < count; i++)
		PUSH(due, block_ref(unthinned->items[i]));
	r = thinning_add_up(&due, count, &options, &sum, &cause);
	if (r < 0 && !first->file->damaged && age_ns <= tiers[first->info.tier].keep_ns)
		return fail(error, -r, "cannot read %s: %s; check the disk", first->file->path,
			    cause.text);
	if (r <= 0) {
		give_up(store, first, cause.text);
		block_list_remove(unthinned, 0, 1);
		return 1;
	}
	r = store_write(store, &(block_list){ &sum, 1 }, error);
	if (r != 0 && r != -EFBIG)
		return r;
	if (r == -EFBIG)
		give_up(store, first, "the sum takes more than --history-size allows; raise it");
	store->losses[sum->info.kind == BLOCK_MARKS ? LOSS_MARK_FOLDED : LOSS_CUT_THINNED_OUT] +=
		sum->n_shortened;
	mark_thinned(unthinned, &sum->info);
	return 1;
}

/* A block expires as a whole, so a long one would hold on to what is far past its time. */
static bool is_worth_making(const struct store *store, int tier, enum block_kind kind)
{
	return block_kinds[kind].block_ns[tier] <= store->options.keep_ns / TIME_PARTS;
}

void store_set_pause(struct store *store, bool (*pause)(void *context), void *context)
{
	store->thinning.pause = pause;
	store->thinning.context = context;
}

int store_thin(struct store *store, struct error *error)
{
	AUTO(ages_release) struct ages ages = store_ages(store);

	for (int tier = 0; tier < LAST_TIER && store->lock_fd >= 0; tier++) {
		for (int kind = 0; kind < BLOCK_KINDS; kind++) {
			block_list *unthinned = &store->unthinned[kind][tier];
			const struct block_info *first;
			uint64_t age_ns;
			size_t count;

			if (!unthinned->count || !is_worth_making(store, tier + 1, kind))
				continue;
			first = &unthinned->items[0]->info;
			age_ns = age_of(&ages, first->run, first->span.from_ns);
			/* The present, by the clock of that block's run. */
			count = thinning_due(unthinned,
					     first->span.from_ns + MIN(age_ns, INT64_MAX));
			if (count)
				return thin(store, unthinned, count, age_ns, error);
		}
	}
	dictionary_release(&store->dictionary);
	return 0;
}
