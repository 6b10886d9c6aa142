#include "model/labels.h"

#include <ctype.h>

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define SHORT_ID_LENGTH 12
#define SHORT_UID_LENGTH 8

const char *const label_names[] = { "unit",	 "container_id", "runtime", "pod_uid",
				    "qos_class", "slurm_job",	 "vm" };

/* The state of a pass over a path's components. */
struct scan {
	struct labels *labels;
	char name[256], parent[256];
	bool in_kubepods;
	const char *qos_class;
	enum label found; /* in this component, other than a unit; LABEL_COUNT if none */
};

static void set(struct scan *scan, enum label label, const char *value, size_t length)
{
	*(char *)mempcpy(scan->labels->values[label], value, length) = '\0';
}

static void set_text(struct scan *scan, enum label label, const char *value)
{
	set(scan, label, value, strlen(value));
}

static void scan_unit(struct scan *scan)
{
	const char *name = scan->name, *unit = scan->labels->values[LABEL_UNIT];

	/* A slice names the unit only while no service or scope is above it. */
	if (ends_with(name, ".service") || ends_with(name, ".scope") ||
	    ends_with(name, ".socket") || ends_with(name, ".mount") || ends_with(name, ".swap") ||
	    (ends_with(name, ".slice") && (!*unit || ends_with(unit, ".slice"))))
		set_text(scan, LABEL_UNIT, name);
}

static bool set_container(struct scan *scan, const char *id, const char *runtime)
{
	if (!id || strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH ||
	    (id[CONTAINER_ID_LENGTH] && !streq(id + CONTAINER_ID_LENGTH, ".scope")))
		return false;
	set(scan, LABEL_CONTAINER_ID, id, CONTAINER_ID_LENGTH);
	set_text(scan, LABEL_RUNTIME, runtime);
	scan->found = LABEL_CONTAINER_ID;
	return true;
}

/* The monitors, libpod-conmon-ID and crio-conmon-ID, match nothing here: they are no containers. */
static void scan_container(struct scan *scan)
{
	static const char *const shapes[][2] = { { "docker-", "docker" },
						 { "libpod-", "podman" },
						 { "cri-containerd-", "containerd" },
						 { "crio-", "cri-o" } };
	const char *name = scan->name, *rest = strstr(name, ":cri-containerd:");

	for (size_t i = 0; i < LENGTH(shapes); i++)
		if (set_container(scan, after_prefix(name, shapes[i][0]), shapes[i][1]))
			return;
	if (rest)
		set_container(scan, rest + strlen(":cri-containerd:"), "containerd");
	else if (streq(scan->parent, "docker"))
		set_container(scan, name, "docker");
	else if (*scan->labels->values[LABEL_POD_UID])
		set_container(scan, name, "");
	rest = after_prefix(name, "lxc.payload.");
	if (rest && *rest) {
		set_text(scan, LABEL_CONTAINER_ID, rest);
		set_text(scan, LABEL_RUNTIME, "lxc");
	}
}

static void scan_pod(struct scan *scan)
{
	const char *name = scan->name, *uid;
	size_t length;

	scan->in_kubepods |= strstr(name, "kubepods") != NULL;
	if (!scan->in_kubepods)
		return;
	if (strstr(name, "burstable"))
		scan->qos_class = "burstable";
	else if (strstr(name, "besteffort"))
		scan->qos_class = "besteffort";
	uid = strstr(name, "-pod");
	uid = after_prefix(uid ? uid + 1 : name, "pod");
	/* A UID has 36 characters, and that of a static pod 32. */
	length = uid ? strspn(uid, HEX_DIGITS "-_") : 0;
	if (length >= 32 && (!uid[length] || after_prefix(uid + length, ".slice"))) {
		set(scan, LABEL_POD_UID, uid, length);
		for (char *c = scan->labels->values[LABEL_POD_UID]; (c = strchr(c, '_'));)
			*c = '-';
		scan->qos_class = scan->qos_class ?: "guaranteed";
		scan->found = LABEL_POD_UID;
	}
	if (scan->qos_class)
		set_text(scan, LABEL_QOS_CLASS, scan->qos_class);
}

static void scan_slurm(struct scan *scan)
{
	if (ends_with(scan->parent, "slurmstepd.scope") && !streq(scan->name, "system"))
		set_text(scan, LABEL_SLURM_JOB, after_prefix(scan->name, "job_") ?: scan->name);
}

static void scan_vm(struct scan *scan)
{
	const char *rest = after_prefix(scan->name, "machine-qemu\\x2d"), *end;
	char *out = scan->labels->values[LABEL_VM];

	if (!rest || !ends_with(rest, ".scope"))
		return;
	rest = after_prefix(rest + strspn(rest, "0123456789"), "\\x2d");
	if (!rest)
		return;
	/* libvirt allows little else in a machine's name that systemd would escape. */
	for (end = strrchr(rest, '.'); rest < end;) {
		const char *after_dash = after_prefix(rest, "\\x2d");

		*out++ = (char)(after_dash ? '-' : *rest);
		rest = after_dash ?: rest + 1;
	}
	*out = '\0';
	scan->found = LABEL_VM;
}

static void scan_path(struct scan *scan, const char *path)
{
	for (int label = 0; label < LABEL_COUNT; label++)
		scan->labels->values[label][0] = '\0';
	scan->found = LABEL_COUNT;
	while (*path == '/') {
		size_t length = strcspn(++path, "/");

		memcpy(scan->parent, scan->name, strlen(scan->name) + 1);
		/* No manager makes a name that is longer than NAME_MAX. */
		*(char *)mempcpy(scan->name, path, length < sizeof(scan->name) ? length : 0) = '\0';
		path += length;
		scan->found = LABEL_COUNT;
		scan_unit(scan);
		scan_pod(scan);
		scan_container(scan);
		scan_slurm(scan);
		scan_vm(scan);
	}
}

bool labels_from_path(const char *path, struct labels *labels)
{
	struct scan scan = { .labels = labels };

	scan_path(&scan, path);
	for (int label = 0; label < LABEL_COUNT; label++)
		if (*labels->values[label])
			return true;
	return false;
}

void labels_add_short_name(struct buffer *out, const char *path)
{
	struct labels labels;
	struct scan scan = { .labels = &labels };
	const char *runtime = labels.values[LABEL_RUNTIME];

	scan_path(&scan, path);
	if (scan.found == LABEL_CONTAINER_ID)
		buffer_printf(out, "%s:%.*s", *runtime ? runtime : "container", SHORT_ID_LENGTH,
			      labels.values[LABEL_CONTAINER_ID]);
	else if (scan.found == LABEL_POD_UID)
		buffer_printf(out, "pod:%.*s (%s)", SHORT_UID_LENGTH, labels.values[LABEL_POD_UID],
			      labels.values[LABEL_QOS_CLASS]);
	else if (scan.found == LABEL_VM)
		buffer_printf(out, "vm:%s", labels.values[LABEL_VM]);
	else
		buffer_puts(out, path[1] ? strrchr(path, '/') + 1 : path);
}
