/* The largest or smallest entries along the middle axis of [outer, count, inner], or their places. */
#pragma once

#include "formulas.h"

enum { LANES = 1024, BLOCK = 64, FOLD = 16, LONG_ROW = 2048 };

typedef struct {
    Size outer, count, inner;
    int is_least;
    Size place_width; /* 4 or 8 bytes, or 0 for the values. */
} Search;

/* NaN is always the value, but never the place. */
#define LARGER(a, b) (((b) > (a)) | ((b) != (b)) ? (b) : (a))

/* `FLIP(x, flip)` reverses the order or leaves it, so that every search is for the largest. */
#define SEARCHES(T, LOWEST, FLIP, FLIP_OF)                                                                            \
    /* The leaders of some searches so far. Of two equal entries the earlier leads. */                                \
    typedef struct {                                                                                                  \
        T best[LANES];                                                                                                \
        int32_t place[LANES];                                                                                         \
    } Leaders_##T;                                                                                                    \
                                                                                                                      \
    /* Each of `n` leaders meets one of `in`, which stand at `place`. Those at place 0 are the first. */              \
    WIDE static void meet_##T(const Search *s, Leaders_##T *restrict l, Size n, const T *restrict in, int32_t place) { \
        const T flip = FLIP_OF(s->is_least);                                                                          \
        if (!s->place_width && !place) IN_BLOCKS(n, l->best[i] = FLIP(in[i], flip));                                  \
        else if (!s->place_width)                                                                                     \
            for (Size i = 0; i < n; i++) l->best[i] = LARGER(l->best[i], (T)FLIP(in[i], flip));                       \
        else if (!place)                                                                                              \
            IN_BLOCKS(n, (l->best[i] = in[i] == in[i] ? FLIP(in[i], flip) : LOWEST, l->place[i] = 0));                \
        else                                                                                                          \
            for (Size i = 0; i < n; i++) {                                                                            \
                const T value = FLIP(in[i], flip), best = l->best[i];                                                 \
                l->place[i] = value > best ? place : l->place[i];                                                     \
                l->best[i] = value > best ? value : best;                                                             \
            }                                                                                                         \
    }                                                                                                                 \
                                                                                                                      \
    /* FOLD leaders for each of some rows, which are longer than that. */                                             \
    WIDE static void fold_##T(const Search *s, const T *restrict in, Size rows, Leaders_##T *restrict out) {          \
        const T flip = FLIP_OF(s->is_least);                                                                          \
        const int32_t count = (int32_t)s->count, has_places = s->place_width != 0;                                    \
        for (Size row = 0; row < rows; row++, in += count) {                                                          \
            T *const best = out->best + row * FOLD;                                                                   \
            int32_t *const place = out->place + row * FOLD;                                                           \
            IN_ONE_VECTOR(FOLD, (best[i] = LOWEST, place[i] = i));                                                    \
            for (int32_t next = 0; next < count; next += FOLD) {                                                      \
                const int32_t first = next < count - FOLD ? next : count - FOLD;                                      \
                const T *const some = in + first;                                                                     \
                if (!has_places) IN_ONE_VECTOR(FOLD, best[i] = LARGER(best[i], (T)FLIP(some[i], flip)));              \
                else IN_ONE_VECTOR(FOLD, {                                                                            \
                    const T value = FLIP(some[i], flip);                                                              \
                    place[i] = value > best[i] ? first + i : place[i];                                                \
                    best[i] = value > best[i] ? value : best[i];                                                      \
                });                                                                                                   \
            }                                                                                                         \
        }                                                                                                             \
    }                                                                                                                 \
                                                                                                                      \
    /* Each of `n` leaders meets the one `gap` lanes on, whose places are counted from `later` steps on. */           \
    WIDE static void pair_##T(const Search *s, const Leaders_##T *restrict l, Size n, Size gap, int32_t later,        \
                              Leaders_##T *restrict out) {                                                            \
        const T *const rival = l->best + gap;                                                                         \
        const int32_t *const its_place = l->place + gap;                                                              \
        if (!s->place_width) IN_BLOCKS(n, out->best[i] = LARGER(l->best[i], rival[i]));                               \
        else                                                                                                          \
            IN_BLOCKS(n, {                                                                                            \
                const T a = l->best[i];                                                                               \
                const T b = rival[i];                                                                                 \
                const int32_t first = l->place[i];                                                                    \
                const int32_t second = its_place[i] + later;                                                          \
                out->place[i] = (b > a) | ((b == a) & (second < first)) ? second : first;                             \
                out->best[i] = b > a ? b : a;                                                                         \
            });                                                                                                       \
    }                                                                                                                 \
                                                                                                                      \
    /* Writes `n` leaders that are `gap` lanes apart, and returns where they end. */                                  \
    WIDE static char *write_##T(const Search *s, const Leaders_##T *restrict l, Size n, Size gap, char *restrict out) { \
        const T flip = FLIP_OF(s->is_least);                                                                          \
        if (s->place_width == 4) for (Size i = 0; i < n; i++) ((int32_t *)out)[i] = l->place[i * gap];                \
        else if (s->place_width) for (Size i = 0; i < n; i++) ((int64_t *)out)[i] = l->place[i * gap];                \
        else for (Size i = 0; i < n; i++) ((T *)out)[i] = FLIP(l->best[i * gap], flip);                               \
        return out + n * (s->place_width ? s->place_width : (Size)sizeof(T));                                         \
    }                                                                                                                 \
                                                                                                                      \
    static void search_##T(const Search *s, const T *in, char *out) {                                                 \
        const Size count = s->count, inner = s->inner, size = count * inner;                                          \
        char memory[2 * sizeof(Leaders_##T) + LINE];                                                                  \
        Leaders_##T *const both = aligned(memory);                                                                    \
        /* A few long ones: each is split into `parts` that take turns. */                                            \
        if (count >= (inner == 1 ? LONG_ROW : BLOCK) && inner * BLOCK <= LANES)                                       \
            for (Size o = 0; o < s->outer; o++, in += size) {                                                         \
                Size parts = BLOCK, at = 0;                                                                           \
                while (2 * parts * inner <= LANES && 16 * parts <= count) parts *= 2;                                 \
                for (Size next = 0; next < count; next += parts) {                                                    \
                    const Size first = next < count - parts ? next : count - parts;                                   \
                    meet_##T(s, both, parts * inner, in + first * inner, (int32_t)first);                             \
                }                                                                                                     \
                for (; parts /= 2; at ^= 1)                                                                           \
                    pair_##T(s, both + at, parts * inner, parts * inner, (int32_t)parts, both + (at ^ 1));            \
                out = write_##T(s, both + at, inner, 1, out);                                                         \
            }                                                                                                         \
        else if (inner == 1) /* Many short ones: a window starts at each lane, and doubles until it is a row long. */ \
            for (Size o = 0, lanes = count < FOLD ? count : FOLD; o < s->outer; o += LANES / lanes) {                 \
                const Size rows = s->outer - o < LANES / lanes ? s->outer - o : LANES / lanes;                        \
                Size at = 0;                                                                                          \
                if (lanes < count) fold_##T(s, in + o * count, rows, both);                                           \
                else meet_##T(s, both, rows * count, in + o * count, 0);                                              \
                for (Size covered = 1, gap; covered < lanes; covered += gap, at ^= 1) {                               \
                    gap = covered < lanes - covered ? covered : lanes - covered;                                      \
                    const int32_t later = lanes < count ? 0 : (int32_t)gap;                                           \
                    pair_##T(s, both + at, rows * lanes - (covered + gap - 1), gap, later, both + (at ^ 1));          \
                }                                                                                                     \
                out = write_##T(s, both + at, rows, lanes, out);                                                      \
            }                                                                                                         \
        else /* Side by side. */                                                                                      \
            for (Size o = 0; o < s->outer; o++, in += size)                                                           \
                for (Size first = 0; first < inner; first += LANES) {                                                 \
                    const Size n = inner - first < LANES ? inner - first : LANES;                                     \
                    for (int32_t k = 0; k < count; k++) meet_##T(s, both, n, in + k * inner + first, k);              \
                    out = write_##T(s, both, n, 1, out);                                                              \
                }                                                                                                     \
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
