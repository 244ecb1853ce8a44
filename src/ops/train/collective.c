#include "ops/train/collective.h"

#include "ir/fingerprint.h"
#include "ops/train/gradient.h"
#include "ops/train/world.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define WORLD_GROUP "hccl_world_group"

/* Copying a tensor this small costs less than a message of its own. */
enum { LARGEST_PACKED_BYTES = 1 << 16 };

/* ---- _Collective ---- */

typedef struct {
    CollectiveKind kind;
    Reduction reduction;
    int root;
    bool is_root;
    Statement statement;
} Collective;

static GEStatus infer_dtypes(GEContext *context) {
    for (size_t i = 0; i < context->node->output_count; i++)
        TRY(GEContextSetOutputDataType(context, i, input(context, i)->dtype));
    return GE_SUCCESS;
}

static GEStatus infer_shapes(GEContext *context) {
    World world;
    TRY(world_join(NULL, &world));
    for (size_t i = 0; i < context->node->output_count; i++)
        *GEContextGetOutputShape(context, i) = *input(context, i)->shape;
    int64_t kind = GEContextGetInt(context, "kind"), *rows = GEContextGetOutputShape(context, 0)->dims;
    if (kind == REDUCE_SCATTER) *rows /= world.size;
    REQUIRE(context, kind != ALL_GATHER || !__builtin_mul_overflow(*rows, world.size, rows), "the result is too large");
    return GE_SUCCESS;
}

static bool is_packed(const Node *node, size_t position) {
    return node->input_count > 1 && value_bytes(node->inputs[position]) <= LARGEST_PACKED_BYTES;
}

static Statement make_statement(const GEContext *context) {
    const GEAttr *labels = GEContextGetAttr(context, "labels");
    Statement statement = {0};
    size_t length = 0;
    for (size_t i = 0; i < labels->count; i++) {
        const char *label = labels->strings[i];
        Fingerprint own = fingerprint_of_content(&GE_DESC(GE_DT_UINT8, (int64_t)i), label, strlen(label));
        statement.digest += own.low;
        if (length < STATEMENT_BYTES)
            length += (size_t)snprintf(statement.text + length, STATEMENT_BYTES - length, "%s%s",
                                       i ? " and " : "is at ", label);
    }
    return statement;
}

static GEStatus tile_collective(GEContext *context) {
    World world;
    TRY(world_join(NULL, &world));
    int root = (int)GEContextGetInt(context, "root");
    Collective collective = {(CollectiveKind)GEContextGetInt(context, "kind"),
                             (Reduction)GEContextGetInt(context, "reduction"), root, root == world.rank,
                             make_statement(context)};
    size_t packed_bytes = 0;
    for (size_t i = 0; i < context->node->input_count; i++)
        packed_bytes += is_packed(context->node, i) ? value_bytes(input(context, i)) : 0;
    REQUIRE(context, packed_bytes <= INT_MAX, "its small tensors must have at most %d bytes in all", INT_MAX);
    GEContextSetWorkspaceSize(context, packed_bytes);
    return GEContextSetTilingData(context, &collective, sizeof collective);
}

static const char *deliver(const Transport *transport, const Collective *collective, Message message) {
    message.reduction = collective->reduction;
    message.root = collective->root;
    if (!message.count) return NULL;
    switch (collective->kind) {
    case ALL_REDUCE: return transport->all_reduce(&message);
    case ALL_GATHER: return transport->all_gather(&message);
    case REDUCE_SCATTER: return transport->reduce_scatter(&message);
    default:
        if (collective->is_root && message.from != message.to)
            memcpy(message.to, message.from, (size_t)message.count * (size_t)message.element_bytes);
        return transport->broadcast(&message);
    }
}

/* Copies the small inputs to the workspace, or it to the small outputs, and returns their bytes. */
static size_t copy_packed(const GEContext *context, bool is_outward) {
    char *packed = GEContextGetWorkspace(context);
    size_t offset = 0;
    for (size_t i = 0; i < context->node->input_count; i++) {
        size_t bytes = is_packed(context->node, i) ? value_bytes(input(context, i)) : 0;
        if (bytes && is_outward) memcpy(GEContextGetOutputData(context, i), packed + offset, bytes);
        if (bytes && !is_outward) memcpy(packed + offset, GEContextGetInputData(context, i), bytes);
        offset += bytes;
    }
    return offset;
}

static const char *exchange_tensors(const Transport *transport, void *argument) {
    const GEContext *context = argument;
    const Collective *collective = GEContextGetTilingData(context);
    void *packed = GEContextGetWorkspace(context);
    GEDataType dtype = collective->kind == BROADCAST ? GE_DT_UINT8 : input(context, 0)->dtype;
    int count = (int)(copy_packed(context, false) / dtype_size(dtype));
    const char *error = deliver(transport, collective, (Message){packed, packed, count, dtype, (int)dtype_size(dtype)});
    copy_packed(context, true);
    for (size_t i = 0; !error && i < context->node->input_count; i++) {
        const GEValue *x = input(context, i);
        if (is_packed(context->node, i)) continue;
        error = deliver(transport, collective,
                        (Message){GEContextGetInputData(context, i), GEContextGetOutputData(context, i),
                                  (int)MIN(x->elements, context->node->outputs[i].elements), x->dtype,
                                  (int)dtype_size(x->dtype)});
    }
    return error;
}

static GEStatus run_collective(GEContext *context, size_t block) {
    const Collective *collective = GEContextGetTilingData(context);
    return world_exchange(&collective->statement, exchange_tensors, context);
}

/* ---- The Hcom operators ---- */

static GEStatus check_settings(const GEContext *context, World world) {
    const char *group = GEContextGetStr(context, "group");
    int64_t size = GEContextGetInt(context, "rank_size"), root = GEContextGetInt(context, "root_rank");
    REQUIRE(context, !strcmp(group, WORLD_GROUP), "the only group is " WORLD_GROUP ", got %s", group);
    REQUIRE(context, !GEContextGetAttr(context, "rank_size") || size == world.size,
            "rank_size is %" PRId64 ", but the job has %d ranks", size, world.size);
    REQUIRE(context, root >= 0 && root < world.size, "root_rank must be from 0 to %d, got %" PRId64, world.size - 1,
            root);
    const Node *node = context->node;
    REQUIRE(context, node->input_count && node->input_count == node->output_count,
            "expected as many outputs as inputs, and at least one, got %u and %u", node->output_count,
            node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        REQUIRE(context, node->inputs[i]->elements <= INT_MAX, "a tensor can have at most %d elements, got %s", INT_MAX,
                SHAPE_TEXT(node->inputs[i]->shape));
    const GEShape *shape = node->inputs[0]->shape;
    REQUIRE(context, variant_of(context) != REDUCE_SCATTER || (shape->rank && shape->dims[0] % world.size == 0),
            "the first dim of x must be a multiple of the %d ranks, got %s", world.size, SHAPE_TEXT(shape));
    return GE_SUCCESS;
}

/* Empty for a name that was made up from a type and the size of the graph, which may differ between ranks. */
static const char *given_name(const GEContext *context) {
    const char *name = GEContextGetNodeName(context), *type = context->node->origin->op->def.type;
    return strncmp(name, type, strlen(type)) != 0 && strncmp(name, "Hcom", strlen("Hcom")) != 0 ? name : "";
}

/* What the ranks must agree on. */
static const char *make_label(GEContext *context, const GEValue *x) {
    const char *name = given_name(context), *reduction = GEContextGetStr(context, "reduction");
    char root[32] = "";
    if (variant_of(context) == BROADCAST)
        snprintf(root, sizeof root, " from %" PRId64, GEContextGetInt(context, "root_rank"));
    return arena_format(&context->ir->scratch, "%s%s%s (%s%s%s %s%s)", GEContextGetNodeType(context), *name ? " " : "",
                        name, reduction, *reduction ? " of " : "", GEDataTypeName(x->dtype), SHAPE_TEXT(x->shape),
                        root);
}

static GEStatus expand_collective(GEContext *context) {
    World world;
    TRY(world_join(context->ir->options, &world));
    TRY(check_settings(context, world));
    int kind = variant_of(context), reduction = 0;
    bool reduces = kind == ALL_REDUCE || kind == REDUCE_SCATTER;
    if (reduces) TRY(attr_choice(context, "reduction", CHOICES("sum", "prod", "max", "min"), &reduction));

    size_t count = context->node->input_count;
    GEValue **values = ARENA_NEW(&context->ir->scratch, GEValue *, count);
    const char **labels = ARENA_NEW(&context->ir->scratch, const char *, count);
    if (!values || !labels) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) {
        GEValue *x = input(context, i);
        values[i] = reduces ? add_widened(context, x) : x;
        if (kind == ALL_GATHER && !x->shape->rank) values[i] = add_flat(context, x);
        if (!(labels[i] = make_label(context, x))) return GE_MEMALLOC_FAILED;
    }
    bool may_batch = kind == ALL_REDUCE && GEContextGetInt(context, "fusion");
    const GEAttr *attrs = GE_ATTRS(
        GE_INT("kind", kind), GE_INT("reduction", reduction), GE_INT("root", GEContextGetInt(context, "root_rank")),
        GE_BOOL("may_batch", may_batch), GE_INT("batch", GEContextGetInt(context, "fusion_id")),
        GE_STRING("name", given_name(context)), {"labels", GE_ATTR_LIST_STRING, count, {.strings = labels}});
    if (world.size > 1) TRY(GEContextAddOpWithOutputs(context, "_Collective", values, count, attrs, values, count));
    for (size_t i = 0; i < count; i++)
        TRY(set_output_like(context, i, add_cast(context, values[i], input(context, i)->dtype), i));
    return GE_SUCCESS;
}

bool op_is_collective(const Op *op) { return op->def.expand == expand_collective; }

/* The gradient of the sum of all ranks' losses. */
static GEStatus collective_gradient(GEContext *context) {
    static const char *const reverse[] = {"HcomAllReduce", "HcomReduceScatter", "HcomAllGather"};
    const GEAttr *reduction = GEContextGetAttr(context, "reduction");
    REQUIRE(context, !reduction || !strcmp(reduction->string, "sum"), "only reduction sum has a gradient, got %s",
            reduction->string);
    int kind = variant_of(context);
    GEAttr attrs[4] = {GE_STRING("group", WORLD_GROUP)}, *next = attrs + 1;
    if (kind != REDUCE_SCATTER) *next++ = GE_STRING("reduction", "sum");
    if (kind != ALL_REDUCE) *next = GE_INT("rank_size", GEContextGetInt(context, "rank_size"));
    GEValue *dy = GEContextGetOutputGradient(context, 0);
    return set_reshaped_gradient(context, 0, GEContextAddOp(context, reverse[kind], &dy, 1, attrs));
}

#define HCOM(type, text, kind, ...)                                                                                    \
    GE_OP_DEF(type, .summary = text, .flags = GE_OP_EFFECT, .variant = (kind), .expand = expand_collective, __VA_ARGS__)
#define ONE_TENSOR .inputs = "x", .outputs = "y", .gradient = collective_gradient
#define FUSION(usual) "fusion: Int = " #usual ", fusion_id: Int = -1"

const GEOpDef collective_ops[] = {
    GE_OP_DEF("_Collective", .inputs = "x*", .outputs = "y*", .flags = GE_OP_EFFECT,
              .attrs =
                  "kind: Int, reduction: Int, root: Int, may_batch: Bool, batch: Int, name: String, labels: ListString",
              .infer_data_type = infer_dtypes, .infer_shape = infer_shapes, .tiling = tile_collective,
              .kernel = run_collective),
    HCOM("HcomAllReduce", "The sum, prod, max or min of all ranks' x.", ALL_REDUCE, ONE_TENSOR,
         .attrs = "reduction: String, group: String, " FUSION(1)),
    HCOM("HcomAllGather", "All ranks' x, joined along the first axis in the order of the ranks.", ALL_GATHER,
         ONE_TENSOR, .attrs = "rank_size: Int, group: String, " FUSION(0)),
    HCOM("HcomReduceScatter", "This rank's share, along the first axis, of what HcomAllReduce would give.",
         REDUCE_SCATTER, ONE_TENSOR, .attrs = "reduction: String, " FUSION(0) ", group: String, rank_size: Int"),
    HCOM("HcomBroadcast", "The tensors of rank root_rank.", BROADCAST, .inputs = "x*", .outputs = "y*",
         .attrs = "root_rank: Int, group: String, " FUSION(0)),
    {0},
};
