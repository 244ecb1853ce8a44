#include "debug/check/example.h"

#include "base/error.h"
#include "graph/attr.h"
#include "graph/dtype.h"
#include "graph/registry.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *at;
    const GEOpInfo *info;
    Arena *arena;
    Example *example;
} Reader;

static void skip_spaces(Reader *reader) { reader->at += strspn(reader->at, " \t\r\n"); }

static bool take(Reader *reader, const char *token) {
    skip_spaces(reader);
    bool is_there = !strncmp(reader->at, token, strlen(token));
    if (is_there) reader->at += strlen(token);
    return is_there;
}

static GEStatus unexpected(const Reader *reader, const char *wanted) {
    return *reader->at ? INVALID("expected %s at \"%.24s\"", wanted, reader->at)
                       : INVALID("expected %s at the end", wanted);
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Appends them to `number`, and returns how many there were. */
static int take_digits(Reader *reader, double *number) {
    int count = 0;
    for (; is_digit(*reader->at); count++) *number = 10 * *number + (*reader->at++ - '0');
    return count;
}

/* Not strtod, which would take the dots of a range and the host's decimal comma. */
static bool take_number(Reader *reader, double *out_number) {
    skip_spaces(reader);
    double digits = 0, exponent = 0;
    int whole = take_digits(reader, &digits), decimals = 0;
    if (*reader->at == '.' && is_digit(reader->at[1])) reader->at++, decimals = take_digits(reader, &digits);
    if (!whole && !decimals) return false;
    const char *sign = *reader->at == 'e' || *reader->at == 'E' ? reader->at + 1 : "";
    const char *first = sign + (*sign == '-' || *sign == '+');
    if (is_digit(*first)) reader->at = first, take_digits(reader, &exponent);
    *out_number = digits / pow(10, decimals + (*sign == '-' ? exponent : -exponent));
    return true;
}

static GEStatus read_term(Reader *reader, Term *out_term) {
    double sign = take(reader, "-") ? -1 : 1, number = 1, offset = 0;
    bool has_number = take_number(reader, &number);
    *out_term = (Term){.offset = sign * number};
    if (*reader->at < 'a' || *reader->at > 'z')
        return has_number ? GE_SUCCESS : unexpected(reader, "a number or a lower-case letter");
    int letter = *reader->at++ - 'a';
    double offset_sign = take(reader, "+") ? 1 : take(reader, "-") ? -1 : 0;
    if (offset_sign && !take_number(reader, &offset)) return unexpected(reader, "a number");
    *out_term = (Term){letter, sign * number, offset_sign * offset};
    reader->example->letters |= 1u << letter;
    return GE_SUCCESS;
}

static GEStatus read_terms(Reader *reader, const char *closing, Terms *terms) {
    while (!take(reader, closing)) {
        Term term;
        if (terms->count && !take(reader, ",")) return unexpected(reader, "a comma or the closing bracket");
        TRY(read_term(reader, &term));
        TRY(LIST_PUSH(reader->arena, *terms, term));
    }
    return GE_SUCCESS;
}

static GEStatus read_input(Reader *reader, ExampleInput *input) {
    static const GEFormat formats[] = {GE_FORMAT_NCHW, GE_FORMAT_NHWC, GE_FORMAT_HWCN, GE_FORMAT_NCDHW,
                                       GE_FORMAT_NDHWC};
    if ((input->is_omitted = take(reader, "-"))) return GE_SUCCESS;
    input->is_const = take(reader, "const");
    for (GEDataType dtype = 0; dtype < GE_DT_MAX; dtype++)
        if (dtype_in(dtype, GE_DTYPES_ALL) && take(reader, GEDataTypeName(dtype))) input->dtype = dtype;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (take(reader, GEFormatName(formats[i]))) input->format = formats[i];
    if (!take(reader, "[")) return unexpected(reader, "an input such as [n,3] or int32[n]");
    TRY(read_terms(reader, "]", &input->dims));
    if (input->dims.count > GE_MAX_RANK) return INVALID("expected at most %d dims", GE_MAX_RANK);
    if (take(reader, "=")) return take(reader, "{") ? read_terms(reader, "}", &input->values) : unexpected(reader, "{");
    if (!(input->has_range = take(reader, "in"))) return GE_SUCCESS;
    TRY(read_term(reader, &input->low));
    return take(reader, "..") ? read_term(reader, &input->high) : unexpected(reader, "..");
}

/* Up to the comma or bar that is in no list and no string. */
static size_t value_length(const char *text) {
    size_t length = 0;
    for (bool in_list = false, in_string = false; text[length]; length++) {
        in_string ^= text[length] == '"';
        if (in_string) continue;
        in_list = text[length] == '[' || (in_list && text[length] != ']');
        if (!in_list && strchr(",|", text[length])) break;
    }
    return length;
}

/* A value is written like a default in a prototype, so that parser reads it. A private attribute is an Int. */
static GEStatus read_attr(Reader *reader) {
    skip_spaces(reader);
    const char *name = arena_format(reader->arena, "%.*s", (int)strcspn(reader->at, "= ,|"), reader->at);
    if (!name) return GE_MEMALLOC_FAILED;
    if (!take(reader, name) || !take(reader, "=")) return unexpected(reader, "NAME=VALUE");
    const GEAttrInfo *declared = attr_find_info(reader->info, name);
    if (!declared) TRY(attr_conform(reader->info, &GE_INT(name, 0)));
    size_t length = value_length(reader->at);
    GEOpDef def = {.type = reader->info->def->type,
                   .attrs = arena_format(reader->arena, "%s: %s = %.*s", name,
                                         GEAttrTypeName(declared ? declared->value.type : GE_ATTR_INT), (int)length,
                                         reader->at)};
    GEOpInfo parsed;
    TRY(def.attrs ? prototype_parse(&def, reader->arena, &parsed) : GE_MEMALLOC_FAILED);
    reader->at += length;
    if (strcmp(name, "_outputs") != 0) return LIST_PUSH(reader->arena, reader->example->attrs, parsed.attrs->value);
    reader->example->output_count = (size_t)parsed.attrs->value.integer;
    return parsed.attrs->value.integer < 0 ? INVALID("_outputs must not be negative") : GE_SUCCESS;
}

static GEStatus read_example(Reader *reader) {
    skip_spaces(reader);
    for (bool has_more = *reader->at && !strchr(";|", *reader->at); has_more; has_more = take(reader, ",")) {
        ExampleInput input = {.dtype = GE_DT_UNDEFINED, .format = GE_FORMAT_ND};
        TRY(read_input(reader, &input));
        TRY(LIST_PUSH(reader->arena, reader->example->inputs, input));
    }
    for (bool has_more = take(reader, ";"); has_more; has_more = take(reader, ",")) TRY(read_attr(reader));
    return !*reader->at || *reader->at == '|' ? GE_SUCCESS : unexpected(reader, "a comma, a semicolon or a bar");
}

GEStatus parse_examples(const GEOpInfo *info, const char *text, Arena *arena, Examples *examples) {
    Reader reader = {text, info, arena};
    do {
        TRY(LIST_PUSH(arena, *examples, (Example){0}));
        reader.example = &examples->items[examples->count - 1];
        GEStatus status = read_example(&reader);
        if (status) return FAIL_WITHIN(status, "example %zu of %s", examples->count, info->def->type);
    } while (take(&reader, "|"));
    return GE_SUCCESS;
}

/* A sparing call leaves out what it can. */
static const char *guess_call(const GEOpInfo *info, const char *const shapes[2], bool is_sparing, Arena *arena) {
    const char *text = "";
    for (size_t port = 0, given = 0; text && port < info->input_count; port++) {
        const GEPortInfo *input = &info->inputs[port];
        for (size_t member = 0; text && member < 1u + (input->kind == GE_PORT_DYNAMIC); member++) {
            const char *guess = is_sparing && input->kind == GE_PORT_OPTIONAL ? "-"
                                : !input->is_value                            ? shapes[given++ > 0]
                                : is_sparing                                  ? "int64[]={0}"
                                                                              : "int64[1]={1}";
            text = arena_format(arena, "%s%s%s", text, *text ? "," : "", guess);
        }
    }
    if (text) text = arena_format(arena, "%s; _outputs=%d", text, is_sparing);
    for (const GEAttrInfo *attr = info->attrs; text && attr < info->attrs + info->attr_count; attr++) {
        GEAttrType type = attr->value.type;
        const char *guess = type == GE_ATTR_FLOAT ? "0.5" : type == GE_ATTR_BOOL ? "true" : NULL;
        if (type == GE_ATTR_INT) guess = strcmp(attr->value.name, "N") ? "1" : "2";
        if (attr->is_required && guess) text = arena_format(arena, "%s,%s=%s", text, attr->value.name, guess);
    }
    return text;
}

GEStatus guess_examples(const GEOpInfo *info, Arena *arena, Examples *examples) {
    enum { SHAPES_FOR_ONE_INPUT = 5 };
    static const char *const shapes[][2] = {{"[]", "[]"},
                                            {"[a]", "[a]"},
                                            {"[b,a]", "[b,a]"},
                                            {"[c,b,a]", "[c,b,a]"},
                                            {"[d,c,b,a]", "[d,c,b,a]"},
                                            {"[b,a]", "[]"},
                                            {"[b,a]", "[a]"},
                                            {"[b,1]", "[1,a]"},
                                            {"[c,b,a]", "[b,1]"},
                                            {"[a]", "[b]"},
                                            {"[b,a]", "[a,c]"},
                                            {"[d,b,a]", "[d,a,c]"}};
    size_t tensors = 0;
    for (size_t port = 0; port < info->input_count; port++)
        tensors += info->inputs[port].is_value ? 0 : 1u + (info->inputs[port].kind == GE_PORT_DYNAMIC);
    for (size_t i = 0; i < 2 * (tensors > 1 ? COUNT_OF(shapes) : SHAPES_FOR_ONE_INPUT); i++) {
        const char *text = guess_call(info, shapes[i / 2], i % 2, arena);
        TRY(text ? parse_examples(info, text, arena, examples) : GE_MEMALLOC_FAILED);
    }
    return GE_SUCCESS;
}
