#pragma once

#include "base/json_reader.h"
#include "counts/host_use.h"

/* Reads an object's member "host_use", if it has one. Returns false if that makes no sense. */
bool host_json_read(const struct json *object, struct host_use *use);
