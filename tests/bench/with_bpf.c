/* with_bpf empty COMMAND: runs it with an empty program on sched_switch, the least that a tool can
 * add. With empty=NAME,... there is one on each of those tracepoints instead.
 * with_bpf statistics COMMAND: runs it with the kernel timing all BPF programs. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <string.h>
#include <unistd.h>

/* The duplicate stays open in the command. */
static void keep(int fd, const char *what)
{
	if (fd < 0 || dup(fd) < 0)
		err(1, "%s", what);
}

static int attach_empty_program(const char *tracepoint)
{
	static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
						       { BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP,
		    .attach_btf_id = libbpf_find_vmlinux_btf_id(tracepoint, BPF_TRACE_RAW_TP));

	return bpf_raw_tracepoint_open(NULL, bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL",
							   return_zero, 2, &options));
}

int main(int argc, char **argv)
{
	char *tracepoints = argc < 3 ? NULL : strchr(argv[1], '=');

	if (argc < 3)
		errx(2, "usage: with_bpf empty[=TRACEPOINT,...]|statistics COMMAND...");
	if (tracepoints)
		for (char *name = strtok(tracepoints + 1, ","); name; name = strtok(NULL, ","))
			keep(attach_empty_program(name), name);
	else if (strcmp(argv[1], "empty") == 0)
		keep(attach_empty_program("sched_switch"), argv[1]);
	else
		keep(bpf_enable_stats(BPF_STATS_RUN_TIME), argv[1]);
	execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
