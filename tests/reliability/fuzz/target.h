/* Fuzz targets. Each takes any bytes, and aborts if the library breaks a promise. */
#pragma once

#include "writer.h"

typedef void (*SeedSink)(Bytes seed);

typedef struct {
    const char *name;
    void (*run)(Bytes input);
    void (*make_seeds)(SeedSink sink);
} Target;

extern const Target onnx_target, onnx_file_target, npy_target, t_target, safetensors_target, aipp_target,
    options_target, operators_target, results_target, calls_target;
extern const Target *const targets[]; /* ends with NULL */

/* z = x + y, once fuzzing has started. */
extern Bytes sum_model;

/* A group fixture, which stop_onnx_tests undoes: a quiet engine with little memory, in a fresh folder. */
int start_fuzzing(void **state);

#define PROMISE(condition) ((condition) ? (void)0 : broken_promise(#condition, __FILE__, __LINE__))
_Noreturn void broken_promise(const char *condition, const char *file, int line);

/* Runs the target, which must then hold no more memory than before. */
void run_target(const Target *target, Bytes input);

/* Small values in a tensor that fits what input `index` of graph 0 declares, with `free_dim` for each unknown dim. */
GETensor *make_input(GESession *session, size_t index, int64_t free_dim);

/* Runs graph 0 twice on inputs that fit what it declares, or only compiles it. */
void exercise(GESession *session, bool is_compile_only);

/* The same, in a session of its own. Destroys the graph. */
void exercise_graph(GEGraph *graph, const GEOption *options, bool is_compile_only);

#define TEXT(literal) ((Bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
