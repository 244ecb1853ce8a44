#pragma once

#include "base/options.h"

/* Loads the operator plugins that the options and ASCEND_CUSTOM_OPP_PATH name. Calls must not overlap. */
GEStatus plugins_load(const Options *options);
