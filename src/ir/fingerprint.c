#include "ir/fingerprint.h"

#include "graph/attr.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { LARGEST_HASHED_TENSOR = 128 };

typedef enum { OF_NODE, OF_CONTENT, OF_IDENTITY, OF_INPUT } Kind;

/* Most things fit one buffer, and one call on it is much cheaper than xxHash's streaming interface. */
typedef struct {
    uint64_t words[16];
    size_t count;
} Hasher;

static Fingerprint hash_bytes(const void *data, size_t bytes) {
    XXH128_hash_t hash = XXH3_128bits(data, bytes);
    return (Fingerprint){hash.low64, hash.high64};
}

static Fingerprint finish(const Hasher *hasher) { return hash_bytes(hasher->words, hasher->count * sizeof(uint64_t)); }

static void add_word(Hasher *hasher, uint64_t word) {
    if (hasher->count == COUNT_OF(hasher->words)) {
        Fingerprint so_far = finish(hasher);
        *hasher = (Hasher){{so_far.low, so_far.high}, 2};
    }
    hasher->words[hasher->count++] = word;
}

static void add_fingerprint(Hasher *hasher, Fingerprint fingerprint) {
    add_word(hasher, fingerprint.low);
    add_word(hasher, fingerprint.high);
}

static void add_bytes(Hasher *hasher, const void *data, size_t bytes) {
    add_fingerprint(hasher, hash_bytes(bytes ? data : "", bytes));
}

static void add_shape(Hasher *hasher, const GEShape *shape) {
    add_word(hasher, (uint64_t)shape->rank);
    for (int axis = 0; axis < shape->rank; axis++) add_word(hasher, (uint64_t)shape->dims[axis]);
}

static void add_attr(Hasher *hasher, const GEAttr *attr) {
    /* A declared name is the prototype's own string. */
    if (attr->name[0] == '_')
        add_bytes(hasher, attr->name, strlen(attr->name));
    else
        add_word(hasher, (uintptr_t)attr->name);
    switch (attr->type) {
    case GE_ATTR_FLOAT: add_bytes(hasher, &attr->real, sizeof attr->real); break;
    case GE_ATTR_STRING: add_bytes(hasher, attr->string, strlen(attr->string)); break;
    case GE_ATTR_TENSOR: add_fingerprint(hasher, fingerprint_of_tensor(attr->tensor)); break;
    case GE_ATTR_LIST_STRING:
        for (size_t i = 0; i < attr->count; i++) add_bytes(hasher, attr->strings[i], strlen(attr->strings[i]));
        break;
    case GE_ATTR_LIST_INT:
    case GE_ATTR_LIST_FLOAT:
    case GE_ATTR_LIST_BOOL: add_bytes(hasher, attr->integers, attr->count * attr_element_size(attr->type)); break;
    default: add_word(hasher, (uint64_t)attr->integer);
    }
}

Fingerprint fingerprint_of_node(const Node *node) {
    bool is_unique = node->is_root || node->op->computes_shapes;
    Hasher hasher = {{OF_NODE, (uintptr_t)node->op, is_unique ? (uintptr_t)node : node->output_count}, 3};
    for (size_t i = 0; i < node->input_count; i++)
        add_fingerprint(&hasher, node->inputs[i] ? node->inputs[i]->fingerprint : (Fingerprint){0});
    for (size_t i = 0; i < node->attr_count; i++) add_attr(&hasher, &node->attrs[i]);
    if (node->formats) add_bytes(&hasher, node->formats, (node->input_count + node->output_count) * sizeof(GEFormat));
    if (node->port_starts) add_bytes(&hasher, node->port_starts, node->op->info.input_count * sizeof(uint32_t));
    if (node->op->role == ROLE_ELEMENT || node->op->role == ROLE_VIEW) {
        add_word(&hasher, node->view_offset + (uint64_t)node->opcode);
        add_word(&hasher, node->outputs->dtype);
        add_shape(&hasher, node->outputs->shape);
    }
    return finish(&hasher);
}

Fingerprint fingerprint_of_content(const GETensorDesc *desc, const void *data, size_t bytes) {
    Hasher hasher = {{OF_CONTENT, desc->dtype}, 2};
    add_shape(&hasher, &desc->shape);
    add_bytes(&hasher, data, bytes);
    return finish(&hasher);
}

Fingerprint fingerprint_of_tensor(const GETensor *tensor) {
    if (tensor->size > LARGEST_HASHED_TENSOR || tensor->file)
        return finish(&(Hasher){{OF_IDENTITY, tensor->serial}, 2});
    return fingerprint_of_content(&tensor->desc, tensor->data, tensor->size);
}

Fingerprint fingerprint_of_input(size_t number) { return finish(&(Hasher){{OF_INPUT, number}, 2}); }
