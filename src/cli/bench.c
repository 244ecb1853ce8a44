/* minige bench */
#include "command.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { MIN_RUNS = 3, MAX_SAMPLES = 1 << 14 };

typedef struct {
    double *samples; /* seconds a run, from every `stride`th run */
    size_t sample_count, stride, run_count;
} Timings;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Unknown dims are 1. Floats are seeded random numbers; integers are 1, which suits indices, masks and sizes best. */
static GETensor *make_up_input(const GEGraphPort *port) {
    GETensorDesc desc = port->desc;
    if (desc.shape.rank < 0 || desc.dtype == GE_DT_UNDEFINED)
        refuse("input '%s' declares no shape or type to make it up from; give it with --input", port->name);
    for (int axis = 0; axis < desc.shape.rank; axis++)
        if (desc.shape.dims[axis] < 0) desc.shape.dims[axis] = 1;
    GETensor *tensor = checked(GETensorCreate(&desc, NULL, 0));
    void *data = GETensorGetData(tensor);
    size_t size = (size_t)GEGetSizeByDataType(desc.dtype), count = GETensorGetSize(tensor) / size;
    unsigned short seed[3] = {1};
    for (size_t i = 0; i < count; i++) {
        double real = erand48(seed);
        switch (desc.dtype) {
        case GE_DT_FLOAT: ((float *)data)[i] = (float)real; break;
        case GE_DT_DOUBLE: ((double *)data)[i] = real; break;
        /* From the bits of 0.5 to those of 1. */
        case GE_DT_FLOAT16: ((uint16_t *)data)[i] = (uint16_t)(0x3800 + real * 0x400); break;
        case GE_DT_BF16: ((uint16_t *)data)[i] = (uint16_t)(0x3F00 + real * 0x80); break;
        default: ((uint8_t *)data)[i * size] = 1;
        }
    }
    return tensor;
}

static void add_sample(Timings *timings, double seconds) {
    if (timings->run_count++ % timings->stride) return;
    timings->samples[timings->sample_count++] = seconds;
    if (timings->sample_count < MAX_SAMPLES) return;
    timings->sample_count /= 2;
    timings->stride *= 2;
    for (size_t i = 0; i < timings->sample_count; i++) timings->samples[i] = timings->samples[2 * i];
}

static Timings time_runs(Model *model, double seconds) {
    const double progress_interval = 0.2;
    Timings timings = {allocate(MAX_SAMPLES, sizeof(double)), .stride = 1};
    bool shows_progress = isatty(STDERR_FILENO);
    double start = now(), last = start, next_progress = start;
    while (last - start < seconds || timings.run_count < MIN_RUNS) {
        if (shows_progress && last >= next_progress) {
            fprintf(stderr, "\r%.1f of %g s, %zu runs", last - start, seconds, timings.run_count);
            last = now();
            next_progress = last + progress_interval;
        }
        model_run(model);
        double end = now();
        add_sample(&timings, end - last);
        last = end;
    }
    if (shows_progress) fputs("\r\033[K", stderr);
    return timings;
}

static int by_value(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static void print_time(const char *label, double seconds) {
    printf("%s %.4g %s", label,
           seconds * (seconds < 1e-3 ? 1e6
                      : seconds < 1  ? 1e3
                                     : 1),
           seconds < 1e-3 ? "us"
           : seconds < 1  ? "ms"
                          : "s");
}

static void print_timings(Timings *timings) {
    static const struct {
        const char *label;
        size_t percent;
    } points[] = {{"run time:     min", 0}, {", median", 50}, {", p90", 90}, {", p99", 99}, {", max", 100}};
    qsort(timings->samples, timings->sample_count, sizeof(double), by_value);
    for (size_t i = 0; i < COUNT_OF(points); i++)
        print_time(points[i].label, timings->samples[((timings->sample_count - 1) * points[i].percent + 50) / 100]);
    printf(" (%zu runs)\n", timings->run_count);
}

static void print_footprint(const Model *model) {
    const double megabyte = 1 << 20;
    GECompiledGraphSummary summary;
    struct rusage usage;
    check(GESessionGetCompiledGraphSummary(model->session, GRAPH_ID, &summary));
    getrusage(RUSAGE_SELF, &usage);
    printf("memory:       peak %.1f MB, weights %.1f MB, working %.1f MB\n", (double)usage.ru_maxrss * 1024 / megabyte,
           (double)summary.const_memory_size / megabyte, (double)summary.feature_memory_size / megabyte);
    printf("plan:         steps %zu, threads %zu, %s\n", summary.step_count, summary.threads, summary.isa);
}

static int bench(const Arguments *arguments) {
    double seconds = flag_number(arguments, FLAG_SECONDS, 2), start = now();
    Model model = model_open(arguments);
    double loading = now() - start;
    load_tensors(arguments->flags[FLAG_INPUT], "input", model.input_ports, model.input_count, model.inputs);
    for (size_t i = 0; i < model.input_count; i++) {
        bool is_given = model.inputs[i];
        if (!is_given) model.inputs[i] = make_up_input(&model.input_ports[i]);
        print_port("input", i, model.input_ports[i].name, GETensorGetTensorDesc(model.inputs[i]));
        puts(is_given ? "" : " (made up)");
    }
    start = now();
    model_run(&model);
    double first_run = now() - start;
    print_time("first result:", loading + first_run);
    print_time(" (load", loading);
    print_time(", compile and run", first_run);
    puts(")");

    Timings timings = time_runs(&model, seconds);
    print_timings(&timings);
    print_footprint(&model);
    free(timings.samples);
    model_close(&model);
    return EXIT_SUCCESS;
}

const Command bench_command = {"bench", "Time a model: the first result, percentiles of a run, and memory.", "MODEL",
                               TAKES(INPUT) | TAKES(SECONDS) | TAKES(THREADS), bench};
