/* The Fourier transform of each row, by Stockham's algorithm, which takes any length and needs no reordering. */
#include "ops/onnx/formula.h"

#include <math.h>

/* Several rows are transformed side by side. */
enum { LANES = 2 };
typedef double Lanes __attribute__((vector_size(LANES * sizeof(double))));
typedef struct {
    Lanes re, im;
} Complex;

typedef struct {
    double re, im;
} Root;

typedef struct {
    Split rows;
    size_t length, x_length, x_parts, y_length, y_parts; /* parts: 1 for real numbers, 2 for complex ones */
    bool is_inverse, is_hermitian;
} FftPlan;

static size_t smallest_factor(size_t n) {
    size_t factor = 2;
    while (n % factor) factor++;
    return factor;
}

static Complex times(Complex a, Root b) { return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

/* Splits each of `stride` interleaved transforms into `radix` shorter ones. */
static void split_by(size_t radix, size_t stride, size_t length, const Root *roots, const Complex *from, Complex *to) {
    size_t gap = length / radix;
    for (size_t start = 0; start < gap; start += stride) {
        for (size_t k = 0; k < radix; k++) {
            for (size_t q = 0; q < stride; q++) {
                Complex sum = from[start + q];
                for (size_t r = 1, turn = k; r < radix; r++, turn += turn + k < radix ? k : k - radix) {
                    Complex term = times(from[start + q + r * gap], roots[turn * gap]);
                    sum = (Complex){sum.re + term.re, sum.im + term.im};
                }
                to[start * radix + k * stride + q] = times(sum, roots[start * k]);
            }
        }
    }
}

static void load_row(const FftPlan *plan, const double *x, size_t lane, Complex *signal) {
    size_t length = plan->length, count = MIN(plan->x_length, plan->is_hermitian ? length / 2 + 1 : length);
    for (size_t i = 0; i < count; i++) {
        double re = x[i * plan->x_parts], im = plan->x_parts == 2 ? x[2 * i + 1] : 0;
        signal[i].re[lane] = re;
        signal[i].im[lane] = im;
        if (!plan->is_hermitian || !i) continue;
        signal[length - i].re[lane] = re;
        signal[length - i].im[lane] = -im;
    }
}

static void store_row(const FftPlan *plan, const Complex *spectrum, size_t lane, double *y) {
    double scale = plan->is_inverse ? 1 / (double)plan->length : 1;
    for (size_t i = 0; i < plan->y_length; i++) {
        y[i * plan->y_parts] = spectrum[i].re[lane] * scale;
        if (plan->y_parts == 2) y[2 * i + 1] = spectrum[i].im[lane] * scale;
    }
}

static GEStatus run_fft(GEContext *context, size_t block) {
    const FftPlan *plan = GEContextGetTilingData(context);
    const double *x = GEContextGetInputData(context, 0);
    const Root *roots = GEContextGetInputData(context, 1);
    double *y = GEContextGetOutputData(context, 0);
    Range rows = split_range(plan->rows, block);
    for (size_t row = rows.start; row < rows.end; row += LANES) {
        size_t lanes = MIN(LANES, rows.end - row);
        Complex *from = GEContextGetScratch(context), *to = from + plan->length;
        memset(from, 0, plan->length * sizeof *from);
        for (size_t lane = 0; lane < lanes; lane++)
            load_row(plan, x + (row + lane) * plan->x_length * plan->x_parts, lane, from);
        for (size_t stride = 1; stride < plan->length;) {
            size_t radix = smallest_factor(plan->length / stride);
            split_by(radix, stride, plan->length, roots, from, to);
            stride *= radix;
            Complex *spare = from;
            from = to;
            to = spare;
        }
        for (size_t lane = 0; lane < lanes; lane++)
            store_row(plan, from, lane, y + (row + lane) * plan->y_length * plan->y_parts);
    }
    return GE_SUCCESS;
}

static GEStatus infer_fft(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, 0);
    int64_t length = input(context, 1)->shape->dims[0];
    bool onesided = GEContextGetBool(context, "onesided"), inverse = GEContextGetBool(context, "inverse");
    *shape = *input(context, 0)->shape;
    shape->dims[shape->rank - 2] = onesided && !inverse ? length / 2 + 1 : length;
    shape->dims[shape->rank - 1] = onesided && inverse ? 1 : 2;
    return GE_SUCCESS;
}

static GEStatus tile_fft(GEContext *context) {
    const GEShape *x = input(context, 0)->shape, *y = GEContextGetOutputShape(context, 0);
    size_t length = (size_t)input(context, 1)->shape->dims[0];
    int axis = x->rank - 2;
    FftPlan plan = {
        split_work(context, shape_product(x, 0, axis), 2 * (double)length * log2((double)length + 1), LANES),
        length,
        (size_t)x->dims[axis],
        (size_t)x->dims[axis + 1],
        (size_t)y->dims[axis],
        (size_t)y->dims[axis + 1],
        GEContextGetBool(context, "inverse"),
        y->dims[axis + 1] == 1};
    GEContextSetBlockDim(context, split_blocks(plan.rows));
    GEContextSetScratchSize(context, 2 * length * sizeof(Complex));
    return GEContextSetTilingData(context, &plan, sizeof plan);
}

/* x is [..., samples, 1 or 2], and is cut or padded to the length. `roots` is [length, 2], the roots of unity. */
const GEOpDef onnx_fft_ops[] = {
    GE_OP_DEF("_Fft", .inputs = "x, roots", .outputs = "y", .attrs = "inverse: Bool, onesided: Bool",
              .dtypes = GE_DTYPE(GE_DT_DOUBLE), .infer_shape = infer_fft, .tiling = tile_fft, .kernel = run_fft),
    {0},
};
