#pragma once

#include "runtime.h"

static __always_inline void capture_v8(struct capture *capture)
{
}
