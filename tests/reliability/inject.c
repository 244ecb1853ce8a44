#include "inject.h"

#include "base/memory.h"

#include <cJSON.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

static struct {
    atomic_bool is_armed, is_lasting;
    atomic_long successes;
} faults[FAULT_KINDS];

static atomic_size_t largest = SIZE_MAX;
static atomic_uchar garbage;
static atomic_long blocks, bytes_held;

void fault_arm(FaultKind kind, long successes, bool is_lasting) {
    faults[kind].successes = successes;
    faults[kind].is_lasting = is_lasting;
    faults[kind].is_armed = true;
}

bool fault_disarm(FaultKind kind) {
    faults[kind].is_armed = false;
    return faults[kind].successes < 0;
}

static bool strikes(FaultKind kind, int error) {
    if (!faults[kind].is_armed) return false;
    long left = faults[kind].successes--;
    if (left > 0 || (left < 0 && !faults[kind].is_lasting)) return false;
    errno = error;
    return true;
}

void limit_allocations(size_t bytes) { largest = bytes; }
void fill_buffers_with(unsigned char byte) { garbage = byte; }
long live_blocks(void) { return blocks; }
long live_bytes(void) { return bytes_held; }

#define WRAPPED(Result, name, ...)                                                                                     \
    Result __real_##name(__VA_ARGS__);                                                                                 \
    Result __wrap_##name(__VA_ARGS__);                                                                                 \
    Result __wrap_##name(__VA_ARGS__)

/* ---- Memory ---- */

static bool may_allocate(size_t bytes) { return bytes <= largest && !strikes(FAULT_ALLOCATION, ENOMEM); }

/* Relaxed, so that counting hides no race from ThreadSanitizer. */
static void *counted(void *block, long sign) {
    atomic_fetch_add_explicit(&blocks, block ? sign : 0, memory_order_relaxed);
    atomic_fetch_add_explicit(&bytes_held, sign * (long)malloc_usable_size(block), memory_order_relaxed);
    return block;
}

WRAPPED(void *, malloc, size_t bytes) { return may_allocate(bytes) ? counted(__real_malloc(bytes), 1) : NULL; }

WRAPPED(void *, calloc, size_t count, size_t size) {
    return may_allocate(count * size) ? counted(__real_calloc(count, size), 1) : NULL;
}

WRAPPED(int, posix_memalign, void **out_block, size_t alignment, size_t bytes) {
    int error = may_allocate(bytes) ? __real_posix_memalign(out_block, alignment, bytes) : ENOMEM;
    if (!error && garbage) memset(*out_block, garbage, bytes);
    if (!error) counted(*out_block, 1);
    return error;
}

WRAPPED(void, free, void *block) { __real_free(counted(block, -1)); }

/* Any allocation in an arena might be the one that needs a new chunk, so each can fail. */
static bool arena_fails(void) { return !may_allocate(0) && !memory_allocate(SIZE_MAX, 1); }

WRAPPED(void *, arena_allocate, Arena *arena, size_t count, size_t size) {
    enum { GAP = 16 }; /* which lets AddressSanitizer see an overflow inside an arena */
    if (arena_fails()) return NULL;
    if (count > UINT32_MAX || size > UINT16_MAX) return __real_arena_allocate(arena, count, size);
    char *block = __real_arena_allocate(arena, 1, count * size + GAP);
    if (block) ASAN_POISON_MEMORY_REGION(block + count * size, GAP);
    return block;
}

WRAPPED(void *, arena_copy, Arena *arena, const void *data, size_t count, size_t size) {
    return arena_fails() ? NULL : __real_arena_copy(arena, data, count, size);
}

WRAPPED(char *, arena_copy_string, Arena *arena, const char *text) {
    return arena_fails() ? NULL : __real_arena_copy_string(arena, text);
}

WRAPPED(GEStatus, list_reserve, Arena *arena, void *items, size_t *capacity, size_t needed, size_t size) {
    if (needed > *capacity && arena_fails()) return GE_MEMALLOC_FAILED;
    return __real_list_reserve(arena, items, capacity, needed, size);
}

/* cJSON is a shared library, which the linker's wrapping does not reach. */
__attribute__((constructor)) static void wrap_cjson(void) {
    cJSON_InitHooks(&(cJSON_Hooks){__wrap_malloc, __wrap_free});
}

/* ---- Threads and files ---- */

WRAPPED(int, pthread_create, pthread_t *thread, const pthread_attr_t *attr, void *(*start)(void *), void *argument) {
    return strikes(FAULT_THREAD, EAGAIN) ? EAGAIN : __real_pthread_create(thread, attr, start, argument);
}

WRAPPED(int, fchmod, int file, mode_t mode) { return strikes(FAULT_FILE, EIO) ? -1 : __real_fchmod(file, mode); }
WRAPPED(int, fsync, int file) { return strikes(FAULT_FILE, EIO) ? -1 : __real_fsync(file); }
WRAPPED(int, rename, const char *from, const char *to) {
    return strikes(FAULT_FILE, EIO) ? -1 : __real_rename(from, to);
}
