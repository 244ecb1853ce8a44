#include "ops/matmul/product.h"

bool can_pair(const GEContext *context, size_t depth, size_t columns) {
    const Options *options = context->ir->options;
    return depth >= PAIRED_MIN_DEPTH && columns >= PAIRED_MIN_COLUMNS && has_spare_adders(isa_of(context)) &&
           options->fusion && options_allow(options, "PairedProducts");
}

GEValue *add_product(GEContext *context, const Product *product) {
    int rank = product->shape.rank;
    return GEContextAddOp(
        context, "_MatMul", GE_VALUES(product->a.source, product->b.source, product->bias, product->residual),
        GE_ATTRS(GE_INT_LIST("shape", product->shape.dims, rank), GE_INT("depth", product->depth),
                 OPERAND_ATTR("a", product->a, rank), OPERAND_ATTR("b", product->b, rank),
                 GE_BOOL("is_packed", product->is_packed), GE_BOOL("skips_zeros", product->skips_zeros),
                 GE_BOOL("is_plain", product->is_plain), CLAMP_ATTRS(product->clamp)));
}

Product node_product(const Node *node) {
    return (Product){*node->outputs[0].shape,
                     node_attr(node, "depth")->integer,
                     node_operand(node, PRODUCT_A),
                     node_operand(node, PRODUCT_B),
                     node_attr(node, "is_packed")->integer,
                     node->inputs[PRODUCT_BIAS],
                     node->inputs[PRODUCT_RESIDUAL],
                     clamp_of(node),
                     node_attr(node, "skips_zeros")->integer,
                     node_attr(node, "is_plain")->integer};
}

static GEStatus measure_product(const GEContext *context, const GEValue *a, const GEValue *b, Product *out_product) {
    REQUIRE(context, dim_of(a, -1) == dim_of(b, -2), "inner sizes differ, %lld and %lld, in the product of %s and %s",
            (long long)dim_of(a, -1), (long long)dim_of(b, -2), SHAPE_TEXT(a->shape), SHAPE_TEXT(b->shape));
    GEShape shape = *a->shape, other = *b->shape;
    shape.rank -= 2;
    other.rank -= 2;
    TRY(broadcast_with(context, &shape, &other));
    shape.dims[shape.rank++] = dim_of(a, -2);
    shape.dims[shape.rank++] = dim_of(b, -1);
    *out_product = (Product){shape, dim_of(a, -1)};
    return GE_SUCCESS;
}

static Operand add_operand(GEContext *context, GEValue *x, const GEShape *result, GEDataType dtype) {
    GEShape shape = with_matrix(result, dim_of(x, -2), dim_of(x, -1));
    Operand operand = look_through_moves(context, dense_operand(x, shape.rank), &shape);
    operand.source = add_cast(context, operand.source, dtype);
    return operand;
}

/* Threads share a few rows times a large B by its columns. But each then streams B in short bits, and if B is trained,
 * the update takes it back by rows. So this cuts the depth into equal parts, as a batch of products, and adds them. */
static GEValue *add_product_in_parts(GEContext *context, Product product) {
    enum { MOST_PARTS = 4, DEPTH_FOR_EACH_ROW = 16, FEWEST_WEIGHTS = 1 << 15 };
    GEShape shape = product.shape;
    int row_axis = shape.rank - 2, column_axis = shape.rank - 1;
    int64_t rows = shape.dims[row_axis], columns = shape.dims[column_axis], parts = MOST_PARTS;
    while (parts > 1 && (product.depth % parts || product.depth / parts / DEPTH_FOR_EACH_ROW < rows)) parts /= 2;
    int64_t depth = product.depth / parts;
    if (parts == 1 || shape_product(&shape, 0, row_axis) > 1 || product.b.strides[column_axis] != 1 ||
        product.depth * columns < FEWEST_WEIGHTS)
        return add_product(context, &product);

    const int64_t *a = product.a.strides + row_axis, *b = product.b.strides + row_axis;
    Product batch = {GE_SHAPE(parts, rows, columns),
                     depth,
                     {product.a.source, {depth * a[1], a[0], a[1]}},
                     {product.b.source, {depth * b[0], b[0], b[1]}},
                     .is_plain = product.is_plain};
    return add_reshape(context, add_reduction(context, add_product(context, &batch), FOLD_SUM, axis_bit(0)), &shape);
}

static GEValue *add_matrix_product(GEContext *context, GEValue *a, GEValue *b, bool is_plain) {
    Product product;
    if (!a || !b || ir_record(context->ir, measure_product(context, a, b, &product))) return NULL;
    GEDataType dtype = compute_dtype(dtype_promote(a->dtype, b->dtype));
    if (!a->elements || !b->elements) return add_zeros(context, dtype, &product.shape);

    if (dim_of(a, -2) == 1 && dim_of(b, -1) == 1) {
        GEValue *terms =
            GE_APPLY(context, "Mul", add_cast(context, a, dtype), add_cast(context, add_transposed(context, b), dtype));
        return add_reduction(context, terms, FOLD_SUM, axis_bit(product.shape.rank - 1));
    }

    product.is_plain = is_plain;
    product.a = add_operand(context, a, &product.shape, dtype);
    product.b = add_operand(context, b, &product.shape, dtype);

    /* Pairing needs the rows of A contiguous, and in a wide product it repays a copy. */
    if (dtype == GE_DT_FLOAT && product.a.strides[product.shape.rank - 1] > 1 && dim_of(a, -2) >= PAIRED_MIN_ROWS &&
        can_pair(context, (size_t)product.depth, (size_t)dim_of(b, -1) / 2))
        product.a = dense_operand(add_cast(context, a, dtype), product.shape.rank);
    if (!b->is_constant) return add_product_in_parts(context, product);
    if (dtype == GE_DT_FLOAT && dim_of(b, -1) > 1) pack_weights(context, &product);
    return add_product(context, &product);
}

static GEValue *add_any_product(GEContext *context, GEValue *a, GEValue *b, bool is_plain) {
    Factors factors = as_matrices(context, a, b);
    return add_without_vector_axes(context, add_matrix_product(context, factors.a, factors.b, is_plain), factors);
}

GEValue *add_matmul(GEContext *context, GEValue *a, GEValue *b) { return add_any_product(context, a, b, false); }
GEValue *add_plain_matmul(GEContext *context, GEValue *a, GEValue *b) { return add_any_product(context, a, b, true); }

const GEOpDef product_ops[] = {
    GE_OP_DEF("_MatMul", .inputs = "a, b, bias?, residual?", .outputs = "y",
              .attrs = "shape: ListInt, depth: Int, a: ListInt, b: ListInt, is_packed: Bool, skips_zeros: Bool, "
                       "is_plain: Bool, " CLAMP_PROTOTYPE,
              .flags = GE_OP_TAKES_TAIL, .infer_shape = infer_from_attr, .tiling = tile_product, .kernel = run_product),
    {0},
};
