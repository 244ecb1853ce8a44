#include "draw.h"

#include <math.h>
#include <string.h>

static uint8_t draw_byte(Bytes *input) { return input->size ? (input->size--, *input->data++) : 0; }

size_t draw_below(Bytes *input, size_t limit) {
    uint8_t byte = draw_byte(input);
    return limit ? byte % limit : 0;
}

int64_t draw_integer(Bytes *input) {
    static const int64_t usual[] = {1, 0, 2, 3, -1, 4, -2, 5};
    static const int64_t extremes[] = {INT64_MIN,
                                       INT64_MIN + 1,
                                       INT64_MAX,
                                       INT64_MAX - 1,
                                       INT32_MAX,
                                       INT32_MIN,
                                       INT64_C(1) << 31,
                                       INT64_C(1) << 32,
                                       INT64_C(1) << 61,
                                       -(INT64_C(1) << 61),
                                       INT64_C(1) << 62,
                                       INT64_C(1) << 40,
                                       (INT64_C(1) << 32) + 1,
                                       65536,
                                       1000,
                                       -17};
    uint8_t byte = draw_byte(input);
    if (byte < 176) return usual[byte % COUNT_OF(usual)];
    return byte < 240 ? byte - 179 : extremes[byte - 240];
}

static float draw_real(Bytes *input) {
    static const float specials[] = {0.5f, NAN, INFINITY, -INFINITY, -0.0f, 1e-30f, 3e38f, -1.5f};
    return draw_below(input, 4) == 3 ? DRAW_FROM(input, specials) : (float)draw_integer(input);
}

GETensorDesc draw_desc(Bytes *input, GEDataType usual_dtype) {
    static const GEFormat formats[] = {GE_FORMAT_ND,    GE_FORMAT_NCHW,  GE_FORMAT_NHWC,    GE_FORMAT_HWCN,
                                       GE_FORMAT_NCDHW, GE_FORMAT_NDHWC, GE_FORMAT_NC1HWC0, -1};
    static const int ranks[] = {0, 1, 2, 3, 4, 5, 1, 2, 4, 6, GE_MAX_RANK, GE_UNKNOWN_RANK, GE_MAX_RANK + 1};
    GETensorDesc desc = {.shape.rank = DRAW_FROM(input, ranks)};
    uint8_t dtype = draw_byte(input);
    desc.dtype = dtype < 224 ? usual_dtype : (GEDataType)(dtype - 224);
    desc.format = DRAW_FROM(input, formats);
    for (int axis = 0; axis < desc.shape.rank && axis < GE_MAX_RANK; axis++)
        desc.shape.dims[axis] = axis < 6 ? draw_integer(input) : 1;
    return desc;
}

GETensor *draw_tensor(Bytes *input, GEDataType usual_dtype) {
    GETensorDesc desc = draw_desc(input, usual_dtype);
    GETensor *tensor = GETensorCreate(&desc, NULL, 0);
    size_t width = (size_t)GEGetSizeByDataType(desc.dtype), count = GETensorGetSize(tensor) / width;
    size_t drawn = draw_below(input, 9);
    for (size_t i = 0; i < drawn && i < count; i++) {
        char *element = (char *)GETensorGetData(tensor) + i * width;
        if (desc.dtype == GE_DT_FLOAT)
            *(float *)element = draw_real(input);
        else
            memcpy(element, &(int64_t){draw_integer(input)}, width);
    }
    return tensor;
}

const char *const *operator_types(size_t *out_count) {
    static const char *types[2048];
    static size_t count;
    if (!count) count = GEGetOpsTypeList(types, COUNT_OF(types));
    *out_count = count;
    return types;
}

Bytes spell_type(const char *type) { return (Bytes){(const uint8_t *)type, strlen(type) + 1}; }

const GEOpInfo *draw_type(Bytes *input) {
    char name[48] = "";
    size_t hash = 0, count;
    for (size_t i = 0; i + 1 < sizeof name && (name[i] = (char)draw_byte(input)); i++)
        hash = hash * 31 + (uint8_t)name[i];
    const char *const *types = operator_types(&count);
    return GEGetOpInfo(name[0] != '_' && GEIsExistOp(name) ? name : types[hash % count]);
}

static const char *draw_word(Bytes *input, const char *usual, char *buffer, size_t capacity) {
    static const char *const words[] = {"NCHW",
                                        "NHWC",
                                        "ND",
                                        "NCDHW",
                                        "NDHWC",
                                        "NC1HWC0",
                                        "FRACTAL_Z",
                                        "FRACTAL_NZ",
                                        "SAME",
                                        "VALID",
                                        "CALCULATED",
                                        "SAME_UPPER",
                                        "SAME_LOWER",
                                        "reflect",
                                        "edge",
                                        "wrap",
                                        "add",
                                        "mul",
                                        "max",
                                        "none",
                                        "sum",
                                        "mean",
                                        "linear",
                                        "cubic",
                                        "nearest",
                                        "align_corners",
                                        "asymmetric",
                                        "tf_crop_and_resize",
                                        "not_larger",
                                        "reverse",
                                        "bidirectional",
                                        "Relu",
                                        "tanh",
                                        "CRD",
                                        "LEFT",
                                        "border",
                                        "reflection",
                                        "ij,jk->ik",
                                        "...ii->...i"};
    size_t choice = draw_byte(input);
    if (choice < 16 && usual) return usual;
    if (choice < 224) return words[choice % COUNT_OF(words)];
    size_t length = (choice - 224) % capacity;
    for (size_t i = 0; i < length; i++) buffer[i] = (char)draw_byte(input);
    buffer[length] = '\0';
    return strchr(buffer, '/') ? "" : buffer; /* a path stays inside the scratch folder */
}

void draw_attr(Bytes *input, GEOperator *op, GEAttr attr) {
    enum { LONGEST_LIST = 2 * GE_MAX_RANK + 2 };
    int64_t integers[LONGEST_LIST];
    float reals[LONGEST_LIST];
    bool flags[LONGEST_LIST];
    const char *strings[LONGEST_LIST];
    char word[32];
    GETensor *tensor = NULL;
    attr.count = attr.type >= GE_ATTR_LIST_INT ? draw_below(input, LONGEST_LIST) : 0;
    switch (attr.type) {
    case GE_ATTR_INT: attr.integer = draw_integer(input); break;
    case GE_ATTR_FLOAT: attr.real = draw_real(input); break;
    case GE_ATTR_BOOL: attr.integer = draw_byte(input) & 1; break;
    case GE_ATTR_STRING: attr.string = draw_word(input, attr.string, word, sizeof word); break;
    case GE_ATTR_TYPE: attr.integer = draw_byte(input) % 48; break;
    case GE_ATTR_TENSOR: attr.tensor = tensor = draw_tensor(input, GE_DT_FLOAT); break;
    case GE_ATTR_LIST_INT: attr.integers = integers; break;
    case GE_ATTR_LIST_FLOAT: attr.reals = reals; break;
    case GE_ATTR_LIST_BOOL: attr.flags = flags; break;
    case GE_ATTR_LIST_STRING: attr.strings = strings; break;
    }
    for (size_t i = 0; i < attr.count; i++) {
        if (attr.type == GE_ATTR_LIST_INT) integers[i] = draw_integer(input);
        if (attr.type == GE_ATTR_LIST_FLOAT) reals[i] = draw_real(input);
        if (attr.type == GE_ATTR_LIST_BOOL) flags[i] = draw_byte(input) & 1;
        if (attr.type == GE_ATTR_LIST_STRING) strings[i] = draw_word(input, NULL, word, sizeof word);
    }
    GEOperatorSetAttr(op, attr);
    GETensorDestroy(tensor);
}
