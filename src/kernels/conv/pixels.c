/* With very few channels on both sides, one vector holds several neighbouring output pixels. The inputs under them come
 * in one load for each tap, and a shuffle deals each input channel to its pixel's lanes. */
#include "kernels/conv/methods.h"

enum { VECTORS = VECTOR_REGISTERS / 4 };

/* The neighbours that share each vector of a tile. */
typedef struct {
    const float *x[VECTORS];
    size_t x_lanes[VECTORS], y[VECTORS], y_lanes[VECTORS];
    size_t count;
} Neighbours;

/* Takes the next rows, and returns the first that is left. Spare vectors load nothing. */
INLINE size_t take_neighbours(const Gemm *gemm, size_t row, size_t most, size_t x_step, Neighbours *out) {
    const size_t *x = gemm->row_offsets, *y = gemm->c_row_offsets;
    out->count = 0;
    for (size_t v = 0; v < VECTORS; v++) {
        out->x[v] = gemm->a, out->x_lanes[v] = 0;
        if (row == gemm->rows) continue;
        size_t more = MIN(gemm->rows - row, most) - 1;
        while (y[row + more] != y[row] + more * gemm->columns || x[row + more] != x[row] + more * x_step) more--;
        out->x[v] += x[row], out->x_lanes[v] = more * x_step + gemm->depth;
        out->y[v] = y[row], out->y_lanes[v] = (more + 1) * gemm->columns;
        out->count++;
        row += more + 1;
    }
    return row;
}

void conv_multiply_pixels(const Conv *conv, const Gemm *gemm) {
    size_t x_step = (size_t)(conv->axes[CONV_WIDTH].stride * conv->inputs), most = conv_pixels_in_vector(conv, LANES);
    Ints pixel = lane_numbers() / (int32_t)gemm->columns, column = lane_numbers() - pixel * (int32_t)gemm->columns;
    Ints first_input = pixel * (int32_t)x_step & (pixel < (int32_t)most);
    Floats bias = gemm->finish.bias ? pick_lanes(load_first(gemm->finish.bias, gemm->columns), column) : splat(0);
    ClampVectors clamp = clamp_vectors(gemm->finish.clamp);

    for (size_t row = 0; row < gemm->rows;) {
        Neighbours tile;
        row = take_neighbours(gemm, row, most, x_step, &tile);
        Floats sums[VECTORS] = {0}, x[VECTORS];
        for (size_t tap = 0; tap < gemm->taps; tap++) {
            EACH (v, VECTORS) x[v] = load_first(tile.x[v] + gemm->tap_offsets[tap], tile.x_lanes[v]);
            const float *b = gemm->b + gemm->tap_depths[tap] * LANES;
            Ints picks = first_input;
            for (size_t k = 0; k < gemm->depth; k++, b += LANES, picks += 1) {
                Floats weights = pick_lanes(load(b), column);
                EACH (v, VECTORS) sums[v] = multiply_add(pick_lanes(x[v], picks), weights, sums[v]);
            }
        }
        EACH (v, VECTORS) {
            if (v == tile.count) break;
            Floats value = sums[v] + bias;
            if (gemm->finish.residual) value += load_first(gemm->finish.residual + tile.y[v], tile.y_lanes[v]);
            store_first(gemm->c + tile.y[v], clamped(value, clamp), tile.y_lanes[v]);
        }
    }
}
