/* Finds the name of a method's owner. A singleton class has none, but its attached object may. */
#pragma once

#include "ruby_objects.h"

#define RUBY_MOST_VARIABLES 512
#define RUBY_SHAPE_SHIFT 32

static __always_inline enum ruby_step rb_after_class(const struct ruby_walk *walk)
{
	return walk->now.id ? RUBY_STEP_SYMBOL : RUBY_STEP_TEXT;
}

/* `value` is the attached object of a singleton class, or the name of another; or 0. */
static __always_inline enum ruby_step rb_use_class_value(const struct capture *capture, __u64 value)
{
	struct ruby_walk *walk = ruby_walk(capture);
	__u64 slot = rb_memo_slot(walk->now.class);

	walk->classes[slot] = walk->now.class;
	walk->class_values[slot] = value;
	if (!walk->now.is_singleton) {
		/* nil is 4 or 8. */
		walk->now.strings[RUBY_OWNER] = value > 8 ? value : 0;
		return rb_after_class(walk);
	}
	if (walk->now.made.flags & RUBY_FRAME_SINGLETON)
		return rb_after_class(walk);
	walk->now.made.flags |= RUBY_FRAME_SINGLETON;
	walk->now.class = value;
	return RUBY_STEP_CLASS;
}

static __always_inline enum ruby_step rb_begin_search(const struct capture *capture)
{
	const struct ruby_layout *layout = ruby_layout(capture);
	struct ruby_walk *walk = ruby_walk(capture);

	walk->now.variables = rb_word(capture, walk->now.class + layout->class_variables);
	walk->now.cursor = walk->object.flags >> RUBY_SHAPE_SHIFT;
	walk->now.turns = RUBY_MOST_VARIABLES;
	if (layout->vm_shapes)
		return RUBY_STEP_VARIABLE;
	RB_READ(capture, table,
		rb_word(capture, walk->now.variables + layout->extension_variables));
	walk->now.cursor = walk->table.entries + walk->table.first * sizeof(walk->entry);
	walk->now.turns = lesser(walk->table.end - walk->table.first, RUBY_MOST_VARIABLES);
	return RUBY_STEP_VARIABLE;
}

static __always_inline enum ruby_step rb_find_class(const struct capture *capture)
{
	const struct ruby_layout *layout = ruby_layout(capture);
	struct ruby_walk *walk = ruby_walk(capture);
	__u64 class = walk->now.class, flags = rb_take(capture, class), slot = rb_memo_slot(class);
	__u64 type = flags & RUBY_TYPE_MASK;

	if (type != RUBY_CLASS && type != RUBY_MODULE)
		return rb_after_class(walk);
	walk->now.is_singleton = type == RUBY_CLASS && flags & layout->singleton_flag;
	barrier();
	if (walk->classes[slot] == class)
		return rb_use_class_value(capture, walk->class_values[slot]);
	if (layout->class_variables)
		return rb_begin_search(capture);
	return rb_use_class_value(
		capture, rb_word(capture, class + (walk->now.is_singleton ? layout->class_attached
									  : layout->class_name)));
}

/* Before 3.3 both are hidden instance variables. Looks at one. */
static __always_inline enum ruby_step rb_search_class(const struct capture *capture)
{
	const struct ruby_layout *layout = ruby_layout(capture);
	struct ruby_walk *walk = ruby_walk(capture);
	__u64 key = walk->now.is_singleton ? layout->attached_id : walk->name_id;

	if (!walk->now.turns--)
		return rb_use_class_value(capture, 0);
	if (!layout->vm_shapes) {
		RB_READ(capture, entry, walk->now.cursor);
		walk->now.cursor += sizeof(walk->entry);
		return walk->entry.key == key ? rb_use_class_value(capture, walk->entry.value)
					      : RUBY_STEP_VARIABLE;
	}
	RB_READ(capture, shape, walk->shapes + walk->now.cursor * sizeof(walk->shape));
	walk->now.cursor = walk->shape.parent;
	if (!walk->shape.count)
		return rb_use_class_value(capture, 0);
	if (walk->shape.key != key)
		return RUBY_STEP_VARIABLE;
	return rb_use_class_value(
		capture,
		rb_word(capture, walk->now.variables + (walk->shape.count - 1) * sizeof(__u64)));
}
