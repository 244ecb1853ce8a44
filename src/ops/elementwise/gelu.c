#include "ops/elementwise/gelu.h"

#include "ops/movement/layout.h"

#include <math.h>

GEValue *without_division(GEContext *context, GEValue *x) {
    int64_t perm[GE_MAX_RANK];
    double divisor;
    GEValue *inner = permutation_source(x, perm);
    const Node *quotient = produced_by_element(inner ? inner : x, ELEMENT_DIV);
    if (!quotient || !scalar_constant(context, quotient->inputs[1], &divisor) ||
        !(divisor > 0x1p-16 && divisor < 0x1p16))
        return x;
    GEValue *product = ELEMENT(context, MUL, quotient->inputs[0], add_scalar_like(context, x, 1 / divisor));
    product = add_reshape(context, product, quotient->outputs->shape);
    return inner ? add_permute(context, product, perm) : product;
}

static bool is_number(GEContext *context, GEValue *value, double wanted) {
    double actual;
    return scalar_constant(context, value, &actual) && fabs(actual - wanted) <= 0x1p-22 * wanted;
}

/* The other operand, if `value` is that operation on the number. */
static GEValue *beside_number(GEContext *context, const GEValue *value, ElementOpcode opcode, double number) {
    const Node *node = produced_by_element(value, opcode);
    for (size_t i = 0; node && i < 2; i++)
        if (is_number(context, node->inputs[i], number)) return node->inputs[1 - i];
    return NULL;
}

/* Whether `value` is 1 + erf(x / sqrt(2)). */
static bool is_gate_of(GEContext *context, const GEValue *value, const GEValue *x) {
    const Node *erf = produced_by_element(beside_number(context, value, ELEMENT_ADD, 1), ELEMENT_ERF);
    return erf && beside_number(context, erf->inputs[0], ELEMENT_MUL, M_SQRT1_2) == x;
}

static GEValue *among_factors(GEContext *context, const GEValue *product, GEValue *last) {
    const Node *node = produced_by_element(product, ELEMENT_MUL);
    if (!node) return NULL;
    GEValue *factors[] = {node->inputs[0], node->inputs[1], last};
    for (size_t half = 0; half < 3; half++) {
        GEValue *a = factors[(half + 1) % 3], *b = factors[(half + 2) % 3];
        if (!is_number(context, factors[half], 0.5)) continue;
        if (is_gate_of(context, b, a)) return a;
        if (is_gate_of(context, a, b)) return b;
    }
    return NULL;
}

GEValue *gelu_argument(GEContext *context, GEValue *a, GEValue *b) {
    GEValue *x = among_factors(context, a, b);
    return x ? x : among_factors(context, b, a);
}
