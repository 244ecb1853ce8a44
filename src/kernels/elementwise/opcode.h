/* The operations of the elementwise engine. Operands have one dtype: float32, double, int32, int64 or uint64;
 * the commonest operations take bool and the narrow integers too. */
#pragma once

typedef enum {
    /* One operand, of any dtype. COPY may broadcast. */
    ELEMENT_COPY,
    ELEMENT_CAST,

    /* One operand */
    ELEMENT_NEG,
    ELEMENT_ABS,
    ELEMENT_RELU,
    ELEMENT_SQRT,
    ELEMENT_EXP,
    ELEMENT_EXPM1,
    ELEMENT_LOG,
    ELEMENT_LOG1P,
    ELEMENT_ERF,
    ELEMENT_GELU, /* of float32 only */
    ELEMENT_TANH,
    ELEMENT_SIGMOID,
    ELEMENT_FLOOR,
    ELEMENT_CEIL,
    ELEMENT_TRUNC,
    ELEMENT_RINT,
    ELEMENT_SIN,
    ELEMENT_COS,
    ELEMENT_TAN,
    ELEMENT_ASIN,
    ELEMENT_ACOS,
    ELEMENT_ATAN,
    ELEMENT_SINH,
    ELEMENT_COSH,
    ELEMENT_ASINH,
    ELEMENT_ACOSH,
    ELEMENT_ATANH,

    /* Two operands */
    ELEMENT_ADD,
    ELEMENT_SUB,
    ELEMENT_MUL,
    ELEMENT_DIV, /* integers round toward zero */
    ELEMENT_MOD, /* has the dividend's sign */
    ELEMENT_POW,
    ELEMENT_MAX,
    ELEMENT_MIN,
    ELEMENT_AND,
    ELEMENT_OR,
    ELEMENT_XOR,
    ELEMENT_SHIFT_LEFT,
    ELEMENT_SHIFT_RIGHT,

    /* Two operands; the result is a mask, an int32 that is 0 or -1 */
    ELEMENT_EQUAL,
    ELEMENT_NOT_EQUAL,
    ELEMENT_LESS,
    ELEMENT_LESS_EQUAL,

    /* A mask, the value where it is set, and the value elsewhere */
    ELEMENT_SELECT,

    ELEMENT_OPCODE_COUNT
} ElementOpcode;
