/* Short ways to add nodes to the GEGraph named `graph`. */
#pragma once

#include <ge/graph.h>

#define OP(type, ...) GEGraphAddNode(graph, type, NULL, GE_OPERATORS(__VA_ARGS__), NULL)
#define OP_WITH(type, attrs, ...) GEGraphAddNode(graph, type, NULL, GE_OPERATORS(__VA_ARGS__), attrs)
#define NUMBER(value) GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_FLOAT), &(float){value})
