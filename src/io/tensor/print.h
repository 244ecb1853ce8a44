#pragma once

#include <ge/tensor.h>

typedef struct {
    char text[40];
} ElementString;

/* The element at a flat index, with enough digits to read back exactly. */
ElementString element_to_string(const GETensor *tensor, size_t index);
