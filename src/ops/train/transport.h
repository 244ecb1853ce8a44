/* What the MPI module gives the library. Every call returns NULL, or the text of its error. */
#pragma once

#include <ge/tensor.h>

typedef enum { REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MAX, REDUCE_MIN } Reduction;

/* `count` is the elements that one rank contributes to a gather or keeps of a scatter, else all of them. Reductions
 * take the dtypes that the elementwise engine computes in. */
typedef struct {
    const void *from; /* may be `to` in an all-reduce; a broadcast works on `to` alone */
    void *to;
    int count;
    GEDataType dtype;
    int element_bytes;
    Reduction reduction;
    int root;
} Message;

typedef struct {
    /* Initialises MPI unless the program has. `leave` is called before MPI ends; if that is up to the module, it ends
     * MPI only if `leave` returns true. */
    const char *(*start)(bool (*leave)(void), int *out_rank, int *out_size);

    const char *(*all_reduce)(const Message *message);
    const char *(*all_gather)(const Message *message);
    const char *(*reduce_scatter)(const Message *message);
    const char *(*broadcast)(const Message *message);
} Transport;

GE_API extern const Transport minige_transport;
