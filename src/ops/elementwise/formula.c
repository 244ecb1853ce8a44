#include "ops/elementwise/formula.h"

#include "ops/elementwise/engine.h"

GEStatus promote_inputs(const GEContext *context, size_t first, GEDataType *out_dtype) {
    GEDataType dtype = GE_DT_BOOL;
    REQUIRE(context, first < context->node->input_count, "expected at least one input");
    for (size_t i = first; i < context->node->input_count; i++) {
        const GEValue *value = input(context, i);
        GEDataType promoted = value ? dtype_promote(dtype, value->dtype) : dtype;
        REQUIRE(context, promoted != GE_DT_UNDEFINED, "dtypes %s and %s have no common type", GEDataTypeName(dtype),
                GEDataTypeName(GEValueGetDataType(value)));
        dtype = promoted;
    }
    *out_dtype = dtype;
    return GE_SUCCESS;
}

GEStatus infer_promoted(GEContext *context) {
    GEDataType dtype;
    TRY(promote_inputs(context, 0, &dtype));
    return GEContextSetOutputDataType(context, 0, dtype);
}

GEStatus infer_bool(GEContext *context) { return GEContextSetOutputDataType(context, 0, GE_DT_BOOL); }

GEStatus expand_formula(GEContext *context, Formula formula) {
    const Node *node = context->node;
    GEDataType dtype;
    TRY(promote_inputs(context, 0, &dtype));
    GEValue **x = ARENA_NEW(&context->ir->scratch, GEValue *, node->input_count);
    if (!x) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]) x[i] = add_conversion(context, node->inputs[i], compute_dtype(dtype));
    TRY_ADDED(context);
    GEValue *y = formula(context, x);
    if (node->op->writes) return context->ir->status; /* the formula has written its results */
    return GEContextSetOutput(context, 0, add_conversion(context, y, node->outputs->dtype));
}

static GEValue *opcode_formula(GEContext *context, GEValue *const *x) {
    return add_element(context, (ElementOpcode)variant_of(context), x, context->node->input_count);
}

GEStatus expand_opcode(GEContext *context) {
    const Node *node = context->node;
    GEDataType dtype = node->inputs[0]->dtype;
    bool needs_no_casts = node->inputs[node->input_count - 1]->dtype == dtype &&
                          engine_supports((ElementOpcode)variant_of(context), dtype);
    return needs_no_casts ? GEContextSetOutput(context, 0, opcode_formula(context, node->inputs))
                          : expand_formula(context, opcode_formula);
}
