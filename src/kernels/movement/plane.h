/* Copies of two-dimensional arrays of cells, from which every strided copy is made. */
#pragma once

#include "kernels/dispatch.h"

/* A cell is a run of bytes that is contiguous on both sides. Strides are in bytes. */
typedef struct {
    size_t count;
    ptrdiff_t from, to;
} CopyAxis;

typedef struct {
    CopyAxis rows, columns;
    size_t cell;
} Plane;

typedef void (*PlaneCopy)(const Plane *plane, char *to, const char *from);

/* Takes a cell from each source in turn, `count` times. */
typedef void (*Interleave)(char *to, const char *const *sources, size_t count);

enum { ELEMENT_SIZES = 4, MAX_WOVEN = 4 };

/* Below this length, a loop of vectors is slower than one of single cells. */
enum { SHORT_AXIS = 8 };

/* For cells of one size, into rows that are contiguous. Except for `repeat`, each side that is not woven must be at
 * least a vector long. */
typedef struct {
    PlaneCopy transpose;                  /* from contiguous columns */
    PlaneCopy weave;                      /* from up to MAX_WOVEN contiguous columns, with no gap between the rows */
    PlaneCopy unweave[MAX_WOVEN + 1];     /* from contiguous columns of that many rows, with no gap between them */
    PlaneCopy repeat;                     /* from one cell a row, at least SHORT_AXIS times */
    PlaneCopy reverse, decimate;          /* from every -1st and 2nd cell; there may be any number of rows */
    Interleave interleave[MAX_WOVEN + 1]; /* that many sources */
} SizedPlaneKernels;

typedef struct {
    size_t vector_bytes;
    PlaneCopy any;
    PlaneCopy long_rows;                    /* rows are contiguous on both sides */
    SizedPlaneKernels sized[ELEMENT_SIZES]; /* cells of 1, 2, 4 and 8 bytes */
} PlaneKernels;

DECLARE_KERNELS(PlaneKernels, plane_kernels)

/* 0 to 3 for 1, 2, 4 and 8 bytes. */
static inline int size_class(size_t bytes) { return __builtin_ctzll(bytes); }
static inline bool is_element_size(size_t bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }
