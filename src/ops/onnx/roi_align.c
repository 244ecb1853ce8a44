/* ONNX's RoiAlign. The number of samples depends on each box, so it needs a kernel of its own. */
#include "kernels/image/corners.h"
#include "ops/onnx/formula.h"

#include <math.h>

enum { IMAGES, BOXES, BATCH_INDICES };
enum { MAX_SAMPLES = 4096 }; /* along one side of a cell */

static GEStatus expand_roi_align(GEContext *context) {
    const GEShape *x = input(context, IMAGES)->shape, *boxes = input(context, BOXES)->shape;
    const GEShape *indices = input(context, BATCH_INDICES)->shape;
    REQUIRE(context, x->rank == 4 && x->dims[2] && x->dims[3], "expected images [N,C,H,W] with pixels, got %s",
            SHAPE_TEXT(x));
    REQUIRE(context, indices->rank == 1 && GEShapeEqual(boxes, &GE_SHAPE(indices->dims[0], 4)),
            "expected boxes [n,4] and batch indices [n], got %s and %s", SHAPE_TEXT(boxes), SHAPE_TEXT(indices));
    TRY(require_dtype(context, BATCH_INDICES, GE_DTYPES_INDEX));
    int is_max, is_half_pixel = GEContextGetInt(context, "_opset") >= 16;
    TRY(attr_choice(context, "mode", CHOICES("avg", "max"), &is_max));
    if (GEContextIsAttrSet(context, "coordinate_transformation_mode"))
        TRY(attr_choice(context, "coordinate_transformation_mode", CHOICES("output_half_pixel", "half_pixel"),
                        &is_half_pixel));
    int64_t height = GEContextGetInt(context, "output_height"), width = GEContextGetInt(context, "output_width");
    int64_t samples = GEContextGetInt(context, "sampling_ratio");
    REQUIRE(context, height > 0 && width > 0, "the output's height and width must be positive");
    REQUIRE(context, samples >= 0 && samples <= MAX_SAMPLES, "sampling_ratio must be from 0 to %d", MAX_SAMPLES);

    GEValue *pixels = PERMUTE(context, add_widened(context, input(context, IMAGES)), 0, 2, 3, 1);
    GEValue *corners = add_affine(context, add_cast(context, input(context, BOXES), GE_DT_FLOAT),
                                  GEContextGetFloat(context, "spatial_scale"), is_half_pixel ? -0.5 : 0);
    GEValue *y = GEContextAddOp(
        context, "_RoiAlign", GE_VALUES(pixels, corners, add_cast(context, input(context, BATCH_INDICES), GE_DT_INT64)),
        GE_ATTRS(GE_INT("height", height), GE_INT("width", width), GE_INT("samples", samples),
                 GE_BOOL("is_max", is_max), GE_BOOL("has_min_size", !is_half_pixel)));
    return set_output_in_input_dtype(context, 0, PERMUTE(context, y, 0, 3, 1, 2));
}

/* Pairs are height, then width. */
typedef struct {
    Split cells;
    size_t batch, channels, pixels[2], grid[2];
    float samples; /* along a side of a cell; 0: one for each pixel that it spans */
    bool is_max, has_min_size;
} RoiPlan;

static GEStatus infer_roi_align(GEContext *context) {
    *GEContextGetOutputShape(context, 0) =
        GE_SHAPE(input(context, BOXES)->shape->dims[0], GEContextGetInt(context, "height"),
                 GEContextGetInt(context, "width"), input(context, IMAGES)->shape->dims[3]);
    return GE_SUCCESS;
}

static GEStatus tile_roi_align(GEContext *context) {
    const int64_t *x = input(context, IMAGES)->shape->dims;
    const GEShape *y = GEContextGetOutputShape(context, 0);
    RoiPlan plan = {
        .cells = split_work(context, shape_product(y, 0, 3), 50 + (double)x[3], 1),
        .batch = (size_t)x[0],
        .channels = (size_t)x[3],
        .pixels = {(size_t)x[1], (size_t)x[2]},
        .grid = {(size_t)y->dims[1], (size_t)y->dims[2]},
        .samples = (float)GEContextGetInt(context, "samples"),
        .is_max = GEContextGetBool(context, "is_max"),
        .has_min_size = GEContextGetBool(context, "has_min_size"),
    };
    return launch_split(context, plan.cells, &plan, sizeof plan);
}

/* One side of a cell. */
typedef struct {
    float start, length;
    size_t samples, pixels;
} Side;

static GEStatus find_side(GEContext *context, const RoiPlan *plan, const float *box, int axis, size_t cell,
                          Side *out_side) {
    float start = box[1 - axis], extent = box[3 - axis] - start;
    float length = (plan->has_min_size && extent < 1 ? 1 : extent) / (float)plan->grid[axis];
    float samples = plan->samples ? plan->samples : ceilf(length);
    REQUIRE(context, samples <= MAX_SAMPLES, "a box's cells span %g pixels, and the limit is %d", samples, MAX_SAMPLES);
    *out_side = (Side){start + (float)cell * length, length, (size_t)MAX(samples, 0), plan->pixels[axis]};
    return GE_SUCCESS;
}

/* The pixels on either side of a sample, and the weight of the second. False if it is outside the image. */
static bool locate(const Side *side, size_t sample, size_t *out_pixels, float *out_weight) {
    float at = side->start + ((float)sample + 0.5f) * side->length / (float)side->samples;
    if (!(at >= -1 && at <= (float)side->pixels)) return false;
    at = MAX(at, 0);
    out_pixels[0] = MIN((size_t)at, side->pixels - 1);
    out_pixels[1] = MIN(out_pixels[0] + 1, side->pixels - 1);
    *out_weight = out_pixels[0] == out_pixels[1] ? 0 : at - (float)out_pixels[0];
    return true;
}

static void pool_cell(const RoiPlan *plan, const CornerKernels *kernels, const float *image, const Side *sides,
                      float *y) {
    size_t inside = 0, count = sides[0].samples * sides[1].samples, rows[2], columns[2];
    float scale = plan->is_max ? 1 : 1 / (float)MAX(count, 1), down, right;
    for (size_t c = 0; c < plan->channels; c++) y[c] = plan->is_max ? -INFINITY : 0;
    for (size_t i = 0; i < sides[0].samples; i++) {
        if (!locate(&sides[0], i, rows, &down)) continue;
        for (size_t j = 0; j < sides[1].samples; j++) {
            if (!locate(&sides[1], j, columns, &right)) continue;
            Corners corners;
            for (size_t k = 0; k < 4; k++) {
                corners.pixels[k] = image + (rows[k / 2] * plan->pixels[1] + columns[k % 2]) * plan->channels;
                corners.weights[k] = (k / 2 ? down : 1 - down) * (k % 2 ? right : 1 - right) * scale;
            }
            (plan->is_max ? kernels->keep_largest : kernels->add)(y, &corners, plan->channels);
            inside++;
        }
    }
    /* A sample outside the image is 0. */
    if (plan->is_max && (inside < count || !count))
        for (size_t c = 0; c < plan->channels; c++) y[c] = y[c] < 0 ? 0 : y[c];
}

static GEStatus run_roi_align(GEContext *context, size_t block) {
    const RoiPlan *plan = GEContextGetTilingData(context);
    const float *images = GEContextGetInputData(context, IMAGES), *boxes = GEContextGetInputData(context, BOXES);
    const int64_t *indices = GEContextGetInputData(context, BATCH_INDICES);
    float *y = GEContextGetOutputData(context, 0);
    Range cells = split_range(plan->cells, block);
    for (size_t cell = cells.start; cell < cells.end; cell++) {
        size_t row = cell / plan->grid[1], box = row / plan->grid[0];
        REQUIRE(context, (uint64_t)indices[box] < plan->batch, "batch index %lld is out of range for %zu images",
                (long long)indices[box], plan->batch);
        Side sides[2];
        TRY(find_side(context, plan, boxes + 4 * box, 0, row % plan->grid[0], &sides[0]));
        TRY(find_side(context, plan, boxes + 4 * box, 1, cell % plan->grid[1], &sides[1]));
        const float *image = images + (size_t)indices[box] * plan->pixels[0] * plan->pixels[1] * plan->channels;
        pool_cell(plan, corner_kernels(isa_of(context)), image, sides, y + cell * plan->channels);
    }
    return GE_SUCCESS;
}

const GEOpDef onnx_roi_align_ops[] = {
    GE_OP_DEF("OnnxRoiAlign",
              .summary = "ONNX RoiAlign: pools each box of an image to a fixed size, sampling between pixels.",
              .inputs = "x, rois, batch_indices", .outputs = "y",
              .attrs = "coordinate_transformation_mode: String?, mode: String = \"avg\", output_height: Int = 1, "
                       "output_width: Int = 1, sampling_ratio: Int = 0, spatial_scale: Float = 1",
              .dtypes = GE_DTYPE(GE_DT_FLOAT) | GE_DTYPES_HALF, .expand = expand_roi_align),
    GE_OP_DEF("_RoiAlign", .inputs = "pixels, boxes, batch_indices", .outputs = "y",
              .attrs = "height: Int, width: Int, samples: Int, is_max: Bool, has_min_size: Bool",
              .infer_shape = infer_roi_align, .tiling = tile_roi_align, .kernel = run_roi_align),
    {0},
};
