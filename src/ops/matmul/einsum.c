/* Einsum, as a series of batched matrix products. */
#include "ops/matmul/compose.h"

#include <string.h>

/* Labels are numbered in the order of an implicit result: the axes of an ellipsis, then A to Z, then a to z. */
enum { FIRST_LETTER = GE_MAX_RANK, LABEL_COUNT = FIRST_LETTER + 52, MAX_OPERANDS = 64 };

typedef struct {
    int count;
    uint8_t labels[GE_MAX_RANK];
} Labels;

/* A tensor whose axes have distinct labels. Axes of size 1 are left out, which makes them broadcast. */
typedef struct {
    GEValue *value;
    Labels axes;
} Term;

typedef struct {
    GEContext *context;
    const char *equation;
    int64_t sizes[LABEL_COUNT];
    int mentions[LABEL_COUNT];
    int holders[LABEL_COUNT]; /* the terms that are still to be multiplied, and the result */
    int ellipsis_rank;
} Einsum;

static int letter_label(char letter) {
    if (letter >= 'A' && letter <= 'Z') return FIRST_LETTER + letter - 'A';
    return letter >= 'a' && letter <= 'z' ? FIRST_LETTER + 26 + letter - 'a' : -1;
}

static int find_label(const Labels *labels, int label) {
    const uint8_t *found = memchr(labels->labels, label, (size_t)labels->count);
    return found ? (int)(found - labels->labels) : -1;
}

static GEStatus append_label(const Einsum *einsum, Labels *labels, int label) {
    REQUIRE(einsum->context, labels->count < GE_MAX_RANK, "equation \"%s\" needs more than %d axes", einsum->equation,
            GE_MAX_RANK);
    labels->labels[labels->count++] = (uint8_t)label;
    return GE_SUCCESS;
}

static GEStatus parse_labels(const Einsum *einsum, const char *text, size_t length, int ellipsis_rank,
                             Labels *out_labels) {
    *out_labels = (Labels){0};
    bool has_ellipsis = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == ' ') continue;
        if (!has_ellipsis && !strncmp(text + i, "...", 3)) {
            for (int label = FIRST_LETTER - ellipsis_rank; label < FIRST_LETTER; label++)
                TRY(append_label(einsum, out_labels, label));
            has_ellipsis = true;
            i += 2;
            continue;
        }
        REQUIRE(einsum->context, letter_label(text[i]) >= 0,
                "expected letters and at most one ellipsis in each term, got equation \"%s\"", einsum->equation);
        TRY(append_label(einsum, out_labels, letter_label(text[i])));
    }
    return GE_SUCCESS;
}

static GEStatus read_term(Einsum *einsum, const char *text, size_t length, GEValue *value, Term *out_term) {
    Labels labels;
    TRY(parse_labels(einsum, text, length, 0, &labels));
    int ellipsis_rank = MAX(value->shape->rank - labels.count, 0);
    TRY(parse_labels(einsum, text, length, ellipsis_rank, &labels));
    REQUIRE(einsum->context, labels.count == value->shape->rank, "term \"%.*s\" does not fit shape %s", (int)length,
            text, SHAPE_TEXT(value->shape));
    einsum->ellipsis_rank = MAX(einsum->ellipsis_rank, ellipsis_rank);

    /* A repeated label takes the diagonal. */
    int64_t dense[GE_MAX_RANK], strides[GE_MAX_RANK] = {0};
    GEShape shape = {0};
    Labels axes = {0};
    dense_strides(value->shape, dense);
    for (int axis = 0; axis < labels.count; axis++) {
        int label = labels.labels[axis];
        int64_t size = dim_of(value, axis), *known = &einsum->sizes[label];
        if (!einsum->mentions[label]++ || *known == 1) *known = size;
        REQUIRE(einsum->context, size == dim_of(value, find_label(&labels, label)) && (size == 1 || size == *known),
                "term \"%.*s\" of shape %s gives a label two sizes", (int)length, text, SHAPE_TEXT(value->shape));
        if (size == 1) continue;
        if (find_label(&axes, label) < 0) {
            shape.dims[shape.rank++] = size;
            axes.labels[axes.count++] = (uint8_t)label;
            einsum->holders[label]++;
        }
        strides[find_label(&axes, label)] += dense[axis];
    }
    bool is_whole = (size_t)GEShapeGetShapeSize(&shape) == value->elements;
    *out_term = (Term){is_whole ? add_reshape(einsum->context, value, &shape)
                                : add_strided(einsum->context, value, &shape, strides, 0),
                       axes};
    return GE_SUCCESS;
}

static GEStatus read_result(Einsum *einsum, const char *arrow, Labels *out_labels) {
    *out_labels = (Labels){0};
    if (arrow) TRY(parse_labels(einsum, arrow + 2, strlen(arrow + 2), einsum->ellipsis_rank, out_labels));
    for (int label = 0; !arrow && label < LABEL_COUNT; label++)
        if (label < FIRST_LETTER ? einsum->mentions[label] : einsum->mentions[label] == 1)
            TRY(append_label(einsum, out_labels, label));
    for (int axis = 0; axis < out_labels->count; axis++) {
        int label = out_labels->labels[axis];
        REQUIRE(einsum->context, einsum->mentions[label] && find_label(out_labels, label) == axis,
                "expected the result's labels to be distinct and to occur in an operand, got equation \"%s\"",
                einsum->equation);
        einsum->holders[label]++;
    }
    return GE_SUCCESS;
}

static GEShape shape_of_labels(const Einsum *einsum, const Labels *labels) {
    GEShape shape = {.rank = labels->count};
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = einsum->sizes[labels->labels[axis]];
    return shape;
}

/* Puts the axes in the order in which the groups name them. */
static GEValue *add_ordered(const Einsum *einsum, const Term *term, const Labels *groups, size_t group_count) {
    int64_t perm[GE_MAX_RANK];
    int rank = 0;
    for (size_t group = 0; group < group_count; group++) {
        for (int i = 0; i < groups[group].count; i++) {
            int axis = find_label(&term->axes, groups[group].labels[i]);
            if (axis >= 0) perm[rank++] = axis;
        }
    }
    return add_permute(einsum->context, term->value, perm);
}

/* Makes one axis of each of the last two groups. */
static GEValue *add_matrices(const Einsum *einsum, const Term *term, Labels batch, Labels rows, Labels columns) {
    GEShape shape = shape_of_labels(einsum, &batch), row_shape = shape_of_labels(einsum, &rows),
            column_shape = shape_of_labels(einsum, &columns);
    if (shape.rank > GE_MAX_RANK - 2) shape = GE_SHAPE(GEShapeGetShapeSize(&shape));
    shape.dims[shape.rank++] = GEShapeGetShapeSize(&row_shape);
    shape.dims[shape.rank++] = GEShapeGetShapeSize(&column_shape);
    return add_reshape(einsum->context, add_ordered(einsum, term, (Labels[]){batch, rows, columns}, 3), &shape);
}

/* Sums over the labels that nothing else has. */
static void sum_lone_labels(const Einsum *einsum, Term *term) {
    int64_t summed[GE_MAX_RANK];
    size_t count = 0;
    Labels kept = {0};
    for (int axis = 0; axis < term->axes.count; axis++) {
        uint8_t label = term->axes.labels[axis];
        if (einsum->holders[label] == 1)
            summed[count++] = axis;
        else
            kept.labels[kept.count++] = label;
    }
    if (!count) return;
    GEContext *context = einsum->context;
    GEValue *sum =
        GE_APPLY(context, "ReduceSum", add_widened(context, term->value), add_integers(context, summed, count));
    *term = (Term){sum, kept};
}

static GEStatus multiply_into(Einsum *einsum, Term *a, const Term *b) {
    Labels batch = {0}, rows = {0}, depth = {0}, columns = {0}, all = {0};
    for (int axis = 0; axis < a->axes.count; axis++) {
        int label = a->axes.labels[axis];
        bool is_shared = find_label(&b->axes, label) >= 0;
        einsum->holders[label] -= is_shared;
        TRY(append_label(einsum, !is_shared ? &rows : einsum->holders[label] > 1 ? &batch : &depth, label));
    }
    for (int axis = 0; axis < b->axes.count; axis++)
        if (find_label(&a->axes, b->axes.labels[axis]) < 0) TRY(append_label(einsum, &columns, b->axes.labels[axis]));
    const Labels *kept[] = {&batch, &rows, &columns};
    for (size_t group = 0; group < COUNT_OF(kept); group++)
        for (int i = 0; i < kept[group]->count; i++) TRY(append_label(einsum, &all, kept[group]->labels[i]));

    GEContext *context = einsum->context;
    GEValue *left = add_matrices(einsum, a, batch, rows, depth),
            *right = add_matrices(einsum, b, batch, depth, columns);
    GEValue *product = depth.count ? add_matmul(context, left, right)
                                   : GE_APPLY(context, "Mul", add_widened(context, left), add_widened(context, right));
    GEShape shape = shape_of_labels(einsum, &all);
    *a = (Term){add_reshape(context, product, &shape), all};
    return GE_SUCCESS;
}

/* The term whose product with terms[0] is smallest, so that an outer product is the last resort. */
static size_t cheapest_partner(const Einsum *einsum, const Term *terms, size_t count) {
    size_t best = 1;
    double least = 0;
    for (size_t i = 1; i < count; i++) {
        double growth = 1;
        for (int axis = 0; axis < terms[i].axes.count; axis++) {
            int label = terms[i].axes.labels[axis];
            if (find_label(&terms[0].axes, label) < 0)
                growth *= (double)einsum->sizes[label];
            else if (einsum->holders[label] == 2)
                growth /= (double)MAX(einsum->sizes[label], 1);
        }
        if (i == 1 || growth < least) best = i, least = growth;
    }
    return best;
}

static GEStatus expand_einsum(GEContext *context) {
    Einsum einsum = {.context = context, .equation = GEContextGetStr(context, "equation")};
    size_t count = context->node->input_count;
    REQUIRE(context, count >= 1 && count <= MAX_OPERANDS, "expected 1 to %d operands, got %zu", MAX_OPERANDS, count);

    Term terms[MAX_OPERANDS];
    const char *text = einsum.equation, *arrow = strstr(text, "->"), *end = arrow ? arrow : text + strlen(text);
    for (size_t i = 0; i < count; i++) {
        const char *comma = memchr(text, ',', (size_t)(end - text)), *stop = comma ? comma : end;
        REQUIRE(context, !comma == (i + 1 == count), "expected an equation with %zu terms, got \"%s\"", count,
                einsum.equation);
        TRY(require_same_dtype(context, i, 0));
        TRY(read_term(&einsum, text, (size_t)(stop - text), input(context, i), &terms[i]));
        text = stop + 1;
    }
    Labels result;
    TRY(read_result(&einsum, arrow, &result));

    for (size_t i = 0; i < count; i++) sum_lone_labels(&einsum, &terms[i]);
    while (count > 1) {
        size_t partner = cheapest_partner(&einsum, terms, count);
        TRY(multiply_into(&einsum, &terms[0], &terms[partner]));
        terms[partner] = terms[--count];
    }
    GEShape shape = shape_of_labels(&einsum, &result);
    return set_output_in_input_dtype(context, 0,
                                     add_reshape(context, add_ordered(&einsum, &terms[0], &result, 1), &shape));
}

const GEOpDef einsum_ops[] = {
    GE_OP_DEF("Einsum", .summary = "Sums of products in Einstein's notation, as NumPy reads it.", .inputs = "x*",
              .outputs = "y", .attrs = "equation: String, N: Int", .dtypes = GE_DTYPES_NUMBER, .expand = expand_einsum),
    GE_OP_DEF("OnnxEinsum", .summary = "ONNX Einsum: sums of products in Einstein's notation.", .inputs = "Inputs*",
              .outputs = "Output", .attrs = "equation: String", .dtypes = GE_DTYPES_NUMBER, .expand = expand_einsum),
    {0},
};
