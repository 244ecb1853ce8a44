/* Seeded random graphs of reads and writes of variables, with control edges and cuts between segments, against a plain
 * walk through the nodes in order of creation. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

enum { LENGTH = 3, VARIABLES = 3, X = VARIABLES, FIRST_STEP, MOST_NODES = 24, OUTPUTS = 3 };

/* BRANCH is an If and RESHAPE has a computed target; both give their input, in a later segment. SCATTER copies a[0] to
 * the variable's element 1. It and DIVIDE fail when the divisor is 0. */
typedef enum {
    ADD,
    MUL,
    IDENTITY,
    REVERSE,
    ROTATE,
    BRANCH,
    RESHAPE,
    DIVIDE,
    ASSIGN,
    ASSIGN_ADD,
    SCATTER,
    KIND_COUNT
} Kind;

typedef struct {
    uint32_t items[LENGTH]; /* int32, wrapping */
} Vector;

/* The first nodes are the variables, then the input. */
typedef struct {
    GEOperator *op;
    Kind kind;
    int a, b, variable;
    uint32_t ancestors; /* a bit for each node, by data and control edges */
    Vector value;
} Step;

static Step steps[MOST_NODES];
static int step_count, outputs[OUTPUTS];
static GEOperator *divisor, *one;
static const char *const names[VARIABLES] = {"u", "v", "w"};

static int any(int low, int high) { return (int)random_integer(low, high); }
static bool writes(int n) { return n >= FIRST_STEP && steps[n].kind >= ASSIGN; }

static GEOperator *add_branch(GEOperator *value) {
    GEGraph *branch = GEGraphCreate("branch");
    GEGraphAddOutput(branch, GEGraphAddData(branch, NULL, NULL), 0, NULL);
    GEOperator *op = OP("If", one, value);
    GEOperatorCreateDynamicOutput(op, "output", 1);
    GEOperatorSetSubgraph(op, "then_branch", branch);
    GEOperatorSetSubgraph(op, "else_branch", branch);
    GEGraphDestroy(branch);
    return op;
}

#define LIST(...)                                                                                                      \
    GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT32, GE_COUNT_OF(int32_t, __VA_ARGS__)), (int32_t[]){__VA_ARGS__})

static GEOperator *add_rotation(GEOperator *value) {
    GEOperator *parts[] = {OP("Slice", value, LIST(1), LIST(2)), OP("Slice", value, LIST(0), LIST(1))};
    return GEGraphAddNode(graph, "ConcatD", NULL, parts, 2, GE_ATTRS(GE_INT("concat_dim", 0), GE_INT("N", 2)));
}

static GEOperator *add_scatter(GEOperator *variable, GEOperator *value) {
    GEOperator *index = OP("Sub", INTEGER(LENGTH), OP("Add", divisor, divisor));
    return OP("ScatterNdUpdate", variable, OP("Reshape", index, LIST(1, 1)), OP("Slice", value, LIST(0), LIST(1)));
}

static GEOperator *add_operator(const Step *step) {
    GEOperator *a = steps[step->a].op, *b = steps[step->b].op, *variable = steps[step->variable].op;
    switch (step->kind) {
    case ADD: return OP("Add", a, b);
    case MUL: return OP("Mul", a, b);
    case IDENTITY: return OP("Identity", a);
    case REVERSE: return OP("GatherV2", a, LIST(2, 1, 0), INTEGER(0));
    case ROTATE: return add_rotation(a);
    case SCATTER: return add_scatter(variable, a);
    case BRANCH: return add_branch(a);
    case RESHAPE: return OP("Reshape", a, OP("Neg", one));
    case DIVIDE: return OP("RealDiv", a, divisor);
    case ASSIGN: return OP("Assign", variable, a);
    default: return OP("AssignAdd", variable, a);
    }
}

static void add_step(void) {
    int last = step_count - 1, n = step_count++;
    Step *step = &steps[n];
    *step = (Step){.kind = (Kind)(any(0, 2) ? any(0, KIND_COUNT - 1) : any(ASSIGN, SCATTER))};
    step->a = any(0, 2) ? any(0, last) : any(0, X);
    step->b = step->kind <= MUL ? any(0, last) : step->a;
    step->variable = any(0, VARIABLES - 1);
    step->op = add_operator(step);
    bool is_one_node = step->kind != ROTATE && step->kind != SCATTER;
    int control = is_one_node && !any(0, 3) ? any(0, last) : step->a;
    if (control != step->a) GEOperatorAddControlInput(step->op, steps[control].op);
    for (const int *before = (const int[]){step->a, step->b, control, -1}; *before >= 0; before++)
        step->ancestors |= steps[*before].ancestors | 1u << *before;
}

static void build_graph(void) {
    start_new_graph();
    for (step_count = 0; step_count < FIRST_STEP; step_count++)
        steps[step_count] = (Step){step_count < X ? GEGraphAddVariable(graph, names[step_count], NULL) : DATA("x")};
    divisor = DATA("divisor");
    one = DATA("one");
    GEGraphSetInputs(graph, GE_OPERATORS(steps[X].op, divisor, one));
    for (int wanted = any(FIRST_STEP + 1, MOST_NODES); step_count < wanted;) add_step();
    for (int i = 0; i < OUTPUTS; i++) GEGraphAddOutput(graph, steps[outputs[i] = any(0, step_count - 1)].op, 0, NULL);
}

/* ---- The reference ---- */

/* A direct reader of a variable sees the last write that its edges put before it. */
static Vector seen_by(const Step *reader, int source) {
    for (int n = step_count; source < VARIABLES && n--;)
        if (writes(n) && steps[n].variable == source && reader->ancestors >> n & 1) return steps[n].value;
    return steps[source].value;
}

static void walk(Vector *variables, Vector x) {
    for (int n = 0; n < VARIABLES; n++) steps[n].value = variables[n];
    steps[X].value = x;
    for (int n = FIRST_STEP; n < step_count; n++) {
        Step *step = &steps[n];
        Vector a = seen_by(step, step->a), b = seen_by(step, step->b);
        for (int i = 0; i < LENGTH; i++) {
            uint32_t *y = &step->value.items[i];
            *y = a.items[step->kind == REVERSE ? LENGTH - 1 - i : step->kind == ROTATE ? (i + 1) % LENGTH : i];
            if (step->kind == ADD) *y += b.items[i];
            if (step->kind == MUL) *y *= b.items[i];
            if (step->kind == SCATTER) *y = i == 1 ? a.items[0] : variables[step->variable].items[i];
            if (step->kind == ASSIGN_ADD) *y += variables[step->variable].items[i];
        }
        if (writes(n)) variables[step->variable] = step->value;
    }
}

static bool must_follow(int n, int write) {
    bool is_next_write = steps[n].kind == SCATTER && steps[n].variable == steps[write].variable;
    return is_next_write || steps[n].ancestors >> write & 1;
}

static bool may_fail_after_write(void) {
    for (int n = FIRST_STEP; n < step_count; n++)
        for (int before = FIRST_STEP; before < n && (!writes(n) || steps[n].kind == SCATTER); before++)
            if (writes(before) && must_follow(n, before)) return true;
    return false;
}

/* ---- Comparing ---- */

static Vector random_vector(void) {
    return (Vector){{(uint32_t)any(1, 99), (uint32_t)any(1, 99), (uint32_t)any(1, 99)}};
}

static GETensor *wrap(void *data, int64_t count) {
    return GETensorWrap(&GE_DESC(GE_DT_INT32, count), data, (size_t)count * sizeof(int32_t), NULL, NULL);
}

static void expect(GETensor *tensor, Vector expected, const char *what, uint64_t seed) {
    if (GETensorGetSize(tensor) != sizeof expected || memcmp(GETensorGetData(tensor), &expected, sizeof expected) != 0)
        fail_msg("seed %llu: %s is wrong", (unsigned long long)seed, what);
    GETensorDestroy(tensor);
}

static void check_run(Vector *variables, int32_t divisor_value, uint64_t seed) {
    Vector x = random_vector();
    GETensor *inputs[] = {wrap(&x, LENGTH), wrap(&divisor_value, 1), wrap(&(int32_t){1}, 1)};
    GETensor *got[OUTPUTS] = {0}, *stored[VARIABLES] = {0};
    GEStatus status = GESessionRunGraph(session, 0, inputs, COUNT_OF(inputs), got, OUTPUTS);
    if (divisor_value) assert_ok(status);
    if (!status) walk(variables, x);
    for (int i = 0; !status && i < OUTPUTS; i++) expect(got[i], steps[outputs[i]].value, "an output", seed);
    assert_ok(GESessionGetVariables(session, names, stored, VARIABLES));
    for (int i = 0; i < VARIABLES; i++) expect(stored[i], variables[i], names[i], seed);
    for (size_t i = 0; i < COUNT_OF(inputs); i++) GETensorDestroy(inputs[i]);
}

static void check_seed(uint64_t seed) {
    static const GEOption settings[][2] = {{{0}}, {{"ge.oo.level", "O1"}}, {{"minige.checkFinite", "1"}}};
    random_seed(seed);
    build_graph();
    for (size_t n = 0; n < COUNT_OF(settings); n++) {
        Vector variables[VARIABLES];
        for (int i = 0; i < VARIABLES; i++) {
            variables[i] = random_vector();
            GETensor *value = wrap(&variables[i], LENGTH);
            assert_ok(GESessionSetVariables(session, &names[i], &value, 1));
            GETensorDestroy(value);
        }
        assert_ok(GESessionAddGraph(session, 0, graph, settings[n]));
        check_run(variables, 1, seed);
        if (!may_fail_after_write()) check_run(variables, 0, seed);
        check_run(variables, 1, seed);
        assert_ok(GESessionRemoveGraph(session, 0));
    }
}

static uint64_t seed_count = 3000;

static void reads_and_writes_follow_the_edges(void **state) {
    for (uint64_t seed = 0; seed < seed_count; seed++) check_seed(seed);
}

/* An argument asks for more seeds. */
int main(int argc, char **argv) {
    if (argc > 1) seed_count = strtoull(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {TEST(reads_and_writes_follow_the_edges)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
