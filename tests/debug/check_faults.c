/* GECheckOp on operators that are broken on purpose. Each should double x, in blocks. */
#include "harness.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum {
    SOUND,
    READS_PAST_END,
    READS_BEFORE_START,
    WRITES_PAST_END,
    WRITES_BEFORE_START,
    OVERRUNS_WORKSPACE,
    READS_PAST_WORKSPACE,
    OVERRUNS_SCRATCH,
    SKIPS_TAIL,
    SKIPS_IN_RARE_KEY,
    OVERLAPS,
    SHARES_WORKSPACE,
    READS_EARLIER_BLOCK,
    KEEPS_STATE,
    RACES,
    ADDS_TO_OUTPUT,
    TRUSTS_WORKSPACE,
    TRUSTS_SCRATCH,
    COUNTS_CORES,
    CHANGES_INPUT,
    NOT_IN_PLACE,
    FORGETS_TAIL,
    MISCALCULATES,
    LOSES_NAN,
    DIVIDES_BY_EMPTY,
    ABORTS,
    EXITS,
    HANGS
} Flaw;

static Flaw flaw_of(const GEContext *context) { return (Flaw)GEContextGetOpDef(context)->variant; }
static size_t count_of(const GEContext *context) {
    return (size_t)GEShapeGetShapeSize(GEContextGetInputShape(context, 0));
}

static size_t per_block(const GEContext *context) { return count_of(context) <= 64 ? 4 : 256; }

static GEStatus infer_shape(GEContext *context) {
    /* What x86 does by itself. */
    if (flaw_of(context) == DIVIDES_BY_EMPTY && !count_of(context)) raise(SIGFPE);
    return GEInferShapeSameAsInput(context);
}

/* Key 1 takes a tensor that outgrows the second-level cache, on several cores. */
static GEStatus tiling(GEContext *context) {
    const GEPlatformInfo *platform = GEContextGetPlatformInfo(context);
    size_t count = count_of(context);
    GEContextSetTilingKey(context, count * sizeof(float) > platform->l2_bytes && platform->core_count > 2);
    GEContextSetBlockDim(context,
                         (count + (flaw_of(context) == SKIPS_TAIL ? 0 : per_block(context) - 1)) / per_block(context));
    GEContextSetWorkspaceSize(context, count * sizeof(float));
    GEContextSetScratchSize(context, sizeof(float));
    return GE_SUCCESS;
}

static GEStatus kernel(GEContext *context, size_t block) {
    static size_t calls;
    static _Atomic float shared;
    const volatile float *x = GEContextGetInputData(context, 0);
    volatile float *y = GEContextGetOutputData(context, 0), *workspace = GEContextGetWorkspace(context),
                   *scratch = GEContextGetScratch(context);
    size_t count = count_of(context), start = block * per_block(context),
           end = start + per_block(context) < count ? start + per_block(context) : count;
    Flaw flaw = flaw_of(context);
    if (flaw == OVERLAPS && block) start--;
    if (flaw == SKIPS_IN_RARE_KEY && GEContextGetTilingKey(context)) start++;
    for (size_t i = start; i < end; i++) y[i] = 2 * x[i] + (flaw == ADDS_TO_OUTPUT ? y[i] : 0);
    switch (flaw) {
    case READS_PAST_END: *scratch = x[end]; break;
    case READS_BEFORE_START: *scratch = *(x + start - 1); break;
    case WRITES_PAST_END: y[count] = 0; break;
    case WRITES_BEFORE_START: y[-2] = 0; break;
    case OVERRUNS_WORKSPACE: workspace[start + 1] = 1; break;
    case READS_PAST_WORKSPACE: *scratch = workspace[end + 16]; break;
    case OVERRUNS_SCRATCH: scratch[1] = 1; break;
    case SHARES_WORKSPACE: *workspace = 1; break;
    case READS_EARLIER_BLOCK: y[start] += block ? y[start - 1] : 0; break;
    case KEEPS_STATE: y[start] = (float)calls++; break;
    case RACES:
        shared = y[start];
        if (block < 2) usleep(1000);
        y[start] = shared;
        break;
    case TRUSTS_WORKSPACE: y[start] += workspace[start]; break;
    case TRUSTS_SCRATCH: y[start] += *scratch; break;
    case COUNTS_CORES: y[start] += (float)GEContextGetPlatformInfo(context)->core_count; break;
    case CHANGES_INPUT: ((volatile float *)x)[start] = 7; break;
    case NOT_IN_PLACE: y[start] = 2 * x[start]; break;
    case MISCALCULATES: y[end - 1] += end == 7 ? 0.5f : 0; break;
    case LOSES_NAN: y[start] = isnan(y[start]) ? 0 : y[start]; break;
    case ABORTS: abort();
    case EXITS: _exit(3);
    case HANGS: pause(); break;
    default: break;
    }
    if (flaw != FORGETS_TAIL || !block) GEContextRunTail(context, start, end - start);
    return GE_SUCCESS;
}

static void reference(const GEContext *context, const double *const *inputs, double *const *outputs) {
    for (size_t i = 0, count = count_of(context); i < count; i++) outputs[0][i] = 2 * inputs[0][i];
}

static const char *register_flawed(Flaw flaw) {
    static char types[HANGS + 1][16];
    snprintf(types[flaw], sizeof *types, "Double%d", flaw);
    bool takes_tail = flaw == SOUND || flaw == FORGETS_TAIL, is_in_place = flaw == SOUND || flaw == NOT_IN_PLACE;
    GEOpDef def =
        GE_OP_DEF(types[flaw], .inputs = "x", .outputs = "y", .dtypes = GE_DTYPE(GE_DT_FLOAT), .variant = flaw,
                  .flags = (takes_tail ? GE_OP_TAKES_TAIL : 0) | (is_in_place ? GE_OP_IN_PLACE : 0),
                  .infer_shape = infer_shape, .tiling = tiling, .kernel = kernel);
    assert_ok(GERegisterOp(&def));
    return types[flaw];
}

static void a_sound_operator_passes(void **state) {
    GEOpCheckResult result;
    GEOpCheck registered = GE_OP_CHECK(register_flawed(SOUND), .reference = reference, .cases = 5);
    assert_ok(GERegisterOpCheck(&registered));
    assert_ok(GECheckOp(&(GEOpCheck)GE_OP_CHECK(registered.type, .cases = 100), &result));
    assert_true(result.has_reference);
    assert_int_equal(result.fault, GE_FAULT_NONE);
    assert_int_equal(result.case_count, 100);
    assert_int_equal(result.refused_count, 0);
    assert_int_equal(result.tiling_key_count, 2);
    assert_int_equal(result.tiling_keys[1], 1);
}

static void each_fault_is_explained_with_its_smallest_case(void **state) {
    static const struct {
        Flaw flaw;
        GEFault fault;
        const char *explanation, *smallest;
    } rows[] = {
        {READS_PAST_END, GE_FAULT_READ_OUTSIDE, "reads outside input x: element 1, where it has 1", "[] ="},
        {READS_BEFORE_START, GE_FAULT_READ_OUTSIDE, "reads outside input x: element -1,", "[] ="},
        {WRITES_PAST_END, GE_FAULT_WRITE_OUTSIDE, "writes outside output y: element 1, where it has 1", "[] ="},
        {WRITES_BEFORE_START, GE_FAULT_WRITE_OUTSIDE, "writes outside output y: element -2,", "[] ="},
        {OVERRUNS_WORKSPACE, GE_FAULT_WRITE_OUTSIDE, "writes outside the workspace: byte 4, where it has 4", "[] ="},
        {READS_PAST_WORKSPACE, GE_FAULT_READ_OUTSIDE, "reads outside the workspace: byte 68, where it has 4", "[] ="},
        {OVERRUNS_SCRATCH, GE_FAULT_WRITE_OUTSIDE, "writes outside the scratch: byte 4, where it has 4", "[] ="},
        {SKIPS_TAIL, GE_FAULT_UNWRITTEN, "no block writes element [] of output y", "[] ="},
        {SKIPS_IN_RARE_KEY, GE_FAULT_UNWRITTEN, "no block writes element [0] of output y (blocks: 9, tiling key 1)",
         "[2049]"},
        {OVERLAPS, GE_FAULT_OVERLAP, "block 0 and block 1 of 2 (tiling key 0) both write element [3] of output y",
         "[5]"},
        {SHARES_WORKSPACE, GE_FAULT_OVERLAP, "both write byte 0 of the workspace", "[5]"},
        {READS_EARLIER_BLOCK, GE_FAULT_ORDER, "element [4] of output y depends on the order", "[5]"},
        {KEEPS_STATE, GE_FAULT_ORDER, "on state that the kernel keeps", "[] ="},
        {RACES, GE_FAULT_ORDER, "they race", "x float32"},
        {ADDS_TO_OUTPUT, GE_FAULT_DIRTY_READ, "on what an output held before", "[] ="},
        {TRUSTS_WORKSPACE, GE_FAULT_DIRTY_READ, "on what the workspace held before", "[] ="},
        {TRUSTS_SCRATCH, GE_FAULT_DIRTY_READ, "on what the scratch held before", "[] ="},
        {COUNTS_CORES, GE_FAULT_CORE_COUNT, "on one core", "minige.threads=2"},
        {CHANGES_INPUT, GE_FAULT_INPUT_CHANGED, "it changes element [] of input x", "[] ="},
        {NOT_IN_PLACE, GE_FAULT_FLAG, "it declares GE_OP_IN_PLACE", "[] ="},
        {FORGETS_TAIL, GE_FAULT_FLAG, "GEContextRunTail 0 times for element 4", "[5]"},
        {MISCALCULATES, GE_FAULT_MISMATCH, "output y disagrees with the reference", "[7]"},
        {LOSES_NAN, GE_FAULT_MISMATCH, "nan", "with edge values"},
        {DIVIDES_BY_EMPTY, GE_FAULT_CRASH, "a hook other than the kernel crashes: it divides an integer by zero",
         "[0]"},
        {ABORTS, GE_FAULT_CRASH, "block 0 of 1 (tiling key 0) crashes", "[] ="},
        {EXITS, GE_FAULT_CRASH, "a hook ends the process", "[] ="},
        {HANGS, GE_FAULT_HANG, "does not end", "the case: x"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        GEOpCheckResult result;
        GEOpCheck check = GE_OP_CHECK(register_flawed(rows[i].flaw), .seconds = rows[i].flaw == HANGS,
                                      .reference = rows[i].fault == GE_FAULT_MISMATCH ? reference : NULL);
        GEStatus status = GECheckOp(&check, &result);
        assert_fails(status, rows[i].explanation);
        assert_fails(status, rows[i].smallest);
        assert_int_equal(status, GE_FAILED);
        assert_int_equal(result.fault, rows[i].fault);
    }
}

static GEStatus add_blindly(GEContext *context, size_t block) {
    const float *a = GEContextGetInputData(context, 0), *b = GEContextGetInputData(context, 1);
    float *y = GEContextGetOutputData(context, 0);
    for (int64_t i = 0, count = GEShapeGetShapeSize(GEContextGetOutputShape(context, 0)); i < count; i++)
        y[i] = a[i] + b[i];
    return GE_SUCCESS;
}

static void broadcasts_and_dtypes_are_tried(void **state) {
    GEOpDef def = GE_OP_DEF("BlindAdd", .inputs = "a, b", .outputs = "y", .infer_shape = GEInferShapeBroadcast,
                            .kernel = add_blindly);
    assert_ok(GERegisterOp(&def));
    assert_fails(GECheckOp(&(GEOpCheck)GE_OP_CHECK("BlindAdd", .examples = "[n], [n]"), NULL), "BlindAdd: ");
    assert_null(strstr(GEGetErrorMsg(), "float32"));
    assert_ok(GECheckOp(&(GEOpCheck)GE_OP_CHECK("BlindAdd", .examples = "float32[n], float32[n]", .cases = 20), NULL));
    def.type = "BlindFloatAdd";
    def.dtypes = GE_DTYPE(GE_DT_FLOAT);
    assert_ok(GERegisterOp(&def));
    assert_fails(GECheckOp(&(GEOpCheck)GE_OP_CHECK(def.type), NULL), "reads outside input");
}

static void a_quarter(const GEContext *context, const double *const *inputs, double *const *outputs) {
    for (size_t i = 0, count = count_of(context); i < count; i++) outputs[0][i] = 0.25;
}

static void numbers_are_read_as_people_write_them(void **state) {
    const char *examples = "float32[n + 1] = {0.25, .25, 25e-2, 0.025E+1}\r\n| float32[2e] in 2.5e-1..0.25";
    assert_ok(
        GECheckOp(&(GEOpCheck)GE_OP_CHECK("Abs", .reference = a_quarter, .examples = examples, .cases = 8), NULL));
}

static void bad_requests_are_refused(void **state) {
    static const char *const rows[][2] = {
        {"[n", "example 1 of Cumsum: expected a comma or the closing bracket at the end"},
        {"[n] | float[n]", "example 2 of Cumsum: expected an input such as"},
        {"[n]; _outputs=-1", "must not be negative"},
        {"[n] in 0", "expected .."},
        {"[n]; revers=true", "did you mean reverse?"},
        {"[n]; reverse=3", "true or false"},
        {"[n], [n], [n]", "expected at most 2 inputs"},
        {"[n], int32[]={5}", "needs other examples. One error was: Cumsum"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_fails(GECheckOp(&(GEOpCheck)GE_OP_CHECK("Cumsum", .examples = rows[i][0], .cases = 1), NULL),
                     rows[i][1]);
    assert_fails(GECheckOp(NULL, NULL), "GE_OP_CHECK");
    assert_fails(GECheckOp(&(GEOpCheck)GE_OP_CHECK("Cumsun"), NULL), "did you mean Cumsum");
    assert_fails(GECheckOp(&(GEOpCheck)GE_OP_CHECK("While"), NULL), "nothing to check");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_operator_passes),
        cmocka_unit_test(each_fault_is_explained_with_its_smallest_case),
        cmocka_unit_test(broadcasts_and_dtypes_are_tried),
        cmocka_unit_test(numbers_are_read_as_people_write_them),
        cmocka_unit_test(bad_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
