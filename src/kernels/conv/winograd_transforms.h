/* The one-dimensional transforms of F(2, 3), F(4, 3) and F(2, 5).
 *
 * F(2, 3) interpolates at 0, 1, -1 and infinity. The others do at 0, +-NEAR, +-FAR and infinity, which loses several
 * times less precision than the textbook's 1 and 2. */
#pragma once

#include "kernels/conv/winograd.h"
#include "kernels/simd.h"

enum { MAX_SIDE = 4, MAX_TAPS = 5, MAX_POINTS = WINOGRAD_MAX_REACH };

#define NEAR 0.625
#define FAR 1.5
#define NEAR_2 (NEAR * NEAR)
#define FAR_2 (FAR * FAR)

INLINE Floats add_times(Floats sum, double factor, Floats x) { return multiply_add(splat((float)factor), x, sum); }

INLINE void transform_input(size_t points, const Floats *d, Floats *out) {
    if (points == 4) {
        out[0] = d[0] - d[2], out[1] = d[1] + d[2], out[2] = d[2] - d[1], out[3] = d[3] - d[1];
        return;
    }
    Floats near_even = add_times(d[4], -FAR_2, d[2]), near_odd = add_times(d[3], -FAR_2, d[1]);
    Floats far_even = add_times(d[4], -NEAR_2, d[2]), far_odd = add_times(d[3], -NEAR_2, d[1]);
    out[0] = add_times(add_times(d[4], -(NEAR_2 + FAR_2), d[2]), NEAR_2 * FAR_2, d[0]);
    out[1] = add_times(near_even, NEAR, near_odd);
    out[2] = add_times(near_even, -NEAR, near_odd);
    out[3] = add_times(far_even, FAR, far_odd);
    out[4] = add_times(far_even, -FAR, far_odd);
    out[5] = add_times(add_times(d[5], -(NEAR_2 + FAR_2), d[3]), NEAR_2 * FAR_2, d[1]);
}

/* The filter's polynomial at +-point, times `scale`. */
INLINE void evaluate_pair(size_t taps, const Floats *g, double point, double scale, Floats *out) {
    Floats parts[2]; /* even and odd */
    UNROLL
    for (size_t k = 0; k < taps; k++, scale *= point)
        parts[k % 2] = k < 2 ? g[k] * (float)scale : add_times(parts[k % 2], scale, g[k]);
    out[0] = parts[0] + parts[1], out[1] = parts[0] - parts[1];
}

INLINE void transform_filter(size_t points, size_t taps, const Floats *g, Floats *out) {
    out[points - 1] = g[taps - 1];
    if (points == 4) {
        out[0] = g[0];
        evaluate_pair(taps, g, 1, 0.5, out + 1);
        return;
    }
    out[0] = g[0] * (float)(1 / (NEAR_2 * FAR_2));
    evaluate_pair(taps, g, NEAR, 0.5 / (NEAR_2 * (NEAR_2 - FAR_2)), out + 1);
    evaluate_pair(taps, g, FAR, 0.5 / (FAR_2 * (FAR_2 - NEAR_2)), out + 3);
}

INLINE void transform_output(size_t points, size_t side, const Floats *m, Floats *out) {
    Floats near_sum = m[1] + m[2], near_difference = m[1] - m[2];
    if (points == 4) {
        out[0] = m[0] + near_sum, out[1] = near_difference + m[3];
        return;
    }
    Floats far_sum = m[3] + m[4], far_difference = m[3] - m[4];
    out[0] = m[0] + near_sum + far_sum;
    out[1] = add_times(side == 2 ? add_times(m[5], NEAR, near_difference) : near_difference * (float)NEAR, FAR,
                       far_difference);
    if (side == 2) return;
    out[2] = add_times(near_sum * (float)NEAR_2, FAR_2, far_sum);
    out[3] = add_times(add_times(m[5], NEAR * NEAR_2, near_difference), FAR * FAR_2, far_difference);
}
