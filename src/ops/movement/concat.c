/* Joining tensors along an axis. */
#include "ops/movement/copy.h"
#include "ops/movement/layout.h"

#include <string.h>

/* ---- The kernel ---- */

/* Each row of the result is a row of every input, side by side. */
typedef struct {
    PlaneCopy copy;
    Interleave interleave; /* if a few inputs have one short cell a row */
    Split bytes;
    size_t element_size, row_bytes, rows_per_pass, input_count;
    size_t starts[]; /* of each input within a row, then row_bytes */
} ConcatTiling;

static GEStatus infer_concat(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, 0);
    int64_t axis = GEContextGetInt(context, "axis");
    *shape = *FIRST_INPUT_SHAPE(context);
    for (size_t i = 1; i < context->node->input_count; i++) shape->dims[axis] += input(context, i)->shape->dims[axis];
    return GE_SUCCESS;
}

static Interleave choose_interleave(const PlaneKernels *kernels, const size_t *starts, size_t count) {
    bool fits = count <= MAX_WOVEN && is_element_size(starts[1]);
    for (size_t i = 2; i <= count && fits; i++) fits = starts[i] == i * starts[1];
    return fits ? kernels->sized[size_class(starts[1])].interleave[count] : NULL;
}

static GEStatus tile_concat(GEContext *context) {
    size_t count = context->node->input_count, bytes = sizeof(ConcatTiling) + (count + 1) * sizeof(size_t);
    ConcatTiling *tiling = arena_allocate(&context->ir->arena, 1, bytes);
    if (!tiling) return GE_MEMALLOC_FAILED;
    const GEValue *y = &context->node->outputs[0];
    size_t rows = shape_product(y->shape, 0, (int)GEContextGetInt(context, "axis"));
    for (size_t i = 0; i < count; i++)
        tiling->starts[i + 1] = tiling->starts[i] + value_bytes(input(context, i)) / rows;
    tiling->copy = plane_kernels(isa_of(context))->any;
    tiling->interleave = choose_interleave(plane_kernels(isa_of(context)), tiling->starts, count);
    tiling->element_size = dtype_size(y->dtype);
    tiling->row_bytes = tiling->starts[count];
    size_t whole_rows = tiling->interleave ? CACHE_LINE : 1;
    tiling->rows_per_pass =
        round_up(divide_up(tile_budget(GEContextGetPlatformInfo(context)), tiling->row_bytes), whole_rows);
    tiling->input_count = count;
    tiling->bytes = split_work(context, value_bytes(y), copy_nanoseconds(CACHE_LINE) / CACHE_LINE,
                               tiling->interleave ? whole_rows * tiling->row_bytes : CACHE_LINE);
    return launch_split(context, tiling->bytes, tiling, bytes);
}

static void copy_parts(GEContext *context, const ConcatTiling *tiling, size_t row, size_t rows, Range columns) {
    char *to = (char *)GEContextGetOutputData(context, 0) + row * tiling->row_bytes;
    if (tiling->interleave && rows * tiling->starts[1] >= CACHE_LINE) {
        const char *sources[MAX_WOVEN];
        for (size_t i = 0; i < tiling->input_count; i++)
            sources[i] = (const char *)GEContextGetInputData(context, i) + row * tiling->starts[1];
        tiling->interleave(to, sources, rows);
        return;
    }
    for (size_t i = 0; i < tiling->input_count && tiling->starts[i] < columns.end; i++) {
        size_t first = tiling->starts[i], width = tiling->starts[i + 1] - first;
        size_t start = MAX(first, columns.start), end = MIN(first + width, columns.end);
        if (start >= end) continue;
        Plane plane = {{1, 0, 0}, {rows, (ptrdiff_t)width, (ptrdiff_t)tiling->row_bytes}, end - start};
        tiling->copy(&plane, to + start,
                     (const char *)GEContextGetInputData(context, i) + row * width + (start - first));
    }
}

static GEStatus run_concat(GEContext *context, size_t block) {
    const ConcatTiling *tiling = GEContextGetTilingData(context);
    Range range = split_range(tiling->bytes, block);
    size_t row = range.start / tiling->row_bytes, column = range.start % tiling->row_bytes;
    for (size_t done = range.start; done < range.end; column = 0) {
        size_t width = MIN(tiling->row_bytes - column, range.end - done);
        size_t rows = width < tiling->row_bytes ? 1 : MIN((range.end - done) / width, tiling->rows_per_pass);
        copy_parts(context, tiling, row, rows, (Range){column, column + width});
        GEContextRunTail(context, done / tiling->element_size, rows * width / tiling->element_size);
        done += rows * width;
        row += rows;
    }
    return GE_SUCCESS;
}

/* ---- Joining ---- */

enum { SMALL_CONSTANT_BYTES = 256 };

/* Shapes are put together from small constants for every new plan. That needs no node. */
static GEValue *join_small_constants(GEContext *context, GEValue *const *parts, size_t count) {
    char data[SMALL_CONSTANT_BYTES];
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += value_bytes(parts[i]);
        if (!parts[i]->is_constant || parts[i]->shape->rank != 1 || bytes > sizeof data) return NULL;
    }
    GETensorDesc desc = GE_DESC(parts[0]->dtype, (int64_t)(bytes / dtype_size(parts[0]->dtype)));
    bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const GETensor *part = ir_evaluate(context->ir, parts[i]);
        if (!part) return NULL;
        memcpy(data + bytes, GETensorGetData(part), value_bytes(parts[i]));
        bytes += value_bytes(parts[i]);
    }
    return GEContextAddConst(context, &desc, data);
}

/* Finds the permutation of the largest permuted part, if undoing it on all parts moves less than leaving it. */
static bool find_shared_permutation(GEValue *const *parts, size_t count, int64_t *out_perm) {
    size_t permuted = 0, plain = 0, largest = 0;
    for (size_t i = 0; i < count; i++) {
        if (parts[i]->is_constant) continue;
        bool is_permuted = produced_by(parts[i], "_Permute");
        *(is_permuted ? &permuted : &plain) += parts[i]->elements;
        if (parts[i]->elements > largest && permutation_source(parts[i], out_perm)) largest = parts[i]->elements;
    }
    return permuted && permuted >= plain;
}

GEValue *add_concat(GEContext *context, GEValue *const *parts, size_t count, int axis) {
    if (context->ir->status) return NULL;
    GEValue **kept = ARENA_NEW(&context->ir->arena, GEValue *, count);
    if (!kept) return ir_record(context->ir, GE_MEMALLOC_FAILED), NULL;
    size_t kept_count = 0;
    GEShape shape = *parts[0]->shape;
    shape.dims[axis] = 0;
    for (size_t i = 0; i < count; i++) {
        shape.dims[axis] += parts[i]->shape->dims[axis];
        if (parts[i]->elements) kept[kept_count++] = parts[i];
    }
    if (kept_count < 2) return kept_count ? kept[0] : add_reshape(context, parts[0], &shape);
    GEValue *y = join_small_constants(context, kept, kept_count);
    if (y) return y;

    int64_t perm[GE_MAX_RANK], inverse[GE_MAX_RANK];
    bool carries = find_shared_permutation(kept, kept_count, perm);
    if (carries) invert_permutation(perm, shape.rank, inverse);
    for (size_t i = 0; i < kept_count && carries; i++) kept[i] = add_permute(context, kept[i], inverse);
    y = GEContextAddOp(context, "_Concat", kept, kept_count, GE_ATTRS(GE_INT("axis", carries ? perm[axis] : axis)));
    return carries ? add_permute(context, y, perm) : y;
}

/* The first `count` inputs must agree in all but `axis`, which may be -1 for none. */
static GEStatus check_parts(const GEContext *context, size_t count, int axis) {
    const GEShape *first = FIRST_INPUT_SHAPE(context);
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        GEShape shape = *input(context, i)->shape;
        TRY(require_same_dtype(context, i, 0));
        if (axis >= 0 && axis < shape.rank) {
            REQUIRE(context, !__builtin_add_overflow(total, shape.dims[axis], &total), "the result is too large");
            shape.dims[axis] = first->dims[axis];
        }
        REQUIRE(context, GEShapeEqual(&shape, first), "input %zu of shape %s does not fit input 0 of shape %s", i,
                SHAPE_TEXT(input(context, i)->shape), SHAPE_TEXT(first));
    }
    return GE_SUCCESS;
}

static GEStatus count_parts(const GEContext *context, size_t *out_count) {
    *out_count = GEContextGetIrInputInstanceInfo(context, 0).count;
    REQUIRE(context, *out_count, "expected at least one tensor to join");
    for (size_t i = 0; i < *out_count; i++) REQUIRE(context, input(context, i), "input %zu is missing", i);
    return GE_SUCCESS;
}

static GEStatus expand_concat(GEContext *context) {
    size_t count;
    TRY(count_parts(context, &count));
    int rank = FIRST_INPUT_SHAPE(context)->rank, axis;
    if (input(context, count))
        TRY(read_axis(context, count, rank, &axis));
    else
        TRY(attr_axis(context, GEContextGetAttr(context, "axis") ? "axis" : "concat_dim", rank, &axis));
    TRY(check_parts(context, count, axis));
    return set_output_like(context, 0, add_concat(context, context->node->inputs, count, axis), 0);
}

static GEStatus expand_pack(GEContext *context) {
    size_t count;
    TRY(count_parts(context, &count));
    TRY(check_parts(context, count, -1));
    GEShape shape = *FIRST_INPUT_SHAPE(context);
    int axis;
    TRY(attr_axis(context, "axis", shape.rank + 1, &axis));
    TRY(insert_dim(context, &shape, axis, 1));
    GEValue **parts = ARENA_NEW(&context->ir->arena, GEValue *, count);
    if (!parts) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) parts[i] = add_reshape(context, input(context, i), &shape);
    return set_reshaped_output(context, add_concat(context, parts, count, axis));
}

const GEOpDef concat_ops[] = {
    GE_OP_DEF("_Concat", .inputs = "x*", .outputs = "y", .attrs = "axis: Int", .flags = GE_OP_TAKES_TAIL,
              .infer_shape = infer_concat, .tiling = tile_concat, .kernel = run_concat),
    GE_OP_DEF("ConcatV2", .summary = "Joins tensors along an axis.", .inputs = "x*, concat_dim", .outputs = "y",
              .attrs = "N: Int = 1", .value_inputs = "concat_dim", .expand = expand_concat),
    GE_OP_DEF("ConcatD", .summary = "ConcatV2 with the axis as an attribute.", .inputs = "x*", .outputs = "y",
              .attrs = "concat_dim: Int, N: Int = 1", .expand = expand_concat),
    GE_OP_DEF("Pack", .summary = "Stacks tensors of one shape along a new axis.", .inputs = "x*", .outputs = "y",
              .attrs = "axis: Int = 0, N: Int = 1", .expand = expand_pack),

    GE_OP_DEF("OnnxConcat", .summary = "ONNX Concat: joins tensors along an axis.", .inputs = "inputs*",
              .outputs = "concat_result", .attrs = "axis: Int", .expand = expand_concat),
    {0},
};
