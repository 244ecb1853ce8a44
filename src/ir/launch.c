#include "ir/launch.h"

#include "base/error.h"
#include "base/pool.h"
#include "ir/node.h"

/* Hooks that run before Tiling see an empty launch. */
static const Launch *launch_of(const GEContext *context) {
    static const Launch none;
    return context->node->launch ? context->node->launch : &none;
}

void *GEContextGetCompileInfo(const GEContext *context) { return launch_of(context)->compile_info; }
uint64_t GEContextGetTilingKey(const GEContext *context) { return launch_of(context)->key; }
size_t GEContextGetBlockDim(const GEContext *context) { return launch_of(context)->blocks[context->stage]; }
const void *GEContextGetTilingData(const GEContext *context) { return launch_of(context)->data; }

static bool is_tiling(const GEContext *context) { return context->node->launch && !context->bases; }

void GEContextSetTilingKey(GEContext *context, uint64_t key) {
    if (is_tiling(context)) context->node->launch->key = key;
}

void GEContextSetBlockDim(GEContext *context, size_t blocks) {
    if (is_tiling(context)) context->node->launch->blocks[0] = blocks;
}

void GEContextSetWorkspaceSize(GEContext *context, size_t bytes) {
    if (is_tiling(context)) context->node->launch->workspace_bytes = bytes;
}

void GEContextSetScratchSize(GEContext *context, size_t bytes) {
    if (is_tiling(context)) context->node->launch->scratch_bytes = bytes;
}

GEStatus GEContextSetTilingData(GEContext *context, const void *data, size_t bytes) {
    if (!is_tiling(context)) return GEContextFail(context, "only Tiling can set the tiling data");
    context->node->launch->data = arena_copy(&context->ir->arena, data, bytes, 1);
    return context->node->launch->data ? GE_SUCCESS : ir_record(context->ir, GE_MEMALLOC_FAILED);
}

GEStatus GEContextAddStage(GEContext *context, size_t blocks) {
    Launch *launch = context->node->launch;
    if (!is_tiling(context) || launch->stage_count == MAX_STAGES)
        return GEContextFail(context, "only Tiling can add a stage, and only up to %d", MAX_STAGES);
    launch->blocks[launch->stage_count++] = blocks;
    return GE_SUCCESS;
}

static GEStatus call_tiling_hooks(Ir *ir, Node *node, const Launch *initial) {
    const GEOpDef *def = &node->op->def;
    GEContext context = {ir, node};
    Launch *launch = node->launch = arena_copy(&ir->arena, initial, 1, sizeof *initial);
    if (!launch) return ir_record(ir, GE_MEMALLOC_FAILED);
    if (def->compile_info_size && !(launch->compile_info = arena_allocate(&ir->arena, 1, def->compile_info_size)))
        return ir_record(ir, GE_MEMALLOC_FAILED);
    if (def->tiling_parse) TRY(node_call(&context, def->tiling_parse, "TilingParse"));
    return def->tiling ? node_call(&context, def->tiling, "Tiling") : GE_SUCCESS;
}

GEStatus node_tile(Ir *ir, Node *node) {
    if (node->launch) return GE_SUCCESS;
    TRY(call_tiling_hooks(ir, node, &(Launch){.blocks = {1}, .stage_count = 1}));
    Launch *launch = node->launch;
    if (launch->workspace_bytes > MOST_BYTES || launch->scratch_bytes > MOST_BYTES)
        return node_blame(node, FAIL(GE_MEMALLOC_FAILED, "out of memory: its workspace is too large"));
    launch->workspace_bytes = round_up(launch->workspace_bytes, CACHE_LINE);
    launch->scratch_bytes = launch->fused_scratch_offset = round_up(launch->scratch_bytes, CACHE_LINE);
    return GE_SUCCESS;
}

GEStatus node_show_tiling(Ir *ir, Node *node, const Node *step) {
    if (node->launch || !node->op->def.tiling || node->op->def.kernel) return GE_SUCCESS;
    return call_tiling_hooks(ir, node, &(Launch){.key = step->launch->key, .blocks = {step->launch->blocks[0]}, 1});
}

size_t node_scratch_bytes(const Ir *ir, const Node *node) {
    size_t blocks = 0;
    for (size_t stage = 0; stage < node->launch->stage_count; stage++)
        blocks = MAX(blocks, node->launch->blocks[stage]);
    return MIN(blocks, ir->platform.core_count) * node->launch->scratch_bytes;
}

bool node_is_idle(const Node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i].elements || node->outputs[i].is_bounded) return false;
    return node->output_count && !(node->op->def.flags & GE_OP_EFFECT);
}

const void *GEContextGetInputData(const GEContext *context, size_t input) {
    const Node *node = context->node;
    bool exists = context->bases && input < node->input_count && node->inputs[input];
    return exists ? value_address(node->inputs[input], context->bases) : NULL;
}

void *GEContextGetOutputData(const GEContext *context, size_t output) {
    const Node *node = context->node;
    return context->bases && output < node->output_count ? value_address(&node->outputs[output], context->bases) : NULL;
}

void *GEContextGetWrittenInputData(const GEContext *context, size_t input) {
    const Node *node = context->node;
    for (size_t i = 0; input < node->input_count && i < node->output_count; i++)
        if (node->outputs[i].overwrites && node->outputs[i].overwrites == node->inputs[input])
            return GEContextGetOutputData(context, i);
    return NULL;
}

void *GEContextGetWorkspace(const GEContext *context) {
    return context->bases ? context->bases[BASE_ARENA] + context->node->launch->workspace_offset : NULL;
}

void *GEContextGetScratch(const GEContext *context) { return context->scratch; }
size_t GEContextGetStage(const GEContext *context) { return context->stage; }

GEStatus GEContextSetOutputShape(GEContext *context, size_t output, const GEShape *shape) {
    const GEValue *value = output < context->node->output_count ? &context->node->outputs[output] : NULL;
    if (!context->bases || !value || !value->is_bounded)
        return GEContextFail(context, "output %zu is not a computed one, whose shape the kernel sets", output);
    int64_t elements = GEShapeGetShapeSize(shape);
    if (elements < 0 || (size_t)elements > value->elements)
        return GEContextFail(context, "the kernel's shape %s does not fit InferShape's %s", GEShapeToString(shape).text,
                             GEShapeToString(value->shape).text);
    if (value->location.base == BASE_ARENA) return GE_SUCCESS; /* nobody reads this output */
    GETensor *tensor = context->tensors[value->location.base];
    tensor->desc.shape = *shape;
    tensor->size = (size_t)elements * dtype_size(value->dtype);
    return GE_SUCCESS;
}

static void run_fused(const GEContext *context, Node *fused, size_t start, size_t count, void *transient_data) {
    if (!fused || !count) return;
    char *scratch = context->scratch + context->node->launch->fused_scratch_offset;
    fused->launch->run_range(
        &(GEContext){context->ir, fused, .bases = context->bases, .scratch = scratch, .transient_data = transient_data},
        start, count);
}

void GEContextRunHead(const GEContext *context, size_t start, size_t count) {
    run_fused(context, context->node->head, start, count, NULL);
}

void run_transient_head(const GEContext *context, size_t start, size_t count, void *out_elements) {
    run_fused(context, context->node->head, start, count, out_elements);
}

void GEContextRunTail(const GEContext *context, size_t start, size_t count) {
    run_fused(context, context->node->tail, start, count, NULL);
}

GEStatus node_run_block(void *argument, size_t block, size_t thread) {
    GEContext context = *(const GEContext *)argument;
    const Node *node = context.node;
    context.scratch += thread * context.scratch_stride;
    unsigned serial = error_serial();
    GEStatus status = node->op->def.kernel(&context, block);
    return UNLIKELY(status) ? node_hook_failed(node, status, serial, "the kernel") : GE_SUCCESS;
}

GEStatus node_run(Ir *ir, Node *node, const Memory *memory) {
    GEContext context = launch_context(ir, node, memory);
    for (; context.stage < node->launch->stage_count; context.stage++) {
        size_t blocks = node->launch->blocks[context.stage];
        TRY(blocks == 1 ? node_run_block(&context, 0, 0)
                        : pool_run(node_run_block, &context, blocks, ir->platform.core_count));
    }
    return GE_SUCCESS;
}
