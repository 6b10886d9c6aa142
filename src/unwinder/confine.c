#include "unwinder/confine.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/memory.h"

/* A sanitizer takes terabytes of address space, and makes calls of its own. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEMORY_LIMIT RLIM_INFINITY
#define SANITIZER_CALLS \
	SCMP_SYS(sigaltstack), SCMP_SYS(write), SCMP_SYS(rt_sigprocmask), SCMP_SYS(nanosleep)
#else
#define MEMORY_LIMIT (UINT64_C(2) << 30)
#define SANITIZER_CALLS
#endif

DEFINE_CLEANUP(cap_t, cap_free)
DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

static int allow(scmp_filter_ctx filter, const int *calls, size_t count)
{
	int r = 0;

	for (size_t i = 0; i < count && r == 0; i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	return r;
}

int confine_limit(int resource, uint64_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -errno;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, most);
	return setrlimit(resource, &limit) < 0 ? -errno : 0;
}

int confine_drop_capabilities(void)
{
	AUTO(cap_free) cap_t none = cap_init();

	return cap_set_proc(none) < 0 ? -errno : 0;
}

int confine(const char *name, const int *allowed, size_t count)
{
	static const int basic[] = { SCMP_SYS(brk),    SCMP_SYS(munmap),
				     SCMP_SYS(mremap), SCMP_SYS(madvise),
				     SCMP_SYS(futex),  SCMP_SYS(exit_group),
				     SCMP_SYS(close),  SCMP_SYS(restart_syscall),
				     SANITIZER_CALLS };
	AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = confine_drop_capabilities();

	if (r < 0)
		return r;
	prctl(PR_SET_NAME, name);
	/* A core dump would hold other processes' stacks. */
	prctl(PR_SET_DUMPABLE, 0);
	r = confine_limit(RLIMIT_AS, MEMORY_LIMIT);
	if (r < 0)
		return r;
	r = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
	if (r < 0)
		return r;
	r = allow(filter, basic, LENGTH(basic));
	if (r < 0)
		return r;
	r = allow(filter, allowed, count);
	if (r < 0)
		return r;
	r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
			     SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
	return r < 0 ? r : seccomp_load(filter);
}
