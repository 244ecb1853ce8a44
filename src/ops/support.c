#include "ops/support.h"

#include "ops/elementwise/element.h"

#include <inttypes.h>

size_t shape_product(const GEShape *shape, int from, int to) {
    size_t product = 1;
    for (int axis = from; axis < to; axis++) product *= (size_t)shape->dims[axis];
    return product;
}

GEStatus resolve_axis(const GEContext *context, int64_t axis, int rank, int *out_axis) {
    REQUIRE(context, axis >= -rank && axis < rank, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    *out_axis = (int)(axis < 0 ? axis + rank : axis);
    return GE_SUCCESS;
}

GEStatus resolve_axes(const GEContext *context, const int64_t *axes, size_t count, int rank, uint32_t *out_mask) {
    *out_mask = 0;
    REQUIRE(context, rank <= GE_MAX_RANK, "rank %d is above the limit of %d", rank, GE_MAX_RANK);
    for (size_t i = 0; i < count; i++) {
        int axis;
        TRY(resolve_axis(context, axes[i], rank, &axis));
        REQUIRE(context, !(*out_mask >> axis & 1), "axis %d is named twice", axis);
        *out_mask |= 1u << axis;
    }
    return GE_SUCCESS;
}

/* Leaves NULL for an omitted input. */
static GEStatus read_tensor(GEContext *context, size_t position, const GETensor **out_tensor) {
    *out_tensor = GEContextGetInputTensor(context, position);
    TRY(context->ir->status);
    REQUIRE(context, *out_tensor || !input(context, position), "the value of input %s is not known before the run",
            node_input_name(context->node, position));
    return GE_SUCCESS;
}

GEStatus read_integers(GEContext *context, size_t position, Integers *out_integers) {
    const GETensor *tensor;
    *out_integers = (Integers){0};
    TRY(require_dtype(context, position, GE_DTYPES_INTEGER));
    TRY(read_tensor(context, position, &tensor));
    if (!tensor) return GE_SUCCESS;
    size_t count = input(context, position)->elements;
    int64_t *items = tensor->desc.dtype == GE_DT_INT64 ? tensor->data : ARENA_NEW(&context->ir->arena, int64_t, count);
    if (!items && count) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; items != tensor->data && i < count; i++)
        items[i] = element_get_integer(tensor->desc.dtype, tensor->data, i);
    *out_integers = (Integers){items, count};
    return GE_SUCCESS;
}

static GEStatus read_single(GEContext *context, size_t position, const GETensor **out_tensor) {
    const GEValue *value = input(context, position);
    REQUIRE(context, !value || value->elements == 1, "input %s must have one element, got shape %s",
            node_input_name(context->node, position), SHAPE_TEXT(value->shape));
    return read_tensor(context, position, out_tensor);
}

GEStatus read_integer(GEContext *context, size_t position, int64_t *out_integer) {
    const GETensor *tensor;
    TRY(read_single(context, position, &tensor));
    if (tensor) *out_integer = element_get_integer(tensor->desc.dtype, tensor->data, 0);
    return GE_SUCCESS;
}

GEStatus read_real(GEContext *context, size_t position, double *out_real) {
    const GETensor *tensor;
    TRY(read_single(context, position, &tensor));
    if (tensor) *out_real = element_get_real(tensor->desc.dtype, tensor->data, 0);
    return GE_SUCCESS;
}

Integers attr_integers(const GEContext *context, const char *name) {
    Integers integers;
    integers.items = GEContextGetListInt(context, name, &integers.count);
    return integers;
}

GEStatus attr_choice(const GEContext *context, const char *name, const char *const *choices, int *out_choice) {
    const char *value = GEContextGetStr(context, name);
    for (*out_choice = 0; choices[*out_choice]; ++*out_choice)
        if (!strcmp(value, choices[*out_choice])) return GE_SUCCESS;
    *out_choice = 0;
    TRY(context->ir->status);
    error_set("%s", choices[0]);
    for (size_t i = 1; choices[i]; i++) error_set("%s, %s", GEGetErrorMsg(), choices[i]);
    return GEContextFail(context, "attribute %s: expected one of %s, got \"%s\"", name, GEGetErrorMsg(), value);
}

GEStatus require_same_dtype(const GEContext *context, size_t position, size_t other) {
    const GEValue *a = input(context, position), *b = input(context, other);
    REQUIRE(context, !a || !b || a->dtype == b->dtype, "inputs %s and %s must have one dtype, got %s and %s",
            node_input_name(context->node, position), node_input_name(context->node, other), GEDataTypeName(a->dtype),
            GEDataTypeName(b->dtype));
    return GE_SUCCESS;
}

GEValue *add_integers(GEContext *context, const int64_t *values, size_t count) {
    return GEContextAddConst(context, &GE_DESC(GE_DT_INT64, (int64_t)count), values);
}

GEValue *add_integer(GEContext *context, int64_t value) {
    return GEContextAddConst(context, &GE_DESC(GE_DT_INT64), &value);
}

GEValue *add_scalar_like(GEContext *context, const GEValue *like, double value) {
    return like ? GEContextAddScalar(context, like->dtype, value) : NULL;
}

GEStatus check_operand(const GEContext *context, const GEValue *value) {
    TRY(context->ir->status);
    REQUIRE(context, value, "its expansion uses an input that is missing");
    REQUIRE(context, !value->is_bounded, "its expansion uses a result whose shape is computed");
    REQUIRE(context, value->dtype != GE_DT_UNDEFINED, "its expansion reads a variable that was never written");
    return GE_SUCCESS;
}

static GEStatus check_view(const GEContext *context, const GEValue *x, const GEShape *shape, size_t offset,
                           bool is_whole) {
    size_t elements;
    TRY(check_operand(context, x));
    TRY(node_blame(context->node, shape_get_elements(shape, &elements)));
    REQUIRE(context,
            is_whole ? elements == x->elements
                     : !elements || (offset < x->elements && elements <= x->elements - offset),
            "cannot give the %zu elements of %s the shape %s", x->elements, SHAPE_TEXT(x->shape), SHAPE_TEXT(shape));
    return GE_SUCCESS;
}

GEValue *add_view(GEContext *context, GEValue *x, const GEShape *shape, size_t offset) {
    if (ir_record(context->ir, check_view(context, x, shape, offset, false))) return NULL;
    return ir_add_view(context->ir, context->node->origin, x, shape, GEShapeGetShapeSize(shape) ? offset : 0);
}

GEValue *add_reshape(GEContext *context, GEValue *x, const GEShape *shape) {
    if (ir_record(context->ir, check_view(context, x, shape, 0, true))) return NULL;
    return ir_add_view(context->ir, context->node->origin, x, shape, 0);
}

GEValue *add_along_axis(GEContext *context, GEValue *x, int axis, int rank) {
    GEShape shape = {rank - axis};
    for (int i = 0; x && i < shape.rank; i++) shape.dims[i] = i < x->shape->rank ? x->shape->dims[i] : 1;
    return add_reshape(context, x, &shape);
}

static GEStatus check_broadcast(const GEContext *context, const GEValue *x, const GEShape *shape) {
    GEShape joint = *shape;
    TRY(check_operand(context, x));
    TRY(node_blame(context->node, shape_get_elements(shape, &(size_t){0})));
    TRY(broadcast_with(context, &joint, x->shape));
    REQUIRE(context, GEShapeEqual(&joint, shape), "cannot broadcast %s to %s", SHAPE_TEXT(x->shape), SHAPE_TEXT(shape));
    return GE_SUCCESS;
}

GEValue *add_broadcast(GEContext *context, GEValue *x, const GEShape *shape) {
    if (ir_record(context->ir, check_broadcast(context, x, shape))) return NULL;
    if ((size_t)GEShapeGetShapeSize(shape) == x->elements) return add_reshape(context, x, shape);
    GEValue *y = ir_add_element(context->ir, context->node->origin, ELEMENT_COPY, &x, 1, x->dtype, shape, false);
    if (y) y->is_mask = x->is_mask;
    return y;
}

GEStatus set_output_like_input(GEContext *context, size_t output, GEValue *value) {
    return GEContextSetOutput(context, output, add_cast(context, value, input(context, 0)->dtype));
}

/* Handing blocks to a spinning worker costs under a microsecond, and its cache is cold. */
enum { SMALLEST_BLOCK_NANOSECONDS = 2500, BLOCKS_PER_THREAD = 16 };

Split split_work(const GEContext *context, size_t count, double nanoseconds, size_t multiple) {
    size_t threads = MAX(context->ir->platform.core_count, 1);
    double worthwhile = (double)count * nanoseconds / SMALLEST_BLOCK_NANOSECONDS;
    size_t blocks = threads > 1 && worthwhile >= 2 ? (size_t)MIN(worthwhile, (double)(threads * BLOCKS_PER_THREAD)) : 1;
    if (blocks > threads) blocks -= blocks % threads;
    return (Split){count, round_up(MAX(divide_up(count, blocks), 1), MAX(multiple, 1))};
}

GEStatus launch_split(GEContext *context, Split split, const void *data, size_t bytes) {
    GEContextSetBlockDim(context, split_blocks(split));
    return GEContextSetTilingData(context, data, bytes);
}
