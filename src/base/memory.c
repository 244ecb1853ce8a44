#include "base/memory.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, SMALLEST_CHUNK = 2048, LARGEST_CHUNK = 256 << 10 };

static bool is_too_large(size_t count, size_t size, size_t *out_bytes) {
    return __builtin_mul_overflow(count, size, out_bytes) || *out_bytes > MOST_BYTES;
}

static void *out_of_memory(size_t count, size_t size) {
    return FAIL_NULL("out of memory: cannot allocate %.0f bytes", (double)count * (double)size);
}

void *memory_allocate(size_t count, size_t size) {
    size_t bytes;
    void *memory = is_too_large(count, size, &bytes) ? NULL : calloc(1, MAX(bytes, 1));
    return memory ? memory : out_of_memory(count, size);
}

static void *allocate_aligned(size_t bytes, size_t alignment) {
    void *memory;
    if (bytes > MOST_BYTES || posix_memalign(&memory, alignment, MAX(bytes, 1))) return out_of_memory(1, bytes);
    return memory;
}

/* Huge pages spare the TLB. */
void *memory_allocate_buffer(size_t bytes) {
    void *memory = allocate_aligned(bytes, bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE);
    if (memory && bytes >= HUGE_PAGE) madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

/* Weights are read in order, so huge pages gain little. And a virtual machine hands its free huge pages back to the
 * host, which can make filling them several times slower. */
void *memory_allocate_weights(size_t bytes) { return allocate_aligned(bytes, CACHE_LINE); }

char *memory_copy_string(const char *text) {
    size_t bytes = strlen(text) + 1;
    char *copy = NEW(char, bytes);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

void memory_free(void *memory) { free(memory); }

typedef struct ArenaChunk {
    struct ArenaChunk *next;
    char data[];
} ArenaChunk;

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (is_too_large(count, size, &bytes)) return out_of_memory(count, size);
    bytes = round_up(MAX(bytes, 1), 8);
    if (bytes > (uintptr_t)arena->end - (uintptr_t)arena->next) {
        size_t usual = MIN(MAX(arena->total, SMALLEST_CHUNK), LARGEST_CHUNK), capacity = MAX(usual, bytes);
        ArenaChunk *chunk = memory_allocate(1, sizeof *chunk + capacity);
        if (!chunk) return NULL;
        chunk->next = arena->chunks;
        arena->chunks = chunk;
        arena->total += capacity;
        if (bytes >= usual) return chunk->data;
        arena->next = chunk->data;
        arena->end = chunk->data + capacity;
    }
    arena->next += bytes;
    return arena->next - bytes;
}

void *arena_copy(Arena *arena, const void *data, size_t count, size_t size) {
    void *copy = arena_allocate(arena, count, size);
    return copy && count ? memcpy(copy, data, count * size) : copy;
}

char *arena_copy_string(Arena *arena, const char *text) { return arena_copy(arena, text, strlen(text) + 1, 1); }

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = ARENA_NEW(arena, char, bytes);
    if (!text) return NULL;
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

void arena_free(Arena *arena) {
    ArenaChunk *chunk = arena->chunks;
    *arena = (Arena){0};
    for (ArenaChunk *next; chunk; chunk = next) {
        next = chunk->next;
        memory_free(chunk);
    }
}

GEStatus list_reserve(Arena *arena, void *items_address, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity) return GE_SUCCESS;
    size_t grown = MAX(needed, 2 * *capacity);
    void *old, *items = arena_allocate(arena, grown, size);
    if (!items) return GE_MEMALLOC_FAILED;
    memcpy(&old, items_address, sizeof old);
    if (old) memcpy(items, old, *capacity * size);
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return GE_SUCCESS;
}
