/* Memory planning. Values that follow each other in place share one buffer. A buffer that ends up as an output lives in
 * that output's tensor; the others share the arena by lifetime. */
#include "base/error.h"
#include "compiler/passes.h"
#include "ir/launch.h"

/* Forgetting the smallest holes beyond these keeps the time linear. */
enum { MOST_HOLES = 64 };

/* So that a group with thousands of inputs and outputs takes linear time too. */
enum { MOST_INPUTS_TRIED = 32 };

/* The CPU fetches ahead of a stream, and several rows ahead in a matrix. Without a gap after a thread's scratch, it
 * would keep taking the next thread's out of that one's cache. */
enum { STREAM_GAP = 16 << 10, MATRIX_SCRATCH = 32 << 10, MATRIX_GAP = 256 << 10 };

typedef struct {
    size_t bytes;
    size_t reads;          /* still to come */
    size_t last_step;      /* that reads or writes it */
    size_t shared_at_step; /* plus one: a step in which one node has already read it and left it alone */
    Location location;     /* BASE_ABSOLUTE until it has one */
    bool is_free;
} Buffer;

typedef struct {
    size_t offset, bytes;
} Hole;

typedef struct {
    Hole holes[MOST_HOLES + 1]; /* by offset */
    size_t hole_count, size;
} Space;

static void remove_hole(Space *space, size_t index) {
    memmove(&space->holes[index], &space->holes[index + 1], (--space->hole_count - index) * sizeof(Hole));
}

/* The smallest hole that fits, else the end. */
static size_t claim(Space *space, size_t bytes) {
    Hole *best = NULL, *last = space->hole_count ? &space->holes[space->hole_count - 1] : NULL;
    for (Hole *hole = space->holes; hole < space->holes + space->hole_count; hole++)
        if (hole->bytes >= bytes && (!best || hole->bytes < best->bytes)) best = hole;
    if (!best && last && last->offset + last->bytes == space->size) best = last;
    size_t offset = best ? best->offset : space->size;
    if (best && best->bytes <= bytes)
        remove_hole(space, (size_t)(best - space->holes));
    else if (best)
        *best = (Hole){offset + bytes, best->bytes - bytes};
    space->size = MIN(MAX(space->size, offset + bytes), MOST_BYTES + 1);
    return offset;
}

static void give_back(Space *space, size_t offset, size_t bytes) {
    Hole *holes = space->holes;
    size_t at = 0, smallest = 0;
    if (!bytes) return;
    while (at < space->hole_count && holes[at].offset < offset) at++;
    memmove(&holes[at + 1], &holes[at], (space->hole_count++ - at) * sizeof(Hole));
    holes[at] = (Hole){offset, bytes};
    for (size_t i = at + 1; i-- > (at ? at - 1 : 0);) {
        if (i + 1 == space->hole_count || holes[i].offset + holes[i].bytes != holes[i + 1].offset) continue;
        holes[i].bytes += holes[i + 1].bytes;
        remove_hole(space, i + 1);
    }
    if (space->hole_count <= MOST_HOLES) return;
    for (size_t i = 1; i < space->hole_count; i++) smallest = holes[i].bytes < holes[smallest].bytes ? i : smallest;
    remove_hole(space, smallest);
}

/* Inputs and versions of variables already have their place, and constants theirs. */
static bool needs_buffer(const Ir *ir, const GEValue *value) {
    return !is_folded(ir, value) && value->location.base < BASE_FIRST_INPUT;
}

static Buffer *buffer_of(const Ir *ir, GEValue *value) {
    value = value ? storage_of(ir, value) : NULL;
    return value && needs_buffer(ir, value) ? value->note : NULL;
}

/* Walks the nodes of all steps, for n below NODES_PER_STEP times their count. May be NULL. */
static Node *nth_node(const Plan *plan, size_t n) {
    return STEP_NODES(plan->steps[n / NODES_PER_STEP])[n % NODES_PER_STEP];
}

/* Counts in `uses` the reads of each value's memory. */
static void count_reads(const Compilation *compilation) {
    const Plan *plan = compilation->plan;
    for (size_t n = 0; n < NODES_PER_STEP * plan->step_count; n++) {
        Node *node = nth_node(plan, n);
        for (size_t i = 0; node && i < node->input_count; i++)
            if (node->inputs[i]) storage_of(compilation->ir, node->inputs[i])->uses++;
        for (size_t i = 0; node && i < node->output_count; i++) node->outputs[i].uses = 0;
    }
    for (size_t i = 0; i < compilation->segment->outputs.count; i++)
        if (compilation->wanted.items[i]) storage_of(compilation->ir, compilation->wanted.items[i])->uses++;
}

static void find_transient_input(const Ir *ir, const Node *step) {
    const GEValue *value = step->head && step->launch->takes_transient_input ? storage_of(ir, step->inputs[0]) : NULL;
    if (value && value->uses == 1 && needs_buffer(ir, value)) step->head->transient = value;
}

static bool may_overwrite(const Node *node, size_t output, size_t position) {
    if (node->launch->may_overwrite) return node->launch->may_overwrite(node, output, position);
    return node->op->def.flags & GE_OP_IN_PLACE && output == 0 && position == 0 && !node->outputs->is_bounded &&
           node->inputs[0]->elements == node->outputs->elements;
}

/* The buffer of an input that this node reads for the last time, and that the output may overwrite. */
static Buffer *find_dying_input(const Ir *ir, const Node *node, size_t output, size_t step) {
    size_t count = MIN(node->input_count, MOST_INPUTS_TRIED), bytes = value_bytes(&node->outputs[output]);
    for (size_t i = 0; i < count; i++) {
        Buffer *buffer = buffer_of(ir, node->inputs[i]);
        if (!buffer || buffer->bytes != bytes || value_bytes(node->inputs[i]) != bytes ||
            buffer->shared_at_step == step + 1)
            continue;
        size_t safe_reads = 0;
        for (size_t j = 0; j < count; j++)
            safe_reads += buffer_of(ir, node->inputs[j]) == buffer && may_overwrite(node, output, j);
        if (safe_reads == buffer->reads) return buffer;
    }
    return NULL;
}

static GEStatus assign_buffers(Ir *ir, Node *node, size_t step) {
    for (size_t i = 0; i < node->output_count; i++) {
        GEValue *value = &node->outputs[i];
        if (!needs_buffer(ir, value)) continue;
        bool is_transient = value == node->transient;
        Buffer *buffer = ir->options->no_memory_reuse || is_transient ? NULL : find_dying_input(ir, node, i, step);
        if (!buffer && !(buffer = ARENA_NEW(&ir->scratch, Buffer, 1))) return GE_MEMALLOC_FAILED;
        buffer->bytes = is_transient ? 0 : value_bytes(value);
        buffer->reads += value->uses;
        buffer->last_step = step;
        buffer->shared_at_step = step + 1; /* not for this node's other outputs */
        value->note = buffer;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        Buffer *buffer = buffer_of(ir, node->inputs[i]);
        if (!buffer) continue;
        buffer->reads--;
        buffer->last_step = step;
        buffer->shared_at_step = step + 1;
    }
    /* The step's next node takes each element only when this one is done with it. */
    for (size_t i = 0; i < node->output_count; i++) {
        Buffer *buffer = buffer_of(ir, &node->outputs[i]);
        if (buffer) buffer->shared_at_step = 0;
    }
    return GE_SUCCESS;
}

#define COUNTED UINT32_MAX

static void locate(Compilation *compilation, GEValue *value) {
    const Ir *ir = compilation->ir;
    GEValue *storage = storage_of(ir, value);
    const Buffer *buffer = buffer_of(ir, value);
    Location location = buffer ? buffer->location : storage->location;
    if (is_folded(ir, storage)) {
        location = (Location){BASE_ABSOLUTE, (uintptr_t)storage->tensor->data};
        if (storage->mark != COUNTED) compilation->plan->constant_bytes += value_bytes(storage);
        storage->mark = COUNTED;
    }
    if (storage != value) location.offset += value->producer->view_offset * dtype_size(value->dtype);
    if (!buffer && storage == value && needs_buffer(ir, value)) location = (Location){BASE_ARENA}; /* it is empty */
    value->location = location;
}

static void release_if_dead(const Ir *ir, Space *space, GEValue *value, size_t step) {
    Buffer *buffer = buffer_of(ir, value);
    if (!buffer || buffer->is_free || buffer->last_step != step || buffer->location.base != BASE_ARENA) return;
    buffer->is_free = true;
    if (!ir->options->no_memory_reuse) give_back(space, buffer->location.offset, round_up(buffer->bytes, CACHE_LINE));
}

static void place_step(const Ir *ir, Space *space, Node *step, size_t number) {
    for (size_t n = 0; n < NODES_PER_STEP; n++) {
        const Node *node = STEP_NODES(step)[n];
        for (size_t i = 0; node && i < node->output_count; i++) {
            Buffer *buffer = buffer_of(ir, &node->outputs[i]);
            if (buffer && buffer->location.base == BASE_ABSOLUTE)
                buffer->location = (Location){BASE_ARENA, claim(space, round_up(buffer->bytes, CACHE_LINE))};
        }
    }
    Launch *launch = step->launch;
    if (launch->workspace_bytes) launch->workspace_offset = claim(space, launch->workspace_bytes);
    give_back(space, launch->workspace_offset, launch->workspace_bytes);
    for (size_t n = 0; n < NODES_PER_STEP; n++) {
        const Node *node = STEP_NODES(step)[n];
        for (size_t i = 0; node && i < node->input_count; i++) release_if_dead(ir, space, node->inputs[i], number);
        for (size_t i = 0; node && i < node->output_count; i++) release_if_dead(ir, space, &node->outputs[i], number);
    }
}

GEStatus lay_out_arena(Compilation *compilation) {
    Ir *ir = compilation->ir;
    Plan *plan = compilation->plan;
    const Segment *segment = compilation->segment;
    count_reads(compilation);
    for (size_t step = 0; step < plan->step_count; step++) find_transient_input(ir, plan->steps[step]);
    for (size_t n = 0; n < NODES_PER_STEP * plan->step_count; n++) {
        Node *node = nth_node(plan, n);
        if (node) TRY(assign_buffers(ir, node, n / NODES_PER_STEP));
    }
    for (size_t i = 0; i < segment->outputs.count; i++) {
        Buffer *buffer = buffer_of(ir, compilation->wanted.items[i]);
        if (buffer) buffer->location = (Location){BASE_FIRST_INPUT + segment->inputs.count + i};
    }

    Space space = {0};
    for (size_t step = 0; step < plan->step_count; step++) {
        place_step(ir, &space, plan->steps[step], step);
        size_t each = plan->steps[step]->launch->scratch_bytes, all = node_scratch_bytes(ir, plan->steps[step]);
        plan->scratch_bytes = MAX(plan->scratch_bytes, all);
        if (all > each) plan->scratch_stride = MAX(plan->scratch_stride, each);
    }
    if (plan->scratch_stride) plan->scratch_stride += plan->scratch_stride < MATRIX_SCRATCH ? STREAM_GAP : MATRIX_GAP;
    plan->scratch_bytes = MAX(plan->scratch_bytes, plan->scratch_stride * ir->platform.core_count);
    if (space.size > MOST_BYTES) return FAIL(GE_MEMALLOC_FAILED, "out of memory: the graph's tensors are too large");
    plan->arena_bytes = space.size;

    for (size_t n = 0; n < NODES_PER_STEP * plan->step_count; n++) {
        Node *node = nth_node(plan, n);
        for (size_t i = 0; node && i < node->output_count; i++) locate(compilation, &node->outputs[i]);
        for (size_t i = 0; node && i < node->input_count; i++)
            if (node->inputs[i]) locate(compilation, node->inputs[i]);
    }
    return GE_SUCCESS;
}
