/* How the generated functions pass their parameters on. */
#pragma once

#include <stdint.h>

/* What a parameter is. A list is followed by its count. */
typedef enum {
    ES_INPUT = 'i',
    ES_INPUTS = 'I',
    ES_GRAPH = 'g',
    ES_GRAPHS = 'G',
    ES_BUILDER = 'b',
    ES_TENSOR = 't',
    ES_NUMBER = 'n',
    ES_REAL = 'r',
    ES_POINTER = 'p'
} EsKind;

/* Hundreds of generated functions make this call, so it takes their arguments as they come. */
typedef union {
    const void *pointer;
    int64_t integer;
    float real;
} EsArgument;
