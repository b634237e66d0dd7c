/* From coefficients to pixels, in AVX2. Each step rounds as libjpeg-turbo's does, so the pixels are TensorFlow's. */
#pragma once

#include <immintrin.h>
#include <stdint.h>
#include <string.h>

typedef __m256i Lanes; /* Mostly 16 of 16 bits: a row of each of two blocks. */

#define PLUS _mm256_add_epi16
#define MINUS _mm256_sub_epi16
#define ALL _mm256_set1_epi16
#define LOAD(from) _mm256_loadu_si256((const void *)(from))
#define STORE(to, lanes) _mm256_storeu_si256((void *)(to), lanes)
#define WIDENED(bytes) _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)(bytes)))
#define INLINE static inline __attribute__((always_inline))

INLINE void transpose(Lanes v[8]) {
    Lanes pairs[8], fours[8];
    for (int n = 0; n < 8; n += 2)
        pairs[n] = _mm256_unpacklo_epi16(v[n], v[n + 1]), pairs[n + 1] = _mm256_unpackhi_epi16(v[n], v[n + 1]);
    for (int half = 0; half < 8; half += 4)
        for (int n = 0; n < 2; n++) {
            fours[half + 2 * n] = _mm256_unpacklo_epi32(pairs[half + n], pairs[half + n + 2]);
            fours[half + 2 * n + 1] = _mm256_unpackhi_epi32(pairs[half + n], pairs[half + n + 2]);
        }
    for (int n = 0; n < 4; n++)
        v[2 * n] = _mm256_unpacklo_epi64(fours[n], fours[n + 4]), v[2 * n + 1] = _mm256_unpackhi_epi64(fours[n], fours[n + 4]);
}

/* `x * factor / 256`, rounded down. */
INLINE Lanes scaled(Lanes x, int factor) { return _mm256_mulhi_epi16(_mm256_slli_epi16(x, 2), ALL(factor * 64)); }

/* The inverse transform of Arai, Agui and Nakajima, whose input has been scaled. Its factors have 8 bits. */
INLINE void fast_transform(Lanes v[8]) {
    const Lanes sum04 = PLUS(v[0], v[4]), less04 = MINUS(v[0], v[4]), sum26 = PLUS(v[2], v[6]);
    const Lanes turned26 = MINUS(scaled(MINUS(v[2], v[6]), 362), sum26);
    const Lanes even[4] = {PLUS(sum04, sum26), PLUS(less04, turned26), MINUS(less04, turned26), MINUS(sum04, sum26)};
    const Lanes sum53 = PLUS(v[5], v[3]), less53 = MINUS(v[5], v[3]), sum17 = PLUS(v[1], v[7]), less17 = MINUS(v[1], v[7]);
    const Lanes shared = scaled(PLUS(less53, less17), 473);
    Lanes odd[4] = {PLUS(sum17, sum53)};
    odd[1] = MINUS(PLUS(MINUS(scaled(less53, -413), less53), shared), odd[0]);
    odd[2] = MINUS(scaled(MINUS(sum17, sum53), 362), odd[1]);
    odd[3] = MINUS(MINUS(shared, scaled(less17, 277)), odd[2]);
    for (int n = 0; n < 4; n++) v[n] = PLUS(even[n], odd[n]), v[7 - n] = MINUS(even[n], odd[n]);
}

typedef struct {
    Lanes low, high; /* Of 32 bits. */
} Sums;

INLINE Sums weighed(Lanes a, int of_a, Lanes b, int of_b) {
    const Lanes weights = _mm256_set1_epi32((int)((uint32_t)(uint16_t)of_b << 16 | (uint16_t)of_a));
    return (Sums){_mm256_madd_epi16(_mm256_unpacklo_epi16(a, b), weights), _mm256_madd_epi16(_mm256_unpackhi_epi16(a, b), weights)};
}
INLINE Sums total(Sums a, Sums b) { return (Sums){_mm256_add_epi32(a.low, b.low), _mm256_add_epi32(a.high, b.high)}; }
INLINE Sums excess(Sums a, Sums b) { return (Sums){_mm256_sub_epi32(a.low, b.low), _mm256_sub_epi32(a.high, b.high)}; }

INLINE Lanes rounded(Sums s, int shift) {
    const Lanes half = _mm256_set1_epi32(1 << (shift - 1));
    s = total(s, (Sums){half, half});
    return _mm256_packs_epi32(_mm256_srai_epi32(s.low, shift), _mm256_srai_epi32(s.high, shift));
}

/* That of Loeffler, Ligtenberg and Moschytz, with its factors of 13 bits multiplied out. */
INLINE void accurate_transform(Lanes v[8], int shift) {
    const Sums sum04 = weighed(PLUS(v[0], v[4]), 8192, v[4], 0), less04 = weighed(MINUS(v[0], v[4]), 8192, v[4], 0);
    const Sums outer = weighed(v[2], 10703, v[6], 4433), inner = weighed(v[2], 4433, v[6], -10704);
    const Sums even[4] = {total(sum04, outer), total(less04, inner), excess(less04, inner), excess(sum04, outer)};
    const Lanes sum73 = PLUS(v[7], v[3]), sum51 = PLUS(v[5], v[1]);
    const Sums first = weighed(sum73, -6436, sum51, 9633), second = weighed(sum73, 9633, sum51, 6437);
    const Sums odd[4] = {total(weighed(v[7], -7373, v[1], 4926), second), total(weighed(v[5], -20995, v[3], 4177), first),
                         total(weighed(v[5], -4176, v[3], -20995), second), total(weighed(v[7], -4927, v[1], -7373), first)};
    for (int n = 0; n < 4; n++) v[n] = rounded(total(even[n], odd[n]), shift), v[7 - n] = rounded(excess(even[n], odd[n]), shift);
}

/* Two blocks become 8 rows of 16 samples, and are zeros afterwards. */
INLINE void to_samples(int16_t *pair, const int16_t *steps, int is_fast, uint8_t *out, ptrdiff_t stride) {
    Lanes v[8];
    for (int n = 0; n < 8; n++) {
        v[n] = _mm256_mullo_epi16(LOAD(pair + 16 * n), LOAD(steps + 16 * n));
        STORE(pair + 16 * n, _mm256_setzero_si256());
    }
    if (is_fast) {
        fast_transform(v), transpose(v), fast_transform(v);
        for (int n = 0; n < 8; n++) v[n] = _mm256_srai_epi16(v[n], 5);
    } else {
        accurate_transform(v, 11), transpose(v), accurate_transform(v, 18);
    }
    transpose(v);
    for (int n = 0; n < 8; n += 2) {
        const Lanes bytes = _mm256_xor_si256(_mm256_packs_epi16(v[n], v[n + 1]), _mm256_set1_epi8(-128));
        const Lanes rows = _mm256_permute4x64_epi64(bytes, 0xD8);
        _mm_storeu_si128((void *)(out + n * stride), _mm256_castsi256_si128(rows));
        _mm_storeu_si128((void *)(out + (n + 1) * stride), _mm256_extracti128_si256(rows, 1));
    }
}

/* Three parts of `near` and one of `far`, with the first and the last sum repeated on either side. */
INLINE void blend_rows(const uint8_t *near, const uint8_t *far, int count, int16_t *sums) {
    for (int x = 0; x < count; x += 16) STORE(sums + x, PLUS(_mm256_mullo_epi16(WIDENED(near + x), ALL(3)), WIDENED(far + x)));
    sums[-1] = sums[0], sums[count] = sums[count - 1];
}

/* The same across, for the even and the odd pixels of 32. They round in turn up and down. */
INLINE void blend_columns(const int16_t *sums, int is_tall, Lanes out[2]) {
    const Lanes own = _mm256_mullo_epi16(LOAD(sums), ALL(3));
    out[0] = _mm256_srai_epi16(PLUS(PLUS(own, LOAD(sums - 1)), ALL((is_tall ? 8 : 4) - 16 * 128)), 4);
    out[1] = _mm256_srai_epi16(PLUS(PLUS(own, LOAD(sums + 1)), ALL((is_tall ? 7 : 8) - 16 * 128)), 4);
}

INLINE void even_and_odd(const uint8_t *samples, int centre, Lanes out[2]) {
    out[0] = MINUS(_mm256_and_si256(LOAD(samples), ALL(255)), ALL(centre));
    out[1] = MINUS(_mm256_srli_epi16(LOAD(samples), 8), ALL(centre));
}

/* 32 pixels by JFIF's equations, with 16 bits after the point. `blue` and `red` are centred on zero. */
INLINE void to_rgb(const Lanes luma[2], const Lanes blue[2], const Lanes red[2], uint8_t *out) {
    Lanes rgb[3][2], bytes[3], thirds[3];
    for (int n = 0; n < 2; n++) {
        const Lanes rest = _mm256_srai_epi16(PLUS(_mm256_mulhi_epi16(PLUS(red[n], red[n]), ALL(26345)), ALL(1)), 1);
        rgb[0][n] = PLUS(PLUS(luma[n], red[n]), rest);
        rgb[1][n] = PLUS(MINUS(luma[n], red[n]), rounded(weighed(blue[n], -22554, red[n], 18734), 16));
        rgb[2][n] = PLUS(PLUS(luma[n], PLUS(blue[n], blue[n])), _mm256_mulhrs_epi16(blue[n], ALL(-7471)));
    }
    for (int c = 0; c < 3; c++) bytes[c] = _mm256_packus_epi16(rgb[c][0], rgb[c][1]); /* In each half: 8 even, 8 odd. */
#define SOURCE(i, c) ((i) % 3 == (c) ? (i) / 6 + (i) / 3 % 2 * 8 : -1)
#define FOUR(i, c) SOURCE(i, c), SOURCE(i + 1, c), SOURCE(i + 2, c), SOURCE(i + 3, c)
#define HALF(i, c) FOUR(i, c), FOUR(i + 4, c), FOUR(i + 8, c), FOUR(i + 12, c)
#define SPREAD(i, c) _mm256_shuffle_epi8(bytes[c], _mm256_setr_epi8(HALF(i, c), HALF(i, c)))
#define THIRD(i) (SPREAD(i, 0) | SPREAD(i, 1) | SPREAD(i, 2))
    thirds[0] = THIRD(0), thirds[1] = THIRD(16), thirds[2] = THIRD(32);
    STORE(out, _mm256_permute2x128_si256(thirds[0], thirds[1], 0x20));
    STORE(out + 32, _mm256_permute2x128_si256(thirds[2], thirds[0], 0x30));
    STORE(out + 64, _mm256_permute2x128_si256(thirds[1], thirds[2], 0x31));
}
