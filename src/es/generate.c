/* Runs during the build: writes Es<Type> for every built-in operator, from its definition.
 *
 *     generate es_ops.h es_ops.c */
#include "base/memory.h"
#include "es/argument.h"

#include <ge/op.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *c_type;
    EsKind kind;
} attr_types[] = {
    [GE_ATTR_INT] = {"int64_t ", ES_NUMBER},
    [GE_ATTR_FLOAT] = {"float ", ES_REAL},
    [GE_ATTR_BOOL] = {"bool ", ES_NUMBER},
    [GE_ATTR_STRING] = {"const char *", ES_POINTER},
    [GE_ATTR_TYPE] = {"C_DataType ", ES_NUMBER},
    [GE_ATTR_TENSOR] = {"EsCTensor *", ES_TENSOR},
    [GE_ATTR_LIST_INT] = {"const int64_t *", ES_POINTER},
    [GE_ATTR_LIST_FLOAT] = {"const float *", ES_POINTER},
    [GE_ATTR_LIST_BOOL] = {"const bool *", ES_POINTER},
    [GE_ATTR_LIST_STRING] = {"const char *const *", ES_POINTER},
};

/* Keywords of C and C++, and macros of their standard headers, that could name a port or an attribute. */
static const char reserved[] =
    " I and asm auto bool break case catch char class complex concept const continue default delete do double else"
    " enum errno explicit export extern false float for friend goto if inline int linux long mutable namespace new"
    " not operator or private protected public register requires restrict return short signed sizeof static struct"
    " switch template this throw true try typedef union unix unsigned using virtual void volatile while xor ";

typedef struct {
    char text[128];
} Name;

/* One function that is being written. */
typedef struct {
    FILE *out;
    const GEOpInfo *info;
    Name names[ES_MAX_PARAMETERS]; /* of the parameters so far */
    char kinds[ES_MAX_PARAMETERS + 1];
    size_t name_count;
    const Name *output_counts; /* the first of those parameters */
} Function;

static Name identifier(const char *name, const char *suffix) {
    Name spaced, result;
    snprintf(spaced.text, sizeof spaced.text, " %s%s ", name, suffix);
    snprintf(result.text, sizeof result.text, "%s%s%s", name, suffix, strstr(reserved, spaced.text) ? "_" : "");
    return result;
}

/* Ports and attributes may share a name, and parameters may not. */
static void add_parameter(Function *function, EsKind kind, const char *c_type, const char *name, const char *suffix) {
    if (function->name_count == COUNT_OF(function->names)) abort();
    Name unique = identifier(name, suffix);
    for (size_t i = 0; i < function->name_count; i++)
        if (strcmp(function->names[i].text, unique.text) == 0) unique = identifier(unique.text, "_");
    fprintf(function->out, "%s%s%s", function->name_count ? ", " : "", c_type, unique.text);
    function->kinds[function->name_count] = (char)kind;
    function->names[function->name_count++] = unique;
}

static void add_ports(Function *function, const GEPortInfo *ports, size_t count, bool are_inputs) {
    for (const GEPortInfo *port = ports; port < ports + count; port++) {
        if (port->kind != GE_PORT_DYNAMIC) {
            add_parameter(function, are_inputs ? ES_INPUT : ES_GRAPH, are_inputs ? "EsCTensorHolder *" : "EsCGraph *",
                          port->name, "");
            continue;
        }
        add_parameter(function, are_inputs ? ES_INPUTS : ES_GRAPHS, are_inputs ? "EsCTensorHolder **" : "EsCGraph **",
                      port->name, "");
        add_parameter(function, ES_NUMBER, "int64_t ", port->name, "_num");
    }
}

static bool needs_builder(const GEOpInfo *info) {
    for (size_t i = 0; i < info->input_count; i++)
        if (info->inputs[i].kind != GE_PORT_OPTIONAL) return false;
    return true;
}

static bool returns_struct(const GEOpInfo *info) {
    return info->output_count > 1 || (info->output_count == 1 && info->outputs[0].kind == GE_PORT_DYNAMIC);
}

static bool is_optional(const GEAttrInfo *attr) { return !attr->is_required && !attr->has_default; }

static void write_signature(Function *function) {
    const GEOpInfo *info = function->info;
    const char *type = info->def->type;
    if (returns_struct(info))
        fprintf(function->out, "Es%sOutput Es%s(", type, type);
    else
        fprintf(function->out, "EsCTensorHolder *Es%s(", type);
    add_ports(function, info->inputs, info->input_count, true);
    if (needs_builder(info)) add_parameter(function, ES_BUILDER, "EsCGraphBuilder *", "owner_graph_builder", "");
    function->output_counts = function->names + function->name_count;
    for (size_t i = 0; i < info->output_count; i++)
        if (info->outputs[i].kind == GE_PORT_DYNAMIC)
            add_parameter(function, ES_NUMBER, "int64_t ", info->outputs[i].name, "_num");
    add_ports(function, info->subgraphs, info->subgraph_count, false);
    for (const GEAttrInfo *attr = info->attrs; attr < info->attrs + info->attr_count; attr++) {
        bool has_three_states = attr->value.type == GE_ATTR_BOOL && is_optional(attr);
        add_parameter(function, attr_types[attr->value.type].kind,
                      has_three_states ? "int " : attr_types[attr->value.type].c_type, attr->value.name, "");
        if (is_list(attr->value.type)) add_parameter(function, ES_NUMBER, "int64_t ", attr->value.name, "_num");
    }
    fputs(")", function->out);
}

/* ---- The header ---- */

static void write_comment(FILE *out, const GEOpInfo *info) {
    const GEOpDef *def = info->def;
    fprintf(out, "\n// %s\n", def->summary ? def->summary : def->type);
    if (info->input_count) fprintf(out, "// Inputs: %s\n", def->inputs);
    if (info->attr_count) fprintf(out, "// Attributes: %s\n", def->attrs);
}

static void write_declaration(FILE *out, const GEOpInfo *info) {
    if (returns_struct(info)) {
        fputs("\ntypedef struct {\n", out);
        for (const GEPortInfo *port = info->outputs; port < info->outputs + info->output_count; port++) {
            bool is_dynamic = port->kind == GE_PORT_DYNAMIC;
            fprintf(out, "    EsCTensorHolder *%s%s;\n", is_dynamic ? "*" : "", identifier(port->name, "").text);
            if (is_dynamic) fprintf(out, "    int64_t %s_num;\n", port->name);
        }
        fprintf(out, "} Es%sOutput;\n", info->def->type);
    }
    write_comment(out, info);
    fputs("GE_API ", out);
    write_signature(&(Function){out, info});
    fputs(";\n", out);
}

/* ---- The source ---- */

static void write_call(const Function *function, const char *start) {
    fprintf(function->out, "    %s(\"%s\", \"%s\"", start, function->info->def->type, function->kinds);
    for (size_t i = 0; i < function->name_count; i++)
        fprintf(function->out, ", %s%s", function->kinds[i] == ES_NUMBER ? "(int64_t)" : "", function->names[i].text);
    fputs(");\n", function->out);
}

static void write_struct_result(const Function *function) {
    FILE *out = function->out;
    const GEOpInfo *info = function->info;
    const Name *count = function->output_counts;
    write_call(function, "EsCTensorHolder **es_next = es_call");
    fprintf(out, "    Es%sOutput es_output = {0};\n    if (!es_next) return es_output;\n", info->def->type);
    for (size_t i = 0; i < info->output_count; i++) {
        const GEPortInfo *port = &info->outputs[i];
        bool is_dynamic = port->kind == GE_PORT_DYNAMIC;
        fprintf(out, "    es_output.%s = %s;\n", identifier(port->name, "").text,
                is_dynamic ? "es_next" : "*es_next++");
        if (is_dynamic) fprintf(out, "    es_next += es_output.%s_num = %s;\n", port->name, count++->text);
    }
    fputs("    return es_output;\n", out);
}

static void write_definition(FILE *out, const GEOpInfo *info) {
    Function function = {out, info};
    fputs("\n", out);
    write_signature(&function);
    fputs(" {\n", out);
    if (returns_struct(info))
        write_struct_result(&function);
    else
        write_call(&function, "return es_call_for_first");
    fputs("}\n", out);
}

static bool write_file(const char *path, const char *start, void (*write)(FILE *out, const GEOpInfo *info),
                       const char *end) {
    size_t count = GEGetOpsTypeList(NULL, 0);
    const char **types = NEW(const char *, count);
    FILE *out = types ? fopen(path, "we") : NULL;
    bool is_whole = out && GEGetOpsTypeList(types, count) == count;
    if (is_whole) fprintf(out, "/* Generated from the operator definitions. */\n%s", start);
    for (size_t i = 0; is_whole && i < count; i++) {
        const GEOpInfo *info = GEGetOpInfo(types[i]);
        if (info) write(out, info);
        is_whole = info;
    }
    is_whole = is_whole && fputs(end, out) >= 0 && !ferror(out);
    is_whole = out && fclose(out) == 0 && is_whole;
    if (!is_whole) fprintf(stderr, "cannot generate %s: %s\n", path, GEGetErrorMsg());
    memory_free((void *)types);
    return is_whole;
}

int main(int argc, char **argv) {
    static const char header_start[] =
        "#ifndef GE_ES_OPS_H\n#define GE_ES_OPS_H\n\n#include <ge/es.h>\n\nGE_BEGIN_DECLS\n";
    bool is_done = argc == 3 && write_file(argv[1], header_start, write_declaration, "\nGE_END_DECLS\n\n#endif\n") &&
                   write_file(argv[2], "#include \"es/builder.h\"\n", write_definition, "");
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
