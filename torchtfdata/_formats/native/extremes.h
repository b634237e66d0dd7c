/* The largest or smallest entries along the middle axis of [outer, count, inner], or their places. */
#pragma once

#include "formulas.h"

enum { LANES = 1024, BLOCK = 64, TURNED = 128 };

typedef struct {
    Size outer, count, inner;
    int is_least;
    Size place_width; /* 4 or 8 bytes, or 0 for the values. */
} Search;

/* Of two equal entries the earlier wins. NaN is always the value, but never the place. */
#define WINS(value, best, takes_nan) (((value) > (best)) | ((takes_nan) & ((value) != (value))))

/* `FLIP(x, flip)` reverses the order or leaves it, so that every search is for the largest. */
#define SEARCHES(T, LOWEST, FLIP, FLIP_OF)                                                                            \
    /* Many searches side by side: `n` of them, whose first entries are `lane` apart. */                              \
    WIDE static void across_##T(const Search *s, const T *in, Size n, Size lane, char *out) {                         \
        const T flip = FLIP_OF(s->is_least);                                                                          \
        T best[LANES], turned[TURNED];                                                                                \
        int32_t place[LANES];                                                                                         \
        for (Size i = 0; i < n; i++) best[i] = LOWEST, place[i] = 0;                                                  \
        for (int32_t k = 0; k < s->count; k++, in += s->inner) {                                                      \
            if (lane != 1) gather(in, sizeof(T), 1, n, 0, lane, turned);                                              \
            const T *restrict row = lane == 1 ? in : turned;                                                          \
            if (s->place_width)                                                                                       \
                for (Size i = 0; i < n; i++) {                                                                        \
                    const T value = FLIP(row[i], flip);                                                               \
                    place[i] = value > best[i] ? k : place[i];                                                        \
                    best[i] = value > best[i] ? value : best[i];                                                      \
                }                                                                                                     \
            else                                                                                                      \
                for (Size i = 0; i < n; i++) {                                                                        \
                    const T value = FLIP(row[i], flip);                                                               \
                    best[i] = WINS(value, best[i], 1) ? value : best[i];                                              \
                }                                                                                                     \
        }                                                                                                             \
        if (s->place_width == 4) memcpy(out, place, n * sizeof *place);                                               \
        else if (s->place_width) for (Size i = 0; i < n; i++) ((int64_t *)out)[i] = place[i];                         \
        else for (Size i = 0; i < n; i++) ((T *)out)[i] = FLIP(best[i], flip);                                        \
    }                                                                                                                 \
                                                                                                                      \
    /* A few long searches, BLOCK steps at a time. For a place, there is only one. */                                 \
    WIDE static void along_##T(const Search *s, const T *in, char *out) {                                             \
        const T flip = FLIP_OF(s->is_least);                                                                          \
        const Size inner = s->inner, last = s->count - BLOCK;                                                         \
        const int takes_nan = !s->place_width;                                                                        \
        T best[LANES];                                                                                                \
        for (Size i = 0; i < BLOCK * inner; i++) best[i] = LOWEST;                                                    \
        for (Size next = 0; next < s->count; next += BLOCK)                                                           \
            for (Size part = 0; part < BLOCK * inner; part += BLOCK) {                                                \
                const T *restrict row = in + (next < last ? next : last) * inner + part;                              \
                for (int i = 0; i < BLOCK; i++) {                                                                     \
                    const T value = FLIP(row[i], flip);                                                               \
                    best[part + i] = WINS(value, best[part + i], takes_nan) ? value : best[part + i];                 \
                }                                                                                                     \
            }                                                                                                         \
        for (Size half = BLOCK / 2 * inner; half >= inner; half /= 2)                                                 \
            for (Size i = 0; i < half; i++) best[i] = WINS(best[half + i], best[i], 1) ? best[half + i] : best[i];    \
        if (!s->place_width) {                                                                                        \
            for (Size i = 0; i < inner; i++) ((T *)out)[i] = FLIP(best[i], flip);                                     \
            return;                                                                                                   \
        }                                                                                                             \
        const T wanted = FLIP(best[0], flip);                                                                         \
        Size place = 0;                                                                                               \
        if (best[0] > LOWEST) {                                                                                       \
            for (; place < last; place += BLOCK) {                                                                    \
                int found = 0;                                                                                        \
                for (int i = 0; i < BLOCK; i++) found |= in[place + i] == wanted;                                     \
                if (found) break;                                                                                     \
            }                                                                                                         \
            while (place < s->count - 1 && in[place] != wanted) place++;                                              \
        }                                                                                                             \
        if (s->place_width == 4) *(int32_t *)out = (int32_t)place;                                                    \
        else *(int64_t *)out = place;                                                                                 \
    }                                                                                                                 \
                                                                                                                      \
    static void search_##T(const Search *s, const T *in, char *out) {                                                 \
        const Size width = s->place_width ? s->place_width : (Size)sizeof(T), size = s->count * s->inner;             \
        if (s->count >= BLOCK && s->inner <= (s->place_width ? 1 : LANES / BLOCK))                                    \
            for (Size o = 0; o < s->outer; o++) along_##T(s, in + o * size, out + o * s->inner * width);              \
        else if (s->inner == 1)                                                                                       \
            for (Size o = 0; o < s->outer; o += TURNED)                                                               \
                across_##T(s, in + o * size, s->outer - o < TURNED ? s->outer - o : TURNED, size, out + o * width);   \
        else                                                                                                          \
            for (Size o = 0; o < s->outer; o++)                                                                       \
                for (Size i = 0; i < s->inner; i += LANES)                                                            \
                    across_##T(s, in + o * size + i, s->inner - i < LANES ? s->inner - i : LANES, 1,                  \
                               out + (o * s->inner + i) * width);                                                     \
    }

#define TIMES(x, flip) ((x) * (flip))
#define SIGN(is_least) ((is_least) ? -1.0f : 1.0f)
#define TOGGLED(x, flip) ((x) ^ (flip))
#define MASK(is_least) ((is_least) ? ~0 : 0)

SEARCHES(uint8_t, 0, TOGGLED, MASK)
SEARCHES(int32_t, INT32_MIN, TOGGLED, MASK)
SEARCHES(int64_t, INT64_MIN, TOGGLED, MASK)
SEARCHES(float, -INFINITY, TIMES, SIGN)

static void search(const Search *s, int type, const void *in, char *out) {
    if (type == FLOAT32) search_float(s, in, out);
    else if (type == INT32) search_int32_t(s, in, out);
    else if (type == INT64) search_int64_t(s, in, out);
    else search_uint8_t(s, in, out);
}
