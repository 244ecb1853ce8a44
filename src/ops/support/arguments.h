/* Reading and checking a node's inputs and attributes. */
#pragma once

#include "ops/support/shapes.h"

/* NULL for an omitted input. */
static inline GEValue *input(const GEContext *context, size_t position) {
    return position < context->node->input_count ? context->node->inputs[position] : NULL;
}

#define FIRST_INPUT_SHAPE(context) (input(context, 0)->shape)

static inline int variant_of(const GEContext *context) { return context->node->op->def.variant; }
static inline GEIsa isa_of(const GEContext *context) { return context->ir->platform.isa; }

/* ---- Value inputs ---- */

/* The elements of an integer one; none if it is omitted. They live as long as the plan. */
GEStatus read_integers(GEContext *context, size_t position, Integers *out_integers);

/* One of one element. An omitted one leaves the result as it is. */
GEStatus read_integer(GEContext *context, size_t position, int64_t *out_integer);
GEStatus read_real(GEContext *context, size_t position, double *out_real);

GEStatus read_shape(GEContext *context, size_t position, GEShape *out_shape);
GEStatus read_axis(GEContext *context, size_t position, int rank, int *out_axis);

/* A list that is a value input in newer opsets and an attribute in older ones. */
GEStatus read_list(GEContext *context, size_t position, const char *attr, Integers *out_list);

/* ---- Attributes ---- */

Integers attr_integers(const GEContext *context, const char *name);
GEStatus attr_axis(const GEContext *context, const char *name, int rank, int *out_axis);

/* The position of a String attribute's value among `choices`, which end with NULL. */
GEStatus attr_choice(const GEContext *context, const char *name, const char *const *choices, int *out_choice);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef enum { PAD_AS_GIVEN, PAD_NONE, PAD_SAME_UPPER, PAD_SAME_LOWER } AutoPad;

GEStatus attr_auto_pad(const GEContext *context, AutoPad *out_padding); /* ONNX's */

static inline bool is_same_padding(AutoPad padding) { return padding >= PAD_SAME_UPPER; }

/* The share of a total padding that goes before the data. An odd pad goes after it for SAME_UPPER only. */
static inline int64_t padding_before(AutoPad padding, int64_t total) {
    return padding == PAD_SAME_UPPER ? total / 2 : total - total / 2;
}

/* The axis of the channels in `shape`: by data_format if that is set, else by the format of input 0, which output 0
 * then keeps, else by `usual_format`, else 1. */
GEStatus find_channel_axis(GEContext *context, const GEShape *shape, const char *usual_format, int *out_axis);

/* The ONNX opset of the node; the newest where none is given. */
static inline int64_t opset_of(const GEContext *context) {
    const GEAttr *opset = GEContextGetAttr(context, "_opset");
    return opset ? opset->integer : INT64_MAX;
}

/* ---- Checks, which an omitted input passes ---- */

GEStatus require_same_dtype(const GEContext *context, size_t position, size_t other);
GEStatus require_shape(const GEContext *context, size_t position, const GEShape *shape);

/* The value must be there. */
GEStatus require_one_element(const GEContext *context, const GEValue *value, const char *name);
