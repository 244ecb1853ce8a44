/* The plain path judges the fast one: seeded random graphs over all operator families must give the same results with
 * every optimisation on, with each one off, and with all off. */
#include "fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { INPUTS = 2, MOST_VALUES = 40, MOST_OUTPUTS = 3, MOST_ELEMENTS = 30000 };

typedef struct {
    GEOperator *op;
    GEShape shape;
} Value;

static Value values[MOST_VALUES];
static size_t value_count;

static const GEOption all_off[] = {{"ge.oo.level", "O1"},
                                   {"ge.oo.constantFolding", "false"},
                                   {"ge.exec.disableReuseMemory", "1"},
                                   {"minige.threads", "1"},
                                   {"ge.optimizationSwitch", "CommonSubexpressions:off;CarryLayout:off"},
                                   {0}};

static int64_t any(int64_t low, int64_t high) { return random_integer(low, high); }
static int64_t any_axis(const Value *x) { return any(0, x->shape.rank ? x->shape.rank - 1 : 0); }
static int64_t last_dim(const Value *x) { return x->shape.rank ? x->shape.dims[x->shape.rank - 1] : 1; }

static GETensor *random_floats(GEShape shape, double scale) {
    GETensor *tensor = GETensorCreate(&(GETensorDesc){shape, GE_FORMAT_ND, GE_DT_FLOAT}, NULL, 0);
    for (size_t i = 0; i < GETensorGetSize(tensor) / sizeof(float); i++)
        ((float *)GETensorGetData(tensor))[i] = (float)random_real(-scale, scale);
    return tensor;
}

static GEOperator *weight(GEShape shape, double scale) {
    GETensor *tensor = random_floats(shape, scale);
    GEOperator *op = GEGraphAddConst(graph, NULL, GETensorGetTensorDesc(tensor), GETensorGetData(tensor));
    GETensorDestroy(tensor);
    return op;
}

static GEOperator *integers(const int64_t *items, int64_t count) {
    return GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT64, count), items);
}
#define INTEGERS(...) integers((const int64_t[]){__VA_ARGS__}, GE_COUNT_OF(int64_t, __VA_ARGS__))
#define NODE(type, operands, ...) GEGraphAddNode(graph, type, NULL, operands, GE_ATTRS(__VA_ARGS__))
#define OF(...) GE_OPERATORS(__VA_ARGS__)
#define ONE_OF(...) ((const char *const[]){__VA_ARGS__})[any(0, GE_COUNT_OF(const char *, __VA_ARGS__) - 1)]

/* Every move is continuous, so that rounding cannot grow into a different answer. One may well be invalid for its
 * operands, and is then left as a dead node. */
static GEOperator *activate(const Value *x, const Value *y) {
    return OP(ONE_OF("Relu", "Relu", "Relu6", "Tanh", "Sigmoid", "GeluV2", "HardSwish", "Neg"), x->op);
}
static GEOperator *combine(const Value *x, const Value *y) {
    return OP(ONE_OF("Add", "Add", "Sub", "Mul", "Maximum"), x->op, y->op);
}
static GEOperator *select_smaller(const Value *x, const Value *y) {
    return OP("SelectV2", OP("Less", x->op, y->op), x->op, y->op);
}

static GEOperator *scale_or_shift(const Value *x, const Value *y) {
    GEShape shape = x->shape;
    for (int64_t axis = 0, kept_axis = any(0, 2) ? 1 : any(-1, shape.rank); axis < shape.rank; axis++)
        if (axis != kept_axis) shape.dims[axis] = 1;
    return OP(ONE_OF("Add", "Mul"), x->op, weight(any(0, 3) ? shape : GE_SHAPE(last_dim(x)), 1.5));
}

static GEOperator *convolve(const Value *x, const Value *y) {
    if (x->shape.rank != 4 || x->shape.dims[1] > 100) return NULL;
    int64_t channels = x->shape.dims[1], size = any(0, 1) ? 3 : 1, stride = any(0, 3) ? 1 : 2, pad = size / 2;
    int64_t groups = 1;
    if (!any(0, 2)) groups = channels % 2 || any(0, 1) ? channels : 2;
    int64_t filters = any(0, 1) ? channels : groups * any(1, groups > 2 ? 2 : 20);
    GEOperator *filter = weight(GE_SHAPE(filters, channels / groups, size, size),
                                1.5 / sqrt((double)(channels * size * size) / (double)groups));
    GEOperator *bias = any(0, 1) ? weight(GE_SHAPE(filters), 1) : NULL;
    return NODE("OnnxConv", OF(x->op, filter, bias), GE_INTS("strides", stride, stride),
                GE_INTS("pads", pad, pad, pad, pad), GE_INT("group", groups));
}

/* Its filter is known only to the run, now and then. */
static GEOperator *convolve_transposed(const Value *x, const Value *y) {
    if (x->shape.rank != 4 || x->shape.dims[1] > 100) return NULL;
    int64_t channels = x->shape.dims[1], size = any(1, 3), stride = any(1, 2);
    GEOperator *filter = weight(GE_SHAPE(channels, any(1, 20), size, size), 1 / sqrt((double)(channels * size)));
    if (!any(0, 2)) filter = OP("Mul", filter, OP("ReduceMax", values[0].op, INTEGERS(0, 1, 2, 3)));
    return NODE("OnnxConvTranspose", OF(x->op, filter), GE_INTS("strides", stride, stride));
}

static GEOperator *pool(const Value *x, const Value *y) {
    int64_t stride = any(1, 2);
    return NODE(ONE_OF("MaxPoolV3", "AvgPoolV2"), OF(x->op), GE_INTS("ksize", 1, 1, 3, 3),
                GE_INTS("strides", 1, 1, stride, stride), GE_INTS("pads", 1, 1, 1, 1));
}

static GEOperator *resize(const Value *x, const Value *y) {
    return NODE("Resize", OF(x->op, NULL, NULL, INTEGERS(x->shape.dims[0], x->shape.dims[1], any(1, 12), any(1, 12))),
                GE_STRING("mode", ONE_OF("linear", "nearest")));
}

static GEOperator *dense(const Value *x, const Value *y) {
    if (last_dim(x) > 300) return NULL;
    return OP("BatchMatMulV2", x->op,
              weight(GE_SHAPE(last_dim(x), any(0, 1) ? last_dim(x) : any(1, 70)), 1.5 / sqrt((double)last_dim(x))));
}

static GEOperator *attend(const Value *x, const Value *y) {
    if (x->shape.rank < 2 || x->shape.dims[x->shape.rank - 2] > 150) return NULL;
    GEOperator *scores =
        OP("Mul", NODE("BatchMatMulV2", OF(x->op, y->op), GE_BOOL("adj_x2", true)), NUMBER(1.0f / (float)last_dim(x)));
    return OP("BatchMatMulV2", OP("SoftmaxV2", scores), y->op);
}

static GEOperator *normalise(const Value *x, const Value *y) {
    if (any(0, 1)) return NODE("SoftmaxV2", OF(x->op), GE_INTS("axes", any(0, 1) ? -1 : any_axis(x)));
    GEOperator *gamma = weight(GE_SHAPE(last_dim(x)), 1), *beta = weight(GE_SHAPE(last_dim(x)), 1);
    return NODE("LayerNormV3", OF(x->op, gamma, beta), GE_INT("begin_norm_axis", -1), GE_INT("begin_params_axis", -1),
                GE_FLOAT("epsilon", 0.1f));
}

static GEOperator *normalise_channels(const Value *x, const Value *y) {
    if (x->shape.rank < 3) return NULL;
    GEOperator *scale = weight(GE_SHAPE(x->shape.dims[1]), 1), *shift = weight(GE_SHAPE(x->shape.dims[1]), 1);
    if (!any(0, 2)) return NODE("OnnxInstanceNormalization", OF(x->op, scale, shift), GE_FLOAT("epsilon", 0.1f));
    return NODE("OnnxBatchNormalization", OF(x->op, scale, shift, shift, OP("Abs", scale)), GE_FLOAT("epsilon", 0.5f));
}

/* A layer or RMS norm, as exporters spell it out. */
static GEOperator *normalise_by_parts(const Value *x, const Value *y) {
    GEOperator *axes = INTEGERS(any(0, 2) ? -1 : any_axis(x)), *centred = x->op;
    if (any(0, 2)) centred = OP("Sub", x->op, NODE("ReduceMean", OF(x->op, axes), GE_BOOL("keep_dims", true)));
    GEOperator *variance = NODE("ReduceMean", OF(OP("OnnxPow", centred, NUMBER(2)), axes), GE_BOOL("keep_dims", true));
    return OP("RealDiv", centred, OP("Sqrt", OP("Add", variance, NUMBER(0.1f))));
}

static GEOperator *reduce(const Value *x, const Value *y) {
    return NODE(ONE_OF("ReduceMean", "ReduceMax"), OF(x->op, any(0, 2) ? INTEGERS(any_axis(x)) : INTEGERS(-1, -2)),
                GE_BOOL("keep_dims", any(0, 3)));
}

static GEOperator *transpose(const Value *x, const Value *y) {
    int64_t perm[GE_MAX_RANK] = {0};
    for (int64_t axis = 0; axis < x->shape.rank; axis++) {
        int64_t other = any(0, axis);
        perm[axis] = perm[other];
        perm[other] = axis;
    }
    return OP("Transpose", x->op, integers(perm, x->shape.rank));
}

static GEOperator *reshape(const Value *x, const Value *y) {
    GEOperator *shapes[] = {INTEGERS(0, 0, -1), INTEGERS(1, -1, 2, last_dim(x)), INTEGERS(-1, last_dim(x)),
                            OP("Shape", y->op)};
    return OP("Reshape", x->op, shapes[any(0, 3)]);
}

static GEOperator *concatenate(const Value *x, const Value *y) {
    return NODE("ConcatD", OF(x->op, y->op), GE_INT("concat_dim", any(0, 1) ? 1 : any_axis(x)), GE_INT("N", 2));
}

static GEOperator *slice(const Value *x, const Value *y) {
    int64_t axis = any_axis(x), start = any(0, x->shape.rank ? x->shape.dims[axis] / 2 : 0);
    if (any(0, 1)) return OP("GatherV2", x->op, INTEGERS(start, 0, start), INTEGER((int32_t)axis));
    return OP("StridedSliceV2", x->op, INTEGERS(start), INTEGERS(1000), INTEGERS(axis), INTEGERS(any(1, 2)));
}

static GEOperator *pad(const Value *x, const Value *y) {
    int64_t widths[2 * GE_MAX_RANK] = {0};
    for (int i = 2 * (x->shape.rank - 2); i >= 0 && i < 2 * x->shape.rank; i++) widths[i] = any(0, 2);
    return OP("Pad", x->op, GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT64, x->shape.rank, 2), widths));
}

typedef GEOperator *(*Move)(const Value *x, const Value *y);

/* Half of all moves are the common ones. */
static Move any_move(void) {
    static const Move common[] = {activate, combine, scale_or_shift, convolve};
    static const Move rare[] = {
        select_smaller,    pool,    resize,      dense, attend, normalise,           reduce,
        transpose,         reshape, concatenate, slice, pad,    convolve_transposed, normalise_channels,
        normalise_by_parts};
    return any(0, 1) ? common[any(0, COUNT_OF(common) - 1)] : rare[any(0, COUNT_OF(rare) - 1)];
}

/* Keeps the operator's first output as a value if it compiles, and is of a sensible size. */
static void try_to_keep(GEOperator *op) {
    GEGraphPort port;
    GEGraphSetOutputs(graph, &op, 1);
    assert_ok(GESessionAddGraph(session, 0, graph, all_off));
    if (GESessionCompileGraph(session, 0) == GE_SUCCESS) {
        assert_ok(GESessionGetGraphOutput(session, 0, 0, &port));
        int64_t size = GEShapeGetShapeSize(&port.desc.shape);
        if (size > 1 && size <= MOST_ELEMENTS) values[value_count++] = (Value){op, port.desc.shape};
    }
    assert_ok(GESessionRemoveGraph(session, 0));
}

static const Value *recent_value(void) {
    int64_t newest = (int64_t)value_count - 1;
    return &values[any(0, 3) ? newest : any(newest > 5 ? newest - 5 : 0, newest)];
}

static void build_random_graph(GETensor **inputs) {
    GEShape shape = GE_SHAPE(any(1, 2), any(0, 1) ? 16 * any(1, 2) : any(1, 20), any(1, 15), any(1, 19));
    start_new_graph();
    for (value_count = 0; value_count < INPUTS; value_count++) {
        inputs[value_count] = random_floats(shape, 1);
        values[value_count] = (Value){GEGraphAddData(graph, NULL, GETensorGetTensorDesc(inputs[value_count])), shape};
    }
    GEGraphSetInputs(graph, OF(values[0].op, values[1].op));
    for (int64_t attempts = any(3, MOST_VALUES - INPUTS); attempts--;) {
        const Value *x = recent_value();
        const Value *y = &values[any(value_count > 6 ? (int64_t)value_count - 6 : 0, (int64_t)value_count - 1)];
        GEOperator *op = any_move()(x, y);
        if (op) try_to_keep(op);
    }
    GEGraphSetOutputs(graph, NULL, 0);
    GEGraphAddOutput(graph, values[value_count - 1].op, 0, NULL);
    for (int64_t more = any(0, MOST_OUTPUTS - 1); more--;)
        GEGraphAddOutput(graph, values[any(0, (int64_t)value_count - 1)].op, 0, NULL);
}

static void run_with(const GEOption *options, GETensor **inputs, GETensor **outputs) {
    assert_ok(GESessionAddGraph(session, 0, graph, options));
    assert_ok(GESessionRunGraph(session, 0, inputs, INPUTS, outputs, GEGraphGetOutputsSize(graph)));
    assert_ok(GESessionRemoveGraph(session, 0));
}

static void check_seed(uint64_t seed) {
    static const GEOption settings[][2] = {{{"minige.threads", "3"}},
                                           {{"minige.isa", "avx2"}},
                                           {{"minige.isa", "baseline"}},
                                           {{"ge.oo.level", "O1"}},
                                           {{"ge.oo.constantFolding", "false"}},
                                           {{"ge.exec.disableReuseMemory", "1"}},
                                           {{"ge.optimizationSwitch", "CommonSubexpressions:off"}},
                                           {{"ge.optimizationSwitch", "CarryLayout:off"}},
                                           {{"ge.optimizationSwitch", "ElementwiseFusion:off"}},
                                           {{"ge.optimizationSwitch", "HeadAndTailFusion:off"}}};
    GETensor *inputs[INPUTS], *plain[MOST_OUTPUTS] = {0}, *fast[MOST_OUTPUTS] = {0};
    random_seed(seed);
    build_random_graph(inputs);
    run_with(all_off, inputs, plain);
    for (size_t n = 0; n < COUNT_OF(settings); n++) {
        char what[128];
        snprintf(what, sizeof what, "seed %llu with %s=%s", (unsigned long long)seed, settings[n]->key,
                 settings[n]->value);
        run_with(settings[n], inputs, fast);
        for (size_t i = 0; i < GEGraphGetOutputsSize(graph); i++) {
            Array want = array_from_tensor(plain[i]);
            double largest = 1;
            for (size_t j = 0; j < want.count; j++) largest = fmax(largest, fabs((double)want.values[j]));
            assert_matches(fast[i], &want, 1e-4, largest, what);
            array_free(&want);
        }
    }
    for (size_t i = 0; i < MOST_OUTPUTS; i++) {
        GETensorDestroy(i < INPUTS ? inputs[i] : NULL);
        GETensorDestroy(plain[i]);
        GETensorDestroy(fast[i]);
    }
}

static uint64_t seed_count = 300;

static void optimisation_changes_rounding_only(void **state) {
    for (uint64_t seed = 0; seed < seed_count; seed++) check_seed(seed);
}

/* An argument asks for more seeds. */
int main(int argc, char **argv) {
    if (argc > 1) seed_count = strtoull(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {TEST(optimisation_changes_rounding_only)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
