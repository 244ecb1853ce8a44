/* ONNX Col2Im, as a scatter that adds. */
#include "ops/movement/positions.h"

#include <inttypes.h>

/* The blocks' cells lie at [cell of the block..., block...] in a padded image. */
typedef struct {
    GEShape grid, padded;
    int64_t steps[GE_MAX_RANK];
    Selection image;
} Blocks;

static GEStatus read_amount(const GEContext *context, const char *name, size_t count, size_t index, int64_t least,
                            int64_t *out_amount) {
    Integers list = attr_integers(context, name);
    REQUIRE(context, !list.count || list.count == count, "expected %zu %s, got %zu", count, name, list.count);
    *out_amount = list.count ? list.items[index] : least;
    REQUIRE(context, *out_amount >= least && *out_amount <= INT32_MAX,
            "expected 32-bit %s of at least %" PRId64 ", got %" PRId64, name, least, *out_amount);
    return GE_SUCCESS;
}

static GEStatus place_blocks(const GEContext *context, const GEShape *block, size_t axis, Blocks *blocks) {
    size_t rank = (size_t)block->rank;
    int64_t before, after, size = blocks->image.shape.dims[2 + axis], cells = block->dims[axis];
    int64_t *dilation = &blocks->steps[axis], *stride = &blocks->steps[rank + axis];
    TRY(read_amount(context, "dilations", rank, axis, 1, dilation));
    TRY(read_amount(context, "strides", rank, axis, 1, stride));
    TRY(read_amount(context, "pads", 2 * rank, axis, 0, &before));
    TRY(read_amount(context, "pads", 2 * rank, rank + axis, 0, &after));
    REQUIRE(context,
            size <= INT32_MAX && cells >= 1 && cells <= INT32_MAX && (cells - 1) * *dilation < before + size + after,
            "a block of %" PRId64 " does not fit an image of %" PRId64, cells, size);
    blocks->image.starts[2 + axis] = before;
    blocks->padded.dims[2 + axis] = before + size + after;
    blocks->grid.dims[axis] = cells;
    blocks->grid.dims[rank + axis] = (before + size + after - (cells - 1) * *dilation - 1) / *stride + 1;
    return GE_SUCCESS;
}

static GEStatus expand_col2im(GEContext *context) {
    GEValue *x = input(context, 0);
    GEShape image, block;
    TRY(read_shape(context, 1, &image));
    TRY(read_shape(context, 2, &block));
    TRY(require_valid_shape(context, &image));
    int rank = image.rank;
    REQUIRE(context, x->shape->rank == 3 && rank >= 1 && rank <= GE_MAX_RANK / 2 && block.rank == rank,
            "columns of shape %s do not fit image %s and block %s", SHAPE_TEXT(x->shape), SHAPE_TEXT(&image),
            SHAPE_TEXT(&block));
    Blocks blocks = {.grid.rank = 2 * rank, .padded = GE_SHAPE(x->shape->dims[0], 1)};
    TRY(append_dims(context, &blocks.padded, image.dims, rank));
    blocks.image = select_all(&blocks.padded);
    for (size_t axis = 0; axis < (size_t)rank; axis++) TRY(place_blocks(context, &block, axis, &blocks));
    TRY(require_valid_shape(context, &blocks.grid));
    int64_t cells = GEShapeGetShapeSize(&block), count = GEShapeGetShapeSize(&blocks.grid) / cells;
    REQUIRE(context, x->shape->dims[1] % cells == 0 && x->shape->dims[2] == count,
            "expected %" PRId64 " columns of a multiple of %" PRId64 " elements, got shape %s", count, cells,
            SHAPE_TEXT(x->shape));
    int64_t channels = x->shape->dims[1] / cells;
    blocks.padded.dims[1] = blocks.image.shape.dims[1] = channels;
    TRY(require_valid_shape(context, &blocks.padded));

    int64_t strides[GE_MAX_RANK];
    dense_strides(&blocks.padded, strides);
    GEValue *positions = add_integer(context, 0), *y = add_zeros(context, x->dtype, &blocks.padded);
    for (int axis = 0; axis < 2 * rank; axis++) {
        int64_t step = blocks.grid.dims[axis] > 1 ? blocks.steps[axis] * strides[2 + axis % rank] : 0;
        positions = GE_APPLY(context, "Add", positions, add_axis_indices(context, &blocks.grid, axis, step));
    }
    Lookup lookup = {add_reshape(context, positions, &GE_SHAPE(cells * count)), 0, 2, 2 + rank};
    x = add_reshape(context, x, &GE_SHAPE(x->shape->dims[0], channels, cells * count));
    TRY(scatter_into(context, &y, &lookup, x, COMBINE_ADD));
    return set_reshaped_output(context, add_slice(context, y, &blocks.image));
}

const GEOpDef col2im_ops[] = {
    GE_OP_DEF("OnnxCol2Im", .summary = "ONNX Col2Im: sums columns back into the blocks of an image.",
              .inputs = "input, image_shape, block_shape", .outputs = "output",
              .attrs = "dilations: ListInt?, pads: ListInt?, strides: ListInt?",
              .value_inputs = "image_shape, block_shape", .dtypes = GE_DTYPES_NUMBER, .expand = expand_col2im),
    {0},
};
