#include "io/onnx/model.h"

#include "ops/onnx/dtype.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_FORMATTED = 1024 };

bool model_has_room(Model *model, size_t count, size_t size) {
    size_t limit = (size_t)MAX_STRUCTURE_MB << 20;
    if (UNLIKELY(count > limit || model->arena.total + count * size > limit))
        WIRE_FAIL(&model->wire, "the model's nodes, names and attributes take more than %d MB", MAX_STRUCTURE_MB);
    return !model->wire.status;
}

void *model_allocate(Model *model, size_t count, size_t size) {
    if (!model_has_room(model, count, size)) return NULL;
    void *memory = arena_allocate(&model->arena, MAX(count, 1), size);
    return wire_check(&model->wire, memory ? GE_SUCCESS : GE_MEMALLOC_FAILED) ? memory : NULL;
}

Symbol *model_intern(Model *model, const char *text, size_t length) {
    if (!text || !length) return NULL;
    Symbol *symbol;
    unsigned hash;
    HASH_VALUE(text, length, hash);
    HASH_FIND_BYHASHVALUE(hh, model->symbols, text, length, hash, symbol);
    if (symbol) return symbol;
    symbol = model_allocate(model, sizeof *symbol + length + 1, 1);
    if (!symbol) return NULL;
    memcpy(symbol->text, text, length);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, model->symbols, symbol->text, length, hash, symbol);
    return wire_check(&model->wire, HASH_STATUS(symbol)) ? symbol : NULL;
}

Symbol *model_format(Model *model, const char *format, ...) {
    char text[MAX_FORMATTED];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return model_intern(model, text, strlen(text));
}

Symbol *model_read_symbol(Model *model, Span span) {
    if (span.size >> 20 >= MAX_STRUCTURE_MB)
        WIRE_FAIL(&model->wire, "a name or a text takes more than %d MB", MAX_STRUCTURE_MB);
    return model_intern(model, wire_view(&model->wire, span), span.size);
}

GETensor *model_own(Model *model, GETensor *tensor) {
    if (model->tensors.count == MAX_MODEL_NODES)
        WIRE_FAIL(&model->wire, "the model has more than %d tensors", MAX_MODEL_NODES);
    if (wire_check(&model->wire, tensor ? GE_SUCCESS : GE_FAILED) &&
        wire_check(&model->wire, LIST_PUSH(&model->arena, model->tensors, tensor)))
        return tensor;
    GETensorDestroy(tensor);
    return NULL;
}

void model_refuse(Model *model, Symbol *what) {
    if (!what || what->is_refused) return;
    what->is_refused = true;
    PUSH(model, model->refused, what);
}

GEDataType model_dtype(Model *model, int64_t number) {
    static const char *const names[] = {[0] = "undefined",     [8] = "string",
                                        [14] = "complex64",    [15] = "complex128",
                                        [17] = "float8e4m3fn", [18] = "float8e4m3fnuz",
                                        [19] = "float8e5m2",   [20] = "float8e5m2fnuz",
                                        [21] = "uint4",        [22] = "int4",
                                        [23] = "float4e2m1",   [24] = "float8e8m0",
                                        [25] = "uint2",        [26] = "int2"};
    GEDataType dtype = onnx_dtype(number);
    if (dtype == GE_DT_UNDEFINED)
        model_refuse(model, (uint64_t)number < COUNT_OF(names) ? model_format(model, "data type %s", names[number])
                                                               : model_format(model, "data type %" PRId64, number));
    return dtype;
}

GEStatus model_report_refused(const Model *model) {
    enum { MAX_NAME = 100, ROOM_FOR_CONTEXT = 400 };
    if (!model->refused.count) return GE_SUCCESS;
    char list[ERROR_CAPACITY - ROOM_FOR_CONTEXT];
    size_t length = 0, listed = 0;
    for (; listed < model->refused.count && length + MAX_NAME + sizeof ", " < sizeof list; listed++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%.*s", listed ? ", " : "", MAX_NAME,
                                   model->refused.items[listed]->text);
    if (listed == model->refused.count) return FAIL(GE_UNSUPPORTED, "not supported: %s", list);
    return FAIL(GE_UNSUPPORTED, "not supported: %s and %zu more", list, model->refused.count - listed);
}

void model_free(Model *model) {
    for (size_t i = 0; i < model->tensors.count; i++) GETensorDestroy(model->tensors.items[i]);
    for (size_t i = 0; i < model->files.count; i++) shared_file_release(model->files.items[i].file);
    HASH_CLEAR(hh, model->symbols);
    arena_free(&model->arena);
    wire_close(&model->wire);
}
