#pragma once

#include "runtime.h"

static __always_inline void capture_go(struct capture *capture)
{
}
