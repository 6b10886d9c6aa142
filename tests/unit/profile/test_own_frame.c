#include "made_samples.h"
#include "profile/own_frame.h"
#include "unit.h"

#define APP "/srv/app"
#define NATIVE(name, file) (&(const struct frame){ name, file })
#define LIBC(name) NATIVE(name, "/lib/libc.so.6")
#define KERNEL(name) (&(const struct frame){ name, "[kernel]", .kind = FRAME_KERNEL })
#define FROM(name, path, in) \
	(&(const struct frame){ name, APP, .source = (path), .language = (in) })
#define GO(name, path) FROM(name, path, LANGUAGE_GO)
#define SCRIPT(in, name, path)                                                                 \
	(&(const struct frame){ name, "/bin/runtime", .source = (path), .flags = FRAME_SCRIPT, \
				.language = LANGUAGE_##in })

/* The stack goes on into the scheduler. */
#define assert_own(expected, ...)                                                               \
	assert_own_frame(expected, (const struct frame *[]){ __VA_ARGS__, KERNEL("pipe_write"), \
							     KERNEL("schedule"),                \
							     KERNEL("__schedule"), NULL })

static size_t own_index(const struct frame *const frames[])
{
	AUTO(samples_unref) struct samples *samples = samples_new();
	uint32_t id = add_sample(samples, &(struct task_labels){ "/" }, frames)->stack;
	AUTO(own_frames_release) struct own_frames own = own_frames_of_sleepers(&samples->stacks);

	return own_frame(&own, stacks_get(&samples->stacks, id));
}

static void assert_own_frame(const char *expected, const struct frame *const frames[])
{
	assert_string_equal(frames[own_index(frames)]->function, expected);
}

TEST(native_code_is_told_from_its_libraries)
{
	assert_own("save", NATIVE("main", APP), NATIVE("save", APP), LIBC("flock"));
	assert_own("reader", NATIVE("reader", APP), NATIVE("read", APP),
		   NATIVE("__syscall_cp_c", APP));
	assert_own("query", NATIVE("query", APP), NATIVE("PQexec", "/lib/libpq.so.5"),
		   LIBC("poll"));
	assert_own("store", NATIVE("main", APP), NATIVE("store", "/lib/libshop.so"), LIBC("fsync"));
	assert_own("Cart::add", NATIVE("Cart::add", APP), NATIVE("std::mutex::lock", APP),
		   LIBC("pthread_mutex_lock"));
	assert_own("shop::save", NATIVE("shop::save", APP),
		   NATIVE("<&std::fs::File as std::io::Write>::write", APP));
	assert_own("shop::load", NATIVE("shop::load", APP),
		   FROM("postgres::query", "/home/a/.cargo/registry/src/postgres/lib.rs",
			LANGUAGE_RUST));
	assert_own("write", NATIVE("_start", APP), LIBC("write"));
	assert_own("pipe_write", KERNEL("kthread"));
}

TEST(nameless_code_that_was_preempted_is_not_the_kernels)
{
	const struct frame *const frames[] = { NATIVE("main", APP),
					       NATIVE(NULL, APP),
					       KERNEL("asm_sysvec_apic_timer_interrupt"),
					       KERNEL("irqentry_exit"),
					       KERNEL("__schedule"),
					       NULL };

	assert_int_equal(own_index(frames), 1);
}

TEST(go_is_told_from_its_standard_library_and_modules)
{
	assert_own("main.save", GO("runtime.main", ""), GO("main.save", ""),
		   GO("os.(*File).Sync", ""), GO("internal/poll.(*FD).Fsync", ""),
		   GO("runtime/internal/syscall.Syscall6", ""));
	assert_own("network/db.Put", GO("net/http.(*conn).serve", ""),
		   GO("network/db.Put", "/src/db.go"),
		   GO("go.etcd.io/bbolt.fdatasync", "go.etcd.io/bbolt@v1.3.7/bolt_linux.go"),
		   GO("syscall.Fdatasync", ""));
}

TEST(a_script_is_told_from_its_runtime_and_packages)
{
	assert_own("load", SCRIPT(PYTHON, "load", "/srv/shop.py"),
		   SCRIPT(PYTHON, "get", "/usr/lib/python3/dist-packages/requests/api.py"),
		   SCRIPT(PYTHON, "SocketIO.readinto", "/usr/lib/python3.11/socket.py"),
		   NATIVE("sock_recv", "/lib/_socket.so"), LIBC("recv"));
	assert_own("<module>", NATIVE("main", "/bin/python3"),
		   SCRIPT(PYTHON, "<module>", "/srv/shop.py"),
		   SCRIPT(PYTHON, "Queue.put", "/usr/lib/python3.11/queue.py"));
	assert_own("write", SCRIPT(PYTHON, "<module>", "/usr/bin/gunicorn"),
		   SCRIPT(PYTHON, "write", "/venv/lib/python3.11/site-packages/gunicorn/util.py"),
		   LIBC("send"));
	assert_own("shop.Cart.save", SCRIPT(JAVA, "java.lang.Thread.run", "Thread.java"),
		   SCRIPT(JAVA, "shop.Cart.save", "Cart.java"),
		   SCRIPT(JAVA, "org.postgresql.Driver.connect", "Driver.java"),
		   SCRIPT(JAVA, "sun.nio.ch.Net.poll", ""),
		   NATIVE("Java_sun_nio_ch_Net_poll", "/jdk/libnio.so"));
	assert_own("save", SCRIPT(JAVASCRIPT, "save", "/srv/shop.js"),
		   SCRIPT(JAVASCRIPT, "flush", "/srv/node_modules/pino/pino.js"),
		   SCRIPT(JAVASCRIPT, "writeSync", "node:fs"));
	assert_own("Shop#save", SCRIPT(RUBY, "Shop#save", "/srv/shop.rb"),
		   SCRIPT(RUBY, "Logger#add", "/usr/lib/ruby/3.1.0/logger.rb"),
		   SCRIPT(RUBY, "File#flock", ""));
	assert_own("App\\save", SCRIPT(PHP, "App\\save", "/srv/shop.php"),
		   SCRIPT(PHP, "Doctrine\\run", "/srv/vendor/doctrine/run.php"),
		   SCRIPT(PHP, "PDO::query", ""));
}

static size_t allocating_index(const struct frame *const frames[])
{
	AUTO(samples_unref) struct samples *samples = samples_new();
	uint32_t id = add_sample(samples, &(struct task_labels){ "/" }, frames)->stack;
	AUTO(own_frames_release) struct own_frames own = { &samples->stacks, .allocating = true };

	return own_frame(&own, stacks_get(&samples->stacks, id));
}

#define assert_allocating(index, ...) \
	assert_int_equal(allocating_index((const struct frame *[]){ __VA_ARGS__, NULL }), index)

TEST(new_memory_belongs_to_the_caller_of_the_allocator)
{
	assert_allocating(1, NATIVE("main", APP), NATIVE("load", APP), LIBC("__memset_avx2"));
	assert_allocating(1, NATIVE("main", APP), NATIVE("load", APP), NATIVE("memset", APP));
	assert_allocating(1, NATIVE("main", APP), NATIVE(NULL, APP), LIBC("calloc"));
	assert_allocating(0, NATIVE("setCommand", APP), NATIVE("zmalloc", APP),
			  NATIVE("je_malloc", APP), NATIVE("arena_slab_alloc", APP));
	assert_allocating(0, NATIVE("Cart::add", APP), NATIVE("std::vector::reserve", APP),
			  NATIVE("operator new", APP), NATIVE("Span::Carve", APP));
	assert_allocating(0, NATIVE("load", APP), NATIVE(NULL, "/lib/libjemalloc.so.2"));
	assert_allocating(1, GO("runtime.main", ""), GO("main.load", ""),
			  GO("runtime.makeslice", ""), GO("runtime.mallocgc", ""));
	assert_allocating(1, SCRIPT(PYTHON, "load", "/srv/shop.py"),
			  SCRIPT(PYTHON, "malloc", "/srv/shop.py"), LIBC("malloc"));
	assert_allocating(0, LIBC("malloc"));
}
