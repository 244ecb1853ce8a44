/* Gradient rules of matrix products, convolutions, pooling and resizing. */
#include "ops/image/plane.h"
#include "ops/train/gradient.h"

#include <ctype.h>

/* ---- Matrix products ---- */

/* x as one matrix, with all its rows. */
static GEValue *add_stacked(GEContext *context, GEValue *x) {
    return x ? RESHAPE(context, x, (int64_t)shape_product(x->shape, 0, x->shape->rank - 1), dim_of(x, -1)) : NULL;
}

/* Inputs 0 and 1 multiply as NumPy's matmul does, each after a transposition if its flag is set. */
static GEStatus differentiate_product(GEContext *context, GEValue *dy, bool transposes_a, bool transposes_b) {
    GEValue *a = input(context, 0), *b = input(context, 1);
    TRY_ADDED(context);
    GEShape product = *dy->shape;
    if (b->shape->rank == 1) {
        TRY(insert_dim(context, &product, product.rank, 1));
        b = RESHAPE(context, b, dim_of(b, 0), 1), transposes_b = false;
    }
    if (a->shape->rank == 1) {
        TRY(insert_dim(context, &product, product.rank - 1, 1));
        a = RESHAPE(context, a, 1, dim_of(a, 0)), transposes_a = false;
    }
    dy = add_reshape(context, dy, &product);
    GEValue *left = transposes_a ? add_transposed(context, a) : a,
            *right = transposes_b ? add_transposed(context, b) : b;
    TRY_ADDED(context);
    if (GEContextNeedsInputGradient(context, 0)) {
        GEValue *da = transposes_a ? add_matmul(context, right, add_transposed(context, dy))
                                   : add_matmul(context, dy, add_transposed(context, right));
        TRY(set_reshaped_gradient(context, 0, add_sum_to_shape(context, da, a->shape)));
    }
    if (!GEContextNeedsInputGradient(context, 1)) return GE_SUCCESS;

    /* For a weight that a whole batch shares, the product itself adds up the batch. */
    if (b->shape->rank == 2) left = add_stacked(context, left), dy = add_stacked(context, dy);
    GEValue *db = transposes_b ? add_matmul(context, add_transposed(context, dy), left)
                               : add_matmul(context, add_transposed(context, left), dy);
    return set_reshaped_gradient(context, 1, add_sum_to_shape(context, db, b->shape));
}

static GEStatus matmul_gradient(GEContext *context) {
    bool is_batched = GEContextGetAttr(context, "adj_x1");
    if (GEContextNeedsInputGradient(context, 2)) TRY(GEContextSetInputGradient(context, 2, add_incoming(context)));
    return differentiate_product(context, add_incoming(context),
                                 GEContextGetBool(context, is_batched ? "adj_x1" : "transpose_x1"),
                                 GEContextGetBool(context, is_batched ? "adj_x2" : "transpose_x2"));
}

static GEStatus gemm_gradient(GEContext *context) {
    GEValue *dy = add_incoming(context);
    TRY(GEContextSetInputGradient(context, 2, add_scaled(context, dy, GEContextGetFloat(context, "beta"))));
    return differentiate_product(context, add_scaled(context, dy, GEContextGetFloat(context, "alpha")),
                                 GEContextGetInt(context, "transA"), GEContextGetInt(context, "transB"));
}

/* The term that an equation without an arrow implies: the letters that it has once, in order. */
static const char *implied_result(Arena *arena, const char *equation) {
    char letters[UINT8_MAX] = "";
    for (int letter = 'A', count = 0; letter <= 'z'; letter++)
        if (isalpha(letter) && strchr(equation, letter) && strchr(equation, letter) == strrchr(equation, letter))
            letters[count++] = (char)letter;
    return arena_format(arena, "%s%s", strchr(equation, '.') ? "..." : "", letters);
}

/* dy joins the operands, and the result takes the labels of one of them. That one stays in the equation as a single 1,
 * since it may have labels that no other has. */
static GEStatus differentiate_operand(GEContext *context, size_t position, const char *term, const char *all_terms) {
    Arena *arena = &context->ir->scratch;
    size_t count = context->node->input_count;
    const GEValue *x = input(context, position);
    int length = (int)strcspn(term, ",");
    const char *ellipsis = memchr(term, '.', (size_t)length);
    bool adds_ellipsis = !ellipsis && strchr(all_terms, '.');
    const char *equation = arena_format(arena, "%s->%s%.*s", all_terms, adds_ellipsis ? "..." : "", length, term);
    GEValue **operands = ARENA_NEW(arena, GEValue *, count + 1);
    if (!equation || !operands) return GE_MEMALLOC_FAILED;
    memcpy(operands, context->node->inputs, count * sizeof *operands);
    operands[position] = add_leading_axes(context, add_scalar_like(context, x, 1), x->shape->rank);
    operands[count] = GEContextGetOutputGradient(context, 0);
    GEValue *dx = GEContextAddOp(context, "OnnxEinsum", operands, count + 1, GE_ATTRS(GE_STRING("equation", equation)));
    TRY_ADDED(context);
    REQUIRE(context, !ellipsis || ellipsis == term + strspn(term, " ") || dx->shape->rank == x->shape->rank,
            "the ellipsis in term \"%.*s\" must come first or have all its axes, to have a gradient", length, term);
    GEShape joint = *dx->shape;
    TRY(broadcast_with(context, &joint, x->shape));
    return GEContextSetInputGradient(context, position, add_broadcast(context, dx, &joint));
}

static GEStatus einsum_gradient(GEContext *context) {
    Arena *arena = &context->ir->scratch;
    const char *equation = GEContextGetStr(context, "equation"), *arrow = strstr(equation, "->");
    const char *result = arrow ? arrow + 2 : implied_result(arena, equation);
    const char *all_terms =
        result ? arena_format(arena, "%.*s,%s", (int)strcspn(equation, "-"), equation, result) : NULL;
    if (!all_terms) return GE_MEMALLOC_FAILED;
    const char *term = all_terms;
    for (size_t i = 0; i < context->node->input_count; i++, term += strcspn(term, ",") + 1)
        if (GEContextNeedsInputGradient(context, i)) TRY(differentiate_operand(context, i, term, all_terms));
    return GE_SUCCESS;
}

/* ---- Convolutions ---- */

/* The formats that a convolution's node was given. Its relatives, given the same, come to the same layouts. */
typedef struct {
    GEFormat image, filter;
} Formats;

static GEStatus set_bias_gradient(GEContext *context, size_t position, GEValue *dy) {
    GEFormat formats[] = {GEContextGetOutputFormat(context, 0), FORMAT_UNSET};
    return set_reshaped_gradient(context, position, add_relative(context, &(Relative){"BiasAddGrad", {dy}, formats}));
}

/* `type` is a filter gradient, and x and dy are the two ends of a forward convolution. */
static GEStatus set_filter_gradient(GEContext *context, size_t position, const char *type, Formats formats, GEValue *x,
                                    GEValue *dy) {
    if (!GEContextNeedsInputGradient(context, position)) return GE_SUCCESS;
    Relative gradient = {type,
                         {x, add_shape_of(context, input(context, position)), dy},
                         (GEFormat[]){formats.image, GE_FORMAT_ND, formats.image, formats.filter}};
    return GEContextSetInputGradient(context, position, add_relative(context, &gradient));
}

static GEStatus differentiate_convolution(GEContext *context, const char *of_input, const char *of_filter) {
    Formats formats = {GEContextGetInputFormat(context, 0), GEContextGetInputFormat(context, 1)};
    GEValue *x = input(context, 0), *dy = GEContextGetOutputGradient(context, 0);
    TRY(set_bias_gradient(context, 2, dy));
    TRY(set_filter_gradient(context, 1, of_filter, formats, x, dy));
    if (!GEContextNeedsInputGradient(context, 0)) return GE_SUCCESS;
    Relative gradient = {of_input,
                         {add_shape_of(context, x), input(context, 1), dy},
                         (GEFormat[]){GE_FORMAT_ND, formats.filter, formats.image, FORMAT_UNSET}};
    return GEContextSetInputGradient(context, 0, add_relative(context, &gradient));
}

static GEStatus conv_gradient(GEContext *context) {
    return differentiate_convolution(context, "Conv2DBackpropInput", "Conv2DBackpropFilter");
}

static GEStatus depthwise_gradient(GEContext *context) {
    return differentiate_convolution(context, "DepthwiseConv2DBackpropInput", "DepthwiseConv2DBackpropFilter");
}

static GEStatus conv_transpose_gradient(GEContext *context) {
    enum { X = 1, FILTER, BIAS };
    Formats formats = {GEContextGetInputFormat(context, X), GEContextGetInputFormat(context, FILTER)};
    GEValue *dy = GEContextGetOutputGradient(context, 0);
    TRY(set_bias_gradient(context, BIAS, dy));
    TRY(set_filter_gradient(context, FILTER, "Conv2DBackpropFilter", formats, dy, input(context, X)));
    Relative forward = {"Conv2D",
                        {dy, input(context, FILTER)},
                        (GEFormat[]){formats.image, formats.filter, GE_FORMAT_ND, GE_FORMAT_ND, FORMAT_UNSET}};
    return GEContextSetInputGradient(context, X, add_relative(context, &forward));
}

/* ---- Pooling ---- */

/* Input 0 of the relative decides the layout, as that of the node did. */
static GEStatus set_pooling_gradient(GEContext *context, Relative relative) {
    relative.formats = (GEFormat[]){GEContextGetInputFormat(context, 0), GE_FORMAT_ND, GE_FORMAT_ND, GE_FORMAT_ND};
    return GEContextSetInputGradient(context, 0, add_relative(context, &relative));
}

static GEStatus max_pool_gradient(GEContext *context) {
    const char *type = GEContextGetAttr(context, "padding_mode") ? "MaxPoolV3Grad" : "MaxPoolGrad";
    return set_pooling_gradient(
        context,
        (Relative){type, {input(context, 0), GEContextGetOutput(context, 0), GEContextGetOutputGradient(context, 0)}});
}

static GEStatus avg_pool_gradient(GEContext *context) {
    const char *type = GEContextGetAttr(context, "padding_mode") ? "AvgPoolV2Grad" : "AvgPoolGrad";
    return set_pooling_gradient(
        context, (Relative){type, {add_shape_of(context, input(context, 0)), GEContextGetOutputGradient(context, 0)}});
}

/* ---- Resizing ---- */

/* The [to, from] matrix of the node's interpolation along one axis, which is what it makes of the identity. */
static GEValue *add_interpolation(GEContext *context, GEDataType dtype, int64_t from, int64_t to) {
    GEValue *numbers = add_counting(context, GE_DT_INT64, from);
    GEValue *identity =
        add_cast(context, GE_APPLY(context, "Equal", RESHAPE(context, numbers, from, 1), numbers), dtype);
    const GEAttr *attrs = GE_ATTRS(*GEContextGetAttr(context, "align_corners"),
                                   *GEContextGetAttr(context, "half_pixel_centers"), GE_TYPE("dtype", dtype));
    GEValue *resized =
        GEContextAddOp(context, "ResizeBilinearV2",
                       GE_VALUES(RESHAPE(context, identity, 1, from, 1, from), ADD_INTEGERS(context, to, 1)), attrs);
    return RESHAPE(context, resized, to, from);
}

static GEStatus bilinear_gradient(GEContext *context) {
    const GEShape *shape = input(context, 0)->shape;
    int height_axis;
    TRY(find_height_axis(context, shape, "NHWC", &height_axis));
    GEValue *dx = add_incoming(context);
    for (int axis = height_axis; dx && axis <= height_axis + 1; axis++) {
        GEShape next = *dx->shape;
        GEValue *weights = add_interpolation(context, dx->dtype, shape->dims[axis], next.dims[axis]);
        dx = RESHAPE(context, dx, (int64_t)shape_product(&next, 0, axis), next.dims[axis],
                     (int64_t)shape_product(&next, axis + 1, 4));
        next.dims[axis] = shape->dims[axis];
        dx = axis == 3 ? add_matmul(context, add_transposed(context, dx), weights)
                       : add_matmul(context, add_transposed(context, weights), dx);
        dx = add_reshape(context, dx, &next);
    }
    return GEContextSetInputGradient(context, 0, dx);
}

const GradientRule layer_gradient_rules[] = {
    {"MatMul MatMulV2 BatchMatMul BatchMatMulV2 OnnxMatMul", matmul_gradient},
    {"OnnxGemm", gemm_gradient},
    {"Conv2D", conv_gradient},
    {"DepthwiseConv2D", depthwise_gradient},
    {"Conv2DTranspose", conv_transpose_gradient},
    {"MaxPool MaxPoolV3", max_pool_gradient},
    {"AvgPool AvgPoolV2", avg_pool_gradient},
    {"Einsum OnnxEinsum", einsum_gradient},
    {"ResizeBilinearV2", bilinear_gradient},
    {0},
};
