/* Checkpoints. A safetensors file is a 64-bit length, that many bytes of JSON that place each tensor, and the data. */
#include "base/error.h"
#include "graph/dtype.h"
#include "graph/graph.h"
#include "io/tensor/replace.h"
#include "io/tensor/stored.h"
#include "session/session.h"

#include <cJSON.h>
#include <ge/checkpoint.h>
#include <stdlib.h>
#include <string.h>

#define METADATA "__metadata__"
#define FORMAT_PREFIX "minige.format." /* and the variable's name: a metadata key whose value is a GEFormat */

enum { MAX_HEADER_BYTES = 100000000 }; /* the format's own limit */

static const char dtype_names[GE_DT_MAX][5] = {
    [GE_DT_FLOAT] = "F32",  [GE_DT_FLOAT16] = "F16", [GE_DT_DOUBLE] = "F64", [GE_DT_BF16] = "BF16",
    [GE_DT_BOOL] = "BOOL",  [GE_DT_INT8] = "I8",     [GE_DT_INT16] = "I16",  [GE_DT_INT32] = "I32",
    [GE_DT_INT64] = "I64",  [GE_DT_UINT8] = "U8",    [GE_DT_UINT16] = "U16", [GE_DT_UINT32] = "U32",
    [GE_DT_UINT64] = "U64",
};

/* ---- Saving ---- */

typedef struct {
    const char *const *names;
    GETensor *const *values;
    size_t count;
} Variables;

/* The widest elements come first, which aligns every tensor. */
#define FOR_EACH_IN_FILE_ORDER(i, variables)                                                                           \
    for (size_t width = sizeof(uint64_t); width; width /= 2)                                                           \
        for (size_t i = 0; i < (variables)->count; i++)                                                                \
            if (dtype_size((variables)->values[i]->desc.dtype) == width)

static bool add_sizes(cJSON *object, const char *key, const int64_t *sizes, int count) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (int i = 0; array && i < count; i++)
        if (!cJSON_AddItemToArray(array, cJSON_CreateNumber((double)sizes[i]))) return false;
    return array;
}

/* The header's first member is its metadata. */
static bool add_format(cJSON *header, const char *name, GEFormat format) {
    Arena arena = {0};
    const char *key = arena_format(&arena, FORMAT_PREFIX "%s", name), *value = arena_format(&arena, "%d", format);
    bool is_added = key && value && cJSON_AddStringToObject(header->child, key, value);
    arena_free(&arena);
    return is_added;
}

static bool add_entry(cJSON *header, const char *name, const GETensor *value, size_t offset) {
    const GETensorDesc *desc = &value->desc;
    cJSON *entry = cJSON_AddObjectToObject(header, name);
    return cJSON_AddStringToObject(entry, "dtype", dtype_names[desc->dtype]) &&
           add_sizes(entry, "shape", desc->shape.dims, desc->shape.rank) &&
           add_sizes(entry, "data_offsets", (int64_t[]){(int64_t)offset, (int64_t)(offset + value->size)}, 2) &&
           add_format(header, name, desc->format);
}

static char *print_header(const Variables *variables) {
    cJSON *header = cJSON_CreateObject();
    bool is_whole = cJSON_AddObjectToObject(header, METADATA);
    size_t offset = 0;
    FOR_EACH_IN_FILE_ORDER(i, variables) {
        is_whole = is_whole && add_entry(header, variables->names[i], variables->values[i], offset);
        offset += variables->values[i]->size;
    }
    char *text = is_whole ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    return text;
}

static GEStatus write_variables(FILE *stream, const void *content) {
    const Variables *variables = content;
    for (size_t i = 0; i < variables->count; i++)
        if (strcmp(variables->names[i], METADATA) == 0) return INVALID("safetensors reserves the name " METADATA);
    char *header = print_header(variables);
    if (!header) return FAIL(GE_MEMALLOC_FAILED, "out of memory for the header");
    uint64_t length = round_up(strlen(header), sizeof length);
    fwrite(&length, sizeof length, 1, stream);
    if (length <= MAX_HEADER_BYTES) fprintf(stream, "%-*s", (int)length, header);
    cJSON_free(header);
    if (length > MAX_HEADER_BYTES) return INVALID("the header would exceed %d bytes", MAX_HEADER_BYTES);
    FOR_EACH_IN_FILE_ORDER(i, variables) { write_elements(stream, variables->values[i]); }
    return GE_SUCCESS;
}

static GEStatus save_variables(const char *const *names, GETensor *const *values, size_t count, void *path) {
    return replace_file(path, write_variables, &(Variables){names, values, count}, true);
}

GEStatus GESessionSaveVariables(GESession *session, const char *path) {
    if (!session || !path) return null_argument(session ? "path" : "session");
    return session_visit_variables(session, save_variables, (void *)path);
}

/* ---- Restoring ---- */

typedef struct {
    const char *name;
    StoredTensor stored;
} Entry;

typedef struct {
    Arena arena;
    SharedFile *file;
    size_t data_start;
    cJSON *header;
    LIST(Entry) entries;
    const char **names;
    GETensor **values;
} Restore;

static int by_name(const void *a, const void *b) { return strcmp(((const Entry *)a)->name, ((const Entry *)b)->name); }

static int by_position(const void *a, const void *b) {
    const StoredTensor *x = &((const Entry *)a)->stored, *y = &((const Entry *)b)->stored;
    return x->start != y->start ? (x->start > y->start) - (x->start < y->start) : (x->end > y->end) - (x->end < y->end);
}

static GEStatus read_header(Restore *restore) {
    uint64_t length;
    size_t size = shared_file_size(restore->file);
    if (size < sizeof length) return INVALID("it has only %zu bytes, too few for a safetensors file", size);
    TRY(shared_file_read(restore->file, 0, &length, sizeof length));
    if (length > MIN(size - sizeof length, MAX_HEADER_BYTES))
        return INVALID("it is cut short or is no safetensors file: its header claims %zu of its %zu bytes",
                       (size_t)length, size);
    char *text = ARENA_NEW(&restore->arena, char, length + 1);
    if (!text) return GE_MEMALLOC_FAILED;
    TRY(shared_file_read(restore->file, sizeof length, text, length));
    restore->data_start = sizeof length + length;
    restore->header = cJSON_ParseWithOpts(text, NULL, true);
    return cJSON_IsObject(restore->header) ? GE_SUCCESS : INVALID("its header is not a JSON object");
}

static GEStatus parse_sizes(const cJSON *entry, const char *key, int capacity, int64_t *out_sizes, int *out_count) {
    const cJSON *array = cJSON_GetObjectItemCaseSensitive(entry, key);
    if (!cJSON_IsArray(array)) return INVALID("expected an array as %s", key);
    *out_count = 0;
    for (const cJSON *item = array->child; item; item = item->next) {
        double size = cJSON_GetNumberValue(item);
        if (*out_count == capacity) return INVALID("expected at most %d numbers in %s", capacity, key);
        if (!(size >= 0 && size < 0x1p53) || size != (double)(int64_t)size)
            return INVALID("expected whole numbers from 0 up in %s, got %g", key, size);
        out_sizes[(*out_count)++] = (int64_t)size;
    }
    return GE_SUCCESS;
}

static GEStatus parse_entry(const cJSON *entry, size_t data_start, StoredTensor *stored) {
    const char *dtype_name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    if (!dtype_name || !*dtype_name) return INVALID("it has no dtype");
    int dtype = 0, count;
    while (dtype < GE_DT_MAX && strcmp(dtype_name, dtype_names[dtype]) != 0) dtype++;
    if (dtype == GE_DT_MAX) return INVALID("the dtype '%s' is not supported", dtype_name);
    stored->desc = (GETensorDesc){.format = GE_FORMAT_ND, .dtype = (GEDataType)dtype};
    TRY(parse_sizes(entry, "shape", GE_MAX_RANK, stored->desc.shape.dims, &stored->desc.shape.rank));

    int64_t offsets[2];
    TRY(parse_sizes(entry, "data_offsets", 2, offsets, &count));
    if (count != 2 || offsets[0] > offsets[1]) return INVALID("expected a start and an end in data_offsets");
    stored->start = data_start + (size_t)offsets[0];
    stored->end = data_start + (size_t)offsets[1];
    return GE_SUCCESS;
}

static GEStatus parse_entries(Restore *restore) {
    TRY(LIST_RESERVE(&restore->arena, restore->entries, (size_t)cJSON_GetArraySize(restore->header) + 1));
    for (const cJSON *item = restore->header->child; item; item = item->next) {
        if (strcmp(item->string, METADATA) == 0) continue;
        Entry *entry = &restore->entries.items[restore->entries.count++];
        entry->name = item->string;
        GEStatus status = parse_entry(item, restore->data_start, &entry->stored);
        if (status != GE_SUCCESS) return FAIL_WITHIN(status, "tensor '%s'", entry->name);
    }
    return GE_SUCCESS;
}

/* The tensors must fill the file with no gap or overlap, so a header cannot ask for more memory than the file has. */
static GEStatus check_layout(Restore *restore) {
    qsort(restore->entries.items, restore->entries.count, sizeof(Entry), by_position);
    size_t end = restore->data_start, size = shared_file_size(restore->file);
    for (size_t i = 0; i < restore->entries.count; i++) {
        const Entry *entry = &restore->entries.items[i];
        if (entry->stored.start != end)
            return INVALID("expected tensor '%s' at byte %zu, got %zu", entry->name, end, entry->stored.start);
        end = entry->stored.end;
    }
    return end == size ? GE_SUCCESS : INVALID("its header describes %zu bytes, but it has %zu", end, size);
}

static GEStatus sort_by_name(Restore *restore) {
    Entry *entries = restore->entries.items;
    qsort(entries, restore->entries.count, sizeof *entries, by_name);
    for (size_t i = 1; i < restore->entries.count; i++)
        if (by_name(&entries[i - 1], &entries[i]) == 0)
            return INVALID("it has two tensors named '%s'", entries[i].name);
    return GE_SUCCESS;
}

static Entry *find_entry(const Restore *restore, const char *name) {
    return bsearch(&(Entry){.name = name}, restore->entries.items, restore->entries.count, sizeof(Entry), by_name);
}

/* A variable keeps its format unless the file names one, and never changes its dtype or shape. */
static GEStatus match_variables(const char *const *names, GETensor *const *values, size_t count, void *restore) {
    for (size_t i = 0; i < count; i++) {
        Entry *entry = find_entry(restore, names[i]);
        if (!entry) continue;
        if (!desc_accepts(&values[i]->desc, &entry->stored.desc))
            return INVALID("variable '%s' is %s, but the file has %s", names[i], desc_to_string(&values[i]->desc).text,
                           desc_to_string(&entry->stored.desc).text);
        entry->stored.desc.format = values[i]->desc.format;
    }
    return GE_SUCCESS;
}

static GEStatus parse_formats(const Restore *restore) {
    const cJSON *metadata = cJSON_GetObjectItemCaseSensitive(restore->header, METADATA);
    for (const cJSON *item = cJSON_IsObject(metadata) ? metadata->child : NULL; item; item = item->next) {
        if (strncmp(item->string, FORMAT_PREFIX, strlen(FORMAT_PREFIX)) != 0) continue;
        Entry *entry = find_entry(restore, item->string + strlen(FORMAT_PREFIX));
        char *text = cJSON_GetStringValue(item), *end = text;
        long long format = text ? strtoll(text, &end, 10) : 0;
        if (end == text || *end || format != (GEFormat)format)
            return INVALID("expected a format's number in the metadata '%s'", item->string);
        if (entry) entry->stored.desc.format = (GEFormat)format;
    }
    return GE_SUCCESS;
}

static GEStatus restore_variables(Restore *restore, GESession *session) {
    TRY(read_header(restore));
    TRY(parse_entries(restore));
    TRY(check_layout(restore));
    TRY(sort_by_name(restore));
    TRY(session_visit_variables(session, match_variables, restore));
    TRY(parse_formats(restore));

    size_t count = restore->entries.count;
    restore->names = ARENA_NEW(&restore->arena, const char *, count);
    restore->values = ARENA_NEW(&restore->arena, GETensor *, count);
    if (!restore->names || !restore->values) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) {
        restore->names[i] = restore->entries.items[i].name;
        restore->values[i] = stored_tensor_read(restore->file, &restore->entries.items[i].stored);
        if (!restore->values[i]) return FAIL_WITHIN(GE_FAILED, "tensor '%s'", restore->names[i]);
    }
    return GESessionSetVariables(session, restore->names, restore->values, count);
}

GEStatus GESessionRestoreVariables(GESession *session, const char *path) {
    if (!session || !path) return null_argument(session ? "path" : "session");
    Restore restore = {.file = shared_file_open(path)};
    if (!restore.file) return GE_FAILED;
    GEStatus status = restore_variables(&restore, session);
    for (size_t i = 0; restore.values && i < restore.entries.count; i++) GETensorDestroy(restore.values[i]);
    cJSON_Delete(restore.header);
    shared_file_release(restore.file);
    arena_free(&restore.arena);
    return status == GE_SUCCESS ? status : FAIL_WITHIN(status, "cannot restore '%s'", path);
}
