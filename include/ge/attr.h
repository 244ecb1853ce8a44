/* Attribute values. */
#ifndef GE_ATTR_H
#define GE_ATTR_H

#include <ge/tensor.h>

GE_BEGIN_DECLS

typedef enum {
    GE_ATTR_INT,
    GE_ATTR_FLOAT,
    GE_ATTR_BOOL,
    GE_ATTR_STRING,
    GE_ATTR_TYPE,
    GE_ATTR_TENSOR,
    GE_ATTR_LIST_INT,
    GE_ATTR_LIST_FLOAT,
    GE_ATTR_LIST_BOOL,
    GE_ATTR_LIST_STRING
} GEAttrType;

/* A named value. A list of them ends with {0}. */
typedef struct {
    const char *name;
    GEAttrType type;
    size_t count; /* of a list's elements */
    union {
        int64_t integer; /* Int, Bool and Type */
        float real;
        const char *string;
        const GETensor *tensor;
        const int64_t *integers;
        const float *reals;
        const bool *flags;
        const char *const *strings;
    };
} GEAttr;

/* GE_ATTRS(GE_INT("axis", 1), GE_INTS("strides", 1, 1, 2, 2)) is a list. */
#define GE_ATTRS(...) ((const GEAttr[]){__VA_ARGS__, {0}})
#define GE_INT(name, value) ((GEAttr){name, GE_ATTR_INT, 0, {.integer = (value)}})
#define GE_FLOAT(name, value) ((GEAttr){name, GE_ATTR_FLOAT, 0, {.real = (value)}})
#define GE_BOOL(name, value) ((GEAttr){name, GE_ATTR_BOOL, 0, {.integer = !!(value)}})
#define GE_STRING(name, value) ((GEAttr){name, GE_ATTR_STRING, 0, {.string = (value)}})
#define GE_TYPE(name, value) ((GEAttr){name, GE_ATTR_TYPE, 0, {.integer = (value)}})
#define GE_TENSOR(name, value) ((GEAttr){name, GE_ATTR_TENSOR, 0, {.tensor = (value)}})
#define GE_INT_LIST(name, values, count) ((GEAttr){name, GE_ATTR_LIST_INT, (size_t)(count), {.integers = (values)}})
#define GE_FLOAT_LIST(name, values, count) ((GEAttr){name, GE_ATTR_LIST_FLOAT, (size_t)(count), {.reals = (values)}})
#define GE_INTS(name, ...) GE_INT_LIST(name, ((const int64_t[]){__VA_ARGS__}), GE_COUNT_OF(int64_t, __VA_ARGS__))
#define GE_FLOATS(name, ...) GE_FLOAT_LIST(name, ((const float[]){__VA_ARGS__}), GE_COUNT_OF(float, __VA_ARGS__))

GE_API const char *GEAttrTypeName(GEAttrType type); /* "ListInt" */

GE_END_DECLS

#endif
