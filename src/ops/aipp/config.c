#include "ops/aipp/config.h"

#include "base/error.h"
#include "base/file.h"

#include <float.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20, MAX_PADDING = 32 };

/* ---- The keys ---- */

typedef enum { INTEGER, REAL, SWITCH, MODE, FORMAT, NAME, UNSUPPORTED, IGNORED } KeyKind;

typedef struct {
    const char *name;
    KeyKind kind;
    size_t offset;
    double low, high;
} Key;

#define AT(field) offsetof(AippConfig, field)
#define KEY(...)                                                                                                       \
    { __VA_ARGS__ }
#define SIZES(prefix, field, high)                                                                                     \
    KEY(prefix "_h", INTEGER, AT(field[AXIS_H]), 0, high), KEY(prefix "_w", INTEGER, AT(field[AXIS_W]), 0, high)
#define THREE(prefix, kind, field, ...)                                                                                \
    KEY(prefix "0", kind, AT(field[0]), __VA_ARGS__), KEY(prefix "1", kind, AT(field[1]), __VA_ARGS__),                \
        KEY(prefix "2", kind, AT(field[2]), __VA_ARGS__)
#define FOUR(prefix, kind, field, ...)                                                                                 \
    THREE(prefix, kind, field, __VA_ARGS__), KEY(prefix "3", kind, AT(field[3]), __VA_ARGS__)

static const Key keys[] = {
    {"aipp_mode", MODE, AT(mode)},
    {"related_input_rank", INTEGER, AT(input_rank), 0, INT32_MAX},
    {"related_input_name", NAME, AT(input_name)},
    {"input_format", FORMAT, AT(format)},
    SIZES("src_image_size", source_size, AIPP_MAX_SIZE),
    {"crop", SWITCH, AT(crop)},
    SIZES("load_start_pos", crop_start, AIPP_MAX_SIZE - 1),
    SIZES("crop_size", crop_size, AIPP_MAX_SIZE),
    {"rbuv_swap_switch", SWITCH, AT(swap_rbuv)},
    {"ax_swap_switch", SWITCH, AT(swap_ax)},
    {"csc_switch", SWITCH, AT(csc)},
    THREE("matrix_r0c", INTEGER, matrix[0], INT16_MIN, INT16_MAX),
    THREE("matrix_r1c", INTEGER, matrix[1], INT16_MIN, INT16_MAX),
    THREE("matrix_r2c", INTEGER, matrix[2], INT16_MIN, INT16_MAX),
    THREE("input_bias_", INTEGER, input_bias, 0, UINT8_MAX),
    THREE("output_bias_", INTEGER, output_bias, 0, UINT8_MAX),
    FOUR("mean_chn_", INTEGER, mean, 0, UINT8_MAX),
    FOUR("min_chn_", REAL, min, -FLT_MAX, FLT_MAX),
    FOUR("var_reci_chn_", REAL, scale, -FLT_MAX, FLT_MAX),
    {"padding", SWITCH, AT(padding)},
    {"top_padding_size", INTEGER, AT(pad_before[AXIS_H]), 0, MAX_PADDING},
    {"bottom_padding_size", INTEGER, AT(pad_after[AXIS_H]), 0, MAX_PADDING},
    {"left_padding_size", INTEGER, AT(pad_before[AXIS_W]), 0, MAX_PADDING},
    {"right_padding_size", INTEGER, AT(pad_after[AXIS_W]), 0, MAX_PADDING},
    {"padding_value", REAL, AT(pad_value), -FLT_MAX, FLT_MAX},
    {"input_edge_idx", UNSUPPORTED},
    {"resize", UNSUPPORTED},
    {"single_line_mode", UNSUPPORTED},
    {"support_rotation", UNSUPPORTED},
    /* These matter only to the unsupported steps, to dynamic AIPP or to the NPU's own layout. */
    {"resize_output_h", IGNORED},
    {"resize_output_w", IGNORED},
    {"max_src_image_size", IGNORED},
    {"cpadding_value", IGNORED},
};

/* ---- Tokens ---- */

typedef struct {
    const char *next;
    int line;                      /* of the token, or of what an error is about */
    char token[256];               /* empty at the end of the text; a string keeps its opening quote */
    int key_lines[COUNT_OF(keys)]; /* in the current block; 0 for a key that it lacks */
    Arena *arena;
    locale_t plain;
} Parser;

static bool is_quote(char c) { return c == '"' || c == '\''; }
static bool token_is(const Parser *parser, const char *text) { return strcmp(parser->token, text) == 0; }

static GEStatus advance(Parser *parser) {
    const char *at = parser->next;
    int line = parser->line;
    while (*at && strchr(" \t\r\n\f\v#", *at)) {
        line += *at == '\n' || (*at == '\r' && at[1] != '\n');
        at += *at == '#' ? strcspn(at, "\r\n") : 1;
    }
    if (*at) parser->line = line;

    size_t length = strcspn(at, " \t\r\n\f\v#{}:,;");
    if (is_quote(*at)) {
        length = 1 + strcspn(at + 1, *at == '"' ? "\"\r\n" : "'\r\n");
        if (at[length] != *at) return INVALID("a string has no closing quote");
    }
    if (!length && *at) length = 1;
    if (length >= sizeof parser->token) return INVALID("a word is longer than %zu bytes", sizeof parser->token - 1);
    snprintf(parser->token, sizeof parser->token, "%.*s", (int)length, at);
    parser->next = at + length + is_quote(*at);
    return GE_SUCCESS;
}

static GEStatus unexpected(const Parser *parser, const char *expected) {
    const char *token = parser->token;
    if (!*token) return INVALID("expected %s, got the end of the file", expected);
    if (is_quote(*token)) return INVALID("expected %s, got the string %s%c", expected, token, *token);
    bool is_plain = true;
    for (const char *c = token; *c; c++) is_plain &= *c > ' ' && *c <= '~';
    return INVALID("expected %s, got '%s'%s", expected, token, is_plain ? "" : ", which is not plain ASCII");
}

static GEStatus skip_optional(Parser *parser, const char *punctuation) {
    return parser->token[0] && strchr(punctuation, parser->token[0]) ? advance(parser) : GE_SUCCESS;
}

/* ---- Values ---- */

/* The token's position among `words`, which end with NULL, or -1. */
static int position_among(const Parser *parser, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (token_is(parser, words[i])) return i;
    return -1;
}
#define POSITION_AMONG(parser, ...) position_among(parser, (const char *const[]){__VA_ARGS__, NULL})

static int switch_value(const Parser *parser) {
    int position = POSITION_AMONG(parser, "false", "true", "False", "True", "f", "t", "0", "1");
    return position < 0 ? -1 : position % 2;
}

static GEStatus parse_number(const Parser *parser, const Key *key, void *field) {
    const char *token = parser->token, *digits = token + (*token == '-');
    /* Protobuf reads 010 as eight, which nobody who types it means. */
    if (digits[0] == '0' && strspn(digits, "0123456789") > 1)
        return unexpected(parser, "a number with no leading zero");
    char *end;
    double value = key->kind == REAL ? strtod_l(token, &end, parser->plain) : (double)strtoll(token, &end, 0);
    bool is_whole = end != token && (!*end || (key->kind == REAL && strcasecmp(end, "f") == 0));
    if (!is_whole) return unexpected(parser, key->kind == REAL ? "a number" : "an integer");
    if (!(value >= key->low && value <= key->high))
        return INVALID("expected a value from %.10g to %.10g, got %s", key->low, key->high, token);
    if (key->kind == REAL)
        *(float *)field = (float)value;
    else
        *(int32_t *)field = (int32_t)value;
    return GE_SUCCESS;
}

static GEStatus store_choice(const Parser *parser, int choice, int32_t *field, const char *expected) {
    *field = choice;
    return choice < 0 ? unexpected(parser, expected) : GE_SUCCESS;
}

static GEStatus parse_value(const Parser *parser, const Key *key, AippConfig *config) {
    void *field = (char *)config + key->offset;
    switch (key->kind) {
    case SWITCH: return store_choice(parser, switch_value(parser), field, "true or false");
    case MODE: return store_choice(parser, POSITION_AMONG(parser, "static"), field, "static, the only supported mode");
    case FORMAT:
        return store_choice(parser, POSITION_AMONG(parser, "YUV420SP_U8", "XRGB8888_U8", "RGB888_U8", "YUV400_U8"),
                            field, "YUV420SP_U8, XRGB8888_U8, RGB888_U8 or YUV400_U8");
    case NAME:
        if (!is_quote(parser->token[0])) return unexpected(parser, "a name in quotes");
        config->input_name = parser->token[1] ? arena_copy_string(parser->arena, parser->token + 1) : NULL;
        return config->input_name || !parser->token[1] ? GE_SUCCESS : GE_MEMALLOC_FAILED;
    case UNSUPPORTED:
        return switch_value(parser) ? unexpected(parser, "false or 0, as it is not supported") : GE_SUCCESS;
    case IGNORED: return parse_number(parser, &(Key){.kind = REAL, .low = -FLT_MAX, .high = FLT_MAX}, &(float){0});
    default: return parse_number(parser, key, field);
    }
}

static GEStatus parse_entry(Parser *parser, AippConfig *config) {
    const Key *key = keys;
    while (key < keys + COUNT_OF(keys) && !token_is(parser, key->name)) key++;
    if (key == keys + COUNT_OF(keys)) {
        GEStatus status = unexpected(parser, "an AIPP key or '}'");
        NearNames near = {.wanted = parser->token};
        for (size_t i = 0; i < COUNT_OF(keys) && parser->token[0]; i++) near_names_offer(&near, keys[i].name);
        near_names_report(&near);
        return status;
    }
    int *line = &parser->key_lines[key - keys];
    if (*line) return INVALID("%s was already set on line %d", key->name, *line);
    *line = parser->line;

    TRY(advance(parser));
    GEStatus status = token_is(parser, ":") ? advance(parser) : unexpected(parser, "':'");
    if (status == GE_SUCCESS) status = parse_value(parser, key, config);
    if (status != GE_SUCCESS) {
        parser->line = *line;
        return FAIL_WITHIN(status, "%s", key->name);
    }
    TRY(advance(parser));
    return skip_optional(parser, ",;");
}

/* ---- Blocks ---- */

/* The line that set a field, or 0. */
static int line_of(const Parser *parser, const AippConfig *config, const void *field) {
    size_t offset = (size_t)((const char *)field - (const char *)config);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].offset == offset) return parser->key_lines[i];
    return 0;
}

/* Fails unless the condition holds, at the line that set `field`, or else where the block starts. */
#define REQUIRE_AT(field, condition, ...)                                                                              \
    do {                                                                                                               \
        if (condition) break;                                                                                          \
        parser->line = MAX(line_of(parser, config, &config->field), config->line);                                     \
        return INVALID(__VA_ARGS__);                                                                                   \
    } while (0)

static GEStatus check_axis(Parser *parser, AippConfig *config, int axis) {
    if (!config->crop) config->crop_start[axis] = config->crop_size[axis] = 0;
    if (!config->padding) config->pad_before[axis] = config->pad_after[axis] = 0;
    char letter = "hw"[axis];
    int source = config->source_size[axis], start = config->crop_start[axis], size = config->crop_size[axis];
    REQUIRE_AT(source_size[axis], source || !(config->crop || config->padding),
               "src_image_size_%c is needed with crop or padding", letter);
    REQUIRE_AT(crop_start[axis], !start || start < source, "load_start_pos_%c %d lies outside the source's %d", letter,
               start, source);
    REQUIRE_AT(crop_size[axis], start + size <= source, "crop_size_%c %d from %d does not fit the source's %d", letter,
               size, start, source);
    if (config->format != AIPP_YUV420SP) return GE_SUCCESS;
    REQUIRE_AT(source_size[axis], source % 2 == 0, "YUV420SP_U8 needs an even src_image_size_%c, got %d", letter,
               source);
    REQUIRE_AT(crop_start[axis], start % 2 == 0, "YUV420SP_U8 needs an even load_start_pos_%c, got %d", letter, start);
    return GE_SUCCESS;
}

static GEStatus finish_block(Parser *parser, AippConfig *config) {
    REQUIRE_AT(mode, line_of(parser, config, &config->mode), "this aipp_op has no aipp_mode");
    REQUIRE_AT(format, line_of(parser, config, &config->format), "this aipp_op has no input_format");
    REQUIRE_AT(csc, !config->csc || config->format != AIPP_YUV400,
               "YUV400_U8 has no colours for csc_switch to convert");
    REQUIRE_AT(input_rank, !config->input_name || !config->input_rank,
               "expected related_input_name or related_input_rank, got both");
    TRY(check_axis(parser, config, AXIS_H));
    TRY(check_axis(parser, config, AXIS_W));

    static const int32_t yuv_to_bgr[3][3] = {{298, 516, 0}, {298, -100, -208}, {298, 0, 409}};
    static const int32_t rgb_to_yuv[3][3] = {{66, 129, 25}, {-38, -74, 112}, {112, -94, -18}};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            if (!line_of(parser, config, &config->matrix[row][column]))
                config->matrix[row][column] = (config->format == AIPP_YUV420SP ? yuv_to_bgr : rgb_to_yuv)[row][column];
    return GE_SUCCESS;
}

static GEStatus parse_block(Parser *parser, AippConfig *config) {
    *config = (AippConfig){
        .line = parser->line, .input_bias = {16, 128, 128}, .output_bias = {16, 128, 128}, .scale = {1, 1, 1, 1}};
    memset(parser->key_lines, 0, sizeof parser->key_lines);
    if (!token_is(parser, "aipp_op")) return unexpected(parser, "aipp_op");
    TRY(advance(parser));
    TRY(skip_optional(parser, ":"));
    if (!token_is(parser, "{")) return unexpected(parser, "'{'");
    TRY(advance(parser));
    while (!token_is(parser, "}")) TRY(parse_entry(parser, config));
    TRY(finish_block(parser, config));
    TRY(advance(parser));
    return skip_optional(parser, ",;");
}

static GEStatus parse_blocks(Parser *parser, AippConfigs *configs) {
    TRY(advance(parser));
    do {
        AippConfig config;
        TRY(parse_block(parser, &config));
        TRY(LIST_PUSH(parser->arena, *configs, config));
    } while (parser->token[0]);
    return GE_SUCCESS;
}

GEStatus aipp_fail_at(const char *path, int line, GEStatus status) {
    return FAIL_WITHIN(status, "AIPP config '%s', line %d", path, line);
}

GEStatus aipp_parse(const char *path, const char *text, Arena *arena, AippConfigs *out_configs) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0) text += strlen(byte_order_mark);
    Parser parser = {.next = text, .line = 1, .arena = arena, .plain = newlocale(LC_ALL_MASK, "C", NULL)};
    if (!parser.plain) return FAIL(GE_MEMALLOC_FAILED, "cannot read '%s': %m", path);
    *out_configs = (AippConfigs){0};
    GEStatus status = parse_blocks(&parser, out_configs);
    freelocale(parser.plain);
    return status == GE_SUCCESS ? status : aipp_fail_at(path, parser.line, status);
}

static const char *read_text(const SharedFile *file, Arena *arena) {
    size_t bytes = shared_file_size(file);
    if (bytes > MAX_FILE_BYTES) return FAIL_NULL("it has %zu bytes; the limit is %d", bytes, MAX_FILE_BYTES);
    char *text = ARENA_NEW(arena, char, bytes + 1);
    if (!text || shared_file_read(file, 0, text, bytes) != GE_SUCCESS) return NULL;
    return strlen(text) == bytes ? text : FAIL_NULL("expected UTF-8 text, got zero bytes (is it UTF-16?)");
}

const char *aipp_read_text(const char *path, Arena *arena) {
    SharedFile *file = shared_file_open(path);
    if (!file) return error_prefix("AIPP config"), NULL;
    const char *text = read_text(file, arena);
    shared_file_release(file);
    if (!text) error_prefix("AIPP config '%s'", path);
    return text;
}
