#include "ir/constant.h"

#include "base/pool.h"
#include "ir/constant_cache.h"
#include "ir/fingerprint.h"
#include "ir/launch.h"
#include "ir/node.h"

/* Small constants, shapes above all, live in the plan's arena and are not worth sharing. */
enum { LARGEST_SMALL_CONSTANT = 128 };

enum { LOAD_BLOCK_BYTES = 256 << 10, SMALLEST_PASSING_WEIGHT = 64 << 10 };

static bool is_small(const GEValue *value) { return value_bytes(value) <= LARGEST_SMALL_CONSTANT; }
static GETensorDesc desc_of(const GEValue *value) { return (GETensorDesc){*value->shape, GE_FORMAT_ND, value->dtype}; }

/* Takes the reference, whatever happens. */
static GEStatus hold(Ir *ir, GEValue *value, GETensor *tensor) {
    if (!tensor) return GE_MEMALLOC_FAILED;
    if (!value->is_held && LIST_PUSH(&ir->arena, ir->holders, value)) {
        GETensorDestroy(tensor);
        return GE_MEMALLOC_FAILED;
    }
    value->is_held = true;
    value->tensor = tensor;
    return GE_SUCCESS;
}

static GEStatus give_memory(Ir *ir, GEValue *value) {
    GETensorDesc desc = desc_of(value);
    size_t bytes = value_bytes(value);
    if (!is_small(value)) return hold(ir, value, tensor_allocate_weights(&desc));
    GETensor *tensor = arena_allocate(&ir->arena, 1, sizeof *tensor + bytes);
    if (!tensor) return GE_MEMALLOC_FAILED;
    *tensor = (GETensor){desc, tensor + 1, bytes, bytes, .references = 1};
    value->tensor = tensor;
    return GE_SUCCESS;
}

static const CachedConstant *find_entry(const Ir *ir, const GEValue *value) {
    return is_small(value) ? NULL : constant_cache_find(ir->constants, value->fingerprint);
}

static bool take_from_cache(Ir *ir, GEValue *value) {
    const CachedConstant *entry = find_entry(ir, value);
    return entry && entry->tensor && ir_record(ir, hold(ir, value, tensor_retain(entry->tensor))) == GE_SUCCESS;
}

static GEStatus put_in_cache(Ir *ir, const GEValue *value, const GETensor *tensor) {
    return is_small(value) ? GE_SUCCESS : constant_cache_put(ir->constants, value->fingerprint, tensor);
}

static GEStatus new_literal(Ir *ir, const GETensorDesc *desc, Fingerprint fingerprint, GEValue **out_value) {
    GEValue *value = *out_value = ARENA_NEW(&ir->arena, GEValue, 1);
    if (!value) return GE_MEMALLOC_FAILED;
    value->dtype = desc->dtype;
    value->is_constant = true;
    value->fingerprint = fingerprint;
    TRY(shape_get_elements(&desc->shape, &value->elements));
    value->shape = &desc->shape;
    return ir_remember(ir, fingerprint, value);
}

GEValue *ir_add_literal(Ir *ir, const GETensor *tensor) {
    Fingerprint fingerprint = fingerprint_of_tensor(tensor);
    GEValue *value = ir_recall(ir, fingerprint);
    if (value) return value;
    if (ir_record(ir, new_literal(ir, &tensor->desc, fingerprint, &value))) return NULL;
    value->literal = tensor;
    ir->largest_literal = MAX(ir->largest_literal, tensor->size);
    value->tensor = tensor->file ? NULL : (GETensor *)tensor;
    return value;
}

static GEStatus add_content(Ir *ir, const GETensorDesc *desc, const void *data, GEValue **out_value) {
    size_t bytes;
    TRY(desc_get_bytes(desc, &bytes));
    Fingerprint fingerprint = fingerprint_of_content(desc, data, data ? bytes : 0);
    if ((*out_value = ir_recall(ir, fingerprint))) return GE_SUCCESS;
    TRY(new_literal(ir, desc, fingerprint, out_value));
    GEValue *value = *out_value;
    if (!take_from_cache(ir, value)) {
        TRY(give_memory(ir, value));
        if (data) memcpy(value->tensor->data, data, bytes);
        if (!data) memset(value->tensor->data, 0, bytes);
        TRY(put_in_cache(ir, value, value->tensor));
    }
    value->shape = &value->tensor->desc.shape;
    return ir->status;
}

GEValue *ir_add_content(Ir *ir, const GETensorDesc *desc, const void *data) {
    GEValue *value = NULL;
    return ir_record(ir, add_content(ir, desc, data, &value)) ? NULL : value;
}

static GEStatus load_block(void *argument, size_t block, size_t thread) {
    const GEValue *value = argument;
    size_t start = block * LOAD_BLOCK_BYTES, bytes = MIN(value->literal->size - start, LOAD_BLOCK_BYTES);
    return shared_file_read(value->literal->file, value->literal->file_offset + start,
                            (char *)value->tensor->data + start, bytes);
}

static void release_source(void *data, void *source) { GETensorDestroy(source); }

static GEStatus borrow_memory(Ir *ir, GEValue *value, GETensor *source, size_t offset) {
    GETensorDesc desc = desc_of(value);
    GETensor *tensor = GETensorWrap(&desc, (char *)source->data + offset, value_bytes(value), release_source, source);
    if (tensor) tensor_retain(source);
    return hold(ir, value, tensor);
}

/* Weights that only pass through share one buffer: it stays in cache, and leaves no holes in the heap. */
static GEStatus load_literal(Ir *ir, GEValue *value, bool is_passing) {
    if (is_passing && !ir->load_buffer)
        ir->load_buffer = tensor_allocate_weights(&GE_DESC(GE_DT_UINT8, (int64_t)ir->largest_literal));
    if (is_passing && !ir->load_buffer) return GE_MEMALLOC_FAILED;
    bool borrows = is_passing && ir->load_buffer->references == 1 && ir->load_buffer->size >= value_bytes(value);
    TRY(borrows ? borrow_memory(ir, value, ir->load_buffer, 0) : give_memory(ir, value));
    return pool_run(load_block, value, divide_up(value->literal->size, LOAD_BLOCK_BYTES), ir->platform.core_count);
}

static GEStatus fold_view(Ir *ir, const Node *view) {
    GEValue *value = view->outputs;
    GETensor *source = view->inputs[0]->tensor;
    size_t offset = view->view_offset * dtype_size(value->dtype);
    if (!is_small(value)) return borrow_memory(ir, value, source, offset);
    TRY(give_memory(ir, value));
    memcpy(value->tensor->data, (char *)source->data + offset, value_bytes(value));
    return GE_SUCCESS;
}

static GEStatus reserve_evaluation_memory(Ir *ir, size_t bytes) {
    if (ir->evaluation_memory && bytes <= ir->evaluation_bytes) return GE_SUCCESS;
    memory_free(ir->evaluation_memory);
    ir->evaluation_bytes = MAX(bytes, 4096);
    ir->evaluation_memory = memory_allocate_buffer(ir->evaluation_bytes);
    return ir->evaluation_memory ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}

static void locate(GEValue *value) {
    value->location = (Location){BASE_ABSOLUTE, (uintptr_t)GETensorGetData(value->tensor)};
}

static GEStatus fold_node(Ir *ir, Node *node) {
    if (node->op->role == ROLE_VIEW) return fold_view(ir, node);
    if (!node_is_idle(node)) TRY(node_tile(ir, node));
    for (size_t i = 0; i < node->output_count; i++) {
        GEValue *output = &node->outputs[i];
        /* Other plans may be reading the copy that is already there. */
        if (output->tensor && !is_small(output)) {
            GEValue *spare = arena_copy(&ir->arena, output, 1, sizeof *output);
            if (!spare) return GE_MEMALLOC_FAILED;
            spare->is_held = false;
            TRY(give_memory(ir, spare));
            output->location = (Location){BASE_ABSOLUTE, (uintptr_t)spare->tensor->data};
            continue;
        }
        if (!output->tensor) TRY(node_blame(node, give_memory(ir, output)));
        locate(output);
    }
    if (node_is_idle(node)) return GE_SUCCESS;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]) locate(node->inputs[i]);
    TRY(reserve_evaluation_memory(ir, node->launch->workspace_bytes + node_scratch_bytes(ir, node)));
    char *bases[] = {[BASE_ABSOLUTE] = NULL, [BASE_ARENA] = ir->evaluation_memory};
    return node_run(ir, node, &(Memory){bases, NULL, ir->evaluation_memory + node->launch->workspace_bytes});
}

typedef struct {
    GEValue *value;
    size_t next_input;
} Visit;
typedef LIST(GEValue *) Values;

static bool is_missing(Ir *ir, GEValue *value) { return value && !value->tensor && !take_from_cache(ir, value); }

/* Lists the missing values that `wanted` needs, each after its inputs, and counts their readers in `pending`. */
static GEStatus list_missing(Ir *ir, GEValue *wanted, Values *order) {
    LIST(Visit) stack = {0};
    TRY(LIST_PUSH(&ir->scratch, stack, (Visit){wanted}));
    while (stack.count) {
        Visit *visit = &stack.items[stack.count - 1];
        const Node *node = visit->value->producer;
        if (!node || visit->next_input == node->input_count) {
            TRY(LIST_PUSH(&ir->scratch, *order, visit->value));
            stack.count--;
            continue;
        }
        GEValue *input = node->inputs[visit->next_input++];
        if (is_missing(ir, input) && !input->pending++) TRY(LIST_PUSH(&ir->scratch, stack, (Visit){input}));
    }
    return ir->status;
}

/* Lets go of the large inputs that were computed only for this evaluation, so that a weight is not held twice. */
static void release_inputs(const Node *node) {
    for (size_t i = 0; node && i < node->input_count; i++) {
        GEValue *input = node->inputs[i];
        if (!input || !input->pending || --input->pending || !input->is_held || input->is_pinned) continue;
        GETensorDestroy(input->tensor);
        input->tensor = NULL;
    }
}

/* A table that each shape takes its own part of, such as one of positions, stays in memory from its second use on. */
static GEStatus note_partial_reads(Ir *ir, const GEValue *value) {
    for (size_t i = 0; i < value->producer->input_count; i++) {
        const GEValue *input = value->producer->inputs[i];
        if (input && input->literal && input->literal->file && value->elements < input->elements)
            TRY(put_in_cache(ir, input, NULL));
    }
    return GE_SUCCESS;
}

static GEStatus compute(Ir *ir, GEValue *value, const GEValue *wanted) {
    if (value->producer) {
        TRY(fold_node(ir, value->producer));
        return note_partial_reads(ir, value);
    }
    const CachedConstant *entry = find_entry(ir, value);
    bool was_met_before = entry && entry->compile != ir->constants->compile_count;
    value->is_pinned |= was_met_before || value == view_source(wanted, &(size_t){0});
    TRY(load_literal(ir, value, !value->is_pinned && value_bytes(value) >= SMALLEST_PASSING_WEIGHT));
    return value->is_pinned ? put_in_cache(ir, value, value->tensor) : GE_SUCCESS;
}

static GEStatus evaluate(Ir *ir, GEValue *wanted) {
    Values order = {0};
    TRY(list_missing(ir, wanted, &order));
    for (size_t i = 0; i < order.count; i++) {
        GEValue *value = order.items[i];
        if (!value->tensor) TRY(compute(ir, value, wanted));
        release_inputs(value->producer);
    }
    const Node *node = wanted->producer;
    for (size_t i = 0; node && i < node->output_count; i++)
        TRY(put_in_cache(ir, &node->outputs[i], node->outputs[i].tensor));
    return GE_SUCCESS;
}

const GETensor *ir_evaluate(Ir *ir, GEValue *value) {
    if (!value || !value->is_constant || ir->status) return NULL;
    value->is_pinned = true;
    if (is_missing(ir, value) && ir_record(ir, evaluate(ir, value))) return NULL;
    return value->tensor;
}
