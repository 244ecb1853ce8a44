/* Which operators run, and in which order. */
#include "base/error.h"
#include "compiler/draft.h"

/* Of the operators whose inputs are ready, the lowest rank runs first, then the oldest. */
typedef enum {
    RANK_PLAIN,
    RANK_NEEDED_WRITE, /* something that can fail comes after it, or it can fail itself */
    RANK_LAST_WRITE,
    RANK_EARLY_WRITE /* an older writer of its variable has not run yet */
} Rank;

/* An operator that has a mark passes it on to all that it needs. */
typedef enum { RUNS, IS_NEEDED_EARLY, MARK_COUNT } Mark;

typedef struct {
    uint32_t first_reader, reader_count, waiting;
    uint32_t previous_writer, next_writer; /* of its first variable, in order of creation */
    bool marks[MARK_COUNT], is_done;
} Vertex;

typedef struct {
    Draft *draft;
    Vertex *vertices;
    uint32_t *readers, *stack;
    size_t stack_count;
    LIST(uint64_t) heap;
} Sorter;

/* The operator behind edge number `edge` (data, then control), which may be NULL. Returns false past the last. */
static bool edge_source(const GEOperator *op, size_t edge, GEOperator **out_source) {
    size_t port = 0, port_count = op->op->info.input_count;
    while (port < port_count && edge >= op->inputs[port].count) edge -= op->inputs[port++].count;
    if (port == port_count && edge >= op->controls.count) return false;
    *out_source = port < port_count ? op->inputs[port].items[edge].source.op : op->controls.items[edge];
    return true;
}

static void visit(Sorter *sorter, const GEOperator *op, Mark mark) {
    if (!op || sorter->vertices[op->index].marks[mark]) return;
    sorter->vertices[op->index].marks[mark] = true;
    sorter->stack[sorter->stack_count++] = (uint32_t)op->index;
}

/* Marks all that the visited operators need. */
static void visit_ancestors(Sorter *sorter, Mark mark) {
    GEOperator *const *ops = sorter->draft->graph->ops.items, *source;
    while (sorter->stack_count) {
        uint32_t index = sorter->stack[--sorter->stack_count], previous = sorter->vertices[index].previous_writer;
        for (size_t edge = 0; edge_source(ops[index], edge, &source); edge++) visit(sorter, source, mark);
        if (previous != NONE) visit(sorter, ops[previous], mark);
    }
}

static void mark_running(Sorter *sorter) {
    const GEGraph *graph = sorter->draft->graph;
    for (size_t i = 0; i < graph->outputs.count; i++) visit(sorter, graph->outputs.items[i].source.op, RUNS);
    for (size_t i = 0; i < graph->targets.count; i++) visit(sorter, graph->targets.items[i], RUNS);
    for (size_t i = 0; i < graph->ops.count; i++) {
        const GEOperator *op = graph->ops.items[i];
        const Op *type = registry_latest(op->op);
        bool has_effect = type->writes || type->role == ROLE_SAVE || type->def.flags & GE_OP_EFFECT;
        if (op->is_referenced && (has_effect || type->role == ROLE_VARIABLE)) visit(sorter, op, RUNS);
    }
    visit_ancestors(sorter, RUNS);
}

/* The operator that feeds the first written input. */
static const GEOperator *written_source(const GEOperator *op) {
    size_t port = 0;
    while (!op->op->info.inputs[port].is_written) port++;
    return op->inputs[port].items[0].source.op;
}

static GEStatus link_writers(Sorter *sorter) {
    const GEGraph *graph = sorter->draft->graph;
    uint32_t *last_writers = NULL; /* by variable, plus one */
    for (uint32_t i = 0; i < graph->ops.count; i++) {
        const GEOperator *op = graph->ops.items[i];
        const GEOperator *variable = sorter->vertices[i].marks[RUNS] && op->op->writes ? written_source(op) : NULL;
        if (!variable) continue;
        if (!last_writers && !(last_writers = ARENA_NEW(&sorter->draft->scratch, uint32_t, graph->ops.count)))
            return GE_MEMALLOC_FAILED;
        uint32_t previous = sorter->vertices[i].previous_writer = last_writers[variable->index] - 1;
        if (previous != NONE) sorter->vertices[previous].next_writer = i;
        last_writers[variable->index] = i + 1;
    }
    for (size_t i = 0; last_writers && i < graph->ops.count; i++) {
        const Op *type = registry_latest(graph->ops.items[i]->op);
        bool can_fail = type->def.kernel || is_control(type) || (type->def.expand && !type->writes);
        if (sorter->vertices[i].marks[RUNS] && can_fail) visit(sorter, graph->ops.items[i], IS_NEEDED_EARLY);
    }
    visit_ancestors(sorter, IS_NEEDED_EARLY);
    return GE_SUCCESS;
}

static GEStatus list_readers(Sorter *sorter) {
    const GEGraph *graph = sorter->draft->graph;
    Vertex *vertices = sorter->vertices;
    GEOperator *source;
    uint32_t total = 0;
    for (size_t i = 0; i < graph->ops.count; i++) {
        for (size_t edge = 0; vertices[i].marks[RUNS] && edge_source(graph->ops.items[i], edge, &source); edge++) {
            if (!source) continue;
            vertices[source->index].reader_count++;
            vertices[i].waiting++;
        }
    }
    for (size_t i = 0; i < graph->ops.count; i++) {
        vertices[i].first_reader = total;
        total += vertices[i].reader_count;
        vertices[i].reader_count = 0; /* counts up again as the list fills */
    }
    if (!(sorter->readers = ARENA_NEW(&sorter->draft->scratch, uint32_t, total))) return GE_MEMALLOC_FAILED;
    for (uint32_t i = 0; i < graph->ops.count; i++)
        for (size_t edge = 0; vertices[i].marks[RUNS] && edge_source(graph->ops.items[i], edge, &source); edge++)
            if (source)
                sorter->readers[vertices[source->index].first_reader + vertices[source->index].reader_count++] = i;
    return GE_SUCCESS;
}

static GEStatus push_if_ready(Sorter *sorter, uint32_t index) {
    if (index == NONE || !sorter->vertices[index].marks[RUNS] || sorter->vertices[index].waiting) return GE_SUCCESS;
    const Vertex *vertex = &sorter->vertices[index];
    Rank rank = vertex->marks[IS_NEEDED_EARLY] ? RANK_NEEDED_WRITE : RANK_LAST_WRITE;
    if (vertex->previous_writer != NONE && !sorter->vertices[vertex->previous_writer].is_done) rank = RANK_EARLY_WRITE;
    uint64_t key = (uint64_t)(sorter->draft->graph->ops.items[index]->op->writes ? rank : RANK_PLAIN) << 32 | index;
    TRY(LIST_PUSH(&sorter->draft->scratch, sorter->heap, key));
    uint64_t *heap = sorter->heap.items;
    size_t at = sorter->heap.count - 1;
    for (; at && heap[(at - 1) / 2] > key; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = key;
    return GE_SUCCESS;
}

static uint32_t pop(Sorter *sorter) {
    uint64_t *heap = sorter->heap.items, first = heap[0], moved = heap[--sorter->heap.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < sorter->heap.count; at = child) {
        child += child + 1 < sorter->heap.count && heap[child + 1] < heap[child];
        if (heap[child] >= moved) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return (uint32_t)first;
}

/* Every operator that is left waits for another that is left, so following them leads into a cycle. */
static GEStatus report_cycle(Sorter *sorter, const GEOperator *op) {
    for (GEOperator *source; sorter->vertices[op->index].waiting; op = source) {
        sorter->vertices[op->index].waiting = 0;
        size_t edge = 0;
        while (edge_source(op, edge, &source) && (!source || sorter->vertices[source->index].is_done)) edge++;
    }
    return operator_blame(op, INVALID("it is part of a cycle: it depends on its own result"));
}

GEStatus order_operators(Draft *draft) {
    const GEGraph *graph = draft->graph;
    size_t count = graph->ops.count;
    Sorter sorter = {draft, ARENA_NEW(&draft->scratch, Vertex, count),
                     .stack = ARENA_NEW(&draft->scratch, uint32_t, count)};
    draft->order = ARENA_NEW(&draft->scratch, GEOperator *, count);
    if (!sorter.vertices || !sorter.stack || !draft->order) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) sorter.vertices[i].previous_writer = sorter.vertices[i].next_writer = NONE;
    mark_running(&sorter);
    TRY(link_writers(&sorter));
    TRY(list_readers(&sorter));

    for (uint32_t i = 0; i < count; i++) TRY(push_if_ready(&sorter, i));
    while (sorter.heap.count) {
        uint32_t index = pop(&sorter);
        Vertex *vertex = &sorter.vertices[index];
        if (vertex->is_done) continue; /* it was pushed again with a better rank */
        vertex->is_done = true;
        draft->order[draft->order_count++] = graph->ops.items[index];
        for (size_t i = 0; i < vertex->reader_count; i++) {
            uint32_t reader = sorter.readers[vertex->first_reader + i];
            sorter.vertices[reader].waiting--;
            TRY(push_if_ready(&sorter, reader));
        }
        TRY(push_if_ready(&sorter, vertex->next_writer));
    }
    for (size_t i = 0; i < count; i++)
        if (sorter.vertices[i].marks[RUNS] && !sorter.vertices[i].is_done)
            return report_cycle(&sorter, graph->ops.items[i]);
    return GE_SUCCESS;
}
