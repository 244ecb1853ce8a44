/* minige bench */
#include "command.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MIN_RUNS = 3, MAX_SAMPLES = 1 << 14 };

typedef struct {
    double *samples; /* seconds a run, from every `stride`th run */
    size_t sample_count, stride, run_count;
    double shortest, longest; /* of all runs */
} Timings;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void add_sample(Timings *timings, double seconds) {
    timings->shortest = fmin(timings->shortest, seconds);
    timings->longest = fmax(timings->longest, seconds);
    if (timings->run_count++ % timings->stride) return;
    timings->samples[timings->sample_count++] = seconds;
    if (timings->sample_count < MAX_SAMPLES) return;
    timings->sample_count /= 2;
    timings->stride *= 2;
    for (size_t i = 0; i < timings->sample_count; i++) timings->samples[i] = timings->samples[2 * i];
}

static Timings time_runs(Model *model, double seconds) {
    const double progress_interval = 0.2;
    Timings timings = {allocate(MAX_SAMPLES, sizeof(double)), .stride = 1, .shortest = INFINITY};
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
    if (seconds < 1e-3)
        printf("%s %.4g us", label, seconds * 1e6);
    else if (seconds < 1)
        printf("%s %.4g ms", label, seconds * 1e3);
    else
        printf("%s %.4g s", label, seconds);
}

static double percentile(const Timings *timings, size_t percent) {
    return timings->samples[((timings->sample_count - 1) * percent + 50) / 100];
}

static void print_timings(Timings *timings) {
    qsort(timings->samples, timings->sample_count, sizeof(double), by_value);
    print_time("run time:     min", timings->shortest);
    print_time(", median", percentile(timings, 50));
    print_time(", p90", percentile(timings, 90));
    print_time(", p99", percentile(timings, 99));
    print_time(", max", timings->longest);
    printf(" (%zu runs)\n", timings->run_count);
}

/* getrusage would count the parent's peak too. */
static double peak_bytes(void) {
    FILE *status = fopen("/proc/self/status", "r");
    double bytes = NAN;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (!strncmp(line, "VmHWM:", strlen("VmHWM:"))) bytes = 1024 * strtod(line + strlen("VmHWM:"), NULL);
    if (status) fclose(status);
    return bytes;
}

static void print_footprint(const Model *model) {
    const double megabyte = 1 << 20;
    GECompiledGraphSummary summary;
    check(GESessionGetCompiledGraphSummary(model->session, GRAPH_ID, &summary));
    printf("memory:       peak %.1f MB, weights %.1f MB, working %.1f MB\n", peak_bytes() / megabyte,
           (double)summary.const_memory_size / megabyte, (double)summary.feature_memory_size / megabyte);
    printf("plan:         steps %zu, threads %zu, %s\n", summary.step_count, summary.threads, summary.isa);
}

static FILE *open_trace(const char *path) {
    FILE *trace = path ? fopen(path, "w") : NULL;
    if (path && !trace) refuse("cannot write '%s': %s", path, strerror(errno));
    return trace;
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

    bool shows_profile = arguments->flags[FLAG_PROFILE].count;
    FILE *trace = open_trace(flag_text(arguments, FLAG_TRACE));
    if (shows_profile || trace) check(GESessionResetProfile(model.session, GRAPH_ID));
    Timings timings = time_runs(&model, seconds);
    print_timings(&timings);
    print_footprint(&model);
    if (shows_profile) {
        putchar('\n');
        check(GESessionPrintReport(model.session, GRAPH_ID, GE_REPORT_PROFILE, stdout));
    }
    if (trace) check(GESessionPrintReport(model.session, GRAPH_ID, GE_REPORT_TRACE, trace));
    if (trace && fclose(trace)) refuse("cannot write the trace: %s", strerror(errno));
    free(timings.samples);
    model_close(&model);
    return EXIT_SUCCESS;
}

const Command bench_command = {"bench", "Time a model: the first result, percentiles of a run, and memory.", "MODEL",
                               TAKES(INPUT) | TAKES(SECONDS) | TAKES(PROFILE) | TAKES(TRACE) | TAKES(THREADS), bench};
