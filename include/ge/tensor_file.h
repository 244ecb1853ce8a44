/* Tensor files, printing and comparison. */
#ifndef GE_TENSOR_FILE_H
#define GE_TENSOR_FILE_H

#include <ge/tensor.h>
#include <stdio.h>

GE_BEGIN_DECLS

/* Reads a .npy, .t or .bin file, by its extension. `desc` gives the format and the placement, and the tensor must have
 * the dtype and the dims that it knows. A .bin file needs a desc with a dtype and at most one unknown dim. For the
 * others it may be NULL; a .t file is float32 unless it names a dtype. */
GE_API GETensor *GETensorLoadFromFile(const char *path, const GETensorDesc *desc);

/* Reads a file of any name as a .bin file. */
GE_API GETensor *GETensorLoadFromRawFile(const char *path, const GETensorDesc *desc);

/* Writes a .npy, .t, .bin or .data (text) file, by its extension. A failure leaves an existing file whole. */
GE_API GEStatus GETensorSaveToFile(const GETensor *tensor, const char *path);

/* Writes two lines, "tensor shape: 2,3" (or "scalar") and "tensor data: 1, 2, ...". Numbers read back exactly. */
GE_API GEStatus GETensorPrint(const GETensor *tensor, FILE *stream);

typedef struct {
    size_t mismatch_count;
    size_t worst_index;      /* flat index of the element that exceeds its tolerance most, or comes nearest to it */
    double actual, expected; /* at that index */
    double max_abs_error;    /* over all elements; infinite where only one side is NaN */
} GETensorDifference;

/* Succeeds if the shapes are equal and |actual - expected| <= atol + rtol * |expected| everywhere. The dtypes may
 * differ. A NaN matches only a NaN, an infinity only itself. Values that differ give GE_FAILED and a message that names
 * the worst element; shapes that differ give GE_PARAM_INVALID. `out_difference` may be NULL. */
GE_API GEStatus GETensorAllClose(const GETensor *actual, const GETensor *expected, double rtol, double atol,
                                 GETensorDifference *out_difference);

GE_END_DECLS

#endif
