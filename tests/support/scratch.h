/* Tests that work with files run in a folder of their own, which is removed afterwards. */
#pragma once

#include "harness.h"

/* Group fixtures, which also start and stop the engine. */
int enter_scratch(void **state);
int leave_scratch(void **state);

void write_bytes(const char *path, const void *data, size_t bytes);
void write_text(const char *path, const char *text);

/* Up to `capacity` - 1 bytes and a terminating zero. Returns their number. */
size_t read_bytes(const char *path, char *out_data, size_t capacity);

GETensor *float_vector(const float *values, size_t count);
#define FLOATS(...) float_vector((const float[]){__VA_ARGS__}, GE_COUNT_OF(float, __VA_ARGS__))

/* Both tensors must have the same dtype, shape and bytes. Destroys them. */
void assert_same_and_destroy(GETensor *got, GETensor *want);
