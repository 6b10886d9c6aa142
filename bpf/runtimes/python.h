#pragma once

#include "runtime.h"

static __always_inline void capture_python(struct capture *capture)
{
}
