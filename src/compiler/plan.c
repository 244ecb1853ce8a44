/* Runs the passes. */
#include "base/error.h"
#include "compiler/passes.h"
#include "kernels/elementwise/opcode.h"
#include "ops/train/collective.h"

/* A step computes an output straight into the caller's tensor. Where no step does, a copy is that step. */
static GEStatus give_outputs_own_memory(Compilation *compilation) {
    Ir *ir = compilation->ir;
    Node *origin = NULL;
    for (size_t i = 0; i < compilation->segment->outputs.count; i++) {
        GEValue *value = compilation->wanted.items[i] = resolved(compilation->wanted.items[i]);
        if (!value || (!value->elements && !value->is_bounded)) {
            compilation->wanted.items[i] = NULL;
            if (value) TRY(LIST_PUSH(&ir->scratch, compilation->wanted, value));
            continue;
        }
        GEValue *storage = storage_of(ir, value);
        bool is_own = running_producer(ir, value) && storage->location.base < BASE_FIRST_INPUT &&
                      storage->elements == value->elements;
        if (is_own && !storage->is_returned) {
            storage->is_returned = true;
            continue;
        }
        if (value->is_bounded)
            return node_blame(value->producer, INVALID("two outputs are one result of a computed shape"));
        if (!origin && !(origin = ir_new_node(ir, ir->element_op, NULL, 0, 0))) return GE_MEMALLOC_FAILED;
        origin->name = "output";
        value = compilation->wanted.items[i] =
            ir_add_element(ir, origin, ELEMENT_COPY, &value, 1, value->dtype, value->shape, true);
        TRY(ir->status);
        value->is_returned = true;
        value->producer->is_root = false; /* it had to be one only to be neither merged nor folded */
    }
    return GE_SUCCESS;
}

static GEStatus run_passes(Compilation *compilation, GETensor *const *inputs) {
    TRY(lower_segment(compilation, inputs));
    if (compilation->program->store->has_collectives) TRY(batch_all_reduces(compilation->ir));
    TRY(find_live_nodes(compilation));
    TRY(apply_rules(compilation));
    TRY(give_outputs_own_memory(compilation));
    TRY(find_live_nodes(compilation));
    TRY(fuse_elementwise(compilation));
    TRY(schedule_steps(compilation));
    TRY(protect_old_versions(compilation));
    return lay_out_arena(compilation);
}

GEStatus plan_compile(const Program *program, const Segment *segment, GETensor *const *inputs, const Options *options,
                      ConstantCache *constants, Plan **out_plan) {
    Plan *plan = NEW(Plan, 1);
    if (!plan) return GE_MEMALLOC_FAILED;
    plan->references = 1;
    GEStatus status = ir_init(&plan->ir, options, constants);
    if (!status) status = run_passes(&(Compilation){program, segment, plan, &plan->ir}, inputs);
    ir_drop_scratch(&plan->ir);
    if (status) plan_release(plan);
    *out_plan = status ? NULL : plan;
    return status;
}

void plan_release(Plan *plan) {
    if (!plan || --plan->references) return;
    ir_free(&plan->ir);
    memory_free(plan);
}

bool plan_fits(const Plan *plan, const Segment *segment, GETensor *const *inputs) {
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const PlanInput *planned = &plan->inputs[i];
        const GETensor *tensor = inputs[i], *key = planned->keyed_value;
        if (planned->desc.dtype != (tensor ? tensor->desc.dtype : GE_DT_UNDEFINED)) return false;
        if (!tensor) continue;
        if (planned->desc.format != tensor->desc.format || !GEShapeEqual(&planned->desc.shape, &tensor->desc.shape))
            return false;
        if (key && key->size && (!tensor->data || memcmp(key->data, tensor->data, key->size) != 0)) return false;
    }
    return true;
}
