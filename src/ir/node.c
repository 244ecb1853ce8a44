#include "ir/node.h"

#include "base/error.h"
#include "base/platform.h"
#include "ir/constant_cache.h"
#include "ir/fingerprint.h"
#include "kernels/elementwise/opcode.h"

typedef struct Known {
    Fingerprint fingerprint;
    void *thing;
    UT_hash_handle hh;
} Known;

GEStatus ir_init(Ir *ir, const Options *options, ConstantCache *constants) {
    *ir = (Ir){.platform = platform_describe(options), .options = options, .constants = constants, .end = &ir->first};
    constants->compile_count++;
    ir->element_op = registry_find("_Element");
    ir->view_op = registry_find("_View");
    return ir->element_op && ir->view_op ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}

void ir_forget(Ir *ir) { HASH_CLEAR(hh, ir->known); }

void ir_drop_scratch(Ir *ir) {
    ir_forget(ir);
    arena_free(&ir->scratch);
    memory_free(ir->evaluation_memory);
    ir->evaluation_memory = NULL;
    ir->evaluation_bytes = 0;
    GETensorDestroy(ir->load_buffer);
    ir->load_buffer = NULL;
}

void ir_free(Ir *ir) {
    ir_drop_scratch(ir);
    for (size_t i = 0; i < ir->holders.count; i++) GETensorDestroy(ir->holders.items[i]->tensor);
    arena_free(&ir->arena);
}

void *ir_recall(const Ir *ir, Fingerprint fingerprint) {
    Known *known;
    HASH_FIND_BYHASHVALUE(hh, ir->known, &fingerprint, sizeof fingerprint, (unsigned)fingerprint.low, known);
    return known ? known->thing : NULL;
}

GEStatus ir_remember(Ir *ir, Fingerprint fingerprint, void *thing) {
    Known *known = ARENA_NEW(&ir->scratch, Known, 1);
    if (!known) return GE_MEMALLOC_FAILED;
    known->fingerprint = fingerprint;
    known->thing = thing;
    HASH_ADD_BYHASHVALUE(hh, ir->known, fingerprint, sizeof fingerprint, (unsigned)fingerprint.low, known);
    return HASH_STATUS(known);
}

Node *ir_new_node(Ir *ir, const Op *op, Node *origin, size_t input_count, size_t output_count) {
    Node *node =
        arena_allocate(&ir->arena, 1, sizeof *node + output_count * sizeof(GEValue) + input_count * sizeof(void *));
    if (!node) {
        ir_record(ir, GE_MEMALLOC_FAILED);
        return NULL;
    }
    node->op = op;
    node->origin = origin ? origin : node;
    node->name = origin ? origin->name : "";
    node->outputs = (GEValue *)(node + 1);
    node->inputs = (GEValue **)(node->outputs + output_count);
    node->input_count = (uint32_t)input_count;
    node->output_count = (uint32_t)output_count;
    for (size_t i = 0; i < output_count; i++) {
        node->outputs[i].producer = node;
        node->outputs[i].dtype = GE_DT_UNDEFINED;
    }
    return node;
}

GEStatus value_set_shape(Ir *ir, GEValue *value, const GEShape *shape) {
    const Node *node = value->producer;
    for (size_t i = 0; node && i < MIN(node->input_count, 3); i++) {
        const GEValue *input = node->inputs[i];
        if (!input || (input->shape != shape && !GEShapeEqual(input->shape, shape))) continue;
        value->shape = input->shape;
        value->elements = input->elements;
        return GE_SUCCESS;
    }
    TRY(shape_get_elements(shape, &value->elements));
    GEShape *copy = ARENA_NEW(&ir->arena, GEShape, 1);
    if (!copy) return GE_MEMALLOC_FAILED;
    copy->rank = shape->rank;
    memcpy(copy->dims, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
    value->shape = copy;
    return GE_SUCCESS;
}

GEValue *ir_new_input(Ir *ir, const GETensorDesc *desc, size_t number) {
    GEValue *value = ARENA_NEW(&ir->arena, GEValue, 1);
    if (ir_record(ir, value ? value_set_shape(ir, value, &desc->shape) : GE_MEMALLOC_FAILED) || !value) return NULL;
    value->dtype = desc->dtype;
    value->fingerprint = fingerprint_of_input(number);
    value->location.base = BASE_FIRST_INPUT + number;
    return value;
}

bool node_may_fail(const Node *node) {
    if (node->op->role != ROLE_ELEMENT) return node->op->role != ROLE_VIEW;
    bool divides = node->opcode == ELEMENT_DIV || node->opcode == ELEMENT_MOD || node->opcode == ELEMENT_POW;
    return divides && dtype_in(node->outputs->dtype, GE_DTYPES_INTEGER);
}

Node *ir_insert(Ir *ir, Node *node) {
    Fingerprint fingerprint = fingerprint_of_node(node);
    bool merges = options_allow(ir->options, "CommonSubexpressions");
    Node *twin = merges ? ir_recall(ir, fingerprint) : NULL;
    if (twin) return twin;
    if (merges && ir_record(ir, ir_remember(ir, fingerprint, node))) return NULL;

    bool is_constant = !node->is_root && !node->op->computes_shapes;
    for (size_t i = 0; i < node->input_count; i++) is_constant &= !node->inputs[i] || node->inputs[i]->is_constant;
    for (size_t i = 0; i < node->output_count; i++) {
        node->outputs[i].fingerprint = fingerprint_of_output(fingerprint, i);
        node->outputs[i].is_constant = is_constant;
    }
    bool may_hoist = ir->hoisting >= (node->op->role == ROLE_ELEMENT ? HOIST_ALL : HOIST_KERNELS);
    node->phase = may_hoist && !node->is_root && node_may_fail(node) ? 0 : ir->phase;
    node->next = *ir->end;
    *ir->end = node;
    ir->end = &node->next;
    return node;
}

static GEValue *insert_primitive(Ir *ir, Node *node, GEDataType dtype, const GEShape *shape) {
    node->outputs->dtype = dtype;
    if (ir_record(ir, node_blame(node, value_set_shape(ir, node->outputs, shape)))) return NULL;
    node = ir_insert(ir, node);
    return node ? node->outputs : NULL;
}

GEValue *ir_add_element(Ir *ir, Node *origin, int opcode, GEValue *const *operands, size_t count, GEDataType dtype,
                        const GEShape *shape, bool is_root) {
    Node *node = ir_new_node(ir, ir->element_op, origin, count, 1);
    if (!node) return NULL;
    for (size_t i = 0; i < count; i++) node->inputs[i] = operands[i];
    node->opcode = opcode;
    node->is_root = is_root;
    return insert_primitive(ir, node, dtype, shape);
}

GEValue *ir_add_view(Ir *ir, Node *origin, GEValue *source, const GEShape *shape, size_t offset) {
    size_t outer_offset;
    if (!offset && GEShapeEqual(source->shape, shape)) return source;
    source = view_source(source, &outer_offset);
    offset += outer_offset;
    if (!offset && GEShapeEqual(source->shape, shape)) return source;
    Node *node = ir_new_node(ir, ir->view_op, origin, 1, 1);
    if (!node) return NULL;
    node->inputs[0] = source;
    node->view_offset = offset;
    node->outputs->is_mask = source->is_mask;
    return insert_primitive(ir, node, source->dtype, shape);
}

Node *produced_by(const GEValue *value, const char *type) {
    return value && value->producer && !strcmp(value->producer->op->def.type, type) ? value->producer : NULL;
}

GEStatus node_blame(const Node *node, GEStatus status) {
    if (!status) return status;
    const char *type = node->op->def.type, *user_type = node->origin->op->def.type;
    if (type[0] == '_' || !strcmp(type, user_type)) return FAIL_WITHIN(status, "%s %s", user_type, node->name);
    return FAIL_WITHIN(status, "%s %s, in its %s", user_type, node->name, type);
}

GEStatus node_hook_failed(const Node *node, GEStatus status, unsigned serial_before, const char *hook_name) {
    if (error_serial() == serial_before) error_set("%s failed with status %u", hook_name, status);
    const char *type = node->origin->op->def.type, *message = GEGetErrorMsg();
    bool names_node =
        !strncmp(message, type, strlen(type)) && message[strlen(type)] == ' ' && strstr(message, node->name);
    return names_node || node->payload ? status : node_blame(node, status);
}

GEStatus node_call(GEContext *context, GEHook hook, const char *hook_name) {
    unsigned serial = error_serial();
    GEStatus status = hook(context);
    if (context->ir->status) status = context->ir->status;
    return status ? ir_record(context->ir, node_hook_failed(context->node, status, serial, hook_name)) : GE_SUCCESS;
}
