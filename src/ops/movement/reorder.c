/* Operators that put the same elements in another order. */
#include "ops/movement/arguments.h"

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

/* Permutes between two orders of the same letters, one for each axis. */
static GEValue *add_reordered(GEContext *context, GEValue *x, const char *from, const char *to) {
    int64_t perm[GE_MAX_RANK];
    for (size_t i = 0; to[i]; i++) perm[i] = strchr(from, to[i]) - from;
    return add_permute(context, x, perm);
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

/* ---- TransData ---- */

enum { FRACTAL_ROWS = 16 };

static const GEFormat formats[] = {GE_FORMAT_NCHW,    GE_FORMAT_NHWC,     GE_FORMAT_HWCN,      GE_FORMAT_CHWN,
                                   GE_FORMAT_NCDHW,   GE_FORMAT_NDHWC,    GE_FORMAT_DHWCN,     GE_FORMAT_DHWNC,
                                   GE_FORMAT_NC1HWC0, GE_FORMAT_NDC1HWC0, GE_FORMAT_FRACTAL_Z, GE_FORMAT_FRACTAL_NZ,
                                   GE_FORMAT_ND};

static GEStatus attr_format(const GEContext *context, const char *name, GEFormat *out_format) {
    const char *names[COUNT_OF(formats) + 1] = {0};
    int choice;
    for (size_t i = 0; i < COUNT_OF(formats); i++) names[i] = GEFormatName(formats[i]);
    TRY(attr_choice(context, name, names, &choice));
    *out_format = formats[choice];
    return GE_SUCCESS;
}

/* A letter for each axis; c is the position within a block of channels. */
static const char *axis_letters(GEFormat format) {
    switch (format) {
    case GE_FORMAT_NC1HWC0: return "NCHWc";
    case GE_FORMAT_NDC1HWC0: return "NDCHWc";
    case GE_FORMAT_FRACTAL_Z: return "CHWNc";
    case GE_FORMAT_FRACTAL_NZ:
    case GE_FORMAT_ND: return NULL;
    default: return GEFormatName(format);
    }
}

static int64_t block_width(const GEValue *x) { return dtype_size(x->dtype) == 1 ? 32 : 16; }

/* Pads the last two axes with zeros to whole blocks, and cuts the last into [blocks, width]. */
static GEValue *add_blocked(GEContext *context, GEValue *x, int64_t rows_multiple) {
    if (!x) return NULL;
    GEShape shape = *x->shape;
    int last = shape.rank - 1;
    int64_t width = block_width(x);
    Padding padding = {0};
    padding.after[last - 1] = (rows_multiple - shape.dims[last - 1] % rows_multiple) % rows_multiple;
    padding.after[last] = (width - shape.dims[last] % width) % width;
    x = add_pad(context, x, &padding);
    if (!x) return NULL;
    shape = *x->shape;
    shape.dims[last] /= width;
    shape.dims[shape.rank++] = width;
    return add_regrouped(context, x, &shape);
}

/* [..., H, W] is [..., W / C0, H / 16, 16, C0]. */
static GEStatus transform_fractal_nz(GEContext *context, GEValue **x, bool to_blocks) {
    GEShape shape = *(*x)->shape;
    int batch_rank = shape.rank - (to_blocks ? 2 : 4);
    REQUIRE(context, batch_rank >= 0, "expected at least %d axes, got shape %s", to_blocks ? 2 : 4, SHAPE_TEXT(&shape));
    TRY(require_valid_shape(context, &shape));
    const int64_t *dims = (*x)->shape->dims + batch_rank;
    int64_t batch = (int64_t)shape_product(&shape, 0, batch_rank);
    shape.rank = batch_rank;
    if (to_blocks) {
        *x = add_blocked(context, add_regrouped(context, *x, &GE_SHAPE(batch, dims[0], dims[1])), FRACTAL_ROWS);
        TRY_ADDED(context);
        dims = (*x)->shape->dims;
        TRY(append_dims(context, &shape, (int64_t[]){dims[2], dims[1] / FRACTAL_ROWS, FRACTAL_ROWS, dims[3]}, 4));
    } else {
        *x = add_regrouped(context, *x, &GE_SHAPE(batch, dims[0], dims[1] * dims[2], dims[3]));
        TRY(append_dims(context, &shape, (int64_t[]){dims[1] * dims[2], dims[0] * dims[3]}, 2));
    }
    *x = add_reshape(context, add_permute(context, *x, (int64_t[]){0, 2, 1, 3}), &shape);
    return GE_SUCCESS;
}

static GEStatus transform_image(GEContext *context, GEValue **x, const char *from, const char *to, bool is_fractal) {
    bool is_deep = strchr(from, 'D');
    const char *plain = is_deep ? "DHWNC" : "HWNC", *blocked = is_deep ? "DHWNCc" : "HWNCc";
    REQUIRE(context, (size_t)(*x)->shape->rank == strlen(from), "expected %zu axes, got shape %s", strlen(from),
            SHAPE_TEXT((*x)->shape));
    TRY(require_valid_shape(context, (*x)->shape));
    if (strchr(from, 'c')) {
        from = is_deep ? "NDHWC" : "NHWC";
        *x = add_permute(context, *x, is_deep ? (int64_t[]){0, 1, 3, 4, 2, 5} : (int64_t[]){0, 2, 3, 1, 4});
        TRY_ADDED(context);
        GEShape merged = *(*x)->shape;
        merged.rank--;
        merged.dims[merged.rank - 1] *= merged.dims[merged.rank];
        *x = add_reshape(context, *x, &merged);
    }
    if (strchr(to, 'c')) {
        *x = add_blocked(context, add_reordered(context, *x, from, plain), is_fractal ? FRACTAL_ROWS : 1);
        from = blocked;
    }
    *x = add_reordered(context, *x, from, to);
    TRY_ADDED(context);
    const int64_t *dims = (*x)->shape->dims;
    if (is_fractal)
        *x = add_reshape(context, *x,
                         &GE_SHAPE(dims[0] * dims[1] * dims[2], dims[3] / FRACTAL_ROWS, FRACTAL_ROWS, dims[4]));
    return GE_SUCCESS;
}

static GEStatus expand_trans_data(GEContext *context) {
    GEValue *x = input(context, 0);
    GEFormat source, target;
    TRY(attr_format(context, "src_format", &source));
    TRY(attr_format(context, "dst_format", &target));
    const char *from = axis_letters(source), *to = axis_letters(target);
    bool from_plain = from ? !strchr(from, 'c') : source == GE_FORMAT_ND,
         to_plain = to ? !strchr(to, 'c') : target == GE_FORMAT_ND;
    int64_t groups = GEContextGetInt(context, "groups");
    REQUIRE(context, groups == 1 || target != GE_FORMAT_FRACTAL_Z, "expected one group, got %" PRId64, groups);

    if ((from_plain && target == GE_FORMAT_FRACTAL_NZ) || (source == GE_FORMAT_FRACTAL_NZ && to_plain))
        TRY(transform_fractal_nz(context, &x, from_plain));
    else if (from && to && source != GE_FORMAT_FRACTAL_Z && !strchr(from, 'D') == !strchr(to, 'D'))
        TRY(transform_image(context, &x, from, to, target == GE_FORMAT_FRACTAL_Z));
    else
        REQUIRE(context, source == target || (from_plain && to_plain && !(from && to)), "cannot convert %s to %s",
                GEFormatName(source), GEFormatName(target));
    TRY(GEContextSetOutputFormat(context, 0, target));
    return GEContextSetOutput(context, 0, x);
}

#define BLOCKS(kind) .inputs = "x", .outputs = "y", .variant = (kind), .expand = expand_blocks

const GEOpDef reorder_ops[] = {
    GE_OP_DEF("Transpose", .summary = "Axis i of the result is axis perm[i] of x.", .inputs = "x, perm", .outputs = "y",
              .value_inputs = "perm", .expand = expand_transpose),
    GE_OP_DEF("DepthToSpace", .summary = "Moves channels into square blocks of pixels.", BLOCKS(TO_SPACE),
              .attrs = "block_size: Int, mode: String = \"DCR\", data_format: String = \"NHWC\""),
    GE_OP_DEF("SpaceToDepth", .summary = "Moves square blocks of pixels into channels.", BLOCKS(0),
              .attrs = "block_size: Int, data_format: String = \"NHWC\""),
    GE_OP_DEF("TransData",
              .summary =
                  "Converts between formats. Leaving a blocked one keeps its padding; FRACTAL_Z is a target only.",
              .inputs = "src", .outputs = "dst",
              .attrs = "src_format: String, dst_format: String, src_subformat: Int = 0, dst_subformat: Int = 0, "
                       "groups: Int = 1",
              .expand = expand_trans_data),

    GE_OP_DEF("OnnxTranspose", .summary = "ONNX Transpose: without perm, the axes are reversed.", .inputs = "data",
              .outputs = "transposed", .attrs = "perm: ListInt?", .expand = expand_transpose),
    GE_OP_DEF("OnnxDepthToSpace", .summary = "ONNX DepthToSpace: moves channels into square blocks of pixels.",
              BLOCKS(TO_SPACE | ONNX_FORM), .attrs = "blocksize: Int, mode: String = \"DCR\""),
    GE_OP_DEF("OnnxSpaceToDepth", .summary = "ONNX SpaceToDepth: moves square blocks of pixels into channels.",
              BLOCKS(ONNX_FORM), .attrs = "blocksize: Int"),
    {0},
};
