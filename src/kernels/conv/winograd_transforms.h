/* The one-dimensional transforms of F(2, 3) and F(4, 3).
 *
 * F(2, 3) interpolates at 0, 1, -1 and infinity. F(4, 3) does at 0, +-NEAR, +-FAR and infinity, which loses several
 * times less precision than the textbook's 1 and 2. */
#pragma once

#include "kernels/simd.h"

enum { MAX_SIDE = 4, MAX_POINTS = MAX_SIDE + 2 };

#define NEAR 0.625
#define FAR 1.5
#define NEAR_2 (NEAR * NEAR)
#define FAR_2 (FAR * FAR)

INLINE Floats add_times(Floats sum, double factor, Floats x) { return multiply_add(splat((float)factor), x, sum); }

INLINE void transform_input(size_t side, const Floats *d, Floats *out) {
    if (side == 2) {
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
INLINE void evaluate_pair(const Floats *g, double point, double scale, Floats *out) {
    Floats even = add_times(g[0] * (float)scale, point * point * scale, g[2]), odd = g[1] * (float)(point * scale);
    out[0] = even + odd, out[1] = even - odd;
}

INLINE void transform_filter(size_t side, const Floats *g, Floats *out) {
    out[side + 1] = g[2];
    if (side == 2) {
        out[0] = g[0];
        evaluate_pair(g, 1, 0.5, out + 1);
        return;
    }
    out[0] = g[0] * (float)(1 / (NEAR_2 * FAR_2));
    evaluate_pair(g, NEAR, 0.5 / (NEAR_2 * (NEAR_2 - FAR_2)), out + 1);
    evaluate_pair(g, FAR, 0.5 / (FAR_2 * (FAR_2 - NEAR_2)), out + 3);
}

INLINE void transform_output(size_t side, const Floats *m, Floats *out) {
    Floats near_sum = m[1] + m[2], near_difference = m[1] - m[2];
    if (side == 2) {
        out[0] = m[0] + near_sum, out[1] = near_difference + m[3];
        return;
    }
    Floats far_sum = m[3] + m[4], far_difference = m[3] - m[4];
    out[0] = m[0] + near_sum + far_sum;
    out[1] = add_times(near_difference * (float)NEAR, FAR, far_difference);
    out[2] = add_times(near_sum * (float)NEAR_2, FAR_2, far_sum);
    out[3] = add_times(add_times(m[5], NEAR * NEAR_2, near_difference), FAR * FAR_2, far_difference);
}
