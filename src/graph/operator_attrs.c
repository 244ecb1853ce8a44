/* An operator's attributes. */
#include "base/error.h"
#include "graph/attr.h"
#include "graph/graph.h"

static GEStatus set_attr(GEOperator *op, GEAttr attr, bool shares_tensor) {
    if (!op) return null_argument("operator");
    TRY(attr_conform(&op->op->info, &attr));
    TRY(attr_copy_contents(&attr, &op->graph->arena));
    GEAttr *slot = (GEAttr *)attr_find(op->attrs.items, op->attrs.count, attr.name);
    if (!slot) TRY(LIST_RESERVE(&op->graph->arena, op->attrs, op->attrs.count + 1));
    if (attr.type == GE_ATTR_TENSOR) {
        attr.tensor = shares_tensor ? tensor_retain(attr.tensor) : GETensorClone(attr.tensor);
        if (!attr.tensor) return GE_MEMALLOC_FAILED;
    }
    if (!slot) slot = &op->attrs.items[op->attrs.count++];
    if (slot->type == GE_ATTR_TENSOR) GETensorDestroy((GETensor *)slot->tensor);
    *slot = attr;
    return GE_SUCCESS;
}

GEStatus GEOperatorSetAttr(GEOperator *op, GEAttr attr) { return operator_record(op, set_attr(op, attr, false)); }

GEStatus operator_share_tensor(GEOperator *op, const char *name, const GETensor *tensor) {
    return operator_record(op, set_attr(op, GE_TENSOR(name, tensor), true));
}

GEStatus GEOperatorSetAttrInt(GEOperator *op, const char *name, int64_t value) {
    return GEOperatorSetAttr(op, GE_INT(name, value));
}

GEStatus GEOperatorSetAttrFloat(GEOperator *op, const char *name, float value) {
    return GEOperatorSetAttr(op, GE_FLOAT(name, value));
}

GEStatus GEOperatorSetAttrBool(GEOperator *op, const char *name, bool value) {
    return GEOperatorSetAttr(op, GE_BOOL(name, value));
}

GEStatus GEOperatorSetAttrString(GEOperator *op, const char *name, const char *value) {
    return GEOperatorSetAttr(op, GE_STRING(name, value));
}

GEStatus GEOperatorSetAttrType(GEOperator *op, const char *name, GEDataType value) {
    return GEOperatorSetAttr(op, GE_TYPE(name, value));
}

GEStatus GEOperatorSetAttrTensor(GEOperator *op, const char *name, const GETensor *value) {
    return GEOperatorSetAttr(op, GE_TENSOR(name, value));
}

GEStatus GEOperatorSetAttrListInt(GEOperator *op, const char *name, const int64_t *values, size_t count) {
    return GEOperatorSetAttr(op, GE_INT_LIST(name, values, count));
}

GEStatus GEOperatorSetAttrListFloat(GEOperator *op, const char *name, const float *values, size_t count) {
    return GEOperatorSetAttr(op, GE_FLOAT_LIST(name, values, count));
}

GEStatus GEOperatorSetAttrListBool(GEOperator *op, const char *name, const bool *values, size_t count) {
    return GEOperatorSetAttr(op, (GEAttr){name, GE_ATTR_LIST_BOOL, count, {.flags = values}});
}

GEStatus GEOperatorSetAttrListString(GEOperator *op, const char *name, const char *const *values, size_t count) {
    return GEOperatorSetAttr(op, (GEAttr){name, GE_ATTR_LIST_STRING, count, {.strings = values}});
}

GEStatus GEOperatorGetAttr(const GEOperator *op, const char *name, GEAttr *out_attr) {
    if (!op) return null_argument("operator");
    if (!name || !out_attr) return INVALID("the attribute's name or the place for it is NULL");
    const GEAttrInfo *declared = attr_find_info(&op->op->info, name);
    const GEAttr *attr = attr_find(op->attrs.items, op->attrs.count, name);
    if (!attr && declared && declared->has_default) attr = &declared->value;
    if (!attr && !declared) TRY(operator_blame(op, attr_conform(&op->op->info, &GE_INT(name, 0))));
    if (!attr) return operator_blame(op, INVALID("attribute %s is not set", name));
    *out_attr = *attr;
    if (attr->type != GE_ATTR_TENSOR || !attr->tensor->file) return GE_SUCCESS;

    /* A weight that is still in its model's file comes into memory, once. */
    GETensor *loaded = tensor_load(attr->tensor);
    if (!loaded) return operator_blame(op, GE_FAILED);
    GETensorDestroy((GETensor *)attr->tensor);
    out_attr->tensor = ((GEAttr *)attr)->tensor = loaded;
    return GE_SUCCESS;
}
