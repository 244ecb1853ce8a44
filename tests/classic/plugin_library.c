/* The plugins of plugins.c: one for each value of ANSWER. */
#include <ge/plugin.h>

static GEStatus answer(GEContext *context, size_t block) {
    *(float *)GEContextGetOutputData(context, 0) = ANSWER;
    return GE_SUCCESS;
}

/* Adds hooks to a prototype that the test registers. A negative answer stands for a broken definition. */
GEStatus GEPluginInitialize(void) {
    return GERegisterOp(&(GEOpDef)GE_OP_DEF("Answer", .attrs = ANSWER < 0 ? "value: Complex" : NULL,
                                            .infer_shape = GEInferShapeSameAsInput, .kernel = answer));
}
