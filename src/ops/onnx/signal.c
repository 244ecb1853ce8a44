/* ONNX's signal processing: windows, Fourier transforms and the mel filter bank. */
#include "ops/onnx/fft.h"
#include "ops/onnx/formula.h"

#include <math.h>

enum { MAX_SIGNAL_LENGTH = 1 << 26 };
enum { HANN, HAMMING, BLACKMAN };

/* An omitted input leaves `*length` as it is. */
static GEStatus read_length(GEContext *context, size_t position, const char *name, int64_t least, int64_t *length) {
    TRY(read_integer(context, position, length));
    REQUIRE(context, *length >= least && *length <= MAX_SIGNAL_LENGTH, "%s must be from %lld to %d, got %lld", name,
            (long long)least, MAX_SIGNAL_LENGTH, (long long)*length);
    return GE_SUCCESS;
}

static GEStatus set_generated(GEContext *context, GEValue *value) {
    GEDataType dtype;
    TRY(attr_onnx_dtype(context, "output_datatype", &dtype));
    return set_output_as(context, 0, value, dtype);
}

static GEStatus expand_window(GEContext *context) {
    static const double terms[][3] = {
        [HANN] = {0.5, -0.5}, [HAMMING] = {25.0 / 46, -21.0 / 46}, [BLACKMAN] = {0.42, -0.5, 0.08}};
    const double *term = terms[variant_of(context)];
    int64_t size = 0;
    TRY(read_length(context, 0, "size", 0, &size));
    double period = (double)(GEContextGetInt(context, "periodic") ? size : size - 1);
    GEValue *angles = with_scalar(context, "Mul", add_counting(context, GE_DT_DOUBLE, size), 2 * M_PI / period);
    GEValue *first = GE_APPLY(context, "Cos", angles),
            *second = GE_APPLY(context, "Cos", with_scalar(context, "Mul", angles, 2));
    return set_generated(context, GE_APPLY(context, "Add", add_affine(context, first, term[1], term[0]),
                                           with_scalar(context, "Mul", second, term[2])));
}

static GEStatus check_signal(GEContext *context, const GEShape *shape) {
    REQUIRE(context, shape->rank >= 2 && (shape->dims[shape->rank - 1] == 1 || shape->dims[shape->rank - 1] == 2),
            "the signal must be [..., samples, 1] if real or [..., samples, 2] if complex, got %s", SHAPE_TEXT(shape));
    return GE_SUCCESS;
}

static GEStatus expand_dft(GEContext *context) {
    GEValue *x = input(context, 0);
    int rank = x->shape->rank, axis;
    TRY(check_signal(context, x->shape));
    int64_t wanted_axis = GEContextGetInt(context, "_opset") < 20 ? GEContextGetInt(context, "axis") : -2;
    TRY(read_integer(context, 2, &wanted_axis));
    TRY(resolve_axis(context, wanted_axis, rank, &axis));
    REQUIRE(context, axis < rank - 1, "the last axis holds the parts of a number, and cannot be transformed");
    bool inverse = GEContextGetInt(context, "inverse"), onesided = GEContextGetInt(context, "onesided");
    int64_t length = inverse && onesided ? 2 * (x->shape->dims[axis] - 1) : x->shape->dims[axis];
    TRY(read_length(context, 1, "dft_length", 1, &length));

    int64_t swap[GE_MAX_RANK];
    for (int i = 0; i < rank; i++) swap[i] = i == axis ? rank - 2 : i == rank - 2 ? axis : i;
    GEValue *spectrum = add_fourier(context, add_permute(context, x, swap), length, inverse, onesided);
    return set_output_in_input_dtype(context, 0, add_permute(context, spectrum, swap));
}

static GEStatus expand_stft(GEContext *context) {
    enum { SIGNAL, FRAME_STEP, WINDOW, FRAME_LENGTH };
    GEValue *signal = input(context, SIGNAL), *window = input(context, WINDOW);
    /* PyTorch exports a real signal without the last axis. */
    GEShape shape =
        signal->shape->rank == 2 ? GE_SHAPE(signal->shape->dims[0], signal->shape->dims[1], 1) : *signal->shape;
    REQUIRE(context, shape.rank == 3, "the signal must be [batch, samples, 1 or 2], got %s", SHAPE_TEXT(&shape));
    TRY(check_signal(context, &shape));
    int64_t samples = shape.dims[1], parts = shape.dims[2], step = 0,
            length = window ? (int64_t)window->elements : samples;
    TRY(read_length(context, FRAME_STEP, "frame_step", 1, &step));
    TRY(read_length(context, FRAME_LENGTH, "frame_length", 1, &length));
    REQUIRE(context, length <= samples, "a frame of %lld is longer than the signal of %lld", (long long)length,
            (long long)samples);
    REQUIRE(context, !window || GEShapeEqual(window->shape, &GE_SHAPE(length)), "the window must be [%lld], got %s",
            (long long)length, SHAPE_TEXT(window->shape));

    GEValue *frames =
        add_strided(context, signal, &GE_SHAPE(shape.dims[0], (samples - length) / step + 1, length, parts),
                    (const int64_t[]){samples * parts, step * parts, parts, 1}, 0);
    if (window) frames = GE_APPLY(context, "Mul", add_widened(context, frames), add_along_axis(context, window, 2, 4));
    return set_output_in_input_dtype(context, 0,
                                     add_fourier(context, frames, length, false, GEContextGetInt(context, "onesided")));
}

static GEStatus expand_mel_weights(GEContext *context) {
    enum { BANDS, DFT_LENGTH, SAMPLE_RATE, LOW_HERTZ, HIGH_HERTZ };
    const double corner_hertz = 700; /* mels are proportional to log(1 + hertz / 700) */
    int64_t bands = 0, length = 0, rate = 0;
    double low = 0, high = 0;
    TRY(read_length(context, BANDS, "num_mel_bins", 0, &bands));
    TRY(read_length(context, DFT_LENGTH, "dft_length", 1, &length));
    TRY(read_length(context, SAMPLE_RATE, "sample_rate", 1, &rate));
    TRY(read_real(context, LOW_HERTZ, &low));
    TRY(read_real(context, HIGH_HERTZ, &high));
    REQUIRE(context, low >= 0 && low <= high, "the edges must rise from 0, got %g and %g Hz", low, high);

    double first = log1p(low / corner_hertz), step = (log1p(high / corner_hertz) - first) / (double)(bands + 2);
    GEValue *hertz =
        GE_APPLY(context, "Expm1", add_affine(context, add_counting(context, GE_DT_DOUBLE, bands + 2), step, first));
    GEValue *edges = GE_APPLY(context, "Floor",
                              with_scalar(context, "Mul", hertz, corner_hertz * (double)(length + 1) / (double)rate));
    GEValue *bins = add_along_axis(context, add_counting(context, GE_DT_DOUBLE, length / 2 + 1), 0, 2);

    /* Band i is a triangle over edges i, i + 1 and i + 2. */
    GEValue *peak = add_view(context, edges, &GE_SHAPE(bands), 1);
    GEValue *foot =
        GE_APPLY(context, "SelectV2", GE_APPLY(context, "Less", bins, peak),
                 add_view(context, edges, &GE_SHAPE(bands), 0), add_view(context, edges, &GE_SHAPE(bands), 2));
    GEValue *fall =
        GE_APPLY(context, "DivNoNan", GE_APPLY(context, "Sub", bins, foot), GE_APPLY(context, "Sub", peak, foot));
    GEValue *at_peak = add_cast(context, GE_APPLY(context, "Equal", bins, peak), GE_DT_DOUBLE);
    return set_generated(context, GE_APPLY(context, "Maximum", fall, at_peak));
}

#define WINDOW_OP(name, kind)                                                                                          \
    GE_OP_DEF("Onnx" name "Window", .summary = "ONNX " name "Window: the window of a given size.", .inputs = "size",   \
              .outputs = "y", .attrs = "output_datatype: Int = 1, periodic: Int = 1", .value_inputs = "size",          \
              .variant = kind, .expand = expand_window)
#define MEL_INPUTS "num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz"

const GEOpDef onnx_signal_ops[] = {
    WINDOW_OP("Hann", HANN),
    WINDOW_OP("Hamming", HAMMING),
    WINDOW_OP("Blackman", BLACKMAN),
    GE_OP_DEF("OnnxDFT", .summary = "ONNX DFT: the discrete Fourier transform along one axis, or its inverse.",
              .inputs = "x, dft_length?, axis?", .outputs = "y",
              .attrs = "axis: Int = 1, inverse: Int = 0, onesided: Int = 0", .value_inputs = "dft_length, axis",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_dft),
    GE_OP_DEF("OnnxSTFT", .summary = "ONNX STFT: the Fourier transform of each windowed frame of a signal.",
              .inputs = "signal, frame_step, window?, frame_length?", .outputs = "y", .attrs = "onesided: Int = 1",
              .value_inputs = "frame_step, frame_length", .dtypes = GE_DTYPES_FLOAT, .expand = expand_stft),
    GE_OP_DEF("OnnxMelWeightMatrix",
              .summary = "ONNX MelWeightMatrix: the matrix that takes a spectrum to the mel scale.",
              .inputs = MEL_INPUTS, .outputs = "y", .attrs = "output_datatype: Int = 1", .value_inputs = MEL_INPUTS,
              .expand = expand_mel_weights),
    {0},
};
