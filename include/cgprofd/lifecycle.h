/* The records that tell user space of changes to the cgroup tree. Include the __u64 family first.
 */
#pragma once

#define CGROUP_NAME_SIZE 1024

enum lifecycle_kind {
	LIFECYCLE_MKDIR,
	LIFECYCLE_RMDIR,
	LIFECYCLE_MOVE, /* a task that may be running on another CPU changed its cgroup */
};

/* A record ends after the name's NUL. Only LIFECYCLE_MKDIR has a name. */
struct lifecycle_record {
	__u64 id;
	union {
		__u64 parent;  /* of a new cgroup */
		__u64 process; /* of a moved task */
	};
	__u32 kind;
	char name[CGROUP_NAME_SIZE];
};
