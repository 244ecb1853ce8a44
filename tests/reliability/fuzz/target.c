#include "target.h"

#include "graph/registry.h"
#include "inject.h"

#include <stdlib.h>
#include <string.h>

/* A small limit also bounds the work that an input can ask for. */
enum { LARGEST_ALLOCATION = 1 << 20 };

const Target *const targets[] = {
    &onnx_target,      &onnx_file_target, &npy_target,   &t_target, &safetensors_target, &aipp_target, &options_target,
    &operators_target, &results_target,   &calls_target, NULL};

Bytes sum_model;

static void check_line(GELogLevel level, const char *message, void *user) { PROMISE(!strchr(message, '\n')); }

/* The registry parses a type when it is first used and keeps it for good, which would look like a leak. */
static void parse_every_type(void) {
    for (const GEOpDef *const *const *group = builtin_op_groups; *group; group++)
        for (const GEOpDef *const *family = *group; *family; family++)
            for (const GEOpDef *def = *family; def->type; def++) PROMISE(GEGetOpInfo(def->type));
}

int start_fuzzing(void **state) {
    GESetLogCallback(check_line, NULL);
    parse_every_type();
    sum_model = MODEL(inputs_named("x,y"), NODE("Add", "x,y", "z"), outputs_named("z"));
    limit_allocations(LARGEST_ALLOCATION);
    int status = enter_scratch(state);
    if (!status) write_file("w.bin", TEXT("8 bytes.")); /* one seed's external weight */
    return status;
}

void broken_promise(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: broken promise: %s (last message: %s)\n", file, line, condition, GEGetErrorMsg());
    abort();
}

void run_target(const Target *target, Bytes input) {
    long blocks = live_blocks();
    target->run(input);
    PROMISE(live_blocks() == blocks);
}

GETensor *make_input(GESession *session, size_t index, int64_t free_dim) {
    GEGraphPort port;
    PROMISE(!GESessionGetGraphInput(session, 0, index, &port));
    GETensorDesc desc = port.desc;
    if (desc.dtype == GE_DT_UNDEFINED) desc.dtype = GE_DT_FLOAT;
    if (desc.shape.rank == GE_UNKNOWN_RANK) desc.shape = GE_SHAPE(free_dim, 3);
    for (int axis = 0; axis < desc.shape.rank; axis++)
        if (desc.shape.dims[axis] == GE_UNKNOWN_DIM) desc.shape.dims[axis] = free_dim;
    GETensor *tensor = GETensorCreate(&desc, NULL, 0);
    if (GETensorGetSize(tensor)) *(uint8_t *)GETensorGetData(tensor) = 1;
    for (size_t i = 0; desc.dtype == GE_DT_FLOAT && i < GETensorGetSize(tensor) / sizeof(float); i++)
        ((float *)GETensorGetData(tensor))[i] = (float)(i % 7) - 2;
    return tensor;
}

void exercise(GESession *session, bool is_compile_only) {
    GETensor *inputs[MAX_CASE_PORTS] = {0}, *outputs[MAX_CASE_PORTS] = {0};
    size_t input_count = GESessionGetGraphInputsSize(session, 0);
    size_t output_count = GESessionGetGraphOutputsSize(session, 0);
    if (is_compile_only || input_count > MAX_CASE_PORTS || output_count > MAX_CASE_PORTS) {
        GESessionCompileGraph(session, 0);
        return;
    }
    for (size_t i = 0; i < input_count; i++) inputs[i] = make_input(session, i, 2);
    GEStatus status = GESessionRunGraph(session, 0, inputs, input_count, outputs, output_count);
    for (size_t i = 0; i < output_count; i++) PROMISE(status ? !outputs[i] : outputs[i] != NULL);
    GESessionRunGraph(session, 0, inputs, input_count, outputs, output_count);
    for (size_t i = 0; i < MAX_CASE_PORTS; i++) GETensorDestroy(inputs[i]), GETensorDestroy(outputs[i]);
}

void exercise_graph(GEGraph *graph, const GEOption *options, bool is_compile_only) {
    GESession *session = GESessionCreate((GEOption[]){{"minige.threads", "1"}, {0}});
    GEStatus status = GESessionAddGraph(session, 0, graph, options);
    GEGraphDestroy(graph);
    if (!status) exercise(session, is_compile_only);
    GESessionDestroy(session);
}
