/* How the generated functions pass their parameters on. */
#pragma once

#include <ge/attr.h>

enum { ES_MAX_PARAMETERS = 64 };

/* What a parameter is. A list is followed by its count. A number is passed as an int64_t. */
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

static inline bool is_list(GEAttrType type) { return type >= GE_ATTR_LIST_INT; }
