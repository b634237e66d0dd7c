/* Changes of colour, on runs of float32 pixels. */
#pragma once

#include "pixels.h"

/* A run of this many floats holds whole pixels of 1, 2, 3 or 4 channels, and whole vectors. */
enum { RUN = 48, RUNS_PER_SUM = 32 };

/* Fills a run with the mean of each of up to 4 channels. */
WIDE static void find_means(const float *in, Size pixels, Size channels, float *means) {
    const Size length = pixels * channels, whole = length - length % RUN;
    double totals[4] = {0};
    for (Size start = 0; start < whole; start += RUN * RUNS_PER_SUM) { /* Short float sums lose few digits. */
        float sums[RUN] = {0};
        for (Size i = start; i < LESSER(whole, start + RUN * RUNS_PER_SUM); i += RUN)
            for (int k = 0; k < RUN; k++) sums[k] += in[i + k];
        for (Size c = 0; c < channels; c++)
            for (Size k = c; k < RUN; k += channels) totals[c] += sums[k];
    }
    for (Size i = whole; i < length; i++) totals[i % channels] += in[i];
    for (int k = 0; k < RUN; k++) means[k] = k < channels ? (float)(totals[k] / pixels) : means[k - channels];
}

WIDE static void contrast_of(const float *in, Size length, const float *restrict means, float factor, float *restrict out) {
    const Size whole = length - length % RUN;
    for (Size i = 0; i < whole; i += RUN)
        for (int k = 0; k < RUN; k++) out[i + k] = (in[i + k] - means[k]) * factor + means[k];
    for (Size i = whole; i < length; i++) out[i] = (in[i] - means[i - whole]) * factor + means[i - whole];
}

WIDE static void saturate_plainly(const float *in, Size pixels, float factor, float *restrict out) {
    for (Size i = 0; i < 3 * pixels; i += 3) {
        const float r = in[i], g = in[i + 1], b = in[i + 2];
        const float most = GREATER(GREATER(r, g), b), range = most - LESSER(LESSER(r, g), b);
        const float wanted = GREATER(LESSER(range * factor, most), 0.0f);
        const float gain = wanted / (range > 0 ? range : 1.0f);
        out[i] = most - (most - r) * gain;
        out[i + 1] = most - (most - g) * gain;
        out[i + 2] = most - (most - b) * gain;
    }
}

/* How far a channel lies below the largest, as a share of the range, `sixths` (0 to 12) along the colour wheel. */
static inline float shortfall(float sixths) {
    const float at = sixths >= 6 ? sixths - 6 : sixths, ramp = LESSER(at, 4 - at);
    return GREATER(LESSER(ramp, 1.0f), 0.0f);
}

WIDE static void turn_plainly(const float *in, Size pixels, float turn, float *restrict out) {
    for (Size i = 0; i < 3 * pixels; i += 3) {
        const float r = in[i], g = in[i + 1], b = in[i + 2];
        const float most = GREATER(GREATER(r, g), b), range = most - LESSER(LESSER(r, g), b);
        const float rise = r == most ? g - b : g == most ? b - r : r - g, base = r == most ? 0.f : g == most ? 2.f : 4.f;
        float hue = base + rise / (range > 0 ? range : 1.0f) + 6 * turn + 12;
        hue -= 6 * (float)(int)(hue * (1.0f / 6));
        out[i] = most - range * shortfall(hue + 5);
        out[i + 1] = most - range * shortfall(hue + 3);
        out[i + 2] = most - range * shortfall(hue + 1);
    }
}

#ifdef HAS_SHUFFLES
/* The same arithmetic for 16 pixels at a time. The compiler's own vectors spend most of their time on masks. */
#define WIDEST __attribute__((target("avx512f")))
#define ALL _mm512_set1_ps
#define LANES(F, k) _mm512_setr_epi32(F(0, k), F(1, k), F(2, k), F(3, k), F(4, k), F(5, k), F(6, k), F(7, k), F(8, k), \
                                      F(9, k), F(10, k), F(11, k), F(12, k), F(13, k), F(14, k), F(15, k))
/* Three vectors are permuted in two steps: the first takes from two of them, and the second adds the third. */
#define PLANE_FIRST(lane, k) (3 * lane + k)
#define PLANE_SECOND(lane, k) (3 * lane + k < 32 ? lane : 3 * lane + k - 16)
#define PIXELS_FIRST(lane, k) ((16 * k + lane) / 3 + (16 * k + lane) % 3 * 16)
#define PIXELS_SECOND(lane, k) ((16 * k + lane) % 3 < 2 ? lane : (16 * k + lane) / 3 + 16)
#define PERMUTED(v, WAY, k) \
    _mm512_permutex2var_ps(_mm512_permutex2var_ps(v[0], LANES(WAY##_FIRST, k), v[1]), LANES(WAY##_SECOND, k), v[2])

WIDEST static inline __m512 shortfalls(__m512 sixths) {
    const __m512 at = _mm512_mask_sub_ps(sixths, _mm512_cmp_ps_mask(sixths, ALL(6), _CMP_GE_OQ), sixths, ALL(6));
    return _mm512_max_ps(_mm512_min_ps(_mm512_min_ps(at, 4 - at), ALL(1)), ALL(0));
}

/* Returns how many pixels it did. */
WIDEST static Size recolour_blocks(const float *in, Size pixels, int is_hue, float amount, float *out) {
    for (Size i = 0; i + 48 <= 3 * pixels; i += 48) {
        const __m512 given[3] = {_mm512_loadu_ps(in + i), _mm512_loadu_ps(in + i + 16), _mm512_loadu_ps(in + i + 32)};
        const __m512 r = PERMUTED(given, PLANE, 0), g = PERMUTED(given, PLANE, 1), b = PERMUTED(given, PLANE, 2);
        const __m512 most = _mm512_max_ps(_mm512_max_ps(r, g), b), range = most - _mm512_min_ps(_mm512_min_ps(r, g), b);
        const __m512 divisor = _mm512_mask_mov_ps(ALL(1), _mm512_cmp_ps_mask(range, ALL(0), _CMP_GT_OQ), range);
        __m512 made[3];
        if (is_hue) {
            const __mmask16 is_red = _mm512_cmpeq_ps_mask(r, most), is_green = _mm512_cmpeq_ps_mask(g, most);
            const __m512 rise = _mm512_mask_sub_ps(_mm512_mask_sub_ps(r - g, is_green, b, r), is_red, g, b);
            const __m512 base = _mm512_maskz_mov_ps(~is_red, _mm512_mask_mov_ps(ALL(4), is_green, ALL(2)));
            __m512 hue = base + rise / divisor + 6 * amount + 12;
            hue -= 6 * _mm512_cvtepi32_ps(_mm512_cvttps_epi32(hue * (1.0f / 6)));
            for (int c = 0; c < 3; c++) made[c] = most - range * shortfalls(hue + (float)(5 - 2 * c));
        } else {
            const __m512 gain = _mm512_max_ps(_mm512_min_ps(range * amount, most), ALL(0)) / divisor;
            made[0] = most - (most - r) * gain, made[1] = most - (most - g) * gain, made[2] = most - (most - b) * gain;
        }
        _mm512_storeu_ps(out + i, PERMUTED(made, PIXELS, 0));
        _mm512_storeu_ps(out + i + 16, PERMUTED(made, PIXELS, 1));
        _mm512_storeu_ps(out + i + 32, PERMUTED(made, PIXELS, 2));
    }
    return pixels - pixels % 16;
}
#endif

/* Turns the hue of RGB pixels, or scales their saturation. */
static void recolour(const float *in, Size pixels, int is_hue, float amount, float *out) {
    Size done = 0;
#ifdef HAS_SHUFFLES
    if (vector_bits >= 512 && __builtin_cpu_supports("avx512f")) done = recolour_blocks(in, pixels, is_hue, amount, out);
#endif
    if (done < pixels) (is_hue ? turn_plainly : saturate_plainly)(in + 3 * done, pixels - done, amount, out + 3 * done);
}
