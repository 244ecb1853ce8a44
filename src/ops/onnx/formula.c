#include "ops/onnx/formula.h"

GEStatus set_output_as(GEContext *context, size_t output, GEValue *value, GEDataType dtype) {
    return GEContextSetOutput(context, output, add_cast(context, value, dtype));
}

GEValue *with_scalar(GEContext *context, const char *type, GEValue *x, double scalar) {
    return GE_APPLY(context, type, x, add_scalar_like(context, x, scalar));
}

GEValue *add_affine(GEContext *context, GEValue *x, double scale, double shift) {
    return with_scalar(context, "Add", with_scalar(context, "Mul", x, scale), shift);
}

GEValue *reduce_whole(GEContext *context, const char *type, GEValue *x) {
    return GE_APPLY(context, type, add_flat(context, x), ADD_INTEGERS(context, 0));
}

GEStatus attr_onnx_dtype(const GEContext *context, const char *name, GEDataType *out_dtype) {
    int64_t number = GEContextGetInt(context, name);
    *out_dtype = onnx_dtype(number);
    REQUIRE(context, *out_dtype != GE_DT_UNDEFINED, "%s names ONNX data type %lld, which is not supported", name,
            (long long)number);
    return GE_SUCCESS;
}
