/* Times single operators, beside a memcpy on one thread. */
#pragma once

#include <ge/ge.h>

typedef struct {
    GETensorDesc desc;
    double high; /* the random values start at 0 */
} Operand;

typedef struct {
    const char *name, *type;
    Operand operands[3];
    const GEAttr *attrs;
    GEShape list; /* a last, constant input */
} Row;

#define OF(...)                                                                                                        \
    { GE_DESC(__VA_ARGS__), 9 }
#define X(...) OF(GE_DT_FLOAT, __VA_ARGS__)

/* The tensor whose bytes the memcpy moves. */
typedef enum { COPY_RESULT, COPY_LARGER_OF_INPUT_AND_RESULT } Baseline;

/* The program's first argument picks the rows whose names contain it, and a second caps the instruction level. */
void time_rows(const Row *rows, size_t count, Baseline baseline, int argc, char **argv);
