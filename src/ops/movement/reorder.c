/* Operators that put the same elements in another order. */
#include "ops/movement/layout.h"

#include <inttypes.h>
#include <string.h>

static GEStatus expand_transpose(GEContext *context) {
    GEValue *x = input(context, 0);
    int rank = x->shape->rank, axes[GE_MAX_RANK];
    Integers given;
    TRY(read_list(context, 1, "perm", &given));
    bool reverses = !input(context, 1) && !given.count;
    REQUIRE(context, reverses || given.count == (size_t)rank, "expected %d axes in perm, got %zu", rank, given.count);
    TRY(resolve_axis_list(context, given, (size_t)rank, rank, axes));
    int64_t perm[GE_MAX_RANK];
    for (int i = 0; i < rank; i++) perm[i] = axes[reverses ? rank - 1 - i : i];
    return set_reshaped_output(context, add_permute(context, x, perm));
}

/* ---- Between channels and blocks of pixels ---- */

enum { TO_SPACE = 1, ONNX_FORM = 2 };

static GEStatus expand_blocks(GEContext *context) {
    GEValue *x = input(context, 0);
    bool to_space = variant_of(context) & TO_SPACE, is_onnx = variant_of(context) & ONNX_FORM;
    int64_t block = GEContextGetInt(context, is_onnx ? "blocksize" : "block_size"), perm[GE_MAX_RANK];
    int is_nhwc = 0, is_crd = 0;
    if (!is_onnx) TRY(attr_choice(context, "data_format", CHOICES("NCHW", "NHWC"), &is_nhwc));
    if (to_space) TRY(attr_choice(context, "mode", CHOICES("DCR", "CRD"), &is_crd));
    REQUIRE(context, x->shape->rank == 4, "expected 4 axes, got shape %s", SHAPE_TEXT(x->shape));
    REQUIRE(context, block >= 1 && block <= INT32_MAX, "expected a positive 32-bit block size, got %" PRId64, block);

    /* Channels that were last before a permutation stay last. */
    bool carries = !is_nhwc && permutation_source(x, perm) && perm[1] == 3;
    if (carries) x = add_reordered(context, x, "NCHW", "NHWC");
    TRY_ADDED(context);
    is_nhwc |= carries;
    const int64_t *dims = x->shape->dims;
    int64_t channels = dims[is_nhwc ? 3 : 1], height = dims[is_nhwc ? 1 : 2], width = dims[is_nhwc ? 2 : 3];
    REQUIRE(context, to_space ? channels % (block * block) == 0 : height % block == 0 && width % block == 0,
            "the shape %s is no whole number of %" PRId64 " by %" PRId64 " blocks",
            SHAPE_TEXT(FIRST_INPUT_SHAPE(context)), block, block);
    if (to_space)
        channels /= block * block;
    else
        height /= block, width /= block;

    /* y and x are the axes within a block. */
    static const char *const deep[2][2] = {{"NyxCHW", "NCyxHW"}, {"NHWyxC", "NHWCyx"}};
    const char *spatial = is_nhwc ? "NHyWxC" : "NCHyWx", *from = to_space ? deep[is_nhwc][is_crd] : spatial;
    GEShape sizes = GE_SHAPE(dims[0], channels, height, width, block, block), cut = {.rank = 6};
    TRY(require_valid_shape(context, &sizes));
    for (int i = 0; i < 6; i++) cut.dims[i] = sizes.dims[strcspn("NCHWyx", (char[]){from[i], 0})];
    x = add_reordered(context, add_regrouped(context, x, &cut), from, to_space ? spatial : deep[is_nhwc][0]);

    if (to_space)
        height *= block, width *= block;
    else
        channels *= block * block;
    x = add_reshape(context, x,
                    is_nhwc ? &GE_SHAPE(dims[0], height, width, channels)
                            : &GE_SHAPE(dims[0], channels, height, width));
    return set_output_like(context, 0, carries ? add_reordered(context, x, "NHWC", "NCHW") : x, 0);
}

#define BLOCKS(kind) .inputs = "x", .outputs = "y", .variant = (kind), .expand = expand_blocks

const GEOpDef reorder_ops[] = {
    GE_OP_DEF("Transpose", .summary = "Axis i of the result is axis perm[i] of x.", .inputs = "x, perm", .outputs = "y",
              .value_inputs = "perm", .expand = expand_transpose),
    GE_OP_DEF("DepthToSpace", .summary = "Moves channels into square blocks of pixels.", BLOCKS(TO_SPACE),
              .attrs = "block_size: Int, mode: String = \"DCR\", data_format: String = \"NHWC\""),
    GE_OP_DEF("SpaceToDepth", .summary = "Moves square blocks of pixels into channels.", BLOCKS(0),
              .attrs = "block_size: Int, data_format: String = \"NHWC\""),

    GE_OP_DEF("OnnxTranspose", .summary = "ONNX Transpose: without perm, the axes are reversed.", .inputs = "data",
              .outputs = "transposed", .attrs = "perm: ListInt?", .expand = expand_transpose),
    GE_OP_DEF("OnnxDepthToSpace", .summary = "ONNX DepthToSpace: moves channels into square blocks of pixels.",
              BLOCKS(TO_SPACE | ONNX_FORM), .attrs = "blocksize: Int, mode: String = \"DCR\""),
    GE_OP_DEF("OnnxSpaceToDepth", .summary = "ONNX SpaceToDepth: moves square blocks of pixels into channels.",
              BLOCKS(ONNX_FORM), .attrs = "blocksize: Int"),
    {0},
};
