/* The system call that a task is in, from the registers that the kernel saved on its entry. */
#pragma once

#include "common.h"

#include "cgprofd/blocked.h"

#define TS_COMPAT 2	    /* x86-64 */
#define PSR_MODE32_BIT 0x10 /* arm64 */

const volatile struct call_kinds call_kinds;

static __always_inline const struct pt_regs *registers_of(struct task_struct *task)
{
	return (void *)bpf_task_pt_regs(task); /* NOLINT(performance-no-int-to-ptr) */
}

static __always_inline bool is_32_bit(const struct task_struct *task,
				      const struct pt_regs *registers)
{
	if (bpf_core_field_exists(registers->orig_ax))
		return task->thread_info.status & TS_COMPAT;
	return registers->pstate & PSR_MODE32_BIT;
}

/* After a fault or an interrupt the number is -1. */
static __always_inline __u32 number_of_call(const struct pt_regs *registers)
{
	return bpf_core_field_exists(registers->orig_ax) ? (__u32)registers->orig_ax
							 : (__u32)registers->syscallno;
}

static __always_inline enum call_kind call_of(const struct task_struct *task,
					      const struct pt_regs *registers)
{
	__u64 number = number_of_call(registers);

	barrier_var(number);
	if (number >= MAX_CALLS)
		return CALL_ANY;
	return is_32_bit(task, registers) ? call_kinds.compat[number] : call_kinds.native[number];
}

/* `index` is a constant from 0 to 2. */
static __always_inline __u64 argument(const struct task_struct *task,
				      const struct pt_regs *registers, int index)
{
	__u64 value;

	if (!bpf_core_field_exists(registers->orig_ax)) {
		value = index == 0   ? registers->orig_x0
			: index == 1 ? registers->regs[1]
				     : registers->regs[2];
		return is_32_bit(task, registers) ? (__u32)value : value;
	}
	if (!is_32_bit(task, registers)) {
		value = index == 0 ? registers->di : index == 1 ? registers->si : registers->dx;
		/* Or clang would choose between the addresses, which the verifier refuses. */
		barrier_var(value);
		return value;
	}
	return (__u32)(index == 0 ? registers->bx : index == 1 ? registers->cx : registers->dx);
}
