/* ModelProto and the messages within it. Each enum holds one message's field numbers. */
#include "io/onnx/model.h"

enum { MODEL_GRAPH = 7, MODEL_OPSET_IMPORT, MODEL_FUNCTIONS = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION };
enum { GRAPH_NODE = 1, GRAPH_NAME, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_SPARSE = 15 };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP_TYPE, NODE_ATTRIBUTE, NODE_DOMAIN = 7, NODE_OVERLOAD };
enum { ATTR_NAME = 1, ATTR_F, ATTR_I, ATTR_S, ATTR_T, ATTR_G, ATTR_FLOATS, ATTR_INTS, ATTR_STRINGS };
enum { ATTR_TYPE = 20, ATTR_REFERENCE, ATTR_SPARSE };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT, FUNCTION_NODE = 7, FUNCTION_OPSET_IMPORT = 9 };
enum { FUNCTION_DOMAIN = 10, FUNCTION_DEFAULT, FUNCTION_OVERLOAD = 13 };
enum { VALUE_NAME = 1, VALUE_TYPE };
enum { TYPE_TENSOR = 1, TYPE_SEQUENCE = 4, TYPE_MAP, TYPE_SPARSE = 8, TYPE_OPTIONAL, OPTIONAL_TYPE = 1 };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE, SHAPE_DIM = 1, DIM_VALUE = 1 };

/* AttributeProto.AttributeType */
enum { KIND_FLOAT = 1, KIND_INT, KIND_STRING, KIND_TENSOR, KIND_GRAPH, KIND_FLOATS, KIND_INTS, KIND_STRINGS };

typedef struct {
    Model *model;
    Wire *wire;
    int depth;
    size_t node_count;
    /* The parts of the nodes that are being read, innermost last; a finished node copies out its own. */
    Symbols inputs, outputs;
    OnnxAttrs attrs;
} Parser;

static OnnxGraph *parse_graph(Parser *parser, Span message);

static void refuse(Parser *parser, const char *what) {
    model_refuse(parser->model, model_intern(parser->model, what, strlen(what)));
}

/* Lists can outgrow their bytes in the file many times over, so they are held to the limit as they grow. */
#define APPEND(parser, list, ...)                                                                                      \
    ((void)(((list).count < (list).capacity || model_has_room((parser)->model, 0, 0)) &&                               \
            PUSH((parser)->model, list, __VA_ARGS__)))

static void parse_shape(Parser *parser, Span message, GEShape *shape) {
    shape->rank = 0;
    EACH (dim, parser->wire, message) {
        if (dim.key != BYTES(SHAPE_DIM)) continue;
        if (shape->rank == GE_MAX_RANK) {
            WIRE_FAIL(parser->wire, "an input or output has a rank above the limit of %d", GE_MAX_RANK);
            return;
        }
        int64_t size = GE_UNKNOWN_DIM;
        EACH (field, parser->wire, dim.span)
            if (field.key == VARINT(DIM_VALUE) && field.integer >= 0) size = field.integer;
        shape->dims[shape->rank++] = size;
    }
}

/* An optional tensor is taken as one that is present. */
static void parse_type(Parser *parser, Span message, GETensorDesc *desc, bool is_optional) {
    EACH (kind, parser->wire, message) {
        switch (kind.key) {
        case BYTES(TYPE_TENSOR):
            EACH (field, parser->wire, kind.span) {
                if (field.key == BYTES(TENSOR_TYPE_SHAPE)) parse_shape(parser, field.span, &desc->shape);
                if (field.key == VARINT(TENSOR_TYPE_ELEMENT) && field.integer)
                    desc->dtype = model_dtype(parser->model, field.integer);
            }
            break;
        case BYTES(TYPE_OPTIONAL):
            EACH (field, parser->wire, kind.span)
                if (field.key == BYTES(OPTIONAL_TYPE) && !is_optional) parse_type(parser, field.span, desc, true);
            break;
        case BYTES(TYPE_SEQUENCE): refuse(parser, "sequences"); break;
        case BYTES(TYPE_MAP): refuse(parser, "maps"); break;
        case BYTES(TYPE_SPARSE): refuse(parser, "sparse tensors"); break;
        default: break;
        }
    }
}

static OnnxPort parse_port(Parser *parser, Span message) {
    OnnxPort port = {.desc = UNKNOWN_DESC};
    EACH (field, parser->wire, message) {
        if (field.key == BYTES(VALUE_NAME)) port.name = model_read_symbol(parser->model, field.span);
        if (field.key == BYTES(VALUE_TYPE)) parse_type(parser, field.span, &port.desc, false);
    }
    if (!port.name) WIRE_FAIL(parser->wire, "an input or output of a graph has no name");
    return port;
}

/* An attribute's fields, of which its kind picks one. */
typedef struct {
    int64_t kind, integer;
    float real;
    const Symbol *string;
    const GETensor *tensor;
    LIST(int64_t) integers;
    LIST(float) reals;
    LIST(const char *) strings;
} AttrFields;

static GEAttr pick_value(const char *name, const AttrFields *fields) {
    switch (fields->kind) {
    case KIND_FLOAT: return GE_FLOAT(name, fields->real);
    case KIND_STRING: return GE_STRING(name, text_of(fields->string));
    case KIND_TENSOR: return GE_TENSOR(name, fields->tensor);
    case KIND_FLOATS: return GE_FLOAT_LIST(name, fields->reals.items, fields->reals.count);
    case KIND_INTS: return GE_INT_LIST(name, fields->integers.items, fields->integers.count);
    case KIND_STRINGS:
        return (GEAttr){name, GE_ATTR_LIST_STRING, fields->strings.count, {.strings = fields->strings.items}};
    default: return GE_INT(name, fields->integer);
    }
}

static void append_reals(Parser *parser, Span span, AttrFields *fields) {
    if (span.size % sizeof(float)) WIRE_FAIL(parser->wire, "a list of floats has %zu bytes", span.size);
    for (size_t done = 0; done < span.size && !parser->wire->status; done += sizeof(float)) {
        float real = 0;
        wire_copy(parser->wire, (Span){span.offset + done, sizeof real}, &real);
        APPEND(parser, fields->reals, real);
    }
}

static OnnxAttr parse_attr(Parser *parser, Span message) {
    Model *model = parser->model;
    OnnxAttr attr = {0};
    AttrFields fields = {0};
    Symbol *name = NULL, *tensor_name;
    int64_t last_kind = 0; /* the oldest files do not state the kind */
    EACH (field, parser->wire, message) {
        switch (field.key) {
        case BYTES(ATTR_NAME): name = model_read_symbol(model, field.span); break;
        case VARINT(ATTR_TYPE): fields.kind = field.integer; break;
        case BYTES(ATTR_REFERENCE): attr.reference = model_read_symbol(model, field.span); break;
        case FIXED32(ATTR_F): wire_copy(parser->wire, field.span, &fields.real); break;
        case VARINT(ATTR_I): fields.integer = field.integer; break;
        case BYTES(ATTR_S): fields.string = model_read_symbol(model, field.span); break;
        case BYTES(ATTR_T): fields.tensor = model_parse_tensor(model, field.span, &tensor_name); break;
        case BYTES(ATTR_G): attr.graph = parse_graph(parser, field.span); break;
        case FIXED32(ATTR_FLOATS):
        case BYTES(ATTR_FLOATS): append_reals(parser, field.span, &fields); break;
        case VARINT(ATTR_INTS):
        case BYTES(ATTR_INTS):
            for (int64_t value; wire_next_integer(parser->wire, &field.span, &value);)
                APPEND(parser, fields.integers, value);
            break;
        case BYTES(ATTR_STRINGS): APPEND(parser, fields.strings, text_of(model_read_symbol(model, field.span))); break;
        case BYTES(ATTR_SPARSE): refuse(parser, "sparse tensors"); break;
        default: break;
        }
        uint64_t number = field.key >> 3;
        if (number >= ATTR_F && number <= ATTR_STRINGS) last_kind = (int64_t)number - ATTR_F + KIND_FLOAT;
    }
    if (!fields.kind) fields.kind = last_kind;
    attr.value = pick_value(text_of(name), &fields);
    if (!name || name->text[0] == '_') attr.value.name = NULL; /* private names are the engine's, not a file's */
    return attr;
}

static bool is_default_domain(const Symbol *domain) { return !domain || !strcmp(domain->text, "ai.onnx"); }

static Symbol *qualify(Parser *parser, Symbol *type, const Symbol *domain, const Symbol *overload) {
    if (!type) WIRE_FAIL(parser->wire, "a node or function has no type");
    if (!is_default_domain(domain)) type = model_format(parser->model, "%s.%s", domain->text, text_of(type));
    return overload ? model_format(parser->model, "%s:%s", text_of(type), overload->text) : type;
}

static const char *read_text(Parser *parser, Span span) {
    char *text = span.size ? model_allocate(parser->model, span.size + 1, 1) : NULL;
    if (text) wire_copy(parser->wire, span, text);
    return text;
}

/* Moves the items of a list from `start` on into memory of their own. */
static void *pop_items(Parser *parser, const void *items, size_t *count, size_t start, size_t size,
                       uint32_t *out_count) {
    size_t popped = *count - start;
    void *copy = popped ? model_allocate(parser->model, popped, size) : NULL;
    if (copy) memcpy(copy, (const char *)items + start * size, popped * size);
    *count = start;
    *out_count = copy ? (uint32_t)popped : 0;
    return copy;
}
#define POP_ITEMS(parser, list, start, out_count)                                                                      \
    pop_items(parser, (list).items, &(list).count, start, sizeof *(list).items, out_count)

/* Links the node in at `end`, and returns the new end. */
static OnnxNode **parse_node(Parser *parser, Span message, OnnxNode **end) {
    Model *model = parser->model;
    if (++parser->node_count > MAX_MODEL_NODES)
        WIRE_FAIL(parser->wire, "the model has more than %d nodes", MAX_MODEL_NODES);
    OnnxNode *node = model_allocate(model, 1, sizeof *node);
    if (!node) return end;
    size_t first_input = parser->inputs.count, first_output = parser->outputs.count, first_attr = parser->attrs.count;
    const Symbol *domain = NULL, *overload = NULL;
    EACH (field, parser->wire, message) {
        switch (field.key) {
        case BYTES(NODE_INPUT): APPEND(parser, parser->inputs, model_read_symbol(model, field.span)); break;
        case BYTES(NODE_OUTPUT): APPEND(parser, parser->outputs, model_read_symbol(model, field.span)); break;
        case BYTES(NODE_NAME): node->name = read_text(parser, field.span); break;
        case BYTES(NODE_OP_TYPE): node->type = model_read_symbol(model, field.span); break;
        case BYTES(NODE_DOMAIN): domain = model_read_symbol(model, field.span); break;
        case BYTES(NODE_OVERLOAD): overload = model_read_symbol(model, field.span); break;
        case BYTES(NODE_ATTRIBUTE): {
            OnnxAttr attr = parse_attr(parser, field.span); /* first, since a subgraph's nodes use the list too */
            if (attr.value.name) APPEND(parser, parser->attrs, attr);
            break;
        }
        default: break;
        }
    }
    node->type = qualify(parser, node->type, domain, overload);
    node->inputs = POP_ITEMS(parser, parser->inputs, first_input, &node->input_count);
    node->outputs = POP_ITEMS(parser, parser->outputs, first_output, &node->output_count);
    node->attrs = POP_ITEMS(parser, parser->attrs, first_attr, &node->attr_count);
    *end = node;
    return &node->next;
}

static OnnxGraph *parse_graph(Parser *parser, Span message) {
    Model *model = parser->model;
    if (parser->depth > MAX_NESTING) WIRE_FAIL(parser->wire, "subgraphs are nested more than %d deep", MAX_NESTING);
    OnnxGraph *graph = model_allocate(model, 1, sizeof *graph);
    if (!graph) return NULL;
    OnnxNode **end = &graph->nodes;
    parser->depth++;
    EACH (field, parser->wire, message) {
        switch (field.key) {
        case BYTES(GRAPH_NODE): end = parse_node(parser, field.span, end); break;
        case BYTES(GRAPH_NAME): graph->name = model_read_symbol(model, field.span); break;
        case BYTES(GRAPH_INPUT): APPEND(parser, graph->inputs, parse_port(parser, field.span)); break;
        case BYTES(GRAPH_OUTPUT): APPEND(parser, graph->outputs, parse_port(parser, field.span)); break;
        case BYTES(GRAPH_SPARSE): refuse(parser, "sparse tensors"); break;
        case BYTES(GRAPH_INITIALIZER): {
            OnnxWeight weight = {0};
            weight.tensor = model_parse_tensor(model, field.span, &weight.name);
            if (weight.tensor) APPEND(parser, graph->weights, weight);
            break;
        }
        default: break;
        }
    }
    parser->depth--;
    return graph;
}

static void parse_opset(Parser *parser, Span message, int64_t *opset) {
    const Symbol *domain = NULL;
    int64_t version = 0;
    EACH (field, parser->wire, message) {
        if (field.key == BYTES(OPSET_DOMAIN)) domain = model_read_symbol(parser->model, field.span);
        if (field.key == VARINT(OPSET_VERSION)) version = field.integer;
    }
    if (!is_default_domain(domain)) return;
    if (version < 1 || version > MAX_OPSET)
        model_refuse(parser->model,
                     model_format(parser->model, "opset %lld (the newest known is %d)", (long long)version, MAX_OPSET));
    *opset = version;
}

static OnnxPort parse_bare_port(Parser *parser, Span name) {
    return (OnnxPort){model_read_symbol(parser->model, name), UNKNOWN_DESC};
}

static OnnxFunction parse_function(Parser *parser, Span message) {
    Model *model = parser->model;
    OnnxFunction function = {0};
    OnnxNode **end = &function.body.nodes;
    const Symbol *domain = NULL, *overload = NULL;
    EACH (field, parser->wire, message) {
        switch (field.key) {
        case BYTES(FUNCTION_NAME): function.type = model_read_symbol(model, field.span); break;
        case BYTES(FUNCTION_DOMAIN): domain = model_read_symbol(model, field.span); break;
        case BYTES(FUNCTION_OVERLOAD): overload = model_read_symbol(model, field.span); break;
        case BYTES(FUNCTION_INPUT): APPEND(parser, function.body.inputs, parse_bare_port(parser, field.span)); break;
        case BYTES(FUNCTION_OUTPUT): APPEND(parser, function.body.outputs, parse_bare_port(parser, field.span)); break;
        case BYTES(FUNCTION_NODE): end = parse_node(parser, field.span, end); break;
        case BYTES(FUNCTION_OPSET_IMPORT): parse_opset(parser, field.span, &function.opset); break;
        case BYTES(FUNCTION_DEFAULT): {
            OnnxAttr attr = parse_attr(parser, field.span);
            if (attr.value.name) APPEND(parser, function.defaults, attr);
            break;
        }
        default: break;
        }
    }
    function.type = qualify(parser, function.type, domain, overload);
    return function;
}

GEStatus model_parse(Model *model) {
    Parser parser = {.model = model, .wire = &model->wire};
    Span message = model->wire.whole;
    model->file_bytes = message.size;
    EACH (field, parser.wire, message) {
        if (field.key == BYTES(MODEL_GRAPH)) model->graph = parse_graph(&parser, field.span);
        if (field.key == BYTES(MODEL_OPSET_IMPORT)) parse_opset(&parser, field.span, &model->opset);
        if (field.key == BYTES(MODEL_FUNCTIONS)) APPEND(&parser, model->functions, parse_function(&parser, field.span));
    }
    if (!model->graph) WIRE_FAIL(parser.wire, "there is no graph: this is not an ONNX model, or it is cut short");
    return model->wire.status;
}
