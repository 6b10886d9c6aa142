#include "model/path.h"

#include <xxhash.h>

#define SHORT_ID_LENGTH 12
#define SHORT_UID_LENGTH 8

/* Readers take no reference to labels, so replaced ones have to stay. */
struct relabelling {
	struct labels *labels;
	struct relabelling *earlier;
};

uint32_t path_hash(const char *text, size_t length)
{
	return (uint32_t)XXH3_64bits(text, length);
}

static struct path *allocate(size_t length)
{
	struct path *path = xcalloc(1, sizeof(*path) + length + 1);

	path->references = 1;
	path->length = length;
	path->stands_for = LABEL_COUNT;
	return path;
}

static void examine_text(struct path *path)
{
	path->hash = path_hash(path->text, path->length);
	path->plain = true;
	for (const char *c = path->text; *c; c++)
		if ((unsigned char)*c < ' ' || *c == '"' || *c == '\\')
			path->plain = false;
}

static struct labels *current_labels(const struct path *path)
{
	const struct relabelling *latest =
		atomic_load_explicit(&path->relabelled, memory_order_acquire);

	return latest ? latest->labels : path->implied;
}

struct path *path_new(const char *text)
{
	struct path *path = allocate(strlen(text));
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = *copy == '/' ? copy + 1 : NULL;
	const char *parent_name = "";

	memcpy(path->text, text, path->length);
	examine_text(path);
	for (const char *name; (name = strsep(&rest, "/")); parent_name = name) {
		AUTO(labels_unref) struct labels *inherited = path->implied;
		enum label stands_for;

		path->implied = labels_derive(inherited, parent_name, name, &stands_for);
		path->stands_for = stands_for;
	}
	return path;
}

struct path *path_child(const struct path *parent, const char *name)
{
	size_t stem = streq(parent->text, "/") ? 0 : parent->length, length = strlen(name);
	struct path *path = allocate(stem + 1 + length);
	enum label stands_for;

	memcpy(path->text, parent->text, stem);
	path->text[stem] = '/';
	memcpy(path->text + stem + 1, name, length + 1);
	examine_text(path);
	path->implied = labels_derive(current_labels(parent), path_last_component(parent->text),
				      name, &stands_for);
	path->stands_for = stands_for;
	return path;
}

void path_unref(struct path *path)
{
	if (!path || !reference_drop(&path->references))
		return;
	for (struct relabelling *set = path->relabelled, *earlier; set; set = earlier) {
		earlier = set->earlier;
		labels_unref(set->labels);
		free(set);
	}
	labels_unref(path->implied);
	free(path);
}

const struct labels *path_labels(const struct path *path)
{
	const struct labels *labels = current_labels(path);

	return labels_any(labels) ? labels : NULL;
}

void path_relabel(struct path *path, const char *const values[LABEL_COUNT])
{
	const struct labels *current = current_labels(path);
	struct relabelling *set;

	if (labels_are(current, values))
		return;
	set = NEW(struct relabelling);
	set->labels = labels_replace(current, values);
	set->earlier = atomic_load(&path->relabelled);
	while (!atomic_compare_exchange_weak(&path->relabelled, &set->earlier, set))
		;
}

void path_add_short_name(struct buffer *out, const struct path *path)
{
	const struct labels *labels = current_labels(path);
	const char *runtime = labels_get(labels, LABEL_RUNTIME);
	const char *value =
		path->stands_for == LABEL_COUNT ? "" : labels_get(labels, path->stands_for);

	if (streq(path->text, "/"))
		buffer_putc(out, '/');
	else if (!*value)
		buffer_puts(out, path_last_component(path->text));
	else if (path->stands_for == LABEL_CONTAINER_ID)
		buffer_printf(out, "%s:%.*s", *runtime ? runtime : "container", SHORT_ID_LENGTH,
			      value);
	else if (path->stands_for == LABEL_POD_UID)
		buffer_printf(out, "pod:%.*s (%s)", SHORT_UID_LENGTH, value,
			      labels_get(labels, LABEL_QOS_CLASS));
	else
		buffer_printf(out, "vm:%s", value);
}

const char *path_last_component(const char *text)
{
	const char *slash = strrchr(text, '/');

	return slash ? slash + 1 : text;
}

bool path_is_within(const char *text, const char *ancestor)
{
	const char *rest = after_prefix(text, ancestor);

	return rest && (!*rest || *rest == '/' || streq(ancestor, "/"));
}
