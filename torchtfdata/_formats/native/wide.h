/* WIDE before a function compiles it again for newer x86 processors, and picks one as the module loads. */
#pragma once

#include <stdint.h>

#if defined(__GNUC__) && !defined(__clang__)
/* Fused multiply-adds would round differently from TensorFlow. */
#pragma GCC optimize("O3", "unroll-loops", "no-trapping-math", "fp-contract=off")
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
