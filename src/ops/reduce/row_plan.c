#include "ops/reduce/row_plan.h"

#include "ir/launch.h"

/* Longer rows outgrow the caches, and are better shared between threads as plain reductions. */
enum { LONGEST_ROW = 1 << 18 };

enum { ROWS_PER_VECTOR = 16, LONGEST_PREFETCH = 1 << 15 };

RowPlan plan_rows(GEContext *context, int axis, double nanoseconds_per_element) {
    const GEValue *x = input(context, 0);
    RowPlan plan = {row_kernels(isa_of(context)), shape_product(x->shape, axis, x->shape->rank)};
    plan.batch = MAX(1, GEContextGetPlatformInfo(context)->l1_bytes / 4 / sizeof(float) / plan.width);
    if (plan.batch > ROWS_PER_VECTOR) plan.batch = MIN(plan.batch - plan.batch % ROWS_PER_VECTOR, MOST_ROWS);
    if (context->node->head || context->node->tail) nanoseconds_per_element += 0.1;
    plan.rows = split_work(context, x->elements / plan.width, nanoseconds_per_element * (double)plan.width, plan.batch);
    GEContextSetBlockDim(context, split_blocks(plan.rows));
    return plan;
}

typedef struct {
    uintptr_t addresses[UPCOMING_STREAMS];
    size_t count;
} Streams;

static void offer_stream(const GEContext *context, const GEValue *value, Streams *streams) {
    if (!value || value->dtype != GE_DT_FLOAT || value->elements != input(context, 0)->elements) return;
    uintptr_t address = (uintptr_t)value_address(value, context->bases);
    for (size_t i = 0; i < streams->count; i++)
        if (streams->addresses[i] == address) return;
    if (streams->count < UPCOMING_STREAMS) streams->addresses[streams->count++] = address;
}

/* The whole-sized tensors that the step walks through, fused work included. */
static Streams find_streams(const GEContext *context) {
    Streams streams = {0};
    const Node *nodes[] = {context->node->head, context->node, context->node->tail};
    for (size_t n = 0; n < COUNT_OF(nodes); n++) {
        for (size_t i = 0; nodes[n] && i < nodes[n]->input_count; i++)
            offer_stream(context, nodes[n]->inputs[i], &streams);
        if (nodes[n]) offer_stream(context, nodes[n]->outputs, &streams);
    }
    return streams;
}

GEStatus run_rows(const GEContext *context, const RowPlan *plan, size_t block, RowFunction *function) {
    const float *x = GEContextGetInputData(context, 0);
    float *y = GEContextGetOutputData(context, 0);
    Range range = split_range(plan->rows, block);
    Streams streams =
        range.end - range.start > plan->batch && plan->width <= LONGEST_PREFETCH ? find_streams(context) : (Streams){0};
    for (size_t row = range.start; row < range.end; row += plan->batch) {
        size_t start = row * plan->width;
        Rows rows = {x + start, y + start, MIN(plan->batch, range.end - row), plan->width};
        size_t count = rows.count * rows.width, useful = row + rows.count < range.end ? streams.count : 0;
        for (size_t i = 0; i < UPCOMING_STREAMS; i++)
            rows.upcoming[i] = i < useful ? streams.addresses[i] + (start + count) * sizeof(float) : (uintptr_t)rows.y;
        GEContextRunHead(context, start, count);
        function(context, &rows, row);
        GEContextRunTail(context, start, count);
    }
    return GE_SUCCESS;
}

int find_row_axis(const GEValue *x, uint32_t axes) {
    bool fits = compute_dtype(x->dtype) == GE_DT_FLOAT && x->elements && reduced_count(x->shape, axes) <= LONGEST_ROW;
    return fits ? first_trailing_axis(x->shape, axes) : -1;
}
