/* Constants: literals, and the values that fold. */
#pragma once

#include "ir/ir.h"

/* The tensor must outlive the plan. */
GEValue *ir_add_literal(Ir *ir, const GETensor *tensor);

/* Copies the data; NULL gives zeros. */
GEValue *ir_add_content(Ir *ir, const GETensorDesc *desc, const void *data);
