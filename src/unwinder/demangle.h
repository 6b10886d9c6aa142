#pragma once

/* A C++ or Rust function's name without its parameters, for the caller to free; or NULL. */
char *demangle(const char *symbol);
