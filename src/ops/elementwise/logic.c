/* Comparisons, logic, bits and selection. */
#include "ops/elementwise/formula.h"

#include <math.h>

FORMULA(mirrored) { return add_element(context, (ElementOpcode)variant_of(context), GE_VALUES(x[1], x[0])); }
FORMULA(is_nan) { return OP(NOT_EQUAL, x[0], x[0]); }
FORMULA(invert) { return OP(XOR, x[0], GEContextAddConst(context, &GE_DESC(x[0]->dtype), &(int64_t){-1})); }

FORMULA(compare_with_infinity) {
    GEValue *value = is_float(x[0]) ? x[0] : add_conversion(context, x[0], GE_DT_FLOAT);
    return add_element(context, (ElementOpcode)variant_of(context),
                       GE_VALUES(OP(ABS, value), add_scalar_like(context, value, INFINITY)));
}

/* With one input, the other is all true, so XOR is "not". Stored bools are combined as they are, and the results of
 * comparisons as masks. */
static GEStatus expand_logical(GEContext *context) {
    GEValue *a = input(context, 0), *b = input(context, 1);
    if (a->dtype == GE_DT_BOOL && (!b || b->dtype == GE_DT_BOOL) && !mask_behind(context, a) &&
        !mask_behind(context, b)) {
        b = b ? b : GEContextAddScalar(context, GE_DT_BOOL, 1);
    } else {
        a = add_mask(context, a);
        b = b ? add_mask(context, b) : GEContextAddScalar(context, GE_DT_INT32, -1);
        if (b) b->is_mask = true;
    }
    return GEContextSetOutput(context, 0, add_element(context, (ElementOpcode)variant_of(context), GE_VALUES(a, b)));
}

static GEStatus infer_selected(GEContext *context) {
    GEDataType dtype;
    TRY(promote_inputs(context, 1, &dtype));
    return GEContextSetOutputDataType(context, 0, dtype);
}

static GEStatus give_selection(GEContext *context, GEValue *condition, GEValue *chosen, GEValue *otherwise) {
    GEDataType dtype = compute_dtype(GEContextGetOutputDataType(context, 0));
    GEValue *mask = add_mask(context, condition);
    chosen = add_conversion(context, chosen, dtype);
    return GEContextSetOutput(context, 0, OP(SELECT, mask, chosen, add_conversion(context, otherwise, dtype)));
}

static GEStatus expand_select_v2(GEContext *context) {
    return give_selection(context, input(context, 0), input(context, 1), input(context, 2));
}

static GEStatus expand_masked_fill(GEContext *context) {
    return give_selection(context, input(context, 1), input(context, 2), input(context, 0));
}

static GEStatus infer_select(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, 0);
    *shape = *input(context, 1)->shape;
    return broadcast_with(context, shape, input(context, 2)->shape);
}

static GEStatus expand_select(GEContext *context) {
    GEValue *condition = input(context, 0);
    int rank = MAX(GEContextGetOutputShape(context, 0)->rank, condition->shape->rank);
    return give_selection(context, add_along_axis(context, condition, 0, rank), input(context, 1), input(context, 2));
}

#define TEST(type, text, ins, ...)                                                                                     \
    ELEMENTWISE(type, text, ins, "y", GE_DTYPES_ALL, .infer_data_type = infer_bool, __VA_ARGS__)
#define USING(opcode, hook) .variant = ELEMENT_##opcode, .expand = (hook)

const GEOpDef logic_ops[] = {
    TEST("Equal", "x1 == x2.", "x1, x2", OPCODE(EQUAL)),
    TEST("NotEqual", "x1 != x2.", "x1, x2", OPCODE(NOT_EQUAL)),
    TEST("Less", "x1 < x2.", "x1, x2", OPCODE(LESS)),
    TEST("LessEqual", "x1 <= x2.", "x1, x2", OPCODE(LESS_EQUAL)),
    TEST("Greater", "x1 > x2.", "x1, x2", USING(LESS, expand_mirrored)),
    TEST("GreaterEqual", "x1 >= x2.", "x1, x2", USING(LESS_EQUAL, expand_mirrored)),
    TEST("IsNan", "Whether x is NaN.", "x", .expand = expand_is_nan),
    TEST("IsInf", "Whether x is infinite.", "x", USING(EQUAL, expand_compare_with_infinity)),
    TEST("IsFinite", "Whether x is neither infinite nor NaN.", "x", USING(LESS, expand_compare_with_infinity)),
    TEST("LogicalAnd", "Whether both are true.", "x1, x2", USING(AND, expand_logical)),
    TEST("LogicalOr", "Whether either is true.", "x1, x2", USING(OR, expand_logical)),
    TEST("LogicalXor", "Whether exactly one is true.", "x1, x2", USING(XOR, expand_logical)),
    TEST("LogicalNot", "Whether x is false.", "x", USING(XOR, expand_logical)),
    BINARY("BitwiseAnd", "x1 & x2.", GE_DTYPES_INTEGER, OPCODE(AND)),
    BINARY("BitwiseOr", "x1 | x2.", GE_DTYPES_INTEGER, OPCODE(OR)),
    BINARY("BitwiseXor", "x1 ^ x2.", GE_DTYPES_INTEGER, OPCODE(XOR)),
    UNARY("Invert", "Flips every bit.", GE_DTYPES_INTEGER, .expand = expand_invert),
    ELEMENTWISE("LeftShift", "x << y; bits shifted out are lost.", "x, y", "z", GE_DTYPES_INTEGER, OPCODE(SHIFT_LEFT)),
    ELEMENTWISE("RightShift", "x >> y, keeping the sign.", "x, y", "z", GE_DTYPES_INTEGER, OPCODE(SHIFT_RIGHT)),
    ELEMENTWISE("SelectV2", "`then` where the condition holds, else `else`.", "condition, then, else", "result",
                GE_DTYPE(GE_DT_BOOL), .infer_data_type = infer_selected, .expand = expand_select_v2),
    GE_OP_DEF("Select", .summary = "x1 where the condition, which lines up with the leading axes, holds; else x2.",
              .inputs = "condition, x1, x2", .outputs = "y", .dtypes = GE_DTYPE(GE_DT_BOOL),
              .infer_data_type = infer_selected, .infer_shape = infer_select, .expand = expand_select),
    ELEMENTWISE("MaskedFill", "`value` where the mask is set, else x.", "x, mask, value", "y", GE_DTYPES_ALL,
                .expand = expand_masked_fill),
    {0},
};
