/* The elementwise engine: `_Element` nodes, and the `_Fused` nodes that the compiler makes of them. */
#pragma once

#include "kernels/elementwise/machine.h"
#include "ops/support.h"

/* One operation. An operand is a number among the node's inputs, followed by the members. */
typedef struct {
    const Node *node;
    uint32_t operands[3];
} Member;

/* The payload of a `_Fused` node. All members have one element count, and share a flat index. */
typedef struct {
    const Member *members;
    size_t member_count;
    const uint32_t *results;          /* for each output: its member */
    const GEShape *const *broadcasts; /* for each input: the shape that it is read as */
} Group;

/* The tiling key: how much there is to do between the machine's runs. */
typedef enum {
    KEY_FLAT,    /* nothing: every input is whole or a scalar */
    KEY_ROWS,    /* inputs are broadcast along long rows, so an address moves at each row */
    KEY_BUFFERED /* some rows are short, so that input is laid out flat in a buffer first */
} EngineKey;

/* An input that needs attention between the machine's runs. */
typedef struct {
    uint32_t input;
    enum { READ_SCALAR, READ_ROW_SCALAR, READ_ROW, READ_BUFFERED } mode;
    size_t buffer_offset, size;
    const Pattern *pattern;
} Broadcast;

/* Where a broadcast input is during a run, and what its buffer holds. */
typedef struct {
    size_t row, column, count, repeats_until;
    size_t plane_start, plane_end, plane_offset; /* the rows of one plane, and the input's element under the first */
} Cursor;

/* The tiling data. Operands are numbered: the node's inputs, its outputs, then the slots. */
typedef struct {
    Instruction *code;
    const Node **code_nodes; /* the member behind each instruction */
    size_t code_count;
    uint32_t *last_read, *stored_at; /* instruction numbers, for each input and each output */
    size_t slot_count;
    bool uses_accumulator, bypasses_caches;
    double nanoseconds; /* for each element */

    Operand *operands; /* the steps; a slot's address is its offset in the scratch */
    size_t operand_count;
    Broadcast *broadcasts; /* scalars first, buffered ones last */
    size_t broadcast_count, scalar_count;
    size_t strip, chunk, cursors_offset;
    const Instruction *(*run)(const Instruction *program, const Operand *operands, size_t start, size_t end);
    const BroadcastKernels *broadcaster;
    Split split;
} Engine;

/* Fills the first half of `engine` with the code for the group. */
GEStatus assemble(GEContext *context, const Group *group, Engine *engine);

GEStatus engine_kernel(GEContext *context, size_t block);

/* As a head or tail; the compiler attaches only groups that cannot fail. */
void engine_run_range(const GEContext *context, size_t start, size_t count);

/* Whether the engine has this operation for operands of this dtype. */
bool engine_supports(ElementOpcode opcode, GEDataType dtype);
