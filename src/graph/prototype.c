/* Parses the port and attribute lists of a GEOpDef. */
#include "base/error.h"
#include "graph/attr.h"
#include "graph/registry.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *at;
    Arena *arena;
} Parser;

static bool at_end(Parser *parser) {
    while (isspace((unsigned char)*parser->at)) parser->at++;
    return !*parser->at;
}

static bool accept(Parser *parser, char wanted) {
    if (at_end(parser) || *parser->at != wanted) return false;
    parser->at++;
    return true;
}

static GEStatus expected(Parser *parser, const char *what) {
    return FAIL(GE_GRAPH_INVALID_IR_DEF, "expected %s at \"%s\"", what, parser->at);
}

static GEStatus take_text(Parser *parser, size_t length, const char **out_text) {
    char *text = ARENA_NEW(parser->arena, char, length + 1);
    if (!text) return GE_MEMALLOC_FAILED;
    *out_text = memcpy(text, parser->at, length);
    parser->at += length;
    return GE_SUCCESS;
}

static GEStatus parse_word(Parser *parser, const char **out_word) {
    size_t length = 0;
    at_end(parser);
    while (isalnum((unsigned char)parser->at[length]) || parser->at[length] == '_') length++;
    return length ? take_text(parser, length, out_word) : expected(parser, "a name");
}

static GEStatus parse_separator(Parser *parser) {
    return at_end(parser) || accept(parser, ',') ? GE_SUCCESS : expected(parser, "a comma");
}

static size_t most_items(const char *text) {
    size_t count = 1;
    for (; *text; text++) count += *text == ',';
    return count;
}

static GEPortInfo *find_port(const GEPortInfo *ports, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(ports[i].name, name)) return (GEPortInfo *)&ports[i];
    return NULL;
}

static GEStatus parse_ports(const char *text, Arena *arena, const GEPortInfo **out_ports, size_t *out_count) {
    Parser parser = {text ? text : "", arena};
    GEPortInfo *ports = ARENA_NEW(arena, GEPortInfo, most_items(parser.at));
    if (!ports) return GE_MEMALLOC_FAILED;
    size_t count = 0;
    for (; !at_end(&parser); count++) {
        GEPortInfo *port = &ports[count];
        TRY(parse_word(&parser, &port->name));
        if (find_port(ports, count, port->name))
            return FAIL(GE_GRAPH_INVALID_IR_DEF, "two ports are named %s", port->name);
        port->kind = accept(&parser, '?')   ? GE_PORT_OPTIONAL
                     : accept(&parser, '*') ? GE_PORT_DYNAMIC
                                            : GE_PORT_REQUIRED;
        TRY(parse_separator(&parser));
    }
    *out_ports = ports;
    *out_count = count;
    return GE_SUCCESS;
}

/* Sets the flag at `offset` in each port that `names` lists. */
static GEStatus mark_ports(const char *names, Arena *arena, const GEPortInfo *ports, size_t count, size_t offset) {
    const GEPortInfo *listed;
    size_t listed_count;
    if (!names) return GE_SUCCESS;
    TRY(parse_ports(names, arena, &listed, &listed_count));
    for (size_t i = 0; i < listed_count; i++) {
        GEPortInfo *port = find_port(ports, count, listed[i].name);
        if (!port) return FAIL(GE_GRAPH_INVALID_IR_DEF, "no port is named %s", listed[i].name);
        *(bool *)((char *)port + offset) = true;
    }
    return GE_SUCCESS;
}

static GEStatus parse_real(Parser *parser, float *out_real) {
    char *end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* the host's may want a decimal comma */
    if (!plain) return FAIL(GE_MEMALLOC_FAILED, "out of memory");
    *out_real = strtof_l(parser->at, &end, plain);
    freelocale(plain);
    if (end == parser->at) return expected(parser, "a number");
    parser->at = end;
    return GE_SUCCESS;
}

static GEStatus parse_dtype(Parser *parser, int64_t *out_dtype) {
    const char *word;
    TRY(parse_word(parser, &word));
    const char *name = word + (strncmp(word, "GE_", 3) ? 0 : 3);
    name += strncmp(name, "DT_", 3) ? 0 : 3;
    if (!strcasecmp(name, "float")) name = "float32";
    for (*out_dtype = 0; *out_dtype < GE_DT_MAX; ++*out_dtype)
        if (!strcasecmp(name, GEDataTypeName((GEDataType)*out_dtype))) return GE_SUCCESS;
    return FAIL(GE_GRAPH_INVALID_IR_DEF, "expected a dtype such as DT_INT64, got %s", word);
}

static GEStatus parse_scalar(Parser *parser, GEAttrType type, GEAttr *out_value) {
    char *end;
    const char *word;
    switch (type) {
    case GE_ATTR_INT:
        out_value->integer = strtoll(parser->at, &end, 10);
        if (end == parser->at) return expected(parser, "a whole number");
        parser->at = end;
        return GE_SUCCESS;
    case GE_ATTR_FLOAT: return parse_real(parser, &out_value->real);
    case GE_ATTR_TYPE: return parse_dtype(parser, &out_value->integer);
    case GE_ATTR_BOOL:
        TRY(parse_word(parser, &word));
        out_value->integer = !strcmp(word, "true");
        return out_value->integer || !strcmp(word, "false") ? GE_SUCCESS : expected(parser, "true or false");
    case GE_ATTR_STRING:
        if (!accept(parser, '"')) return expected(parser, "a quoted string");
        TRY(take_text(parser, strcspn(parser->at, "\""), &out_value->string));
        return accept(parser, '"') ? GE_SUCCESS : expected(parser, "a closing quote");
    default: return expected(parser, "no default for a Tensor");
    }
}

static GEStatus parse_list(Parser *parser, GEAttr *list) {
    GEAttrType type = (GEAttrType)(list->type - GE_ATTR_LIST_INT); /* lists come in their elements' order */
    size_t size = type == GE_ATTR_STRING ? sizeof(char *) : attr_element_size(list->type);
    char *items = arena_allocate(parser->arena, most_items(parser->at), size);
    if (!items) return GE_MEMALLOC_FAILED;
    list->integers = (void *)items;
    if (!accept(parser, '[')) return expected(parser, "[");
    while (!accept(parser, ']')) {
        GEAttr item = {0};
        if (list->count && !accept(parser, ',')) return expected(parser, "a comma or ]");
        TRY(parse_scalar(parser, type, &item));
        bool flag = item.integer;
        memcpy(items + list->count++ * size, type == GE_ATTR_BOOL ? (void *)&flag : (void *)&item.integer, size);
    }
    return GE_SUCCESS;
}

static GEStatus parse_attr(Parser *parser, GEAttrInfo *attr) {
    const char *type;
    TRY(parse_word(parser, &attr->value.name));
    if (!accept(parser, ':')) return expected(parser, "a colon and a type");
    TRY(parse_word(parser, &type));
    while (strcmp(type, GEAttrTypeName(attr->value.type)) != 0)
        if (++attr->value.type > GE_ATTR_LIST_STRING)
            return FAIL(GE_GRAPH_INVALID_IR_DEF, "expected a type such as Int or ListFloat, got %s", type);
    attr->has_default = accept(parser, '=');
    attr->is_required = !attr->has_default && !accept(parser, '?');
    if (!attr->has_default) return GE_SUCCESS;
    return attr->value.type >= GE_ATTR_LIST_INT ? parse_list(parser, &attr->value)
                                                : parse_scalar(parser, attr->value.type, &attr->value);
}

static GEStatus parse_attrs(const char *text, Arena *arena, GEOpInfo *info) {
    Parser parser = {text ? text : "", arena};
    GEAttrInfo *attrs = ARENA_NEW(arena, GEAttrInfo, most_items(parser.at));
    if (!attrs) return GE_MEMALLOC_FAILED;
    for (info->attrs = attrs; !at_end(&parser); info->attr_count++) {
        GEAttrInfo *attr = &attrs[info->attr_count];
        TRY(parse_attr(&parser, attr));
        if (attr_find_info(info, attr->value.name))
            return FAIL(GE_GRAPH_INVALID_IR_DEF, "two attributes are named %s", attr->value.name);
        TRY(parse_separator(&parser));
    }
    return GE_SUCCESS;
}

GEStatus prototype_parse(const GEOpDef *def, Arena *arena, GEOpInfo *out_info) {
    GEOpInfo info = {.def = def};
    TRY(parse_ports(def->inputs, arena, &info.inputs, &info.input_count));
    TRY(parse_ports(def->outputs, arena, &info.outputs, &info.output_count));
    TRY(parse_ports(def->subgraphs, arena, &info.subgraphs, &info.subgraph_count));
    TRY(parse_attrs(def->attrs, arena, &info));
    *out_info = info;
    if (!def->inputs && !def->outputs) return GE_SUCCESS; /* hooks whose prototype may follow */

    TRY(mark_ports(def->value_inputs, arena, info.inputs, info.input_count, offsetof(GEPortInfo, is_value)));
    TRY(mark_ports(def->written_inputs, arena, info.inputs, info.input_count, offsetof(GEPortInfo, is_written)));
    TRY(mark_ports(def->computed_outputs, arena, info.outputs, info.output_count, offsetof(GEPortInfo, is_computed)));
    for (size_t i = 0; i < info.input_count; i++) {
        GEPortInfo *port = (GEPortInfo *)&info.inputs[i];
        GEPortInfo *twin = find_port(info.outputs, info.output_count, port->name);
        if (twin) port->is_written = twin->is_written = true;
        if (port->is_written && (port->kind != GE_PORT_REQUIRED || (twin && twin->kind != GE_PORT_REQUIRED)))
            return FAIL(GE_GRAPH_INVALID_IR_DEF, "written input %s cannot be optional or dynamic", port->name);
    }
    return GE_SUCCESS;
}
