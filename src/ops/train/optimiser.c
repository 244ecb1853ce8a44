/* Optimiser steps. Each is a formula that writes its variables, so it runs as one fused pass, in place. */
#include "ops/elementwise/formula.h"

/* An operator's variant is the position of its gradient. Its other unwritten inputs are rates, of one element. */
static bool is_rate(const GEContext *context, size_t position) {
    return !context->node->op->info.inputs[position].is_written && position != (size_t)variant_of(context);
}

static GEStatus infer_step(GEContext *context) {
    for (size_t i = 1; i < context->node->input_count; i++) {
        const GEValue *var = input(context, 0), *value = input(context, i);
        const char *name = node_input_name(context->node, i);
        TRY(require_same_dtype(context, 0, i));
        if (is_rate(context, i))
            REQUIRE(context, value->elements == 1, "input %s must have one element, got %s", name,
                    SHAPE_TEXT(value->shape));
        else
            REQUIRE(context, GEShapeEqual(value->shape, var->shape), "input %s must have the shape of %s, %s, got %s",
                    name, node_input_name(context->node, 0), SHAPE_TEXT(var->shape), SHAPE_TEXT(value->shape));
    }
    return GE_SUCCESS;
}

#define RATE(position) add_reshape(context, x[position], &(GEShape){0})

/* Writes a variable, and hands on its new value. */
static GEValue *store(GEContext *context, size_t position, GEValue *value) {
    GEContextWriteInput(context, position, value);
    return value;
}

/* average * decay + value * (1 - decay) */
static GEValue *add_decayed(GEContext *context, GEValue *average, GEValue *value, GEValue *decay) {
    GEValue *share = OP(SUB, add_scalar_like(context, decay, 1), decay);
    return OP(ADD, OP(MUL, average, decay), OP(MUL, value, share));
}

static bool uses_nesterov(const GEContext *context) { return GEContextGetBool(context, "use_nesterov"); }

FORMULA(assign_add) { return store(context, 0, OP(ADD, x[0], x[1])); }
FORMULA(assign_sub) { return store(context, 0, OP(SUB, x[0], x[1])); }
FORMULA(gradient_descent) { return store(context, 0, OP(SUB, x[0], OP(MUL, x[2], RATE(1)))); }

FORMULA(momentum) {
    enum { VAR, ACCUM, LR, GRAD, MOMENTUM };
    GEValue *accum = store(context, ACCUM, OP(ADD, OP(MUL, x[ACCUM], RATE(MOMENTUM)), x[GRAD]));
    GEValue *step = uses_nesterov(context) ? OP(ADD, OP(MUL, accum, RATE(MOMENTUM)), x[GRAD]) : accum;
    return store(context, VAR, OP(SUB, x[VAR], OP(MUL, step, RATE(LR))));
}

FORMULA(keras_momentum) {
    enum { VAR, ACCUM, LR, GRAD, MOMENTUM };
    GEValue *descent = OP(MUL, x[GRAD], RATE(LR));
    GEValue *accum = store(context, ACCUM, OP(SUB, OP(MUL, x[ACCUM], RATE(MOMENTUM)), descent));
    GEValue *step = uses_nesterov(context) ? OP(SUB, OP(MUL, accum, RATE(MOMENTUM)), descent) : accum;
    return store(context, VAR, OP(ADD, x[VAR], step));
}

FORMULA(adam) {
    enum { VAR, M, V, BETA1_POWER, BETA2_POWER, LR, BETA1, BETA2, EPSILON, GRAD };
    GEValue *correction =
        OP(DIV, OP(SQRT, OP(SUB, NUMBER(1), RATE(BETA2_POWER))), OP(SUB, NUMBER(1), RATE(BETA1_POWER)));
    GEValue *lr = OP(MUL, correction, RATE(LR));
    GEValue *m = store(context, M, add_decayed(context, x[M], x[GRAD], RATE(BETA1)));
    GEValue *v = store(context, V, add_decayed(context, x[V], OP(MUL, x[GRAD], x[GRAD]), RATE(BETA2)));
    GEValue *direction = uses_nesterov(context) ? add_decayed(context, m, x[GRAD], RATE(BETA1)) : m;
    GEValue *step = OP(DIV, OP(MUL, direction, lr), OP(ADD, OP(SQRT, v), RATE(EPSILON)));
    return store(context, VAR, OP(SUB, x[VAR], step));
}

FORMULA(adagrad) {
    enum { VAR, ACCUM, LR, GRAD };
    GEValue *accum = x[ACCUM];
    if (GEContextGetBool(context, "update_slots"))
        accum = store(context, ACCUM, OP(ADD, OP(MUL, x[GRAD], x[GRAD]), accum));
    return store(context, VAR, OP(SUB, x[VAR], OP(DIV, OP(MUL, x[GRAD], RATE(LR)), OP(SQRT, accum))));
}

FORMULA(rms_prop) {
    enum { VAR, MS, MOM, LR, RHO, MOMENTUM, EPSILON, GRAD };
    GEValue *ms = store(context, MS, add_decayed(context, x[MS], OP(MUL, x[GRAD], x[GRAD]), RATE(RHO)));
    GEValue *descent = OP(DIV, OP(MUL, x[GRAD], RATE(LR)), OP(SQRT, OP(ADD, ms, RATE(EPSILON))));
    GEValue *mom = store(context, MOM, OP(ADD, OP(MUL, x[MOM], RATE(MOMENTUM)), descent));
    return store(context, VAR, OP(SUB, x[VAR], mom));
}

FORMULA(adadelta) {
    enum { VAR, ACCUM, ACCUM_UPDATE, LR, RHO, EPSILON, GRAD };
    GEValue *accum = store(context, ACCUM, add_decayed(context, x[ACCUM], OP(MUL, x[GRAD], x[GRAD]), RATE(RHO)));
    GEValue *ratio = OP(DIV, OP(ADD, x[ACCUM_UPDATE], RATE(EPSILON)), OP(ADD, accum, RATE(EPSILON)));
    GEValue *update = OP(MUL, OP(SQRT, ratio), x[GRAD]);
    store(context, ACCUM_UPDATE, add_decayed(context, x[ACCUM_UPDATE], OP(MUL, update, update), RATE(RHO)));
    return store(context, VAR, OP(SUB, x[VAR], OP(MUL, update, RATE(LR))));
}

#define LOCKING "use_locking: Bool = false"
#define NESTEROV "use_nesterov: Bool = false"
#define STEP(type, text, ins, gradient_position, ...)                                                                  \
    GE_OP_DEF(type, .summary = text, .inputs = ins, .variant = (gradient_position), .infer_shape = infer_step,         \
              __VA_ARGS__)
#define OPTIMISER(...) STEP(__VA_ARGS__, .outputs = "var", .dtypes = GE_DTYPES_FLOAT)

const GEOpDef optimiser_ops[] = {
    STEP("AssignAdd", "Adds value to a variable.", "ref, value", 1, .outputs = "ref", .attrs = LOCKING,
         .dtypes = GE_DTYPES_NUMBER, .expand = expand_assign_add),
    STEP("AssignSub", "Subtracts value from a variable.", "var, value", 1, .outputs = "var", .attrs = LOCKING,
         .dtypes = GE_DTYPES_NUMBER, .expand = expand_assign_sub),
    OPTIMISER("ApplyGradientDescent", "var -= alpha * delta, in place.", "var, alpha, delta", 2, .attrs = LOCKING,
              .expand = expand_gradient_descent),
    OPTIMISER("ApplyMomentum", "accum = accum * momentum + grad, then var -= lr * accum, in place.",
              "var, accum, lr, grad, momentum", 3, .written_inputs = "accum", .attrs = NESTEROV ", " LOCKING,
              .expand = expand_momentum),
    OPTIMISER("ApplyKerasMomentum", "accum = accum * momentum - lr * grad, then var += accum, in place.",
              "var, accum, lr, grad, momentum", 3, .written_inputs = "accum", .attrs = LOCKING ", " NESTEROV,
              .expand = expand_keras_momentum),
    OPTIMISER("ApplyAdam", "A step of Adam, in place; epsilon meets the uncorrected v.",
              "var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad", 9, .written_inputs = "m, v",
              .attrs = LOCKING ", " NESTEROV, .expand = expand_adam),
    OPTIMISER("ApplyAdagrad", "accum += grad * grad, then var -= lr * grad / sqrt(accum), in place.",
              "var, accum, lr, grad", 3, .written_inputs = "accum", .attrs = "update_slots: Bool = true, " LOCKING,
              .expand = expand_adagrad),
    OPTIMISER("ApplyRMSProp", "A step of RMSProp with momentum, in place; epsilon is inside the square root.",
              "var, ms, mom, lr, rho, momentum, epsilon, grad", 7, .written_inputs = "ms, mom", .attrs = LOCKING,
              .expand = expand_rms_prop),
    OPTIMISER("ApplyAdadelta", "A step of Adadelta, in place.", "var, accum, accum_update, lr, rho, epsilon, grad", 6,
              .written_inputs = "accum, accum_update", .attrs = LOCKING, .expand = expand_adadelta),
    {0},
};
