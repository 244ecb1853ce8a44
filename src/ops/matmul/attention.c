#include "ops/matmul/attention.h"

enum { RESULT = ATTENTION_INPUTS };

typedef struct {
    AttentionHead head; /* without data */
    size_t piece_rows, pieces;
    size_t value_scratch, score_scratch; /* offsets, in floats */
    Split split;
    Batches batches;
} AttentionTiling;

/* The place of an axis if all but the last are sorted by falling stride. */
static int64_t place_in_memory(const int64_t *strides, int rank, int axis) {
    if (axis == rank - 1) return axis;
    int64_t place = 0;
    for (int other = 0; other < rank - 1; other++)
        place += strides[other] > strides[axis] || (strides[other] == strides[axis] && other < axis);
    return place;
}

GEValue *add_fused_attention(GEContext *context, const Attention *attention) {
    const Operand *inputs = attention->inputs;
    int rank = attention->shape.rank;
    int64_t places[GE_MAX_RANK] = {0}, dense[GE_MAX_RANK];
    GEShape stored = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        places[axis] = place_in_memory(inputs[ATTENTION_QUERY].strides, rank, axis);
        stored.dims[places[axis]] = attention->shape.dims[axis];
    }
    Operand result = {0};
    dense_strides(&stored, dense);
    for (int axis = 0; axis < rank; axis++) result.strides[axis] = dense[places[axis]];

    GEValue *sources[ATTENTION_INPUTS];
    for (size_t i = 0; i < ATTENTION_INPUTS; i++) sources[i] = inputs[i].source;
    const Scoring *scoring = &attention->scoring;
    GEValue *value = GEContextAddOp(
        context, "_Attention", sources, ATTENTION_INPUTS,
        GE_ATTRS(GE_INT_LIST("shape", stored.dims, rank), GE_INT_LIST("sizes", attention->shape.dims, rank),
                 GE_INT("keys", attention->keys), GE_INT("key_size", attention->key_size),
                 OPERAND_ATTR("query", inputs[ATTENTION_QUERY], rank), OPERAND_ATTR("key", inputs[ATTENTION_KEY], rank),
                 OPERAND_ATTR("value", inputs[ATTENTION_VALUE], rank),
                 OPERAND_ATTR("mask", inputs[ATTENTION_MASK], rank), OPERAND_ATTR("bias", inputs[ATTENTION_BIAS], rank),
                 OPERAND_ATTR("result", result, rank), GE_FLOAT("scale", scoring->scale),
                 GE_FLOAT("fill", scoring->fill), GE_BOOL("fills_where_set", scoring->fills_where_set),
                 GE_BOOL("zeroes_nan_rows", scoring->zeroes_nan_rows)));
    return add_permute(context, value, places);
}

static RightSide choose_right_side(size_t rows, size_t depth, const Matrix *a, Matrix b) {
    return (RightSide){choose_reading(rows, depth, a, &b), rows == 1, b};
}

static AttentionHead describe_head(const GEContext *context, const GEShape *shape, const Operand *operands) {
    int rank = shape->rank;
    AttentionHead head = {(size_t)shape->dims[rank - 2], (size_t)GEContextGetInt(context, "keys"),
                          (size_t)GEContextGetInt(context, "key_size"), (size_t)shape->dims[rank - 1]};
    head.query = operand_matrix(&operands[ATTENTION_QUERY], rank, head.queries, head.key_size);
    head.key = choose_right_side(head.queries, head.key_size, &head.query,
                                 operand_matrix(&operands[ATTENTION_KEY], rank, head.key_size, head.keys));
    head.value = choose_right_side(head.queries, head.keys, &(Matrix){.column_stride = 1},
                                   operand_matrix(&operands[ATTENTION_VALUE], rank, head.keys, head.value_size));
    head.mask = operand_matrix(&operands[ATTENTION_MASK], rank, head.queries, head.keys);
    head.bias = operand_matrix(&operands[ATTENTION_BIAS], rank, head.queries, head.keys);
    head.scoring =
        (Scoring){GEContextGetFloat(context, "scale"), GEContextGetFloat(context, "fill"),
                  GEContextGetBool(context, "fills_where_set"), GEContextGetBool(context, "zeroes_nan_rows")};
    head.result_stride = (size_t)operands[RESULT].strides[rank - 2];
    return head;
}

static GEStatus tile_attention(GEContext *context) {
    const GEPlatformInfo *platform = GEContextGetPlatformInfo(context);
    const GemmKernels *kernels = gemm_kernels(platform->isa);
    GEShape shape = attr_shape(context, "sizes");
    Operand operands[RESULT + 1] = {[RESULT] = node_strides(context->node, "result")};
    for (size_t i = 0; i < ATTENTION_INPUTS; i++) operands[i] = node_operand(context->node, i);
    AttentionTiling tiling = {describe_head(context, &shape, operands),
                              .batches = plan_batches(&shape, operands, RESULT + 1)};
    AttentionHead *head = &tiling.head;

    enum { MIN_PIECE_ROWS = 32, MIN_CHUNK_ROWS = 24 };
    head->score_stride = odd_lines_of_floats(head->keys);
    size_t fitting_rows = platform->l1_bytes / 4 / sizeof(float) / head->score_stride;
    head->chunk_rows = MIN(fitting_rows > MIN_CHUNK_ROWS * 2 ? MAX_CHUNK_ROWS : MIN_CHUNK_ROWS, head->queries);

    /* Each piece of a head packs the keys and values again, so heads are cut only to balance the threads. */
    size_t heads = tiling.batches.count, pieces = 1;
    while (heads * pieces % platform->core_count && heads * pieces < 8 * platform->core_count &&
           head->queries / (pieces + 1) >= MIN_PIECE_ROWS)
        pieces++;
    tiling.piece_rows = divide_up(head->queries, pieces);
    tiling.pieces = divide_up(head->queries, tiling.piece_rows);
    double row_nanoseconds =
        (double)divide_up(head->keys, kernels->lanes) * (double)(head->key_size + head->value_size + 16) / 7;
    tiling.split =
        split_work(context, heads * tiling.pieces, 100 + (double)(tiling.piece_rows + 2) * row_nanoseconds, 1);
    GEContextSetBlockDim(context, split_blocks(tiling.split));

    tiling.value_scratch = right_side_scratch(kernels, head->key.reading, head->key_size, head->keys);
    tiling.score_scratch =
        tiling.value_scratch + right_side_scratch(kernels, head->value.reading, head->keys, head->value_size);
    GEContextSetScratchSize(context, (tiling.score_scratch + head->chunk_rows * head->score_stride) * sizeof(float));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

static GEStatus run_attention(GEContext *context, size_t block) {
    const AttentionTiling *tiling = GEContextGetTilingData(context);
    AttentionHead head = tiling->head;
    head.key.scratch = GEContextGetScratch(context);
    head.value.scratch = head.key.scratch + tiling->value_scratch;
    head.scores = head.key.scratch + tiling->score_scratch;
    Matrix *matrices[ATTENTION_INPUTS] = {&head.query, &head.key.matrix, &head.value.matrix, &head.mask, &head.bias};

    Range range = split_range(tiling->split, block);
    for (size_t index = range.start; index < range.end; index++) {
        size_t row = index % tiling->pieces * tiling->piece_rows;
        size_t offsets[RESULT + 1] = {[ATTENTION_QUERY] = row * head.query.row_stride,
                                      [ATTENTION_MASK] = row * head.mask.row_stride,
                                      [ATTENTION_BIAS] = row * head.bias.row_stride,
                                      [RESULT] = row * head.result_stride};
        add_batch_offsets(&tiling->batches, index / tiling->pieces, offsets, RESULT + 1);
        for (size_t i = 0; i < ATTENTION_INPUTS; i++)
            if (input(context, i)) matrices[i]->data = (const float *)GEContextGetInputData(context, i) + offsets[i];
        head.result = (float *)GEContextGetOutputData(context, 0) + offsets[RESULT];
        head.queries = MIN(tiling->head.queries - row, tiling->piece_rows);
        attention_kernels(isa_of(context))->attend(&head);
    }
    return GE_SUCCESS;
}

const GEOpDef attention_ops[] = {
    GE_OP_DEF("_Attention", .inputs = "query, key, value, mask?, bias?", .outputs = "result",
              .attrs = "shape: ListInt, sizes: ListInt, keys: Int, key_size: Int, query: ListInt, key: ListInt, "
                       "value: ListInt, mask: ListInt, bias: ListInt, result: ListInt, scale: Float, fill: Float, "
                       "fills_where_set: Bool, zeroes_nan_rows: Bool",
              .infer_shape = infer_from_attr, .tiling = tile_attention, .kernel = run_attention),
    {0},
};
