/* A product with so few columns would leave most lanes of the GEMM tile idle, so here the lanes run along the depth. */
#include "kernels/conv/methods.h"

enum { ROWS = VECTOR_REGISTERS / 8 };

typedef Floats Sums[ROWS][CONV_MAX_DOTS];

INLINE void add_vector(Sums sums, const float *const *a, size_t at, const float *weights, size_t stride, size_t columns,
                       size_t lanes) {
    Floats x[ROWS];
    EACH (r, ROWS) x[r] = load_up_to(a[r] + at, lanes);
    EACH (j, columns) {
        Floats weight = load_up_to(weights + j * stride, lanes);
        EACH (r, ROWS) sums[r][j] = multiply_add(x[r], weight, sums[r][j]);
    }
}

static __attribute__((noinline)) void finish_row(const Gemm *gemm, size_t row, Floats value,
                                                 const ClampVectors *clamp) {
    size_t at = gemm->c_row_offsets[row], columns = gemm->columns;
    if (gemm->finish.bias) value += load_first(gemm->finish.bias, columns);
    if (gemm->finish.residual) value += load_first(gemm->finish.residual + at, columns);
    store_first(gemm->c + at, clamped(value, *clamp), columns);
}

INLINE Floats gather_dots(const Floats *sums, size_t columns) {
    Floats dots = {0};
    EACH (j, columns) dots = blend(lane_numbers() == (int32_t)j, sum_of_lanes(sums[j]), dots);
    return dots;
}

INLINE void multiply_rows(const Gemm *gemm, const float *columns_of_b, size_t columns) {
    ClampVectors clamp = clamp_vectors(gemm->finish.clamp);
    size_t depth = gemm->depth, stride = gemm->packed_depth;
    for (size_t row = 0; row < gemm->rows; row += ROWS) {
        const float *a[ROWS];
        EACH (r, ROWS) a[r] = gemm->a + gemm->row_offsets[MIN(row + r, gemm->rows - 1)];
        Sums sums = {0};
        for (size_t tap = 0; tap < gemm->taps; tap++) {
            const float *weights = columns_of_b + gemm->tap_depths[tap];
            size_t at = gemm->tap_offsets[tap], k = 0;
            for (; k + LANES <= depth; k += LANES) add_vector(sums, a, at + k, weights + k, stride, columns, LANES);
            if (k < depth) add_vector(sums, a, at + k, weights + k, stride, columns, depth - k);
        }
        Floats dots[ROWS];
        EACH (r, ROWS) dots[r] = gather_dots(sums[r], columns);
        for (size_t r = 0; r < MIN(gemm->rows - row, ROWS); r++) finish_row(gemm, row + r, dots[r], &clamp);
    }
}

void conv_multiply_dots(const Gemm *gemm, const float *columns_of_b) {
    switch (gemm->columns) {
    case 1: multiply_rows(gemm, columns_of_b, 1); break;
    case 2: multiply_rows(gemm, columns_of_b, 2); break;
    case 3: multiply_rows(gemm, columns_of_b, 3); break;
    default: multiply_rows(gemm, columns_of_b, CONV_MAX_DOTS);
    }
}
