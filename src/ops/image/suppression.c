/* Non-maximum suppression. The first stage selects for each batch and class, and the second packs the selections. */
#include "kernels/image/search.h"
#include "kernels/reduce/rank.h"
#include "ops/movement/layout.h"

#include <math.h>

enum { BOXES, SCORES, MAX_OUTPUT_SIZE, IOU_THRESHOLD, SCORE_THRESHOLD };

/* V3 has one list of boxes and gives their indices; the others give rows of batch, class and index. */
enum { SINGLE, BATCHED, BATCHED_INT64 };

enum { BOXES_PER_BAND = 256, MOST_BANDS = 64, BAND_ALIGNMENT = CACHE_LINE / sizeof(float) };

typedef struct {
    const RankKernels *rankers;
    const SearchKernels *searches;
    size_t boxes, classes, lists; /* a list for each batch and class */
    size_t most;                  /* that one list can give */
    float offset;
    bool has_centers;
    size_t bands, pitch; /* of the kept boxes */
    size_t rank_bytes;   /* of the scratch; the kept boxes follow */
    Split split;
} SuppressionTiling;

static GEStatus infer_suppression_dtype(GEContext *context) {
    return GEContextSetOutputDataType(context, 0, variant_of(context) == BATCHED_INT64 ? GE_DT_INT64 : GE_DT_INT32);
}

static size_t limit_count(GEDataType dtype, const void *limit, size_t count) {
    return limit ? MIN((size_t)MAX(element_get_integer(dtype, limit, 0), 0), count) : 0;
}

static GEStatus measure(GEContext *context, SuppressionTiling *out) {
    const GEShape *boxes = input(context, BOXES)->shape, *scores = input(context, SCORES)->shape;
    bool is_single = variant_of(context) == SINGLE;
    REQUIRE(context, boxes->rank == (is_single ? 2 : 3) && boxes->dims[boxes->rank - 1] == 4,
            "boxes must have shape %s, not %s", is_single ? "[boxes,4]" : "[batch,boxes,4]", SHAPE_TEXT(boxes));
    int64_t count = boxes->dims[boxes->rank - 2], classes = scores->rank == 3 ? scores->dims[1] : 1;
    GEShape wanted = is_single ? GE_SHAPE(count) : GE_SHAPE(boxes->dims[0], classes, count);
    REQUIRE(context, GEShapeEqual(scores, &wanted), "scores must have shape %s, not %s", SHAPE_TEXT(&wanted),
            SHAPE_TEXT(scores));
    REQUIRE(context, count <= INT32_MAX, "there may be %d boxes, not %lld", INT32_MAX, (long long)count);
    TRY(require_dtype(context, SCORES, GE_DTYPES_HALF | GE_DTYPE(GE_DT_FLOAT)));
    for (size_t position = MAX_OUTPUT_SIZE; position <= SCORE_THRESHOLD; position++)
        if (input(context, position))
            TRY(require_one_element(context, input(context, position), node_input_name(context->node, position)));
    const GEValue *limit = input(context, MAX_OUTPUT_SIZE);
    const GETensor *known = limit ? GEContextGetInputTensor(context, MAX_OUTPUT_SIZE) : NULL;
    *out = (SuppressionTiling){
        .boxes = (size_t)count, .classes = (size_t)classes, .lists = shape_product(scores, 0, scores->rank - 1)};
    out->most = known ? limit_count(limit->dtype, GETensorGetData(known), out->boxes) : limit ? out->boxes : 0;
    return GE_SUCCESS;
}

static GEShape selection_shape(const GEContext *context, size_t count) {
    return variant_of(context) == SINGLE ? GE_SHAPE((int64_t)count) : GE_SHAPE((int64_t)count, 3);
}

static GEStatus infer_suppression(GEContext *context) {
    SuppressionTiling t;
    TRY(measure(context, &t));
    *GEContextGetOutputShape(context, 0) = selection_shape(context, t.lists * t.most);
    return GE_SUCCESS;
}

static GEStatus tile_suppression(GEContext *context) {
    SuppressionTiling t;
    TRY(measure(context, &t));
    t.rankers = rank_kernels(isa_of(context));
    t.searches = search_kernels(isa_of(context));
    t.offset = (float)GEContextGetInt(context, "offset");
    t.has_centers = GEContextGetInt(context, "center_point_box");
    t.rank_bytes = round_up(rank_scratch_bytes(&(Ranking){GE_DT_FLOAT, t.boxes, t.boxes}), CACHE_LINE);
    t.bands = MIN(divide_up(MAX(t.most, 1), BOXES_PER_BAND), MOST_BANDS);
    t.pitch = round_up(t.bands > 1 ? t.boxes : t.most, BAND_ALIGNMENT) + t.bands * BAND_ALIGNMENT;
    t.split = split_work(context, t.lists, 50 + 10 * (double)t.boxes, 1);
    GEContextSetWorkspaceSize(context, t.lists * (1 + t.most) * sizeof(int32_t));
    GEContextSetScratchSize(context, t.rank_bytes + BOX_VALUES * t.pitch * sizeof(float));
    TRY(GEContextAddStage(context, 1));
    return launch_split(context, t.split, &t, sizeof t);
}

static void read_box(const SuppressionTiling *t, const float *given, float *out_box) {
    for (int axis = 0; axis < 2; axis++) {
        float a = given[axis], b = given[2 + axis];
        out_box[BOX_TOP + axis] = t->has_centers ? a - b / 2 : MIN(a, b);
        out_box[BOX_BOTTOM + axis] = (t->has_centers ? a + b / 2 : MAX(a, b)) + t->offset;
    }
    out_box[BOX_AREA] = (out_box[BOX_BOTTOM] - out_box[BOX_TOP]) * (out_box[BOX_RIGHT] - out_box[BOX_LEFT]);
}

/* The kept boxes are filed in horizontal bands by their tops, so that a candidate skips the bands that it misses. */
typedef struct {
    float *boxes;
    float origin, bands_per_unit;
    struct Band {
        size_t start, count;
        float top, bottom; /* of all its boxes */
    } bands[MOST_BANDS];
} Kept;

static size_t band_of(const SuppressionTiling *t, const Kept *kept, const float *box) {
    float band = (box[BOX_TOP] - kept->origin) * kept->bands_per_unit;
    return band > 0 ? (size_t)MIN(band, (float)(t->bands - 1)) : 0;
}

/* Gives each band room for all the boxes that could come to it. */
static void lay_out_bands(const SuppressionTiling *t, const float *boxes, Kept *kept) {
    size_t surveyed = t->bands > 1 ? t->boxes : 0, sizes[MOST_BANDS] = {0};
    float box[BOX_VALUES], lowest = INFINITY, highest = -INFINITY;
    for (size_t i = 0; i < surveyed; i++) {
        read_box(t, boxes + 4 * i, box);
        lowest = MIN(box[BOX_TOP], lowest);
        highest = MAX(box[BOX_TOP], highest);
    }
    kept->origin = lowest;
    kept->bands_per_unit = (float)t->bands / (highest - lowest);
    for (size_t i = 0; i < surveyed; i++) {
        read_box(t, boxes + 4 * i, box);
        sizes[band_of(t, kept, box)]++;
    }
    for (size_t i = 0, start = 0; i < t->bands; start += round_up(sizes[i++], BAND_ALIGNMENT))
        kept->bands[i] = (struct Band){start, 0, INFINITY, -INFINITY};
}

static bool keep_unless_overlapped(const SuppressionTiling *t, Kept *kept, const float *box, float overlap) {
    for (const struct Band *band = kept->bands; band < kept->bands + t->bands; band++)
        if (box[BOX_BOTTOM] > band->top && box[BOX_TOP] < band->bottom &&
            t->searches->overlaps(box, kept->boxes + band->start, band->count, t->pitch, overlap))
            return false;
    struct Band *own = &kept->bands[band_of(t, kept, box)];
    for (size_t value = 0; value < BOX_VALUES; value++)
        kept->boxes[value * t->pitch + own->start + own->count] = box[value];
    own->count++;
    own->top = MIN(box[BOX_TOP], own->top);
    own->bottom = MAX(box[BOX_BOTTOM], own->bottom);
    return true;
}

static float read_threshold(const GEContext *context, size_t position) {
    const void *data = GEContextGetInputData(context, position);
    return data ? (float)element_get_real(GEContextGetInputDataType(context, position), data, 0) : 0;
}

/* A list's part of the workspace holds the number that it selected, and then their indices. */
static int32_t *selection_of(const GEContext *context, const SuppressionTiling *t, size_t list) {
    return (int32_t *)GEContextGetWorkspace(context) + list * (1 + t->most);
}

static void select_boxes(const GEContext *context, const SuppressionTiling *t, size_t list, float overlap) {
    const float *boxes = (const float *)GEContextGetInputData(context, BOXES) + list / t->classes * t->boxes * 4;
    const float *scores = (const float *)GEContextGetInputData(context, SCORES) + list * t->boxes;
    size_t most = limit_count(GEContextGetInputDataType(context, MAX_OUTPUT_SIZE),
                              GEContextGetInputData(context, MAX_OUTPUT_SIZE), t->most);
    float lowest_score = read_threshold(context, SCORE_THRESHOLD);
    Ranked *order = GEContextGetScratch(context);
    Kept kept = {(float *)((char *)order + t->rank_bytes)};
    lay_out_bands(t, boxes, &kept);
    Ranking ranking = {GE_DT_FLOAT, t->boxes, 0, true, input(context, SCORE_THRESHOLD) ? &lowest_score : NULL};
    int32_t *selection = selection_of(context, t, list);
    size_t ranked = 0, count = 0;
    for (size_t i = 0; count < most; i++) {
        /* Usually the best few are enough, so the rest are sorted only when those run out. */
        if (i == ranking.wanted && i < t->boxes) {
            ranking.wanted = MIN(i ? 8 * i : 4 * most, t->boxes);
            ranked = t->rankers->rank(&ranking, scores, order);
        }
        if (i == ranked) break;
        float box[BOX_VALUES];
        read_box(t, boxes + order[i].index * 4, box);
        if (keep_unless_overlapped(t, &kept, box, overlap)) selection[++count] = (int32_t)order[i].index;
    }
    selection[0] = (int32_t)count;
}

static GEStatus pack_selections(GEContext *context, const SuppressionTiling *t) {
    GEDataType dtype = GEContextGetOutputDataType(context, 0);
    void *y = GEContextGetOutputData(context, 0);
    size_t count = 0, at = 0;
    for (size_t list = 0; list < t->lists; list++) {
        const int32_t *selection = selection_of(context, t, list);
        for (int32_t i = 1; i <= selection[0]; i++, count++) {
            int64_t row[] = {(int64_t)(list / t->classes), (int64_t)(list % t->classes), selection[i]};
            for (size_t column = variant_of(context) == SINGLE ? 2 : 0; column < 3; column++)
                element_set_integer(dtype, y, at++, row[column]);
        }
    }
    GEShape shape = selection_shape(context, count);
    return GEContextSetOutputShape(context, 0, &shape);
}

static GEStatus run_suppression(GEContext *context, size_t block) {
    const SuppressionTiling *t = GEContextGetTilingData(context);
    if (GEContextGetStage(context)) return pack_selections(context, t);
    float overlap = read_threshold(context, IOU_THRESHOLD);
    REQUIRE(context, overlap >= 0 && overlap <= 1, "iou_threshold must be between 0 and 1, not %g", overlap);
    Range lists = split_range(t->split, block);
    for (size_t list = lists.start; list < lists.end; list++) select_boxes(context, t, list, overlap);
    return GE_SUCCESS;
}

#define SUPPRESSION(type, ...)                                                                                         \
    GE_OP_DEF(type, .outputs = "selected_indices", .computed_outputs = "selected_indices",                             \
              .dtypes = GE_DTYPES_HALF | GE_DTYPE(GE_DT_FLOAT), .flags = GE_OP_HALF_AS_FLOAT,                          \
              .infer_data_type = infer_suppression_dtype, .infer_shape = infer_suppression,                            \
              .tiling = tile_suppression, .kernel = run_suppression, __VA_ARGS__)

const GEOpDef suppression_ops[] = {
    SUPPRESSION("NonMaxSuppressionV3", .summary = "The indices of the best boxes that do not overlap a better one.",
                .inputs = "boxes, scores, max_output_size, iou_threshold, score_threshold", .attrs = "offset: Int = 0",
                .variant = SINGLE),
    SUPPRESSION("NonMaxSuppressionV6",
                .summary = "Suppression for each batch and class, as rows of batch, class and box.",
                .inputs = "boxes, scores, max_output_size?, iou_threshold?, score_threshold?",
                .attrs = "center_point_box: Int = 0, max_boxes_size: Int = 0", .variant = BATCHED),
    SUPPRESSION("OnnxNonMaxSuppression", .summary = "ONNX NonMaxSuppression: rows of batch, class and box.",
                .inputs = "boxes, scores, max_output_boxes_per_class?, iou_threshold?, score_threshold?",
                .attrs = "center_point_box: Int = 0", .variant = BATCHED_INT64),
    {0}};
