#include "profile/frame_rank.h"

#include "base/text.h"
#include "profile/frame_name.h"

/* Each list has words with a space after each. */

/* With the ways in which an interrupt preempts a task, on x86-64 and on arm64. */
#define SCHEDULER_WORDS                                                                    \
	"sched trace irqentry_ exit_to_user asm_sysvec_ asm_common_interrupt el0t_64_irq " \
	"el0_interrupt __el0_irq do_notify_resume "

#define C_LIBRARY_FILES "libc.so libc-2. libpthread librt. librt- ld-musl- ld-linux [vdso] "
/* These two are for a C library that is linked statically. */
#define C_LIBRARY_PREFIXES "__ _IO_ _dl_ pthread_ futex_ lll_ "
#define C_LIBRARY_FUNCTIONS                                                                      \
	"_start start_thread clone clone3 syscall read readv pread pread64 preadv write writev " \
	"pwrite pwrite64 pwritev open open64 openat close fsync fdatasync sync msync flock "     \
	"fcntl fcntl64 lockf ioctl poll ppoll select pselect epoll_wait epoll_pwait connect "    \
	"accept accept4 recv recvfrom recvmsg send sendto sendmsg sendfile splice semop "        \
	"semtimedop sem_wait sem_timedwait wait4 waitpid waitid vfork sleep usleep nanosleep "   \
	"clock_nanosleep fread fwrite fgets fflush fclose new_do_write "

#define LIBRARY_FILES                                                                        \
	"libstdc++ libc++ libgcc_s libgomp libstd- libffi libjvm. libjava. libjli. libnio. " \
	"libnet. libpython libruby libphp libnode. "
#define PACKAGE_FILES                                                                      \
	"libssl. libcrypto. libgnutls. libuv. libev. libevent liburing. libaio. libglib- " \
	"libapr libcurl libpq. libmysqlclient. libmariadb. libsqlite3. libhiredis. libsystemd "

/* PostgreSQL waits through these for clients, locks and timers alike. */
#define LIBRARY_FUNCTIONS                                                                     \
	"WaitEventSetWait WaitEventSetWaitBlock WaitLatch WaitLatchOrSocket PGSemaphoreLock " \
	"pg_usleep "
#define ENTRY_FUNCTIONS "main main.main _start "

/* C++ and Rust. A method of a Rust trait begins with "<" or "<&". */
#define LIBRARY_PREFIXES "std:: core:: alloc:: "
#define PACKAGE_PREFIXES "boost:: absl:: asio:: tokio:: mio:: parking_lot "
#define LIBRARY_SOURCES "/usr/include/ /rustc/ "
#define PACKAGE_SOURCES "/.cargo/registry/ /cargo/registry/ /pkg/mod/ @v /vendor/ "

/* The first part of an import path. A module of the user's need not have a dot in its own. */
#define GO_LIBRARY                                                                            \
	"archive bufio bytes compress context crypto database encoding fmt html internal io " \
	"log mime net os path reflect runtime strings sync syscall text time vendor "

#define JAVA_LIBRARY "java. javax. jdk. sun. com.sun. kotlin. kotlinx. scala. clojure. "
#define JAVA_PACKAGES                                                                            \
	"org.apache. org.springframework. org.hibernate. org.eclipse. org.postgresql. "          \
	"org.mariadb. com.mysql. com.mongodb. com.zaxxer. com.google. com.fasterxml. io.netty. " \
	"io.grpc. io.vertx. io.lettuce. redis.clients. okhttp3. okio. ch.qos.logback. "

#define SCRIPT_PACKAGE_SOURCES "/site-packages/ /dist-packages/ /node_modules/ /gems/ /vendor/ "
#define SCRIPT_LIBRARY_SOURCES "/lib/python3 /lib64/python3 /lib/ruby/ /share/ruby/ "
#define SCRIPT_BUILT_IN "node: <frozen <internal: "
#define SCRIPT_TOPS "<module> <main> {main} "

#define ALLOCATOR_FILES "libjemalloc libtcmalloc libmimalloc "
#define ALLOCATOR_PREFIXES "__rust_alloc __rust_realloc "
#define ALLOCATOR_FUNCTIONS \
	"aligned_alloc palloc palloc0 repalloc memset memcpy memmove bzero strcpy strdup strndup "
/* Such as those of xmalloc and je_malloc. */
#define ALLOCATOR_ENDINGS "malloc calloc realloc mallocx rallocx memalign "

enum match {
	WHOLE,
	PREFIX,
	SUFFIX,
	ANYWHERE,
};

static bool has(const char *list, const char *text, enum match match)
{
	size_t length = strlen(text);

	for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
		size_t size = end - list;
		const char *start = match == SUFFIX ? text + length - MIN(size, length) : text;

		if (match == ANYWHERE
			    ? memmem(text, length, list, size) != NULL
			    : strncmp(start, list, size) == 0 && (match != WHOLE || size == length))
			return true;
	}
	return false;
}

static enum frame_rank rank_script(const struct frame *frame, const char *name)
{
	if (frame->language == LANGUAGE_JAVA) {
		if (has(JAVA_LIBRARY, name, PREFIX))
			return RANK_SCRIPT_LIBRARY;
		return has(JAVA_PACKAGES, name, PREFIX) ? RANK_SCRIPT_PACKAGE : RANK_SCRIPT_OWN;
	}
	if (has(SCRIPT_PACKAGE_SOURCES, frame->source, ANYWHERE))
		return RANK_SCRIPT_PACKAGE;
	/* A function that the runtime has in C is without a file. */
	if (!*frame->source || has(SCRIPT_BUILT_IN, frame->source, PREFIX) ||
	    has(SCRIPT_LIBRARY_SOURCES, frame->source, ANYWHERE))
		return RANK_SCRIPT_LIBRARY;
	return has(SCRIPT_TOPS, name, WHOLE) ? RANK_SCRIPT_TOP : RANK_SCRIPT_OWN;
}

static bool in_go_library(const char *name)
{
	AUTO_FREE char *first = xstrndup(name, strcspn(name, "./"));

	/* Some of its functions in assembly have no package. */
	return !strchr(name, '.') || has(GO_LIBRARY, first, WHOLE) ||
	       after_prefix(name, "golang.org/x/sys/");
}

static enum frame_rank rank_native(const struct frame *frame, const char *name)
{
	const char *file = frame_basename(frame), *bare = name + strspn(name, "<&");

	if (has(C_LIBRARY_FILES, file, PREFIX) || has(C_LIBRARY_PREFIXES, name, PREFIX) ||
	    has(C_LIBRARY_FUNCTIONS, name, WHOLE))
		return RANK_C_LIBRARY;
	if (frame->flags & FRAME_INTERPRETER || has(LIBRARY_FILES, file, PREFIX) ||
	    has(LIBRARY_FUNCTIONS, name, WHOLE) || has(LIBRARY_PREFIXES, bare, PREFIX) ||
	    has(LIBRARY_SOURCES, frame->source, PREFIX) ||
	    (frame->language == LANGUAGE_GO && in_go_library(name)))
		return RANK_LIBRARY;
	if (has(PACKAGE_FILES, file, PREFIX) || has(PACKAGE_PREFIXES, bare, PREFIX) ||
	    has(PACKAGE_SOURCES, frame->source, ANYWHERE))
		return RANK_PACKAGE;
	return RANK_OWN;
}

enum frame_rank frame_rank(const struct frame *frame)
{
	const char *name = frame->function ?: "";

	if (frame->kind == FRAME_CUT)
		return RANK_CUT;
	if (frame->kind == FRAME_KERNEL)
		return has(SCHEDULER_WORDS, name, ANYWHERE) || after_prefix(name, "bpf_")
			       ? RANK_SCHEDULER
			       : RANK_KERNEL;
	return frame->flags & FRAME_SCRIPT ? rank_script(frame, name) : rank_native(frame, name);
}

bool frame_is_own(const struct frame *frame)
{
	enum frame_rank rank = frame_rank(frame);

	return rank == RANK_OWN || rank == RANK_SCRIPT_OWN;
}

bool frame_is_entry(const struct frame *frame)
{
	return has(ENTRY_FUNCTIONS, frame->function ?: "", WHOLE);
}

bool frame_name_has(const struct frame *frame, const char *words)
{
	return has(words, frame->function ?: "", ANYWHERE);
}

bool frame_is_allocator(const struct frame *frame)
{
	const char *name = frame->function ?: "";

	if (frame->kind != FRAME_USER || frame->flags & FRAME_SCRIPT)
		return false;
	return has(ALLOCATOR_FILES, frame_basename(frame), PREFIX) ||
	       has(ALLOCATOR_PREFIXES, name, PREFIX) || has(ALLOCATOR_FUNCTIONS, name, WHOLE) ||
	       has(ALLOCATOR_ENDINGS, name, SUFFIX) || after_prefix(name, "operator new");
}
