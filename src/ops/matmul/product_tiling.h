/* How _MatMul is cut. A piece is a rectangle of one matrix of the result, and a block is a run of pieces. */
#pragma once

#include "ops/matmul/product.h"

typedef struct {
    size_t rows, columns, depth;
    Matrix a, b;
    bool is_swapped; /* a single column is computed as a row, with the operands exchanged */
    bool is_paired, skips_zeros;
    Reading reading;
    Clamp clamp;
    size_t piece_rows, piece_columns, row_pieces, column_pieces;
    size_t chunk_rows, chunk_depth;         /* what a piece multiplies at a time */
    size_t measure_scratch, paired_scratch; /* offsets, in floats */
    Split split;
    Batches batches;
} ProductTiling;
