#include "host/host.h"

#include <bpf/btf.h>
#include <errno.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
/* The kernel gives its first PID namespace this inode number. */
#define HOST_PID_NAMESPACE 0xeffffffcU

DEFINE_CLEANUP(cap_t, cap_free)

static bool has(cap_value_t capability)
{
	AUTO(cap_free) cap_t own = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(own, capability, CAP_EFFECTIVE, &value);
	return value == CAP_SET;
}

/* Levels above 2 are an addition of Debian's and Ubuntu's. */
static bool perf_needs_sys_admin(void)
{
	AUTO_FREE char *level = read_file("/proc/sys/kernel/perf_event_paranoid");

	return !level || strtol(level, NULL, 10) > 2;
}

int host_check_btf(struct error *error)
{
	struct stat status;

	if (stat(BTF_PATH, &status) < 0 || !status.st_size)
		return fail(error, ENOENT,
			    "this kernel has no BTF (" BTF_PATH "); use one that was built with "
			    "CONFIG_DEBUG_INFO_BTF=y, and mount /sys");
	return 0;
}

static bool has_member(const struct btf *btf, const char *structure, const char *name)
{
	int id = btf ? btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT) : -1;
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (strcmp(name, btf__name_by_offset(btf, btf_members(type)[i].name_off)) == 0)
			return true;
	return false;
}

int host_check_steal_clock(struct error *error)
{
	struct btf *btf = btf__load_vmlinux_btf();
	bool exists = has_member(btf, "rq", "prev_steal_time") && has_member(btf, "cfs_rq", "rq");

	btf__free(btf);
	if (exists)
		return 0;
	return fail(error, ENOTSUP,
		    "this kernel does not tell what time a hypervisor takes; in a virtual machine, "
		    "use one that was built with CONFIG_PARAVIRT=y and CONFIG_FAIR_GROUP_SCHED=y");
}

int host_check_privileges(struct error *error)
{
	if (has(CAP_SYS_ADMIN))
		return 0;
	if (!has(CAP_BPF) || !has(CAP_PERFMON))
		return fail(error, EPERM,
			    "counting needs the privileges CAP_BPF and CAP_PERFMON; run as root, "
			    "with sudo, or add them to the container's capabilities");
	if (perf_needs_sys_admin())
		return fail(error, EPERM,
			    "kernel.perf_event_paranoid is above 2, so counting needs "
			    "CAP_SYS_ADMIN; grant that, run as root, or set that sysctl to 2");
	return 0;
}

int host_check_profiling(struct error *error)
{
	static const struct {
		cap_value_t value;
		const char *name;
	} needed[] = { { CAP_SYSLOG, "CAP_SYSLOG" },
		       { CAP_SYS_PTRACE, "CAP_SYS_PTRACE" },
		       { CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH" },
		       { CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE" } };
	AUTO_BUFFER struct buffer missing = {};
	struct stat namespace;

	for (size_t i = 0; i < LENGTH(needed); i++)
		if (!has(needed[i].value))
			buffer_printf(&missing, "%s%s", missing.size ? ", " : "", needed[i].name);
	if (missing.size)
		return fail(error, EPERM,
			    "naming stack frames needs %s; grant that, or run as root",
			    buffer_text(&missing));
	if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != HOST_PID_NAMESPACE)
		return fail(error, EPERM,
			    "a PID namespace hides the host's processes; run with the host's "
			    "(--pid=host, or hostPID in a pod)");
	return 0;
}

void host_allow_many_files(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int host_drop_sys_admin(struct error *error)
{
	static const cap_value_t sys_admin = CAP_SYS_ADMIN;
	AUTO(cap_free) cap_t own = cap_get_proc();

	if (!has(CAP_SYS_ADMIN) || perf_needs_sys_admin() || !has(CAP_BPF) || !has(CAP_PERFMON))
		return 0;
	cap_set_flag(own, CAP_EFFECTIVE, 1, &sys_admin, CAP_CLEAR);
	cap_set_flag(own, CAP_PERMITTED, 1, &sys_admin, CAP_CLEAR);
	cap_set_flag(own, CAP_INHERITABLE, 1, &sys_admin, CAP_CLEAR);
	if (cap_set_proc(own) < 0)
		return fail(error, errno,
			    "cannot give up CAP_SYS_ADMIN: %m; allow capset, or start without that "
			    "capability");
	return 0;
}

void host_name(char *name, size_t size)
{
	const char *given = getenv("CGPROFD_HOST");

	if (given && *given)
		snprintf(name, size, "%s", given);
	else if (gethostname(name, size) < 0)
		*name = '\0';
	for (char *c = name; *c; c++)
		if (*c <= ' ' || *c > '~')
			*c = '?';
}
