#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void assert_ok_at(GEStatus status, const char *file, int line) {
    if (status == GE_SUCCESS) return;
    print_error("failed with: %s\n", GEGetErrorMsg());
    _fail(file, line);
}

void assert_fails_at(GEStatus status, const char *text, const char *file, int line) {
    if (status != GE_SUCCESS && strstr(GEGetErrorMsg(), text)) return;
    print_error("expected a failure with \"%s\", got: %s\n", text, status ? GEGetErrorMsg() : "success");
    _fail(file, line);
}

int start_engine(void **state) { return GEInitialize(NULL) != GE_SUCCESS; }

int stop_engine(void **state) {
    alarm(30); /* cmocka jumps out of a run that crashes, and GEFinalize would wait for that run for ever */
    GEStatus status = GEFinalize();
    alarm(0);
    return status != GE_SUCCESS;
}

void needs_threads_after_fork(void) {
    if (getenv("SKIP_THREADS_AFTER_FORK")) skip();
}

const GEAttr *case_attr(const Case *test, const char *name) {
    for (const GEAttr *attr = test->attrs; attr && attr->name; attr++)
        if (!strcmp(attr->name, name)) return attr;
    return NULL;
}

static Real special_value(GEDataType dtype) {
    if (GE_DTYPES_FLOAT >> dtype & 1)
        return (const Real[]){NAN, INFINITY, -INFINITY, 0.0L, -0.0L}[random_integer(0, 4)];
    Real half_range = ldexpl(1, 8 * GEGetSizeByDataType(dtype) - 1);
    return (const Real[]){0, -1, half_range, half_range - 1}[random_integer(0, 3)];
}

static Array make_input(const CaseInput *input) {
    GEDataType dtype = input->desc.dtype;
    Array array = array_new(dtype, input->desc.shape);
    bool is_float = GE_DTYPES_FLOAT >> dtype & 1, has_range = input->low != 0 || input->high != 0;
    double high = has_range ? input->high : is_float ? 2 : dtype == GE_DT_BOOL ? 1 : 9;
    double low = has_range ? input->low : (GE_DTYPES_FLOAT | GE_DTYPES_SIGNED) >> dtype & 1 ? -high : 0;
    for (size_t i = 0; i < array.count; i++) {
        Real value = is_float ? random_real(low, high) : (Real)random_integer((int64_t)low, (int64_t)high);
        if (input->has_specials && random_integer(0, 7) == 0) value = special_value(dtype);
        array.values[i] = round_to_dtype(dtype, input->values ? input->values[i] : value);
    }
    return array;
}

static size_t mapped_bytes(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (bytes + page - 1) / page * page;
}

static void unmap(void *data, void *size) {
    size_t bytes = (size_t)((char *)size - (char *)data);
    munmap((char *)data + bytes - mapped_bytes(bytes), mapped_bytes(bytes) + mapped_bytes(1));
}

/* A tensor of garbage that ends where an unreadable page starts. */
static GETensor *guarded_tensor(const GETensorDesc *desc) {
    size_t bytes = (size_t)GEShapeGetShapeSize(&desc->shape) * (size_t)GEGetSizeByDataType(desc->dtype);
    char *start =
        mmap(NULL, mapped_bytes(bytes) + mapped_bytes(1), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED);
    char *end = start + mapped_bytes(bytes);
    assert_int_equal(mprotect(end, mapped_bytes(1), PROT_NONE), 0);
    memset(start, 0xFB, mapped_bytes(bytes));
    return GETensorWrap(desc, end - bytes, bytes, unmap, end);
}

typedef struct {
    const Case *test;
    GEGraph *graph;
    Array inputs[MAX_CASE_PORTS], expected[MAX_CASE_PORTS];
    GETensor *fed[MAX_CASE_PORTS], *originals[MAX_CASE_PORTS];
    size_t fed_count, output_count;
    char name[400];
} Trial;

static GEOperator *add_input(Trial *trial, size_t position) {
    const CaseInput *input = &trial->test->inputs[position];
    if (input->is_omitted) return NULL;
    trial->inputs[position] = make_input(input);
    GETensor *tensor = array_to_tensor(&trial->inputs[position], input->desc.format);
    size_t length = strlen(trial->name);
    snprintf(trial->name + length, sizeof trial->name - length, " %s%.40s", GEDataTypeName(input->desc.dtype),
             GEShapeToString(&input->desc.shape).text);
    if (input->is_const) {
        GEOperator *constant = GEGraphAddConst(trial->graph, NULL, &input->desc, GETensorGetData(tensor));
        GETensorDestroy(tensor);
        return constant;
    }
    GETensor *fed = trial->fed[trial->fed_count] = guarded_tensor(&input->desc);
    memcpy(GETensorGetData(fed), GETensorGetData(tensor), GETensorGetSize(tensor));
    trial->originals[trial->fed_count] = tensor;
    return GEGraphAddNode(trial->graph, "Data", NULL, NULL, 0, GE_ATTRS(GE_INT("index", (int64_t)trial->fed_count++)));
}

static void build_graph(Trial *trial) {
    const Case *test = trial->test;
    GEOperator *inputs[MAX_CASE_PORTS] = {0};
    size_t count = 0;
    trial->graph = GEGraphCreate("case");
    snprintf(trial->name, sizeof trial->name, "%s", test->type ? test->type : "graph");
    for (; count < MAX_CASE_PORTS; count++) {
        const GETensorDesc *desc = &test->inputs[count].desc;
        if (!desc->shape.rank && !desc->format && !desc->dtype) break;
        inputs[count] = add_input(trial, count);
    }
    if (test->build) {
        test->build(test, trial->graph, inputs);
    } else {
        GEOperator *op = GEGraphAddNode(trial->graph, test->type, "node", inputs, count, test->attrs);
        const GEOpInfo *info = op ? GEGetOpInfo(test->type) : NULL;
        for (size_t i = 0; info && i < info->output_count; i++)
            if (info->outputs[i].kind == GE_PORT_DYNAMIC)
                GEOperatorCreateDynamicOutput(op, info->outputs[i].name, test->dynamic_outputs);
        /* Outputs after the last that the reference gives are left unread. */
        size_t checked = GEOperatorGetOutputsSize(op);
        if (test->reference) test->reference(test, trial->inputs, trial->expected);
        while (checked > 1 && !trial->expected[checked - 1].values) checked--;
        for (size_t i = 0; i < checked; i++) GEGraphAddOutput(trial->graph, op, i, NULL);
    }
    if (test->build && test->reference) test->reference(test, trial->inputs, trial->expected);
    trial->output_count = GEGraphGetOutputsSize(trial->graph);
    assert_true(trial->output_count <= MAX_CASE_PORTS);
}

/* Returns false if the machine lacks the level. */
static bool run_once(Trial *trial, GESession *session, const char *isa, const char *threads, const char *level,
                     GETensor **outputs) {
    const Case *test = trial->test;
    char what[512];
    snprintf(what, sizeof what, "%s (%s, %s threads, %s)", trial->name, isa, threads, level);
    for (size_t i = 0; i < trial->output_count; i++) {
        const Array *want = &trial->expected[i];
        outputs[i] = want->values ? guarded_tensor(&(GETensorDesc){want->shape, GE_FORMAT_ND, want->dtype}) : NULL;
    }
    GEOption options[] = {{"minige.isa", isa}, {"minige.threads", threads}, {"ge.oo.level", level}, {0}};
    GECompiledGraphSummary summary = {0};
    if (GESessionAddGraph(session, 0, trial->graph, options) ||
        GESessionRunGraph(session, 0, trial->fed, trial->fed_count, outputs, trial->output_count))
        fail_msg("%s: %s", what, GEGetErrorMsg());
    assert_ok(GESessionGetCompiledGraphSummary(session, 0, &summary));
    assert_ok(GESessionRemoveGraph(session, 0));
    if (test->max_steps && !strcmp(level, "O3") && summary.step_count > test->max_steps)
        fail_msg("%s: expected at most %zu steps, got %zu", what, test->max_steps, summary.step_count);

    for (size_t i = 0; i < trial->output_count; i++) {
        const Array *want = &trial->expected[i];
        double tolerance = test->tolerance != 0 ? test->tolerance : want->dtype == GE_DT_DOUBLE ? 1e-12 : 1e-5;
        if (want->values) assert_matches(outputs[i], want, tolerance, test->floor != 0 ? test->floor : 1, what);
    }
    for (size_t i = 0; i < trial->fed_count; i++)
        if (memcmp(GETensorGetData(trial->fed[i]), GETensorGetData(trial->originals[i]),
                   GETensorGetSize(trial->fed[i])) != 0)
            fail_msg("%s: input %zu was written", what, i);
    return summary.isa && !strcmp(summary.isa, isa);
}

static void run_everywhere(Trial *trial, GESession *session) {
    static const char *const isas[] = {"baseline", "avx2", "avx512"};
    static size_t isa_count = COUNT_OF(isas);
    for (size_t n = 0; n < 2 * isa_count; n++) {
        GETensor *alone[MAX_CASE_PORTS], *shared[MAX_CASE_PORTS];
        const char *isa = isas[n / 2], *level = n % 2 ? "O1" : "O3";
        if (!run_once(trial, session, isa, "1", level, alone)) isa_count = n / 2;
        run_once(trial, session, isa, "3", level, shared);
        for (size_t i = 0; i < trial->output_count; i++) {
            if (memcmp(GETensorGetData(alone[i]), GETensorGetData(shared[i]), GETensorGetSize(alone[i])) != 0)
                fail_msg("%s (%s, %s): output %zu has other bits on 3 threads than on 1", trial->name, isa, level, i);
            GETensorDestroy(alone[i]);
            GETensorDestroy(shared[i]);
        }
    }
}

static void expect_error(Trial *trial, GESession *session) {
    GETensor *outputs[MAX_CASE_PORTS] = {0};
    GEStatus status = GESessionAddGraph(session, 0, trial->graph, NULL);
    if (!status) status = GESessionRunGraph(session, 0, trial->fed, trial->fed_count, outputs, trial->output_count);
    if (!status || !strstr(GEGetErrorMsg(), trial->test->error))
        fail_msg("%s: expected a failure with \"%s\", got: %s", trial->name, trial->test->error,
                 status ? GEGetErrorMsg() : "success");
    for (size_t i = 0; i < trial->output_count; i++) assert_null(outputs[i]);
}

void check_case(const Case *test) {
    Trial trial = {test};
    build_graph(&trial);
    GESession *session = GESessionCreate(NULL);
    assert_non_null(session);
    if (!test->error && !trial.expected[0].values && !trial.expected[1].values)
        fail_msg("%s: the reference gives nothing", trial.name);
    (test->error ? expect_error : run_everywhere)(&trial, session);
    GESessionDestroy(session);
    GEGraphDestroy(trial.graph);
    for (size_t i = 0; i < MAX_CASE_PORTS; i++) {
        array_free(&trial.inputs[i]);
        array_free(&trial.expected[i]);
        GETensorDestroy(trial.fed[i]);
        GETensorDestroy(trial.originals[i]);
    }
}
