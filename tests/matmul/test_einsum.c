#include "plain.h"

#include <string.h>

/* `user` is the equation written out in full: no ellipsis, no spaces, and with its result. */
static void einsum(const Case *test, const Array *inputs, Array *outputs) {
    const char *equation = test->user, *result = strstr(equation, "->") + 2;
    GEShape all = {0}, shape = {0};
    char letters[GE_MAX_RANK + 1] = "";
    const Array *x = inputs;
    int axis = 0;
    for (const char *at = equation; *at != '-'; at++, axis++) {
        if (*at == ',') {
            x++, axis = -1;
            continue;
        }
        if (!strchr(letters, *at)) letters[all.rank] = *at, all.dims[all.rank++] = 1;
        if (x->shape.dims[axis] != 1) all.dims[strchr(letters, *at) - letters] = x->shape.dims[axis];
    }
    for (const char *at = result; *at; at++) shape.dims[shape.rank++] = all.dims[strchr(letters, *at) - letters];

    outputs[0] = array_new(inputs->dtype, shape);
    for (size_t flat = 0; flat < (size_t)GEShapeGetShapeSize(&all); flat++) {
        int64_t values[GE_MAX_RANK], index[GE_MAX_RANK];
        unravel(&all, flat, values);
        Real product = 1;
        const char *at = equation;
        for (x = inputs; at + 1 != result; x++, at++) {
            for (int i = 0; i < x->shape.rank; i++)
                index[i] = values[strchr(letters, *at++) - letters] % x->shape.dims[i];
            product *= x->values[ravel(&x->shape, index)];
        }
        for (int i = 0; i < shape.rank; i++) index[i] = values[strchr(letters, result[i]) - letters];
        outputs->values[ravel(&shape, index)] += product;
    }
}

#define EQUATION(text, ...)                                                                                            \
    "Einsum", {__VA_ARGS__}, GE_ATTRS(GE_STRING("equation", text), GE_INT("N", GE_COUNT_OF(CaseInput, __VA_ARGS__)))
#define MEANS(text) .reference = einsum, .user = text

static void notation(void **state) {
    CHECK_CASES({EQUATION("ij, jk", FED(F32, 3, 4), WEIGHT(F32, 4, 5)), MEANS("ij,jk->ik"), .max_steps = 1},
                {EQUATION("bA", FED(F32, 3, 4)), MEANS("bA->Ab")},
                {EQUATION("ii", FED(GE_DT_DOUBLE, 4, 4)), MEANS("ii->")},
                {EQUATION("...ii ->...i", FED(F32, 2, 3, 4, 4)), MEANS("abii->abi")},
                {EQUATION("...ij,...jk", FED(F32, 2, 1, 3, 4), FED(F32, 5, 4, 2)), MEANS("abij,bjk->abik")},
                {EQUATION("i...j->j", FED(GE_DT_INT32, 2, 3, 4)), MEANS("iaj->j")},
                {EQUATION(",i->i", FED(F32), FED(F32, 3)), MEANS(",i->i")},
                {EQUATION("ij,jk->ik", FED(F32, 3, 0), FED(F32, 0, 2)), MEANS("ij,jk->ik")},
                {EQUATION("bqhd,bkhd->bhqk", FED(F32, 2, 5, 3, 4), FED(F32, 2, 6, 3, 4)), MEANS("bqhd,bkhd->bhqk"),
                 .max_steps = 1});
}

static void random_equations(void **state) {
    enum { LABELS = 6 };
    random_seed(2);
    for (int round = 0; round < 300; round++) {
        char equation[64] = "", *end = equation;
        int64_t sizes[LABELS], count = random_integer(1, 4);
        for (int label = 0; label < LABELS; label++) sizes[label] = random_integer(1, 4);
        Case test = {"Einsum", .attrs = GE_ATTRS(GE_STRING("equation", equation), GE_INT("N", count)), MEANS(equation)};
        for (int64_t i = 0; i < count; i++) {
            test.inputs[i] = FED(round % 2 ? F32 : GE_DT_INT64);
            GEShape *shape = &test.inputs[i].desc.shape;
            for (int64_t rank = random_integer(0, 4); shape->rank < rank;) {
                int64_t label = random_integer(0, LABELS - 1);
                shape->dims[shape->rank++] = sizes[label];
                *end++ = (char)('a' + label);
            }
            *end++ = i + 1 < count ? ',' : '-';
        }
        char *result = end;
        *end++ = '>';
        for (int tries = 0; tries < 5; tries++) {
            char letter = (char)('a' + random_integer(0, LABELS - 1));
            if (strchr(equation, letter) && !strchr(result, letter)) *end++ = letter;
        }
        test.floor = 100;
        check_case(&test);
    }
}

static void bad_equations(void **state) {
    CHECK_CASES({EQUATION("ij,jk", FED(F32, 3, 4)), .error = "equation with 1 terms"},
                {EQUATION("ijk", FED(F32, 3, 4)), .error = "does not fit shape [3,4]"},
                {EQUATION("ij,jk", FED(F32, 3, 4), FED(F32, 5, 2)), .error = "two sizes"},
                {EQUATION("ii", FED(F32, 1, 4)), .error = "two sizes"},
                {EQUATION("ij->k", FED(F32, 3, 4)), .error = "occur in an operand"},
                {EQUATION("ij->ii", FED(F32, 3, 4)), .error = "distinct"},
                {EQUATION("...i...", FED(F32, 3, 4)), .error = "at most one ellipsis"},
                {EQUATION("abcdefghijklmnopq", FED(F32, 3)), .error = "more than 16 axes"});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(notation), cmocka_unit_test(random_equations),
                                       cmocka_unit_test(bad_equations)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
