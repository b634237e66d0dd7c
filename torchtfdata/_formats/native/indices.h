/* What an array of indices picks, marks or counts. They are read in their own type, and checked on the way. */
#pragma once

#include "formulas.h"

/* Runs STATEMENT, which sees the `indices` in their type. */
#define WITH_INDICES(type, address, STATEMENT)                       \
    do {                                                             \
        if (type == INT64) {                                         \
            const int64_t *restrict indices = (const void *)address; \
            STATEMENT;                                               \
        } else if (type == INT32) {                                  \
            const int32_t *restrict indices = (const void *)address; \
            STATEMENT;                                               \
        } else {                                                     \
            const uint8_t *restrict indices = (const void *)address; \
            STATEMENT;                                               \
        }                                                            \
    } while (0)

/* Runs `MACRO(bytes)`. A copy of a size that the compiler knows is one instruction. */
#define WITH_WIDTH(width, MACRO)   \
    switch (width) {               \
        case 1: MACRO(1); break;   \
        case 2: MACRO(2); break;   \
        case 3: MACRO(3); break;   \
        case 4: MACRO(4); break;   \
        case 8: MACRO(8); break;   \
        case 12: MACRO(12); break; \
        case 16: MACRO(16); break; \
        default: MACRO(width);     \
    }

#define IS_BELOW(index, limit) ((uint64_t)(int64_t)(index) < (uint64_t)(limit))

#define TAKE(BYTES)                                                      \
    for (Size i = 0; i < count; i++) {                                   \
        const int64_t index = indices[i];                                \
        if (!IS_BELOW(index, size)) return 0;                            \
        memcpy(out + i * (BYTES), table + index * (BYTES), BYTES);       \
    }

/* `count` of the table's `size` rows of `width` bytes. False if an index is out of range. */
static int take_rows(const char *restrict table, Size size, Size width, int type, const char *chosen, Size count,
                     char *restrict out) {
    WITH_INDICES(type, chosen, WITH_WIDTH(width, TAKE));
    return 1;
}

enum { CLEARED_AT_ONCE = 1 << 14 }; /* Bytes, which are still in the nearest cache when they are marked. */

#define MARK(BYTES)                                                                                       \
    if (inner == 1)                                                                                       \
        for (Size o = first; o < stop; o++) {                                                             \
            const int64_t index = indices[o];                                                             \
            if (IS_BELOW(index, depth)) memcpy(out + (o * depth + index) * (BYTES), one, BYTES);          \
        }                                                                                                 \
    else                                                                                                  \
        for (Size o = first; o < stop; o++)                                                               \
            for (Size i = 0; i < inner; i++) {                                                            \
                const int64_t index = indices[o * inner + i];                                             \
                if (IS_BELOW(index, depth)) memcpy(out + ((o * depth + index) * inner + i) * (BYTES), one, BYTES); \
            }

/* [outer, depth, inner] zeros, with the `width` bytes of `one` at each of the [outer, inner] indices that is in range. */
static void mark(int type, const char *chosen, Size outer, Size depth, Size inner, const char *restrict one, Size width,
                 char *restrict out) {
    const Size bytes = depth * inner * width, rows = CLEARED_AT_ONCE / bytes + 1;
    for (Size first = 0; first < outer; first += rows) {
        const Size stop = first + rows < outer ? first + rows : outer;
        memset(out + first * bytes, 0, (stop - first) * bytes);
        WITH_INDICES(type, chosen, WITH_WIDTH(width, MARK));
    }
}

enum { LEVELS = 1 << 13, TALLIES = 4 }; /* Neighbours are often equal, and would wait for each other in one tally. */

/* Adds to `tallies`, and returns a number above every index. They are right only if it is at most LEVELS. */
static uint64_t tally(int type, const char *chosen, Size count, uint32_t (*restrict tallies)[TALLIES]) {
    uint64_t seen = 0;
    Size i = 0;
#define TALLY(at, which) seen |= (uint64_t)indices[at], tallies[indices[at] & (LEVELS - 1)][which]++
    WITH_INDICES(type, chosen, {
        for (; i + TALLIES <= count; i += TALLIES)
            for (int which = 0; which < TALLIES; which++) TALLY(i + which, which);
        for (; i < count; i++) TALLY(i, 0);
    });
    return seen < LEVELS ? seen + 1 : LEVELS + 1;
}
