/* Static AIPP: the image preprocessing that ge.insertOpFile puts after Data nodes. */
#pragma once

#include "base/memory.h"

#include <ge/attr.h>

/* The attributes of an input's Aipp node; zero for an input that has none. */
typedef struct {
    const GEAttr *attrs;
    size_t attr_count;
} AippInput;

/* Reads the config file, and fills one entry of `out_inputs` for each input. The attributes live in `arena`. */
GEStatus aipp_plan_inputs(const char *path, const char *const *input_names, size_t input_count, AippInput *out_inputs,
                          Arena *arena);
