#include "ops/conv/grid.h"

#include <math.h>

#define BLOCK_NANOSECONDS 200.0

/* Threads do not run equally fast, so the last one ends about this much of a block after the others. */
#define STRAGGLE 0.03

static double grid_nanoseconds(const GridCosts *costs, const Grid *grid, size_t threads) {
    double rows = (double)grid->rows.per_block;
    double columns = (double)MIN(grid->strips.per_block * MIN(costs->strip_columns, costs->columns),
                                 costs->products * costs->columns);
    double block = rows * columns * costs->element + rows * costs->row + columns * costs->column + BLOCK_NANOSECONDS;
    return block *
           ((double)divide_up(grid_blocks(grid) * MAX(costs->repeats, 1), threads) + (threads > 1 ? STRAGGLE : 0));
}

Grid plan_grid(const GEContext *context, const GridCosts *costs) {
    size_t strips = costs->products * divide_up(costs->columns, costs->strip_columns);
    double total =
        (double)(costs->rows * MAX(costs->repeats, 1)) * (double)(costs->products * costs->columns) * costs->element;
    bool is_shared = split_blocks(split_work(context, 2, total / 2, 1)) > 1;
    size_t threads = is_shared ? GEContextGetPlatformInfo(context)->core_count : 1;
    size_t fewest = divide_up(costs->rows, costs->max_block_rows), tries = threads > 1 ? MIN(8 * threads, 128) : 1;

    Grid best = {0};
    double best_time = INFINITY;
    for (size_t row_blocks = fewest; row_blocks < fewest + tries && row_blocks <= costs->rows; row_blocks++) {
        for (size_t strip_blocks = 1; strip_blocks <= MIN(tries, strips); strip_blocks++) {
            Grid grid = {{costs->rows, divide_up(costs->rows, row_blocks)},
                         {strips, divide_up(strips, strip_blocks)},
                         costs->columns,
                         costs->strip_columns};
            double time = grid_nanoseconds(costs, &grid, threads);
            if (time < best_time) best = grid, best_time = time;
        }
    }
    return best;
}

Range take_strips(const Grid *grid, Range *strips, size_t *out_product) {
    size_t per_product = divide_up(grid->columns, grid->strip_columns), first = strips->start % per_product;
    size_t count = MIN(strips->end - strips->start, per_product - first);
    *out_product = strips->start / per_product;
    strips->start += count;
    return (Range){first * grid->strip_columns, MIN((first + count) * grid->strip_columns, grid->columns)};
}
