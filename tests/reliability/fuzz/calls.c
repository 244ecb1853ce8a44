/* Any sequence of API calls on a few graphs, tensors and a session. Handles are valid or NULL; all else is free. */
#include "draw.h"

enum { GRAPHS = 3, TENSORS = 4, IDS = 2, MOST_CALLS = 200 };

typedef struct {
    Bytes input;
    GESession *session;
    GEGraph *graphs[GRAPHS];
    GETensor *tensors[TENSORS];
} World;

static const char *const names[] = {NULL,          "a",        "b",       "x",       "y",       "x1",    "x2",
                                    "ref",         "value",    "output",  "output1", "index",   "input", "then_branch",
                                    "else_branch", "branches", "tensors", "",        "_private"};

/* No While, which need not end. */
static const char *const types[] = {"Data", "Const",  "Variable", "Assign", "Add",   "Mul",     "Relu",    "Identity",
                                    "If",   "Case",   "Save",     "NoOp",   "Shape", "Reshape", "NonZero", "AssignAdd",
                                    "AddN", "Unpack", "MatMul",   "Div",    "Cast",  "Nothing"};

#define BELOW(limit) draw_below(&world->input, limit)
#define ANY(array) DRAW_FROM(&world->input, array)
#define ID() ((uint32_t)BELOW(IDS))

static GEOperator *op_of(World *world, const GEGraph *graph) {
    size_t count = GEGraphGetOpsSize(graph);
    return GEGraphGetOp(graph, count - 1 - BELOW(count + 1));
}

/* Arguments are drawn one statement at a time, because C leaves their order open. */
static void call_on_operator(World *world, GEGraph *graph) {
    size_t call = BELOW(11);
    GEOperator *op = op_of(world, graph), *source = op_of(world, BELOW(64) == 63 ? world->graphs[0] : graph);
    const char *name = ANY(names), *other_name = ANY(names);
    size_t index = BELOW(4), other_index = BELOW(3);
    const GEOpInfo *info = op ? GEGetOpInfo(GEOperatorGetOpType(op)) : NULL;
    GETensorDesc desc = call < 2 ? draw_desc(&world->input, GE_DT_FLOAT) : GE_DESC(GE_DT_FLOAT);
    switch (call) {
    case 0: GEOperatorUpdateInputDesc(op, name, &desc), GEOperatorGetInputDesc(op, other_name, &desc); break;
    case 1: GEOperatorUpdateOutputDesc(op, name, &desc), GEOperatorGetOutputDesc(op, other_name, &desc); break;
    case 2: GEOperatorSetInput(op, name, source, other_name); break;
    case 3: GEOperatorSetDynamicInput(op, name, index, source, other_name); break;
    case 4: GEOperatorSetInputByIndex(op, index, other_index, source, BELOW(3)); break;
    case 5: GEOperatorCreateDynamicOutput(op, name, index); break;
    case 6: GEOperatorAddControlInput(op, source); break;
    case 7: GEOperatorSetSubgraph(op, name, ANY(world->graphs)); break;
    case 8: GEOperatorSetDynamicSubgraph(op, name, index, ANY(world->graphs)); break;
    case 9:
        draw_attr(&world->input, op,
                  info && index < info->attr_count ? info->attrs[index].value : (GEAttr){name, BELOW(10)});
        break;
    default: GEOperatorGetAttr(op, name, &(GEAttr){0}), GEOperatorGetInputSource(op, index, &other_index); break;
    }
}

static void call_on_graph(World *world, GEGraph *graph) {
    size_t call = BELOW(8), count = BELOW(4);
    const char *type = ANY(types), *name = ANY(names);
    GEOperator *ops[3] = {0};
    for (size_t i = 0; i < count; i++) ops[i] = op_of(world, graph);
    switch (call) {
    case 0: GEGraphAddNode(graph, type, name, ops, count, NULL); break;
    case 1: GEGraphSetOutputs(graph, ops, count); break;
    case 2: GEGraphAddNode(graph, type, name, ops, count, GE_ATTRS(GE_TENSOR("value", ANY(world->tensors)))); break;
    case 3: GEGraphSetInputs(graph, ops, count); break;
    case 4: GEGraphSetTargets(graph, ops, count); break;
    case 5: GEGraphAddOutput(graph, ops[0], BELOW(3), name); break;
    case 6: GEGraphAddVariable(graph, name, GETensorGetTensorDesc(ANY(world->tensors))); break;
    default: GEGraphFindOpByName(graph, name), GEGraphGetOutputsSize(graph), GEGraphGetStatus(graph); break;
    }
}

/* The caller's tensors serve as inputs and as slots, even as both at once. */
static void run_with_own_tensors(World *world, uint32_t id) {
    GETensor *inputs[TENSORS], *slots[TENSORS], *given[TENSORS];
    size_t input_count = GESessionGetGraphInputsSize(world->session, id) % TENSORS;
    size_t output_count = GESessionGetGraphOutputsSize(world->session, id) % TENSORS;
    for (size_t i = 0; i < input_count; i++) inputs[i] = ANY(world->tensors);
    for (size_t i = 0; i < output_count; i++) given[i] = slots[i] = BELOW(2) ? ANY(world->tensors) : NULL;
    GEStatus status = GESessionRunGraph(world->session, id, inputs, input_count, slots, output_count);
    for (size_t i = 0; i < output_count; i++) {
        PROMISE(status || given[i] ? slots[i] == given[i] : slots[i] != NULL);
        if (!given[i]) GETensorDestroy(slots[i]);
    }
}

static void call_on_session(World *world, const GEGraph *graph) {
    static const GEOption options[][2] = {
        {{0}}, {{"ge.oo.level", "O1"}}, {{"minige.planCacheSize", "1"}}, {{"ge.oo.constantFolding", "false"}}};
    GESession *session = world->session;
    size_t call = BELOW(8);
    uint32_t id = ID();
    const char *name = ANY(names);
    GETensor **tensor = &ANY(world->tensors);
    switch (call) {
    case 0: GESessionAddGraph(session, id, graph, ANY(options)); break;
    case 1: run_with_own_tensors(world, id); break;
    case 2: exercise(session, BELOW(2)); break;
    case 3: GESessionRemoveGraph(session, id); break;
    case 4: GESessionGetVariables(session, &name, tensor, 1); break;
    case 5: GESessionSetVariables(session, &name, tensor, 1); break;
    case 6: GESessionBuildGraph(session, id, GETensorGetTensorDesc(*tensor), 1); break;
    default:
        GESessionGetGraphOutput(session, id, BELOW(3), &(GEGraphPort){0});
        GESessionGetCompiledGraphSummary(session, id, &(GECompiledGraphSummary){0});
    }
}

enum { ON_GRAPH, ON_OPERATOR, ON_SESSION, NEW_TENSOR, NEW_GRAPH, RELABEL, KINDS };

static void make_calls(Bytes input) {
    World *world = &(World){input, GESessionCreate((GEOption[]){{"minige.threads", "1"}, {0}})};
    for (size_t i = 0; i < GRAPHS; i++) world->graphs[i] = GEGraphCreate("graph");
    for (size_t i = 0; i < TENSORS; i++) world->tensors[i] = GETensorCreate(&GE_DESC(GE_DT_FLOAT, 2, 2), NULL, 0);
    for (int calls = 0; world->input.size && calls < MOST_CALLS; calls++) {
        size_t kind = BELOW(KINDS), index = BELOW(GRAPHS);
        GEGraph **graph = &world->graphs[index];
        GETensor **tensor = &world->tensors[index];
        if (kind == ON_GRAPH) call_on_graph(world, *graph);
        if (kind == ON_OPERATOR) call_on_operator(world, *graph);
        if (kind == ON_SESSION) call_on_session(world, *graph);
        if (kind == NEW_TENSOR) GETensorDestroy(*tensor), *tensor = draw_tensor(&world->input, GE_DT_FLOAT);
        if (kind == NEW_GRAPH) GEGraphDestroy(*graph), *graph = BELOW(8) == 7 ? NULL : GEGraphCreate(NULL);
        if (kind == RELABEL) {
            GETensorDesc desc = draw_desc(&world->input, GE_DT_FLOAT);
            GETensorSetTensorDesc(*tensor, &desc);
        }
    }
    for (size_t i = 0; i < GRAPHS; i++) GEGraphDestroy(world->graphs[i]);
    for (size_t i = 0; i < TENSORS; i++) GETensorDestroy(world->tensors[i]);
    GESessionDestroy(world->session);
}

/* The numbers are positions in the lists and switches above. Operators are counted back from the newest. */
#define BYTES(...) ((Bytes){(const uint8_t[]){__VA_ARGS__}, GE_COUNT_OF(uint8_t, __VA_ARGS__)})
#define ADD_DATA(graph) BYTES(ON_GRAPH, graph, 0, 0, 0, 0)
#define ADD_BINARY(graph, type) BYTES(ON_GRAPH, graph, 0, 2, type, 0, 1, 0)
#define RETURN_NEWEST(graph) BYTES(ON_GRAPH, graph, 1, 1, 0, 0, 0)
#define ON_NEWEST(call, name, index) BYTES(ON_OPERATOR, 0, call, 0, 0, 0, name, 0, index, 0)

static void make_programs(SeedSink sink) {
    Bytes run = JOIN(RETURN_NEWEST(0), BYTES(ON_SESSION, 0, 0, 0, 0, 0, 0), BYTES(ON_SESSION, 0, 2, 0, 0, 0, 0),
                     BYTES(ON_SESSION, 0, 1, 0, 0, 0, 0, 1, 1, 2));
    Bytes variable = BYTES(ON_GRAPH, 0, 2, 0, 2, 1, 0), read_variable = BYTES(ON_SESSION, 0, 4, 0, 1, 0);
    for (size_t type = 0; type < COUNT_OF(types); type++) {
        sink(JOIN(ADD_DATA(0), ADD_DATA(0), ADD_BINARY(0, type), ADD_BINARY(0, 4), run));
        sink(JOIN(variable, ADD_DATA(0), ADD_BINARY(0, type), ADD_BINARY(0, 5), run, read_variable));
    }
    sink(JOIN(ADD_DATA(1), RETURN_NEWEST(1), ADD_DATA(0), ADD_DATA(0), ADD_BINARY(0, 8), ON_NEWEST(5, 9, 1),
              ON_NEWEST(7, 13, 0), BYTES(1), ON_NEWEST(7, 14, 0), BYTES(1), run));
}

const Target calls_target = {"calls", make_calls, make_programs};
