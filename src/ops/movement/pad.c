/* Borders around a tensor. */
#include "ops/movement/copy.h"
#include "ops/movement/layout.h"

#include <inttypes.h>
#include <string.h>

/* ---- The kernel ---- */

typedef struct {
    int64_t before, size, total;
    ptrdiff_t stride; /* of the input, in bytes */
} PadAxis;

enum { COLUMN_AXIS, ROW_AXIS, PLANE_AXIS };

/* The result is rows of cells. A cell holds the axes after the last padded one. */
typedef struct {
    PlaneCopy copy, fill;
    PadMode mode;
    size_t element_size, cell, row_bytes, item_bytes, items_per_pass;
    Split items; /* rows, or whole planes */
    int rank, item_axis;
    PadAxis axes[GE_MAX_RANK + 1]; /* innermost first: the columns, the rows of a plane, the others */
} PadTiling;

/* A run of indices of the result whose sources are `step` apart. */
typedef struct {
    int64_t count, source, step;
    bool is_constant;
} Segment;

static Segment segment_at(const PadAxis *axis, PadMode mode, int64_t position) {
    int64_t index = position - axis->before, size = axis->size;
    if (index >= 0 && index < size) return (Segment){size - index, index, 1, false};
    int64_t border = index < 0 ? -index : axis->total - position;
    if (mode == PAD_CONSTANT || mode == PAD_EDGE || size == 1)
        return (Segment){border, index < 0 ? 0 : size - 1, 0, mode == PAD_CONSTANT};
    int64_t period = mode == PAD_WRAP ? size : mode == PAD_SYMMETRIC ? 2 * size : 2 * size - 2;
    int64_t phase = (index % period + period) % period;
    if (phase < size) return (Segment){MIN(size - phase, border), phase, 1, false};
    return (Segment){MIN(period - phase, border), period - phase - (mode == PAD_SYMMETRIC), -1, false};
}

static void fill_cells(const PadTiling *tiling, char *to, const char *value, CopyAxis rows, size_t cells) {
    size_t size = tiling->element_size;
    Plane plane = {{rows.count, 0, rows.to}, {cells * (tiling->cell / size), 0, (ptrdiff_t)size}, size};
    (plane.columns.count < SHORT_AXIS ? tiling->copy : tiling->fill)(&plane, to, value);
}

/* Rows whose source is NULL are all constant. */
static void pad_rows(const PadTiling *tiling, char *to, const char *from, const char *value, CopyAxis rows) {
    ptrdiff_t cell = (ptrdiff_t)tiling->cell;
    for (int64_t column = 0, total = tiling->axes[COLUMN_AXIS].total; column < total;) {
        Segment part =
            from ? segment_at(&tiling->axes[COLUMN_AXIS], tiling->mode, column) : (Segment){total, .is_constant = true};
        Plane plane = part.step == 1 ? (Plane){{1, 0, 0}, rows, (size_t)(part.count * cell)}
                                     : (Plane){rows, {(size_t)part.count, part.step * cell, cell}, tiling->cell};
        if (part.is_constant)
            fill_cells(tiling, to + column * cell, value, rows, (size_t)part.count);
        else
            tiling->copy(&plane, to + column * cell, from + part.source * cell);
        column += part.count;
    }
}

/* Small planes go faster side by side: the first row of each, then the second. */
static void pad_planes(const PadTiling *tiling, char *to, const char *from, const char *value, CopyAxis planes) {
    for (int64_t row = 0; row < tiling->axes[ROW_AXIS].total; row++, to += tiling->row_bytes) {
        Segment part = segment_at(&tiling->axes[ROW_AXIS], tiling->mode, row);
        pad_rows(tiling, to, from && !part.is_constant ? from + part.source * tiling->axes[ROW_AXIS].stride : NULL,
                 value, planes);
    }
}

static GEStatus run_pad(GEContext *context, size_t block) {
    const PadTiling *tiling = GEContextGetTilingData(context);
    const PadAxis *axes = tiling->axes;
    const char *x = GEContextGetInputData(context, 0), *value = GEContextGetInputData(context, 1);
    char *y = GEContextGetOutputData(context, 0);
    Range range = split_range(tiling->items, block);
    int first = tiling->item_axis;
    int64_t index[GE_MAX_RANK + 1] = {0}, rest = (int64_t)range.start;
    for (int axis = first; rest; rest /= axes[axis++].total) index[axis] = rest % axes[axis].total;

    for (size_t item = range.start; item < range.end;) {
        Segment part = segment_at(&axes[first], tiling->mode, index[first]);
        ptrdiff_t offset = part.source * axes[first].stride;
        for (int axis = first + 1; axis < tiling->rank; axis++) {
            Segment outer = segment_at(&axes[axis], tiling->mode, index[axis]);
            part.is_constant |= outer.is_constant;
            offset += outer.source * axes[axis].stride;
        }
        CopyAxis run = {MIN(MIN((size_t)part.count, range.end - item), tiling->items_per_pass),
                        part.step * axes[first].stride, (ptrdiff_t)tiling->item_bytes};
        (first == ROW_AXIS ? pad_rows : pad_planes)(tiling, y + item * tiling->item_bytes,
                                                    part.is_constant ? NULL : x + offset, value, run);
        item += run.count;
        index[first] += (int64_t)run.count;
        for (int axis = first; axis + 1 < tiling->rank && index[axis] == axes[axis].total; axis++)
            index[axis] = 0, index[axis + 1]++;
    }
    return GE_SUCCESS;
}

static GEStatus infer_pad(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, 0);
    const int64_t *before = attr_integers(context, "before").items, *after = attr_integers(context, "after").items;
    *shape = *FIRST_INPUT_SHAPE(context);
    for (int axis = 0; axis < shape->rank; axis++) shape->dims[axis] += before[axis] + after[axis];
    return GE_SUCCESS;
}

static GEStatus tile_pad(GEContext *context) {
    const GEValue *x = input(context, 0), *y = &context->node->outputs[0];
    const PlaneKernels *kernels = plane_kernels(isa_of(context));
    const int64_t *before = attr_integers(context, "before").items;
    size_t size = dtype_size(x->dtype);
    PadTiling tiling = {kernels->any, kernels->sized[size_class(size)].repeat,
                        (PadMode)GEContextGetInt(context, "mode"), size, size};
    ptrdiff_t stride = (ptrdiff_t)size;
    for (int i = x->shape->rank - 1; i >= 0; i--) {
        PadAxis axis = {before[i], x->shape->dims[i], y->shape->dims[i], stride};
        PadAxis *inner = &tiling.axes[MAX(tiling.rank - 1, 0)];
        stride *= axis.size;
        if (axis.size == axis.total && !tiling.rank)
            tiling.cell = (size_t)stride;
        else if (axis.size == axis.total && inner->size == inner->total)
            inner->total = inner->size *= axis.size;
        else
            tiling.axes[tiling.rank++] = axis;
    }
    while (tiling.rank < 2) tiling.axes[tiling.rank++] = (PadAxis){0, 1, 1, 0};
    tiling.row_bytes = (size_t)tiling.axes[COLUMN_AXIS].total * tiling.cell;
    size_t budget = tile_budget(GEContextGetPlatformInfo(context)), rows = (size_t)tiling.axes[ROW_AXIS].total;
    bool by_planes = MIN(budget / (rows * tiling.row_bytes), (size_t)tiling.axes[PLANE_AXIS].size) > rows / 2;
    tiling.item_axis = by_planes ? PLANE_AXIS : ROW_AXIS;
    tiling.item_bytes = by_planes ? rows * tiling.row_bytes : tiling.row_bytes;
    tiling.items_per_pass = divide_up(budget, tiling.item_bytes);
    tiling.items = split_work(context, value_bytes(y) / tiling.item_bytes, copy_nanoseconds(tiling.item_bytes), 1);
    return launch_split(context, tiling.items, &tiling, sizeof tiling);
}

/* ---- Expansions ---- */

/* No amount is negative, and `shape` is that of the result. */
static GEValue *add_borders(GEContext *context, GEValue *x, const Padding *padding, const GEShape *shape) {
    if (!x || GEShapeEqual(x->shape, shape)) return x;
    GEValue *value = padding->value ? add_cast(context, add_reshape(context, padding->value, &(GEShape){0}), x->dtype)
                                    : add_scalar_like(context, x, 0);
    if (!x->elements) return add_broadcast(context, value, shape);
    int64_t perm[GE_MAX_RANK], before[GE_MAX_RANK], after[GE_MAX_RANK];
    GEValue *source = permutation_source(x, perm);
    for (int i = 0; i < shape->rank; i++) {
        before[source ? perm[i] : i] = padding->before[i];
        after[source ? perm[i] : i] = padding->after[i];
    }
    GEValue *y = GEContextAddOp(context, "_Pad", GE_VALUES(source ? source : x, value),
                                GE_ATTRS(GE_INT_LIST("before", before, shape->rank),
                                         GE_INT_LIST("after", after, shape->rank), GE_INT("mode", padding->mode)));
    return source ? add_permute(context, y, perm) : y;
}

/* Turns the negative amounts into a selection, and finds the shape of the result. */
static GEStatus separate_crop(const GEContext *context, Padding *padding, Selection *crop, GEShape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis], before = padding->before[axis], after = padding->after[axis];
        __int128 total = (__int128)dim + before + after;
        REQUIRE(context, total >= 0 && total <= INT64_MAX && MIN(before, after) >= -dim,
                "cannot pad a dim of %" PRId64 " by %" PRId64 " and %" PRId64, dim, before, after);
        shape->dims[axis] = (int64_t)total;
        crop->starts[axis] = MAX(-before, 0);
        crop->shape.dims[axis] = MAX(dim + MIN(before, 0) + MIN(after, 0), 0);
        padding->before[axis] = MAX(before, 0);
        padding->after[axis] = MAX(after, 0);
    }
    TRY(require_valid_shape(context, shape));
    REQUIRE(context, padding->mode == PAD_CONSTANT || GEShapeGetShapeSize(&crop->shape) || !GEShapeGetShapeSize(shape),
            "only a constant can pad the empty shape %s", SHAPE_TEXT(&crop->shape));
    return padding->value ? require_one_element(context, padding->value, "the constant") : GE_SUCCESS;
}

GEValue *add_pad(GEContext *context, GEValue *x, const Padding *padding) {
    if (!x) return NULL;
    Padding borders = *padding;
    Selection crop = select_all(x->shape);
    GEShape shape = *x->shape;
    GEStatus status = separate_crop(context, &borders, &crop, &shape);
    if (status) return ir_record(context->ir, status), NULL;
    return add_borders(context, add_slice(context, x, &crop), &borders, &shape);
}

/* `amounts` holds a pair for each of `axes`, or all the first halves and then all the second. */
static GEStatus set_padded(GEContext *context, Padding *padding, Integers amounts, Integers axes, bool in_pairs) {
    GEValue *x = input(context, 0);
    size_t count = axes.count ? axes.count : (size_t)x->shape->rank;
    int resolved[GE_MAX_RANK];
    TRY(resolve_axis_list(context, axes, count, x->shape->rank, resolved));
    REQUIRE(context, amounts.count == 2 * count, "expected %zu paddings, got %zu", 2 * count, amounts.count);
    for (size_t i = 0; i < count; i++) {
        padding->before[resolved[i]] = amounts.items[in_pairs ? 2 * i : i];
        padding->after[resolved[i]] = amounts.items[in_pairs ? 2 * i + 1 : count + i];
    }
    return set_output_like(context, 0, add_pad(context, x, padding), 0);
}

static GEStatus expand_pad(GEContext *context) {
    Integers amounts;
    int mode = PAD_CONSTANT;
    bool is_v3 = GEContextGetAttr(context, "mode");
    TRY(read_integers(context, 1, &amounts));
    if (is_v3)
        TRY(attr_choice(context, "mode", CHOICES("constant", "reflect", "symmetric", "edge", "circular"), &mode));
    Padding padding = {.mode = (PadMode)mode, .value = input(context, 2)};
    return set_padded(context, &padding, amounts, (Integers){0},
                      !is_v3 || GEContextGetBool(context, "paddings_contiguous"));
}

static GEStatus expand_onnx_pad(GEContext *context) {
    static const PadMode modes[] = {PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP};
    Integers amounts, axes;
    int mode;
    TRY(read_list(context, 1, "pads", &amounts));
    TRY(read_integers(context, 3, &axes));
    TRY(attr_choice(context, "mode", CHOICES("constant", "reflect", "edge", "wrap"), &mode));
    Padding padding = {.mode = modes[mode], .value = input(context, 2)};
    if (!padding.value || !padding.value->elements)
        padding.value = add_scalar_like(context, input(context, 0), GEContextGetFloat(context, "value"));
    return set_padded(context, &padding, amounts, axes, false);
}

static GEStatus expand_center_crop_pad(GEContext *context) {
    GEValue *x = input(context, 0);
    Integers listed = attr_integers(context, "axes");
    GEShape sizes;
    int axes[GE_MAX_RANK];
    TRY(read_shape(context, 1, &sizes));
    TRY(require_valid_shape(context, &sizes));
    REQUIRE(context, listed.count || sizes.rank == x->shape->rank, "expected %d dims in shape, got %d", x->shape->rank,
            sizes.rank);
    TRY(resolve_axis_list(context, listed, (size_t)sizes.rank, x->shape->rank, axes));
    Padding padding = {0};
    for (int i = 0; i < sizes.rank; i++) {
        int64_t growth = sizes.dims[i] - x->shape->dims[axes[i]];
        padding.before[axes[i]] = growth / 2;
        padding.after[axes[i]] = growth - growth / 2;
    }
    return set_output_like(context, 0, add_pad(context, x, &padding), 0);
}

const GEOpDef pad_ops[] = {
    GE_OP_DEF("_Pad", .inputs = "x, value", .outputs = "y", .attrs = "before: ListInt, after: ListInt, mode: Int",
              .infer_shape = infer_pad, .tiling = tile_pad, .kernel = run_pad),
    GE_OP_DEF("Pad", .summary = "Puts zeros before and after each axis.", .inputs = "x, paddings", .outputs = "y",
              .value_inputs = "paddings", .expand = expand_pad),
    GE_OP_DEF("PadV3",
              .summary = "Pads in mode constant, reflect, symmetric, edge or circular; a negative amount crops.",
              .inputs = "x, paddings, constant_values?", .outputs = "y",
              .attrs = "mode: String = \"constant\", paddings_contiguous: Bool = true", .value_inputs = "paddings",
              .expand = expand_pad),

    GE_OP_DEF("OnnxPad", .summary = "ONNX Pad: in mode constant, reflect, edge or wrap; a negative amount crops.",
              .inputs = "data, pads?, constant_value?, axes?", .outputs = "output",
              .attrs = "mode: String = \"constant\", pads: ListInt?, value: Float = 0", .value_inputs = "pads, axes",
              .expand = expand_onnx_pad),
    GE_OP_DEF("OnnxCenterCropPad", .summary = "ONNX CenterCropPad: crops or pads with zeros around the centre.",
              .inputs = "input_data, shape", .outputs = "output_data", .attrs = "axes: ListInt?",
              .value_inputs = "shape", .expand = expand_center_crop_pad),
    {0},
};
