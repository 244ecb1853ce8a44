/* The collectives, on however many ranks run this program. With an argument, the last rank ends early that way. */
#include "build.h"
#include "harness.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef OWNS_MPI
#include <mpi.h>
#endif

#define GROUP GE_STRING("group", "hccl_world_group")
#define SUM GE_ATTRS(GE_STRING("reduction", "sum"), GROUP)

enum { MOST_TENSORS = 4 };

static int rank, ranks;
static size_t step_count; /* of the last run */

static bool is_last(void) { return rank == ranks - 1; }

/* Element i of a rank's tensors. */
static Real value_of(int owner, size_t i, GEDataType dtype) {
    if (i == 1 && owner == ranks / 2 && GE_DTYPE(dtype) & GE_DTYPES_FLOAT) return NAN;
    return round_to_dtype(dtype, (Real)((i * 7 + (size_t)owner * 5) % 9) - 3);
}

/* Feeds each Data node this rank's values, and destroys the graph. */
static GEStatus run(GEGraph *graph, const GEOption *options, const GETensorDesc *descs, GETensor **outputs) {
    GETensor *inputs[MOST_TENSORS];
    size_t count = GEGraphGetInputsSize(graph);
    for (size_t k = 0; k < count; k++) {
        Array array = array_new(descs[k].dtype, descs[k].shape);
        for (size_t i = 0; i < array.count; i++) array.values[i] = value_of(rank, i, array.dtype);
        inputs[k] = array_to_tensor(&array, GE_FORMAT_ND);
        array_free(&array);
    }
    GESession *session = GESessionCreate(options);
    GECompiledGraphSummary summary = {0};
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    GEStatus status = GESessionRunGraph(session, 0, inputs, count, outputs, GEGraphGetOutputsSize(graph));
    if (!status) assert_ok(GESessionGetCompiledGraphSummary(session, 0, &summary));
    step_count = summary.step_count;
    for (size_t k = 0; k < count; k++) GETensorDestroy(inputs[k]);
    GESessionDestroy(session), GEGraphDestroy(graph);
    return status;
}

static GEGraph *one_node(const char *type, const GEAttr *attrs) {
    GEGraph *graph = GEGraphCreate(type);
    GEGraphAddOutput(graph, OP_WITH(type, attrs, GEGraphAddData(graph, NULL, NULL)), 0, NULL);
    return graph;
}

static GEStatus run_sum(GEGraph *graph, const GEOption *options, GETensorDesc desc) {
    GETensor *y = NULL;
    GEStatus status = run(graph ? graph : one_node("HcomAllReduce", SUM), options, &desc, &y);
    GETensorDestroy(y);
    return status;
}

static Real combined(const char *reduction, size_t i, GEDataType dtype) {
    Real result = value_of(0, i, dtype);
    for (int owner = 1; owner < ranks; owner++) {
        Real value = value_of(owner, i, dtype);
        if (!strcmp(reduction, "sum")) result += value;
        if (!strcmp(reduction, "prod")) result *= value;
        if (*reduction == 'm' && (isnan(value) || (reduction[1] == 'a' ? value > result : value < result)))
            result = value;
    }
    return round_to_dtype(dtype, result);
}

/* `got`, which is destroyed, must hold the combined elements from `first` on. */
static void assert_combined(GETensor *got, const char *reduction, GETensorDesc desc, size_t first) {
    Array want = array_new(desc.dtype, desc.shape);
    for (size_t i = 0; i < want.count; i++) want.values[i] = combined(reduction, first + i, desc.dtype);
    assert_matches(got, &want, 0, 1, reduction);
    array_free(&want), GETensorDestroy(got);
}

/* ---- Results ---- */

static void reductions(void **state) {
    static const char *const names[] = {"sum", "prod", "max", "min"};
    static const GEDataType dtypes[] = {GE_DT_FLOAT, GE_DT_DOUBLE, GE_DT_BF16, GE_DT_INT8,
                                        GE_DT_UINT8, GE_DT_INT32,  GE_DT_INT64};
    for (size_t i = 0; i < COUNT_OF(names) * COUNT_OF(dtypes); i++) {
        const char *name = names[i % COUNT_OF(names)];
        GETensorDesc whole = GE_DESC(dtypes[i / COUNT_OF(names)], 2 * (int64_t)ranks, 35);
        GETensor *all = NULL, *share = NULL;
        assert_ok(run(one_node("HcomAllReduce", GE_ATTRS(GE_STRING("reduction", name), GROUP)), NULL, &whole, &all));
        assert_combined(all, name, whole, 0);
        const GEAttr *attrs = GE_ATTRS(GE_STRING("reduction", name), GROUP, GE_INT("rank_size", ranks));
        assert_ok(run(one_node("HcomReduceScatter", attrs), NULL, &whole, &share));
        assert_combined(share, name, GE_DESC(whole.dtype, 2, 35), 70 * (size_t)rank);
    }
    assert_ok(run_sum(NULL, NULL, GE_DESC(GE_DT_FLOAT, 0)));
}

/* `got`, which is destroyed, must hold `each` elements of every rank from `first` on. */
static void assert_joined(GETensor *got, GETensorDesc desc, int first, size_t each) {
    Array want = array_new(desc.dtype, desc.shape);
    for (size_t i = 0; i < want.count; i++) want.values[i] = value_of(first + (int)(i / each), i % each, desc.dtype);
    assert_matches(got, &want, 0, 1, "joined");
    array_free(&want), GETensorDestroy(got);
}

static void gather_and_broadcast(void **state) {
    GETensor *got[MOST_TENSORS] = {0}, *joined = NULL;
    assert_ok(run(one_node("HcomAllGather", GE_ATTRS(GROUP, GE_INT("rank_size", ranks))), NULL,
                  &GE_DESC(GE_DT_FLOAT16, 2, 3), &joined));
    assert_joined(joined, GE_DESC(GE_DT_FLOAT16, 2 * (int64_t)ranks, 3), 0, 6);

    GETensorDesc descs[] = {GE_DESC(GE_DT_INT8, 3), GE_DESC(GE_DT_FLOAT, 50000), GE_DESC(GE_DT_DOUBLE),
                            GE_DESC(GE_DT_BOOL, 0)};
    GEGraph *graph = GEGraphCreate("broadcast");
    GEOperator *inputs[MOST_TENSORS];
    for (size_t k = 0; k < MOST_TENSORS; k++) inputs[k] = GEGraphAddData(graph, NULL, NULL);
    GEOperator *op = GEGraphAddNode(graph, "HcomBroadcast", NULL, inputs, MOST_TENSORS,
                                    GE_ATTRS(GROUP, GE_INT("root_rank", ranks - 1)));
    GEOperatorCreateDynamicOutput(op, "y", MOST_TENSORS);
    GEGraphSetOutputs(graph, &op, 1);
    assert_ok(run(graph, NULL, descs, got));
    for (size_t k = 0; k < MOST_TENSORS; k++) assert_joined(got[k], descs[k], ranks - 1, SIZE_MAX);
}

/* Each rank creates them in another order. */
static void all_reduces_are_batched(void **state) {
    GETensorDesc descs[] = {GE_DESC(GE_DT_FLOAT, 5), GE_DESC(GE_DT_FLOAT, 50000), GE_DESC(GE_DT_FLOAT),
                            GE_DESC(GE_DT_FLOAT, 5)};
    GEGraph *graph = GEGraphCreate("batch");
    GEOperator *ops[MOST_TENSORS];
    GETensor *got[MOST_TENSORS] = {0};
    for (size_t k = 0; k < MOST_TENSORS; k++) ops[k] = GEGraphAddData(graph, NULL, NULL);
    for (size_t turn = 0; turn < MOST_TENSORS; turn++) {
        size_t k = (turn + (size_t)rank) % MOST_TENSORS;
        GEOperator *sum = GEGraphAddNode(graph, "HcomAllReduce", (char[]){(char)('a' + k), 0}, &ops[k], 1, SUM);
        ops[k] = OP_WITH("Maximum", NULL, sum, sum);
    }
    GEGraphSetOutputs(graph, ops, MOST_TENSORS);
    assert_ok(run(graph, NULL, descs, got));
    assert_in_range(step_count, 1, 1 + MOST_TENSORS);
    for (size_t k = 0; k < MOST_TENSORS; k++) assert_combined(got[k], "sum", descs[k], 0);
}

/* The second all-reduce needs the first, and the gradient passes back through all four. */
static void gradients_pass_collectives(void **state) {
    GEGraph *graph = GEGraphCreate("gradient");
    GEOperator *x = GEGraphAddData(graph, NULL, NULL), *gradient;
    GEOperator *y = OP_WITH("HcomAllReduce", SUM, OP_WITH("HcomAllReduce", SUM, x));
    y = OP_WITH("HcomAllGather", GE_ATTRS(GROUP, GE_INT("rank_size", ranks)), y);
    y = OP_WITH("HcomReduceScatter", GE_ATTRS(GE_STRING("reduction", "sum"), GROUP, GE_INT("rank_size", ranks)), y);
    GEGraphAddGradients(graph, y, &x, 1, &gradient);
    GEGraphSetOutputs(graph, &gradient, 1);
    GETensor *got = NULL;
    assert_ok(run(graph, NULL, &GE_DESC(GE_DT_FLOAT), &got));
    assert_true(*(float *)GETensorGetData(got) == (float)(ranks * ranks * ranks));
    GETensorDestroy(got);
}

/* ---- Errors reach every rank, and the next run works ---- */

static void disagreements(void **state) {
    if (ranks == 1) return;
    assert_fails(run_sum(NULL, NULL, GE_DESC(GE_DT_FLOAT, 4 + is_last())), "sum of float32 [5]");
    assert_fails(run_sum(NULL, NULL, is_last() ? GE_DESC(GE_DT_FLOAT, 3, 2) : GE_DESC(GE_DT_FLOAT, 2, 3)), "disagree");
    assert_fails(run_sum(NULL, NULL, GE_DESC(is_last() ? GE_DT_FLOAT16 : GE_DT_FLOAT, 4)), "float16");
    assert_fails(run_sum(NULL, NULL, GE_DESC(GE_DT_FLOAT, rank ? 4 : 0)), "[0]");
    const GEAttr *attrs = GE_ATTRS(GE_STRING("reduction", is_last() ? "max" : "sum"), GROUP);
    assert_fails(run_sum(one_node("HcomAllReduce", attrs), NULL, GE_DESC(GE_DT_FLOAT, 4)), "max of");

    /* The last rank cannot even compile, so it never reaches the collective. */
    GEGraph *graph = GEGraphCreate("uncompiled");
    GEOperator *sum = OP_WITH("HcomAllReduce", SUM, GEGraphAddData(graph, NULL, NULL));
    GEGraphAddOutput(graph, OP_WITH("Add", NULL, sum, GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_FLOAT, 4), NULL)), 0,
                     NULL);
    assert_fails(run_sum(graph, NULL, GE_DESC(GE_DT_FLOAT, 4 + is_last())), "do not broadcast");

    graph = one_node("HcomAllReduce", SUM);
    if (is_last()) OP_WITH("HcomAllReduce", SUM, GEGraphGetOp(graph, 1));
    assert_fails(run_sum(graph, NULL, GE_DESC(GE_DT_FLOAT, 4)), "has finished its run");
    assert_ok(run_sum(NULL, NULL, GE_DESC(GE_DT_FLOAT, 4)));
}

static void bad_settings(void **state) {
    GETensorDesc desc = GE_DESC(GE_DT_FLOAT, 4);
    assert_fails(run_sum(one_node("HcomAllGather", GE_ATTRS(GROUP, GE_INT("rank_size", ranks + 1))), NULL, desc),
                 "rank_size is");
    assert_fails(run_sum(one_node("HcomAllReduce", GE_ATTRS(GE_STRING("reduction", "mean"), GROUP)), NULL, desc),
                 "mean");
    assert_fails(run_sum(one_node("HcomAllReduce", GE_ATTRS(GE_STRING("reduction", "sum"), GE_STRING("group", "mine"))),
                         NULL, desc),
                 "only group");
}

static GEStatus run_with_text(const char *table, int id) {
    char path[] = "/tmp/minige-ranks-XXXXXX", number[16];
    int file = mkstemp(path);
    assert_int_equal(write(file, table, strlen(table)), strlen(table));
    close(file);
    snprintf(number, sizeof number, "%d", id);
    GEStatus status = run_sum(NULL, (GEOption[]){{"ge.exec.rankTableFile", path}, {"ge.exec.rankId", number}, {0}},
                              GE_DESC(GE_DT_FLOAT, 4));
    unlink(path);
    return status;
}

/* `first` is the JSON of the first rank_id. */
static GEStatus run_with_table(int listed, const char *first, int id) {
    char table[1024];
    int length = sprintf(table, "{\"version\": \"1.0\",\r\n\"server_list\": [{\"device\": [{\"rank_id\": %s}", first);
    for (int i = 1; i < listed; i++) length += sprintf(table + length, ", {\"rank_id\": \"%d\"}", i);
    sprintf(table + length, "]}]}\r\n");
    return run_with_text(table, id);
}

static void options_must_agree_with_mpi(void **state) {
    assert_ok(run_with_table(ranks, "\"0\"", rank));
    assert_ok(run_with_table(ranks, "0", rank));
    assert_fails(run_with_table(ranks + 1, "0", rank), "but the job has");
    assert_fails(run_with_table(ranks, "0", rank + is_last()), "ge.exec.rankId is");
    assert_fails(run_with_table(ranks, "0.5", rank), "device 0 needs a rank_id");
    assert_fails(run_with_table(ranks, "0,", rank), "not valid JSON at line 2");
    assert_fails(run_with_text("{}", rank), "a list named server_list");
    if (ranks > 1) assert_fails(run_with_table(ranks, "1", rank), "rank_id 1 is listed twice");
    assert_fails(run_sum(NULL, (GEOption[]){{"ge.exec.rankTableFile", "/nonexistent"}, {0}}, GE_DESC(GE_DT_FLOAT)),
                 "rankTableFile");
}

static int lose_a_rank(const char *how) {
    if (run_sum(NULL, NULL, GE_DESC(GE_DT_FLOAT, 4))) return 2;
    if (is_last() && !strcmp(how, "kill")) raise(SIGKILL);
    if (is_last()) return 0;
    if (run_sum(NULL, NULL, GE_DESC(GE_DT_FLOAT, 4))) fprintf(stderr, "%s\n", GEGetErrorMsg());
    return 1;
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reductions),
        cmocka_unit_test(gather_and_broadcast),
        cmocka_unit_test(all_reduces_are_batched),
        cmocka_unit_test(gradients_pass_collectives),
        cmocka_unit_test(disagreements),
        cmocka_unit_test(bad_settings),
        cmocka_unit_test(options_must_agree_with_mpi),
    };
#ifdef OWNS_MPI
    MPI_Init(&argc, &argv);
#endif
    const char *expected = getenv("OMPI_COMM_WORLD_SIZE");
    if (GEInitialize((GEOption[]){{"minige.threads", "1"}, {0}}) || GEGetRank(&rank, &ranks))
        return fprintf(stderr, "%s\n", GEGetErrorMsg()), 2;
    if (ranks != (expected ? strtol(expected, NULL, 10) : 1))
        return fprintf(stderr, "the world has %d ranks\n", ranks), 2;
    int failures = argc > 1 ? lose_a_rank(argv[1]) : cmocka_run_group_tests(tests, NULL, NULL);
    GEFinalize();
#ifdef OWNS_MPI
    MPI_Finalize();
#endif
    return failures;
}
