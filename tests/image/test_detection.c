/* Non-maximum suppression against the greedy definition. */
#include "../reduce/support.h"

#include <string.h>

static Real overlap(const Case *test, const Real *a, const Real *b) {
    Real offset = (Real)int_attr(test, "offset", 0), shared = 1, areas[2] = {1, 1};
    for (int axis = 0; axis < 2; axis++) {
        Real low = -INFINITY, high = INFINITY;
        for (int i = 0; i < 2; i++) {
            Real p = (i ? b : a)[axis], q = (i ? b : a)[2 + axis];
            bool is_centered = int_attr(test, "center_point_box", 0);
            Real from = is_centered ? p - q / 2 : fminl(p, q), to = is_centered ? p + q / 2 : fmaxl(p, q);
            areas[i] *= to - from + offset;
            low = fmaxl(low, from), high = fminl(high, to);
        }
        shared *= fmaxl(high - low + offset, 0);
    }
    return shared > 0 ? shared / (areas[0] + areas[1] - shared) : 0;
}

static void suppress(const Case *test, const Array *inputs, Array *outputs) {
    bool is_single = inputs[1].shape.rank == 1;
    size_t boxes = (size_t)inputs[1].shape.dims[is_single ? 0 : 2],
           classes = is_single ? 1 : (size_t)inputs[1].shape.dims[1];
    Array left = array_new(GE_DT_FLOAT, inputs[1].shape);
    Array y = array_new(strstr(test->type, "Onnx") ? GE_DT_INT64 : GE_DT_INT32, GE_SHAPE((int64_t)left.count, 3));
    memcpy(left.values, inputs[1].values, left.count * sizeof(Real));
    y.count = 0;
    for (size_t list = 0; list * boxes < left.count; list++) {
        size_t batch = list / classes;
        const Real *corners = inputs[0].values + batch * boxes * 4;
        Real *scores = left.values + list * boxes, lowest = inputs[4].values ? inputs[4].values[0] : -1;
        for (int64_t kept = 0; inputs[2].values && (Real)kept < inputs[2].values[0]; kept++) {
            size_t best = 0;
            for (size_t i = 1; i < boxes; i++)
                if (scores[i] > scores[best]) best = i;
            if (scores[best] <= lowest) break;
            if (!is_single) y.values[y.count++] = (Real)batch, y.values[y.count++] = (Real)(list % classes);
            y.values[y.count++] = (Real)best;
            for (size_t i = 0; i < boxes; i++)
                if (i == best || overlap(test, corners + 4 * best, corners + 4 * i) > inputs[3].values[0])
                    scores[i] = -INFINITY;
        }
    }
    y.shape = is_single ? GE_SHAPE((int64_t)y.count) : GE_SHAPE((int64_t)y.count / 3, 3);
    outputs[0] = y;
    array_free(&left);
}

#define BOXES(dtype, ...) ((CaseInput){GE_DESC(dtype, __VA_ARGS__, 4), .low = 0.1, .high = 20})
#define SCORES(dtype, ...) ((CaseInput){GE_DESC(dtype, __VA_ARGS__), .high = 1})

static void suppression_matches(void **state) {
    static const int64_t counts[] = {0, 1, 5, 16, 17, 100, 700};
    random_seed(1);
    for (int trial = 0; trial < 28; trial++) {
        int64_t boxes = counts[trial % COUNT_OF(counts)];
        GEDataType dtype = chance(3) ? GE_DT_FLOAT16 : GE_DT_FLOAT;
        CaseInput most = CONST_SCALAR(GE_DT_INT32, random_integer(0, 2 * boxes));
        CaseInput iou = CONST_SCALAR(dtype, random_real(0, 1)), lowest = CONST_SCALAR(dtype, random_real(0, 1));
        most.is_const = iou.is_const = lowest.is_const = chance(2);
        CHECK_CASES({"NonMaxSuppressionV3",
                     {BOXES(dtype, boxes), SCORES(dtype, boxes), most, iou, lowest},
                     GE_ATTRS(GE_INT("offset", chance(2))),
                     .reference = suppress},
                    {chance(2) ? "NonMaxSuppressionV6" : "OnnxNonMaxSuppression",
                     {BOXES(dtype, 2, boxes), SCORES(dtype, 2, 3, boxes), most, iou, chance(3) ? OMITTED : lowest},
                     GE_ATTRS(GE_INT("center_point_box", chance(2))),
                     .reference = suppress});
    }
    CHECK_CASES(
        {"NonMaxSuppressionV6", {BOXES(GE_DT_FLOAT, 1, 5), SCORES(GE_DT_FLOAT, 1, 2, 5)}, .reference = suppress});
}

static void bad_arguments_are_explained(void **state) {
    CaseInput boxes = BOXES(GE_DT_FLOAT, 1, 5), scores = SCORES(GE_DT_FLOAT, 1, 2, 5),
              three = CONST_SCALAR(GE_DT_INT32, 3);
    CHECK_CASES(
        {"NonMaxSuppressionV6", {scores, scores}, .error = "boxes must have shape [batch,boxes,4]"},
        {"NonMaxSuppressionV6", {boxes, boxes}, .error = "scores must have shape [1,5,5]"},
        {"NonMaxSuppressionV6", {boxes, scores, FED(GE_DT_INT32, 2)}, .error = "one element in max_output_size"},
        {"NonMaxSuppressionV6",
         {boxes, scores, three, CONST_SCALAR(GE_DT_FLOAT, 2)},
         .error = "between 0 and 1, not 2"});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(suppression_matches),
                                       cmocka_unit_test(bad_arguments_are_explained)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
