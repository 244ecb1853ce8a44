/* Plain arrays and their conversions, written without the engine's help. */
#include "harness.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint64_t random_state = 1;

void random_seed(uint64_t seed) { random_state = seed; }

/* SplitMix64 */
static uint64_t random_bits(void) {
    uint64_t z = random_state += UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

int64_t random_integer(int64_t low, int64_t high) {
    return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}
double random_real(double low, double high) { return low + (high - low) * (double)(random_bits() >> 11) * 0x1p-53; }

Array array_new(GEDataType dtype, GEShape shape) {
    size_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= (size_t)shape.dims[axis];
    Array array = {dtype, shape, count, calloc(count + 1, sizeof(Real))};
    assert_non_null(array.values);
    return array;
}

void array_free(Array *array) {
    free(array->values);
    array->values = NULL;
}

static bool is_in(GEDataType dtype, uint64_t set) { return set >> dtype & 1; }

/* A binary floating-point format of 16 bits. */
typedef struct {
    int fraction_bits, bias;
} Half;

static Half half_of(GEDataType dtype) { return dtype == GE_DT_FLOAT16 ? (Half){10, 15} : (Half){7, 127}; }

static Real round_half(Half half, Real value) {
    if (!isfinite(value) || value == 0) return value;
    int exponent = ilogbl(value) < 1 - half.bias ? 1 - half.bias : ilogbl(value);
    Real rounded = ldexpl(rintl(ldexpl(value, half.fraction_bits - exponent)), exponent - half.fraction_bits);
    return fabsl(rounded) >= ldexpl(2, half.bias) ? copysignl(INFINITY, value) : rounded;
}

static uint16_t encode_half(Half half, Real value) {
    int one = 1 << half.fraction_bits, sign = signbit(value) ? 0x8000 : 0, infinity = 0x8000 - one;
    Real size = fabsl(round_half(half, value));
    if (!isfinite(size)) return (uint16_t)(sign | infinity | (isnan(size) ? one / 2 : 0));
    int exponent = size == 0 || ilogbl(size) < 1 - half.bias ? 1 - half.bias : ilogbl(size);
    return (uint16_t)(sign | ((exponent + half.bias - 1) * one + (int)ldexpl(size, half.fraction_bits - exponent)));
}

static Real decode_half(Half half, uint16_t bits) {
    int one = 1 << half.fraction_bits, exponent = (bits & 0x7FFF) / one, fraction = bits % one;
    Real size =
        ldexpl(exponent ? one + fraction : fraction, (exponent ? exponent : 1) - half.bias - half.fraction_bits);
    if (exponent == 2 * half.bias + 1) size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

Real round_to_dtype(GEDataType dtype, Real value) {
    if (dtype == GE_DT_FLOAT) return (float)value;
    if (dtype == GE_DT_DOUBLE) return (double)value;
    if (dtype == GE_DT_BOOL) return value != 0;
    if (is_in(dtype, GE_DTYPES_HALF)) return round_half(half_of(dtype), value);
    Real modulus = ldexpl(1, 8 * GEGetSizeByDataType(dtype)),
         lowest = is_in(dtype, GE_DTYPES_SIGNED) ? -modulus / 2 : 0;
    Real wrapped = isfinite(value) ? fmodl(truncl(value), modulus) + 0.0L : 0;
    return wrapped < lowest ? wrapped + modulus : wrapped >= lowest + modulus ? wrapped - modulus : wrapped;
}

#define EACH_SIGNED(X) X(GE_DT_INT8, int8_t) X(GE_DT_INT16, int16_t) X(GE_DT_INT32, int32_t) X(GE_DT_INT64, int64_t)
#define EACH_SHORT(X) X(GE_DT_BOOL, uint8_t) X(GE_DT_UINT8, uint8_t) X(GE_DT_UINT16, uint16_t)
#define EACH_LONG(X) X(GE_DT_UINT32, uint32_t) X(GE_DT_UINT64, uint64_t) X(GE_DT_FLOAT, float) X(GE_DT_DOUBLE, double)
#define EACH_C_TYPE(X) EACH_SIGNED(X) EACH_SHORT(X) EACH_LONG(X)

static Real read_element(GEDataType dtype, const void *data, size_t i) {
#define READ(name, Type)                                                                                               \
    if (dtype == (name)) return ((const Type *)data)[i];
    EACH_C_TYPE(READ)
    return decode_half(half_of(dtype), ((const uint16_t *)data)[i]);
}

static void write_element(GEDataType dtype, void *data, size_t i, Real value) {
#define WRITE(name, Type)                                                                                              \
    if (dtype == (name)) ((Type *)data)[i] = (Type)round_to_dtype(dtype, value);
    EACH_C_TYPE(WRITE)
    if (is_in(dtype, GE_DTYPES_HALF)) ((uint16_t *)data)[i] = encode_half(half_of(dtype), value);
}

Array array_from_tensor(const GETensor *tensor) {
    const GETensorDesc *desc = GETensorGetTensorDesc(tensor);
    assert_non_null(desc);
    Array array = array_new(desc->dtype, desc->shape);
    for (size_t i = 0; i < array.count; i++) array.values[i] = read_element(array.dtype, GETensorGetData(tensor), i);
    return array;
}

GETensor *array_to_tensor(const Array *array, GEFormat format) {
    GETensor *tensor = GETensorCreate(&(GETensorDesc){array->shape, format, array->dtype}, NULL, 0);
    assert_non_null(tensor);
    for (size_t i = 0; i < array->count; i++) write_element(array->dtype, GETensorGetData(tensor), i, array->values[i]);
    return tensor;
}

void unravel(const GEShape *shape, size_t flat, int64_t *out_index) {
    for (int axis = shape->rank; axis--; flat /= (size_t)shape->dims[axis])
        out_index[axis] = (int64_t)(flat % (size_t)shape->dims[axis]);
}

size_t ravel(const GEShape *shape, const int64_t *index) {
    size_t flat = 0;
    for (int axis = 0; axis < shape->rank; axis++) flat = flat * (size_t)shape->dims[axis] + (size_t)index[axis];
    return flat;
}

Real broadcast_at(const Array *array, const GEShape *shape, size_t flat) {
    int64_t index[GE_MAX_RANK] = {0}, *own = index + shape->rank - array->shape.rank;
    unravel(shape, flat, index);
    for (int axis = 0; axis < array->shape.rank; axis++) own[axis] = array->shape.dims[axis] == 1 ? 0 : own[axis];
    return array->values[ravel(&array->shape, own)];
}

void assert_matches(const GETensor *got, const Array *want, double tolerance, double floor, const char *what) {
    Array actual = array_from_tensor(got);
    if (actual.dtype != want->dtype || !GEShapeEqual(&actual.shape, &want->shape))
        fail_msg("%s: expected %s %s, got %s %s", what, GEDataTypeName(want->dtype), GEShapeToString(&want->shape).text,
                 GEDataTypeName(actual.dtype), GEShapeToString(&actual.shape).text);
    if (is_in(want->dtype, GE_DTYPES_HALF)) tolerance = fmax(tolerance, ldexp(1, -half_of(want->dtype).fraction_bits));
    if (want->dtype == GE_DT_FLOAT) tolerance = fmax(tolerance, FLT_EPSILON);
    if (!is_in(want->dtype, GE_DTYPES_FLOAT)) tolerance = 0;
    for (size_t i = 0; i < actual.count; i++) {
        Real expected = round_to_dtype(want->dtype, want->values[i]), value = actual.values[i];
        if (value == expected || (isnan(value) && isnan(expected))) continue;
        if (!isfinite(expected) || !(fabsl(value - expected) <= tolerance * fmaxl(fabsl(expected), floor)))
            fail_msg("%s: element %zu of %s is %.17Lg, expected %.17Lg", what, i, GEShapeToString(&want->shape).text,
                     value, expected);
    }
    array_free(&actual);
}
