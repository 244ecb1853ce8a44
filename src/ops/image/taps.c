#include "ops/image/taps.h"

#include "kernels/image/resample.h"
#include "ops/image/plane.h"
#include "ops/movement/layout.h"

#include <string.h>

enum { MOST_WEIGHTS = 1 << 25, LONGEST_AXIS = 1 << 27 };

/* The positions of the inputs of _Resample. */
enum { VERTICAL = 1, HORIZONTAL = 3 };

typedef struct {
    const ResampleKernels *kernels;
    Taps vertical, horizontal;
    PlanePlan plan;
} ResampleTiling;

static GEStatus infer_resample(GEContext *context) {
    Images x = images_at(input(context, 0), (int)GEContextGetInt(context, "axis"));
    const GEValue *rows = input(context, VERTICAL), *columns = input(context, HORIZONTAL);
    set_plane_shape(context, (int64_t)(rows ? rows->elements : x.height),
                    (int64_t)(columns ? columns->elements : x.width));
    return GE_SUCCESS;
}

static Taps describe_taps(const GEContext *context, size_t position) {
    const GEValue *first = input(context, position), *weights = input(context, position + 1);
    return (Taps){input(context, 0)->dtype, first ? first->elements : 0, weights ? (size_t)weights->shape->dims[0] : 1};
}

static GEStatus tile_resample(GEContext *context) {
    Images x = images_at(input(context, 0), (int)GEContextGetInt(context, "axis"));
    ResampleTiling t = {resample_kernels(isa_of(context)), describe_taps(context, VERTICAL),
                        describe_taps(context, HORIZONTAL)};
    t.plan = plan_plane(context, x.width * x.channels, t.horizontal.outputs != 0, t.vertical.taps, t.horizontal.taps);
    return GEContextSetTilingData(context, &t, sizeof t);
}

static Taps bind_taps(const GEContext *context, size_t position, Taps taps) {
    taps.first = GEContextGetInputData(context, position);
    taps.weights = GEContextGetInputData(context, position + 1);
    return taps;
}

static GEStatus run_resample(GEContext *context, size_t block) {
    const ResampleTiling *t = GEContextGetTilingData(context);
    const PlanePlan *plan = &t->plan;
    Taps vertical = bind_taps(context, VERTICAL, t->vertical);
    Taps horizontal = bind_taps(context, HORIZONTAL, t->horizontal);
    size_t y_pitch = plan->y.width * plan->y.channels, words = element_words(vertical.dtype);
    Range rows = split_range(plan->rows, block);
    const Word *image =
        (const Word *)GEContextGetInputData(context, 0) + rows.start / plan->y.height * plan->x.height * plan->pitch;
    size_t line = rows.start % plan->y.height;
    for (size_t row = rows.start; row < rows.end; row += plan->batch) {
        size_t count = MIN(plan->batch, rows.end - row);
        Word *y = (Word *)GEContextGetOutputData(context, 0) + row * y_pitch;
        Word *lines = horizontal.first ? GEContextGetScratch(context) : y;
        for (size_t i = 0; i < count; i++) {
            if (vertical.first)
                t->kernels->across_lines(&vertical, line, image, lines + i * plan->pitch, plan->pitch);
            else
                memcpy(lines + i * plan->pitch, image + line * plan->pitch, plan->pitch * sizeof(Word));
            if (++line == plan->y.height) line = 0, image += plan->x.height * plan->pitch;
        }
        if (horizontal.first)
            t->kernels->along_rows(&horizontal, &(PixelRows){count, plan->pitch, plan->x.channels}, lines, y);
        GEContextRunTail(context, row * y_pitch / words, count * y_pitch / words);
    }
    return GE_SUCCESS;
}

const GEOpDef taps_kernel_ops[] = {GE_OP_DEF("_Resample", .inputs = "x, rows?, row_weights?, columns?, column_weights?",
                                             .outputs = "y", .attrs = "axis: Int", .flags = GE_OP_TAKES_TAIL,
                                             .infer_shape = infer_resample, .tiling = tile_resample,
                                             .kernel = run_resample),
                                   {0}};

static int64_t clamp_index(int64_t index, int64_t last) { return MIN(MAX(index, 0), last); }

GEStatus add_taps(GEContext *context, GEDataType dtype, int64_t length, int64_t outputs, int64_t taps,
                  TapFunction *function, const void *state, AxisTaps *out_taps) {
    REQUIRE(context, length <= LONGEST_AXIS && outputs <= MOST_WEIGHTS / MAX(taps, 1),
            "resampling %lld elements to %lld, from %lld each, is past the limits of %d elements and %d weights",
            (long long)length, (long long)outputs, (long long)MAX(taps, 1), LONGEST_AXIS, MOST_WEIGHTS);
    int64_t kept = MIN(taps, length);
    int32_t *first = NEW(int32_t, (size_t)outputs);
    double *table = NEW(double, (size_t)(kept * outputs + taps + 1));
    if (first && table) {
        double *weights = table + kept * outputs;
        for (int64_t output = 0; output < outputs; output++) {
            int64_t start = function(state, output, weights);
            first[output] = (int32_t)clamp_index(start, length - MAX(kept, 1));
            for (int64_t tap = 0; tap < taps; tap++)
                table[(clamp_index(start + tap, length - 1) - first[output]) * outputs + output] += weights[tap];
        }
        *out_taps = (AxisTaps){GEContextAddConst(context, &GE_DESC(GE_DT_INT32, outputs), first)};
        if (taps)
            out_taps->weights =
                add_cast(context, GEContextAddConst(context, &GE_DESC(GE_DT_DOUBLE, kept, outputs), table), dtype);
    }
    GEStatus status = first && table ? context->ir->status : GE_MEMALLOC_FAILED;
    memory_free(first);
    memory_free(table);
    return status;
}

static GEValue *resample_stored(GEContext *context, Stored stored, const AxisTaps *taps) {
    AxisTaps moved[GE_MAX_RANK];
    uint32_t axes = 0;
    for (int axis = 0; axis < stored.source->shape->rank; axis++) {
        moved[stored.perm[axis]] = taps[axis];
        if (taps[axis].first) axes |= axis_bit((int)stored.perm[axis]);
    }
    GEValue *y = stored.source;
    while (y && axes) {
        uint32_t before = axes;
        int axis = take_plane(y->shape, &axes);
        AxisTaps rows = axis ? moved[axis - 1] : (AxisTaps){0};
        AxisTaps columns = before & axis_bit(axis) ? moved[axis] : (AxisTaps){0};
        y = GEContextAddOp(context, "_Resample", GE_VALUES(y, rows.first, rows.weights, columns.first, columns.weights),
                           GE_ATTRS(GE_INT("axis", axis)));
    }
    return add_permute(context, y, stored.perm);
}

GEValue *add_resampled(GEContext *context, GEValue *x, const AxisTaps *taps) {
    return x ? resample_stored(context, as_stored(x), taps) : NULL;
}

GEValue *permute_before_enlarging(GEContext *context) {
    Stored stored = as_stored(context->node->outputs);
    const Node *node = produced_by(stored.source, "_Resample");
    if (!node || stored.source->uses != 1 || stored.source->elements < 2 * node->inputs[0]->elements) return NULL;
    int64_t horizontal = node_attr(node, "axis")->integer;
    AxisTaps taps[GE_MAX_RANK] = {0};
    for (int axis = 0; axis < stored.source->shape->rank; axis++) {
        if (stored.perm[axis] != horizontal && stored.perm[axis] != horizontal - 1) continue;
        GEValue *const *pair = node->inputs + (stored.perm[axis] == horizontal ? HORIZONTAL : VERTICAL);
        taps[axis] = (AxisTaps){pair[0], pair[1]};
    }
    GEValue *x = add_permute(context, node->inputs[0], stored.perm);
    return x ? resample_stored(context, as_is(x), taps) : NULL;
}
