#include "base/platform.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reads up to two numbers from the start of a file; what is missing or "max" reads as 0. */
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
    char path[PATH_MAX + 32], text[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(text, sizeof text, file)) text[0] = '\0';
    if (file) fclose(file);
    numbers[0] = strtol(text, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

static size_t within_quota(size_t cpus, long quota, long period) {
    return quota > 0 && period > 0 ? MIN(cpus, divide_up((size_t)quota, (size_t)period)) : cpus;
}

static size_t within_cgroup_quotas(size_t cpus) {
    static const char root[] = "/sys/fs/cgroup";
    char line[PATH_MAX - sizeof root], folder[PATH_MAX];
    long quota[2], period[2];
    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        bool is_unified = !strncmp(line, "0::", 3);
        const char *path = strchr(line, '/');
        if (!path || !(is_unified || strstr(line, ":cpu,") || strstr(line, ":cpu:"))) continue;
        snprintf(folder, sizeof folder, "%s%s%s", root, is_unified ? "" : "/cpu", path);
        /* A quota on any ancestor binds too. */
        for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0') {
            read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
            if (!is_unified) read_numbers(folder, "cpu.cfs_period_us", period);
            cpus = within_quota(cpus, quota[0], is_unified ? quota[1] : period[0]);
        }
    }
    if (groups) fclose(groups);
    return cpus;
}

size_t platform_cpu_count(void) {
    cpu_set_t allowed;
    long cpus = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    return within_cgroup_quotas((size_t)MAX(cpus, 1));
}

static GEIsa highest_isa(void) {
#if defined(EMULATE_KERNEL_LEVELS)
    return GE_ISA_AVX512;
#elif defined(HAVE_KERNEL_LEVELS)
#define HAS(feature) __builtin_cpu_supports(feature)
    if (!(HAS("avx2") && HAS("fma") && HAS("bmi2"))) return GE_ISA_BASELINE;
    return HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") ? GE_ISA_AVX512 : GE_ISA_AVX2;
#else
    return GE_ISA_BASELINE;
#endif
}

static size_t cache_size(int name, size_t usual) {
    long bytes = sysconf(name);
    return bytes > 0 ? (size_t)bytes : usual;
}

static GEPlatformInfo machine;

/* Once, because a virtual machine traps each query. */
static void measure_machine(void) {
    machine.isa = highest_isa();
    machine.l1_bytes = cache_size(_SC_LEVEL1_DCACHE_SIZE, 32 << 10);
    machine.l2_bytes = cache_size(_SC_LEVEL2_CACHE_SIZE, 512 << 10);
    machine.l3_bytes = cache_size(_SC_LEVEL3_CACHE_SIZE, 4 << 20);
}

GEPlatformInfo platform_describe(const Options *options) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure_machine);
    GEPlatformInfo platform = machine;
    platform.core_count = (size_t)options->threads;
    platform.isa = MIN(machine.isa, (GEIsa)options->isa);
    platform.vector_bytes = (size_t)16 << platform.isa;
    if (options->l1_bytes) platform.l1_bytes = (size_t)options->l1_bytes;
    if (options->l2_bytes) platform.l2_bytes = (size_t)options->l2_bytes;
    if (options->l3_bytes) platform.l3_bytes = (size_t)options->l3_bytes;
    return platform;
}

const char *isa_name(GEIsa isa) { return isa == GE_ISA_AVX512 ? "avx512" : isa == GE_ISA_AVX2 ? "avx2" : "baseline"; }
