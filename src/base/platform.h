/* What the machine offers. */
#pragma once

#include "base/options.h"

/* The CPUs that this process may use, by affinity and cgroup quota. */
size_t platform_cpu_count(void);

/* The machine, within the limits that the options set. */
GEPlatformInfo platform_describe(const Options *options);

const char *isa_name(GEIsa isa);
