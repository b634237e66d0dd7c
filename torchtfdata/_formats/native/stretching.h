/* Resizing along a row: from uint8 or float32 pixels to float32 ones, each made of a few taps. */
#pragma once

#include "pixels.h"

typedef struct {
    Size low, high;
    float share;
} Between;

static Between between(Size place, float scale, int half_pixel, Size limit) {
    const float at = half_pixel ? ((float)place + 0.5f) * scale - 0.5f : (float)place * scale;
    const Size below = (Size)at - (at < 0), above = below + (at > (float)below);
    return (Between){LESSER(GREATER(below, 0), limit - 1), LESSER(above, limit - 1), at - (float)below};
}

static inline int is_within(float at, Size size) { return at >= 0 && at <= size - 1; }

static Between around(float at, Size size) {
    if (!is_within(at, size)) return (Between){at > 0 ? size - 1 : 0, at > 0 ? size - 1 : 0, 0};
    const Size low = LESSER((Size)at, size - 1);
    return (Between){low, LESSER(low + (at > low), size - 1), at - low};
}

/* For each of `width` pixels, `span` places in the source row, counted in values, and their weights. With `mixes`,
 * there are two, and the first weight is the share of the way from one to the other. */
typedef struct {
    int32_t *places;
    float *weights;
    Size width, span, channels, source_length;
    int mixes;
    enum { PLAINLY, BY_SHUFFLES, BY_PAIRS, BY_FOURS } way;
    void *plan;
} Across;

static inline void weigh(const Across *a, const float *restrict in, Size channels, Size span, float *restrict out) {
    const int32_t *restrict places = a->places;
    const float *restrict weights = a->weights;
    for (Size x = 0, width = a->width; x < width; x++, places += span, weights += span)
        for (Size first = 0; first < channels; first += 4) {
            Quad sum = {0};
            for (Size k = 0; k < span; k++) sum = plus_share(sum, in + places[k] + first, weights[k]);
            memcpy(out + x * channels + first, &sum, sizeof sum);
        }
}

static inline void mix(const Across *a, const float *restrict in, Size channels, float *restrict out) {
    const int32_t *restrict places = a->places;
    const float *restrict weights = a->weights;
    for (Size x = 0, width = a->width; x < width; x++)
        for (Size first = 0; first < channels; first += 4) {
            float left[4], right[4], mixed[4];
            memcpy(left, in + places[2 * x] + first, sizeof left);
            memcpy(right, in + places[2 * x + 1] + first, sizeof right);
            for (int c = 0; c < 4; c++) mixed[c] = left[c] + (right[c] - left[c]) * weights[2 * x];
            memcpy(out + x * channels + first, mixed, sizeof mixed);
        }
}

WIDE static void stretch_plainly(const Across *a, const float *restrict in, float *restrict out) {
    if (a->mixes && a->channels == 3) mix(a, in, 3, out);
    else if (a->mixes) mix(a, in, a->channels, out);
    else if (a->channels == 3 && a->span == 4) weigh(a, in, 3, 4, out);
    else if (a->channels == 3) weigh(a, in, 3, a->span, out);
    else weigh(a, in, a->channels, a->span, out);
}

/* Eight values of a stretched row of bytes. Each half finds its sources within 16 bytes from `start`. */
typedef struct {
    uint8_t low[32], high[32];
    float share[8];
    Size start[2];
} Shuffle;

/* One tap of 16 values, whose sources lie within two or four vectors from a start. */
typedef struct {
    int32_t places[16];
    float weights[16];
} Picks;

/* Enough for either kind of plan: the taps, and after them each start. */
static inline Size plan_bytes(Size length, Size span) { return (length / 16 + 1) * (GREATER(span, 2) * sizeof(Picks) + LINE); }

#ifdef HAS_SHUFFLES
/* False if the picture shrinks so much that the sources lie too far apart. */
static int plan_shuffles(Across *a) {
    const Size length = a->width * a->channels, last_start = a->source_length - 16;
    if (last_start < 0) return 0;
    Shuffle *plan = memset(a->plan, 0, (length + 7) / 8 * sizeof *plan);
    for (Size i = 0, x = 0, c = 0; i < length; i++) {
        Shuffle *s = plan + i / 8;
        if (i % 4 == 0) s->start[i / 4 % 2] = LESSER(a->places[2 * x], last_start);
        const Size low = a->places[2 * x] + c - s->start[i / 4 % 2], high = low + a->places[2 * x + 1] - a->places[2 * x];
        if (low < 0 || high > 15) return 0;
        const uint32_t zeros = 0x80808000, low_mask = zeros | low, high_mask = zeros | high;
        memcpy(s->low + i % 8 * 4, &low_mask, 4);
        memcpy(s->high + i % 8 * 4, &high_mask, 4);
        s->share[i % 8] = a->weights[2 * x];
        if (++c == a->channels) c = 0, x++;
    }
    return 1;
}

__attribute__((target("avx2"))) static void shuffle_row(const char *in, const Shuffle *s, Size length, float *out) {
    for (Size i = 0; i < length; i += 8, s++) {
        const __m256i bytes = _mm256_inserti128_si256(
            _mm256_castsi128_si256(_mm_loadu_si128((const void *)(in + s->start[0]))),
            _mm_loadu_si128((const void *)(in + s->start[1])), 1);
        const __m256 left = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const void *)s->low)));
        const __m256 right = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const void *)s->high)));
        _mm256_storeu_ps(out + i, left + (right - left) * _mm256_loadu_ps(s->share));
    }
}

/* How many values the widest block reaches over. */
__attribute__((target("avx512f"))) static int plan_picks(Across *a) {
    const Size length = a->width * a->channels, blocks = (length + 15) / 16;
    Picks *picks = a->plan;
    int32_t *starts = (int32_t *)(picks + blocks * a->span), reach = 0, x = 0, c = 0;
    for (Size block = 0; block < blocks; block++, picks += a->span) {
        for (int lane = 0; lane < 16; lane++) {
            for (Size k = 0; k < a->span; k++)
                picks[k].places[lane] = a->places[x * a->span + k] + c, picks[k].weights[lane] = a->weights[x * a->span + k];
            if (16 * block + lane + 1 < length && ++c == a->channels) c = 0, x++;
        }
        int32_t least = INT32_MAX, most = 0;
        for (Size k = 0; k < a->span; k++) {
            const __m512i places = _mm512_loadu_si512(picks[k].places);
            least = LESSER(least, _mm512_reduce_min_epi32(places)), most = GREATER(most, _mm512_reduce_max_epi32(places));
        }
        for (Size k = 0; k < a->span; k++)
            for (int lane = 0; lane < 16; lane++) picks[k].places[lane] -= least;
        starts[block] = least, reach = GREATER(reach, most - least + 1);
    }
    return reach;
}

__attribute__((target("avx512f"), always_inline)) static inline __m512 picked(const __m512 *from, const Picks *p, int fours) {
    const __m512i places = _mm512_loadu_si512(p->places);
    const __m512 near = _mm512_permutex2var_ps(from[0], places, from[1]);
    if (!fours) return near;
    const __mmask16 is_far = _mm512_test_epi32_mask(places, _mm512_set1_epi32(32));
    return _mm512_mask_mov_ps(near, is_far, _mm512_permutex2var_ps(from[2], places, from[3]));
}

#define PICK_BLOCKS(FOURS, MIXES)                                                                        \
    for (Size block = 0; block < blocks; block++, picks += span) {                                       \
        __m512 from[4], sum = _mm512_setzero_ps();                                                       \
        for (int n = 0; n < 2 + 2 * FOURS; n++) from[n] = _mm512_loadu_ps(in + starts[block] + 16 * n);  \
        if (MIXES) {                                                                                     \
            const __m512 left = picked(from, picks, FOURS);                                              \
            sum = left + (picked(from, picks + 1, FOURS) - left) * _mm512_loadu_ps(picks->weights);      \
        }                                                                                                \
        for (Size k = 0; !MIXES && k < span; k++)                                                        \
            sum += picked(from, picks + k, FOURS) * _mm512_loadu_ps(picks[k].weights);                   \
        _mm512_storeu_ps(out + 16 * block, sum);                                                         \
    }

__attribute__((target("avx512f"))) static void pick_blocks(const Across *a, const float *in, float *out) {
    const Size blocks = (a->width * a->channels + 15) / 16, span = a->span;
    const Picks *picks = a->plan;
    const int32_t *starts = (const int32_t *)(picks + blocks * span);
    if (a->way == BY_PAIRS && a->mixes) PICK_BLOCKS(0, 1)
    else if (a->way == BY_PAIRS) PICK_BLOCKS(0, 0)
    else if (a->mixes) PICK_BLOCKS(1, 1)
    else PICK_BLOCKS(1, 0)
}
#endif

/* After the taps were filled in. */
static void plan_across(Across *a, int reads_bytes) {
    a->way = PLAINLY;
#ifdef HAS_SHUFFLES
    const int reach = vector_bits >= 512 && __builtin_cpu_supports("avx512f") ? plan_picks(a) : INT32_MAX;
    if (reach <= 64) a->way = reach <= 32 ? BY_PAIRS : BY_FOURS;
    else if (reads_bytes && a->mixes && vector_bits >= 256 && __builtin_cpu_supports("avx2") && plan_shuffles(a))
        a->way = BY_SHUFFLES;
#endif
}

/* `wide` has room for the source row as floats, and may be that row. */
static void stretch(const Across *a, const char *in, Size item, float *wide, float *out) {
#ifdef HAS_SHUFFLES
    if (a->way == BY_SHUFFLES) return shuffle_row(in, a->plan, a->width * a->channels, out);
#endif
    if (in != (char *)wide) copy_row(in, item, a->source_length, (char *)wide, sizeof(float));
#ifdef HAS_SHUFFLES
    if (a->way != PLAINLY) return pick_blocks(a, wide, out);
#endif
    stretch_plainly(a, wide, out);
}

WIDE static void mix_rows(const float *top, const float *bottom, float share, Size length, float *restrict out) {
    IN_BLOCKS(length, out[i] = top[i] + (bottom[i] - top[i]) * share);
}

/* Adds them one after another, as TensorFlow does. All have slack. */
WIDE static void add_rows(const float *const *rows, const float *weights, Size span, Size length, float *restrict out) {
    for (Size i = 0; i < length; i += SLACK) {
        float sums[SLACK] = {0};
        for (Size k = 0; k < span; k++)
            for (int lane = 0; lane < SLACK; lane++) sums[lane] += weights[k] * rows[k][i + lane];
        memcpy(out + i, sums, sizeof sums);
    }
}
