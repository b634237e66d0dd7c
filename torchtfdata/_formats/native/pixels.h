/* What the loops over pictures share. */
#pragma once

#include <stdlib.h>

#include "formulas.h"

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

/* Rows of floats are read and written in whole vectors, so their buffers end with this many spare entries. */
enum { SLACK = 64 };

/* The widest vectors that may be used, in bits. Tests lower it. */
static int vector_bits = 512;

/* Four floats: a pixel, with what follows it. */
#ifdef __GNUC__
typedef float Quad __attribute__((vector_size(16)));
static inline Quad plus_share(Quad sum, const void *values, float share) {
    Quad pixel;
    memcpy(&pixel, values, sizeof pixel);
    return sum + pixel * share;
}
#else
typedef struct {
    float c[4];
} Quad;
static inline Quad plus_share(Quad sum, const void *values, float share) {
    for (int c = 0; c < 4; c++) sum.c[c] += ((const float *)values)[c] * share;
    return sum;
}
#endif

/* Runs STATEMENT with `bytes` known to the compiler for the usual pixels, so that it inlines memcpy. */
#define FOR_PIXEL_SIZE(size, STATEMENT)                          \
    switch (size) {                                              \
        case 1: { const Size bytes = 1; STATEMENT; break; }      \
        case 3: { const Size bytes = 3; STATEMENT; break; }      \
        case 4: { const Size bytes = 4; STATEMENT; break; }      \
        case 12: { const Size bytes = 12; STATEMENT; break; }    \
        default: { const Size bytes = size; STATEMENT; }         \
    }

/* Between values of `from` and of `to` bytes. */
WIDE static void copy_row(const char *restrict in, Size from, Size length, char *restrict out, Size to) {
    if (from == to) memcpy(out, in, length * to);
    else if (from == 1) IN_BLOCKS(length, ((float *)out)[i] = (uint8_t)in[i]);
    else IN_BLOCKS(length, out[i] = (char)(int32_t)((const float *)in)[i]);
}
