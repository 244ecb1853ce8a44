#include "kernels/matmul/other.h"

#include "kernels/gemm/vectors.h"

enum { ROWS = 6, VECTORS = PANEL_VECTORS, STRIP_BYTES = VECTORS * VECTOR_BYTES };

/* A whole strip is the common case, and its size a constant. */
INLINE void copy_strip(void *to, const void *from, size_t bytes) {
    if (bytes == STRIP_BYTES)
        memcpy(to, from, STRIP_BYTES);
    else
        memcpy(to, from, bytes);
}

INLINE void pack_strip(const OtherProduct *product, size_t first, size_t depth, size_t column, size_t columns,
                       size_t size) {
    const Matrix *b = &product->b;
    if (columns * size < STRIP_BYTES) memset(product->scratch, 0, depth * STRIP_BYTES);
    for (size_t k = 0; k < depth; k++) {
        const char *from = (const char *)b->data + ((first + k) * b->row_stride + column * b->column_stride) * size;
        char *to = (char *)product->scratch + k * STRIP_BYTES;
        if (b->column_stride == 1)
            copy_strip(to, from, columns * size);
        else
            for (size_t j = 0; j < columns; j++) memcpy(to + j * size, from + j * b->column_stride * size, size);
    }
}

/* Computes ROWS rows of one strip of C, over the part of the depth that is in the scratch. */
typedef void (*Tile)(const char *const *a, size_t a_step, const void *b, size_t depth, void *strips);

#define WRAPPING_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))

#define DEFINE_TILE(name, Type, multiply_add)                                                                          \
    static void name(const char *const *a, size_t a_step, const void *b, size_t depth, void *strips) {                 \
        typedef Type Vector __attribute__((vector_size(VECTOR_BYTES), may_alias));                                     \
        Vector sums[ROWS * VECTORS];                                                                                   \
        EACH (i, (size_t)ROWS * VECTORS) sums[i] = ((const Vector *)strips)[i];                                        \
        for (size_t k = 0; k < depth; k++)                                                                             \
            EACH (r, ROWS) {                                                                                           \
                Vector x = ((const Type *)a[r])[k * a_step] - (Vector){0};                                             \
                EACH (v, VECTORS)                                                                                      \
                    sums[r * VECTORS + v] =                                                                            \
                        multiply_add(x, ((const Vector *)b)[k * VECTORS + v], sums[r * VECTORS + v]);                  \
            }                                                                                                          \
        EACH (i, (size_t)ROWS * VECTORS) ((Vector *)strips)[i] = sums[i];                                              \
    }

INLINE void multiply(const OtherProduct *product, Tile tile, size_t size) {
    const Matrix *a = &product->a;
    _Alignas(VECTOR_BYTES) char strips[ROWS][STRIP_BYTES];
    for (size_t first = 0; first < product->depth; first += OTHER_DEPTH_BLOCK) {
        size_t depth = MIN(product->depth - first, OTHER_DEPTH_BLOCK);
        for (size_t column = 0; column < product->columns; column += STRIP_BYTES / size) {
            size_t columns = MIN(product->columns - column, STRIP_BYTES / size);
            pack_strip(product, first, depth, column, columns, size);
            for (size_t row = 0; row < product->rows; row += ROWS) {
                size_t rows = MIN(product->rows - row, ROWS), c_step = product->c_stride * size;
                char *c = (char *)product->c + row * c_step + column * size;
                const char *starts[ROWS];
                EACH (r, ROWS)
                    starts[r] = (const char *)a->data +
                                ((row + MIN(r, rows - 1)) * a->row_stride + first * a->column_stride) * size;
                memset(strips, 0, sizeof strips);
                for (size_t r = 0; first && r < rows; r++) copy_strip(strips[r], c + r * c_step, columns * size);
                tile(starts, a->column_stride, product->scratch, depth, strips);
                for (size_t r = 0; r < rows; r++) copy_strip(c + r * c_step, strips[r], columns * size);
            }
        }
    }
}

/* A single row reads B only once, so it does so in place, along whichever axis is contiguous. */
#define DEFINE_ROW(name, Type)                                                                                         \
    static void name(const OtherProduct *product) {                                                                    \
        enum { WIDTH = STRIP_BYTES / sizeof(Type) };                                                                   \
        typedef Type Element;                                                                                          \
        const Element *a = product->a.data, *b = product->b.data;                                                      \
        Element *restrict c = product->c;                                                                              \
        size_t columns = product->columns, depth = product->depth;                                                     \
        memset(c, 0, columns * sizeof *c);                                                                             \
        for (size_t k = 0; product->b.column_stride == 1 && k < depth; k++, b += product->b.row_stride)                \
            for (size_t j = 0; j < columns; j++) c[j] += a[k] * b[j];                                                  \
        for (size_t j = 0; product->b.column_stride != 1 && j < columns; j++, b += product->b.column_stride) {         \
            Element sums[WIDTH] = {0};                                                                                 \
            size_t k = 0;                                                                                              \
            for (; k + WIDTH <= depth; k += WIDTH)                                                                     \
                for (size_t i = 0; i < WIDTH; i++) sums[i] += a[k + i] * b[k + i];                                     \
            for (size_t i = 0; k + i < depth; i++) sums[i] += a[k + i] * b[k + i];                                     \
            for (size_t i = 0; i < MIN(depth, WIDTH); i++) c[j] += sums[i];                                            \
        }                                                                                                              \
    }

#define DEFINE_PRODUCT(name, Type, multiply_add)                                                                       \
    DEFINE_TILE(tile_##name, Type, multiply_add)                                                                       \
    DEFINE_ROW(row_##name, Type)                                                                                       \
    static void multiply_##name(const OtherProduct *product) {                                                         \
        product->is_one_row ? row_##name(product) : multiply(product, tile_##name, sizeof(Type));                      \
    }

DEFINE_PRODUCT(doubles, double, multiply_add_doubles)
DEFINE_PRODUCT(32_bits, uint32_t, WRAPPING_MULTIPLY_ADD)
DEFINE_PRODUCT(64_bits, uint64_t, WRAPPING_MULTIPLY_ADD)

/* Gaussian elimination with partial pivoting. */
static double determinant(double *matrix, size_t size) {
    double product = 1;
    for (size_t k = 0; k < size; k++) {
        double *top = matrix + k * size, *pivot = top;
        for (double *row = top + size; row < matrix + size * size; row += size)
            if (__builtin_fabs(row[k]) > __builtin_fabs(pivot[k]) || row[k] != row[k]) pivot = row;
        for (size_t j = k; pivot != top && j < size; j++) {
            double displaced = top[j];
            top[j] = pivot[j];
            pivot[j] = -displaced;
        }
        product *= top[k];
        for (double *row = top + size; row < matrix + size * size; row += size) {
            double factor = top[k] == 0 ? 0 : row[k] / top[k];
            for (size_t j = k + 1; j < size; j++) row[j] -= factor * top[j];
        }
    }
    return product;
}

const OtherProductKernels KERNEL_TABLE(other_product_kernels) = {multiply_doubles, multiply_32_bits, multiply_64_bits,
                                                                 determinant};
