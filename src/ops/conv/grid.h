/* Cuts a product into blocks of rows by strips of columns, by an estimate of the time that they take. */
#pragma once

#include "ops/support.h"

/* Nanoseconds, of a core with two multiply-add units. Only their ratios matter. */
#define MULTIPLY_NANOSECONDS 0.15 /* of one vector */
#define FETCH_NANOSECONDS 0.06    /* of one float from beyond the L2 cache, where arithmetic hides part of it */

typedef struct {
    size_t rows, max_block_rows;
    size_t products, columns; /* the strips of all products are dealt out as one series */
    size_t strip_columns;
    size_t repeats; /* if set, this many such grids run side by side */

    /* Nanoseconds. */
    double element; /* for one row of one column */
    double row;     /* for each row of a block, whatever its columns */
    double column;  /* for each column of a block, whatever its rows */
} GridCosts;

typedef struct {
    Split rows, strips;
    size_t columns, strip_columns;
} Grid;

/* No result may depend on where the cuts fall. */
Grid plan_grid(const GEContext *context, const GridCosts *costs);

static inline size_t grid_blocks(const Grid *grid) { return split_blocks(grid->rows) * split_blocks(grid->strips); }
static inline Range grid_rows(const Grid *grid, size_t block) {
    return split_range(grid->rows, block / split_blocks(grid->strips));
}
static inline Range grid_strips(const Grid *grid, size_t block) {
    return split_range(grid->strips, block % split_blocks(grid->strips));
}

/* Takes the strips of one product off the front of `strips`, and returns their columns. */
Range take_strips(const Grid *grid, Range *strips, size_t *out_product);
