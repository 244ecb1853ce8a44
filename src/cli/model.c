/* Loading a model and the tensors that go with it. */
#include "command.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The last value that was given for the key; the empty one leaves it unset. */
static GEOption given_option(const Arguments *arguments, const char *key) {
    GEOption last = {key, ""};
    for (const GEOption *option = arguments->options; option->key; option++)
        if (!strcmp(option->key, key)) last = *option;
    return last;
}

/* The engine and the importer get only their own options, so that the rest apply to this model's session alone. */
Model model_open(const Arguments *arguments) {
    check(GEInitialize(
        (GEOption[]){given_option(arguments, "ge.opsProtoLibPath"), given_option(arguments, "ge.soLoadPath"), {0}}));
    Model model = {.session = checked(GESessionCreate(arguments->options))};
    GEGraph *graph =
        checked(GEGraphParseOnnx(arguments->operand, (GEOption[]){given_option(arguments, "ge.inputShape"), {0}}));
    check(GESessionAddGraph(model.session, GRAPH_ID, graph, NULL));
    GEGraphDestroy(graph);

    model.input_count = GESessionGetGraphInputsSize(model.session, GRAPH_ID);
    model.input_ports = allocate(model.input_count, sizeof(GEGraphPort));
    model.inputs = allocate(model.input_count, sizeof(GETensor *));
    for (size_t i = 0; i < model.input_count; i++)
        check(GESessionGetGraphInput(model.session, GRAPH_ID, i, &model.input_ports[i]));

    model.output_count = GESessionGetGraphOutputsSize(model.session, GRAPH_ID);
    model.output_ports = allocate(model.output_count, sizeof(GEGraphPort));
    model.outputs = allocate(model.output_count, sizeof(GETensor *));
    for (size_t i = 0; i < model.output_count; i++)
        check(GESessionGetGraphOutput(model.session, GRAPH_ID, i, &model.output_ports[i]));
    return model;
}

void model_run(Model *model) {
    check(GESessionRunGraph(model->session, GRAPH_ID, model->inputs, model->input_count, model->outputs,
                            model->output_count));
}

void model_close(Model *model) {
    for (size_t i = 0; i < model->input_count; i++) GETensorDestroy(model->inputs[i]);
    for (size_t i = 0; i < model->output_count; i++) GETensorDestroy(model->outputs[i]);
    free(model->inputs);
    free(model->outputs);
    free(model->input_ports);
    free(model->output_ports);
    GESessionDestroy(model->session);
    check(GEFinalize());
}

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, extension);
}

/* The formats that do not describe themselves take what the port declares. */
static GETensor *load_tensor(const char *path, const GEGraphPort *port) {
    if (has_extension(path, ".pb")) return checked(GETensorParseOnnx(path));
    if (has_extension(path, ".npy")) return checked(GETensorLoadFromFile(path, NULL));
    GETensorDesc desc = port->desc;
    if (has_extension(path, ".t"))
        desc.shape.rank = GE_UNKNOWN_RANK;
    else if (!has_extension(path, ".bin"))
        refuse("cannot read '%s': expected a name that ends in .npy, .pb, .t or .bin", path);
    return checked(GETensorLoadFromFile(path, &desc));
}

/* The port that NAME=FILE names, or `count`. Both names and paths may hold '=' themselves. */
static size_t named_port(const char *word, const GEGraphPort *ports, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(ports[i].name);
        if (!strncmp(word, ports[i].name, length) && word[length] == '=') return i;
    }
    return count;
}

static _Noreturn void refuse_name(const char *word, const char *kind, const GEGraphPort *ports, size_t count) {
    char names[1024] = "";
    size_t length = 0;
    for (size_t i = 0; i < count && length < sizeof names; i++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "", ports[i].name);
    refuse("the model has no %s '%.*s'; it has: %s", kind, (int)strcspn(word, "="), word, count ? names : "none");
}

void load_tensors(Words files, const char *kind, const GEGraphPort *ports, size_t port_count, GETensor **tensors) {
    for (size_t i = 0; i < files.count; i++) {
        const char *word = files.items[i];
        size_t port = named_port(word, ports, port_count);
        if (port == port_count) {
            if (strchr(word, '=') && access(word, F_OK) != 0) refuse_name(word, kind, ports, port_count);
            continue;
        }
        if (tensors[port]) refuse("%s '%s' is given twice", kind, ports[port].name);
        tensors[port] = load_tensor(word + strlen(ports[port].name) + 1, &ports[port]);
    }
    for (size_t i = 0, port = 0; i < files.count; i++) {
        if (named_port(files.items[i], ports, port_count) < port_count) continue;
        while (port < port_count && tensors[port]) port++;
        if (port == port_count)
            refuse("the model has %zu %s%s, but %zu were given", port_count, kind, port_count == 1 ? "" : "s",
                   files.count);
        tensors[port] = load_tensor(files.items[i], &ports[port]);
    }
}

GETensor *make_up_input(const GEGraphPort *port) {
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

void print_port(const char *kind, size_t index, const char *name, const GETensorDesc *desc) {
    printf("%s %zu '", kind, index);
    print_text(name, stdout);
    printf("': %s %s", GEDataTypeName(desc->dtype), GEShapeToString(&desc->shape).text);
}
