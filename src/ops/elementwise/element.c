#include "ops/elementwise/element.h"

#include "ops/elementwise/engine.h"
#include "ops/elementwise/gelu.h"
#include "ops/movement/layout.h"

GEDataType compute_dtype(GEDataType dtype) {
    if (dtype_in(dtype, GE_DTYPES_HALF)) return GE_DT_FLOAT;
    if (dtype == GE_DT_UINT32) return GE_DT_INT64;
    return dtype_in(dtype, GE_DTYPES_ALL) && dtype_size(dtype) < 4 ? GE_DT_INT32 : dtype;
}

bool scalar_constant(GEContext *context, GEValue *value, double *out_scalar) {
    const GETensor *tensor = value && value->elements == 1 ? ir_evaluate(context->ir, value) : NULL;
    if (tensor) *out_scalar = element_get_real(value->dtype, tensor->data, 0);
    return tensor != NULL;
}

static bool is_comparison(ElementOpcode opcode) { return opcode >= ELEMENT_EQUAL && opcode <= ELEMENT_LESS_EQUAL; }

static GEValue *add_plain(GEContext *context, ElementOpcode opcode, GEValue *const *operands, size_t count,
                          GEDataType dtype, const GEShape *shape) {
    bool may_be_gelu = opcode == ELEMENT_MUL && dtype == GE_DT_FLOAT && context->ir->options->fusion;
    GEValue *argument = may_be_gelu ? gelu_argument(context, operands[0], operands[1]) : NULL;
    if (argument && GEShapeEqual(argument->shape, shape))
        return add_plain(context, ELEMENT_GELU, &argument, 1, dtype, shape);

    GEValue *y = ir_add_element(context->ir, context->node->origin, (int)opcode, operands, count, dtype, shape, false);
    bool combines_masks =
        opcode >= ELEMENT_AND && opcode <= ELEMENT_XOR && operands[0]->is_mask && operands[count - 1]->is_mask;
    if (y) y->is_mask = is_comparison(opcode) || combines_masks;
    return y;
}

static GEValue *same_permutation_source(const GEValue *value, const GEShape *shape, const int64_t *perm) {
    int64_t own[GE_MAX_RANK];
    GEValue *source = value->shape->rank == shape->rank ? permutation_source(value, own) : NULL;
    return source && !memcmp(own, perm, (size_t)shape->rank * sizeof *own) ? source : NULL;
}

/* Finds a permutation that all the large operands share. Undoing it on the others costs little or folds away. */
static bool find_shared_permutation(GEValue *const *operands, size_t count, const GEShape *shape, int64_t *out_perm) {
    size_t elements = (size_t)GEShapeGetShapeSize(shape), leader = 0;
    while (leader < count && !(!operands[leader]->is_constant && GEShapeEqual(operands[leader]->shape, shape) &&
                               permutation_source(operands[leader], out_perm)))
        leader++;
    if (leader == count) return false;
    for (size_t i = 0; i < count; i++)
        if (!operands[i]->is_constant && operands[i]->elements == elements &&
            !same_permutation_source(operands[i], shape, out_perm))
            return false;
    return true;
}

/* op(permute(x)) becomes permute(op(x)), so that a layout carries from one convolution to the next. */
static GEValue *add_in_any_layout(GEContext *context, ElementOpcode opcode, GEValue *const *operands, size_t count,
                                  GEDataType dtype, const GEShape *shape) {
    int64_t perm[GE_MAX_RANK], inverse[GE_MAX_RANK];
    if (!find_shared_permutation(operands, count, shape, perm) || !options_allow(context->ir->options, "CarryLayout"))
        return add_plain(context, opcode, operands, count, dtype, shape);

    invert_permutation(perm, shape->rank, inverse);
    GEShape inner = permuted_shape(shape, inverse);

    GEValue *moved[3];
    for (size_t i = 0; i < count; i++) {
        moved[i] = operands[i];
        if (moved[i]->elements != 1)
            moved[i] = add_permute(context, add_leading_axes(context, moved[i], shape->rank), inverse);
        if (!moved[i]) return NULL;
        moved[i]->is_mask |= operands[i]->is_mask;
    }
    GEValue *inner_result = add_plain(context, opcode, moved, count, dtype, &inner);
    GEValue *y = add_permute(context, inner_result, perm);
    if (y) y->is_mask = inner_result->is_mask;
    return y;
}

static GEStatus check_element(GEContext *context, ElementOpcode opcode, GEValue *const *operands, size_t count,
                              GEShape *shape) {
    for (size_t i = 0; i < count; i++) {
        TRY(check_operand(context, operands[i]));
        TRY(broadcast_with(context, shape, GEValueGetShape(operands[i])));
    }
    GEDataType dtype = GEValueGetDataType(operands[count - 1]);
    GEDataType other = GEValueGetDataType(operands[count - MIN(count, 2)]);
    REQUIRE(context, other == dtype, "cannot combine %s with %s", GEDataTypeName(other), GEDataTypeName(dtype));
    REQUIRE(context, engine_supports(opcode, dtype), "it cannot be computed in %s", GEDataTypeName(dtype));
    return GE_SUCCESS;
}

GEValue *add_element(GEContext *context, ElementOpcode opcode, GEValue *const *operands, size_t count) {
    GEShape shape = {0};
    if (ir_record(context->ir, check_element(context, opcode, operands, count, &shape))) return NULL;
    GEDataType dtype = is_comparison(opcode) ? GE_DT_INT32 : operands[count - 1]->dtype;
    GEValue *first =
        opcode == ELEMENT_ERF && context->ir->options->fusion ? without_division(context, operands[0]) : operands[0];
    return first ? add_in_any_layout(context, opcode, count == 1 ? &first : operands, count, dtype, &shape) : NULL;
}

GEValue *add_conversion(GEContext *context, GEValue *x, GEDataType dtype) {
    if (ir_record(context->ir, check_operand(context, x))) return NULL;
    GEDataType wide = compute_dtype(x->dtype);
    if (x->dtype != dtype && x->dtype != wide) x = add_in_any_layout(context, ELEMENT_CAST, &x, 1, wide, x->shape);
    return !x || x->dtype == dtype ? x : add_in_any_layout(context, ELEMENT_CAST, &x, 1, dtype, x->shape);
}

GEValue *mask_behind(GEContext *context, GEValue *x) {
    int64_t perm[GE_MAX_RANK];
    if (!x || x->dtype != GE_DT_BOOL) return NULL;
    GEValue *inner = permutation_source(x, perm);
    const Node *cast = produced_by_element(inner ? inner : x, ELEMENT_CAST);
    if (!cast || !cast->inputs[0]->is_mask) return NULL;
    GEValue *mask = inner ? add_permute(context, cast->inputs[0], perm) : cast->inputs[0];
    if (mask) mask->is_mask = true;
    return mask;
}

GEValue *add_mask(GEContext *context, GEValue *x) {
    GEValue *mask = mask_behind(context, x);
    if (mask) return mask;
    x = add_conversion(context, x, compute_dtype(GEValueGetDataType(x)));
    return ELEMENT(context, NOT_EQUAL, x, add_scalar_like(context, x, 0));
}
