#pragma once

#include <stddef.h>

/* The float32 operations a second that `threads` threads reach on nothing but multiply-adds of the widest vectors. */
double measure_peak(size_t threads);
