#include "compiler/rule.h"
#include "ops/movement/regroup.h"

/* A permutation of a copy that nothing else reads, with any reshapes between them, is one copy. */
static GEValue *merge_copies(GEContext *context) {
    GEValue *x = input(context, 0), *copy = x;
    while (copy->uses == 1 && copy->producer && copy->producer->op->role == ROLE_VIEW &&
           copy->producer->inputs[0]->elements == x->elements)
        copy = copy->producer->inputs[0];
    if (copy->uses != 1 || !(produced_by(copy, "_Permute") || produced_by(copy, "_Strided"))) return NULL;
    return add_merged_copy(context, copy->producer, x->shape, attr_integers(context, "perm").items);
}

const Rule movement_rules[] = {{"MergeCopies", "_Permute", merge_copies}, {0}};
