/* GECheckOp: runs the cases in a child process, and makes a failing one small. */
#include "base/float_mode.h"
#include "debug/check/trial.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_CASES = 400, DEFAULT_SECONDS = 30, TRIES_PER_CASE = 12, MOST_SHRINKS = 400 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Arena registered_arena; /* lives as long as the process, like the registry */
static LIST(GEOpCheck) registered;

static GEStatus copy_check(const GEOpCheck *check, GEOpCheck *out_copy) {
    *out_copy = (GEOpCheck){0};
    if (check && check->size >= offsetof(GEOpCheck, reference))
        memcpy(out_copy, check, MIN(check->size, sizeof *check));
    return out_copy->type ? GE_SUCCESS
                          : INVALID("expected a GEOpCheck with its size and a type, as GE_OP_CHECK makes it");
}

GEStatus GERegisterOpCheck(const GEOpCheck *check) {
    GEOpCheck copy;
    TRY(copy_check(check, &copy));
    pthread_mutex_lock(&lock);
    GEStatus status = LIST_PUSH(&registered_arena, registered, copy);
    pthread_mutex_unlock(&lock);
    return status;
}

static void fill_gaps(GEOpCheck *check, const GEOpCheck *other) {
    if (!check->reference) check->reference = other->reference;
    if (!check->tolerance) check->tolerance = other->tolerance;
    if (!check->examples) check->examples = other->examples;
    if (!check->cases) check->cases = other->cases;
    if (!check->seed) check->seed = other->seed;
    if (!check->seconds) check->seconds = other->seconds;
}

static GEStatus prepare_subject(const GEOpCheck *given, Arena *arena, Subject *subject) {
    GEOpCheck *check = &subject->check;
    TRY(copy_check(given, check));
    if (!(subject->info = GEGetOpInfo(check->type))) return GE_PARAM_INVALID;
    if (registry_find(check->type)->role != ROLE_COMPUTE)
        return FAIL(GE_UNSUPPORTED, "%s is part of a graph's structure, and computes nothing to check", check->type);
    pthread_mutex_lock(&lock);
    for (size_t i = registered.count; i--;)
        if (!strcmp(registered.items[i].type, check->type)) fill_gaps(check, &registered.items[i]);
    pthread_mutex_unlock(&lock);
    fill_gaps(
        check,
        &(GEOpCheck){.examples = builtin_examples(check->type), .cases = DEFAULT_CASES, .seconds = DEFAULT_SECONDS});
    if (!(check->tolerance >= 0)) return INVALID("expected a tolerance of 0 or more, got %g", check->tolerance);

    /* Every kernel becomes a step of its own, those that pack weights too. */
    subject->options = options_default();
    subject->options.constant_folding = false;
    subject->options.optimization_switch = "HeadAndTailFusion:off";
    return check->examples ? parse_examples(subject->info, check->examples, arena, &subject->examples)
                           : guess_examples(subject->info, arena, &subject->examples);
}

static void try_all_cases(const Subject *subject, Verdict *verdict) {
    GEOpCheckResult *result = &verdict->result;
    size_t wanted = subject->check.cases;
    for (size_t number = 0; result->case_count < wanted && number / TRIES_PER_CASE < wanted; number++) {
        Case test = case_generate(subject, number);
        GEStatus status = try_case(subject, &test);
        result->case_count += !status;
        result->refused_count += status != GE_SUCCESS;
        if (status && (test.dtype == GE_DT_FLOAT || !*verdict->message))
            snprintf(verdict->message, sizeof verdict->message, "%s", GEGetErrorMsg());
    }
}

/* Tries one case, or all if `test` is NULL. The verdict is all that tells how the child ended, since a host may reap
 * its children itself. */
static GEStatus try_in_child(const Subject *subject, const Case *test, Verdict *verdict) {
    *verdict = (Verdict){0};
    fflush(stdout); /* else the child would print it again */
    pid_t child = fork();
    if (child < 0) return FAIL(GE_MEMALLOC_FAILED, "cannot start a process for the check: %m");
    if (!child) {
        guard_begin(verdict);
        float_mode_enter();
        GESetLogLevel(GE_LOG_NONE);
        if (test) try_case(subject, test);
        if (!test) try_all_cases(subject, verdict);
        guard_end();
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    if (verdict->is_finished) return GE_SUCCESS;
    verdict->result.fault = GE_FAULT_CRASH;
    snprintf(verdict->message, sizeof verdict->message, "a hook ends the process");
    return GE_SUCCESS;
}

typedef struct {
    const Subject *subject;
    Verdict *shared, smallest;
    size_t tries;
} Shrinker;

/* Takes the case if it has the same fault. */
static bool shrink_to(Shrinker *shrinker, Case test) {
    if (shrinker->tries++ >= MOST_SHRINKS || try_in_child(shrinker->subject, &test, shrinker->shared)) return false;
    if (shrinker->shared->result.fault != shrinker->smallest.result.fault) return false;
    shrinker->smallest = *shrinker->shared;
    return true;
}

#define SHRINK_FIELD(shrinker, field, simplest)                                                                        \
    do {                                                                                                               \
        Case simpler = (shrinker)->smallest.test;                                                                      \
        simpler.field = simplest;                                                                                      \
        if (simpler.field != (shrinker)->smallest.test.field) shrink_to(shrinker, simpler);                            \
    } while (0)

static bool shrink_size_to(Shrinker *shrinker, size_t letter, int64_t size) {
    Case test = shrinker->smallest.test;
    test.sizes[letter] = size;
    return shrink_to(shrinker, test);
}

/* Faults come and go with the size, so the first few are all tried before the rest is bisected. */
static void shrink_size(Shrinker *shrinker, size_t letter) {
    enum { FEW = 9 };
    const int64_t *size = &shrinker->smallest.test.sizes[letter];
    for (int64_t small = 1; small <= FEW && small < *size; small++) shrink_size_to(shrinker, letter, small);
    for (int64_t passing = FEW; passing + 1 < *size;) {
        int64_t middle = MIN(2 * passing - 1, (passing + *size) / 2);
        if (!shrink_size_to(shrinker, letter, middle)) passing = middle;
    }
}

/* An earlier example may show the fault too: with the same sizes, or with all of them in its first letter. */
static void shrink_example(Shrinker *shrinker) {
    const Subject *subject = shrinker->subject;
    Case found = shrinker->smallest.test;
    int64_t product = 1;
    for (size_t letter = 0; letter < LETTERS; letter++)
        if (example_of(subject, &found)->letters >> letter & 1) product *= found.sizes[letter];
    for (size_t i = 0; i < 2 * found.example; i++) {
        Case test = found;
        test.example = i / 2;
        uint32_t letters = example_of(subject, &test)->letters;
        for (size_t letter = 0; letter < LETTERS; letter++)
            if (i % 2 || !(example_of(subject, &found)->letters >> letter & 1)) test.sizes[letter] = 1;
        if (i % 2 && letters) test.sizes[__builtin_ctz(letters)] = product;
        if (case_size(subject, &test) <= case_size(subject, &found) && shrink_to(shrinker, test)) return;
    }
}

static void shrink(Shrinker *shrinker) {
    const Case *test = &shrinker->smallest.test;
    SHRINK_FIELD(shrinker, has_edge_values, false);
    SHRINK_FIELD(shrinker, has_weights, false);
    SHRINK_FIELD(shrinker, flipped_attrs, 0);
    SHRINK_FIELD(shrinker, dtype, GE_DT_FLOAT);
    SHRINK_FIELD(shrinker, extra_cores, 0);
    SHRINK_FIELD(shrinker, platform, SMALLEST_PLATFORM);
    for (double size = INFINITY; case_size(shrinker->subject, test) < size;) {
        size = case_size(shrinker->subject, test);
        SHRINK_FIELD(shrinker, extra_cores, MIN(test->extra_cores, 1));
        shrink_example(shrinker);
        for (size_t letter = 0; letter < LETTERS; letter++)
            if (example_of(shrinker->subject, test)->letters >> letter & 1) shrink_size(shrinker, letter);
    }
    SHRINK_FIELD(shrinker, platform, 0);
}

static GEStatus check_subject(const Subject *subject, Verdict *shared, GEOpCheckResult *result) {
    const char *type = subject->check.type;
    TRY(try_in_child(subject, NULL, shared));
    *result = shared->result;
    result->has_reference = subject->check.reference;
    if (!result->fault && !result->case_count)
        return INVALID("%s refused all %zu cases, so the check needs %s. One error was: %s", type,
                       result->refused_count, subject->check.examples ? "other examples" : "an example of a valid call",
                       shared->message);
    if (!result->fault) return GE_SUCCESS;
    Shrinker shrinker = {subject, shared, *shared};
    if (result->fault != GE_FAULT_HANG) shrink(&shrinker);
    error_set("%s: %s\n%s case: ", type, shrinker.smallest.message,
              result->fault == GE_FAULT_HANG ? "the" : "smallest failing");
    case_describe(subject, &shrinker.smallest.test);
    return GE_FAILED;
}

GEStatus GECheckOp(const GEOpCheck *check, GEOpCheckResult *out_result) {
    GEOpCheckResult result = {0};
    Subject subject = {0};
    Arena arena = {0};
    Verdict *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    GEStatus status = shared == MAP_FAILED ? FAIL(GE_MEMALLOC_FAILED, "cannot map memory for the check: %m")
                                           : prepare_subject(check, &arena, &subject);
    if (!status) status = check_subject(&subject, shared, &result);
    if (shared != MAP_FAILED) munmap(shared, sizeof *shared);
    arena_free(&arena);
    if (out_result) *out_result = result;
    return status;
}
