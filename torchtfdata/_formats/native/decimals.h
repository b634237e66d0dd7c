/* Decimal text to numbers. It takes the usual spellings and declines the rest. Nothing here touches Python. */
#ifndef TORCHTFDATA_DECIMALS_H
#define TORCHTFDATA_DECIMALS_H

#include <float.h>
#include <stdlib.h>

#include "little_endian.h"

typedef int64_t i64;
typedef uint64_t u64;
typedef const unsigned char *bytes;

static inline int is_digit(unsigned char c) { return c >= '0' && c <= '9'; }

enum { INT32, INT64, FLOAT32, FLOAT64, STRING };

typedef union { int32_t int32; i64 int64; float float32; double float64; } Value;

/* The next 8 bytes; zeros from `limit`, the end of the buffer, on. */
static inline u64 next_word(bytes at, bytes limit) {
    u64 word = 0;
    if (limit - at >= 8) return load64(at);
    while (limit > at) word = word << 8 | *--limit;
    return word;
}

/* Appends a run of digits to `whole` and returns its end, or NULL past 19 significant ones. It takes 8 at a time, with
   no branch on their number, which a column's values seldom share. */
static inline bytes read_digits(bytes at, bytes end, bytes limit, u64 *whole) {
    static const u64 SCALES[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    const u64 ones = 0x0101010101010101u;
    do {
        u64 word = next_word(at, limit) ^ '0' * ones, others = ((word + (128 - 10) * ones) | word) & 128 * ones;
        i64 count = low_clear_bits(others) / 8;
        if (count > end - at) count = end - at;
        if (*whole >= SCALES[8 - count] * 100000000000u) return NULL;
        word = word << (32 - 4 * count) << (32 - 4 * count);
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFu;
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFu;
        *whole = *whole * SCALES[count] + ((word * 10000 + (word >> 32)) & 0xFFFFFFFFu);
        at += count;
    } while (at < end && is_digit(*at));
    return at;
}

/* Reads the plain decimal that starts at `at`, which is before `end`. Returns its end, or NULL.

   A real is its digits divided by an exact power of ten. The quotient is rounded correctly if the digits are exact
   as a double too. Otherwise it is within two units in the last place, which will do for most floats. */
static inline bytes read_plain(bytes at, bytes end, bytes limit, i64 kind, Value *value) {
    static const double TENS[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const int negative = *at == '-';
    const bytes first = at + (negative | (*at == '+'));
    u64 whole = 0, bits;
    if (!(at = read_digits(first, end, limit, &whole))) return NULL;
    i64 digits = at - first, decimals = 0;
    if (kind >= FLOAT32 && at < end && *at == '.') {
        const bytes fraction = at + 1;
        if (!(at = read_digits(fraction, end, limit, &whole))) return NULL;
        digits += decimals = at - fraction;
    }
    if (!digits || digits > 22 || whole > INT64_MAX) return NULL;
    if (kind < FLOAT32) { /* An int32 is the low half. */
        value->int64 = negative ? -(i64)whole : (i64)whole;
        return kind == INT64 || whole <= (u64)INT32_MAX + (u64)negative ? at : NULL;
    }
    if (FLT_EVAL_METHOD != 0) return NULL;
    double real = (double)(i64)whole / TENS[decimals];
    memcpy(&bits, &real, sizeof bits);
    bits |= (u64)negative << 63;
    memcpy(&real, &bits, sizeof bits);
    if (kind == FLOAT64) return value->float64 = real, whole <= (u64)1 << 53 ? at : NULL;
    value->float32 = (float)real;
    /* About half way between two floats, a second rounding could go the wrong way. */
    return llabs((i64)(bits & 0x1fffffff) - 0x10000000) > 4 ? at : NULL;
}

static int read_number(bytes at, bytes end, i64 kind, Value *value) {
    char text[64], *stop;
    while (at < end && (*at == ' ' || *at == '\t')) at++;
    while (at < end && (end[-1] == ' ' || end[-1] == '\t')) end--;
    size_t length = (size_t)(end - at);
    if (length && read_plain(at, end, end, kind, value) == end) return 1;
    if (!length || kind < FLOAT32 || length >= sizeof text) return 0;
    memcpy(text, at, length);
    text[length] = 0;
    /* This keeps out hexadecimal, and the decimal comma of the process's locale. */
    if (strspn(text, "0123456789.+-eEnNaAiIfF") != length) return 0;
    if (kind == FLOAT32) value->float32 = strtof(text, &stop);
    else value->float64 = strtod(text, &stop);
    return stop == text + length;
}

#endif
