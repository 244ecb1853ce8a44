/* Checking one launch. Its blocks run one by one on guarded copies of its tensors: first plainly, then in halves to see
 * who writes what, then with everything changed that must not matter. */
#include "debug/check/trial.h"
#include "ir/node.h"

#include <math.h>

/* As floats, a tiny number and a NaN. */
enum { FIRST_FILL = 0xA5, SECOND_FILL = 0xFF };

/* How a run differs from the first. */
enum { GUARDS_START = 1, REVERSED = 2, OTHER_OUTPUTS = 4, OTHER_WORKSPACE = 8, OTHER_SCRATCH = 16, IN_PLACE = 32 };

typedef enum { INPUT, OUTPUT, WORKSPACE, SCRATCH } Use;

typedef struct {
    Guarded guarded;
    Use use;
    const char *initial; /* NULL: it starts dirty */
    char *home;          /* where the plan has it */
    char *first;         /* an output after the first run */
    char *before, *half; /* before a stage, and after half of its blocks */
} Buffer;

typedef struct {
    GEValue *value;
    Location location;
    Buffer *buffer;
} Port;

/* Stands in for a head or a tail, and counts the calls for each element. */
typedef struct {
    Node node;
    Launch launch;
    const char *call;
    size_t count;
    uint8_t *calls;
} Spy;

typedef struct {
    Arena arena;
    GEContext context;
    Node *node;
    Buffer *buffers, *workspace, *scratch;
    Port *ports;
    size_t buffer_count, port_count;
    Spy spies[2];
} Bench;

size_t first_difference(GEDataType dtype, const char *a, const char *b, size_t count) {
    size_t size = dtype_size(dtype), i = 0;
    if (!count || !memcmp(a, b, count * size)) return count;
    while (i < count && (!memcmp(a + i * size, b + i * size, size) ||
                         (isnan(element_get_real(dtype, a, i)) && isnan(element_get_real(dtype, b, i)))))
        i++;
    return i;
}

/* ---- Setting up ---- */

static GEStatus add_buffer(Bench *bench, Use use, const GEValue *value, size_t bytes, size_t padded_bytes,
                           Buffer **out_buffer) {
    Buffer *buffer = *out_buffer = &bench->buffers[bench->buffer_count];
    *buffer = (Buffer){
        {.bytes = bytes, .padded_bytes = padded_bytes, .unit = value ? dtype_size(value->dtype) : 1, .value = value},
        use};
    snprintf(buffer->guarded.name, sizeof buffer->guarded.name, "the %s", use == WORKSPACE ? "workspace" : "scratch");
    return guard_adopt(&buffer->guarded, bench->buffer_count++);
}

static GEStatus add_port(Bench *bench, Use use, GEValue *value, const char *name) {
    for (size_t i = 0; i < bench->port_count; i++)
        if (bench->ports[i].value == value) return GE_SUCCESS;
    Port *port = &bench->ports[bench->port_count++];
    *port = (Port){value, value->location};
    for (Port *old = bench->ports; bench->node->op->writes && old < port; old++)
        if (old->value == value->overwrites) return port->buffer = old->buffer, old->buffer->use = OUTPUT, GE_SUCCESS;
    TRY(add_buffer(bench, use, value, value_bytes(value), value_bytes(value), &port->buffer));
    port->buffer->home = value_address(value, bench->context.bases);
    port->buffer->initial = use == INPUT ? port->buffer->home : NULL;
    snprintf(port->buffer->guarded.name, sizeof port->buffer->guarded.name, "%s %s", use == INPUT ? "input" : "output",
             name);
    return GE_SUCCESS;
}

/* The plan has only the sizes rounded up, so Tiling is asked again. */
static Launch launch_as_asked(const Bench *bench) {
    Node *node = bench->node;
    Launch *real = node->launch, asked = *real;
    if (!node->op->def.tiling || node->op->def.type[0] == '_') return asked;
    asked.stage_count = 1;
    node->launch = &asked;
    node->op->def.tiling(&(GEContext){bench->context.ir, node});
    node->launch = real;
    return asked;
}

static void spy_on_range(const GEContext *context, size_t start, size_t count) {
    Spy *spy = (Spy *)context->node;
    if (start > spy->count || count > spy->count - start)
        convict(GE_FAULT_FLAG, "it calls %s for %zu elements from %zu on, where there are %zu", spy->call, count, start,
                spy->count);
    for (size_t i = start; i < start + count; i++) spy->calls[i] += spy->calls[i] < UINT8_MAX;
}

static GEStatus add_spy(Bench *bench, Spy *spy, const char *call, const GEValue *value, Node **slot) {
    *spy = (Spy){{.launch = &spy->launch},
                 {.run_range = spy_on_range},
                 call,
                 value->elements,
                 ARENA_NEW(&bench->arena, uint8_t, value->elements)};
    *slot = &spy->node;
    return spy->calls ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}

static GEStatus set_up(Bench *bench) {
    Node *node = bench->node;
    const GEOpInfo *info = &node->op->info;
    size_t count = node->input_count + node->output_count;
    bench->buffers = ARENA_NEW(&bench->arena, Buffer, count + 2);
    bench->ports = ARENA_NEW(&bench->arena, Port, count);
    if (!bench->buffers || !bench->ports) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]) TRY(add_port(bench, INPUT, node->inputs[i], node_input_name(node, i)));
    for (size_t i = 0; i < node->output_count; i++)
        TRY(add_port(bench, OUTPUT, &node->outputs[i],
                     info->output_count ? info->outputs[MIN(i, info->output_count - 1)].name : ""));
    Launch asked = launch_as_asked(bench), *real = node->launch;
    TRY(add_buffer(bench, WORKSPACE, NULL, MIN(asked.workspace_bytes, real->workspace_bytes), real->workspace_bytes,
                   &bench->workspace));
    TRY(add_buffer(bench, SCRATCH, NULL, MIN(asked.scratch_bytes, real->scratch_bytes), real->scratch_bytes,
                   &bench->scratch));
    if (node->op->def.flags & GE_OP_TAKES_HEAD && node->input_count && node->inputs[0])
        TRY(add_spy(bench, &bench->spies[0], "GEContextRunHead", node->inputs[0], &node->head));
    if (node->op->def.flags & GE_OP_TAKES_TAIL && node->output_count && !node->op->computes_shapes)
        TRY(add_spy(bench, &bench->spies[1], "GEContextRunTail", node->outputs, &node->tail));
    return GE_SUCCESS;
}

#define FOR_EACH_BUFFER(buffer, bench)                                                                                 \
    for (Buffer *buffer = (bench)->buffers; buffer < (bench)->buffers + (bench)->buffer_count; buffer++)

static int fill_of(const Buffer *buffer, unsigned ways) {
    static const unsigned other[] = {
        [OUTPUT] = OTHER_OUTPUTS, [WORKSPACE] = OTHER_WORKSPACE, [SCRATCH] = OTHER_SCRATCH};
    return ways & other[buffer->use] ? SECOND_FILL : FIRST_FILL;
}

static size_t offset_of(const Bench *bench, size_t base, const Buffer *buffer) {
    return (uintptr_t)buffer->guarded.data - (uintptr_t)bench->context.bases[base];
}

static void prepare_run(Bench *bench, unsigned ways) {
    FOR_EACH_BUFFER(buffer, bench) {
        Guarded *guarded = &buffer->guarded;
        guard_place(guarded, ways & GUARDS_START);
        if (buffer->initial) memcpy(guarded->data, buffer->initial, guarded->bytes);
        if (!buffer->initial) memset(guarded->data, fill_of(buffer, ways), guarded->padded_bytes);
    }
    for (Port *port = bench->ports; port < bench->ports + bench->port_count; port++) {
        bool is_aliased = ways & IN_PLACE && port->value == bench->node->outputs;
        port->value->location.offset =
            offset_of(bench, port->location.base, is_aliased ? bench->buffers : port->buffer);
    }
    bench->node->launch->workspace_offset = offset_of(bench, BASE_ARENA, bench->workspace);
    bench->context.scratch = bench->scratch->guarded.data;
    for (Spy *spy = bench->spies; spy < bench->spies + COUNT_OF(bench->spies); spy++)
        if (spy->calls) memset(spy->calls, 0, spy->count);
}

/* ---- Running ---- */

static GEStatus run_block(Bench *bench, size_t block, unsigned ways) {
    const Guarded *scratch = &bench->scratch->guarded;
    if (ways & OTHER_SCRATCH) memset(scratch->data, SECOND_FILL, scratch->bytes);
    TRY(guard_run_block(&bench->context, block, bench->buffer_count));
    for (const Buffer *buffer = bench->workspace; buffer <= bench->scratch; buffer++)
        for (size_t i = buffer->guarded.bytes; i < buffer->guarded.padded_bytes; i++)
            if ((uint8_t)buffer->guarded.data[i] != fill_of(buffer, ways))
                convict(GE_FAULT_WRITE_OUTSIDE, "%s writes outside %s: byte %zu, where it has %zu",
                        block_name(&bench->context, block).text, buffer->guarded.name, i, buffer->guarded.bytes);
    return GE_SUCCESS;
}

static size_t block_count(const Bench *bench) { return bench->node->launch->blocks[bench->context.stage]; }

/* The blocks whose number has these bits under the mask. */
static GEStatus run_blocks(Bench *bench, unsigned ways, size_t mask, size_t bits) {
    for (size_t i = 0, count = block_count(bench); i < count; i++)
        if ((i & mask) == bits) TRY(run_block(bench, ways & REVERSED ? count - 1 - i : i, ways));
    return GE_SUCCESS;
}

static GEStatus run(Bench *bench, unsigned ways) {
    prepare_run(bench, ways);
    for (bench->context.stage = 0; bench->context.stage < bench->node->launch->stage_count; bench->context.stage++)
        TRY(run_blocks(bench, ways, 0, 0));
    bench->context.stage = 0;
    return GE_SUCCESS;
}

/* "element [1,2] of output y" */
static BlockName place_name(const Buffer *buffer, size_t byte) {
    const Guarded *guarded = &buffer->guarded;
    BlockName name;
    if (guarded->value)
        snprintf(name.text, sizeof name.text, "element %.80s of %s",
                 position_text(guarded->value->shape, byte / guarded->unit).text, guarded->name);
    else
        snprintf(name.text, sizeof name.text, "byte %zu of %s", byte, guarded->name);
    return name;
}

static BlockName launch_name(const Bench *bench) {
    const Node *node = bench->node;
    BlockName name;
    snprintf(name.text, sizeof name.text, "(%s%sblocks: %zu, tiling key %zu)",
             node->op == node->origin->op ? "" : kernel_name(node), node->op == node->origin->op ? "" : ", ",
             node->launch->blocks[0], (size_t)node->launch->key);
    return name;
}

static void check_inputs_and_spies(const Bench *bench) {
    FOR_EACH_BUFFER(buffer, bench) {
        const Guarded *guarded = &buffer->guarded;
        if (buffer->use != INPUT) continue;
        size_t byte = first_difference(GE_DT_UINT8, guarded->data, buffer->initial, guarded->bytes);
        if (byte < guarded->bytes)
            convict(GE_FAULT_INPUT_CHANGED, "it changes %s, which other nodes may read %s",
                    place_name(buffer, byte).text, launch_name(bench).text);
    }
    for (const Spy *spy = bench->spies; spy < bench->spies + COUNT_OF(bench->spies); spy++)
        for (size_t i = 0; i < spy->count; i++)
            if (spy->calls[i] != 1)
                convict(GE_FAULT_FLAG, "it calls %s %d times for element %zu, not once %s", spy->call, spy->calls[i], i,
                        launch_name(bench).text);
}

/* ---- Blocks that overlap ---- */

static bool is_shared(const Buffer *buffer) { return buffer->use == OUTPUT || buffer->use == WORKSPACE; }

static void restore_stage(Bench *bench) {
    FOR_EACH_BUFFER(buffer, bench) {
        if (is_shared(buffer)) memcpy(buffer->guarded.data, buffer->before, buffer->guarded.bytes);
    }
}

static size_t first_changed_twice(const Buffer *buffer) {
    enum { RUN = 256 };
    const char *before = buffer->before, *one = buffer->half, *other = buffer->guarded.data;
    size_t bytes = buffer->guarded.bytes;
    for (size_t start = 0; start < bytes; start += RUN) {
        size_t count = MIN(RUN, bytes - start);
        if (!memcmp(before + start, one + start, count) || !memcmp(before + start, other + start, count)) continue;
        for (size_t i = start; i < start + count; i++)
            if (one[i] != before[i] && other[i] != before[i]) return i;
    }
    return bytes;
}

static GEStatus name_overlapping_blocks(Bench *bench, const Buffer *buffer, size_t byte) {
    for (size_t block = 0, earlier = SIZE_MAX; block < block_count(bench); block++) {
        restore_stage(bench);
        TRY(run_block(bench, block, 0));
        if (buffer->guarded.data[byte] == buffer->before[byte]) continue;
        if (earlier != SIZE_MAX)
            convict(GE_FAULT_OVERLAP, "block %zu and %s both write %s", earlier,
                    block_name(&bench->context, block).text, place_name(buffer, byte).text);
        earlier = block;
    }
    return GE_SUCCESS;
}

/* Any two blocks differ in some bit of their numbers, so a few runs of halves compare them all. */
static GEStatus compare_halves(Bench *bench, size_t bit) {
    TRY(run_blocks(bench, 0, bit, 0));
    FOR_EACH_BUFFER(buffer, bench) {
        if (is_shared(buffer)) memcpy(buffer->half, buffer->guarded.data, buffer->guarded.bytes);
    }
    restore_stage(bench);
    TRY(run_blocks(bench, 0, bit, bit));
    FOR_EACH_BUFFER(buffer, bench) {
        size_t byte = is_shared(buffer) ? first_changed_twice(buffer) : SIZE_MAX;
        if (byte < buffer->guarded.bytes) TRY(name_overlapping_blocks(bench, buffer, byte));
    }
    restore_stage(bench);
    return GE_SUCCESS;
}

static GEStatus check_overlap(Bench *bench) {
    size_t stage_count = bench->node->launch->stage_count;
    prepare_run(bench, 0);
    for (bench->context.stage = 0; bench->context.stage < stage_count; bench->context.stage++) {
        FOR_EACH_BUFFER(buffer, bench) {
            if (!is_shared(buffer) || block_count(bench) < 2) continue;
            buffer->before = arena_copy(&bench->arena, buffer->guarded.data, buffer->guarded.bytes, 1);
            buffer->half = ARENA_NEW(&bench->arena, char, buffer->guarded.bytes);
            if (!buffer->before || !buffer->half) return GE_MEMALLOC_FAILED;
        }
        for (size_t bit = 1; bit < block_count(bench); bit *= 2) TRY(compare_halves(bench, bit));
        if (bench->context.stage + 1 < stage_count) TRY(run_blocks(bench, 0, 0, 0));
    }
    return GE_SUCCESS;
}

/* ---- Results that vary ---- */

/* The elements that are part of the result. The engine's own kernels may skip an output that nobody reads. */
static size_t result_elements(const Bench *bench, const Buffer *buffer) {
    const GEValue *value = buffer->guarded.value;
    if (buffer->use != OUTPUT || (!value->uses && !buffer->initial && bench->node->op->def.type[0] == '_')) return 0;
    if (!value->is_bounded) return value->elements;
    return value->location.base == BASE_ARENA
               ? 0
               : bench->context.tensors[value->location.base]->size / buffer->guarded.unit;
}

/* The byte at which the element starts, or SIZE_MAX. */
static size_t find_change(const Bench *bench, const Buffer *buffer, const char *data) {
    size_t count = result_elements(bench, buffer);
    size_t element = count ? first_difference(buffer->guarded.value->dtype, buffer->first, data, count) : 0;
    return element < count ? element * buffer->guarded.unit : SIZE_MAX;
}

static bool is_filled(const char *element, size_t size, int fill) {
    while (size && (uint8_t)element[size - 1] == fill) size--;
    return !size;
}

static _Noreturn void explain_change(Bench *bench, const Buffer *buffer, size_t byte) {
    static const struct {
        unsigned ways;
        GEFault fault;
        const char *cause;
    } suspects[] = {
        {0, GE_FAULT_ORDER, "on state that the kernel keeps between calls"},
        {REVERSED, GE_FAULT_ORDER, "on the order in which the blocks run"},
        {OTHER_OUTPUTS, GE_FAULT_DIRTY_READ, "on what an output held before, but outputs start dirty"},
        {OTHER_WORKSPACE, GE_FAULT_DIRTY_READ, "on what the workspace held before, but it starts dirty"},
        {OTHER_SCRATCH, GE_FAULT_DIRTY_READ, "on what the scratch held before, but each block finds it dirty"},
    };
    const Guarded *guarded = &buffer->guarded;
    if (is_filled(buffer->first + byte, guarded->unit, FIRST_FILL) && !buffer->initial && !run(bench, OTHER_OUTPUTS) &&
        is_filled(guarded->data + byte, guarded->unit, SECOND_FILL))
        convict(GE_FAULT_UNWRITTEN, "no block writes %s %s", place_name(buffer, byte).text, launch_name(bench).text);
    for (size_t i = 0; i < COUNT_OF(suspects); i++) {
        size_t changed = run(bench, suspects[i].ways) ? byte : find_change(bench, buffer, guarded->data);
        if (changed != SIZE_MAX)
            convict(suspects[i].fault, "%s depends %s %s", place_name(buffer, changed).text, suspects[i].cause,
                    launch_name(bench).text);
    }
    convict(GE_FAULT_DIRTY_READ, "%s depends on where the tensors lie in memory %s", place_name(buffer, byte).text,
            launch_name(bench).text);
}

static GEStatus check_in_place(Bench *bench) {
    const Node *node = bench->node;
    if (!(node->op->def.flags & GE_OP_IN_PLACE) || node->op->writes || !node->input_count || !node->output_count)
        return GE_SUCCESS;
    const GEValue *from = node->inputs[0], *to = node->outputs;
    if (!from || to->is_bounded || from->elements != to->elements || value_bytes(from) != value_bytes(to))
        return GE_SUCCESS;
    for (size_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] == from) return GE_SUCCESS;
    TRY(run(bench, IN_PLACE));
    FOR_EACH_BUFFER(buffer, bench) {
        size_t byte = find_change(bench, buffer, (buffer->guarded.value == to ? bench->buffers : buffer)->guarded.data);
        if (byte != SIZE_MAX)
            convict(GE_FAULT_FLAG,
                    "it declares GE_OP_IN_PLACE, but %s changes when the output has the input's memory %s",
                    place_name(buffer, byte).text, launch_name(bench).text);
    }
    return GE_SUCCESS;
}

static GEStatus repeat_differently(Bench *bench) {
    TRY(check_overlap(bench));
    TRY(run(bench, GUARDS_START | REVERSED | OTHER_OUTPUTS | OTHER_WORKSPACE | OTHER_SCRATCH));
    check_inputs_and_spies(bench);
    if (bench->node->op->def.flags & GE_OP_EFFECT) return GE_SUCCESS; /* its results may differ from call to call */
    FOR_EACH_BUFFER(buffer, bench) {
        size_t byte = find_change(bench, buffer, buffer->guarded.data);
        if (byte != SIZE_MAX) explain_change(bench, buffer, byte);
    }
    return check_in_place(bench);
}

static GEStatus examine(Bench *bench) {
    TRY(set_up(bench));
    TRY(run(bench, 0));
    check_inputs_and_spies(bench);
    FOR_EACH_BUFFER(buffer, bench) {
        if (buffer->use == OUTPUT &&
            !(buffer->first = arena_copy(&bench->arena, buffer->guarded.data, buffer->guarded.bytes, 1)))
            return GE_MEMALLOC_FAILED;
    }
    GEStatus status = repeat_differently(bench);
    if (status && status != GE_MEMALLOC_FAILED)
        convict(GE_FAULT_ORDER, "it fails only if its blocks run in another order: %s", GEGetErrorMsg());
    FOR_EACH_BUFFER(buffer, bench) {
        if (buffer->use == OUTPUT && buffer->guarded.bytes) memcpy(buffer->home, buffer->first, buffer->guarded.bytes);
    }
    return status;
}

static void record_coverage(const Node *node) {
    GEOpCheckResult *result = &guard_verdict()->result;
    uint64_t *keys = result->tiling_keys, key = node->launch->key;
    size_t at = 0, count = result->tiling_key_count;
    result->most_blocks = MAX(result->most_blocks, node->launch->blocks[0]);
    while (at < count && keys[at] < key) at++;
    if (node->op != node->origin->op || node->op->def.type[0] == '_' || count == COUNT_OF(result->tiling_keys) ||
        (at < count && keys[at] == key))
        return;
    memmove(keys + at + 1, keys + at, (result->tiling_key_count++ - at) * sizeof *keys);
    keys[at] = key;
}

GEStatus check_step(Watch *watch, Plan *plan, size_t number, const Memory *memory) {
    Node *node = plan->steps[number];
    Bench bench = {.context = launch_context(&plan->ir, node, memory), .node = node};
    GEStatus status = examine(&bench);
    if (!status) record_coverage(node);
    for (size_t i = 0; i < bench.port_count; i++) bench.ports[i].value->location = bench.ports[i].location;
    node->head = node->tail = NULL;
    arena_free(&bench.arena);
    return status;
}
