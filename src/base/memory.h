/* The one door for allocation. A call that fails returns NULL or GE_MEMALLOC_FAILED and sets the error message. */
#pragma once

#include "base/base.h"

/* No machine has this much, and sums of a few such sizes cannot overflow. */
#define MOST_BYTES ((size_t)1 << 46)

void *memory_allocate(size_t count, size_t size); /* zeroed */
void *memory_allocate_buffer(size_t bytes);       /* dirty and cache-line aligned, for tensor data */
void *memory_allocate_weights(size_t bytes);      /* the same, for data that is written once */
char *memory_copy_string(const char *text);
void memory_free(void *memory);

#define NEW(type, count) ((type *)memory_allocate(count, sizeof(type)))

/* Memory that is freed all at once. {0} is an empty arena. */
typedef struct {
    struct ArenaChunk *chunks;
    char *next, *end;
    size_t total;
} Arena;

void *arena_allocate(Arena *arena, size_t count, size_t size); /* zeroed and 8-byte aligned */
void *arena_copy(Arena *arena, const void *data, size_t count, size_t size);
char *arena_copy_string(Arena *arena, const char *text);
char *arena_format(Arena *arena, const char *format, ...) GE_PRINTF(2);
void arena_free(Arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_allocate(arena, count, sizeof(type)))

/* A growing array in an arena. {0} is an empty list. */
#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

/* Makes room for `needed` zeroed items. */
GEStatus list_reserve(Arena *arena, void *items_address, size_t *capacity, size_t needed, size_t size);

#define LIST_RESERVE(arena, list, needed)                                                                              \
    list_reserve(arena, &(list).items, &(list).capacity, needed, sizeof *(list).items)
#define LIST_PUSH(arena, list, ...)                                                                                    \
    (LIST_RESERVE(arena, list, (list).count + 1) ? GE_MEMALLOC_FAILED                                                  \
                                                 : ((list).items[(list).count++] = (__VA_ARGS__), GE_SUCCESS))
