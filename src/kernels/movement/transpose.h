/* The transposition of a square of vectors, for every element size. */
#pragma once

#include "kernels/simd.h"

typedef uint8_t Bytes __attribute__((vector_size(VECTOR_BYTES)));

/* Shuffles are cheap within segments of 16 bytes, and between whole segments. */
enum { SEGMENT = 16 };

#define INDICES_4(f, i, ...) f(i, __VA_ARGS__), f(i + 1, __VA_ARGS__), f(i + 2, __VA_ARGS__), f(i + 3, __VA_ARGS__)
#define INDICES_8(f, i, ...) INDICES_4(f, i, __VA_ARGS__), INDICES_4(f, i + 4, __VA_ARGS__)
#define INDICES_16(f, i, ...) INDICES_8(f, i, __VA_ARGS__), INDICES_8(f, i + 8, __VA_ARGS__)
#define INDICES_32(f, i, ...) INDICES_16(f, i, __VA_ARGS__), INDICES_16(f, i + 16, __VA_ARGS__)
#define INDICES_64(f, i, ...) INDICES_32(f, i, __VA_ARGS__), INDICES_32(f, i + 32, __VA_ARGS__)
#define INDICES_OF(count, f, ...) INDICES_##count(f, 0, __VA_ARGS__)
#define INDICES(count, f, ...) INDICES_OF(count, f, __VA_ARGS__)

/* Byte i of the result is byte f(i, ...) of a followed by b. */
#define SHUFFLE(a, b, f, ...) __builtin_shufflevector(a, b, INDICES(VECTOR_BYTES, f, __VA_ARGS__))

#define ZIP_INDEX(i, size, half)                                                                                       \
    ((i) / (size) % 2 * VECTOR_BYTES + (i) / SEGMENT * SEGMENT + (half) * (SEGMENT / 2) +                              \
     (i) % SEGMENT / (2 * (size)) * (size) + (i) % (size))
#define UNZIP_SEGMENTS_INDEX(i, odd) ((((i) / SEGMENT * 2 + (odd)) * SEGMENT) + (i) % SEGMENT)

/* Alternates the elements of one half of each segment of a and b. */
INLINE Bytes zip(Bytes a, Bytes b, size_t size, bool upper) {
    switch (size) {
    case 1: return upper ? SHUFFLE(a, b, ZIP_INDEX, 1, 1) : SHUFFLE(a, b, ZIP_INDEX, 1, 0);
    case 2: return upper ? SHUFFLE(a, b, ZIP_INDEX, 2, 1) : SHUFFLE(a, b, ZIP_INDEX, 2, 0);
    case 4: return upper ? SHUFFLE(a, b, ZIP_INDEX, 4, 1) : SHUFFLE(a, b, ZIP_INDEX, 4, 0);
    default: return upper ? SHUFFLE(a, b, ZIP_INDEX, 8, 1) : SHUFFLE(a, b, ZIP_INDEX, 8, 0);
    }
}

/* Transposes each segment's square within SEGMENT / size vectors. */
INLINE void transpose_within_segments(Bytes *vectors, size_t size) {
    size_t count = SEGMENT / size;
    UNROLL
    for (int round = 0; round < __builtin_ctzll(count); round++) {
        Bytes zipped[SEGMENT];
        UNROLL
        for (size_t i = 0; i < count; i++) zipped[i] = zip(vectors[i / 2], vectors[i / 2 + count / 2], size, i % 2);
        UNROLL
        for (size_t i = 0; i < count; i++) vectors[i] = zipped[i];
    }
}

/* Transposes the square of segments in vectors that lie `step` apart. */
INLINE void transpose_segments(Bytes *vectors, size_t step) {
    enum { COUNT = VECTOR_BYTES / SEGMENT };
    UNROLL
    for (int round = 0; round < __builtin_ctz(COUNT); round++) {
        Bytes unzipped[COUNT];
        UNROLL
        for (size_t i = 0; i < COUNT; i++) {
            Bytes a = vectors[2 * i % COUNT * step], b = vectors[(2 * i + 1) % COUNT * step];
            unzipped[i] =
                2 * i < COUNT ? SHUFFLE(a, b, UNZIP_SEGMENTS_INDEX, 0) : SHUFFLE(a, b, UNZIP_SEGMENTS_INDEX, 1);
        }
        UNROLL
        for (size_t i = 0; i < COUNT; i++) vectors[i * step] = unzipped[i];
    }
}

/* Reads and writes VECTOR_BYTES / size vectors. Strides are in bytes. */
INLINE void transpose_square(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride, size_t size) {
    size_t side = VECTOR_BYTES / size, group = SEGMENT / size;
    Bytes vectors[VECTOR_BYTES];
    UNROLL
    for (size_t first = 0; first < side; first += group) {
        UNROLL
        for (size_t i = first; i < first + group; i++) vectors[i] = (Bytes)load(from + (ptrdiff_t)i * from_stride);
        transpose_within_segments(vectors + first, size);
    }
    UNROLL
    for (size_t first = 0; first < group; first++) {
        transpose_segments(vectors + first, group);
        UNROLL
        for (size_t i = first; i < side; i += group) store(to + (ptrdiff_t)i * to_stride, (Floats)vectors[i]);
    }
}
