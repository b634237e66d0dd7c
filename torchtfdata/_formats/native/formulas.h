/* The steps of an elementwise formula, each over a run of entries that stays in the nearest cache. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "wide.h"
/* After `wide.h`, whose options a function must share to be inlined. */
#include "halves.h"

typedef Py_ssize_t Size;

enum { MOST_REGISTERS = 64 };
enum { BOOL, UINT8, INT32, INT64, FLOAT32, FLOAT16, BFLOAT16, FLOAT64, TYPES };
enum { ADD, SUB, MUL, DIV, MIN, MAX, EQ, NE, LT, LE, AND, OR, XOR, WHERE, FLOOR, CEIL, ROUND, ABS, NEG, CAST };

static const Size WIDTHS[TYPES] = {1, 1, 4, 8, 4, 2, 2, 8};

/* Its result goes to a register of its own. `type` is that of `b`; for a cast, `c` is the type to make. */
typedef struct {
    uint8_t code, type, a, b, c;
} Instruction;

#define EACH(OUT, VALUE)                            \
    IN_BLOCKS(n, ((OUT *)out)[i] = (OUT)(VALUE)); \
    return

/* T is the type, and U the one in which it may overflow. WHOLE is the integer type that T becomes a byte through. */
#define OPERATIONS(T, U, WHOLE, MORE)                                                                   \
    static inline T chosen_##T(uint8_t condition, T yes, T no) { return condition ? yes : no; }         \
    WIDE static void on_##T(int code, int target, const void *restrict first, const T *restrict b, const T *restrict c, \
                            Size n, void *restrict out) {                                               \
        const T *restrict a = first;                                                                    \
        switch (code == CAST ? CAST + target : code) {                                                  \
            case ADD: EACH(T, (U)a[i] + (U)b[i]);                                                       \
            case SUB: EACH(T, (U)a[i] - (U)b[i]);                                                       \
            case MUL: EACH(T, (U)a[i] * (U)b[i]);                                                       \
            case NEG: EACH(T, -(U)a[i]);                                                                \
            case MIN: EACH(T, (a[i] < b[i]) | (a[i] != a[i]) ? a[i] : b[i]);                            \
            case MAX: EACH(T, (a[i] > b[i]) | (a[i] != a[i]) ? a[i] : b[i]);                            \
            case EQ: EACH(uint8_t, a[i] == b[i]);                                                       \
            case NE: EACH(uint8_t, a[i] != b[i]);                                                       \
            case LT: EACH(uint8_t, a[i] < b[i]);                                                        \
            case LE: EACH(uint8_t, a[i] <= b[i]);                                                       \
            case WHERE: EACH(T, chosen_##T(((const uint8_t *)first)[i], b[i], c[i]));                   \
            case CAST + BOOL: EACH(uint8_t, a[i] != 0);                                                 \
            case CAST + UINT8: EACH(uint8_t, (WHOLE)a[i]);                                              \
            case CAST + INT32: EACH(int32_t, a[i]);                                                     \
            case CAST + INT64: EACH(int64_t, a[i]);                                                     \
            case CAST + FLOAT32: EACH(float, a[i]);                                                     \
            case CAST + FLOAT64: EACH(double, a[i]);                                                    \
                MORE                                                                                    \
        }                                                                                               \
    }

OPERATIONS(uint8_t, uint8_t, uint8_t, case AND: EACH(uint8_t, a[i] & b[i]); case OR: EACH(uint8_t, a[i] | b[i]);
           case XOR: EACH(uint8_t, a[i] ^ b[i]);)
OPERATIONS(int32_t, uint32_t, int32_t, )
OPERATIONS(int64_t, uint64_t, int64_t, )
OPERATIONS(float, float, int32_t, case DIV: EACH(float, a[i] / b[i]); case FLOOR: EACH(float, floorf(a[i]));
           case CEIL: EACH(float, ceilf(a[i])); case ROUND: EACH(float, rintf(a[i]));
           case ABS: EACH(float, fabsf(a[i])); case CAST + FLOAT16: EACH(uint16_t, to_float16(a[i]));
           case CAST + BFLOAT16: EACH(uint16_t, to_bfloat16(a[i]));)
OPERATIONS(double, double, int64_t, case DIV: EACH(double, a[i] / b[i]); case FLOOR: EACH(double, floor(a[i]));
           case CEIL: EACH(double, ceil(a[i])); case ROUND: EACH(double, rint(a[i])); case ABS: EACH(double, fabs(a[i]));)

/* A float of 16 bits is only copied, or cast to float32. */
WIDE static void on_halves(int type, int target, const uint16_t *restrict a, Size n, void *restrict out) {
    if (target == type) { EACH(uint16_t, a[i]); }
    if (type == FLOAT16) { EACH(float, from_float16(a[i])); }
    EACH(float, from_bfloat16(a[i]));
}

static void execute(const Instruction *step, const void *const *registers, Size n, void *out) {
    const void *a = registers[step->a], *b = registers[step->b], *c = step->code == WHERE ? registers[step->c] : b;
    switch (step->type) {
        case INT32: on_int32_t(step->code, step->c, a, b, c, n, out); break;
        case INT64: on_int64_t(step->code, step->c, a, b, c, n, out); break;
        case FLOAT32: on_float(step->code, step->c, a, b, c, n, out); break;
        case FLOAT64: on_double(step->code, step->c, a, b, c, n, out); break;
        case FLOAT16:
        case BFLOAT16: on_halves(step->type, step->c, a, n, out); break;
        default: on_uint8_t(step->code, step->c, a, b, c, n, out);
    }
}

/* `count` runs of `length` entries, end to end. In `in`, runs are `outer` entries apart, and a run's entries `inner`. */
#define GATHER(T, LENGTH, OUTER, INNER)                                                              \
    {                                                                                                \
        for (Size x = 0; x < count; x++)                                                             \
            for (Size c = 0; c < (LENGTH); c++) out[x * (LENGTH) + c] = in[x * (OUTER) + c * (INNER)]; \
        return;                                                                                      \
    }

/* With short runs, the compiler has to know their length to use vector instructions. */
#define SHORT_RUNS(T, LENGTH)                                       \
    case LENGTH:                                                    \
        if (outer == 1 && inner == 0) GATHER(T, LENGTH, 1, 0)       \
        if (outer == 1) GATHER(T, LENGTH, 1, inner)                 \
        if (inner == 1)                                             \
            for (Size x = 0; x < count; x++) memcpy(out + x * LENGTH, in + x * outer, LENGTH * sizeof(T)); \
        else GATHER(T, LENGTH, outer, inner)                        \
        return;

/* Runs that each repeat one entry, written in whole vectors. What spills from one run, the next overwrites. */
#define REPEATS(T, BYTES)                                                                         \
    if (length * (Size)sizeof(T) <= BYTES)                                                        \
        for (; count * length * (Size)sizeof(T) >= BYTES; count--, in += outer, out += length) {  \
            const T entry = *in;                                                                  \
            for (Size c = 0; c < BYTES / (Size)sizeof(T); c++) out[c] = entry;                    \
        }

#define GATHERING(T)                                                                                                 \
    WIDE static void gather_##T(const T *restrict in, Size count, Size length, Size outer, Size inner, T *restrict out) { \
        if (length == 1) length = count, inner = outer, count = 1;                                                   \
        switch (length) {                                                                                            \
            SHORT_RUNS(T, 2) SHORT_RUNS(T, 3) SHORT_RUNS(T, 4)                                                       \
        }                                                                                                            \
        if (inner == 0) {                                                                                            \
            REPEATS(T, 32) REPEATS(T, 64) REPEATS(T, 128) GATHER(T, length, outer, 0)                                \
        }                                                                                                            \
        if (inner == 1) GATHER(T, length, outer, 1)                                                                  \
        if (inner == -1) GATHER(T, length, outer, -1)                                                                \
        if (inner == 2) GATHER(T, length, outer, 2)                                                                  \
        if (inner == 3) GATHER(T, length, outer, 3)                                                                  \
        if (inner == 4) GATHER(T, length, outer, 4)                                                                  \
        GATHER(T, length, outer, inner)                                                                              \
    }

GATHERING(uint8_t)
GATHERING(uint16_t)
GATHERING(uint32_t)
GATHERING(uint64_t)

static void gather(const void *in, Size width, Size count, Size length, Size outer, Size inner, void *out) {
    if (width == 1) gather_uint8_t(in, count, length, outer, inner, out);
    else if (width == 2) gather_uint16_t(in, count, length, outer, inner, out);
    else if (width == 4) gather_uint32_t(in, count, length, outer, inner, out);
    else gather_uint64_t(in, count, length, outer, inner, out);
}
