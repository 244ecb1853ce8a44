/* The attention operators, spelt out in products, softmax and elementwise work, which a rule then fuses. */
#include "ops/matmul/compose.h"

#include <math.h>

/* All tensors are [batch, heads, length, size]; those that are optional broadcast to the scores. */
typedef struct {
    GEValue *query, *key, *value;
    GEValue *bias;    /* optional */
    GEValue *visible; /* optional, bool */
    double scale, softcap;
    bool caps_last;         /* after the masks, not before them */
    bool zeroes_empty_rows; /* a query that sees no key gives zeros, not NaN */
} Heads;

enum { SCALED_SCORES, MASKED_SCORES, CAPPED_SCORES, PROBABILITIES, SCORE_STAGES };

static GEValue *add_heads_first(GEContext *context, GEValue *x) { return PERMUTE(context, x, 0, 2, 1, 3); }

static GEValue *add_merged_heads(GEContext *context, GEValue *x) {
    if (!x) return NULL;
    return RESHAPE(context, add_heads_first(context, x), dim_of(x, 0), dim_of(x, 2), dim_of(x, 1) * dim_of(x, 3));
}

static GEStatus check_heads(const GEContext *context, const Heads *heads) {
    TRY_ADDED(context);
    const GEValue *query = heads->query, *key = heads->key, *value = heads->value;
    bool agree = query->shape->rank == 4 && key->shape->rank == 4 && value->shape->rank == 4;
    for (int axis = 0; agree && axis < 3; axis++) agree = dim_of(key, axis) == dim_of(value, axis);
    REQUIRE(context,
            agree && dim_of(query, 0) == dim_of(key, 0) && dim_of(query, 3) == dim_of(key, 3) && dim_of(key, 1) > 0 &&
                dim_of(query, 1) % dim_of(key, 1) == 0,
            "expected query [B,G*N,S,D], key [B,N,T,D] and value [B,N,T,E], got %s, %s and %s",
            SHAPE_TEXT(query->shape), SHAPE_TEXT(key->shape), SHAPE_TEXT(value->shape));
    return GE_SUCCESS;
}

static void restrict_visible(GEContext *context, Heads *heads, GEValue *visible) {
    heads->visible = heads->visible ? GE_APPLY(context, "LogicalAnd", heads->visible, visible) : visible;
}

static GEValue *add_query_positions(GEContext *context, const Heads *heads) {
    return RESHAPE(context, add_sequence(context, 0, 1, dim_of(heads->query, 2)), dim_of(heads->query, 2), 1);
}

/* Compares each key's position with each query's, `offset` further on. */
static void restrict_by_position(GEContext *context, Heads *heads, const char *comparison, GEValue *offset) {
    GEValue *limits = GE_APPLY(context, "Add", add_query_positions(context, heads), offset);
    restrict_visible(context, heads,
                     GE_APPLY(context, comparison, add_sequence(context, 0, 1, dim_of(heads->key, 2)), limits));
}

/* An input with a length for each batch item, or one for all, shaped to broadcast to the scores. */
static GEValue *add_lengths(GEContext *context, size_t position) {
    GEValue *lengths = input(context, position);
    int64_t batch = dim_of(input(context, 0), 0), count = (int64_t)lengths->elements;
    REQUIRE_OR_NULL(context, dtype_in(lengths->dtype, GE_DTYPES_INDEX) && (count == batch || count == 1),
                    "expected %lld integer sequence lengths, got %s %s", (long long)batch,
                    GEDataTypeName(lengths->dtype), SHAPE_TEXT(lengths->shape));
    return RESHAPE(context, lengths, count, 1, 1, 1);
}

static void hide_keys_from(GEContext *context, Heads *heads, GEValue *lengths) {
    restrict_visible(context, heads,
                     GE_APPLY(context, "Less", add_sequence(context, 0, 1, dim_of(heads->key, 2)), lengths));
}

/* Splits the heads into those that share a key, so that keys and values broadcast and are never repeated. */
static GEValue *add_grouped(GEContext *context, GEValue *x, int64_t key_heads) {
    if (!x) return NULL;
    int64_t outer = dim_of(x, 1) == 1 ? 1 : key_heads;
    return RESHAPE(context, x, dim_of(x, 0), outer, dim_of(x, 1) / outer, dim_of(x, 2), dim_of(x, 3));
}

static GEValue *add_capped(GEContext *context, GEValue *scores, double cap) {
    return cap > 0 ? add_scaled(context, GE_APPLY(context, "Tanh", add_scaled(context, scores, 1 / cap)), cap) : scores;
}

static GEValue *add_attention(GEContext *context, const Heads *heads, GEValue *out_scores[SCORE_STAGES]) {
    GEShape shape = *heads->query->shape;
    shape.dims[3] = dim_of(heads->key, 2);
    int64_t key_heads = dim_of(heads->key, 1);
    GEDataType dtype = compute_dtype(heads->query->dtype);
    GEValue *zero = GEContextAddScalar(context, dtype, 0);

    GEValue *bias = heads->bias ? add_cast(context, heads->bias, dtype) : NULL;
    if (heads->visible)
        bias = GE_APPLY(context, "SelectV2", heads->visible, bias ? bias : zero,
                        GEContextAddScalar(context, dtype, -INFINITY));
    bias = add_leading_axes(context, bias, 4);
    REQUIRE_OR_NULL(context, !bias || broadcasts_to(bias, &shape), "expected masks that broadcast to %s, got %s",
                    SHAPE_TEXT(&shape), SHAPE_TEXT(bias->shape));

    GEValue *key = add_grouped(context, add_transposed(context, heads->key), key_heads);
    GEValue *scores = add_matmul(context, add_grouped(context, heads->query, key_heads), key);
    out_scores[SCALED_SCORES] = scores = add_scaled(context, scores, heads->scale);
    if (!heads->caps_last) scores = add_capped(context, scores, heads->softcap);
    if (bias) scores = GE_APPLY(context, "Add", scores, add_grouped(context, bias, key_heads));
    out_scores[MASKED_SCORES] = scores;
    if (heads->caps_last) scores = add_capped(context, scores, heads->softcap);
    out_scores[CAPPED_SCORES] = scores;
    out_scores[PROBABILITIES] = scores = GE_APPLY(context, "SoftmaxV2", scores);
    for (int stage = 0; stage < SCORE_STAGES; stage++)
        out_scores[stage] = add_reshape(context, out_scores[stage], &shape);

    shape.dims[3] = dim_of(heads->value, 3);
    GEValue *result = add_matmul(context, scores, add_grouped(context, heads->value, key_heads));
    result = add_reshape(context, result, &shape);
    if (!heads->zeroes_empty_rows || !heads->visible) return result;
    GEValue *sees_any = GEContextAddOp(
        context, "ReduceAny", GE_VALUES(add_leading_axes(context, heads->visible, 4), ADD_INTEGERS(context, 3)),
        GE_ATTRS(GE_BOOL("keep_dims", true)));
    return GE_APPLY(context, "SelectV2", sees_any, result, zero);
}

/* ---- ONNX Attention ---- */

static GEValue *add_onnx_heads(GEContext *context, size_t position, const char *count_name, GEValue *past) {
    GEValue *x = input(context, position);
    if (input(context, 0)->shape->rank == 3)
        x = add_heads_first(context, add_split_heads(context, x, GEContextGetInt(context, count_name)));
    return past ? GEContextAddOp(context, "ConcatD", GE_VALUES(past, x),
                                 GE_ATTRS(GE_INT("concat_dim", 2), GE_INT("N", 2)))
                : x;
}

/* A mask that is too short hides the keys beyond it. One of length 1 is padded too, as ONNX's reference does. */
static GEValue *add_padded_mask(GEContext *context, GEValue *mask, int64_t key_count) {
    if (!mask || !mask->shape->rank || dim_of(mask, -1) >= key_count) return mask;
    GEShape shape = *mask->shape;
    shape.dims[shape.rank - 1] = key_count - dim_of(mask, -1);
    GEValue *hidden = add_scalar_like(context, mask, mask->dtype == GE_DT_BOOL ? 0 : -INFINITY);
    return add_concat(context, GE_VALUES(mask, add_broadcast(context, hidden, &shape)), shape.rank - 1);
}

static GEStatus expand_onnx_attention(GEContext *context) {
    enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };
    GEValue *past_key = input(context, PAST_KEY), *mask = input(context, MASK);
    int64_t stage = GEContextGetInt(context, "qk_matmul_output_mode");
    REQUIRE(context, stage >= 0 && stage < SCORE_STAGES, "expected qk_matmul_output_mode 0 to 3, got %lld",
            (long long)stage);
    REQUIRE(context, !past_key == !input(context, PAST_VALUE), "expected both past_key and past_value, or neither");
    TRY(require_same_dtype(context, KEY, QUERY));
    TRY(require_dtype(context, VALUE, GE_DTYPES_FLOAT));

    /* A cap after the masks lets hidden keys be seen. But that is how ONNX 1.21 defines two of the stages. */
    Heads heads = {.softcap = GEContextGetFloat(context, "softcap"),
                   .caps_last = stage == MASKED_SCORES || stage == CAPPED_SCORES};
    heads.query = add_onnx_heads(context, QUERY, "q_num_heads", NULL);
    heads.key = add_onnx_heads(context, KEY, "kv_num_heads", past_key);
    heads.value = add_onnx_heads(context, VALUE, "kv_num_heads", input(context, PAST_VALUE));
    TRY(check_heads(context, &heads));
    heads.scale = GEContextIsAttrSet(context, "scale") ? GEContextGetFloat(context, "scale")
                                                       : 1 / sqrt((double)MAX(dim_of(heads.query, 3), 1));
    if (mask && mask->dtype == GE_DT_BOOL)
        heads.visible = add_padded_mask(context, mask, dim_of(heads.key, 2));
    else if (mask)
        heads.bias =
            add_padded_mask(context, add_cast(context, mask, compute_dtype(heads.query->dtype)), dim_of(heads.key, 2));
    if (GEContextGetInt(context, "is_causal"))
        restrict_by_position(context, &heads, "LessEqual", add_integer(context, past_key ? dim_of(past_key, 2) : 0));
    if (input(context, KEY_LENGTHS)) hide_keys_from(context, &heads, add_lengths(context, KEY_LENGTHS));

    GEValue *scores[SCORE_STAGES] = {0}, *y = add_attention(context, &heads, scores);
    TRY(set_output_in_input_dtype(context, 0,
                                  input(context, QUERY)->shape->rank == 3 ? add_merged_heads(context, y) : y));
    TRY(GEContextSetOutput(context, 1, heads.key));
    TRY(GEContextSetOutput(context, 2, heads.value));
    return set_output_in_input_dtype(context, 3, scores[stage]);
}

/* ---- PromptFlashAttention ---- */

enum { PSE_SHIFT = 3, ATTEN_MASK, QUERY_LENGTHS, KEY_LENGTHS, FIRST_QUANTISATION };
enum { LAYOUT_BSH, LAYOUT_BSND, LAYOUT_BNSD, LAYOUT_BNSD_BSND };
enum { DEFAULT_MASK, ALL_MASK, LEFT_UP_CAUSAL, RIGHT_DOWN_CAUSAL, BAND };

static GEValue *add_prompt_heads(GEContext *context, size_t position, int layout, int64_t count) {
    GEValue *x = input(context, position);
    if (layout == LAYOUT_BSH) return add_heads_first(context, add_split_heads(context, x, count));
    REQUIRE_OR_NULL(context, x->shape->rank == 4 && dim_of(x, layout == LAYOUT_BSND ? 2 : 1) == count,
                    "expected layout %s with %lld heads, got %s", GEContextGetStr(context, "input_layout"),
                    (long long)count, SHAPE_TEXT(x->shape));
    return layout == LAYOUT_BSND ? add_heads_first(context, x) : x;
}

/* A mask or a shift may be larger than the scores, and one of three axes has none for the heads. */
static GEValue *add_cropped(GEContext *context, const Heads *heads, size_t position) {
    GEValue *x = input(context, position);
    REQUIRE_OR_NULL(context, x->shape->rank >= 2 && x->shape->rank <= 4, "expected %s to have 2 to 4 axes, got %s",
                    context->node->op->info.inputs[position].name, SHAPE_TEXT(x->shape));
    int64_t rows = MIN(dim_of(x, -2), dim_of(heads->query, 2)), columns = MIN(dim_of(x, -1), dim_of(heads->key, 2));
    if (x->shape->rank == 3) x = RESHAPE(context, x, dim_of(x, 0), 1, dim_of(x, 1), dim_of(x, 2));
    x = add_leading_axes(context, x, 4);
    return add_axis_slice(context, add_axis_slice(context, x, 2, 0, rows), 3, 0, columns);
}

/* Limited, so that adding a position cannot overflow. */
static GEValue *add_token_count(GEContext *context, const char *name) {
    int64_t count = GEContextGetInt(context, name);
    return add_integer(context, MAX(MIN(count, INT64_MAX / 4), INT64_MIN / 4));
}

/* From sparse mode 2 on, atten_mask is a fixed triangle that says nothing new. */
static GEStatus add_prompt_masks(GEContext *context, Heads *heads) {
    int64_t mode = GEContextGetInt(context, "sparse_mode");
    REQUIRE(context, mode >= DEFAULT_MASK && mode <= BAND, "expected sparse_mode 0 to 4, got %lld", (long long)mode);
    bool has_mask = input(context, ATTEN_MASK) && mode <= ALL_MASK;
    if (has_mask)
        heads->visible =
            GE_APPLY(context, "LogicalNot", add_cast(context, add_cropped(context, heads, ATTEN_MASK), GE_DT_BOOL));

    GEValue *queries = add_integer(context, dim_of(heads->query, 2)),
            *keys = add_integer(context, dim_of(heads->key, 2));
    if (input(context, QUERY_LENGTHS)) {
        queries = add_lengths(context, QUERY_LENGTHS);
        restrict_visible(context, heads, GE_APPLY(context, "Less", add_query_positions(context, heads), queries));
    }
    if (input(context, KEY_LENGTHS)) {
        keys = add_lengths(context, KEY_LENGTHS);
        hide_keys_from(context, heads, keys);
    }

    GEValue *diagonal = mode >= RIGHT_DOWN_CAUSAL ? GE_APPLY(context, "Sub", keys, queries) : add_integer(context, 0);
    if (mode == LEFT_UP_CAUSAL || mode == RIGHT_DOWN_CAUSAL)
        restrict_by_position(context, heads, "LessEqual", diagonal);
    if (mode == BAND || (mode == DEFAULT_MASK && has_mask)) {
        restrict_by_position(context, heads, "LessEqual",
                             GE_APPLY(context, "Add", diagonal, add_token_count(context, "next_tokens")));
        restrict_by_position(context, heads, "GreaterEqual",
                             GE_APPLY(context, "Sub", diagonal, add_token_count(context, "pre_tokens")));
    }
    return GE_SUCCESS;
}

static GEStatus expand_prompt_attention(GEContext *context) {
    for (size_t position = FIRST_QUANTISATION; position < context->node->input_count; position++)
        REQUIRE(context, !input(context, position), "quantised attention is not supported, so %s must be left out",
                context->node->op->info.inputs[position].name);
    TRY(require_same_dtype(context, 1, 0));
    TRY(require_same_dtype(context, 2, 0));
    int layout;
    TRY(attr_choice(context, "input_layout", CHOICES("BSH", "BSND", "BNSD", "BNSD_BSND"), &layout));
    int64_t query_heads = GEContextGetInt(context, "num_heads"),
            key_heads = GEContextGetInt(context, "num_key_value_heads");

    Heads heads = {.scale = GEContextGetFloat(context, "scale_value"), .zeroes_empty_rows = true};
    heads.query = add_prompt_heads(context, 0, layout, query_heads);
    heads.key = add_prompt_heads(context, 1, layout, key_heads ? key_heads : query_heads);
    heads.value = add_prompt_heads(context, 2, layout, key_heads ? key_heads : query_heads);
    TRY(check_heads(context, &heads));
    if (input(context, PSE_SHIFT)) heads.bias = add_cropped(context, &heads, PSE_SHIFT);
    TRY(add_prompt_masks(context, &heads));

    GEValue *scores[SCORE_STAGES], *y = add_attention(context, &heads, scores);
    if (layout != LAYOUT_BNSD) y = layout == LAYOUT_BSH ? add_merged_heads(context, y) : add_heads_first(context, y);
    return set_output_in_input_dtype(context, 0, y);
}

const GEOpDef transformer_ops[] = {
    GE_OP_DEF("PromptFlashAttention", .summary = "Multi-head attention with masks and grouped keys, not quantised.",
              .inputs = "query, key, value, pse_shift?, atten_mask?, actual_seq_lengths?, actual_seq_lengths_kv?, "
                        "deq_scale1?, quant_scale1?, deq_scale2?, quant_scale2?, quant_offset2?",
              .outputs = "attention_out",
              .attrs = "num_heads: Int, scale_value: Float = 1, pre_tokens: Int = 214748647, next_tokens: Int = 0, "
                       "input_layout: String = \"BSH\", num_key_value_heads: Int = 0, sparse_mode: Int = 0, "
                       "inner_precise: Int = 1",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_prompt_attention),
    GE_OP_DEF("OnnxAttention", .summary = "ONNX Attention: multi-head attention with masks and a key-value cache.",
              .inputs = "Q, K, V, attn_mask?, past_key?, past_value?, nonpad_kv_seqlen?",
              .outputs = "Y, present_key, present_value, qk_matmul_output",
              .attrs = "is_causal: Int = 0, kv_num_heads: Int?, q_num_heads: Int?, qk_matmul_output_mode: Int = 0, "
                       "scale: Float?, softcap: Float = 0, softmax_precision: Int?",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_onnx_attention),
    {0},
};
