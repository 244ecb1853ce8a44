#include "plain.h"

#include <math.h>
#include <string.h>

/* All are [batch, heads, length, size]. */
typedef struct Heads Heads;
struct Heads {
    const Case *test;
    const Array *inputs;
    Array query, key, value;
    Real scale, softcap;
    Real (*bias)(const Heads *heads, const int64_t *index); /* at [batch, head, query, key] */
    bool zeroes_empty_rows;
};

static Array heads_first(const Array *x) { return plain_permute(x, (int64_t[]){0, 2, 1, 3}); }

static Array split_heads(const Array *x, int64_t heads) {
    Array split = *x;
    split.shape = GE_SHAPE(x->shape.dims[0], x->shape.dims[1], heads, x->shape.dims[2] / heads);
    return heads_first(&split);
}

static void replace(Array *x, Array y) {
    array_free(x);
    *x = y;
}

static void merge_heads(Array *x) {
    replace(x, heads_first(x));
    x->shape = GE_SHAPE(x->shape.dims[0], x->shape.dims[1], x->shape.dims[2] * x->shape.dims[3]);
}

static Real capped(const Heads *heads, Real x) {
    return heads->softcap > 0 ? tanhl(x / heads->softcap) * heads->softcap : x;
}

static void attend_row(const Heads *heads, int64_t *index, Real *row, Real *out_shown, Real *out_result) {
    int64_t keys = heads->key.shape.dims[2], stage = int_attr(heads->test, "qk_matmul_output_mode", 0);
    int64_t key_head = index[1] / (heads->query.shape.dims[1] / heads->key.shape.dims[1]);
    bool sees_any = false;
    for (index[3] = 0; index[3] < keys; index[3]++) {
        Real score = 0, bias = heads->bias(heads, index);
        for (int64_t d = 0; d < heads->key.shape.dims[3]; d++)
            score +=
                AT(&heads->query, index[0], index[1], index[2], d) * AT(&heads->key, index[0], key_head, index[3], d);
        Real masked = score * heads->scale + bias;
        row[index[3]] = stage == 1 || stage == 2 ? capped(heads, masked) : capped(heads, score * heads->scale) + bias;
        out_shown[index[3]] = stage == 0 ? score * heads->scale : stage == 1 ? masked : row[index[3]];
        sees_any |= bias != -INFINITY;
    }
    plain_softmax(row, (size_t)keys);
    if (stage == 3) memcpy(out_shown, row, (size_t)keys * sizeof *row);
    for (int64_t key = 0; key < keys && (sees_any || !heads->zeroes_empty_rows); key++)
        for (int64_t d = 0; d < heads->value.shape.dims[3]; d++)
            out_result[d] += row[key] * AT(&heads->value, index[0], key_head, key, d);
}

static Array attend(const Heads *heads, Array *out_scores) {
    const int64_t *dims = heads->query.shape.dims, keys = heads->key.shape.dims[2], size = heads->value.shape.dims[3];
    Array y = array_new(heads->query.dtype, GE_SHAPE(dims[0], dims[1], dims[2], size)),
          row = array_new(F32, GE_SHAPE(keys));
    *out_scores = array_new(y.dtype, GE_SHAPE(dims[0], dims[1], dims[2], keys));
    for (int64_t i = 0, index[4]; i < dims[0] * dims[1] * dims[2]; i++) {
        unravel(&GE_SHAPE(dims[0], dims[1], dims[2]), (size_t)i, index);
        attend_row(heads, index, row.values, out_scores->values + i * keys, y.values + i * size);
    }
    array_free(&row);
    return y;
}

/* ---- ONNX Attention ---- */

static Real onnx_bias(const Heads *heads, const int64_t *index) {
    const Array *mask = &heads->inputs[3], *past = &heads->inputs[4], *lengths = &heads->inputs[6];
    if (int_attr(heads->test, "is_causal", 0) && index[3] > index[2] + (past->values ? past->shape.dims[2] : 0))
        return -INFINITY;
    if (lengths->values && index[3] >= lengths->values[index[0]]) return -INFINITY;
    if (!mask->values) return 0;
    GEShape shape = heads->query.shape;
    shape.dims[3] = mask->shape.dims[mask->shape.rank - 1];
    if (index[3] >= shape.dims[3]) return -INFINITY;
    Real value = broadcast_at(mask, &shape, ravel(&shape, index));
    return mask->dtype != GE_DT_BOOL ? value : value != 0 ? 0 : -INFINITY;
}

static Array onnx_heads(const Array *x, int64_t heads, const Array *past) {
    Array now = x->shape.rank == 3 ? split_heads(x, heads) : plain_reshape(x, x->shape);
    if (!past || !past->values) return now;
    GEShape shape = now.shape;
    int64_t before = past->shape.dims[2], i[4];
    shape.dims[2] += before;
    Array all = array_new(x->dtype, shape);
    for (size_t flat = 0; flat < all.count; flat++) {
        unravel(&shape, flat, i);
        all.values[flat] = i[2] < before ? AT(past, i[0], i[1], i[2], i[3]) : AT(&now, i[0], i[1], i[2] - before, i[3]);
    }
    array_free(&now);
    return all;
}

static void onnx_attention(const Case *test, const Array *inputs, Array *outputs) {
    int64_t key_heads = int_attr(test, "kv_num_heads", 0);
    Heads heads = {test,
                   inputs,
                   onnx_heads(&inputs[0], int_attr(test, "q_num_heads", 0), NULL),
                   onnx_heads(&inputs[1], key_heads, &inputs[4]),
                   onnx_heads(&inputs[2], key_heads, &inputs[5]),
                   .softcap = real_attr(test, "softcap", 0),
                   .bias = onnx_bias};
    heads.scale = real_attr(test, "scale", 1 / sqrtl(heads.query.shape.dims[3]));
    outputs[0] = attend(&heads, &outputs[3]);
    if (inputs->shape.rank == 3) merge_heads(outputs);
    outputs[1] = heads.key;
    outputs[2] = heads.value;
    array_free(&heads.query);
}

static void onnx_attention_forms(void **state) {
    CaseInput q = FED(F32, 2, 4, 5, 8), k = FED(F32, 2, 2, 6, 8), v = FED(F32, 2, 2, 6, 3),
              past_k = FED(F32, 2, 2, 3, 8), past_v = FED(F32, 2, 2, 3, 3);
    for (int64_t stage = 0; stage < 4; stage++)
        CHECK_CASES(
            {"OnnxAttention",
             {q, k, v, FED(F32, 4, 5, 9), past_k, past_v},
             GE_ATTRS(GE_INT("qk_matmul_output_mode", stage), GE_INT("is_causal", stage % 2), GE_FLOAT("softcap", 2)),
             .reference = onnx_attention});
    CHECK_CASES(
        {"OnnxAttention",
         {q, k, v},
         GE_ATTRS(GE_INT("is_causal", 1), GE_FLOAT("softcap", 1)),
         .reference = onnx_attention},
        {"OnnxAttention",
         {q, k, v, FED(GE_DT_BOOL, 2, 1, 5, 6)},
         GE_ATTRS(GE_FLOAT("scale", 0.1f)),
         .reference = onnx_attention},
        {"OnnxAttention",
         {q, k, v, FED(F32, 5, 4), OMITTED, OMITTED, CONST_LIST(GE_DT_INT64, 2, 4)},
         .reference = onnx_attention},
        {"OnnxAttention",
         {FED(GE_DT_FLOAT16, 2, 5, 24), FED(GE_DT_FLOAT16, 2, 7, 8), FED(GE_DT_FLOAT16, 2, 7, 6)},
         GE_ATTRS(GE_INT("q_num_heads", 6), GE_INT("kv_num_heads", 2), GE_INT("is_causal", 1)),
         .reference = onnx_attention},
        {"OnnxAttention", {q, FED(F32, 2, 3, 6, 8), FED(F32, 2, 3, 6, 8)}, .error = "expected query [B,G*N,S,D]"},
        {"OnnxAttention", {FED(F32, 2, 5, 8), FED(F32, 2, 5, 8), FED(F32, 2, 5, 8)}, .error = "0 heads"},
        {"OnnxAttention", {q, k, v, FED(F32, 3, 6)}, .error = "masks that broadcast to [2,4,5,6]"},
        {"OnnxAttention", {q, k, v, OMITTED, past_k}, .error = "or neither"});
}

/* ---- PromptFlashAttention ---- */

static Real prompt_bias(const Heads *heads, const int64_t *index) {
    const Array *shift = &heads->inputs[3], *mask = &heads->inputs[4], *lengths = &heads->inputs[5];
    int64_t queries = lengths[0].values ? (int64_t)lengths[0].values[index[0]] : heads->query.shape.dims[2];
    int64_t keys = lengths[1].values ? (int64_t)lengths[1].values[index[0]] : heads->key.shape.dims[2];
    int64_t mode = int_attr(heads->test, "sparse_mode", 0), diagonal = index[2] + (mode >= 3 ? keys - queries : 0);
    bool is_outside_band = index[3] < diagonal - int_attr(heads->test, "pre_tokens", INT32_MAX) ||
                           index[3] > diagonal + int_attr(heads->test, "next_tokens", 0);
    bool is_masked = mode < 2 && mask->values && AT(mask, index[0], index[2], index[3]) != 0;
    if (index[2] >= queries || index[3] >= keys || is_masked) return -INFINITY;
    if (mode == 2 || mode == 3 ? index[3] > diagonal : (mode == 4 || (mode == 0 && mask->values)) && is_outside_band)
        return -INFINITY;
    return shift->values ? AT(shift, 0, index[1], index[2], index[3]) : 0;
}

static void prompt_attention(const Case *test, const Array *inputs, Array *outputs) {
    const char *layout = case_attr(test, "input_layout")->string;
    Array split[3], scores;
    for (size_t i = 0; i < 3; i++)
        split[i] = !strcmp(layout, "BSND")
                       ? heads_first(&inputs[i])
                       : onnx_heads(&inputs[i], int_attr(test, i ? "num_key_value_heads" : "num_heads", 0), NULL);
    Heads heads = {test, inputs, split[0], split[1], split[2], real_attr(test, "scale_value", 1), 0, prompt_bias, true};
    outputs[0] = attend(&heads, &scores);
    if (!strcmp(layout, "BSH")) merge_heads(outputs);
    if (strstr(layout, "BSND")) replace(outputs, heads_first(outputs));
    for (size_t i = 0; i < 3; i++) array_free(&split[i]);
    array_free(&scores);
}

static CaseInput prompt_input(int64_t layout, int64_t heads, int64_t length) {
    return layout == 0   ? FED(F32, 2, length, heads * 8)
           : layout == 1 ? FED(F32, 2, length, heads, 8)
                         : FED(F32, 2, heads, length, 8);
}

static void random_prompt_attention(void **state) {
    const char *layouts[] = {"BSH", "BSND", "BNSD", "BNSD_BSND"};
    random_seed(5);
    for (int round = 0; round < 80; round++) {
        int64_t layout = round % 4, key_heads = random_integer(1, 2), heads = key_heads * random_integer(1, 3);
        int64_t queries = random_integer(1, 15), keys = random_integer(1, 20);
        CaseInput optional[] = {FED(F32, 1, heads, queries, keys + 1),
                                FED(GE_DT_BOOL, 2, queries + 2, keys),
                                {GE_DESC(GE_DT_INT64, 2), .low = 0, .high = (double)queries},
                                {GE_DESC(GE_DT_INT64, 2), .low = 0, .high = (double)keys}};
        Case test = {"PromptFlashAttention",
                     {prompt_input(layout, heads, queries), prompt_input(layout, key_heads, keys),
                      prompt_input(layout, key_heads, keys)},
                     GE_ATTRS(GE_STRING("input_layout", layouts[layout]), GE_INT("num_heads", heads),
                              GE_INT("num_key_value_heads", key_heads), GE_FLOAT("scale_value", 0.35f),
                              GE_INT("sparse_mode", round % 5), GE_INT("pre_tokens", random_integer(0, 9)),
                              GE_INT("next_tokens", random_integer(-1, 9))),
                     .reference = prompt_attention};
        for (size_t i = 0; i < COUNT_OF(optional); i++)
            test.inputs[3 + i] = random_integer(0, 1) ? optional[i] : OMITTED;
        check_case(&test);
    }
}

static void prompt_attention_limits(void **state) {
    CaseInput x = FED(F32, 2, 9, 16), half = FED(GE_DT_FLOAT16, 2, 9, 16), bytes = FED(GE_DT_INT8, 2, 9, 16);
    const GEAttr *attrs =
        GE_ATTRS(GE_STRING("input_layout", "BSH"), GE_INT("num_heads", 4), GE_INT("num_key_value_heads", 2));
    CHECK_CASES({"PromptFlashAttention",
                 {x, FED(F32, 2, 7, 8), FED(F32, 2, 7, 8)},
                 attrs,
                 .reference = prompt_attention,
                 .max_steps = 1},
                {"PromptFlashAttention",
                 {half, FED(GE_DT_FLOAT16, 2, 7, 8), FED(GE_DT_FLOAT16, 2, 7, 8)},
                 attrs,
                 .reference = prompt_attention},
                {"PromptFlashAttention",
                 {x, x, x, OMITTED, OMITTED, OMITTED, OMITTED, FED(F32, 1)},
                 attrs,
                 .error = "deq_scale1 must be left out"},
                {"PromptFlashAttention", {bytes, bytes, bytes}, attrs, .error = "int8"},
                {"PromptFlashAttention", {x, x, x}, GE_ATTRS(GE_INT("num_heads", 3)), .error = "3 heads divide"},
                {"PromptFlashAttention",
                 {x, x, x},
                 GE_ATTRS(GE_INT("num_heads", 4), GE_INT("sparse_mode", 9)),
                 .error = "sparse_mode 0 to 4"});
}

/* ---- ONNX RotaryEmbedding ---- */

static void rotary_embedding(const Case *test, const Array *inputs, Array *outputs) {
    Array x = onnx_heads(inputs, int_attr(test, "num_heads", 0), NULL);
    int64_t pairs = inputs[1].shape.dims[inputs[1].shape.rank - 1], i[4];
    bool is_interleaved = int_attr(test, "interleaved", 0);
    GEShape shape = GE_SHAPE(x.shape.dims[0], x.shape.dims[1], x.shape.dims[2], pairs);
    for (size_t flat = 0; flat < (size_t)GEShapeGetShapeSize(&shape); flat++) {
        unravel(&shape, flat, i);
        int64_t token = i[0] * shape.dims[2] + i[2],
                angle = (inputs[3].values ? (int64_t)inputs[3].values[token] : token) * pairs + i[3];
        Real *first = &AT(&x, i[0], i[1], i[2], is_interleaved ? 2 * i[3] : i[3]),
             *second = first + (is_interleaved ? 1 : pairs);
        Real cosine = inputs[1].values[angle], sine = inputs[2].values[angle], real = cosine * *first - sine * *second;
        *second = sine * *first + cosine * *second;
        *first = real;
    }
    if (inputs->shape.rank == 3) merge_heads(&x);
    outputs[0] = x;
}

static void rotary_embeddings(void **state) {
    CaseInput ids = {GE_DESC(GE_DT_INT64, 2, 3), .low = 0, .high = 9};
    for (int64_t interleaved = 0; interleaved < 2; interleaved++)
        CHECK_CASES(
            {"OnnxRotaryEmbedding",
             {FED(F32, 2, 4, 3, 8), WEIGHT(F32, 10, 4), WEIGHT(F32, 10, 4), ids},
             GE_ATTRS(GE_INT("interleaved", interleaved)),
             .reference = rotary_embedding},
            {"OnnxRotaryEmbedding",
             {FED(F32, 2, 3, 40), FED(F32, 2, 3, 3), FED(F32, 2, 3, 3)},
             GE_ATTRS(GE_INT("interleaved", interleaved), GE_INT("num_heads", 4), GE_INT("rotary_embedding_dim", 6)),
             .reference = rotary_embedding});
    CHECK_CASES({"OnnxRotaryEmbedding",
                 {FED(F32, 2, 4, 3, 8), FED(F32, 10, 3), FED(F32, 10, 3), ids},
                 .error = "angles of shape [2,3,4]"},
                {"OnnxRotaryEmbedding",
                 {FED(F32, 2, 4, 3, 7), FED(F32, 10, 3), FED(F32, 10, 3), ids},
                 .error = "an even number"});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(onnx_attention_forms),
                                       cmocka_unit_test(random_prompt_attention),
                                       cmocka_unit_test(prompt_attention_limits), cmocka_unit_test(rotary_embeddings)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
