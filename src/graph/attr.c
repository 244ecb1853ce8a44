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

GEStatus attr_check_required(const GEOpInfo *info, const GEAttr *attrs, size_t count) {
    for (size_t i = 0; i < info->attr_count; i++) {
        const char *name = info->attrs[i].value.name;
        if (info->attrs[i].is_required && !attr_find(attrs, count, name))
            return INVALID("required attribute %s is not set", name);
    }
    return GE_SUCCESS;
}

static const char *const *copy_strings(Arena *arena, const char *const *strings, size_t count) {
    const char **copies = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; copies && i < count; i++)
        if (!(copies[i] = arena_copy_string(arena, strings[i]))) return NULL;
    return copies;
}

static GEStatus allocated(const void *memory) { return memory ? GE_SUCCESS : GE_MEMALLOC_FAILED; }

GEStatus attr_copy_contents(GEAttr *attr, Arena *arena) {
    size_t size = attr_element_size(attr->type);
    if (attr->name[0] == '_') TRY(allocated(attr->name = arena_copy_string(arena, attr->name)));
    if (attr->type == GE_ATTR_STRING) return allocated(attr->string = arena_copy_string(arena, attr->string));
    if (attr->type == GE_ATTR_LIST_STRING)
        return allocated(attr->strings = copy_strings(arena, attr->strings, attr->count));
    return size ? allocated(attr->integers = arena_copy(arena, attr->integers, attr->count, size)) : GE_SUCCESS;
}
