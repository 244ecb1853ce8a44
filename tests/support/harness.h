/* The operator harness: a case is a row, checked against a plain reference in every configuration of the engine. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ge/ge.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Fails the test with the engine's message unless the call succeeds. */
#define assert_ok(call) assert_ok_at(call, __FILE__, __LINE__)
void assert_ok_at(GEStatus status, const char *file, int line);

/* The call must fail with a message that contains `text`. */
#define assert_fails(call, text) assert_fails_at(call, text, __FILE__, __LINE__)
void assert_fails_at(GEStatus status, const char *text, const char *file, int line);

/* A call that makes an object must give NULL, and a message that contains `text`. */
#define assert_refused(call, text) assert_fails((call) ? GE_SUCCESS : GE_FAILED, text)

/* Group fixtures for cmocka: GEInitialize and GEFinalize. */
int start_engine(void **state);
int stop_engine(void **state);

/* Skips the test if SKIP_THREADS_AFTER_FORK is set: qemu-user and ThreadSanitizer cannot run those. */
void needs_threads_after_fork(void);

/* ---- Seeded random numbers ---- */

void random_seed(uint64_t seed);
int64_t random_integer(int64_t low, int64_t high); /* both ends included */
double random_real(double low, double high);

/* ---- Plain arrays, which references compute on ---- */

typedef long double Real; /* holds every value of every dtype exactly */

typedef struct {
    GEDataType dtype;
    GEShape shape;
    size_t count;
    Real *values; /* NULL for an omitted input or an output that is not checked */
} Array;

Array array_new(GEDataType dtype, GEShape shape); /* zeros */
void array_free(Array *array);
Array array_from_tensor(const GETensor *tensor);
GETensor *array_to_tensor(const Array *array, GEFormat format);

/* The nearest value of `dtype`; integers truncate and wrap. */
Real round_to_dtype(GEDataType dtype, Real value);

/* Between a flat index and one index for each axis. */
void unravel(const GEShape *shape, size_t flat, int64_t *out_index);
size_t ravel(const GEShape *shape, const int64_t *index);

/* The element of `array` that broadcasting puts at index `flat` of `shape`. */
Real broadcast_at(const Array *array, const GEShape *shape, size_t flat);

/* Fails unless |got - want| <= tolerance * max(|want|, floor) everywhere, NaN matches NaN, and integers are equal.
 * A tolerance below the dtype's own precision is raised to it. */
void assert_matches(const GETensor *got, const Array *want, double tolerance, double floor, const char *what);

/* ---- Cases ---- */

typedef struct {
    GETensorDesc desc;  /* a zeroed desc ends the inputs */
    bool is_omitted;    /* an optional input that is left out */
    bool is_const;      /* a Const node, not a Data node */
    bool has_specials;  /* NaN, infinities, signed zeros and the extreme integers are mixed in */
    double low, high;   /* the range of the random values; both zero: -2 to 2, or -9 to 9 for integers */
    const Real *values; /* given values instead of random ones */
} CaseInput;

/* FED(GE_DT_FLOAT, 2, 3) is a Data node with random values. For more, write {GE_DESC(...), .low = 1, .high = 2}. */
#define FED(...) ((CaseInput){.desc = GE_DESC(__VA_ARGS__)})
#define WEIGHT(...) ((CaseInput){.desc = GE_DESC(__VA_ARGS__), .is_const = true})
#define OMITTED ((CaseInput){.desc = GE_DESC(GE_DT_FLOAT), .is_omitted = true})
#define REALS(...) ((const Real[]){__VA_ARGS__})
#define CONST_SCALAR(dtype, value) ((CaseInput){.desc = GE_DESC(dtype), .is_const = true, .values = REALS(value)})
#define CONST_LIST(dtype, ...)                                                                                         \
    ((CaseInput){                                                                                                      \
        .desc = GE_DESC(dtype, GE_COUNT_OF(Real, __VA_ARGS__)), .is_const = true, .values = REALS(__VA_ARGS__)})

enum { MAX_CASE_PORTS = 16 };

typedef struct Case Case;
struct Case {
    const char *type;
    CaseInput inputs[MAX_CASE_PORTS];
    const GEAttr *attrs;
    size_t dynamic_outputs;

    /* Makes each output with array_new and fills it by the plain formula. */
    void (*reference)(const Case *test, const Array *inputs, Array *outputs);

    /* Instead of one node of `type`: adds any graph on top of the input nodes, and sets its outputs. */
    void (*build)(const Case *test, GEGraph *graph, GEOperator *const *inputs);

    const void *user;  /* for `reference` and `build` */
    double tolerance;  /* default 1e-5, or 1e-12 for double */
    double floor;      /* default 1 */
    size_t max_steps;  /* if set, the fused plan must have no more steps */
    const char *error; /* instead of a reference: the case must fail with this in its message */
};

/* Runs the case at every instruction level that the machine has, on 1 and 3 threads (which must give the same bits),
 * fused and unfused. Inputs end at an unreadable page, and outputs start as garbage. */
void check_case(const Case *test);

#define CHECK_CASES(...)                                                                                               \
    do {                                                                                                               \
        const Case cases[] = {__VA_ARGS__};                                                                            \
        for (size_t row = 0; row < COUNT_OF(cases); row++) check_case(&cases[row]);                                    \
    } while (0)

/* An attribute of the case, or NULL. */
const GEAttr *case_attr(const Case *test, const char *name);
