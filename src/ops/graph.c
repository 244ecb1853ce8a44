/* The operators that give a graph its structure. The compiler and the executor know most of them by role. */
#include "ops/support.h"

static GEStatus expand_identity(GEContext *context) { return GEContextSetOutput(context, 0, input(context, 0)); }

static GEStatus expand_assign(GEContext *context) {
    GEDataType old = input(context, 0)->dtype, next = input(context, 1)->dtype;
    REQUIRE(context, old == GE_DT_UNDEFINED || old == next, "the variable holds %s, and the value is %s",
            GEDataTypeName(old), GEDataTypeName(next));
    if (GEContextGetInputFormat(context, 0) == GE_FORMAT_ND)
        TRY(GEContextSetOutputFormat(context, 0, GEContextGetInputFormat(context, 1)));
    TRY(GEContextSetOutputFormat(context, 0, GEContextGetInputFormat(context, 0)));
    return GEContextWriteInput(context, 0, input(context, 1));
}

const GEOpDef graph_ops[] = {
    GE_OP_DEF("Data", .summary = "An input of the graph.", .inputs = "x", .outputs = "y", .attrs = "index: Int = 0"),
    GE_OP_DEF("Const", .summary = "The tensor in `value`.", .outputs = "y", .attrs = "value: Tensor"),
    GE_OP_DEF("Constant", .summary = "The same as Const.", .outputs = "y", .attrs = "value: Tensor"),
    GE_OP_DEF("Identity", .summary = "Its input.", .inputs = "x", .outputs = "y", .expand = expand_identity),
    GE_OP_DEF("NoOp", .summary = "Does nothing; a place to gather control edges.", .inputs = ""),

    GE_OP_DEF("Variable", .summary = "The session's variable with this node's name; `value` is its first value.",
              .inputs = "x", .outputs = "y",
              .attrs = "index: Int = 0, value: Tensor?, container: String = \"\", shared_name: String = \"\""),
    GE_OP_DEF("Assign", .summary = "Writes `value` to a variable.", .inputs = "ref, value", .outputs = "ref",
              .attrs = "validate_shape: Bool = true, use_locking: Bool = false", .flags = GE_OP_OVERWRITES,
              .expand = expand_assign),
    GE_OP_DEF("Save", .summary = "Appends its inputs to the graph's outputs.", .inputs = "tensors*"),

    GE_OP_DEF("If", .summary = "Runs one of two subgraphs. A `cond` that is not a scalar is true unless it is empty.",
              .inputs = "cond, input*", .outputs = "output*", .subgraphs = "then_branch, else_branch"),
    GE_OP_DEF("Case", .summary = "Runs the subgraph with that index, or the last one.",
              .inputs = "branch_index, input*", .outputs = "output*", .subgraphs = "branches*"),
    GE_OP_DEF("While", .summary = "Runs `body` on the loop values for as long as `cond` is true of them.",
              .inputs = "input*", .outputs = "output*", .attrs = "parallel_iterations: Int = 10",
              .subgraphs = "cond, body"),

    GE_OP_DEF("_View", .inputs = "x", .outputs = "y"),
    {0},
};
