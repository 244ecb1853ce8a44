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

/* For cells of one size, into rows that are contiguous. */
typedef struct {
    PlaneCopy transpose;                  /* from contiguous columns; both sides are at least a vector long */
    PlaneCopy weave[MAX_WOVEN + 1];       /* from that many contiguous columns, with no gap between the rows */
    PlaneCopy unweave[MAX_WOVEN + 1];     /* from contiguous columns of that many rows, with no gap between them */
    PlaneCopy repeat, reverse, decimate;  /* from every 0th, -1st and 2nd cell */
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
