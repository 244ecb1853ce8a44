#include "graph/registry.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/names.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A built-in type is parsed when it is first used, which keeps start-up short. */
typedef struct Entry {
    const char *type;
    const GEOpDef *builtin;
    const Op *op;
    UT_hash_handle hh;
} Entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Arena arena; /* lives as long as the process, like the graphs that point into it may */
static Entry *entries;
static bool has_builtins;

static Role role_of(const char *type) {
    static const struct {
        const char *type;
        Role role;
    } roles[] = {
        {"Data", ROLE_DATA},         {"Const", ROLE_CONST}, {"Constant", ROLE_CONST},
        {"Variable", ROLE_VARIABLE}, {"Save", ROLE_SAVE},   {"If", ROLE_IF},
        {"Case", ROLE_CASE},         {"While", ROLE_WHILE}, {"_View", ROLE_VIEW},
        {"_Element", ROLE_ELEMENT},
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (!strcmp(type, roles[i].type)) return roles[i].role;
    return ROLE_COMPUTE;
}

static Entry *find_entry(const char *type) {
    Entry *entry;
    HASH_FIND_STR(entries, type, entry);
    return entry;
}

static GEStatus add_entry(const char *type, const GEOpDef *builtin, Entry **out_entry) {
    Entry *entry = *out_entry = ARENA_NEW(&arena, Entry, 1);
    if (!entry) return GE_MEMALLOC_FAILED;
    *entry = (Entry){.type = type, .builtin = builtin};
    HASH_ADD_KEYPTR(hh, entries, type, strlen(type), entry);
    return HASH_STATUS(entry);
}

/* The type is there already if an earlier attempt ran out of memory. */
static GEStatus add_builtin(const GEOpDef *def) {
    Entry *entry = find_entry(def->type);
    return entry ? GE_SUCCESS : add_entry(def->type, def, &entry);
}

static GEStatus add_builtins(void) {
    if (has_builtins) return GE_SUCCESS;
    for (const GEOpDef *const *const *group = builtin_op_groups; *group; group++)
        for (const GEOpDef *const *family = *group; *family; family++)
            for (const GEOpDef *def = *family; def->type; def++) TRY(add_builtin(def));
    has_builtins = true;
    return GE_SUCCESS;
}

static size_t twin_output(const Op *op, size_t input_port) {
    size_t output = 0;
    while (output < op->info.output_count &&
           strcmp(op->info.outputs[output].name, op->info.inputs[input_port].name) != 0)
        output++;
    return output;
}

size_t op_written_output(const Op *op, size_t input_port, size_t declared) {
    size_t position = twin_output(op, input_port);
    if (position < op->info.output_count) return position;
    for (size_t port = 0; port < input_port; port++)
        declared += op->info.inputs[port].is_written && twin_output(op, port) == op->info.output_count;
    return declared;
}

static GEStatus make_op(const GEOpDef *def, const Op **out_op) {
    Op *op = ARENA_NEW(&arena, Op, 1);
    if (!op) return GE_MEMALLOC_FAILED;
    op->def = *def;
    op->role = role_of(def->type);
    GEStatus status = prototype_parse(&op->def, &arena, &op->info);
    if (status) return FAIL_WITHIN(status, "the definition of %s", def->type);
    size_t dynamic_outputs = 0;
    for (size_t i = 0; i < op->info.output_count; i++) {
        op->computes_shapes |= op->info.outputs[i].is_computed;
        dynamic_outputs += op->info.outputs[i].kind == GE_PORT_DYNAMIC;
    }
    for (size_t i = 0; i < op->info.input_count; i++) {
        op->writes |= op->info.inputs[i].is_written;
        op->hidden_outputs += op->info.inputs[i].is_written && twin_output(op, i) == op->info.output_count;
    }
    if (dynamic_outputs && (op->writes || op->computes_shapes))
        return FAIL(GE_GRAPH_INVALID_IR_DEF,
                    "%s cannot have a dynamic output beside written inputs or computed outputs", def->type);
    *out_op = op;
    return GE_SUCCESS;
}

/* A port or attribute list can be given once, or again unchanged: graphs already rely on it. */
static GEStatus merge_prototype(GEOpDef *merged, const GEOpDef *def) {
    bool is_fixed = merged->inputs || merged->outputs;
    const char **fields[] = {&merged->inputs,    &merged->outputs,        &merged->attrs,
                             &merged->subgraphs, &merged->written_inputs, &merged->computed_outputs};
    const char *given[] = {def->inputs,    def->outputs,        def->attrs,
                           def->subgraphs, def->written_inputs, def->computed_outputs};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *known = *fields[i] ? *fields[i] : "";
        if (given[i] && is_fixed && strcmp(given[i], known) != 0)
            return FAIL(GE_GRAPH_INVALID_IR_DEF,
                        "%s is already registered with \"%s\" where this definition has \"%s\"", def->type, known,
                        given[i]);
        if (given[i]) *fields[i] = given[i];
    }
    return GE_SUCCESS;
}

static GEStatus merge(GEOpDef *merged, const GEOpDef *def) {
    TRY(merge_prototype(merged, def));
    /* A new kernel is meant to run, and an old expansion would hide it. */
    if (def->kernel && !def->expand) merged->expand = NULL;
    if (def->kernel) merged->flags &= ~(uint32_t)(GE_OP_IN_PLACE | GE_OP_TAKES_HEAD | GE_OP_TAKES_TAIL);
    merged->flags |= def->flags;
#define TAKE(field) merged->field = def->field ? def->field : merged->field
    TAKE(summary), TAKE(value_inputs), TAKE(dtypes), TAKE(variant), TAKE(compile_info_size);
    TAKE(infer_data_type), TAKE(infer_shape), TAKE(expand), TAKE(tiling_parse), TAKE(tiling), TAKE(kernel);
    TAKE(gradient);
    return GE_SUCCESS;
}

static GEStatus parse_entry(Entry *entry) {
    if (entry->op) return GE_SUCCESS;
    GEOpDef def = *entry->builtin;
    if (!def.gradient) def.gradient = builtin_gradient(def.type);
    return make_op(&def, &entry->op);
}

static const Op *find_locked(const char *type) {
    if (add_builtins()) return NULL;
    Entry *entry = find_entry(type);
    if (entry) return parse_entry(entry) ? NULL : entry->op;
    NearNames near = {type};
    for (entry = entries; entry; entry = entry->hh.next)
        if (entry->type[0] != '_') near_names_offer(&near, entry->type);
    error_set("no operator type is named %s", type);
    near_names_report(&near);
    return NULL;
}

const Op *registry_find(const char *type) {
    if (!type) return FAIL_NULL("the operator type is NULL");
    pthread_mutex_lock(&lock);
    const Op *op = find_locked(type);
    pthread_mutex_unlock(&lock);
    return op;
}

const Op *registry_latest(const Op *op) {
    while (op->successor) op = op->successor;
    return op;
}

static GEStatus register_locked(const GEOpDef *def) {
    TRY(add_builtins());
    Entry *entry = find_entry(def->type);
    if (entry) TRY(parse_entry(entry));
    GEOpDef merged = entry ? entry->op->def : (GEOpDef){.size = sizeof merged, .type = def->type};
    TRY(merge(&merged, def));
    const Op *op;
    TRY(make_op(&merged, &op));
    if (!entry) TRY(add_entry(def->type, NULL, &entry));
    if (entry->op) ((Op *)entry->op)->successor = op;
    entry->op = op;
    return GE_SUCCESS;
}

GEStatus GERegisterOp(const GEOpDef *def) {
    if (!def) return INVALID("the operator definition is NULL");
    if (def->size < offsetof(GEOpDef, summary) || def->size > sizeof *def)
        return INVALID("GEOpDef.size is %zu, expected sizeof(GEOpDef), which is %zu in this version of minige",
                       def->size, sizeof *def);
    GEOpDef whole = {0};
    memcpy(&whole, def, def->size);
    if (!whole.type || !*whole.type || *whole.type == '_')
        return INVALID("an operator type needs a name that does not start with _");
    if (role_of(whole.type) != ROLE_COMPUTE) return INVALID("%s is part of the engine and takes no hooks", whole.type);
    pthread_mutex_lock(&lock);
    GEStatus status = register_locked(&whole);
    pthread_mutex_unlock(&lock);
    return status;
}

bool GEIsExistOp(const char *type) {
    pthread_mutex_lock(&lock);
    bool exists = type && *type != '_' && !add_builtins() && find_entry(type);
    pthread_mutex_unlock(&lock);
    return exists;
}

const GEOpInfo *GEGetOpInfo(const char *type) {
    const Op *op = registry_find(type);
    return op ? &op->info : NULL;
}

size_t GEGetOpsTypeList(const char **out_types, size_t capacity) {
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (const Entry *entry = add_builtins() ? NULL : entries; entry; entry = entry->hh.next) {
        if (entry->type[0] == '_') continue;
        if (out_types && count < capacity) out_types[count] = entry->type;
        count++;
    }
    pthread_mutex_unlock(&lock);
    if (out_types && count <= capacity) sort_names(out_types, count);
    return count;
}
