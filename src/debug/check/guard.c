/* Guard pages, and the signals that tell of a stray access or a crash. Only the child process uses this state. */
#include "debug/check/trial.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* Wide, so that an access that is off by a whole stride lands in it too. */
enum { GUARD_BYTES = 16 << 20 };

static struct {
    Verdict *verdict;
    char *regions[MOST_GUARDED];
    const Guarded *buffers[MOST_GUARDED];
    size_t buffer_count, block;
    const GEContext *volatile context; /* while a block runs */
    const char *volatile stray;        /* the first address outside that it touched */
} guard;

Verdict *guard_verdict(void) { return guard.verdict; }

void guard_end(void) {
    guard.verdict->is_finished = true;
    if (!guard.context) fflush(stdout); /* what the author's hooks have printed */
    _exit(0);
}

void convict(GEFault fault, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    guard.verdict->result.fault = fault;
    vsnprintf(guard.verdict->message, sizeof guard.verdict->message, format, arguments);
    va_end(arguments);
    guard_end();
}

BlockName block_name(const GEContext *context, size_t block) {
    const Node *node = context->node;
    BlockName name;
    char stage[32] = "", kernel[80] = "";
    if (node->launch->stage_count > 1) snprintf(stage, sizeof stage, " in stage %zu", context->stage);
    if (node->op != node->origin->op) snprintf(kernel, sizeof kernel, " of its %s", kernel_name(node));
    snprintf(name.text, sizeof name.text, "block %zu of %zu%s (tiling key %" PRIu64 "%s)", block,
             node->launch->blocks[context->stage], stage, node->launch->key, kernel);
    return name;
}

static const Guarded *buffer_near(const char *address) {
    for (size_t i = 0; guard.context && i < guard.buffer_count; i++)
        if ((uintptr_t)address - ((uintptr_t)guard.regions[i] - GUARD_BYTES) < LARGEST_GUARDED + 2 * GUARD_BYTES)
            return guard.buffers[i];
    return NULL;
}

static _Noreturn void convict_stray(const GEContext *context, bool is_write) {
    const Guarded *buffer = buffer_near(guard.stray);
    ptrdiff_t offset = guard.stray - buffer->data, unit = (ptrdiff_t)buffer->unit;
    convict(is_write ? GE_FAULT_WRITE_OUTSIDE : GE_FAULT_READ_OUTSIDE, "%s %s outside %s: %s %td, where it has %zu",
            block_name(context, guard.block).text, is_write ? "writes" : "reads", buffer->name,
            buffer->value ? "element" : "byte", (offset < 0 ? offset - unit + 1 : offset) / unit,
            buffer->bytes / buffer->unit);
}

/* A stray access gets a readable page and another try, so that only a write comes back here. */
static void on_signal(int number, siginfo_t *info, void *unused) {
    const char *address = info->si_addr;
    bool is_access = number == SIGSEGV || number == SIGBUS;
    if (guard.stray) convict_stray(guard.context, is_access && address == guard.stray);
    if (is_access && buffer_near(address)) {
        guard.stray = address;
        mprotect((char *)address - (uintptr_t)address % (uintptr_t)getpagesize(), 1, PROT_READ);
        return;
    }
    BlockName culprit =
        guard.context ? block_name(guard.context, guard.block) : (BlockName){"a hook other than the kernel"};
    if (number == SIGALRM) convict(GE_FAULT_HANG, "%s does not end", culprit.text);
    convict(GE_FAULT_CRASH, "%s crashes: %s", culprit.text,
            is_access          ? "it touches an address far from every tensor"
            : number == SIGFPE ? "it divides an integer by zero"
                               : strsignal(number));
}

void guard_begin(Verdict *verdict) {
    static char stack[1 << 16]; /* a kernel may have used up its own */
    guard.verdict = verdict;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM, 0}; *number;
         number++) {
        sigaction(*number, &action, NULL);
        sigaddset(&signals, *number);
    }
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

GEStatus guard_adopt(Guarded *buffer, size_t number) {
    if (number >= MOST_GUARDED || buffer->padded_bytes > LARGEST_GUARDED)
        return FAIL(GE_MEMALLOC_FAILED, "the check takes at most %d tensors in a launch, of up to %d MB",
                    MOST_GUARDED - 2, LARGEST_GUARDED >> 20);
    if (!guard.regions[number]) {
        char *all = mmap(NULL, LARGEST_GUARDED + 2 * GUARD_BYTES, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (all == MAP_FAILED || mprotect(all + GUARD_BYTES, LARGEST_GUARDED, PROT_READ | PROT_WRITE) != 0)
            return FAIL(GE_MEMALLOC_FAILED, "cannot map memory for the check: %m");
        guard.regions[number] = all + GUARD_BYTES;
    }
    buffer->region = guard.regions[number];
    guard.buffers[number] = buffer;
    return GE_SUCCESS;
}

void guard_place(Guarded *buffer, bool guards_start) {
    buffer->data = buffer->region + (guards_start ? 0 : LARGEST_GUARDED - buffer->padded_bytes);
}

GEStatus guard_run_block(GEContext *context, size_t block, size_t count) {
    guard.buffer_count = count;
    guard.block = block;
    guard.context = context;
    GEStatus status = node_run_block(context, block, 0);
    if (guard.stray) convict_stray(context, false);
    guard.context = NULL;
    return status;
}
