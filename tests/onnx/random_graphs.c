/* Seeded random graphs over all operator families must give the same results with every optimisation on and off.
 * Every value is float32 of rank 4, and every step is continuous, so rounding cannot flip a result. */
#include "harness.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_VALUES = 16, MAX_INPUTS = 32, MAX_ELEMENTS = 40000, DEFAULT_GRAPHS = 3000 };

typedef struct {
    GEOperator *op;
    GEShape shape;
} Value;

static struct {
    GEGraph *graph;
    Value values[MAX_VALUES];
    GETensor *inputs[MAX_INPUTS];
    size_t value_count, input_count;
} draft;

#define ADD(type, attrs, ...) GEGraphAddNode(draft.graph, type, NULL, GE_OPERATORS(__VA_ARGS__), attrs)
#define PICK(type, ...) ((type[]){__VA_ARGS__}[random_integer(0, GE_COUNT_OF(type, __VA_ARGS__) - 1)])
#define ONE_OF(...) PICK(const char *, __VA_ARGS__)
#define INTEGERS(...)                                                                                                  \
    GEGraphAddConst(draft.graph, NULL, &GE_DESC(GE_DT_INT64, GE_COUNT_OF(int64_t, __VA_ARGS__)),                       \
                    (int64_t[]){__VA_ARGS__})

static bool sometimes(void) { return !random_integer(0, 2); }
static int any_axis(void) { return (int)random_integer(0, 3); }
static int64_t any_width(void) { return PICK(int64_t, 1, 3, 8, 16, 19, 32, 48); }
static GEOperator *scalar(float value) { return GEGraphAddConst(draft.graph, NULL, &GE_DESC(GE_DT_FLOAT), &value); }

static GEOperator *dims_of(const GEShape *shape) {
    return GEGraphAddConst(draft.graph, NULL, &GE_DESC(GE_DT_INT64, shape->rank), shape->dims);
}

static GEOperator *random_source(GEShape shape, double low, double high, bool is_fed) {
    Array array = array_new(GE_DT_FLOAT, shape);
    for (size_t i = 0; i < array.count; i++) array.values[i] = random_real(low, high);
    GETensor *tensor = array_to_tensor(&array, GE_FORMAT_ND);
    array_free(&array);
    if (is_fed && draft.input_count < MAX_INPUTS) {
        draft.inputs[draft.input_count++] = tensor;
        return GEGraphAddData(draft.graph, NULL, NULL);
    }
    GEOperator *op = GEGraphAddConst(draft.graph, NULL, GETensorGetTensorDesc(tensor), GETensorGetData(tensor));
    GETensorDestroy(tensor);
    return op;
}

/* Scaled for sums of `depth` products; now and then an input instead of a constant. */
static GEOperator *weights(GEShape shape, int64_t depth) {
    return random_source(shape, -2 / sqrt((double)depth), 2 / sqrt((double)depth), !random_integer(0, 7));
}

/* An earlier value of the same shape, or weights that broadcast to it. */
static GEOperator *partner(Value x) {
    for (size_t i = 0; i < draft.value_count; i++)
        if (GEShapeEqual(&draft.values[i].shape, &x.shape) && sometimes()) return draft.values[i].op;
    int kept = PICK(int, 0, 2, 2, 8, 8, 15, (int)random_integer(0, 15));
    for (int axis = 0; axis < 4; axis++)
        if (!(kept >> axis & 1)) x.shape.dims[axis] = 1;
    return weights(x.shape, 4);
}

static Value resized(Value x, GEOperator *op, int axis, int64_t size) {
    x.shape.dims[axis] = size;
    return (Value){op, x.shape};
}

/* ---- The steps ---- */

static Value activate(Value x) {
    const char *type = ONE_OF("Relu", "Relu", "Relu6", "Tanh", "Sigmoid", "GeluV2", "HardSwish", "Neg", "Abs", "Elu");
    return (Value){ADD(type, NULL, x.op), x.shape};
}

static Value combine(Value x) {
    const char *type = ONE_OF("Add", "Add", "Add", "Sub", "Mul", "Mul", "Maximum", "Minimum");
    GEOperator *other = partner(x);
    return (Value){sometimes() ? ADD(type, NULL, other, x.op) : ADD(type, NULL, x.op, other), x.shape};
}

static Value choose(Value x) {
    GEOperator *other = partner(x);
    return (Value){ADD("SelectV2", NULL, ADD("Less", NULL, x.op, other), other, x.op), x.shape};
}

static Value convolve(Value x) {
    int64_t *dims = x.shape.dims, taps = PICK(int64_t, 1, 1, 3, 3, 5), stride = PICK(int64_t, 1, 1, 2), pad = taps / 2;
    int64_t groups = sometimes() ? dims[1] : 1, filters = groups > 1 ? groups : any_width(), inputs = dims[1] / groups;
    bool is_transposed = !random_integer(0, 7);
    GEShape filter =
        is_transposed ? GE_SHAPE(dims[1], filters / groups, taps, taps) : GE_SHAPE(filters, inputs, taps, taps);
    const GEAttr *attrs =
        GE_ATTRS(GE_INT("group", groups), GE_INTS("strides", stride, stride), GE_INTS("pads", pad, pad, pad, pad));
    GEOperator *filter_op = weights(filter, inputs * taps * taps),
               *bias = sometimes() ? NULL : weights(GE_SHAPE(filters), 4);
    for (int axis = 2; axis < 4; axis++)
        dims[axis] = (is_transposed ? (dims[axis] - 1) * stride : (dims[axis] - 1) / stride) + 1;
    return resized(x, ADD(is_transposed ? "OnnxConvTranspose" : "OnnxConv", attrs, x.op, filter_op, bias), 1, filters);
}

static Value project(Value x) {
    int64_t depth = x.shape.dims[3], width = any_width();
    return resized(x, ADD("OnnxMatMul", NULL, x.op, weights(GE_SHAPE(depth, width), depth)), 3, width);
}

static Value attend(Value x) {
    Value keys = {combine(x).op, x.shape}, scores = resized(x, NULL, 3, x.shape.dims[2]);
    scores.op = ADD("OnnxMatMul", NULL, ADD("Tanh", NULL, x.op), ADD("Transpose", NULL, keys.op, INTEGERS(0, 1, 3, 2)));
    scores.op = ADD(ONE_OF("Mul", "RealDiv"), NULL, scores.op, scalar(0.9f));
    if (!sometimes()) scores.op = ADD("Add", NULL, scores.op, partner(scores));
    return (Value){ADD("OnnxMatMul", NULL, ADD("SoftmaxV2", NULL, scores.op), keys.op), x.shape};
}

static Value normalize(Value x) {
    const GEAttr *epsilon = GE_ATTRS(GE_FLOAT("epsilon", 0.1f));
    int64_t kind = random_integer(0, 3);
    GEShape each = GE_SHAPE(x.shape.dims[kind ? 1 : 3]);
    GEOperator *scale = weights(each, 4), *shift = weights(each, 4), *op;
    if (kind == 0)
        op = ADD("OnnxLayerNormalization", epsilon, x.op, scale, shift);
    else if (kind == 1)
        op = ADD("OnnxInstanceNormalization", epsilon, x.op, scale, shift);
    else
        op = ADD("OnnxBatchNormalization", epsilon, x.op, scale, shift, shift, random_source(each, 0.5, 2, false));
    return (Value){op, x.shape};
}

/* As exporters spell it out. */
static Value normalize_by_parts(Value x) {
    const GEAttr *keep = GE_ATTRS(GE_BOOL("keep_dims", true));
    GEOperator *axes = INTEGERS(sometimes() ? any_axis() : 3);
    GEOperator *centred = sometimes() ? x.op : ADD("Sub", NULL, x.op, ADD("ReduceMean", keep, x.op, axes));
    GEOperator *variance = ADD("ReduceMean", keep, ADD("OnnxPow", NULL, centred, scalar(2)), axes);
    return (Value){ADD("RealDiv", NULL, centred, ADD("Sqrt", NULL, ADD("Add", NULL, variance, scalar(0.1f)))), x.shape};
}

static Value reduce(Value x) {
    int axis = any_axis();
    if (sometimes())
        return (Value){ADD(ONE_OF("SoftmaxV2", "LogSoftmaxV2"), GE_ATTRS(GE_INTS("axes", axis)), x.op), x.shape};
    GEOperator *op =
        ADD(ONE_OF("ReduceMean", "ReduceMax", "ReduceMin"), GE_ATTRS(GE_BOOL("keep_dims", true)), x.op, INTEGERS(axis));
    return sometimes() ? resized(x, op, axis, 1) : (Value){ADD("Sub", NULL, x.op, op), x.shape};
}

static Value pool(Value x) {
    int64_t stride = random_integer(1, 2);
    const GEAttr *attrs =
        GE_ATTRS(GE_INTS("kernel_shape", 3, 3), GE_INTS("pads", 1, 1, 1, 1), GE_INTS("strides", stride, stride));
    for (int axis = 2; axis < 4; axis++) x.shape.dims[axis] = (x.shape.dims[axis] - 1) / stride + 1;
    return (Value){ADD(ONE_OF("OnnxMaxPool", "OnnxAveragePool"), attrs, x.op), x.shape};
}

static Value resample(Value x) {
    for (int axis = 2; axis < 4; axis++) x.shape.dims[axis] = random_integer(1, 20);
    return (Value){ADD("OnnxResize", GE_ATTRS(GE_STRING("mode", ONE_OF("nearest", "linear"))), x.op, NULL, NULL,
                       dims_of(&x.shape)),
                   x.shape};
}

/* The same new shape, reached by a transposition or by a reshape whose target may be known only to the run. */
static Value rearrange(Value x) {
    GEShape order = GE_SHAPE(0, 1, 2, 3), shape = x.shape;
    for (int axis = 0; axis < 4; axis++) {
        int64_t other = random_integer(axis, 3), chosen = order.dims[other];
        order.dims[other] = order.dims[axis];
        order.dims[axis] = chosen;
        shape.dims[axis] = x.shape.dims[chosen];
    }
    if (!sometimes()) return (Value){ADD("Transpose", NULL, x.op, dims_of(&order)), shape};
    GEOperator *target = dims_of(&shape);
    if (sometimes()) {
        GEOperator *one =
            ADD("Cast", GE_ATTRS(GE_INT("dst_type", GE_DT_INT64)), random_source(GE_SHAPE(1), 1.1, 1.9, true));
        target = ADD("Mul", NULL, target, one);
    }
    return (Value){ADD("Reshape", NULL, x.op, target), shape};
}

static Value cut_or_join(Value x) {
    int axis = any_axis();
    int64_t size = x.shape.dims[axis], start = random_integer(0, size - 1), step = random_integer(1, 2), pads[8] = {0};
    switch (random_integer(0, 3)) {
    case 0:
        return resized(x, ADD("OnnxSlice", NULL, x.op, INTEGERS(start), INTEGERS(size), INTEGERS(axis), INTEGERS(step)),
                       axis, (size - start - 1) / step + 1);
    case 1: return resized(x, ADD("OnnxGather", GE_ATTRS(GE_INT("axis", axis)), x.op, INTEGERS(start, 0, -1)), axis, 3);
    case 2: return resized(x, ADD("OnnxConcat", GE_ATTRS(GE_INT("axis", axis)), x.op, activate(x).op), axis, 2 * size);
    default:
        pads[axis] = step, pads[4 + axis] = 1;
        return resized(x,
                       ADD("OnnxPad", GE_ATTRS(GE_STRING("mode", ONE_OF("constant", "edge"))), x.op,
                           GEGraphAddConst(draft.graph, NULL, &GE_DESC(GE_DT_INT64, 8), pads)),
                       axis, size + step + 1);
    }
}

static Value (*const steps[])(Value) = {
    activate, activate, activate, combine,   combine,   combine,    combine,   choose,
    convolve, convolve, convolve, project,   project,   attend,     normalize, normalize_by_parts,
    reduce,   pool,     resample, rearrange, rearrange, cut_or_join};

/* ---- The comparison ---- */

/* Mostly a chain, so that fusions apply; side branches and further outputs get in their way. */
static void draw_graph(void) {
    GEShape shape = GE_SHAPE(random_integer(1, 2), any_width(), random_integer(1, 18), random_integer(1, 18));
    draft.graph = GEGraphCreate("random");
    draft.input_count = 0;
    draft.values[0] = (Value){random_source(shape, -2, 2, true), shape};
    size_t wanted = (size_t)random_integer(3, MAX_VALUES);
    for (draft.value_count = 1; draft.value_count < wanted;) {
        size_t last = draft.value_count - 1,
               from = random_integer(0, 5) ? last : (size_t)random_integer(0, (int64_t)last);
        Value next = steps[random_integer(0, COUNT_OF(steps) - 1)](draft.values[from]);
        if (GEShapeGetShapeSize(&next.shape) > MAX_ELEMENTS || next.shape.dims[2] > 200) continue;
        if (from != last || !random_integer(0, 9)) GEGraphAddOutput(draft.graph, draft.values[last].op, 0, NULL);
        draft.values[draft.value_count++] = next;
    }
    GEGraphAddOutput(draft.graph, draft.values[wanted - 1].op, 0, NULL);
}

static void run(GESession *session, const GEOption *options, GETensor **outputs) {
    assert_ok(GESessionAddGraph(session, 0, draft.graph, options));
    assert_ok(
        GESessionRunGraph(session, 0, draft.inputs, draft.input_count, outputs, GEGraphGetOutputsSize(draft.graph)));
    assert_ok(GESessionRemoveGraph(session, 0));
}

static void check_close(const GETensor *got, const GETensor *want, const char *what) {
    Array array = array_from_tensor(want);
    double largest = 1;
    for (size_t i = 0; i < array.count; i++) largest = fmax(largest, fabs((double)array.values[i]));
    assert_matches(got, &array, 1e-3, largest, what);
    array_free(&array);
}

static void optimisations_change_only_rounding(void **state) {
    const GEOption unfused = {"ge.oo.level", "O1"}, unfolded = {"ge.oo.constantFolding", "false"};
    const GEOption no_reuse = {"ge.exec.disableReuseMemory", "1"}, baseline = {"minige.isa", "baseline"};
    const GEOption settings[][2] = {{{"ge.oo.level", "O3"}}, {unfused}, {unfolded}, {no_reuse}, {baseline},
                                    {{"minige.isa", "avx2"}}};
    GESession *session = GESessionCreate(NULL);
    for (long seed = 0; seed < *(const long *)*state; seed++) {
        random_seed((uint64_t)seed + 1);
        draw_graph();
        GETensor *plain[MAX_VALUES] = {0}, *optimised[MAX_VALUES] = {0};
        run(session, (const GEOption[]){unfused, unfolded, no_reuse, {0}}, plain);
        const size_t chosen[] = {0, 1 + (size_t)seed % (COUNT_OF(settings) - 1)};
        for (size_t n = 0; n < COUNT_OF(chosen); n++) {
            char what[100];
            snprintf(what, sizeof what, "graph %ld with %s=%s", seed, settings[chosen[n]]->key,
                     settings[chosen[n]]->value);
            run(session, settings[chosen[n]], optimised);
            for (size_t i = 0; plain[i]; i++) check_close(optimised[i], plain[i], what);
        }
        for (size_t i = 0; i < MAX_VALUES; i++) GETensorDestroy(plain[i]), GETensorDestroy(optimised[i]);
        for (size_t i = 0; i < draft.input_count; i++) GETensorDestroy(draft.inputs[i]);
        GEGraphDestroy(draft.graph);
    }
    GESessionDestroy(session);
}

/* An argument sets the number of graphs. */
int main(int argc, char **argv) {
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_GRAPHS;
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(optimisations_change_only_rounding, &count)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
