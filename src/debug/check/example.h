/* Examples: valid calls of an operator, whose sizes are letters. */
#pragma once

#include "base/memory.h"

#include <ge/op.h>

enum { LETTERS = 26 };

/* factor * letter + offset */
typedef struct {
    int letter;
    double factor, offset;
} Term;
typedef LIST(Term) Terms;

typedef struct {
    bool is_omitted, is_const, has_range;
    GEDataType dtype; /* GE_DT_UNDEFINED: it varies */
    GEFormat format;
    Terms dims, values;
    Term low, high;
} ExampleInput;

typedef struct {
    LIST(ExampleInput) inputs;
    LIST(GEAttr) attrs;
    size_t output_count; /* that are used; 0: all, and two of a dynamic port */
    uint32_t letters;    /* a bit for each */
} Example;
typedef LIST(Example) Examples;

static inline double term_value(Term term, const int64_t *sizes) {
    return term.factor * (double)sizes[term.letter] + term.offset;
}

GEStatus parse_examples(const GEOpInfo *info, const char *text, Arena *arena, Examples *examples);

/* The calls that most operators take: equal shapes, broadcasts and matrix products, the simplest first. */
GEStatus guess_examples(const GEOpInfo *info, Arena *arena, Examples *examples);

/* Those of a built-in operator, or NULL. */
const char *builtin_examples(const char *type);
