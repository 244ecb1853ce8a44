/* Fails the Nth allocation, thread creation or file operation of a job, for every N, once and for good. */
#include "graphs.h"
#include "inject.h"
#include "target.h"

#include <ge/async.h>
#include <ge/es.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

static struct {
    GESession *session;
    GETensor *inputs[MAX_CASE_PORTS], *outputs[MAX_CASE_PORTS];
    size_t input_count, output_count;
} job;

/* A job is a list of steps. After a step has failed, doing it again must work. */
typedef GEStatus (*Step)(void);
#define STEPS(...) ((const Step[]){__VA_ARGS__, NULL})

static GEStatus made(const void *object) { return object ? GE_SUCCESS : GE_FAILED; }

static GEStatus open_session(void) {
    return made(job.session =
                    GESessionCreate((GEOption[]){{"minige.threads", "4"}, {"ge.optimizationSwitch", "a:on"}, {0}}));
}

static GEStatus add(GEGraph *graph, const GEOption *options) {
    GEStatus status = graph ? GESessionAddGraph(job.session, 0, graph, options) : GE_FAILED;
    GEGraphDestroy(graph);
    job.input_count = status ? 0 : GESessionGetGraphInputsSize(job.session, 0);
    job.output_count = status ? 0 : GESessionGetGraphOutputsSize(job.session, 0);
    return status;
}

static GEStatus feed(int64_t free_dim) {
    for (size_t i = 0; i < job.input_count; i++) {
        GETensorDestroy(job.inputs[i]);
        if (!(job.inputs[i] = make_input(job.session, i, free_dim))) return GE_FAILED;
    }
    return GE_SUCCESS;
}

static GEStatus feed_small(void) { return feed(2); }
static GEStatus feed_large(void) { return feed(400); }

static GEStatus run_once(void) {
    GETensor *before[MAX_CASE_PORTS];
    memcpy(before, job.outputs, sizeof before);
    GEStatus status = GESessionRunGraph(job.session, 0, job.inputs, job.input_count, job.outputs, job.output_count);
    if (status) assert_memory_equal(before, job.outputs, sizeof before);
    return status;
}

static void keep_result(GEStatus status, GETensor **outputs, size_t count, void *out_message) {
    snprintf(out_message, BUFSIZ, "%s", status ? GEGetErrorMsg() : "");
    for (size_t i = 0; i < count; i++) GETensorDestroy(job.outputs[i]), job.outputs[i] = outputs[i];
}

static GEStatus run_in_background(void) {
    char message[BUFSIZ];
    GEStatus status = GESessionRunGraphAsync(job.session, 0, job.inputs, job.input_count, keep_result, message);
    if (status) return status;
    assert_ok(GESessionSynchronize(job.session));
    return *message ? GE_FAILED : GE_SUCCESS;
}

static GEStatus print_reports(void) {
    FILE *sink = fopen("/dev/null", "we");
    GEStatus status = GE_SUCCESS;
    for (GEReport report = GE_REPORT_SUMMARY; !status && report <= GE_REPORT_DOT_AFTER; report++)
        status = GESessionPrintReport(job.session, 0, report, sink);
    fclose(sink);
    return status;
}

static GEStatus add_training(void) { return add(training_graph(), NULL); }
static GEStatus import_model(void) { return add(GEGraphParseOnnx("model.onnx", NULL), NULL); }
static GEStatus save_variables(void) { return GESessionSaveVariables(job.session, "saved.safetensors"); }
static GEStatus restore_variables(void) { return GESessionRestoreVariables(job.session, "saved.safetensors"); }
static GEStatus save_input(void) { return GETensorSaveToFile(job.inputs[0], "saved.npy"); }

static GEStatus load_input(void) {
    GETensorDestroy(job.inputs[0]);
    return made(job.inputs[0] = GETensorLoadFromFile("saved.npy", NULL));
}

/* ---- Checking a job ---- */

static uint64_t digest(uint64_t hash, GETensor *const *tensors, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < GETensorGetSize(tensors[i]); byte++)
            hash = hash * 1099511628211u + ((const uint8_t *)GETensorGetData(tensors[i]))[byte] + 1;
    return hash;
}

static uint64_t digest_variables(void) {
    GETensor *values[4] = {0};
    GESessionGetVariables(job.session, (const char *[]){"w", "momentum", "steps", "last"}, values, COUNT_OF(values));
    uint64_t hash = digest(0, values, COUNT_OF(values));
    for (size_t i = 0; i < COUNT_OF(values); i++) GETensorDestroy(values[i]);
    return hash;
}

/* Returns a digest of the job's results. Restarting the engine ends the pool's threads. */
static uint64_t finish(const Step *remaining) {
    for (; *remaining; remaining++) assert_ok((*remaining)());
    uint64_t hash = digest(digest_variables(), job.outputs, MAX_CASE_PORTS);
    for (size_t i = 0; i < MAX_CASE_PORTS; i++) GETensorDestroy(job.inputs[i]), GETensorDestroy(job.outputs[i]);
    GESessionDestroy(job.session);
    memset(&job, 0, sizeof job);
    assert_ok(GEFinalize() | GEInitialize(NULL));
    return hash;
}

static void assert_no_draft_is_left(void) { assert_int_equal(glob(".*.tmp", 0, NULL, &(glob_t){0}), GLOB_NOMATCH); }

static long fault_count;

/* Returns false once the step needs no more than `successes` calls. */
static bool fail_one_step(const Step *steps, const Step *victim, FaultKind kind, long successes, bool is_lasting,
                          uint64_t expected) {
    long blocks = live_blocks();
    for (; steps < victim; steps++) assert_ok((*steps)());
    uint64_t variables = digest_variables();
    GETensorClone(NULL); /* leaves a known message */
    fault_arm(kind, successes, is_lasting);
    GEStatus status = (*victim)();
    bool has_struck = fault_disarm(kind);
    fault_count += has_struck;
    if (status) {
        assert_true(has_struck);
        if (*victim != run_in_background) assert_string_not_equal(GEGetErrorMsg(), "the tensor is NULL");
        assert_int_equal(digest_variables(), variables);
        assert_no_draft_is_left();
    }
    assert_int_equal(finish(status ? victim : victim + 1), expected);
    assert_int_equal(live_blocks(), blocks);
    return has_struck;
}

static void fail_everywhere(FaultKind kind, const Step *steps) {
    uint64_t expected = finish(steps);
    long earlier_count = fault_count;
    for (const Step *victim = steps; *victim; victim++)
        for (int is_lasting = 0; is_lasting < 2; is_lasting++)
            for (long successes = 0; fail_one_step(steps, victim, kind, successes, is_lasting, expected);) successes++;
    assert_true(fault_count > earlier_count);
}

/* ---- Allocations ---- */

/* What has been allocated stays, so each attempt goes on where the last one failed. */
static void the_first_lookup_survives_allocation_faults(void **state) {
    const GEOpInfo *info = NULL;
    for (long successes = 0; !info; successes++) {
        fault_arm(FAULT_ALLOCATION, successes, true);
        info = GEGetOpInfo("Conv2D");
        fault_count += fault_disarm(FAULT_ALLOCATION);
        if (!info) assert_fails(GE_FAILED, "out of memory");
    }
    assert_string_equal(info->inputs[1].name, "filter");
}

static void training_survives_allocation_faults(void **state) {
    fail_everywhere(FAULT_ALLOCATION,
                    STEPS(open_session, add_training, feed_small, run_once, feed_large, run_once, save_variables,
                          save_input, run_once, restore_variables, load_input, run_in_background, print_reports));
}

static void fail_model(Bytes model) {
    write_file("model.onnx", model);
    fail_everywhere(FAULT_ALLOCATION, STEPS(open_session, import_model, feed_small, run_once, run_once));
}

static void models_survive_allocation_faults(void **state) { onnx_target.make_seeds(fail_model); }

static GEStatus add_preprocessing(void) {
    EsCGraphBuilder *builder = EsCreateGraphBuilder("image");
    EsCTensorHolder *image =
        EsCreateGraphInputWithDetails(builder, 0, "image", NULL, C_DT_FLOAT, C_FORMAT_NCHW, (int64_t[]){1, 3, 2, 2}, 4);
    EsSetGraphOutput(EsMul(EsRelu(image), EsCreateScalarFloat(builder, 2)), 0);
    GEGraph *graph = EsBuildGraphAndReset(builder);
    EsDestroyGraphBuilder(builder);
    return add(graph, (GEOption[]){{"ge.insertOpFile", "aipp.cfg"}, {0}});
}

static GEStatus feed_image(void) {
    return made(job.inputs[0] = GETensorCreate(&GE_DESC(GE_DT_UINT8, 12), "twelve bytes", 12));
}

static void preprocessing_survives_allocation_faults(void **state) {
    write_file("aipp.cfg", TEXT("aipp_op { aipp_mode: static input_format: RGB888_U8 related_input_name: \"image\" }"));
    fail_everywhere(FAULT_ALLOCATION, STEPS(open_session, add_preprocessing, feed_image, run_once));
}

static void fail_operator(Bytes seed) {
    for (long successes = 0;; successes++, fault_count++) {
        fault_arm(FAULT_ALLOCATION, successes, successes % 2);
        run_target(&operators_target, seed);
        if (!fault_disarm(FAULT_ALLOCATION)) return;
    }
}

static void operators_survive_allocation_faults(void **state) { operators_target.make_seeds(fail_operator); }

static void check_warm_run(Step add_graph) {
    assert_ok(open_session() || add_graph() || feed_small() || run_once() || run_once());
    fault_arm(FAULT_ALLOCATION, 0, true);
    GEStatus status = run_once();
    assert_false(fault_disarm(FAULT_ALLOCATION));
    assert_ok(status);
    finish(STEPS(NULL));
}

static void check_warm_model(Bytes model) {
    write_file("model.onnx", model);
    check_warm_run(import_model);
}

static void a_warm_run_allocates_nothing(void **state) {
    check_warm_run(add_training);
    onnx_target.make_seeds(check_warm_model);
}

/* ---- Threads and files ---- */

static GEStatus feed_enough_for_threads(void) { return feed(80000); }

static void runs_survive_thread_faults(void **state) {
    fail_everywhere(FAULT_THREAD,
                    STEPS(open_session, add_training, feed_enough_for_threads, run_once, run_in_background));
}

static void saving_survives_file_faults(void **state) {
    fail_everywhere(FAULT_FILE, STEPS(open_session, add_training, feed_small, run_once, save_variables, save_input,
                                      run_once, restore_variables, load_input, run_once));
}

/* The kernel's limit on file sizes stands for a disk that fills up. */
static void fill_the_disk(Step save) {
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    for (rlim_t room = 0;; room += 61, fault_count++) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
        GEStatus status = save();
        setrlimit(RLIMIT_FSIZE, &usual);
        if (!status) return assert_true(room > 0);
        assert_fails(status, "File too large");
        assert_no_draft_is_left();
        GETensor *old = GETensorLoadFromFile("saved.npy", NULL);
        GESession *other = GESessionCreate(NULL);
        assert_ok(old ? GESessionRestoreVariables(other, "saved.safetensors") : GE_FAILED);
        GESessionDestroy(other);
        GETensorDestroy(old);
    }
}

static void a_full_disk_leaves_the_old_file(void **state) {
    signal(SIGXFSZ, SIG_IGN);
    assert_ok(open_session() || add_training() || feed_small() || save_variables() || save_input());
    assert_ok(feed_large() || run_once());
    fill_the_disk(save_variables);
    fill_the_disk(save_input);

    FILE *full = fopen("/dev/full", "we");
    setbuf(full, NULL);
    assert_int_not_equal(GETensorPrint(job.inputs[0], full), GE_SUCCESS);
    assert_int_not_equal(GESessionPrintReport(job.session, 0, GE_REPORT_PLAN, full), GE_SUCCESS);
    fclose(full);
    finish(STEPS(run_once));
}

static int report_count(void **state) {
    for (FaultKind kind = 0; kind < FAULT_KINDS; kind++) fault_disarm(kind);
    print_message("%ld faults\n", fault_count);
    fault_count = 0;
    return 0;
}

#define COUNTED(test) cmocka_unit_test_teardown(test, report_count)

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        COUNTED(training_survives_allocation_faults),
        COUNTED(models_survive_allocation_faults),
        COUNTED(preprocessing_survives_allocation_faults),
        COUNTED(operators_survive_allocation_faults),
        COUNTED(runs_survive_thread_faults),
        COUNTED(saving_survives_file_faults),
        COUNTED(a_full_disk_leaves_the_old_file),
        cmocka_unit_test(a_warm_run_allocates_nothing),
    };
    const struct CMUnitTest cold[] = {COUNTED(the_first_lookup_survives_allocation_faults)};
    return cmocka_run_group_tests(cold, NULL, NULL) || cmocka_run_group_tests(tests, start_fuzzing, stop_onnx_tests);
}
