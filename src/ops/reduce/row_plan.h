/* What the operators that work on whole float32 rows share. They take rows in batches that stay in the first-level
 * cache from the fused work before them to the fused work after them, so the group is one pass over memory. */
#pragma once

#include "kernels/reduce/rows.h"
#include "ops/reduce/reduction.h"

#define ROW_FLAGS (GE_OP_TAKES_HEAD | GE_OP_TAKES_TAIL | GE_OP_IN_PLACE)

typedef struct {
    const RowKernels *kernels;
    size_t width, batch;
    Split rows;
} RowPlan;

/* The rows of input 0 run from `axis` on. Sets the number of blocks. */
RowPlan plan_rows(GEContext *context, int axis, double nanoseconds_per_element);

typedef void RowFunction(const GEContext *context, const Rows *rows, size_t first_row);
GEStatus run_rows(const GEContext *context, const RowPlan *plan, size_t block, RowFunction *function);

/* The axis from which on `axes` make rows that the kernels take, or -1. */
int find_row_axis(const GEValue *x, uint32_t axes);

/* Whether `value`, which broadcasts to `shape`, has exactly one element for each column of the rows from `axis` on. */
bool is_one_row(const GEValue *value, const GEShape *shape, int axis);
