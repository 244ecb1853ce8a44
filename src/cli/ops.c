/* minige ops */
#include "command.h"

#include <stdlib.h>
#include <string.h>

static const char *or_else(const char *text, const char *fallback) { return text && *text ? text : fallback; }

static void print_dtypes(uint64_t dtypes) {
    static const struct {
        const char *name;
        uint64_t members;
    } groups[] = {{"all", GE_DTYPES_ALL}, {"floats", GE_DTYPES_FLOAT}, {"integers", GE_DTYPES_INTEGER}};
    const char *separator = "";
    if (!dtypes) dtypes = GE_DTYPES_ALL;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if ((dtypes & groups[i].members) != groups[i].members) continue;
        printf("%s%s", separator, groups[i].name);
        dtypes &= ~groups[i].members;
        separator = ", ";
    }
    for (int dtype = 0; dtype < GE_DT_MAX; dtype++) {
        if (!(dtypes & GE_DTYPE(dtype))) continue;
        printf("%s%s", separator, GEDataTypeName((GEDataType)dtype));
        separator = ", ";
    }
}

static void print_line(const char *label, const char *text) {
    if (text && *text) printf("  %-22s%s\n", label, text);
}

static void print_details(const GEOpDef *def) {
    printf("%s: %s\n", def->type, or_else(def->summary, "no summary"));
    print_line("inputs", or_else(def->inputs, "none"));
    print_line("outputs", or_else(def->outputs, "none"));
    print_line("attributes", def->attrs);
    print_line("subgraphs", def->subgraphs);
    print_line("values decide shapes", def->value_inputs);
    print_line("writes", def->written_inputs);
    print_line("shaped by the run", def->computed_outputs);
    printf("  %-22s", "dtypes");
    print_dtypes(def->dtypes);
    puts("");
}

/* Code needs only its bars escaped; prose must not turn into emphasis or tags either. */
static void print_cell(const char *text, bool is_code) {
    const char *quote = is_code && text && *text ? "`" : "";
    printf("| %s", quote);
    for (; text && *text; text++) printf(strchr(is_code ? "|" : "|*<\\", *text) ? "\\%c" : "%c", *text);
    printf("%s ", quote);
}

static void print_table_row(const GEOpDef *def) {
    print_cell(def->type, false);
    print_cell(def->summary, false);
    print_cell(def->inputs, true);
    print_cell(def->outputs, true);
    print_cell(def->attrs, true);
    fputs("| ", stdout);
    print_dtypes(def->dtypes);
    puts(" |");
}

static void print_table(const char *const *types, size_t count, bool wants_onnx) {
    puts("| Operator | Computes | Inputs | Outputs | Attributes | Data types |\n|---|---|---|---|---|---|");
    for (size_t i = 0; i < count; i++)
        if (!strncmp(types[i], "Onnx", strlen("Onnx")) == wants_onnx) print_table_row(GEGetOpInfo(types[i])->def);
}

static void print_reference(const char *const *types, size_t count) {
    puts("# Operators\n\n"
         "`minige ops --markdown` writes this page from the operators' definitions; `minige ops TYPE` shows one.\n\n"
         "A port written `bias?` is optional, and `x*` takes any number of tensors. An attribute with neither a\n"
         "default nor a `?` is required. The data types are those of the first input that holds data: floats are\n"
         "float16, bf16, float32 and double; integers are signed or unsigned, of 8 to 64 bits; all adds bool.\n\n"
         "## GE's operators and their kin\n");
    print_table(types, count, false);
    puts("\n## Operators with ONNX's meaning\n\n"
         "The [importer](onnx.md) uses these where no operator above means the same.\n");
    print_table(types, count, true);
}

static void list_types(bool as_markdown) {
    size_t count = GEGetOpsTypeList(NULL, 0);
    const char **types = allocate(count, sizeof *types);
    GEGetOpsTypeList(types, count);
    if (as_markdown) print_reference(types, count);
    for (size_t i = 0; i < count && !as_markdown; i++)
        printf("%-36s %s\n", types[i], or_else(GEGetOpInfo(types[i])->def->summary, ""));
    free((void *)types);
}

static int ops(const Arguments *arguments) {
    bool as_markdown = arguments->flags[FLAG_MARKDOWN].count;
    if (arguments->operand && as_markdown) refuse("--markdown lists every operator, and takes no TYPE");
    check(GEInitialize(arguments->options)); /* options may load operator libraries */
    if (arguments->operand) {
        const GEOpInfo *info = GEGetOpInfo(arguments->operand);
        if (!info) refuse("%s", GEGetErrorMsg());
        print_details(info->def);
    } else {
        list_types(as_markdown);
    }
    check(GEFinalize());
    return EXIT_SUCCESS;
}

const Command ops_command = {"ops", "List the operators, or show one's ports, attributes and data types.", "[TYPE]",
                             TAKES(MARKDOWN), ops};
