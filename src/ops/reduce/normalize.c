/* Normalisation over any axes: one kernel for float32 rows, and plain reductions for the rest. */
#include "ops/reduce/row_plan.h"

typedef struct {
    RowPlan plan;
    Normalization how;
} NormalizeTiling;

static GEStatus infer_normalize(GEContext *context) {
    TRY(GEInferShapeSameAsInput(context));
    for (size_t output = 1; output <= 2; output++) {
        GEShape *shape = GEContextGetOutputShape(context, output);
        for (int64_t axis = GEContextGetInt(context, "axis"); axis < shape->rank; axis++) shape->dims[axis] = 1;
    }
    return GE_SUCCESS;
}

static GEStatus tile_normalize(GEContext *context) {
    NormalizeTiling tiling = {
        plan_rows(context, (int)GEContextGetInt(context, "axis"), 0.1),
        {.epsilon = GEContextGetFloat(context, "epsilon"), .is_centered = GEContextGetBool(context, "centered")}};
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

static void normalize_rows(const GEContext *context, const Rows *rows, size_t first_row) {
    const NormalizeTiling *tiling = GEContextGetTilingData(context);
    Normalization how = tiling->how;
    how.gamma = GEContextGetInputData(context, 1);
    how.beta = GEContextGetInputData(context, 2);
    float *means = GEContextGetOutputData(context, 1), *variances = GEContextGetOutputData(context, 2);
    tiling->plan.kernels->normalize(rows, &how, means + first_row, variances + first_row);
}

static GEStatus run_normalize(GEContext *context, size_t block) {
    const NormalizeTiling *tiling = GEContextGetTilingData(context);
    return run_rows(context, &tiling->plan, block, normalize_rows);
}

const GEOpDef normalize_kernel_ops[] = {
    GE_OP_DEF("_Normalize", .inputs = "x, gamma?, beta?", .outputs = "y, mean, variance",
              .attrs = "axis: Int, epsilon: Float, centered: Bool", .flags = ROW_FLAGS, .infer_shape = infer_normalize,
              .tiling = tile_normalize, .kernel = run_normalize),
    {0}};

bool is_one_row(const GEValue *value, const GEShape *shape, int axis) {
    if (!value || value->elements != shape_product(shape, axis, shape->rank)) return false;
    int missing = shape->rank - value->shape->rank;
    for (int own = 0; own < value->shape->rank; own++)
        if (value->shape->dims[own] != (own + missing < axis ? 1 : shape->dims[own + missing])) return false;
    return true;
}

GEValue *add_inverse_deviation(GEContext *context, GEValue *variance, double epsilon) {
    GEValue *deviation =
        ELEMENT(context, SQRT, ELEMENT(context, ADD, variance, add_scalar_like(context, variance, epsilon)));
    return ELEMENT(context, DIV, add_scalar_like(context, variance, 1), deviation);
}

static Normalized add_by_reductions(GEContext *context, GEValue *x, const NormalizeOptions *options) {
    Normalized result = {.mean = options->is_centered ? add_mean(context, x, options->axes) : NULL};
    GEValue *deviation = options->is_centered ? ELEMENT(context, SUB, x, result.mean) : x;
    result.variance = add_mean(context, ELEMENT(context, MUL, deviation, deviation), options->axes);
    result.y = ELEMENT(context, MUL, deviation, add_inverse_deviation(context, result.variance, options->epsilon));
    return result;
}

Normalized add_normalized(GEContext *context, GEValue *x, const NormalizeOptions *options) {
    x = add_widened(context, x);
    if (!x) return (Normalized){0};
    GEValue *gamma = options->gamma ? add_cast(context, options->gamma, x->dtype) : NULL;
    GEValue *beta = options->beta ? add_cast(context, options->beta, x->dtype) : NULL;
    Normalized result;
    int axis = find_row_axis(x, options->axes);
    if (axis < 0) {
        result = add_by_reductions(context, x, options);
    } else {
        GEValue *inputs[3] = {x}, *outputs[3] = {0};
        if (is_one_row(gamma, x->shape, axis)) inputs[1] = gamma, gamma = NULL;
        if (inputs[1] && is_one_row(beta, x->shape, axis)) inputs[2] = beta, beta = NULL;
        GEContextAddOpWithOutputs(context, "_Normalize", inputs, 3,
                                  GE_ATTRS(GE_INT("axis", axis), GE_FLOAT("epsilon", (float)options->epsilon),
                                           GE_BOOL("centered", options->is_centered)),
                                  outputs, 3);
        result = (Normalized){outputs[0], outputs[1], outputs[2]};
    }
    if (gamma) result.y = ELEMENT(context, MUL, result.y, gamma);
    if (beta) result.y = ELEMENT(context, ADD, result.y, beta);
    return result;
}
