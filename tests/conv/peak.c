#include "peak.h"

#include "timing.h"

#include <pthread.h>

enum { CHAINS = 12, ROUNDS = 2000000, TRIALS = 20, MAX_THREADS = 256 };

/* Returns the operations that it did. The chains are independent, and start apart so that none can stand for another.
 */
#define DEFINE_CHAINS(name, bytes, multiply_add, ...)                                                                  \
    __VA_ARGS__ static double name(void) {                                                                             \
        typedef float Vector __attribute__((vector_size(bytes)));                                                      \
        static volatile float unknown = 0.5f;                                                                          \
        Vector sums[CHAINS], half = unknown - (Vector){0};                                                             \
        for (int i = 0; i < CHAINS; i++) sums[i] = half * (float)i;                                                    \
        for (int round = 0; round < ROUNDS; round++)                                                                   \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = multiply_add(half, sums[i], half);     \
        for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];                                                           \
        return sums[0][0] > 0 ? 2.0 * ROUNDS * CHAINS * (bytes) / sizeof(float) : 0;                                   \
    }

#ifdef __aarch64__
#include <arm_neon.h>
#define NARROW_MULTIPLY_ADD(a, b, c) vfmaq_f32(b, a, c)
#else
#define NARROW_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif
DEFINE_CHAINS(baseline_chains, 16, NARROW_MULTIPLY_ADD, )

#ifdef __x86_64__
#include <immintrin.h>
DEFINE_CHAINS(avx2_chains, 32, _mm256_fmadd_ps, __attribute__((target("avx2,fma"))))
DEFINE_CHAINS(avx512_chains, 64, _mm512_fmadd_ps, __attribute__((target("avx512f"))))
#endif

static double widest_chains(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return avx512_chains();
    if (__builtin_cpu_supports("avx2")) return avx2_chains();
#endif
    return baseline_chains();
}

static void *measure_thread(void *rate) {
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = seconds_now(), operations = widest_chains(), now = operations / (seconds_now() - start);
        if (now > *(double *)rate) *(double *)rate = now;
    }
    return NULL;
}

double measure_peak(size_t threads) {
    pthread_t workers[MAX_THREADS];
    double rates[MAX_THREADS] = {0}, total = 0;
    size_t started = 0;
    while (started < threads && started < MAX_THREADS &&
           !pthread_create(&workers[started], NULL, measure_thread, &rates[started]))
        started++;
    for (size_t i = 0; i < started; i++) {
        pthread_join(workers[i], NULL);
        total += rates[i];
    }
    return total;
}
