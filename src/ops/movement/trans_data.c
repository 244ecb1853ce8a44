/* TransData: conversions between formats, the blocked ones of Ascend devices included. */
#include "ops/movement/layout.h"

#include <inttypes.h>
#include <string.h>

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

static bool is_plain(GEFormat format) {
    const char *letters = axis_letters(format);
    return letters ? !strchr(letters, 'c') : format == GE_FORMAT_ND;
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
    bool from_plain = is_plain(source), to_plain = is_plain(target);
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

const GEOpDef trans_data_ops[] = {
    GE_OP_DEF("TransData",
              .summary =
                  "Converts between formats. Leaving a blocked one keeps its padding; FRACTAL_Z is a target only.",
              .inputs = "src", .outputs = "dst",
              .attrs = "src_format: String, dst_format: String, src_subformat: Int = 0, dst_subformat: Int = 0, "
                       "groups: Int = 1",
              .expand = expand_trans_data),
    {0},
};
