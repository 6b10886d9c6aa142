#include "collect/calls.h"

#include <sys/syscall.h>

#include "base/memory.h"
#include "base/text.h"

#define NO_CALL (-1)
#ifdef __x86_64__
#define ONLY_X86(number) (number)
#define COMPAT(i386, arm) (i386)
#else
#define ONLY_X86(number) NO_CALL
#define COMPAT(i386, arm) (arm)
#endif

/* Serving a soft interrupt, or in a hard one. Newer kernels count in between how often interrupts
 * have been turned off. */
#define INTERRUPT_BITS 0x00ff0100
#define NEWER_INTERRUPT_BITS 0x1f000100

/* No header has the numbers of 32-bit programs. Those that take a 64-bit time have a second call,
 * with one number everywhere. Any call that is missing here costs a look at the kernel's stack. */
static const struct {
	enum call_kind kind;
	int native, compat, compat_time64;
} calls[] = {
	{ CALL_READ, SYS_read, 3 },
	{ CALL_READ, SYS_readv, 145 },
	{ CALL_READ, SYS_preadv2, COMPAT(378, 392) },
	{ CALL_READ, NO_CALL, COMPAT(NO_CALL, 291) }, /* recv() */
	{ CALL_READ, SYS_recvfrom, COMPAT(371, 292) },
	{ CALL_READ, SYS_recvmsg, COMPAT(372, 297) },
	{ CALL_READ, SYS_recvmmsg, COMPAT(337, 365), 417 },
	{ CALL_WRITE, SYS_write, 4 },
	{ CALL_WRITE, SYS_writev, 146 },
	{ CALL_WRITE, SYS_pwritev2, COMPAT(379, 393) },
	{ CALL_WRITE, NO_CALL, COMPAT(NO_CALL, 289) }, /* send() */
	{ CALL_WRITE, SYS_sendto, COMPAT(369, 290) },
	{ CALL_WRITE, SYS_sendmsg, COMPAT(370, 296) },
	{ CALL_WRITE, SYS_sendmmsg, COMPAT(345, 374) },
	{ CALL_WRITE, SYS_sendfile, 239 },
	{ CALL_CONNECT, SYS_connect, COMPAT(362, 283) },
	{ CALL_POLL, ONLY_X86(SYS_poll), 168 },
	{ CALL_POLL, SYS_ppoll, COMPAT(309, 336), 414 },
	{ CALL_FLOCK, SYS_flock, 143 },
	{ CALL_FCNTL, SYS_fcntl, 55 },
	{ CALL_FCNTL, NO_CALL, 221 }, /* fcntl64() */
	{ CALL_SEMOP, SYS_semop, COMPAT(NO_CALL, 298) },
	{ CALL_SEMOP, SYS_semtimedop, COMPAT(NO_CALL, 312), 420 },
	{ CALL_FUTEX, SYS_futex, 240, 422 },
	{ CALL_AWAIT_IO, SYS_io_uring_enter, 426 },
	{ CALL_AWAIT_IO, SYS_io_getevents, COMPAT(247, 245) },
	{ CALL_AWAIT_IO, SYS_io_pgetevents, COMPAT(385, 399), 416 },
	{ CALL_SLEEP, ONLY_X86(SYS_epoll_wait), COMPAT(256, 252) },
	{ CALL_SLEEP, SYS_epoll_pwait, COMPAT(319, 346) },
	{ CALL_SLEEP, SYS_epoll_pwait2, 441 },
	{ CALL_SLEEP, ONLY_X86(SYS_select), 142 },
	{ CALL_SLEEP, SYS_pselect6, COMPAT(308, 335), 413 },
	{ CALL_SLEEP, SYS_nanosleep, 162 },
	{ CALL_SLEEP, SYS_clock_nanosleep, COMPAT(267, 265), 407 },
	{ CALL_SLEEP, SYS_restart_syscall, 0 },
	{ CALL_SLEEP, SYS_accept, COMPAT(NO_CALL, 285) },
	{ CALL_SLEEP, SYS_accept4, COMPAT(364, 366) },
	{ CALL_SLEEP, SYS_wait4, 114 },
	{ CALL_SLEEP, SYS_waitid, COMPAT(284, 280) },
	{ CALL_SLEEP, SYS_rt_sigtimedwait, 177, 421 },
	{ CALL_SLEEP, SYS_rt_sigsuspend, 179 },
	{ CALL_SLEEP, SYS_futex_waitv, 449 },
	{ CALL_SLEEP, SYS_msgrcv, COMPAT(401, 302) },
	{ CALL_SLEEP, SYS_mq_timedreceive, COMPAT(280, 277), 419 },
	{ CALL_SLEEP, SYS_splice, COMPAT(313, 340) },
	{ CALL_SLEEP, SYS_ioctl, 54 },
};

void calls_classify(struct call_kinds *kinds)
{
	for (size_t i = 0; i < LENGTH(calls); i++) {
		if (calls[i].native != NO_CALL)
			kinds->native[calls[i].native] = calls[i].kind;
		if (calls[i].compat != NO_CALL)
			kinds->compat[calls[i].compat] = calls[i].kind;
		if (calls[i].compat_time64)
			kinds->compat[calls[i].compat_time64] = calls[i].kind;
	}
}

/* Where a variable lies in each CPU's own data, or -1. Unlike /proc/kallsyms, BTF has them all. */
static int64_t per_cpu_offset(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = btf_var_secinfos(section) + i;

		if (streq(name,
			  btf__name_by_offset(btf, btf__type_by_id(btf, variable->type)->name_off)))
			return variable->offset;
	}
	return -1;
}

struct preempt_layout calls_find_preempt_layout(const struct btf *btf)
{
	int64_t run_queue = per_cpu_offset(btf, "runqueues"), hot = per_cpu_offset(btf, "pcpu_hot");
	/* From Linux 6.2 to 6.14 it follows the pointer to the current task, in a struct. */
	int64_t count =
		hot >= 0 ? hot + (int)sizeof(void *) : per_cpu_offset(btf, "__preempt_count");
	bool is_newer = per_cpu_offset(btf, "local_interrupt_disable_state") >= 0;

	return (struct preempt_layout){ run_queue >= 0 && count >= 0 ? count - run_queue : 0,
					is_newer ? NEWER_INTERRUPT_BITS : INTERRUPT_BITS };
}
