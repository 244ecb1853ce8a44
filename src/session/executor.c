/* Runs a program, segment by segment. */
#include "session/executor.h"

#include "base/error.h"
#include "session/observer.h"

GEStatus check_inputs(const Call *call) {
    for (size_t i = 0; i < call->program->input_count; i++) {
        const ProgramPort *port = &call->program->inputs[i];
        if (!desc_accepts(&port->desc, &call->inputs[i]->desc))
            return INVALID("Data %s: it is declared as %s, but input %zu is %s", port->name,
                           desc_to_string(&port->desc).text, i, desc_to_string(&call->inputs[i]->desc).text);
    }
    return GE_SUCCESS;
}

GEStatus prepare_segment(const Call *call, const Segment *segment) {
    Frame *frame = call->frame;
    for (size_t i = 0; i < segment->inputs.count; i++) {
        GETensor *tensor = frame->tensors[BASE_FIRST_INPUT + i] = find_tensor(call, segment->inputs.items[i].source);
        frame->bases[BASE_FIRST_INPUT + i] = tensor ? tensor->data : NULL;
    }
    return frame_find_plan(call->graph, frame, call->program, segment);
}

static GEStatus prepare_outputs(const Call *call, const Segment *segment, const Plan *plan, GETensor **outputs,
                                bool are_callers) {
    Frame *frame = call->frame;
    size_t count = segment->outputs.count, base = BASE_FIRST_INPUT + segment->inputs.count;
    for (size_t i = 0; are_callers && i < count; i++)
        slot_guard_note(&frame->guard, i, outputs[i], plan->outputs[i].bytes);
    if (are_callers) TRY(slot_guard_check(&frame->guard));
    for (size_t i = 0; i < count; i++) {
        const PlanOutput *output = &plan->outputs[i];
        if (output->desc.dtype == GE_DT_UNDEFINED) continue;
        GEStatus status = tensor_prepare_slot(&outputs[i], &output->desc, output->bytes);
        if (status)
            return are_callers ? FAIL_WITHIN(status, "output slot %zu, for %s", i, call->program->outputs[i].name)
                               : status;
        frame->tensors[base + i] = outputs[i];
        frame->bases[base + i] = outputs[i]->data;
    }
    return GE_SUCCESS;
}

static GEStatus prepare_memory(Frame *frame, const Plan *plan) {
    size_t bytes = plan->arena_bytes + plan->scratch_bytes;
    if (!frame->memory || bytes > frame->memory_bytes) {
        memory_free(frame->memory);
        frame->memory_bytes = bytes;
        frame->bases[BASE_ARENA] = frame->memory = memory_allocate_buffer(bytes);
    }
    return frame->memory ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}

static GEStatus run_steps(const Call *call, Plan *plan) {
    Frame *frame = call->frame;
    Memory memory = {frame->bases, frame->tensors, frame->memory + plan->arena_bytes, plan->scratch_stride};
    if (UNLIKELY(frame->watch)) return observe_steps(call, plan, &memory);
    for (size_t i = 0; i < plan->step_count; i++) TRY(node_run(&plan->ir, plan->steps[i], &memory));
    return GE_SUCCESS;
}

/* A variable that changes shape gets its new tensor only when all has gone well. */
static GEStatus run_writing_steps(const Call *call, Plan *plan) {
    Frame *frame = call->frame;
    GEStatus status = GE_SUCCESS;
    const PlanWrite *end = plan->writes.items + plan->writes.count;
    for (const PlanWrite *write = plan->writes.items; write < end; write++) {
        if (!write->needs_storage) continue;
        GETensor *tensor = frame->tensors[write->base] = status ? NULL : tensor_allocate(&write->desc);
        frame->bases[write->base] = GETensorGetData(tensor);
        if (!tensor) status = GE_MEMALLOC_FAILED;
    }
    if (!status) status = run_steps(call, plan);
    for (const PlanWrite *write = plan->writes.items; write < end; write++) {
        GETensor **value = &call->graph->variables[write->variable]->tensor;
        if (write->needs_storage) GETensorDestroy(status ? frame->tensors[write->base] : *value);
        if (status) continue;
        if (write->needs_storage) *value = frame->tensors[write->base];
        (*value)->desc.format = write->desc.format;
    }
    return status;
}

static GEStatus run_segment(const Call *call, const Segment *segment, GETensor **outputs, bool are_callers) {
    TRY(prepare_segment(call, segment));
    Plan *plan = call->frame->plans[segment->number];
    TRY(prepare_outputs(call, segment, plan, outputs, are_callers));
    TRY(prepare_memory(call->frame, plan));
    return plan->writes.count ? run_writing_steps(call, plan) : run_steps(call, plan);
}

GEStatus run_program(const Call *call, GETensor **outputs) {
    const Program *program = call->program;
    const Segment *last = &program->segments[program->segment_count - 1];
    TRY(check_inputs(call));
    for (const Segment *segment = program->segments; segment < last; segment++) {
        TRY(run_segment(call, segment, call->frame->slots + segment->first_slot, false));
        for (size_t i = 0; i < segment->controls.count; i++) {
            TRY(run_control(call, &segment->controls.items[i]));
            if (UNLIKELY(call->frame->watch)) TRY(observe_control(call, &segment->controls.items[i]));
        }
    }
    return run_segment(call, last, outputs, program == call->graph->program);
}
