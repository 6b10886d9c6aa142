/* A Ruby extension for scenes.rb. */
#include <ruby.h>
#include <ruby/thread.h>
#include <ruby/version.h>

/* Counting after a call keeps that from becoming a jump. */
static volatile long calls;

static __attribute__((noipa)) void *burn(void *unused)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
	return NULL;
}

static int compare(const void *left, const void *right)
{
	rb_yield(Qnil);
	return 0;
}

static VALUE native_sort(VALUE self)
{
	int items[2] = { 0 };

	qsort(items, 2, sizeof(*items), compare);
	return Qnil;
}

static VALUE native_outer(VALUE self)
{
	rb_funcall_passing_block(self, rb_intern("sort"), 0, NULL);
	calls++;
	return Qnil;
}

static VALUE native_unlocked(VALUE self)
{
	rb_thread_call_without_gvl(burn, NULL, NULL, NULL);
	return Qnil;
}

/* Puts other things into a word of its caller's frame, and mends that before it returns. */
static VALUE native_scribble(VALUE self, VALUE word)
{
	enum {
		VERSION = 100 * RUBY_API_VERSION_MAJOR + RUBY_API_VERSION_MINOR
	};
	VALUE **thread = RTYPEDDATA_DATA(rb_thread_current());
	VALUE *own = (VALUE *)thread[VERSION == 301 ? 5 : 6][2];
	volatile VALUE *place = own + (VERSION < 303 ? 8 : 7) + FIX2INT(word);
	VALUE sound = *place, junk[] = { 0, 8, -8, self, rb_class_name(self), (VALUE)own };

	for (size_t i = 0; i < sizeof(junk) / sizeof(*junk); i++) {
		*place = junk[i];
		burn(NULL);
	}
	*place = sound;
	return Qnil;
}

void Init_native(void)
{
	VALUE native = rb_define_module("Native");

	rb_define_singleton_method(native, "sort", native_sort, 0);
	rb_define_singleton_method(native, "outer", native_outer, 0);
	rb_define_singleton_method(native, "unlocked", native_unlocked, 0);
	rb_define_singleton_method(native, "scribble", native_scribble, 1);
}
