#pragma once

#include "base/memory.h"

#include <ge/op.h>

const GEAttr *attr_find(const GEAttr *attrs, size_t count, const char *name);
const GEAttrInfo *attr_find_info(const GEOpInfo *info, const char *name);

/* Checks the attribute against the prototype, whose name and type it then takes. A private one always passes. */
GEStatus attr_conform(const GEOpInfo *info, GEAttr *attr);

/* Fails if `attrs` lacks one that the prototype requires. */
GEStatus attr_check_required(const GEOpInfo *info, const GEAttr *attrs, size_t count);

/* Makes the attribute point to copies in the arena. A tensor is left as it is. */
GEStatus attr_copy_contents(GEAttr *attr, Arena *arena);

/* The bytes of one element of a list of numbers or flags, else 0. */
size_t attr_element_size(GEAttrType type);
