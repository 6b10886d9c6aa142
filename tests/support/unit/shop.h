/* Ten seconds of a host whose services lose time in every way. */
#pragma once

#include "host.h"

/* With total waits. The `absent` columns were not measured, and have nothing. */
struct snapshot *shop_snapshot(column_set absent);
