#include "debug/check/case.h"

#include "base/error.h"
#include "base/platform.h"
#include "base/random.h"
#include "graph/attr.h"
#include "graph/dtype.h"
#include "graph/tensor.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* The first is the machine itself. Small caches bring tilings for large tensors within reach. */
static const struct {
    GEIsa isa;
    int64_t l1, l2, l3;
} platforms[] = {{GE_ISA_AVX512},
                 [SMALLEST_PLATFORM] = {GE_ISA_BASELINE, 2 << 10, 8 << 10, 32 << 10},
                 {GE_ISA_AVX2, 32 << 10, 256 << 10, 2 << 20},
                 {GE_ISA_AVX512, 4 << 10, 32 << 10, 128 << 10},
                 {GE_ISA_AVX2, 128 << 10, 4 << 20, 64 << 20}};

typedef struct {
    uint64_t key, position;
} Random;

static uint64_t draw(Random *random) { return random_bits(random->key, random->position++); }

static size_t random_below(Random *random, uint32_t end) { return (draw(random) >> 32) * end >> 32; }
#define PICK(random, array) (array)[random_below(random, COUNT_OF(array))]

static size_t pick_bit(Random *random, uint64_t set) {
    for (size_t skipped = random_below(random, (uint32_t)__builtin_popcountll(set)); skipped; skipped--) set &= set - 1;
    return set ? (size_t)__builtin_ctzll(set) : 0;
}

static GETensorDesc input_desc(const ExampleInput *input, const Case *test) {
    GETensorDesc desc = {
        {(int)input->dims.count}, input->format, input->dtype == GE_DT_UNDEFINED ? test->dtype : input->dtype};
    for (size_t axis = 0; axis < input->dims.count; axis++)
        desc.shape.dims[axis] = (int64_t)fmin(fmax(term_value(input->dims.items[axis], test->sizes), 0), 0x1p62);
    return desc;
}

double case_size(const Subject *subject, const Case *test) {
    const Example *example = example_of(subject, test);
    double total = 0;
    for (size_t i = 0; i < example->inputs.count; i++) {
        GEShape shape = input_desc(&example->inputs.items[i], test).shape;
        double elements = !example->inputs.items[i].is_omitted;
        for (int axis = 0; axis < shape.rank; axis++) elements *= (double)shape.dims[axis];
        total += elements;
    }
    return total;
}

/* The product of the letters stands for the work, and for outputs that are larger than the inputs. */
static bool fits(const Subject *subject, const Case *test, double elements) {
    double product = 1;
    for (size_t letter = 0; letter < LETTERS; letter++) product *= (double)MAX(test->sizes[letter], 1);
    return product <= 4 * elements && case_size(subject, test) <= elements;
}

static void choose_sizes(const Subject *subject, Case *test, Random *random) {
    enum { EMPTY, LARGE, RAGGED, TINY, USUAL_ELEMENTS = 1 << 14, MOST_ELEMENTS = 1 << 18 };
    static const int kinds[] = {EMPTY, LARGE, RAGGED, RAGGED, RAGGED, RAGGED, RAGGED, TINY, TINY, TINY};
    static const int64_t ragged[] = {1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 100, 127, 129, 256, 1000};
    uint32_t letters = example_of(subject, test)->letters;
    int kind = PICK(random, kinds);
    for (size_t letter = 0; letter < LETTERS; letter++)
        if (letters >> letter & 1)
            test->sizes[letter] = kind == TINY ? 1 + (int64_t)random_below(random, 4) : PICK(random, ragged);
    if (!letters) return;
    for (size_t tries = 0; tries < 256 && !fits(subject, test, USUAL_ELEMENTS); tries++) {
        int64_t *size = &test->sizes[pick_bit(random, letters)];
        *size = (*size + 1) / 2;
    }
    int64_t *special = &test->sizes[pick_bit(random, letters)];
    if (kind == EMPTY) *special = 0;
    for (bool grows_all = random_below(random, 2); kind == LARGE && fits(subject, test, MOST_ELEMENTS / 2.0);) {
        if (grows_all) special = &test->sizes[pick_bit(random, letters)];
        *special = 2 * *special + (int64_t)random_below(random, 2);
    }
}

Case case_generate(const Subject *subject, size_t number) {
    static const size_t extra_cores[] = {1, 2, 3, 7, 63};
    uint64_t seed = subject->check.seed << 32 ^ number, dtypes = subject->info->def->dtypes & GE_DTYPES_ALL;
    Random random = {seed};
    Case test = {number % subject->examples.count, .seed = seed};
    if (!dtypes) dtypes = GE_DTYPES_ALL;
    test.dtype =
        dtype_in(GE_DT_FLOAT, dtypes) && random_below(&random, 2) ? GE_DT_FLOAT : (GEDataType)pick_bit(&random, dtypes);
    test.platform = random_below(&random, COUNT_OF(platforms));
    test.extra_cores = PICK(&random, extra_cores);
    test.has_edge_values = !random_below(&random, 3);
    test.has_weights = !random_below(&random, 3);
    test.flipped_attrs = random_below(&random, 2) ? (uint32_t)draw(&random) : 0;
    choose_sizes(subject, &test, &random);
    return test;
}

Options case_options(const Subject *subject, const Case *test) {
    Options options = subject->options;
    options.threads = 1 + (int64_t)test->extra_cores;
    options.isa = platforms[test->platform].isa;
    options.l1_bytes = platforms[test->platform].l1;
    options.l2_bytes = platforms[test->platform].l2;
    options.l3_bytes = platforms[test->platform].l3;
    return options;
}

/* A reference in double would not overflow where the kernel does, so it is spared the huge values. */
static double edge_value(Random *random, GEDataType dtype, bool may_be_huge) {
    static const double modest[] = {0, -0.0, 1, -1, NAN, INFINITY, -INFINITY};
    static const double huge[] = {FLT_MAX, -FLT_MAX, FLT_MIN, FLT_TRUE_MIN, 1e4, -1e4};
    if (may_be_huge && random_below(random, 2)) return PICK(random, huge);
    return dtype_in(dtype, GE_DTYPES_FLOAT) ? PICK(random, modest) : modest[random_below(random, 4)];
}

GETensor *case_input(const Subject *subject, const Case *test, size_t position) {
    const ExampleInput *input = &example_of(subject, test)->inputs.items[position];
    GETensorDesc desc = input_desc(input, test);
    GETensor *tensor = tensor_allocate(&desc);
    Random random = {test->seed * 1000003 + position + 1};
    bool is_real = dtype_in(desc.dtype, GE_DTYPES_FLOAT), is_signed = dtype_in(desc.dtype, GE_DTYPES_SIGNED);
    double low = is_real ? -2 : is_signed ? -9 : 0, high = is_real || desc.dtype == GE_DT_BOOL ? 2 : 10;
    if (input->has_range) low = term_value(input->low, test->sizes), high = term_value(input->high, test->sizes);
    for (size_t i = 0, count = tensor ? tensor->size / dtype_size(desc.dtype) : 0; i < count; i++) {
        double value = low + (high - low) * (double)(int64_t)(draw(&random) >> 11) * 0x1p-53;
        if (!is_real) value = floor(value);
        if (input->values.count)
            value = term_value(input->values.items[i % input->values.count], test->sizes);
        else if (test->has_edge_values && !input->has_range && !random_below(&random, MAX(MIN(count, 64) / 4, 2)))
            value = edge_value(&random, desc.dtype, !subject->check.reference);
        element_set_real(desc.dtype, tensor->data, i, value);
    }
    return tensor;
}

GEStatus case_attrs(const Subject *subject, const Case *test, Arena *arena, GEAttr **out_attrs) {
    const Example *example = example_of(subject, test);
    size_t count = example->attrs.count;
    GEAttr *attrs = *out_attrs = ARENA_NEW(arena, GEAttr, count + subject->info->attr_count + 1);
    if (!attrs) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) attrs[i] = example->attrs.items[i];
    for (size_t i = 0; i < subject->info->attr_count; i++) {
        GEAttr declared = subject->info->attrs[i].value;
        if (declared.type == GE_ATTR_BOOL && test->flipped_attrs >> i % 32 & 1 &&
            !attr_find(attrs, count, declared.name))
            attrs[count++] = GE_BOOL(declared.name, !declared.integer);
    }
    return GE_SUCCESS;
}

const GEPortInfo *case_port(const Subject *subject, const Case *test, size_t position) {
    const GEOpInfo *info = subject->info;
    size_t count = example_of(subject, test)->inputs.count, spare = count - MIN(count, info->input_count);
    for (size_t port = 0; port < info->input_count; port++) {
        size_t members = 1 + (info->inputs[port].kind == GE_PORT_DYNAMIC ? spare : 0);
        if (position < members) return &info->inputs[port];
        position -= members;
    }
    return NULL;
}

/* ---- Describing ---- */

#define APPEND(format, ...) error_set("%s" format, GEGetErrorMsg(), __VA_ARGS__)

static void describe_input(const Subject *subject, const Case *test, size_t position) {
    enum { MOST_VALUES_SHOWN = 8 };
    GETensor *tensor = case_input(subject, test, position);
    if (!tensor) return;
    size_t count = tensor->size / dtype_size(tensor->desc.dtype);
    APPEND("%s %s", case_port(subject, test, position)->name, desc_to_string(&tensor->desc).text);
    for (size_t i = 0; count <= MOST_VALUES_SHOWN && i < count; i++)
        APPEND("%s%g%s", i ? ", " : " = {", element_get_real(tensor->desc.dtype, tensor->data, i),
               i + 1 < count ? "" : "}");
    GETensorDestroy(tensor);
}

static void describe_attr(const GEAttr *attr) {
    APPEND("; %s=", attr->name);
    if (attr->type == GE_ATTR_INT) APPEND("%" PRId64, attr->integer);
    if (attr->type == GE_ATTR_FLOAT) APPEND("%g", attr->real);
    if (attr->type == GE_ATTR_BOOL) APPEND("%s", attr->integer ? "true" : "false");
    if (attr->type == GE_ATTR_STRING) APPEND("\"%s\"", attr->string);
    if (attr->type == GE_ATTR_TYPE) APPEND("%s", GEDataTypeName((GEDataType)attr->integer));
    if (attr->type < GE_ATTR_LIST_INT) return;
    APPEND("%s", "[");
    for (size_t i = 0; attr->type <= GE_ATTR_LIST_FLOAT && i < attr->count; i++)
        APPEND("%s%g", i ? "," : "", attr->type == GE_ATTR_LIST_INT ? (double)attr->integers[i] : attr->reals[i]);
    APPEND("%s", attr->type <= GE_ATTR_LIST_FLOAT ? "]" : "...]");
}

void case_describe(const Subject *subject, const Case *test) {
    const Example *example = example_of(subject, test);
    for (size_t i = 0, shown = 0; i < example->inputs.count; i++) {
        if (example->inputs.items[i].is_omitted || !case_port(subject, test, i)) continue;
        if (shown++) APPEND("%s", test->has_weights ? ", const " : ", ");
        describe_input(subject, test, i);
    }
    Arena arena = {0};
    GEAttr *attrs;
    if (!case_attrs(subject, test, &arena, &attrs))
        for (; attrs->name; attrs++) describe_attr(attrs);
    arena_free(&arena);
    Options options = case_options(subject, test);
    GEPlatformInfo platform = platform_describe(&options);
    APPEND("%s\non: minige.threads=%zu", test->has_edge_values ? "; with edge values such as 0, NaN and infinity" : "",
           platform.core_count);
    if (test->platform)
        APPEND(" minige.isa=%s minige.l1Bytes=%zu minige.l2Bytes=%zu minige.l3Bytes=%zu", isa_name(platform.isa),
               platform.l1_bytes, platform.l2_bytes, platform.l3_bytes);
}
