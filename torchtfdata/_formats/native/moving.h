/* Moving the pixels of a row: reversing them, and putting channels side by side. */
#pragma once

#include "pixels.h"

static inline void mirror_pixels(const char *restrict in, char *restrict out, Size width, Size bytes) {
    /* Four channels move in one instruction. The next pixel overwrites the spare one, so the ends go alone. */
    const Size spare = bytes == 3 || bytes == 12 ? bytes / 3 : 0, last = width - 1;
    memcpy(out, in + last * bytes, bytes);
    for (Size x = 1; x < last; x++) memcpy(out + x * bytes, in + (last - x) * bytes, bytes + spare);
    memcpy(out + last * bytes, in, bytes);
}

#ifdef HAS_SHUFFLES
/* These reverse runs of five RGB pixels, and return how many they did. The 16th entry is overwritten by the next run. */
__attribute__((target("avx2"))) static Size mirror_bytes(const char *in, char *out, Size width) {
    const __m128i order = _mm_setr_epi8(13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0);
    Size x = 0;
    for (; x + 6 <= width; x += 5)
        _mm_storeu_si128((void *)(out + 3 * x), _mm_shuffle_epi8(_mm_loadu_si128((const void *)(in + 3 * (width - x) - 16)), order));
    return x;
}

__attribute__((target("avx512f"))) static Size mirror_floats(const float *in, float *out, Size width) {
    const __m512i order = _mm512_setr_epi32(13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0);
    Size x = 0;
    for (; x + 6 <= width; x += 5) _mm512_storeu_ps(out + 3 * x, _mm512_permutexvar_ps(order, _mm512_loadu_ps(in + 3 * (width - x) - 16)));
    return x;
}
#endif

static void mirror(const char *in, char *out, Size width, Size pixel) {
    Size done = 0;
#ifdef HAS_SHUFFLES
    if (pixel == 3 && vector_bits >= 256 && __builtin_cpu_supports("avx2")) done = mirror_bytes(in, out, width);
    if (pixel == 12 && vector_bits >= 512 && __builtin_cpu_supports("avx512f")) done = mirror_floats((const float *)in, (float *)out, width);
#endif
    if (pixel == 1 || pixel == 2 || pixel == 4 || pixel == 8) gather(in + (width - 1) * pixel, pixel, width, 1, -1, 0, out);
    else FOR_PIXEL_SIZE(pixel, mirror_pixels(in, out + done * bytes, width - done, bytes))
}

/* Writes `width` pixels of `size` bytes, `step` bytes apart. */
static void spread(const char *restrict in, Size width, Size size, Size step, char *restrict out) {
    FOR_PIXEL_SIZE(size, for (Size x = 0; x < width; x++) memcpy(out + x * step, in + x * bytes, bytes))
}

#define INTERLEAVING(T)                                                                                            \
    WIDE static void interleave_##T(const T *restrict a, const T *restrict b, const T *restrict c, Size width, T *restrict out) { \
        for (Size x = 0; x < width; x++) out[3 * x] = a[x], out[3 * x + 1] = b[x], out[3 * x + 2] = c[x];          \
    }
INTERLEAVING(uint8_t)
INTERLEAVING(uint32_t)

/* RGB bytes and a fourth. Each pixel but the last is read together with the byte after it. */
WIDE static void append_bytes(const uint8_t *restrict rgb, const uint8_t *restrict last, Size width, uint8_t *restrict out) {
    for (Size x = 0; x < width - 1; x++) memcpy(out + 4 * x, rgb + 3 * x, 4), out[4 * x + 3] = last[x];
    memcpy(out + 4 * (width - 1), rgb + 3 * (width - 1), 3), out[4 * width - 1] = last[width - 1];
}

/* `width` pixels, each made of `sizes[k]` bytes from each of the `count` parts. */
static void interleave(const char *const *parts, const Size *sizes, Size count, Size width, char *out) {
    const Size each = count == 3 && sizes[0] == sizes[1] && sizes[1] == sizes[2] ? sizes[0] : 0, tile = 512;
    const uintptr_t misaligned = each ? ((uintptr_t)parts[0] | (uintptr_t)parts[1] | (uintptr_t)parts[2]) & 3 : 0;
    if (each == 1) interleave_uint8_t((const void *)parts[0], (const void *)parts[1], (const void *)parts[2], width, (void *)out);
    else if (each == 4 && !misaligned) interleave_uint32_t((const void *)parts[0], (const void *)parts[1], (const void *)parts[2], width, (void *)out);
    else if (count == 2 && sizes[0] == 3 && sizes[1] == 1) append_bytes((const void *)parts[0], (const void *)parts[1], width, (void *)out);
    else {
        Size pixel = 0;
        for (Size k = 0; k < count; k++) pixel += sizes[k];
        for (Size x = 0; x < width; x += tile)
            for (Size k = 0, at = x * pixel; k < count; at += sizes[k++])
                spread(parts[k] + x * sizes[k], LESSER(tile, width - x), sizes[k], pixel, out + at);
    }
}
