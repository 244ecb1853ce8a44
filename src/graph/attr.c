#include "graph/attr.h"

#include "base/error.h"

#include <string.h>

const char *GEAttrTypeName(GEAttrType type) {
    static const char *const names[] = {"Int",    "Float",   "Bool",      "String",   "Type",
                                        "Tensor", "ListInt", "ListFloat", "ListBool", "ListString"};
    return (size_t)type < COUNT_OF(names) ? names[type] : "unknown";
}

size_t attr_element_size(GEAttrType type) {
    switch (type) {
    case GE_ATTR_LIST_INT: return sizeof(int64_t);
    case GE_ATTR_LIST_FLOAT: return sizeof(float);
    case GE_ATTR_LIST_BOOL: return sizeof(bool);
    default: return 0;
    }
}

static bool same_name(const char *a, const char *b) { return a == b || (*a == *b && !strcmp(a, b)); }

const GEAttr *attr_find(const GEAttr *attrs, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (same_name(attrs[i].name, name)) return &attrs[i];
    return NULL;
}

const GEAttrInfo *attr_find_info(const GEOpInfo *info, const char *name) {
    for (size_t i = 0; i < info->attr_count; i++)
        if (same_name(info->attrs[i].value.name, name)) return &info->attrs[i];
    return NULL;
}

static bool has_null_contents(const GEAttr *attr) {
    if (attr->type == GE_ATTR_STRING) return !attr->string;
    if (attr->type == GE_ATTR_TENSOR) return !attr->tensor;
    if (attr->type >= GE_ATTR_LIST_INT && attr->count && !attr->integers) return true;
    for (size_t i = 0; attr->type == GE_ATTR_LIST_STRING && i < attr->count; i++)
        if (!attr->strings[i]) return true;
    return false;
}

/* GE keeps some dtypes in Int attributes and some in Type ones. */
static bool is_number(GEAttrType type) { return type == GE_ATTR_INT || type == GE_ATTR_TYPE; }

GEStatus attr_conform(const GEOpInfo *info, GEAttr *attr) {
    if (!attr->name) return INVALID("the attribute's name is NULL");
    if ((unsigned)attr->type > GE_ATTR_LIST_STRING) return INVALID("attribute %s has an unknown type", attr->name);
    if (has_null_contents(attr)) return INVALID("the value of attribute %s is NULL", attr->name);
    const GEAttrInfo *declared = attr_find_info(info, attr->name);
    if (!declared) {
        if (attr->name[0] == '_') return GE_SUCCESS;
        NearNames near = {attr->name};
        for (size_t i = 0; i < info->attr_count; i++) near_names_offer(&near, info->attrs[i].value.name);
        error_set("no attribute is named %s", attr->name);
        near_names_report(&near);
        return GE_PARAM_INVALID;
    }
    GEAttrType type = declared->value.type;
    if (attr->type != type && !(is_number(attr->type) && is_number(type)))
        return INVALID("attribute %s has type %s, got %s", attr->name, GEAttrTypeName(type),
                       GEAttrTypeName(attr->type));
    attr->name = declared->value.name;
    attr->type = type;
    return GE_SUCCESS;
}

GEStatus attr_copy_contents(GEAttr *attr, Arena *arena) {
    const void *copy = attr;
    if (attr->name[0] == '_' && !(attr->name = arena_copy_string(arena, attr->name))) return GE_MEMALLOC_FAILED;
    if (attr->type == GE_ATTR_STRING) copy = attr->string = arena_copy_string(arena, attr->string);
    if (attr_element_size(attr->type))
        copy = attr->integers = arena_copy(arena, attr->integers, attr->count, attr_element_size(attr->type));
    if (attr->type == GE_ATTR_LIST_STRING) {
        const char **strings = ARENA_NEW(arena, const char *, attr->count);
        copy = strings;
        for (size_t i = 0; copy && i < attr->count; i++) copy = strings[i] = arena_copy_string(arena, attr->strings[i]);
        attr->strings = strings;
    }
    return copy ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}
