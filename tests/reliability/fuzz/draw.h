/* Draws values from a fuzzer's bytes, and consumes them. Once they run out, every draw gives the plainest value. */
#pragma once

#include "target.h"

size_t draw_below(Bytes *input, size_t limit); /* at most 256 */
#define DRAW_FROM(input, array) ((array)[draw_below(input, COUNT_OF(array))])

int64_t draw_integer(Bytes *input);
GETensorDesc draw_desc(Bytes *input, GEDataType usual_dtype);
GETensor *draw_tensor(Bytes *input, GEDataType usual_dtype); /* NULL if the library refuses the desc */

/* An operator is spelt by its name and a zero, so that an input keeps its meaning as operators are added. */
const GEOpInfo *draw_type(Bytes *input);
Bytes spell_type(const char *type);

/* Sets the attribute to a value of its type. */
void draw_attr(Bytes *input, GEOperator *op, GEAttr attr);

/* The names of the public operators. */
const char *const *operator_types(size_t *out_count);
