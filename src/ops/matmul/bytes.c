/* Exact products of 8-bit tensors with zero points. */
#include "kernels/matmul/bytes.h"
#include "ops/conv/finish.h"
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

/* ---- On CPUs that multiply narrow integers ---- */

static size_t panel_columns(const GEContext *context) { return gemm_kernels(isa_of(context))->panel_columns; }

/* uint8 times an int8 matrix, or int16 times an int16 one. */
static GEValue *add_word_product(GEContext *context, GEValue *a, GEValue *b) {
    if (!a || !b) return NULL;
    GEShape shape = *a->shape;
    int last = shape.rank - 1;
    int64_t depth = dim_of(b, 0), columns = shape.dims[last] = dim_of(b, 1);
    int64_t in_word = (int64_t)(sizeof(int32_t) / dtype_size(a->dtype)), width = (int64_t)panel_columns(context);
    int64_t words = (depth + in_word - 1) / in_word, panels = (columns + width - 1) / width;

    Padding of_a = {0}, of_b = {.after = {words * in_word - depth, panels * width - columns}};
    of_a.after[last] = of_b.after[0];
    GEValue *packed =
        PERMUTE(context, RESHAPE(context, add_pad(context, b, &of_b), words, in_word, panels, width), 2, 0, 3, 1);
    return GEContextAddOp(context, "_ByteMatMul", GE_VALUES(add_pad(context, a, &of_a), packed),
                          GE_ATTRS(GE_INT_LIST("shape", shape.dims, shape.rank)));
}

static GEValue *multiply_as_int16(GEContext *context, GEValue *a, GEValue *a_zero, GEValue *b, GEValue *b_zero) {
    return add_word_product(context, add_cast(context, add_centred(context, a, a_zero), GE_DT_INT16),
                            add_cast(context, add_centred(context, b, b_zero), GE_DT_INT16));
}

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
    int last = a->shape->rank - 1;
    a_zero = shift_to(context, GE_DT_UINT8, &a, a_zero);
    b_zero = shift_to(context, GE_DT_INT8, &b, b_zero);
    GEValue *sum = add_word_product(context, a, b);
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
    enum { FEWEST_COLUMNS = 8 };
    bool is_one_matrix = a && b && a->elements && a->shape->rank >= 2 && b->shape->rank == 2 &&
                         dim_of(a, -1) == dim_of(b, 0) && dim_of(b, 1) >= FEWEST_COLUMNS;
    if (is_one_matrix && has_byte_products(isa_of(context)) && dtype_in(a->dtype, BYTE_DTYPES) &&
        dtype_in(b->dtype, BYTE_DTYPES))
        return multiply_as_bytes(context, a, a_zero, b, b_zero);
    bool as_int16 = is_one_matrix && byte_kernels(isa_of(context))->multiply_int16;
    return (as_int16 ? multiply_as_int16 : multiply_as_floats)(context, a, a_zero, b, b_zero);
}

static GEStatus infer_int32(GEContext *context) { return GEContextSetOutputDataType(context, 0, GE_DT_INT32); }

typedef struct {
    Split rows, panels;
    size_t columns, row_bytes; /* of A */
} ByteTiling;

/* A block takes whole rows if there are enough to share, so that its tail is one range. */
static GEStatus tile_bytes(GEContext *context) {
    enum { FEWEST_ROWS = 2 * BYTE_ROW_STEP };
    const double nanoseconds_per_byte = 0.0025;
    const GEPlatformInfo *platform = GEContextGetPlatformInfo(context);
    const GEValue *a = input(context, 0);
    size_t rows = a->elements / (size_t)dim_of(a, -1), columns = (size_t)dim_of(context->node->outputs, -1);
    size_t panels = divide_up(columns, panel_columns(context));
    ByteTiling tiling = {{rows, rows}, {panels, panels}, columns, value_bytes(a) / rows};
    if (rows >= FEWEST_ROWS * platform->core_count) {
        size_t fitting = platform->l2_bytes / 4 / (tiling.row_bytes + columns * sizeof(int32_t));
        size_t blocks = round_up(divide_up(rows, MAX(fitting, FEWEST_ROWS)), platform->core_count);
        tiling.rows.per_block = round_up(divide_up(rows, blocks), BYTE_ROW_STEP);
    } else {
        double bytes = (double)(MAX(rows, 4) * tiling.row_bytes * panel_columns(context));
        tiling.panels = split_work(context, panels, nanoseconds_per_byte * bytes, 1);
    }
    GEContextSetBlockDim(context, split_blocks(tiling.rows) * split_blocks(tiling.panels));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

static GEStatus run_bytes(GEContext *context, size_t block) {
    const ByteTiling *tiling = GEContextGetTilingData(context);
    const ByteKernels *kernels = byte_kernels(isa_of(context));
    const char *a = GEContextGetInputData(context, 0), *b = GEContextGetInputData(context, 1);
    int32_t *c = GEContextGetOutputData(context, 0);
    Range rows = split_range(tiling->rows, block / split_blocks(tiling->panels));
    Range panels = split_range(tiling->panels, block % split_blocks(tiling->panels));
    size_t width = panel_columns(context), stride = tiling->columns;
    Range columns = {panels.start * width, MIN(panels.end * width, stride)};
    for (size_t column = columns.start; column < columns.end; column += width) {
        BytePanel panel = {.rows = rows.end - rows.start,
                           .columns = MIN(columns.end - column, width),
                           .depth = tiling->row_bytes / sizeof(int32_t),
                           .c_stride = stride,
                           .a = a + rows.start * tiling->row_bytes,
                           .b = b + column * tiling->row_bytes,
                           .c = c + rows.start * stride + column};
        (input(context, 0)->dtype == GE_DT_INT16 ? kernels->multiply_int16 : kernels->multiply_bytes)(&panel);
    }
    run_tail_on_rectangle(context, stride, rows, columns);
    return GE_SUCCESS;
}

const GEOpDef byte_product_ops[] = {
    GE_OP_DEF("_ByteMatMul", .inputs = "a, b", .outputs = "y", .attrs = "shape: ListInt", .flags = GE_OP_TAKES_TAIL,
              .infer_data_type = infer_int32, .infer_shape = infer_from_attr, .tiling = tile_bytes,
              .kernel = run_bytes),
    {0},
};
