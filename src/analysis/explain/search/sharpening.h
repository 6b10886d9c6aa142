/* A short episode fills only a part of its bins, and so seems longer and milder than it was. This
 * reads its time again in finer steps, and follows its chain over the time that it really took. */
#pragma once

#include "analysis/explain/changes.h"

/* What may be read is limited, and the first changes come first. */
void changes_sharpen(struct rates *coarse, change_list *changes);
