/* A plugin with one operator. Build it against the installed library:
 *
 *     cc -shared -fPIC plugin.c -o libramp.so $(pkg-config --cflags --libs minige) */
#include <ge/plugin.h>

static GEStatus plan_ramp(GEContext *context) {
    float step = GEContextGetFloat(context, "step");
    return GEContextSetTilingData(context, &step, sizeof step);
}

static GEStatus compute_ramp(GEContext *context, size_t block) {
    const float *x = GEContextGetInputData(context, 0), *step = GEContextGetTilingData(context);
    float *y = GEContextGetOutputData(context, 0);
    int64_t count = GEShapeGetShapeSize(GEContextGetInputShape(context, 0));
    for (int64_t i = 0; i < count; i++) y[i] = x[i] + (float)i * *step;
    return GE_SUCCESS;
}

GEStatus GEPluginInitialize(void) {
    static const GEOpDef ramp =
        GE_OP_DEF("AddRamp", .summary = "Adds i * step to element i.", .inputs = "x", .outputs = "y",
                  .attrs = "step: Float = 1", .dtypes = GE_DTYPE(GE_DT_FLOAT), .infer_shape = GEInferShapeSameAsInput,
                  .tiling = plan_ramp, .kernel = compute_ramp);
    return GERegisterOp(&ramp);
}
