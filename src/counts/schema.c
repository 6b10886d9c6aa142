#include "counts/schema.h"

#include "base/text.h"

const uint64_t no_usage[MAX_WIDTH];
const char *const event_status_names[] = { "counted", "multiplexed", "not counted", "not supported",
					   "partly counted" };
const char *const event_role_names[] = { "", "cycles", "instructions", "cache-misses", "clock" };

void schema_layout(struct schema *schema)
{
	schema->width = COLUMN_EVENTS;
	for (int i = 0; i < schema->n_events; i++) {
		schema->events[i].column = schema->width;
		schema->width += schema->events[i].group == NO_GROUP ? 1 : EVENT_COLUMNS;
	}
}

int schema_find(const struct schema *schema, const char *name)
{
	for (int i = 0; i < schema->n_events; i++)
		if (streq(schema->events[i].name, name))
			return i;
	return NO_EVENT;
}

const struct event_info *schema_ratio_event(const struct schema *schema, enum event_role role)
{
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++)
		if (event->role == role && event->measured && event->per != NO_EVENT &&
		    schema->events[event->per].measured)
			return event;
	return NULL;
}

bool schema_has_column(const struct schema *schema, const struct column_info *column)
{
	if (!column->of_events)
		return !(schema->absent & COLUMN_BIT(column->index)) &&
		       (schema->waits || !column->needs_waits);
	for (int i = 0; i < schema->n_events; i++)
		if (event_has_column(&schema->events[i], column))
			return true;
	return false;
}

column_set schema_columns(const struct schema *schema)
{
	column_set columns = 0;

	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (schema_has_column(schema, &column_table[column]))
			columns |= COLUMN_BIT(column);
	return columns;
}

bool usage_value(const struct event_info *event, const uint64_t *usage, uint64_t *value)
{
	const uint64_t *columns = usage + event->column;

	if (!event->measured)
		return false;
	if (event->group == NO_GROUP) {
		*value = columns[EVENT_COUNT];
		return true;
	}
	*value = columns[EVENT_ESTIMATE];
	return columns[EVENT_RUNNING_NS] || !columns[EVENT_ENABLED_NS];
}

bool usage_ratio(const struct schema *schema, const struct event_info *event, const uint64_t *usage,
		 double *ratio)
{
	const struct event_info *per;
	uint64_t above, below;

	if (!event || event->per == NO_EVENT)
		return false;
	per = &schema->events[event->per];
	/* IPC is too sensitive for two estimates that were taken at different moments. */
	if (event->role == ROLE_INSTRUCTIONS && event->group != per->group &&
	    (event->multiplexed || per->multiplexed))
		return false;
	if (!usage_value(event, usage, &above) || !usage_value(per, usage, &below) || !below)
		return false;
	*ratio = (double)above / (double)below;
	return true;
}

double usage_share(const struct event_info *event, const uint64_t *usage)
{
	const uint64_t *columns = usage + event->column;

	if (event->group == NO_GROUP || !columns[EVENT_ENABLED_NS])
		return event->measured ? 1 : 0;
	return (double)columns[EVENT_RUNNING_NS] / (double)columns[EVENT_ENABLED_NS];
}
