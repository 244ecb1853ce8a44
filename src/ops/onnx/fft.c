/* The Fourier transform of each row, by Stockham's algorithm, which needs no reordering. A length with a large prime
 * factor becomes a convolution of a power-of-two length instead (Bluestein's algorithm). */
#include "ops/onnx/fft.h"

#include "ops/onnx/formula.h"

#include <math.h>

enum { X, ROOTS, CHIRP, CHIRP_SPECTRUM };
enum { LARGEST_RADIX = 61 };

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
    size_t padded;                                       /* the length that is transformed */
    size_t length, x_length, x_parts, y_length, y_parts; /* parts: 1 for real numbers, 2 for complex ones */
    bool is_inverse;
    bool is_hermitian; /* x is half of a real signal's spectrum */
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
                for (size_t r = 1, turn = 0; r < radix; r++) {
                    turn += turn + k < radix ? k : k - radix; /* r * k modulo the radix */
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

/* The signal, and as much room beside it. */
typedef struct {
    Complex *signal, *spare;
} Buffers;

static void transform(Buffers *buffers, size_t length, const Root *roots) {
    for (size_t stride = 1, radix; stride < length; stride *= radix) {
        radix = smallest_factor(length / stride);
        split_by(radix, stride, length, roots, buffers->signal, buffers->spare);
        *buffers = (Buffers){buffers->spare, buffers->signal};
    }
}

static void transform_by_chirp(const GEContext *context, const FftPlan *plan, Buffers *buffers) {
    const Root *roots = GEContextGetInputData(context, ROOTS), *chirp = GEContextGetInputData(context, CHIRP);
    const Root *spectrum = GEContextGetInputData(context, CHIRP_SPECTRUM);
    for (size_t i = 0; i < plan->length; i++) buffers->signal[i] = times(buffers->signal[i], chirp[i]);
    transform(buffers, plan->padded, roots);
    for (size_t i = 0; i < plan->padded; i++) buffers->signal[i] = times(buffers->signal[i], spectrum[i]);
    transform(buffers, plan->padded, roots); /* read backwards, this is the inverse */
    for (size_t i = 0; i < plan->length; i++)
        buffers->signal[i] = times(buffers->signal[i ? plan->padded - i : 0], chirp[i]);
}

static GEStatus run_fft(GEContext *context, size_t block) {
    const FftPlan *plan = GEContextGetTilingData(context);
    const double *x = GEContextGetInputData(context, X);
    double *y = GEContextGetOutputData(context, 0);
    Complex *scratch = GEContextGetScratch(context);
    Buffers buffers = {scratch, scratch + plan->padded};
    Range rows = split_range(plan->rows, block);
    for (size_t row = rows.start; row < rows.end; row += LANES) {
        size_t lanes = MIN(LANES, rows.end - row);
        memset(buffers.signal, 0, plan->padded * sizeof(Complex));
        for (size_t lane = 0; lane < lanes; lane++)
            load_row(plan, x + (row + lane) * plan->x_length * plan->x_parts, lane, buffers.signal);
        if (plan->padded == plan->length)
            transform(&buffers, plan->length, GEContextGetInputData(context, ROOTS));
        else
            transform_by_chirp(context, plan, &buffers);
        for (size_t lane = 0; lane < lanes; lane++)
            store_row(plan, buffers.signal, lane, y + (row + lane) * plan->y_length * plan->y_parts);
    }
    return GE_SUCCESS;
}

static GEStatus infer_fft(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, 0);
    int64_t length = GEContextGetInt(context, "length");
    bool onesided = GEContextGetBool(context, "onesided"), inverse = GEContextGetBool(context, "inverse");
    *shape = *input(context, 0)->shape;
    shape->dims[shape->rank - 2] = onesided && !inverse ? length / 2 + 1 : length;
    shape->dims[shape->rank - 1] = onesided && inverse ? 1 : 2;
    return GE_SUCCESS;
}

static GEStatus tile_fft(GEContext *context) {
    const GEShape *x = input(context, 0)->shape, *y = GEContextGetOutputShape(context, 0);
    size_t padded = (size_t)input(context, ROOTS)->shape->dims[0];
    int axis = x->rank - 2;
    FftPlan plan = {
        .rows = split_work(context, shape_product(x, 0, axis), 2 * (double)padded * log2((double)padded + 1), LANES),
        .padded = padded,
        .length = (size_t)GEContextGetInt(context, "length"),
        .x_length = (size_t)x->dims[axis],
        .x_parts = (size_t)x->dims[axis + 1],
        .y_length = (size_t)y->dims[axis],
        .y_parts = (size_t)y->dims[axis + 1],
        .is_inverse = GEContextGetBool(context, "inverse"),
        .is_hermitian = y->dims[axis + 1] == 1,
    };
    GEContextSetScratchSize(context, 2 * padded * sizeof(Complex));
    return launch_split(context, plan.rows, &plan, sizeof plan);
}

static bool has_large_factor(int64_t n) {
    for (int64_t factor = 2; factor <= LARGEST_RADIX; factor++)
        while (n % factor == 0) n /= factor;
    return n > 1;
}

/* exp(i * angle * steps), as [count, 2]. */
static GEValue *add_turns(GEContext *context, GEValue *steps, double angle) {
    GEValue *angles = with_scalar(context, "Mul", add_cast(context, steps, GE_DT_DOUBLE), angle);
    return GEContextAddOp(context, "Pack",
                          GE_VALUES(GE_APPLY(context, "Cos", angles), GE_APPLY(context, "Sin", angles)),
                          GE_ATTRS(GE_INT("axis", 1), GE_INT("N", 2)));
}

/* exp(i * half_turn * n^2 / length) for each n. Whole turns go first, in integers, to keep the angles precise. */
static GEValue *add_chirp(GEContext *context, GEValue *n, int64_t length, double half_turn) {
    return add_turns(context, with_scalar(context, "Mod", GE_APPLY(context, "Mul", n, n), 2 * (double)length),
                     half_turn / (double)length);
}

GEValue *add_fourier(GEContext *context, GEValue *x, int64_t length, bool inverse, bool onesided) {
    double half_turn = inverse ? M_PI : -M_PI;
    int64_t padded = length;
    GEValue *chirp = NULL, *spectrum = NULL;
    if (has_large_factor(length)) {
        for (padded = 1; padded < 2 * length;) padded *= 2;
        GEValue *distances = GE_APPLY(context, "Minimum", add_sequence(context, 0, 1, padded),
                                      add_sequence(context, padded, -1, padded));
        chirp = add_chirp(context, add_sequence(context, 0, 1, length), length, half_turn);
        /* It is even, so its inverse transform is its spectrum, with the scale that the kernel leaves out. */
        spectrum = add_fourier(context, add_chirp(context, distances, length, -half_turn), padded, true, false);
    }
    GEValue *roots = add_turns(context, add_sequence(context, 0, 1, padded), 2 * half_turn / (double)padded);
    return GEContextAddOp(
        context, "_Fft", GE_VALUES(add_cast(context, x, GE_DT_DOUBLE), roots, chirp, spectrum),
        GE_ATTRS(GE_INT("length", length), GE_BOOL("inverse", inverse), GE_BOOL("onesided", onesided)));
}

const GEOpDef onnx_fft_ops[] = {
    GE_OP_DEF("_Fft", .inputs = "x, roots, chirp?, chirp_spectrum?", .outputs = "y",
              .attrs = "length: Int, inverse: Bool, onesided: Bool", .dtypes = GE_DTYPE(GE_DT_DOUBLE),
              .infer_shape = infer_fft, .tiling = tile_fft, .kernel = run_fft),
    {0},
};
