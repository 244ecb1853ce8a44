/* If, Case and While: their subgraphs are programs of their own, which run between two segments. */
#include "base/error.h"
#include "graph/dtype.h"
#include "session/executor.h"

static bool is_true(const GETensor *condition) {
    if (condition->desc.shape.rank) return condition->size != 0;
    return element_get_real(condition->desc.dtype, condition->data, 0) != 0;
}

static GEStatus call_subgraph(const Call *call, const Program *subgraph, GETensor *const *inputs, GETensor **outputs) {
    return run_program(&(Call){call->graph, call->frame, subgraph, inputs}, outputs);
}

static GEStatus run_branch(const Call *call, const ProgramNode *node, GETensor *const *arguments, GETensor **outputs) {
    const GETensor *selector = arguments[0];
    uint64_t branch = !is_true(selector);
    if (node->op->role == ROLE_CASE) {
        if (!dtype_in(selector->desc.dtype, GE_DTYPES_INTEGER) || selector->size != dtype_size(selector->desc.dtype))
            return INVALID("branch_index must be one integer, got %s", desc_to_string(&selector->desc).text);
        branch = (uint64_t)element_get_integer(selector->desc.dtype, selector->data, 0);
    }
    return call_subgraph(call, node->subgraphs[MIN(branch, node->subgraph_count - 1)], arguments + 1, outputs);
}

/* Makes `stack` hold `count` results with this desc, keeping the earlier ones. */
static GEStatus resize_stack(GETensor **stack, const GETensorDesc *item, size_t count) {
    if (item->shape.rank >= GE_MAX_RANK) return INVALID("a stacked result's rank exceeds %d", GE_MAX_RANK);
    GETensorDesc desc = {{item->shape.rank + 1, {(int64_t)count}}, GE_FORMAT_ND, item->dtype};
    for (int axis = 0; axis < item->shape.rank; axis++) desc.shape.dims[axis + 1] = MAX(item->shape.dims[axis], 0);
    size_t bytes;
    TRY(desc_get_bytes(&desc, &bytes));
    if (count > 1) {
        GETensorDesc earlier = (*stack)->desc;
        earlier.shape.dims[0]++;
        if (!desc_accepts(&earlier, &desc))
            return INVALID("a stacked result must keep its shape, but became %s", desc_to_string(item).text);
    }
    if (count > 1 && bytes > (*stack)->capacity) {
        GETensor *larger = tensor_allocate(&GE_DESC(GE_DT_UINT8, (int64_t)(2 * bytes)));
        if (!larger) return GE_MEMALLOC_FAILED;
        memcpy(larger->data, (*stack)->data, (*stack)->size);
        GETensorDestroy(*stack);
        *stack = larger;
    }
    return tensor_prepare_slot(stack, &desc, bytes);
}

static GEStatus push_result(GETensor **stack, const GETensor *result, size_t iteration) {
    TRY(resize_stack(stack, &result->desc, iteration + 1));
    memcpy((char *)(*stack)->data + iteration * result->size, result->data, result->size);
    return GE_SUCCESS;
}

/* With no iteration to show them, the results' descs are the declared ones. */
static GEStatus leave_stack_empty(GETensor **stack, GETensorDesc declared) {
    declared.shape.rank = MAX(declared.shape.rank, 0);
    if (declared.dtype == GE_DT_UNDEFINED) declared.dtype = GE_DT_FLOAT;
    return resize_stack(stack, &declared, 0);
}

static GEStatus run_loop(const Call *call, const Control *control, GETensor **values, GETensor **outputs) {
    const ProgramNode *node = control->node;
    const Program *body = node->subgraphs[WHILE_BODY];
    const SegmentOutput *results = body->segments[body->segment_count - 1].outputs.items;
    GETensor **spares = outputs + node->output_count, **condition = spares + node->output_count;
    size_t iteration = 0;
    for (;; iteration++) {
        TRY(call_subgraph(call, node->subgraphs[WHILE_CONDITION], values, condition));
        if (!is_true(*condition)) break;
        TRY(call_subgraph(call, body, values, spares));
        for (size_t i = 0; i < node->input_count; i++) {
            if (results[i].value == NONE) continue;
            values[i] = spares[i];
            spares[i] = outputs[i];
            outputs[i] = values[i];
        }
        for (size_t i = node->input_count; i < node->output_count; i++)
            TRY(push_result(&outputs[i], spares[i], iteration));
    }
    for (size_t i = 0; i < node->input_count; i++)
        if (values[i] != outputs[i] && control->is_output_read[i]) TRY(tensor_copy_to_slot(&outputs[i], values[i]));
    for (size_t i = node->input_count; !iteration && i < node->output_count; i++)
        TRY(leave_stack_empty(&outputs[i], body->outputs[i].desc));
    return GE_SUCCESS;
}

GEStatus run_control(const Call *call, const Control *control) {
    const ProgramNode *node = control->node;
    GETensor **arguments = call->frame->arguments + control->first_argument;
    GETensor **outputs = call->frame->slots + control->first_slot;
    for (size_t i = 0; i < node->input_count; i++) arguments[i] = find_tensor(call, control->inputs[i]);
    GEStatus status = node->op->role == ROLE_WHILE ? run_loop(call, control, arguments, outputs)
                                                   : run_branch(call, node, arguments, outputs);
    return status ? FAIL_WITHIN(status, "%s %s", node->op->def.type, node->name) : GE_SUCCESS;
}
