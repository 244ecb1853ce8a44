/* Fused groups beside the same work as one hand-written loop, vectorised for this CPU and split over two threads. */
#include "build.h"
#include "timing.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#ifdef __x86_64__
#define FOR_THIS_CPU __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_THIS_CPU
#endif

typedef struct {
    const float *a, *b, *c, *d;
    float *x, *y, *z;
} Arrays;

/* A loop does rows [start, end) of `columns` each. */
#define LOOP(name, columns, body)                                                                                      \
    FOR_THIS_CPU static void name##_rows(const float *restrict a, const float *restrict b, const float *restrict c,    \
                                         const float *restrict d, float *restrict x, float *restrict y,                \
                                         float *restrict z, size_t start, size_t end) {                                \
        for (size_t row = start; row < end; row++)                                                                     \
            for (size_t column = 0; column < (columns); column++) {                                                    \
                size_t i = row * (columns) + column;                                                                   \
                body                                                                                                   \
            }                                                                                                          \
    }                                                                                                                  \
    static void name##_loop(const Arrays *p, size_t start, size_t end) {                                               \
        name##_rows(p->a, p->b, p->c, p->d, p->x, p->y, p->z, start, end);                                             \
    }

#define RELU(v) ((v) < 0 ? 0 : (v))
LOOP(relu_eltwise, 1, {
    float t = RELU(a[i]) + RELU(b[i]);
    x[i] = t + t;
    y[i] = t * t;
})
LOOP(threshold, 1, {
    float gradient = a[i];
    x[i] = b[i] <= 1 ? 0 : gradient;
})
LOOP(adam, 1, {
    x[i] = b[i] * 0.9f + c[i] * 0.1f;
    y[i] = d[i] * 0.999f + c[i] * c[i] * 0.001f;
    z[i] = a[i] - x[i] / (sqrtf(y[i]) + 1e-8f) * 0.01f;
})
LOOP(per_column_3, 3, { x[i] = RELU(a[i] * b[column] + c[column]); })
LOOP(per_row_3, 3, { x[i] = RELU(a[i] * b[row] + c[column]); })
LOOP(per_column_768, 768, { x[i] = RELU(a[i] * b[column] + c[column]); })
LOOP(per_row_49, 49, { x[i] = RELU(a[i] * b[row] + c[column]); })

static void relu_eltwise(GEGraph *graph, GEOperator **in) {
    GEOperator *t = OP("Add", OP("Relu", in[0]), OP("Relu", in[1]));
    GEGraphSetOutputs(graph, GE_OPERATORS(OP("Add", t, t), OP("Mul", t, t)));
}

static void threshold(GEGraph *graph, GEOperator **in) {
    GEGraphAddOutput(graph, OP("ThresholdGradV2D", in[0], in[1]), 0, NULL);
}
static void scale_shift(GEGraph *graph, GEOperator **in) {
    GEGraphAddOutput(graph, OP("Relu", OP("Add", OP("Mul", in[0], in[1]), in[2])), 0, NULL);
}

static void adam(GEGraph *graph, GEOperator **in) {
    GEOperator *m = OP("Add", OP("Mul", in[1], NUMBER(0.9f)), OP("Mul", in[2], NUMBER(0.1f)));
    GEOperator *v = OP("Add", OP("Mul", in[3], NUMBER(0.999f)), OP("Mul", OP("Mul", in[2], in[2]), NUMBER(0.001f)));
    GEOperator *step = OP("Mul", OP("RealDiv", m, OP("Add", OP("Sqrt", v), NUMBER(1e-8f))), NUMBER(0.01f));
    GEGraphSetOutputs(graph, GE_OPERATORS(m, v, OP("Sub", in[0], step)));
}

typedef struct {
    const char *name;
    void (*build)(GEGraph *graph, GEOperator **inputs);
    void (*loop)(const Arrays *arrays, size_t start, size_t end);
    int64_t columns;
    const char *inputs; /* each is Whole, one per Row, or one per Column */
} Workload;

/* The second thread spins, so the hand-written side pays nothing to wake it. */
typedef struct {
    const Workload *workload;
    Arrays arrays;
    size_t rows;
    atomic_int turn; /* 1: the worker's; -1: stop */
} Pair;

static void *second_half(void *argument) {
    Pair *pair = argument;
    for (int turn; (turn = pair->turn) >= 0;) {
        if (!turn) continue;
        pair->workload->loop(&pair->arrays, pair->rows / 2, pair->rows);
        pair->turn = 0;
    }
    return NULL;
}

static void both_halves(void *argument) {
    Pair *pair = argument;
    pair->turn = 1;
    pair->workload->loop(&pair->arrays, 0, pair->rows / 2);
    while (pair->turn) continue;
}

static double time_by_hand(const Workload *workload, GETensor **t, size_t rows) {
    Pair pair = {workload,
                 {GETensorGetData(t[0]), GETensorGetData(t[1]), GETensorGetData(t[2]), GETensorGetData(t[3]),
                  GETensorGetData(t[4]), GETensorGetData(t[5]), GETensorGetData(t[6])},
                 rows};
    pthread_t worker;
    must(pthread_create(&worker, NULL, second_half, &pair) ? GE_FAILED : GE_SUCCESS);
    double seconds = time_calls(both_halves, &pair, 0.05);
    pair.turn = -1;
    pthread_join(worker, NULL);
    return seconds;
}

static void compare(const Workload *workload, int64_t elements) {
    int64_t rows = elements / workload->columns;
    GEGraph *graph = GEGraphCreate(workload->name);
    GEOperator *data[4];
    GETensor *tensors[7] = {0};
    size_t count = 0;
    for (const char *kind = workload->inputs; *kind; kind++, count++) {
        data[count] = GEGraphAddData(graph, NULL, NULL);
        tensors[count] =
            random_tensor(&GE_DESC(GE_DT_FLOAT, *kind == 'C' ? 1 : rows, *kind == 'R' ? 1 : workload->columns), 0.1, 2);
    }
    workload->build(graph, data);
    for (size_t i = 0; i < GEGraphGetOutputsSize(graph); i++) tensors[4 + i] = GETensorClone(tensors[0]);

    double engine = INFINITY, by_hand = INFINITY;
    for (int round = 0; round < 3; round++) {
        engine = fmin(engine, time_graph(graph, NULL, tensors, count, 0.05));
        by_hand = fmin(by_hand, time_by_hand(workload, tensors, (size_t)rows));
    }
    printf("%-34s %9lld %9.1f %9.1f %6.2f\n", workload->name, (long long)elements, engine * 1e6, by_hand * 1e6,
           engine / by_hand);
    for (size_t i = 0; i < 7; i++) GETensorDestroy(tensors[i]);
    GEGraphDestroy(graph);
}

int main(void) {
    static const Workload workloads[] = {
        {"Relu and Eltwise, two outputs", relu_eltwise, relu_eltwise_loop, 1, "WW"},
        {"ThresholdGradV2D", threshold, threshold_loop, 1, "WW"},
        {"Adam, three outputs", adam, adam_loop, 1, "WWWW"},
        {"relu([n,3] * [3] + [3])", scale_shift, per_column_3_loop, 3, "WCC"},
        {"relu([n,3] * [n,1] + [3])", scale_shift, per_row_3_loop, 3, "WRC"},
        {"relu([n,49] * [n,1] + [49])", scale_shift, per_row_49_loop, 49, "WRC"},
        {"relu([n,768] * [768] + [768])", scale_shift, per_column_768_loop, 768, "WCC"},
    };
    must(GEInitialize((GEOption[]){{"minige.threads", "2"}, {0}}));
    printf("%-34s %9s %9s %9s %6s\n", "", "elements", "engine us", "hand us", "ratio");
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        for (int64_t elements = 1 << 20; elements <= 1 << 24; elements <<= 2) compare(&workloads[i], elements);
    return GEFinalize() != GE_SUCCESS;
}
