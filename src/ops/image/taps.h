/* Resampling along axes, where each output is a weighted sum of neighbouring inputs. */
#pragma once

#include "ops/reduce/reduction.h"

/* Constants for one axis, as Taps of the kernels describes them. {0} leaves the axis as it is. */
typedef struct {
    GEValue *first, *weights;
} AxisTaps;

/* Returns the first input of `output`, and stores the weights from that one on. */
typedef int64_t TapFunction(const void *state, int64_t output, double *out_weights);

/* Inputs outside [0, length) stand for the nearest one inside. With no taps, an output copies its first input. */
GEStatus add_taps(GEContext *context, GEDataType dtype, int64_t length, int64_t outputs, int64_t taps,
                  TapFunction *function, const void *state, AxisTaps *out_taps);

/* x has elements, and the dtype of the weights. `taps` has an entry for each axis. */
GEValue *add_resampled(GEContext *context, GEValue *x, const AxisTaps *taps);

/* A rule: a permutation that nothing cancelled is cheaper before a resampling that enlarges than after it. */
GEValue *permute_before_enlarging(GEContext *context);
