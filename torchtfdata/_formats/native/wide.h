/* WIDE before a function compiles it again for newer x86 processors, and picks one as the module loads. */
#pragma once

#include <stdint.h>

#if defined(__GNUC__) && !defined(__clang__)
/* Fused multiply-adds would round differently from TensorFlow. */
#pragma GCC optimize("O3", "no-trapping-math", "fp-contract=off")
#endif

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
#include <immintrin.h>
#define HAS_SHUFFLES
#if __GNUC__ >= 12
#define WIDE __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define WIDE __attribute__((target_clones("avx2", "default")))
#endif
#else
#define WIDE
#endif

enum { LINE = 64 }; /* Of the cache. A vector that lies across two takes twice as long. */

static inline void *aligned(void *memory) { return (char *)memory + (-(uintptr_t)memory & (LINE - 1)); }

/* Runs STATEMENT for each `i` below a small constant. Unrolled first, as GCC would have it, it would not vectorise. */
#ifdef __GNUC__
#define IN_ONE_VECTOR(n, STATEMENT) _Pragma("GCC unroll 1") for (int i = 0; i < (n); i++) STATEMENT
#else
#define IN_ONE_VECTOR(n, STATEMENT) for (int i = 0; i < (n); i++) STATEMENT
#endif

/* Runs STATEMENT for each `i` below `n`, some twice, so it must not read what it writes. The last block overlaps the
 * one before: with wide vectors, a loop over the odd entries would take as long as all the others. */
#define IN_BLOCKS(n, STATEMENT)                                                  \
    do {                                                                         \
        if ((n) < 64) {                                                          \
            for (Py_ssize_t i = 0; i < (n); i++) STATEMENT; \
            break;                                                               \
        }                                                                        \
        for (Py_ssize_t next = 0; next < (n); next += 64) {                      \
            const Py_ssize_t block = next < (n) - 64 ? next : (n) - 64;          \
            for (int lane = 0; lane < 64; lane++) {                              \
                const Py_ssize_t i = block + lane;                               \
                STATEMENT;                                                       \
            }                                                                    \
        }                                                                        \
    } while (0)
