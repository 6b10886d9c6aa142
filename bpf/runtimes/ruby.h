#pragma once

#include "runtime.h"

static __always_inline void capture_ruby(struct capture *capture)
{
}
