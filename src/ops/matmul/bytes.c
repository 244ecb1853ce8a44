/* Exact products of 8-bit tensors with zero points. */
#include "kernels/matmul/bytes.h"
#include "ops/matmul/compose.h"
#include "ops/matmul/operand.h"

GEValue *add_centred(GEContext *context, GEValue *x, GEValue *zero) {
    x = add_cast(context, x, GE_DT_FLOAT);
    return zero ? GE_APPLY(context, "Sub", x, add_cast(context, zero, GE_DT_FLOAT)) : x;
}

static GEValue *multiply_as_floats(GEContext *context, GEValue *a, GEValue *a_zero, GEValue *b, GEValue *b_zero) {
    /* float32 holds any sum of 256 such products exactly, so the fast kernel serves, a piece of the depth at a time. */
    enum { EXACT_DEPTH = 256, MAX_PIECES = 64 };
    a = add_centred(context, a, a_zero);
    b = add_centred(context, b, b_zero);
    GEValue *sum = add_plain_matmul(context, a, b);
    if (!sum) return NULL;
    int64_t depth = dim_of(a, -1);
    if (depth <= EXACT_DEPTH) return add_cast(context, sum, GE_DT_INT32);
    if (depth > (int64_t)EXACT_DEPTH * MAX_PIECES)
        return add_matmul(context, add_cast(context, a, GE_DT_INT32), add_cast(context, b, GE_DT_INT32));

    for (int64_t start = 0; start < depth; start += EXACT_DEPTH) {
        int64_t count = MIN(depth - start, EXACT_DEPTH);
        GEValue *piece = add_plain_matmul(context, add_axis_slice(context, a, a->shape->rank - 1, start, count),
                                          add_axis_slice(context, b, MAX(b->shape->rank - 2, 0), start, count));
        piece = add_cast(context, piece, GE_DT_INT32);
        sum = start ? GE_APPLY(context, "Add", sum, piece) : piece;
    }
    return sum;
}

/* ---- On CPUs that multiply bytes ---- */

/* Shifts x by 128 if that is needed to give it this dtype, and returns its zero point, shifted alike, as an int32. */
static GEValue *shift_to(GEContext *context, GEDataType dtype, GEValue **x, GEValue *zero) {
    zero = zero ? add_cast(context, zero, GE_DT_INT32) : GEContextAddScalar(context, GE_DT_INT32, 0);
    if ((*x)->dtype == dtype) return zero;
    GEValue *shift = GEContextAddScalar(context, GE_DT_INT32, dtype == GE_DT_UINT8 ? 128 : -128);
    *x = add_cast(context, GE_APPLY(context, "Add", add_cast(context, *x, GE_DT_INT32), shift), dtype);
    return GE_APPLY(context, "Add", zero, shift);
}

static bool is_all_zero(GEContext *context, GEValue *integers) {
    const GETensor *tensor = ir_evaluate(context->ir, integers);
    size_t zeros = 0;
    while (tensor && zeros < integers->elements && !((const int32_t *)tensor->data)[zeros]) zeros++;
    return tensor && zeros == integers->elements;
}

/* The sum of (a - i) * (b - j) is that of a * b, less i times that of b - j, less j times that of a. */
static GEValue *multiply_as_bytes(GEContext *context, GEValue *a, GEValue *a_zero, GEValue *b, GEValue *b_zero) {
    GEShape shape = *a->shape;
    int last = shape.rank - 1;
    int64_t depth = dim_of(b, 0), columns = shape.dims[last] = dim_of(b, 1);
    int64_t quads = (int64_t)divide_up((size_t)depth, 4),
            panels = (int64_t)divide_up((size_t)columns, BYTE_PANEL_COLUMNS);
    a_zero = shift_to(context, GE_DT_UINT8, &a, a_zero);
    b_zero = shift_to(context, GE_DT_INT8, &b, b_zero);

    Padding of_a = {0}, of_b = {.after = {4 * quads - depth, panels * BYTE_PANEL_COLUMNS - columns}};
    of_a.after[last] = 4 * quads - depth;
    GEValue *packed = PERMUTE(
        context, RESHAPE(context, add_pad(context, b, &of_b), quads, 4, panels, BYTE_PANEL_COLUMNS), 2, 0, 3, 1);
    GEValue *sum = GEContextAddOp(context, "_ByteMatMul", GE_VALUES(add_pad(context, a, &of_a), packed),
                                  GE_ATTRS(GE_INT_LIST("shape", shape.dims, shape.rank)));
    if (!is_all_zero(context, a_zero)) {
        GEValue *column_sums = add_reduction(
            context, GE_APPLY(context, "Sub", add_cast(context, b, GE_DT_INT32), b_zero), FOLD_SUM, axis_bit(0));
        sum = GE_APPLY(context, "Sub", sum, GE_APPLY(context, "Mul", column_sums, a_zero));
    }
    if (is_all_zero(context, b_zero)) return sum;
    GEValue *row_sums = add_reduction(context, add_cast(context, a, GE_DT_INT32), FOLD_SUM, axis_bit(last));
    return GE_APPLY(context, "Sub", sum, GE_APPLY(context, "Mul", row_sums, b_zero));
}

GEValue *add_byte_matmul(GEContext *context, GEValue *a, GEValue *a_zero, GEValue *b, GEValue *b_zero) {
    bool is_plain_layer = a && b && dtype_in(a->dtype, BYTE_DTYPES) && dtype_in(b->dtype, BYTE_DTYPES) && a->elements &&
                          b->elements && a->shape->rank >= 2 && b->shape->rank == 2 && dim_of(a, -1) == dim_of(b, 0) &&
                          (!a_zero || !a_zero->shape->rank || dim_of(a_zero, -1) == 1) &&
                          (!b_zero || b_zero->shape->rank <= 1);
    bool as_bytes = is_plain_layer && dim_of(b, 1) >= BYTE_PANEL_COLUMNS / 8 && has_byte_products(isa_of(context));
    return (as_bytes ? multiply_as_bytes : multiply_as_floats)(context, a, a_zero, b, b_zero);
}

static GEStatus infer_int32(GEContext *context) { return GEContextSetOutputDataType(context, 0, GE_DT_INT32); }

typedef struct {
    Split rows, panels;
    size_t columns, depth;
} ByteTiling;

/* A block takes whole rows if there are enough to share, so that its tail is one range. */
static GEStatus tile_bytes(GEContext *context) {
    const double nanoseconds_per_product = 0.0025;
    size_t depth = (size_t)dim_of(input(context, 0), -1), rows = input(context, 0)->elements / depth;
    size_t columns = (size_t)dim_of(context->node->outputs, -1), panels = divide_up(columns, BYTE_PANEL_COLUMNS);
    size_t threads = GEContextGetPlatformInfo(context)->core_count,
           fitting = GEContextGetPlatformInfo(context)->l2_bytes / 4 / (depth + 4 * columns);
    ByteTiling tiling = {{rows, rows}, {panels, panels}, columns, depth};
    if (rows >= 4 * BYTE_TILE_ROWS * threads)
        tiling.rows.per_block = round_up(
            divide_up(rows, round_up(divide_up(rows, MAX(fitting, 4 * BYTE_TILE_ROWS)), threads)), BYTE_TILE_ROWS);
    else
        tiling.panels = split_work(context, panels,
                                   nanoseconds_per_product * (double)(MAX(rows, 4) * depth * BYTE_PANEL_COLUMNS), 1);
    GEContextSetBlockDim(context, split_blocks(tiling.rows) * split_blocks(tiling.panels));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

static GEStatus run_bytes(GEContext *context, size_t block) {
    const ByteTiling *tiling = GEContextGetTilingData(context);
    const uint8_t *a = GEContextGetInputData(context, 0);
    const int8_t *b = GEContextGetInputData(context, 1);
    int32_t *c = GEContextGetOutputData(context, 0);
    Range rows = split_range(tiling->rows, block / split_blocks(tiling->panels));
    Range panels = split_range(tiling->panels, block % split_blocks(tiling->panels));
    size_t width = tiling->columns, first = panels.start * BYTE_PANEL_COLUMNS,
           end = MIN(panels.end * BYTE_PANEL_COLUMNS, width);
    for (size_t column = first; column < end; column += BYTE_PANEL_COLUMNS)
        byte_kernels(isa_of(context))
            ->multiply(&(BytePanel){rows.end - rows.start, MIN(end - column, BYTE_PANEL_COLUMNS), tiling->depth, width,
                                    a + rows.start * tiling->depth, b + column * tiling->depth,
                                    c + rows.start * width + column});
    size_t together = end - first == width ? rows.end - rows.start : 1;
    for (size_t row = rows.start; row < rows.end; row += together)
        GEContextRunTail(context, row * width + first, together * (end - first));
    return GE_SUCCESS;
}

const GEOpDef byte_product_ops[] = {
    GE_OP_DEF("_ByteMatMul", .inputs = "a, b", .outputs = "y", .attrs = "shape: ListInt", .flags = GE_OP_TAKES_TAIL,
              .infer_data_type = infer_int32, .infer_shape = infer_from_attr, .tiling = tile_bytes,
              .kernel = run_bytes),
    {0},
};
