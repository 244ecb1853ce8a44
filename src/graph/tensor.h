#pragma once

#include "base/file.h"

#include <ge/tensor.h>
#include <stdatomic.h>

/* A tensor that the engine shares (an attribute's, a folded constant) is never written again. */
struct GETensor {
    GETensorDesc desc;
    void *data; /* NULL while the data is only in `file` */
    size_t size, capacity;
    uint64_t serial; /* unique in the process */
    atomic_int references;
    bool is_wrapped;
    void (*release)(void *data, void *user);
    void *user;
    SharedFile *file;
    size_t file_offset;
};

#define UNKNOWN_DESC ((GETensorDesc){{GE_UNKNOWN_RANK, {0}}, GE_FORMAT_ND, GE_DT_UNDEFINED, GE_PLACEMENT_HOST})

GEStatus shape_get_elements(const GEShape *shape, size_t *out_elements);

/* Checks that a tensor can have this desc, and gives its size. */
GEStatus desc_get_bytes(const GETensorDesc *desc, size_t *out_bytes);

/* Whether `actual` has the dtype and the dims that `declared` knows. */
bool desc_accepts(const GETensorDesc *declared, const GETensorDesc *actual);

typedef struct {
    char text[sizeof(GEShapeString) + 24];
} DescString;
DescString desc_to_string(const GETensorDesc *desc); /* "float32 [2,3]" */

/* The indices of the element at a flat index: "[1,2]". */
GEShapeString position_text(const GEShape *shape, size_t index);

size_t tensor_elements(const GETensor *tensor);

GETensor *tensor_allocate(const GETensorDesc *desc);         /* with dirty data */
GETensor *tensor_allocate_weights(const GETensorDesc *desc); /* the same, for data that is written once */

/* A tensor whose bytes stay in `file` until tensor_load needs them. Only an attribute may hold one. */
GETensor *tensor_in_file(const GETensorDesc *desc, SharedFile *file, size_t offset);

/* A new reference to the tensor, or to a copy in memory if it is in a file. */
GETensor *tensor_load(const GETensor *tensor);

/* GETensorDestroy drops a reference. */
GETensor *tensor_retain(const GETensor *tensor);

/* Readies a slot for a result of `bytes`: fills a NULL one, grows the engine's own, refuses a small wrapped one. The
 * slot keeps its placement and loses its contents. */
GEStatus tensor_prepare_slot(GETensor **slot, const GETensorDesc *desc, size_t bytes);
GEStatus tensor_copy_to_slot(GETensor **slot, const GETensor *source);
