/* What the built-in operators' hooks share. */
#pragma once

#include "base/error.h"
#include "ir/node.h"
#include "ops/support/arguments.h"
#include "ops/support/shapes.h"
#include "ops/support/split.h"
#include "ops/support/values.h"

/* Fails the hook unless the condition holds. */
#define REQUIRE(context, condition, ...)                                                                               \
    do {                                                                                                               \
        if (UNLIKELY(!(condition))) return GEContextFail(context, __VA_ARGS__), GE_PARAM_INVALID;                      \
    } while (0)

/* Gives NULL from a function that adds values, and fails the hook, unless the condition holds. */
#define REQUIRE_OR_NULL(context, condition, ...)                                                                       \
    do {                                                                                                               \
        if (UNLIKELY(!(condition))) return ir_record((context)->ir, GEContextFail(context, __VA_ARGS__)), NULL;        \
    } while (0)

/* Returns from an expand hook if something that it added has failed: needed before looking into a new value. */
#define TRY_ADDED(context) TRY((context)->ir->status)
