/* A write in place destroys a variable's old version. A later step that needs it reads a copy instead. */
#include "compiler/passes.h"
#include "ir/launch.h"
#include "kernels/elementwise/opcode.h"

/* The note of a version that some step overwrites. */
typedef struct {
    size_t step, output;
    GEValue *copy;
} Overwrite;

/* Whether the writer itself can read the old version through this input. */
static bool reads_safely(const Node *writer, size_t output, size_t position) {
    if (writer->launch->may_overwrite)
        return writer->inputs[position] == writer->outputs[output].overwrites &&
               writer->launch->may_overwrite(writer, output, position);
    for (size_t port = 0; port < writer->op->info.input_count; port++)
        if (PORT_START(writer, port) == position && writer->op->info.inputs[port].is_written) return true;
    return false;
}

static GEStatus redirect_late_reads(Ir *ir, Node *node, size_t step, size_t *copy_count) {
    for (size_t i = 0; node && i < node->input_count; i++) {
        size_t offset;
        GEValue *input = node->inputs[i], *version = input ? view_source(input, &offset) : NULL;
        Overwrite *overwrite = version ? version->note : NULL;
        if (!overwrite || step < overwrite->step ||
            (step == overwrite->step && reads_safely(node, overwrite->output, i)))
            continue;
        if (!overwrite->copy) {
            overwrite->copy =
                ir_add_element(ir, node->origin, ELEMENT_COPY, &version, 1, version->dtype, version->shape, true);
            TRY(overwrite->copy ? node_tile(ir, overwrite->copy->producer) : ir->status);
            ++*copy_count;
        }
        node->inputs[i] = ir_add_view(ir, node->origin, overwrite->copy, input->shape, offset);
        TRY(ir->status);
    }
    return GE_SUCCESS;
}

GEStatus protect_old_versions(Compilation *compilation) {
    Ir *ir = compilation->ir;
    Plan *plan = compilation->plan;
    if (!plan->writes.count) return GE_SUCCESS;
    size_t copy_count = 0, count = 0;
    for (size_t step = 0; step < plan->step_count; step++) {
        Node *node = plan->steps[step];
        for (size_t i = 0; i < node->output_count; i++) {
            GEValue *version = node->outputs[i].overwrites;
            if (!version || !version->elements) continue;
            if (!(version->note = arena_copy(&ir->scratch, &(Overwrite){step, i}, 1, sizeof(Overwrite))))
                return GE_MEMALLOC_FAILED;
        }
        for (size_t i = 0; i < NODES_PER_STEP; i++)
            TRY(redirect_late_reads(ir, STEP_NODES(node)[i], step, &copy_count));
    }

    Node **steps = ARENA_NEW(&ir->arena, Node *, plan->step_count + copy_count);
    if (!steps) return GE_MEMALLOC_FAILED;
    for (size_t step = 0; step < plan->step_count; step++) {
        Node *node = plan->steps[step];
        for (size_t i = 0; i < node->output_count; i++) {
            const Overwrite *overwrite = node->outputs[i].overwrites ? node->outputs[i].overwrites->note : NULL;
            if (overwrite && overwrite->copy) steps[count++] = overwrite->copy->producer;
        }
        steps[count++] = node;
    }
    plan->steps = steps;
    plan->step_count = count;
    return GE_SUCCESS;
}
