/* WIDE before a function compiles it a second time for newer x86 processors, and picks one as the module loads. */
#pragma once

#if defined(__GNUC__) && !defined(__clang__)
/* Fused multiply-adds would round differently from TensorFlow. */
#pragma GCC optimize("O3", "unroll-loops", "no-trapping-math", "fp-contract=off")
#endif

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
#include <immintrin.h>
#define HAS_SHUFFLES
#if __GNUC__ >= 12
#define WIDE __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define WIDE __attribute__((target_clones("avx2", "default")))
#endif
#else
#define WIDE
#endif
