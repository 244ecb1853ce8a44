/* ONNX's AffineGrid and Det. */
#include "ops/movement/layout.h"
#include "ops/onnx/formula.h"

#include <math.h>

/* The centres of `count` cells on the way from -1 to 1. */
static GEValue *add_coordinates(GEContext *context, int64_t count, bool align_corners) {
    double cells = (double)count, step = align_corners ? 2 / MAX(cells - 1, 1) : 2 / cells;
    return add_affine(context, add_iota(context, count), step, align_corners ? -1 : step / 2 - 1);
}

static GEStatus expand_affine_grid(GEContext *context) {
    GEValue *theta = widened(context, input(context, 0));
    Integers size;
    TRY(read_integers(context, 1, &size));
    REQUIRE(context, size.count == 4 || size.count == 5, "size must have 4 or 5 entries, got %zu", size.count);
    int space = (int)size.count - 2, rank = space + 2;
    GEShape wanted = GE_SHAPE(size.items[0], space, space + 1), column = {rank, {size.items[0], 1, 1, 1, 1}};
    REQUIRE(context, GEShapeEqual(theta->shape, &wanted), "theta must be %s, got %s", SHAPE_TEXT(&wanted),
            SHAPE_TEXT(theta->shape));
    int64_t strides[GE_MAX_RANK] = {(int64_t)space * (space + 1)};
    column.dims[rank - 1] = space;
    strides[rank - 1] = space + 1;

    GEValue *grid = add_strided(context, theta, &column, strides, space);
    for (int axis = 1; axis <= space; axis++) {
        int64_t count = size.items[axis + 1];
        REQUIRE(context, count >= 0, "size must not be negative, got %lld", (long long)count);
        GEValue *coordinates = add_coordinates(context, count, GEContextGetInt(context, "align_corners"));
        coordinates = add_along_axis(context, add_cast(context, coordinates, theta->dtype), axis, rank);
        /* Theta's first column goes with the last axis. */
        GEValue *weights = add_strided(context, theta, &column, strides, space - axis);
        grid = GE_APPLY(context, "Add", grid, GE_APPLY(context, "Mul", weights, coordinates));
    }
    return set_result(context, grid);
}

static GEStatus expand_det(GEContext *context) {
    const GEShape *shape = input(context, 0)->shape;
    REQUIRE(context, shape->rank >= 2 && shape->dims[shape->rank - 1] == shape->dims[shape->rank - 2],
            "expected square matrices, got %s", SHAPE_TEXT(shape));
    return set_result(context, GE_APPLY(context, "_Determinant", add_cast(context, input(context, 0), GE_DT_DOUBLE)));
}

typedef struct {
    Split matrices;
    size_t order;
} DeterminantPlan;

static GEStatus infer_determinant(GEContext *context) {
    const GEShape *x = input(context, 0)->shape;
    GEShape *y = GEContextGetOutputShape(context, 0);
    y->rank = x->rank - 2;
    memcpy(y->dims, x->dims, (size_t)y->rank * sizeof *y->dims);
    return GE_SUCCESS;
}

static GEStatus tile_determinant(GEContext *context) {
    const GEShape *x = input(context, 0)->shape;
    size_t order = (size_t)x->dims[x->rank - 1];
    DeterminantPlan plan = {split_work(context, shape_product(x, 0, x->rank - 2), 10 + pow((double)order, 3) / 4, 1),
                            order};
    GEContextSetBlockDim(context, split_blocks(plan.matrices));
    GEContextSetScratchSize(context, plan.matrices.count ? order * order * sizeof(double) : 0);
    return GEContextSetTilingData(context, &plan, sizeof plan);
}

/* Gaussian elimination with partial pivoting, in place. */
static double determinant(double *matrix, size_t order) {
    double product = 1;
    for (size_t k = 0; k < order; k++) {
        double *row = matrix + k * order, *pivot = row, *end = matrix + order * order;
        for (double *other = row + order; other < end; other += order)
            if (fabs(other[k]) > fabs(pivot[k]) || isnan(other[k])) pivot = other;
        product *= pivot == row ? pivot[k] : -pivot[k];
        if (pivot[k] == 0) continue;
        for (size_t j = k; j < order; j++) {
            double swapped = row[j];
            row[j] = pivot[j];
            pivot[j] = swapped;
        }
        for (double *other = row + order; other < end; other += order) {
            double factor = other[k] / row[k];
            for (size_t j = k + 1; j < order; j++) other[j] -= factor * row[j];
        }
    }
    return product;
}

static GEStatus run_determinant(GEContext *context, size_t block) {
    const DeterminantPlan *plan = GEContextGetTilingData(context);
    const double *x = GEContextGetInputData(context, 0);
    double *y = GEContextGetOutputData(context, 0), *matrix = GEContextGetScratch(context);
    size_t size = plan->order * plan->order;
    Range range = split_range(plan->matrices, block);
    for (size_t i = range.start; i < range.end; i++) {
        if (size) memcpy(matrix, x + i * size, size * sizeof *x);
        y[i] = determinant(matrix, plan->order);
    }
    return GE_SUCCESS;
}

const GEOpDef onnx_geometry_ops[] = {
    GE_OP_DEF("OnnxAffineGrid", .summary = "The sampling grid that affine matrices give, in two or three dimensions",
              .inputs = "theta, size", .outputs = "grid", .attrs = "align_corners: Int = 0", .value_inputs = "size",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_affine_grid),
    GE_OP_DEF("OnnxDet", .summary = "The determinant of each square matrix", .inputs = "x", .outputs = "y",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_det),
    GE_OP_DEF("_Determinant", .inputs = "x", .outputs = "y", .dtypes = GE_DTYPE(GE_DT_DOUBLE),
              .infer_shape = infer_determinant, .tiling = tile_determinant, .kernel = run_determinant),
    {0},
};
