#include "analysis/explain/kinds/kind.h"

const struct finding_kind *const finding_kinds[] = {
	&delayed_kind, &throttled_kind,	   &more_cpu_kind, &less_cpu_kind, &lower_ipc_kind,
	&blocked_kind, &slow_replies_kind, &killed_kind,   &crashed_kind,  NULL,
};
