#include "ops/reduce/row_plan.h"

#include "ir/launch.h"

/* Longer rows outgrow the caches, and are better shared between threads as plain reductions. */
enum { LONGEST_ROW = 1 << 18 };

enum { ROWS_PER_VECTOR = 16 };

RowPlan plan_rows(GEContext *context, int axis, double nanoseconds_per_element) {
    const GEValue *x = input(context, 0);
    RowPlan plan = {row_kernels(isa_of(context)), shape_product(x->shape, axis, x->shape->rank)};
    plan.batch = MAX(1, GEContextGetPlatformInfo(context)->l1_bytes / 2 / sizeof(float) / plan.width);
    if (plan.batch > ROWS_PER_VECTOR) plan.batch = MIN(plan.batch - plan.batch % ROWS_PER_VECTOR, MOST_ROWS);
    if (context->node->head || context->node->tail) nanoseconds_per_element += 0.1;
    plan.rows = split_work(context, x->elements / plan.width, nanoseconds_per_element * (double)plan.width, plan.batch);
    GEContextSetBlockDim(context, split_blocks(plan.rows));
    return plan;
}

/* The tensor that the rows come from: input 0, or one of its size and dtype that the head computes it from. */
static const float *find_source(const GEContext *context) {
    const Node *head = context->node->head;
    const GEValue *x = input(context, 0);
    for (size_t i = 0; head && i < head->input_count; i++)
        if (head->inputs[i]->elements == x->elements && head->inputs[i]->dtype == x->dtype)
            return (const float *)value_address(head->inputs[i], context->bases);
    return GEContextGetInputData(context, 0);
}

GEStatus run_rows(const GEContext *context, const RowPlan *plan, size_t block, RowFunction *function) {
    const float *x = GEContextGetInputData(context, 0), *source = find_source(context);
    float *y = GEContextGetOutputData(context, 0);
    Range range = split_range(plan->rows, block);
    for (size_t row = range.start; row < range.end; row += plan->batch) {
        size_t start = row * plan->width, count = MIN(plan->batch, range.end - row);
        size_t next = MIN(row + count, range.end - count) * plan->width;
        Rows rows = {x + start, y + start, count, plan->width, source + next, y + next};
        GEContextRunHead(context, start, rows.count * rows.width);
        function(context, &rows, row);
        GEContextRunTail(context, start, rows.count * rows.width);
    }
    return GE_SUCCESS;
}

int find_row_axis(const GEValue *x, uint32_t axes) {
    bool fits = compute_dtype(x->dtype) == GE_DT_FLOAT && x->elements && reduced_count(x->shape, axes) <= LONGEST_ROW;
    return fits ? first_trailing_axis(x->shape, axes) : -1;
}
