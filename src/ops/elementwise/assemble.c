/* Turns a group into code for the machine, keeping each result in the accumulator if the next member can use it. */
#include "ops/elementwise/engine.h"

#define NOWHERE UINT32_MAX
#define IN_SPARE (UINT32_MAX - 1)

/* How far ahead to look for a result's readers. */
enum { LONGEST_SPARE_LIFE = 16 };

enum { NEAR_CACHE_IN_L2S = 32 };

/* Footprints: one that crowds the last cache, and one that comes from main memory for certain. */
static const double crowding = 0.75, far_beyond = 2;

/* The code when the accumulator holds the first, second or third operand. */
static const struct {
    uint8_t codes[3];
    bool is_bitwise; /* so it serves int32 as well as float32 */
    uint8_t cycles;  /* for a vector */
} accumulator_forms[ELEMENT_OPCODE_COUNT] = {
    [ELEMENT_NEG] = {{CODE_NEG}},
    [ELEMENT_ABS] = {{CODE_ABS}},
    [ELEMENT_RELU] = {{CODE_RELU}},
    [ELEMENT_SQRT] = {{CODE_SQRT}, .cycles = 6},
    [ELEMENT_EXP] = {{CODE_EXP}, .cycles = 7},
    [ELEMENT_LOG] = {{CODE_LOG}, .cycles = 8},
    [ELEMENT_LOG1P] = {{CODE_LOG1P}, .cycles = 10},
    [ELEMENT_ERF] = {{CODE_ERF}, .cycles = 10},
    [ELEMENT_GELU] = {{CODE_GELU}, .cycles = 12},
    [ELEMENT_TANH] = {{CODE_TANH}, .cycles = 10},
    [ELEMENT_SIGMOID] = {{CODE_SIGMOID}, .cycles = 10},
    [ELEMENT_ADD] = {{CODE_ADD, CODE_ADD}},
    [ELEMENT_SUB] = {{CODE_SUB, CODE_SUB_FROM}},
    [ELEMENT_MUL] = {{CODE_MUL, CODE_MUL}},
    [ELEMENT_DIV] = {{CODE_DIV, CODE_DIV_INTO}, .cycles = 4},
    [ELEMENT_MAX] = {{CODE_MAX, CODE_MAX_REVERSED}},
    [ELEMENT_MIN] = {{CODE_MIN, CODE_MIN_REVERSED}},
    [ELEMENT_AND] = {{CODE_AND, CODE_AND}, true},
    [ELEMENT_OR] = {{CODE_OR, CODE_OR}, true},
    [ELEMENT_XOR] = {{CODE_XOR, CODE_XOR}, true},
    [ELEMENT_EQUAL] = {{CODE_EQUAL, CODE_EQUAL}},
    [ELEMENT_NOT_EQUAL] = {{CODE_NOT_EQUAL, CODE_NOT_EQUAL}},
    [ELEMENT_LESS] = {{CODE_LESS, CODE_GREATER}},
    [ELEMENT_LESS_EQUAL] = {{CODE_LESS_EQUAL, CODE_GREATER_EQUAL}},
    [ELEMENT_SELECT] = {{CODE_SELECT, CODE_SELECT_THEN, CODE_SELECT_ELSE}, true},
};

static bool works_on_accumulator(int opcode, GEDataType dtype) {
    if (opcode == ELEMENT_COPY) return dtype_size(dtype) == 4;
    return accumulator_forms[opcode].codes[0] &&
           (dtype == GE_DT_FLOAT || (dtype == GE_DT_INT32 && accumulator_forms[opcode].is_bitwise));
}

static ElementLoop find_loop(GEIsa isa, int opcode, GEDataType dtype, GEDataType result) {
    if (opcode == ELEMENT_COPY) return wide_loops(isa)->copy_by_size[dtype_size(dtype)];
    const LoopTable *table = opcode == ELEMENT_CAST  ? cast_loops(isa)
                             : dtype_size(dtype) < 4 ? narrow_loops(isa)
                                                     : wide_loops(isa);
    const ElementLoop *row = table->by_dtype[dtype];
    return row ? row[opcode == ELEMENT_CAST ? (int)result : opcode] : NULL;
}

bool engine_supports(ElementOpcode opcode, GEDataType dtype) {
    return works_on_accumulator(opcode, dtype) || find_loop(GE_ISA_BASELINE, opcode, dtype, dtype);
}

static GEDataType operand_dtype(const Node *node) { return node->inputs[node->input_count - 1]->dtype; }
static bool computes_on_accumulator(const Node *node) {
    return works_on_accumulator(node->opcode, operand_dtype(node));
}

/* The code of a cast that the machine can do as it loads or stores, else CODE_END. */
static Code conversion_code(const Node *node) {
    static const struct {
        GEDataType stored, wide;
        Code widen, narrow;
    } forms[] = {
        {GE_DT_FLOAT16, GE_DT_FLOAT, CODE_WIDEN_FLOAT16, CODE_NARROW_FLOAT16},
        {GE_DT_BF16, GE_DT_FLOAT, CODE_WIDEN_BF16, CODE_NARROW_BF16},
        {GE_DT_BOOL, GE_DT_INT32, CODE_WIDEN_BOOL, CODE_NARROW_BOOL},
    };
    GEDataType from = operand_dtype(node), to = node->outputs->dtype;
    for (size_t i = 0; node->opcode == ELEMENT_CAST && i < COUNT_OF(forms); i++) {
        if (from == forms[i].stored && to == forms[i].wide) return forms[i].widen;
        if (from == forms[i].wide && to == forms[i].stored) return forms[i].narrow;
    }
    return CODE_END;
}

typedef struct {
    uint32_t home;    /* the operand that holds it in memory */
    uint32_t readers; /* still to come */
} Held;

typedef struct {
    Engine *engine;
    uint32_t input_count, first_slot;
    Held *held; /* the inputs, then the members */
    uint32_t *free_slots;
    size_t free_count;
    uint32_t in_accumulator;
    bool is_spare_free;
    bool converts; /* with the codes that widen and narrow, rather than with loops */
    const Node *node;
    const Member *end;
} Assembler;

static bool is_on_accumulator(const Assembler *assembler, const Node *node) {
    return computes_on_accumulator(node) || (assembler->converts && conversion_code(node) != CODE_END);
}

static void note_read(Assembler *assembler, uint32_t operand) {
    if (operand < assembler->input_count)
        assembler->engine->last_read[operand] = (uint32_t)assembler->engine->code_count;
}

static void emit(Assembler *assembler, const Node *node, Instruction instruction) {
    Engine *engine = assembler->engine;
    engine->code_nodes[engine->code_count] = node;
    engine->code[engine->code_count++] = instruction;
}

static uint32_t read_home(Assembler *assembler, uint32_t value) {
    note_read(assembler, assembler->held[value].home);
    return assembler->held[value].home;
}

/* Where the next instruction puts a result: the output that it is, else a free slot. */
static uint32_t claim_home(Assembler *assembler, uint32_t value) {
    Engine *engine = assembler->engine;
    Held *held = &assembler->held[value];
    if (held->home != NOWHERE)
        engine->stored_at[held->home - assembler->input_count] = (uint32_t)engine->code_count;
    else if (assembler->free_count)
        held->home = assembler->free_slots[--assembler->free_count];
    else
        held->home = assembler->first_slot + (uint32_t)engine->slot_count++;
    return held->home;
}

static void release_operands(Assembler *assembler, const Member *member) {
    for (size_t i = 0; i < member->node->input_count; i++) {
        Held *held = &assembler->held[member->operands[i]];
        if (--held->readers) continue;
        assembler->is_spare_free |= held->home == IN_SPARE;
        if (held->home >= assembler->first_slot && held->home < IN_SPARE)
            assembler->free_slots[assembler->free_count++] = held->home;
    }
}

static void emit_loop(Assembler *assembler, GEIsa isa, const Member *member, uint32_t value) {
    const Node *node = member->node;
    uint32_t operands[3] = {0};
    for (size_t i = 0; i < node->input_count; i++) operands[i] = read_home(assembler, member->operands[i]);
    ElementLoop loop = find_loop(isa, node->opcode, operand_dtype(node), node->outputs->dtype);
    emit(assembler, node,
         (Instruction){CODE_LOOP, operands[0], operands[1], operands[2], claim_home(assembler, value), loop});
    release_operands(assembler, member);
    assembler->in_accumulator = NOWHERE;
}

static size_t position_of(const Member *member, uint32_t value) {
    size_t position = 0;
    while (position < member->node->input_count && member->operands[position] != value) position++;
    return position;
}

/* Picks the form that needs the fewest loads. */
static void emit_with_operand(Assembler *assembler, const Node *node, uint32_t code, uint32_t a, uint32_t b) {
    if (a == IN_SPARE) return emit(assembler, node, (Instruction){code + FORM_SPARE});
    bool is_scalar = code >= CODE_LOAD && a < assembler->input_count && assembler->node->inputs[a]->elements == 1;
    emit(assembler, node, (Instruction){is_scalar ? code + FORM_SCALAR : code, a, b});
}

/* Whether all readers of the member's result come soon, before any loop, and have a form for the spare registers. */
static bool suits_spare(const Assembler *assembler, const Member *member, uint32_t value) {
    uint32_t readers = assembler->held[value].readers;
    for (const Member *later = member + 1; later < assembler->end && later - member <= LONGEST_SPARE_LIFE; later++) {
        if (!is_on_accumulator(assembler, later->node)) return false;
        for (size_t i = 0; i < later->node->input_count; i++) {
            if (later->operands[i] != value) continue;
            if (later->node->opcode == ELEMENT_SELECT) return false;
            if (!--readers) return true;
        }
    }
    return false;
}

/* The member's result is in the accumulator. Puts it where its readers need it, unless only the next member does. */
static void keep_result(Assembler *assembler, const Member *member, uint32_t value) {
    const Node *node = member->node;
    assembler->in_accumulator = value;

    Held *held = &assembler->held[value];
    const Member *next = member + 1;
    bool is_handed_on = held->readers == 1 && next < assembler->end && is_on_accumulator(assembler, next->node) &&
                        position_of(next, value) < next->node->input_count;
    if (held->home == NOWHERE && is_handed_on) return;
    if (held->home != NOWHERE && assembler->engine->bypasses_caches && (!held->readers || is_handed_on))
        return emit(assembler, node, (Instruction){CODE_STREAM, claim_home(assembler, value)});
    if (held->home != NOWHERE || !assembler->is_spare_free || !suits_spare(assembler, member, value))
        return emit(assembler, node, (Instruction){CODE_STORE, claim_home(assembler, value)});
    held->home = IN_SPARE;
    assembler->is_spare_free = false;
    emit(assembler, node, (Instruction){CODE_KEEP});
}

static void emit_computation(Assembler *assembler, const Member *member, uint32_t value) {
    const Node *node = member->node;
    size_t position = position_of(member, assembler->in_accumulator);
    if (position == node->input_count) {
        position = 0;
        emit_with_operand(assembler, node, CODE_LOAD, read_home(assembler, member->operands[0]), 0);
    }
    uint32_t others[3] = {0};
    for (size_t i = 0, count = 0; i < node->input_count; i++)
        if (i != position) others[count++] = read_home(assembler, member->operands[i]);
    if (node->opcode != ELEMENT_COPY)
        emit_with_operand(assembler, node, accumulator_forms[node->opcode].codes[position], others[0], others[1]);
    release_operands(assembler, member);
    keep_result(assembler, member, value);
}

static void emit_conversion(Assembler *assembler, const Member *member, uint32_t value) {
    const Node *node = member->node;
    uint32_t operand = member->operands[0];
    bool widens = dtype_size(node->outputs->dtype) == 4;
    if (widens) {
        emit(assembler, node, (Instruction){conversion_code(node), read_home(assembler, operand)});
    } else {
        if (assembler->in_accumulator != operand)
            emit_with_operand(assembler, node, CODE_LOAD, read_home(assembler, operand), 0);
        assembler->in_accumulator = operand;
        emit(assembler, node, (Instruction){conversion_code(node), claim_home(assembler, value)});
    }
    release_operands(assembler, member);
    if (widens) keep_result(assembler, member, value);
}

/* A rough cost, which only decides how many blocks the work is worth. */
static double cycles_per_vector(const Assembler *assembler, const Node *node) {
    double width = (double)MAX(dtype_size(operand_dtype(node)), dtype_size(node->outputs->dtype)) / 4;
    if (is_on_accumulator(assembler, node)) return MAX(accumulator_forms[node->opcode].cycles, 1);
    bool is_function = node->opcode >= ELEMENT_SQRT && node->opcode <= ELEMENT_ATANH;
    return width * (is_function || (node->opcode >= ELEMENT_DIV && node->opcode <= ELEMENT_POW) ? 20 : 2);
}

static bool is_stream(const Node *node, size_t input) {
    return node->inputs[input]->elements == node->outputs->elements && dtype_size(node->inputs[input]->dtype) == 4;
}

static size_t count_streams(const Node *node) {
    size_t streams = 0;
    for (size_t i = 0; i < node->input_count; i++) streams += is_stream(node, i);
    return streams;
}

/* The memory that the node passes over, as a multiple of the last cache. A server reports the third-level caches of all
 * its chips together, but a core is near only one of them. */
static double footprint(const Node *node, const GEPlatformInfo *platform) {
    size_t near = MIN(platform->l3_bytes, NEAR_CACHE_IN_L2S * platform->l2_bytes);
    return (double)(count_streams(node) + node->output_count) * (double)node->outputs->elements * 4 / (double)near;
}

/* Results that go to the caller bypass the caches as soon as they would push the inputs out. Those that a later step
 * reads do so only when none of them could stay. */
static bool should_bypass_caches(const Node *node, const GEPlatformInfo *platform) {
    bool are_returned = true;
    for (size_t i = 0; i < node->output_count; i++) are_returned &= node->outputs[i].is_returned;
    return !node->is_attached && !node->is_root && footprint(node, platform) > (are_returned ? crowding : far_beyond);
}

/* The hardware's prefetcher falls behind the machine on a stream or two from main memory. With more streams the memory
 * is busy enough, and on tensors in cache the requests only cost time. */
static void emit_prefetches(Assembler *assembler) {
    const Node *node = assembler->node;
    for (uint32_t i = 0, streams = (uint32_t)count_streams(node); streams <= 2 && i < node->input_count; i++)
        if (is_stream(node, i)) emit(assembler, node, (Instruction){CODE_PREFETCH, i});
}

GEStatus assemble(GEContext *context, const Group *group, Engine *engine) {
    const Node *node = context->node;
    Ir *ir = context->ir;
    size_t values = node->input_count + group->member_count;
    size_t most_code = 3 * group->member_count + node->input_count + 1;
    Assembler assembler = {engine,
                           node->input_count,
                           node->input_count + node->output_count,
                           .in_accumulator = NOWHERE,
                           .is_spare_free = machine_kernels(isa_of(context))->has_spare_registers,
                           .node = node,
                           .end = group->members + group->member_count};
    assembler.held = ARENA_NEW(&ir->scratch, Held, values);
    assembler.free_slots = ARENA_NEW(&ir->scratch, uint32_t, group->member_count);
    engine->code = ARENA_NEW(&ir->arena, Instruction, most_code);
    engine->code_nodes = ARENA_NEW(&ir->arena, const Node *, most_code);
    engine->last_read = ARENA_NEW(&ir->arena, uint32_t, assembler.first_slot);
    if (!assembler.held || !assembler.free_slots || !engine->code || !engine->code_nodes || !engine->last_read)
        return GE_MEMALLOC_FAILED;
    engine->stored_at = engine->last_read + node->input_count;

    for (uint32_t i = 0; i < values; i++) assembler.held[i].home = i < node->input_count ? i : NOWHERE;
    for (uint32_t i = 0; i < node->output_count; i++)
        assembler.held[node->input_count + group->results[i]].home = node->input_count + i;
    for (const Member *member = group->members; member < group->members + group->member_count; member++)
        for (size_t i = 0; i < member->node->input_count; i++) assembler.held[member->operands[i]].readers++;

    for (size_t i = 0; i < group->member_count; i++)
        engine->uses_accumulator |= computes_on_accumulator(group->members[i].node);
    assembler.converts = engine->uses_accumulator && machine_kernels(isa_of(context))->has_conversions;
    engine->bypasses_caches = engine->uses_accumulator && should_bypass_caches(node, &ir->platform);
    if (engine->uses_accumulator && footprint(node, &ir->platform) > far_beyond) emit_prefetches(&assembler);

    double cycles = 0;
    for (size_t i = 0; i < node->output_count; i++) cycles += (double)dtype_size(node->outputs[i].dtype) / 2;
    for (size_t i = 0; i < node->input_count; i++)
        cycles += node->inputs[i]->elements > 1 ? (double)dtype_size(node->inputs[i]->dtype) / 2 : 0;
    for (uint32_t i = 0; i < group->member_count; i++) {
        const Member *member = &group->members[i];
        if (computes_on_accumulator(member->node))
            emit_computation(&assembler, member, node->input_count + i);
        else if (is_on_accumulator(&assembler, member->node))
            emit_conversion(&assembler, member, node->input_count + i);
        else
            emit_loop(&assembler, isa_of(context), member, node->input_count + i);
        cycles += cycles_per_vector(&assembler, member->node);
    }
    const double cycles_per_nanosecond = 3;
    engine->nanoseconds = cycles / cycles_per_nanosecond * 4 / (double)ir->platform.vector_bytes;
    return GE_SUCCESS;
}
