/* Folds marks into counts, so that no tenant can make a list long or push another's marks out. */
#include "counts/marks.h"

#define CUT_SIGN "..."

static int compare_texts(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : COMPARE(a != NULL, b != NULL);
}

static size_t shared_bytes(const struct path *a, const struct path *b)
{
	size_t length = a == b ? a->length : 0;

	while (a->text[length] && a->text[length] == b->text[length])
		length++;
	return length;
}

static int path_byte(const struct path *path, size_t at)
{
	return path->text[at] == '/' ? 1 : 2 * (unsigned char)path->text[at];
}

/* A cgroup is followed at once by all its descendants. */
static int compare_paths(const struct path *a, const struct path *b)
{
	size_t at;

	if (!a || !b)
		return COMPARE(a != NULL, b != NULL);
	at = shared_bytes(a, b);
	return COMPARE(path_byte(a, at), path_byte(b, at));
}

static bool ends_component(const struct path *path, size_t at)
{
	return !path->text[at] || path->text[at] == '/';
}

/* The length of the path of the nearest cgroup that has both within it. The root's is 0. */
static size_t shared_ancestor(const struct path *a, const struct path *b)
{
	size_t length = shared_bytes(a, b);

	while (length && !(ends_component(a, length) && ends_component(b, length)))
		length--;
	return length > 1 ? length : 0;
}

/* 0 for like marks. */
static int compare_subjects(const struct mark *a, const struct mark *b)
{
	return COMPARE(a->kind, b->kind) ?: compare_paths(a->cgroup, b->cgroup) ?:
	       COMPARE(a->descendants, b->descendants) ?: COMPARE(a->mixed, b->mixed) ?:
	       compare_texts(a->process, b->process) ?: COMPARE(a->signal, b->signal) ?:
	       compare_texts(a->file, b->file) ?: compare_texts(a->limit, b->limit) ?:
	       compare_paths(a->limit_cgroup, b->limit_cgroup) ?:
	       compare_texts(a->before, b->before) ?: compare_texts(a->after, b->after);
}

static int by_subject(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return compare_subjects(a, b) ?: COMPARE(a->first_ns, b->first_ns);
}

static int by_time(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return COMPARE(a->first_ns, b->first_ns) ?: compare_subjects(a, b);
}

static uint64_t gap_between(const struct mark *a, const struct mark *b)
{
	uint64_t from_ns = MIN(a->last_ns, b->last_ns), to_ns = MAX(a->first_ns, b->first_ns);

	return to_ns - MIN(from_ns, to_ns);
}

/* This leaves `other` empty, with a count of 0. */
static void join(struct mark *sum, struct mark *other)
{
	if (other->first_ns < sum->first_ns) {
		sum->first_ns = other->first_ns;
		sum->pid = other->pid;
	}
	sum->last_ns = MAX(sum->last_ns, other->last_ns);
	if (__builtin_add_overflow(sum->count, other->count, &sum->count))
		sum->count = UINT64_MAX;
	mark_release(other);
}

static uint64_t mix(struct mark *mark)
{
	uint64_t lost = mark->mixed ? 0 : mark->count;

	mark_drop_details(mark);
	return lost;
}

static void move_up(struct mark *mark, size_t length)
{
	mark->descendants = true;
	if (MAX(length, 1) < mark->cgroup->length) {
		AUTO(path_unref) struct path *below = mark->cgroup;

		mark->cgroup = path_ancestor(below, length);
	}
}

/* The same as join() for any two marks of one kind. */
static uint64_t join_any(struct mark *sum, struct mark *other)
{
	uint64_t lost = compare_subjects(sum, other) ? mix(sum) + mix(other) : 0;

	if (other->descendants || !path_equal(sum->cgroup, other->cgroup))
		move_up(sum, shared_ancestor(sum->cgroup, other->cgroup));
	join(sum, other);
	return lost;
}

static void close_ranks(mark_list *list)
{
	size_t count = 0;

	FOR_EACH(mark, *list)
		if (mark->count)
			list->items[count++] = *mark;
	list->count = count;
	SORT(*list, by_time);
}

void marks_fold(mark_list *list, uint64_t gap_ns)
{
	struct mark *storm = NULL;

	SORT(*list, by_subject);
	FOR_EACH(mark, *list) {
		if (storm && gap_between(storm, mark) <= gap_ns && !compare_subjects(storm, mark))
			join(storm, mark);
		else
			storm = mark;
	}
	close_ranks(list);
}

/* Neighbours in the order of by_subject(), and the number of marks that they may become. */
struct share {
	struct mark *first;
	size_t count, room;
	uint64_t weight; /* the sum of their counts */
};

typedef ARRAY(struct share) share_list;

static uint64_t join_share(struct mark *sum, const struct share *share)
{
	uint64_t lost = 0;

	for (struct mark *mark = share->first; mark < share->first + share->count; mark++)
		if (mark != sum)
			lost += join_any(sum, mark);
	return lost;
}

/* Closes the shortest gaps between like marks, so one that stands apart keeps its time. */
static void join_nearest(const struct share *share)
{
	size_t n_gaps = share->count - 1, to_close = share->count - share->room;
	AUTO_FREE uint64_t *gaps = xcalloc(n_gaps, sizeof(*gaps)), *sorted = NULL;
	struct mark *storm = share->first;
	size_t ties = 0;
	uint64_t longest_ns;

	for (size_t i = 0; i < n_gaps; i++)
		gaps[i] = gap_between(&share->first[i], &share->first[i + 1]);
	sorted = xmemdup(gaps, n_gaps * sizeof(*gaps));
	qsort(sorted, n_gaps, sizeof(*sorted), compare_u64);
	longest_ns = sorted[to_close - 1];
	for (size_t i = 0; i < to_close; i++)
		ties += sorted[i] == longest_ns;
	for (size_t i = 0; i < n_gaps; i++) {
		bool is_tie = gaps[i] == longest_ns && ties;

		ties -= is_tie;
		if (is_tie || gaps[i] < longest_ns)
			join(storm, &share->first[i + 1]);
		else
			storm = &share->first[i + 1];
	}
}

/* Divides it by the first thing in which its marks differ: the kind, the branch of the tree, or the
 * details. */
static share_list divide(const struct share *share)
{
	const struct mark *first = share->first, *last = first + share->count - 1;
	size_t stem = shared_ancestor(first->cgroup, last->cgroup);
	bool by_kind = first->kind != last->kind;
	bool by_branch = !path_equal(first->cgroup, last->cgroup);
	share_list parts = {};
	struct share *part = NULL;

	for (struct mark *mark = share->first; mark <= last; mark++) {
		const struct mark *head = part ? part->first : NULL;

		if (!head ||
		    (by_kind	 ? head->kind != mark->kind
		     : by_branch ? !path_equal(head->cgroup, mark->cgroup) &&
					   shared_ancestor(head->cgroup, mark->cgroup) <= stem
				 : compare_subjects(head, mark) != 0))
			part = PUSH(parts, ((struct share){ mark }));
		part->count++;
		part->weight += mark->count;
	}
	return parts;
}

static int smallest_first(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return COMPARE(a->count, b->count) ?: COMPARE(a->weight, b->weight) ?:
	       COMPARE(a->first->first_ns, b->first->first_ns) ?: COMPARE(a->first, b->first);
}

/* Adds the parts of a share to `due`. If they are too many, the largest become one mark. */
static uint64_t share_out(const struct share *share, share_list *due)
{
	AUTO_FREE share_list parts = divide(share);
	size_t left = share->room, kept = parts.count > left ? left - 1 : parts.count;
	uint64_t lost = 0;

	SORT(parts, smallest_first);
	for (size_t i = kept; i < parts.count; i++)
		lost += join_share(parts.items[kept].first, &parts.items[i]);
	left -= kept < parts.count;
	for (size_t i = 0; i < kept; i++) {
		struct share *part = PUSH(*due, parts.items[i]);

		part->room = MIN(part->count, left / (kept - i));
		left -= part->room;
	}
	return lost;
}

uint64_t marks_shrink(mark_list *list, size_t most)
{
	AUTO_FREE share_list due = {};
	unsigned kinds = 0;
	uint64_t lost = 0;

	FOR_EACH(mark, *list)
		kinds |= 1U << mark->kind;
	most = MAX(most, (size_t)__builtin_popcount(kinds));
	if (list->count > most) {
		SORT(*list, by_subject);
		PUSH(due, ((struct share){ list->items, list->count, most }));
	}
	while (due.count) {
		const struct share share = due.items[--due.count];

		if (share.count <= share.room)
			continue;
		if (share.room == 1)
			lost += join_share(share.first, &share);
		else if (!compare_subjects(share.first, share.first + share.count - 1))
			join_nearest(&share);
		else
			lost += share_out(&share, &due);
	}
	close_ranks(list);
	return lost;
}

static void cut_text(char *text, size_t most)
{
	size_t length = most - strlen(CUT_SIGN);

	if (!text || strlen(text) <= most)
		return;
	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	memcpy(text + length, CUT_SIGN, sizeof(CUT_SIGN));
}

uint64_t mark_cut(struct mark *mark, size_t most)
{
	char *const texts[] = { mark->process, mark->file, mark->limit, mark->before, mark->after };
	size_t length = most;

	for (size_t i = 0; i < LENGTH(texts); i++)
		cut_text(texts[i], most);
	if (mark->cgroup->length > most) {
		while (length && !ends_component(mark->cgroup, length))
			length--;
		move_up(mark, length);
	}
	return mark->limit_cgroup && mark->limit_cgroup->length > most ? mix(mark) : 0;
}

uint64_t marks_add(mark_list *list, struct mark *mark)
{
	uint64_t lost = mark_cut(mark, MAX_MARK_TEXT);

	FOR_EACH(storm, *list) {
		if (path_equal(storm->cgroup, mark->cgroup) &&
		    gap_between(storm, mark) <= STORM_GAP_NS && !compare_subjects(storm, mark)) {
			join(storm, mark);
			return lost;
		}
	}
	if (list->count >= MAX_LISTED_MARKS)
		lost += marks_shrink(list, MAX_LISTED_MARKS / 2);
	PUSH(*list, *mark);
	*mark = (struct mark){};
	return lost;
}
