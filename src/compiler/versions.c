/* Each write of a variable makes a new value, its next version. A node that reads the Variable directly gets the last
 * version that the graph's edges put before it; a writer always continues from the newest. */
#include "base/error.h"
#include "compiler/draft.h"

typedef struct Write {
    uint32_t version, bit;
    const struct Write *previous;
} Write;

typedef struct {
    uint32_t newest;
    const Write *last_write;
    bool is_read_late; /* directly, by a node that follows some write: only then do its writers' positions matter */
} History;

typedef struct {
    Draft *draft;
    History *histories;
    const uint64_t **writes_before; /* by node: a bit for each tracked write at or before it; NULL for none */
    size_t bit_count, words;
} Resolver;

/* The node behind a data or control edge, or NONE. Returns false past the last edge. */
static bool predecessor(const Draft *draft, size_t number, size_t edge, uint32_t *out_node) {
    const ProgramNode *node = &draft->nodes[number];
    const GEOperator *op = draft->drafts[number].source;
    if (edge >= node->input_count + (op ? op->controls.count : 0)) return false;
    if (edge >= node->input_count)
        *out_node = draft->node_of[op->controls.items[edge - node->input_count]->index];
    else
        *out_node = node->inputs[edge] == NONE ? NONE : draft->values.items[node->inputs[edge]].producer;
    return true;
}

static bool is_written(const ProgramNode *node, size_t position) {
    for (size_t port = 0; node->op->writes && port < node->op->info.input_count; port++)
        if (node->op->info.inputs[port].is_written && PORT_START(node, port) == position) return true;
    return false;
}

static History *history_if_direct(const Resolver *resolver, uint32_t value) {
    const DraftValue *read = value == NONE ? NULL : &resolver->draft->values.items[value];
    bool is_direct = read && resolver->draft->nodes[read->producer].op->role == ROLE_VARIABLE;
    return is_direct ? &resolver->histories[read->variable] : NULL;
}

/* Returns how many writes there are. */
static size_t find_late_reads(Resolver *resolver, bool *out_has_late_read) {
    Draft *draft = resolver->draft;
    size_t write_count = 0;
    for (size_t number = 0; number < draft->node_count; number++) {
        ProgramNode *node = &draft->nodes[number];
        uint32_t before;
        for (size_t edge = 0; predecessor(draft, number, edge, &before); edge++)
            node->follows_write |=
                before != NONE && (draft->nodes[before].follows_write || draft->nodes[before].op->writes);
        for (size_t i = 0; i <= node->input_count; i++) {
            /* The last round is for a Variable that a control edge puts after a write. */
            uint32_t value = i < node->input_count             ? node->inputs[i]
                             : node->op->role == ROLE_VARIABLE ? node->first_output
                                                               : NONE;
            History *history = history_if_direct(resolver, value);
            write_count += is_written(node, i);
            if (history && node->follows_write && !is_written(node, i))
                *out_has_late_read = history->is_read_late = true;
        }
    }
    return write_count;
}

static GEStatus own_copy(Resolver *resolver, const uint64_t *bits, uint64_t **out_copy) {
    *out_copy = ARENA_NEW(&resolver->draft->scratch, uint64_t, resolver->words);
    if (*out_copy && bits) memcpy(*out_copy, bits, resolver->words * sizeof *bits);
    return *out_copy ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}

static GEStatus inherit_writes(Resolver *resolver, size_t number) {
    const uint64_t **own = &resolver->writes_before[number];
    uint64_t *merged = NULL;
    uint32_t before;
    for (size_t edge = 0; predecessor(resolver->draft, number, edge, &before); edge++) {
        const uint64_t *theirs = before == NONE ? NULL : resolver->writes_before[before];
        if (!*own) *own = theirs;
        if (!theirs || theirs == *own) continue;
        if (!merged) TRY(own_copy(resolver, *own, &merged));
        for (size_t word = 0; word < resolver->words; word++) merged[word] |= theirs[word];
        *own = merged;
    }
    return GE_SUCCESS;
}

static uint32_t version_seen(const Resolver *resolver, size_t reader, uint32_t value) {
    const History *history = history_if_direct(resolver, value);
    const uint64_t *bits = resolver->writes_before[reader];
    for (const Write *write = history && bits ? history->last_write : NULL; write; write = write->previous)
        if (bits[write->bit / 64] >> write->bit % 64 & 1) return write->version;
    return value;
}

static GEStatus record_write(Resolver *resolver, uint32_t number, size_t port) {
    Draft *draft = resolver->draft;
    ProgramNode *node = &draft->nodes[number];
    DraftValue *values = draft->values.items;
    uint32_t *target = &node->inputs[PORT_START(node, port)], variable = values[*target].variable;
    const char *port_name = node->op->info.inputs[port].name;
    if (variable == NONE)
        return INVALID("it writes input %s, which must come from a Variable, not from %s %s", port_name,
                       draft->nodes[values[*target].producer].op->def.type,
                       draft->nodes[values[*target].producer].name);
    History *history = &resolver->histories[variable];
    if (values[history->newest].producer == number)
        return INVALID("it writes variable %s through two inputs",
                       draft->program->store->variables.items[variable].port.name);

    *target = history->newest;
    node->is_second_writer |= draft->nodes[values[*target].producer].op->writes;
    values[*target].overwriter = number;
    history->newest =
        node->first_output + (uint32_t)op_written_output(node->op, port, node->output_count - node->op->hidden_outputs);
    values[history->newest].variable = variable;
    draft->program->store->writes_variables = true;
    if (!history->is_read_late) return GE_SUCCESS;

    uint64_t *bits;
    Write *write = ARENA_NEW(&draft->scratch, Write, 1);
    TRY(write ? own_copy(resolver, resolver->writes_before[number], &bits) : GE_MEMALLOC_FAILED);
    *write = (Write){history->newest, (uint32_t)resolver->bit_count++, history->last_write};
    bits[write->bit / 64] |= UINT64_C(1) << write->bit % 64;
    history->last_write = write;
    resolver->writes_before[number] = bits;
    return GE_SUCCESS;
}

static GEStatus resolve_node(Resolver *resolver, uint32_t number) {
    ProgramNode *node = &resolver->draft->nodes[number];
    if (node->op->role == ROLE_VARIABLE) history_if_direct(resolver, node->first_output)->newest = node->first_output;
    if (resolver->words) TRY(inherit_writes(resolver, number));
    for (size_t i = 0; i < node->input_count; i++) node->inputs[i] = version_seen(resolver, number, node->inputs[i]);
    for (size_t port = 0; node->op->writes && port < node->op->info.input_count; port++)
        if (node->op->info.inputs[port].is_written) TRY(record_write(resolver, number, port));
    return GE_SUCCESS;
}

/* An output reads as its producer would; the outputs at the end are Save's inputs, and read as it does. */
static void resolve_outputs(const Resolver *resolver) {
    const Draft *draft = resolver->draft;
    SegmentOutput *output = draft->outputs + draft->program->output_count;
    for (size_t i = draft->graph->ops.count; i--;) {
        const GEOperator *op = draft->graph->ops.items[i];
        for (size_t j = operator_saved_count(op); j--;) (--output)->value = draft->nodes[draft->node_of[i]].inputs[j];
    }
    while (output-- > draft->outputs)
        output->value = version_seen(resolver, draft->values.items[output->value].producer, output->value);
}

GEStatus resolve_versions(Draft *draft) {
    bool has_writer = false, has_late_read = false;
    for (size_t number = 0; number < draft->node_count; number++) has_writer |= draft->nodes[number].op->writes;
    if (!has_writer) return GE_SUCCESS;
    Resolver resolver = {draft, ARENA_NEW(&draft->scratch, History, draft->program->store->variables.count),
                         ARENA_NEW(&draft->scratch, const uint64_t *, draft->node_count)};
    if (!resolver.histories || !resolver.writes_before) return GE_MEMALLOC_FAILED;
    size_t write_count = find_late_reads(&resolver, &has_late_read);
    resolver.words = has_late_read ? divide_up(write_count, 64) : 0;
    for (uint32_t number = 0; number < draft->node_count; number++)
        TRY(operator_blame(draft->drafts[number].source, resolve_node(&resolver, number)));
    resolve_outputs(&resolver);
    return GE_SUCCESS;
}
