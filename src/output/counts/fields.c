#include "output/counts/fields.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "base/text.h"

/* What is left of a name if the most important figures need its room. */
#define SHORTENED_NAME 21
#define WIDEST_TITLE 24

static void add(struct fields *fields, struct field field)
{
	fields->items[fields->count++] = field;
}

static void add_figure(struct fields *fields, const struct figure *figure)
{
	struct field field = { FIELD_FIGURE, figure->title, .figure = *figure };
	const char *key = figure->title ?: figure->name;

	if ((!figure->title && figure->timeline_title) ||
	    !figure_is_measured(figure, schema_columns(&fields->header->schema)))
		return;
	for (size_t i = 0; key[i] && i + 1 < sizeof(field.key); i++)
		field.key[i] = (char)tolower((unsigned char)key[i]);
	add(fields, field);
}

enum place {
	BESIDE_CPU,
	BEFORE_EVENTS,
	AFTER_EVENTS,
};

static void add_figures(struct fields *fields, enum place place)
{
	struct figure figures[MAX_FIGURES];
	int count = figures_list(figures);

	for (const struct figure *figure = figures; figure < figures + count; figure++) {
		enum place own = figure->after_events ? AFTER_EVENTS : BEFORE_EVENTS;

		if ((figure_column(figure) == COLUMN_CPU_NS ? BESIDE_CPU : own) == place)
			add_figure(fields, figure);
	}
}

static void add_event(struct fields *fields, const struct event_info *event)
{
	struct field field = { FIELD_EVENT, event->name, .event = event };

	memcpy(field.key, event->name, sizeof(field.key));
	add(fields, field);
}

void fields_list(struct fields *fields, const struct snapshot_header *header)
{
	const struct schema *schema = &header->schema;
	const struct event_info *instructions = schema_ratio_event(schema, ROLE_INSTRUCTIONS);
	const struct event_info *misses = schema_ratio_event(schema, ROLE_CACHE_MISSES);

	*fields = (struct fields){ .header = header };
	add(fields, (struct field){ FIELD_NAME, "CGROUP", "name" });
	add(fields, (struct field){ FIELD_CPU_PERCENT,
				    "CPU%",
				    "cpu",
				    { "cpu_ns", .columns = COLUMN_BIT(COLUMN_CPU_NS) } });
	add_figures(fields, BESIDE_CPU);
	if (instructions)
		add(fields, (struct field){ FIELD_IPC, "IPC", "ipc", .event = instructions });
	if (misses)
		add(fields, (struct field){ FIELD_MPKI, "MPKI", "mpki", .event = misses });
	add_figures(fields, BEFORE_EVENTS);
	for (int i = 0; i < schema->n_events; i++)
		if (schema->events[i].measured)
			add_event(fields, &schema->events[i]);
	add_figures(fields, AFTER_EVENTS);
}

void fields_remove(struct fields *fields, enum column column)
{
	int kept = 0;

	for (int i = 0; i < fields->count; i++)
		if (fields->items[i].kind != FIELD_FIGURE ||
		    fields->items[i].figure.kind != FIGURE_SUM ||
		    fields->items[i].figure.columns != COLUMN_BIT(column))
			fields->items[kept++] = fields->items[i];
	fields->count = kept;
}

/* What JSON and CSV call it. */
static const char *export_name(const struct field *field)
{
	if (field->kind == FIELD_NAME)
		return "path";
	return field->event ? field->key : field->figure.name;
}

/* Such as "memory.peak_bytes", as CSV has it. */
static bool shows_column(const struct field *field, const char *name)
{
	const struct figure *figure = &field->figure;

	return field->kind == FIELD_FIGURE && figure->kind == FIGURE_SUM &&
	       figure->columns == COLUMN_BIT(figure_column(figure)) &&
	       !strcasecmp(name, column_table[figure_column(figure)].name);
}

int fields_find(const struct fields *fields, const char *name, struct error *error)
{
	AUTO_BUFFER struct buffer keys = {};

	for (int i = 0; i < fields->count; i++) {
		const struct field *field = &fields->items[i];

		if (!strcasecmp(name, field->title ?: field->key) ||
		    !strcasecmp(name, field->key) || !strcasecmp(name, export_name(field)) ||
		    shows_column(field, name))
			return i;
		buffer_printf(&keys, "%s%s", i ? ", " : "", field->key);
	}
	return fail(error, ENOENT, "there is no column '%.64s' to sort by; choose one of %s", name,
		    buffer_text(&keys));
}

int fields_default_sort(const struct fields *fields)
{
	struct error ignored;
	int found = fields_find(fields,
				fields->set == FIGURES_USUAL ? DEFAULT_ORDER
							     : figure_set_names[fields->set],
				&ignored);

	return found < 0 ? CPU_FIELD : found;
}

column_set fields_lost_columns(const struct fields *fields, int sort)
{
	column_set columns = fields->items[sort].figure.columns;

	return columns && !(columns & ~LOST_COLUMNS) ? columns : LOST_COLUMNS;
}

bool field_is_in_order(const struct fields *fields, int index, int sort)
{
	const struct figure *part = &fields->items[index].figure;

	if (fields->items[sort].title)
		return index == sort;
	return part->kind == FIGURE_SUM && part->columns & fields->items[sort].figure.columns;
}

static uint64_t measured_ns(const struct fields *fields, const struct field *field)
{
	return header_measured_ns(fields->header, figure_column(&field->figure));
}

double field_value(const struct fields *fields, int index, struct figure_inputs inputs)
{
	const struct field *field = &fields->items[index];
	const uint64_t *usage = inputs.usage;
	uint64_t count;
	double ratio;

	switch (field->kind) {
	case FIELD_CPU_PERCENT:
		return 100 * (double)usage[COLUMN_CPU_NS] /
		       (double)MAX(fields->header->elapsed_ns, 1);
	case FIELD_EVENT:
		return usage_value(field->event, usage, &count) ? (double)count : -1;
	case FIELD_IPC:
	case FIELD_MPKI:
		if (!usage_ratio(&fields->header->schema, field->event, usage, &ratio))
			return -1;
		return field->kind == FIELD_MPKI ? 1000 * ratio : ratio;
	case FIELD_FIGURE:
		return figure_value(&field->figure, inputs, measured_ns(fields, field));
	default:
		return -1;
	}
}

struct human field_text(const struct fields *fields, int index, struct figure_inputs inputs)
{
	const struct field *field = &fields->items[index];
	double value = field_value(fields, index, inputs);
	int decimals = field->kind == FIELD_IPC ? 2 : 1;
	struct human human = { "-" };

	if (field->kind == FIELD_FIGURE)
		return figure_text(&field->figure, inputs, measured_ns(fields, field));
	if (value < 0)
		return human;
	if (field->kind == FIELD_EVENT && field->event->role == ROLE_CLOCK)
		return human_duration((uint64_t)MIN(value, LONGEST_NS));
	if (field->kind == FIELD_EVENT)
		return human_count(value);
	snprintf(human.text, sizeof(human.text), "%.*f", value >= 1e4 ? 0 : decimals, value);
	return human;
}

int field_width(const struct fields *fields, int index)
{
	const struct field *field = &fields->items[index];
	int width = MAX(text_width(field->title ?: ""),
			field->kind == FIELD_FIGURE ? figure_width(&field->figure) : VALUE_WIDTH);

	return MIN(width, WIDEST_TITLE);
}

column_set fields_filled(const struct snapshot *snapshot)
{
	column_set filled = 0;

	for (int i = 0; i < snapshot->n_rows; i++)
		if (snapshot->rows[i].parent == NO_ROW || snapshot->rows[i].readings)
			filled |= inputs_filled(row_inputs(&snapshot->rows[i]));
	return filled;
}

void fields_hide_empty(struct fields *fields, column_set filled, int sort)
{
	for (int i = 1; i < fields->count; i++) {
		struct field *field = &fields->items[i];
		bool wanted = figure_is_in(&field->figure, fields->set) &&
			      !figure_is_empty(&field->figure, filled);

		field->empty = !field->title || (i != sort && !wanted);
		field->hidden = field->empty;
	}
}

/* Shows a field if that leaves `least` of the width. Returns false if it has no room. */
static bool show(struct fields *fields, int index, int gap, int least, int *width)
{
	int left = *width - gap - field_width(fields, index);

	if (fields->items[index].empty)
		return true;
	if (fields->items[index].hidden && left >= least) {
		fields->items[index].hidden = false;
		*width = left;
	}
	return !fields->items[index].hidden;
}

int fields_fit(struct fields *fields, int sort, int gap, int narrowest_name, int *width)
{
	int hidden = 0, shortened = MIN(narrowest_name, SHORTENED_NAME);

	for (int i = 1; i < fields->count; i++)
		fields->items[i].hidden = true;
	show(fields, CPU_FIELD, gap, INT32_MIN, width);
	show(fields, sort, gap, shortened, width);
	for (int importance = IMPORTANCE_HIGH; importance <= IMPORTANCE_LOW; importance++)
		for (int i = 1; i < fields->count; i++) {
			const struct field *field = &fields->items[i];
			int least = importance == IMPORTANCE_HIGH ? shortened : narrowest_name;

			if (field->figure.importance == importance && !field->empty)
				hidden += hidden ? field->hidden
						 : !show(fields, i, gap, least, width);
		}
	return hidden;
}

void field_add_cell(struct buffer *out, const struct fields *fields, int index, int gap,
		    struct figure_inputs inputs)
{
	struct human value = inputs.usage ? field_text(fields, index, inputs) : (struct human){};
	const char *text = inputs.usage ? value.text : fields->items[index].title ?: "";
	int width = field_width(fields, index), used = MIN(text_width(text), width);

	if (fields->items[index].hidden)
		return;
	buffer_printf(out, "%*s", gap + width - used, "");
	text_add_fitted(out, text, used);
}
