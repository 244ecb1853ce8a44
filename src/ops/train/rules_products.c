/* Gradient rules of matrix products, Einsum and attention. */
#include "ops/train/gradient.h"

#include <ctype.h>
#include <math.h>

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

/* ---- Einsum ---- */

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

/* ---- Attention ---- */

/* [batch, length, heads * size] as [batch, heads, length, size]. A tensor of rank 4 is that already. */
static GEValue *add_heads_first(GEContext *context, GEValue *x, int64_t heads) {
    if (!x || x->shape->rank == 4) return x;
    return PERMUTE(context, add_split_heads(context, x, heads), 0, 2, 1, 3);
}

/* The heads that share a key, as the rows of one. */
static GEValue *add_stacked_heads(GEContext *context, GEValue *x, int64_t key_heads) {
    if (!x) return NULL;
    return RESHAPE(context, x, dim_of(x, 0), key_heads, dim_of(x, 1) / key_heads * dim_of(x, 2), dim_of(x, 3));
}

static GEStatus set_heads_gradient(GEContext *context, size_t position, GEValue *dx) {
    bool has_merged_heads = input(context, position)->shape->rank == 3;
    return set_reshaped_gradient(context, position, has_merged_heads ? PERMUTE(context, dx, 0, 2, 1, 3) : dx);
}

static GEStatus attention_gradient(GEContext *context) {
    enum { QUERY, KEY, VALUE, MASK, PAST_KEY };
    enum { SCORES = 3, OUTPUTS, MODE_PROBABILITIES = 3 };
    REQUIRE(context, !input(context, PAST_KEY) && GEContextGetFloat(context, "softcap") <= 0,
            "it has no gradient with past_key or softcap");
    int64_t heads = GEContextGetInt(context, "q_num_heads");
    GEValue *query = add_heads_first(context, input(context, QUERY), heads), *forward[OUTPUTS];
    TRY_ADDED(context);
    float scale = GEContextIsAttrSet(context, "scale") ? GEContextGetFloat(context, "scale")
                                                       : 1 / sqrtf((float)MAX(dim_of(query, 3), 1));
    const GEAttr *attrs =
        GE_ATTRS(GE_INT("q_num_heads", heads), GE_INT("kv_num_heads", GEContextGetInt(context, "kv_num_heads")),
                 *GEContextGetAttr(context, "is_causal"), GE_FLOAT("scale", scale),
                 GE_INT("qk_matmul_output_mode", MODE_PROBABILITIES));
    TRY(GEContextAddOpWithOutputs(context, "OnnxAttention", context->node->inputs, context->node->input_count, attrs,
                                  forward, OUTPUTS));
    int64_t key_heads = dim_of(forward[KEY], 1);
    GEValue *p = add_stacked_heads(context, add_widened(context, forward[SCORES]), key_heads);
    GEValue *dy = add_stacked_heads(context, add_heads_first(context, add_incoming(context), heads), key_heads);
    TRY(set_heads_gradient(context, VALUE, add_matmul(context, add_transposed(context, p), dy)));

    GEValue *dp = add_matmul(context, dy, add_transposed(context, add_widened(context, forward[VALUE])));
    GEValue *dscores = add_softmax_gradient(context, p, dp, axis_bit(3));
    TRY(GEContextSetInputGradient(context, MASK, add_reshape(context, dscores, forward[SCORES]->shape)));
    dscores = add_scaled(context, dscores, scale);
    GEValue *dquery = add_matmul(context, dscores, add_widened(context, forward[KEY]));
    TRY(set_heads_gradient(context, QUERY, add_reshape(context, dquery, query->shape)));
    query = add_stacked_heads(context, add_widened(context, query), key_heads);
    return set_heads_gradient(context, KEY, add_matmul(context, add_transposed(context, dscores), query));
}

const GradientRule product_gradient_rules[] = {
    {"MatMul MatMulV2 BatchMatMul BatchMatMulV2 OnnxMatMul", matmul_gradient},
    {"OnnxGemm", gemm_gradient},
    {"Einsum OnnxEinsum", einsum_gradient},
    {"OnnxAttention", attention_gradient},
    {0},
};
