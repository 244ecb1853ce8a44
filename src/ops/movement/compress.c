/* Operators whose results hold an entry for each flag that is set. The first stage counts the flags of each block, so
 * that the second knows where its entries go. */
#include "ops/movement/copy.h"
#include "ops/movement/positions.h"

enum { FLAGS_PER_PASS = 512 };

typedef struct {
    const IndexKernels *kernels;
    Split flags;
    GEShape shape; /* of NonZero's input; of Compress's result */
    int axis;
    bool is_transposed, is_wide;
    Picks picks;
} FlagTiling;

static GEStatus launch_counting(GEContext *context, FlagTiling *tiling, size_t flags, double nanoseconds) {
    tiling->kernels = index_kernels(isa_of(context));
    tiling->flags = split_work(context, flags, nanoseconds, CACHE_LINE);
    GEContextSetWorkspaceSize(context, split_blocks(tiling->flags) * sizeof(size_t));
    TRY(launch_split(context, tiling->flags, tiling, sizeof *tiling));
    return GEContextAddStage(context, split_blocks(tiling->flags));
}

static GEStatus count_flags(GEContext *context, const uint8_t *flags, size_t block) {
    const FlagTiling *tiling = GEContextGetTilingData(context);
    Range range = split_range(tiling->flags, block);
    ((size_t *)GEContextGetWorkspace(context))[block] =
        tiling->kernels->count_set(flags + range.start, range.end - range.start);
    return GE_SUCCESS;
}

static size_t count_before(const GEContext *context, size_t block) {
    const size_t *counts = GEContextGetWorkspace(context);
    size_t total = 0;
    for (size_t i = 0; i < block; i++) total += counts[i];
    return total;
}

/* ---- NonZero ---- */

static GEShape coordinates_shape(int64_t count, int rank, bool is_transposed) {
    return is_transposed ? GE_SHAPE(rank, count) : GE_SHAPE(count, rank);
}

static GEStatus infer_non_zero_dtype(GEContext *context) {
    return GEContextSetOutputDataType(context, 0, (GEDataType)GEContextGetInt(context, "dtype"));
}

static GEStatus infer_non_zero(GEContext *context) {
    const GEValue *x = input(context, 0);
    *GEContextGetOutputShape(context, 0) =
        coordinates_shape((int64_t)x->elements, x->shape->rank, GEContextGetBool(context, "transpose"));
    return GE_SUCCESS;
}

static GEStatus tile_non_zero(GEContext *context) {
    FlagTiling tiling = {.shape = *FIRST_INPUT_SHAPE(context),
                         .is_transposed = GEContextGetBool(context, "transpose"),
                         .is_wide = GEContextGetInt(context, "dtype") == GE_DT_INT64};
    return launch_counting(context, &tiling, input(context, 0)->elements, 0.5);
}

/* Stores base + offsets[i], or just the base. */
static void store_coordinates(const FlagTiling *tiling, void *y, size_t start, size_t stride, int64_t base,
                              const int64_t *offsets, size_t count) {
    if (tiling->is_wide && stride == 1) {
        tiling->kernels->offset((int64_t *)y + start, base, offsets, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t coordinate = offsets ? base + offsets[i] : base;
        if (tiling->is_wide)
            ((int64_t *)y)[start + i * stride] = coordinate;
        else
            ((int32_t *)y)[start + i * stride] = (int32_t)coordinate;
    }
}

static GEStatus run_non_zero(GEContext *context, size_t block) {
    const FlagTiling *tiling = GEContextGetTilingData(context);
    const uint8_t *flags = GEContextGetInputData(context, 0);
    if (GEContextGetStage(context) == 0) return count_flags(context, flags, block);

    const int64_t *dims = tiling->shape.dims;
    size_t rank = (size_t)tiling->shape.rank, last = rank - 1;
    size_t entry = count_before(context, block), total = count_before(context, split_blocks(tiling->flags));
    size_t entry_stride = tiling->is_transposed ? 1 : rank, axis_stride = tiling->is_transposed ? total : 1;
    Range range = split_range(tiling->flags, block);
    void *y = GEContextGetOutputData(context, 0);
    int64_t index[GE_MAX_RANK] = {0}, found[FLAGS_PER_PASS], rest = (int64_t)range.start;
    for (size_t axis = last; rest; rest /= dims[axis--]) index[axis] = rest % dims[axis];

    for (size_t done = range.start; done < range.end;) {
        size_t width = MIN(MIN(range.end - done, FLAGS_PER_PASS), (size_t)(dims[last] - index[last]));
        size_t count = tiling->kernels->list_set(found, flags + done, width);
        for (size_t axis = 0; axis < rank && count; axis++)
            store_coordinates(tiling, y, entry * entry_stride + axis * axis_stride, entry_stride, index[axis],
                              axis == last ? found : NULL, count);
        entry += count;
        done += width;
        index[last] += (int64_t)width;
        for (size_t axis = last; axis && index[axis] == dims[axis]; axis--) index[axis] = 0, index[axis - 1]++;
    }
    GEShape shape = coordinates_shape((int64_t)total, (int)rank, tiling->is_transposed);
    return block ? GE_SUCCESS : GEContextSetOutputShape(context, 0, &shape);
}

enum { ONNX_FORM = 1 };

static GEStatus expand_non_zero(GEContext *context) {
    GEValue *x = add_cast(context, input(context, 0), GE_DT_BOOL);
    TRY_ADDED(context);
    bool is_onnx = variant_of(context) == ONNX_FORM;
    GEDataType dtype = is_onnx ? GE_DT_INT64 : (GEDataType)GEContextGetInt(context, "dtype");
    REQUIRE(context, dtype_in(dtype, GE_DTYPES_INDEX), "expected dtype int32 or int64, got %s", GEDataTypeName(dtype));
    REQUIRE(context, dtype == GE_DT_INT64 || x->elements <= INT32_MAX, "the shape %s is too large for int32",
            SHAPE_TEXT(x->shape));
    if (!x->shape->rank) x = add_reshape(context, x, &GE_SHAPE(1));
    return set_reshaped_output(
        context, GEContextAddOp(context, "_NonZero", &x, 1,
                                GE_ATTRS(GE_BOOL("transpose", is_onnx || GEContextGetBool(context, "transpose")),
                                         GE_TYPE("dtype", dtype))));
}

/* ---- Compress ---- */

static GEStatus infer_compress(GEContext *context) {
    const GEValue *x = input(context, 0), *condition = input(context, 1);
    GEShape *shape = GEContextGetOutputShape(context, 0);
    int axis = 0;
    *shape = GEContextGetAttr(context, "axis") ? *x->shape : GE_SHAPE((int64_t)x->elements);
    TRY(attr_axis(context, "axis", shape->rank, &axis));
    TRY(require_dtype(context, 1, GE_DTYPE(GE_DT_BOOL)));
    REQUIRE(context, condition->shape->rank == 1, "expected a vector as the condition, got shape %s",
            SHAPE_TEXT(condition->shape));
    shape->dims[axis] = MIN(shape->dims[axis], condition->shape->dims[0]);
    return GE_SUCCESS;
}

static GEStatus tile_compress(GEContext *context) {
    const GEValue *x = input(context, 0);
    FlagTiling tiling = {.shape = *GEContextGetOutputShape(context, 0)};
    TRY(attr_axis(context, "axis", tiling.shape.rank, &tiling.axis));
    size_t rows = x->elements ? shape_product(&tiling.shape, 0, tiling.axis) : 0;
    size_t cell = shape_product(&tiling.shape, tiling.axis + 1, tiling.shape.rank) * dtype_size(x->dtype);
    tiling.picks = (Picks){.rows = rows, .slots = rows ? value_bytes(x) / rows / cell : 0, .cell = cell};
    return launch_counting(context, &tiling, (size_t)tiling.shape.dims[tiling.axis],
                           (double)rows * copy_nanoseconds(cell));
}

static GEStatus run_compress(GEContext *context, size_t block) {
    const FlagTiling *tiling = GEContextGetTilingData(context);
    const uint8_t *flags = GEContextGetInputData(context, 1);
    if (GEContextGetStage(context) == 0) return count_flags(context, flags, block);

    const char *x = GEContextGetInputData(context, 0);
    char *y = GEContextGetOutputData(context, 0);
    size_t entry = count_before(context, block), total = count_before(context, split_blocks(tiling->flags));
    Range range = split_range(tiling->flags, block);
    int64_t found[FLAGS_PER_PASS];
    Picks picks = {.rows = 1, .cell = tiling->picks.cell, .positions = found};
    for (size_t done = range.start; done < range.end; done += FLAGS_PER_PASS, entry += picks.count) {
        picks.count = tiling->kernels->list_set(found, flags + done, MIN(range.end - done, FLAGS_PER_PASS));
        for (size_t row = 0; row < tiling->picks.rows; row++)
            tiling->kernels->gather(&picks, y + (row * total + entry) * picks.cell,
                                    x + (row * tiling->picks.slots + done) * picks.cell);
    }
    GEShape shape = tiling->shape;
    shape.dims[tiling->axis] = (int64_t)total;
    return block ? GE_SUCCESS : GEContextSetOutputShape(context, 0, &shape);
}

#define COORDINATES .inputs = "x", .outputs = "y", .computed_outputs = "y"
#define NON_ZERO_ATTRS "transpose: Bool = false, dtype: Type = DT_INT64"

const GEOpDef compress_ops[] = {
    GE_OP_DEF("_NonZero", COORDINATES, .attrs = NON_ZERO_ATTRS, .infer_data_type = infer_non_zero_dtype,
              .infer_shape = infer_non_zero, .tiling = tile_non_zero, .kernel = run_non_zero),
    GE_OP_DEF("NonZero",
              .summary = "The coordinates of the elements that are not zero: [count, rank], or its transpose.",
              COORDINATES, .attrs = NON_ZERO_ATTRS, .expand = expand_non_zero),

    GE_OP_DEF("OnnxNonZero",
              .summary = "ONNX NonZero: the coordinates of the elements that are not zero, [rank, count].", COORDINATES,
              .variant = ONNX_FORM, .expand = expand_non_zero),
    GE_OP_DEF("OnnxCompress", .summary = "ONNX Compress: the slices along an axis whose condition is true.",
              .inputs = "input, condition", .outputs = "output", .attrs = "axis: Int?", .computed_outputs = "output",
              .infer_shape = infer_compress, .tiling = tile_compress, .kernel = run_compress),
    {0},
};
