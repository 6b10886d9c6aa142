#include "model/labels.h"

#include <limits.h>
#include <stdint.h>

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"

const char *const label_names[] = { "unit",	 "container_id", "runtime", "pod_uid",
				    "qos_class", "slurm_job",	 "vm" };

struct labels {
	atomic_uint references;
	uint32_t offsets[LABEL_COUNT]; /* into `text`, which begins with the empty value */
	bool any;
	bool in_kubepods; /* not a label, but it decides what a descendant's name means */
	char text[];
};

/* The work on one component. */
struct scan {
	const char *name, *parent;
	const char *values[LABEL_COUNT]; /* inherited, constant, or in `room` */
	char (*room)[NAME_MAX + 1];	 /* by label */
	bool in_kubepods;
	enum label found; /* in this component, other than a unit; LABEL_COUNT if none */
};

static struct labels *pack(const char *const values[LABEL_COUNT], bool in_kubepods)
{
	struct labels *labels;
	size_t size = 1;
	char *end;

	for (int label = 0; label < LABEL_COUNT; label++)
		if (values[label] && *values[label])
			size += strlen(values[label]) + 1;
	labels = xcalloc(1, sizeof(*labels) + size);
	labels->references = 1;
	labels->any = size > 1;
	labels->in_kubepods = in_kubepods;
	end = labels->text + 1;
	for (int label = 0; label < LABEL_COUNT; label++) {
		if (!values[label] || !*values[label])
			continue;
		labels->offsets[label] = end - labels->text;
		end = stpcpy(end, values[label]) + 1;
	}
	return labels;
}

struct labels *labels_replace(const struct labels *old, const char *const values[LABEL_COUNT])
{
	return pack(values, old && old->in_kubepods);
}

void labels_unref(struct labels *labels)
{
	if (labels && reference_drop(&labels->references))
		free(labels);
}

const char *labels_get(const struct labels *labels, enum label label)
{
	return labels ? labels->text + labels->offsets[label] : "";
}

bool labels_any(const struct labels *labels)
{
	return labels && labels->any;
}

bool labels_are(const struct labels *labels, const char *const values[LABEL_COUNT])
{
	for (int label = 0; label < LABEL_COUNT; label++)
		if (!streq(labels_get(labels, label), values[label] ?: ""))
			return false;
	return true;
}

static void set_part(struct scan *scan, enum label label, const char *value, size_t length)
{
	*(char *)mempcpy(scan->room[label], value, length) = '\0';
	scan->values[label] = scan->room[label];
}

static void scan_unit(struct scan *scan)
{
	const char *name = scan->name, *unit = scan->values[LABEL_UNIT];

	/* A slice names the unit only while no service or scope is above it. */
	if (ends_with(name, ".service") || ends_with(name, ".scope") ||
	    ends_with(name, ".socket") || ends_with(name, ".mount") || ends_with(name, ".swap") ||
	    (ends_with(name, ".slice") && (!*unit || ends_with(unit, ".slice"))))
		scan->values[LABEL_UNIT] = name;
}

static bool set_container(struct scan *scan, const char *id, const char *runtime)
{
	if (!id || strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH ||
	    (id[CONTAINER_ID_LENGTH] && !streq(id + CONTAINER_ID_LENGTH, ".scope")))
		return false;
	set_part(scan, LABEL_CONTAINER_ID, id, CONTAINER_ID_LENGTH);
	scan->values[LABEL_RUNTIME] = runtime;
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
	else if (*scan->values[LABEL_POD_UID])
		set_container(scan, name, "");
	rest = after_prefix(name, "lxc.payload.");
	if (rest && *rest) {
		scan->values[LABEL_CONTAINER_ID] = rest;
		scan->values[LABEL_RUNTIME] = "lxc";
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
		scan->values[LABEL_QOS_CLASS] = "burstable";
	else if (strstr(name, "besteffort"))
		scan->values[LABEL_QOS_CLASS] = "besteffort";
	uid = strstr(name, "-pod");
	uid = after_prefix(uid ? uid + 1 : name, "pod");
	/* A UID has 36 characters, and that of a static pod 32. */
	length = uid ? strspn(uid, HEX_DIGITS "-_") : 0;
	if (length >= 32 && (!uid[length] || after_prefix(uid + length, ".slice"))) {
		set_part(scan, LABEL_POD_UID, uid, length);
		for (char *c = scan->room[LABEL_POD_UID]; (c = strchr(c, '_'));)
			*c = '-';
		if (!*scan->values[LABEL_QOS_CLASS])
			scan->values[LABEL_QOS_CLASS] = "guaranteed";
		scan->found = LABEL_POD_UID;
	}
}

static void scan_slurm(struct scan *scan)
{
	if (ends_with(scan->parent, "slurmstepd.scope") && !streq(scan->name, "system"))
		scan->values[LABEL_SLURM_JOB] = after_prefix(scan->name, "job_") ?: scan->name;
}

static void scan_vm(struct scan *scan)
{
	const char *rest = after_prefix(scan->name, "machine-qemu\\x2d"), *end;
	char *out = scan->room[LABEL_VM];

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
	scan->values[LABEL_VM] = scan->room[LABEL_VM];
	scan->found = LABEL_VM;
}

/* No manager makes a name that is longer than NAME_MAX. */
static const char *if_plausible(const char *name)
{
	return strnlen(name, NAME_MAX + 1) > NAME_MAX ? "" : name;
}

struct labels *labels_derive(struct labels *inherited, const char *parent_name, const char *name,
			     enum label *stands_for)
{
	char room[LABEL_COUNT][NAME_MAX + 1];
	bool below_kubepods = inherited && inherited->in_kubepods;
	struct scan scan = { .name = if_plausible(name),
			     .parent = if_plausible(parent_name),
			     .room = room,
			     .in_kubepods = below_kubepods,
			     .found = LABEL_COUNT };

	for (int label = 0; label < LABEL_COUNT; label++)
		scan.values[label] = labels_get(inherited, label);
	scan_unit(&scan);
	scan_pod(&scan);
	scan_container(&scan);
	scan_slurm(&scan);
	scan_vm(&scan);
	*stands_for = scan.found;
	if (scan.in_kubepods != below_kubepods || !labels_are(inherited, scan.values))
		return pack(scan.values, scan.in_kubepods);
	if (inherited)
		reference_take(&inherited->references);
	return inherited;
}
