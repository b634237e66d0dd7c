/* From a scan's Huffman codes to coefficients. One look at a table takes up to two of them, with no branch. */
#pragma once

#include "jpeg_headers.h"

enum {
    LOOK = 11,         /* Bits that a table covers. */
    END_OF_BLOCK = 64, /* As a number of coefficients to advance by. */
    NO_CODE = 128,     /* The same, where the code is longer than a look. */
    BLOCK_BYTES = 256, /* 64 symbols of up to 26 bits. */
};

/* A code with the value bits after it. `length` is 0 if there is no such code. */
typedef struct {
    uint8_t length, size, advance, unused;
} Symbol;

/* What a look holds: a symbol whose value is the last of `bits`, and perhaps a whole one before that. */
typedef struct {
    uint8_t bits, advance, first_bits, first_advance;
    int16_t first;
    uint16_t mask;
} Look;

typedef struct {
    Look looks[1 << LOOK];
    uint32_t limit[17]; /* By length: the first 16 bits of all codes up to that length lie below it. */
    int32_t offset[17];
    uint8_t definition[16 + 256];
    int is_built;
} Codes;

/* Where coefficients go, by their place in the stream. Two blocks lie side by side, so a row has 16. */
static const uint8_t PLACES[256] = {
    0x00, 0x01, 0x10, 0x20, 0x11, 0x02, 0x03, 0x12, 0x21, 0x30, 0x40, 0x31, 0x22, 0x13, 0x04, 0x05,
    0x14, 0x23, 0x32, 0x41, 0x50, 0x60, 0x51, 0x42, 0x33, 0x24, 0x15, 0x06, 0x07, 0x16, 0x25, 0x34,
    0x43, 0x52, 0x61, 0x70, 0x71, 0x62, 0x53, 0x44, 0x35, 0x26, 0x17, 0x27, 0x36, 0x45, 0x54, 0x63,
    0x72, 0x73, 0x64, 0x55, 0x46, 0x37, 0x47, 0x56, 0x65, 0x74, 0x75, 0x66, 0x57, 0x67, 0x76, 0x77,
    [64 ... 255] = 0x77}; /* The end of a block writes a zero, to where one is already. */

static inline int signed_value(unsigned bits, unsigned mask) {
    const int raw = (int)(bits & mask);
    return raw - (int)(mask & (unsigned)((2 * raw - (int)mask) >> 31));
}

static inline Symbol symbol_of(int length, int value, int is_ac) {
    return (Symbol){length, value & 15, !is_ac ? 0 : value & 15 || value == 0xF0 ? (value >> 4) + 1 : END_OF_BLOCK, 0};
}

static inline Look look_of(Symbol s) {
    return (Look){s.length + s.size, s.advance, 0, s.advance, 0, (1 << s.size) - 1};
}

/* Most files have the standard's tables, so those of the last file are kept. */
static int build(Codes *t, const uint8_t *definition, int is_ac) {
    const size_t size = 16 + symbols_in(definition);
    if (t->is_built && !memcmp(t->definition, definition, size)) return 1;
    Symbol symbols[1 << LOOK] = {{0}};
    uint32_t code = 0;
    t->is_built = 0;
    memcpy(t->definition, definition, size);
    for (int length = 1, seen = 0; length <= 16; length++, code <<= 1) {
        if (code + definition[length - 1] >= 1u << length) return 0;
        t->offset[length] = 16 + seen - (int32_t)code;
        for (int n = 0; n < definition[length - 1]; n++, code++, seen++) {
            const int value = definition[16 + seen];
            if (is_ac ? (value & 15) > 10 : value > 11) return 0;
            for (uint32_t rest = 0; length <= LOOK && rest < 1u << (LOOK - length); rest++)
                symbols[code << (LOOK - length) | rest] = symbol_of(length, value, is_ac);
        }
        t->limit[length] = code << (16 - length);
    }
    for (unsigned bits = 0; bits < 1 << LOOK; bits++) {
        const Look one = symbols[bits].length ? look_of(symbols[bits]) : (Look){0, NO_CODE, 0, NO_CODE, 0, 0};
        const Symbol next = symbols[bits << one.bits & ((1 << LOOK) - 1)];
        Look *look = &t->looks[bits];
        *look = one;
        if (is_ac && one.advance < END_OF_BLOCK && next.length && one.bits + next.length <= LOOK)
            *look = (Look){one.bits + next.length + next.size, one.advance + next.advance, one.bits, one.advance,
                           signed_value(bits >> (LOOK - one.bits), one.mask), (1 << next.size) - 1};
    }
    return t->is_built = 1;
}

/* The symbol at the top of `window`, whose code is longer than a look. */
static Look long_code(const Codes *t, uint64_t window, int is_ac) {
    for (int length = LOOK + 1; length <= 16; length++)
        if (window >> 48 < t->limit[length])
            return look_of(symbol_of(length, t->definition[t->offset[length] + (int32_t)(window >> (64 - length))], is_ac));
    return (Look){0};
}

/* At least 57 bits, from bit `at` on. */
static inline uint64_t bits_at(const uint8_t *data, uint64_t at) {
    uint64_t word;
    memcpy(&word, data + (at >> 3), sizeof word);
    return __builtin_bswap64(word) << (at & 7);
}

/* Fills `block`, which holds zeros. Returns the bit after it, or 0 if it is broken. `level` is the latest DC. */
static inline __attribute__((always_inline)) uint64_t read_block(const Codes *dc, const Codes *ac, const uint8_t *data,
                                                                 uint64_t at, int *level, int16_t *restrict block,
                                                                 const int keeps) {
    uint64_t window = bits_at(data, at);
    Look single = dc->looks[window >> (64 - LOOK)];
    if (!single.bits && !(single = long_code(dc, window, 0)).bits) return 0;
    *level += signed_value((unsigned)(window >> (64 - single.bits)), single.mask);
    if ((unsigned)(*level + 2047) > 4094) return 0;
    if (keeps) block[0] = (int16_t)*level;
    at += single.bits, window <<= single.bits;
    for (size_t k = 0, before;;) {
        const Look *look;
        do { /* The next look needs only the bits that are at hand, so loading more delays nothing. */
            look = &ac->looks[window >> (64 - LOOK)];
            const uint64_t full = bits_at(data, at);
            const unsigned bits = look->bits;
            before = k, k += look->advance, at += bits, window = full << bits;
            if (keeps) {
                block[PLACES[before + look->first_advance]] = look->first;
                block[PLACES[k]] = (int16_t)signed_value((unsigned)(full >> (-bits & 63)), look->mask);
            }
        } while (k < 63);
        const size_t first = before + look->first_advance;
        if (look->first_bits && first >= 63) { /* The block is full, so the second symbol was none. */
            if (keeps) block[PLACES[63]] = look->first;
            return first == 63 ? at - look->bits + look->first_bits : 0;
        }
        if (look->bits) return k == 63 || look->advance >= END_OF_BLOCK ? at : 0;
        if (!(single = long_code(ac, window, 1)).bits) return 0;
        k = before + single.advance, at += single.bits;
        if (keeps) block[PLACES[k]] = (int16_t)signed_value((unsigned)(window >> (64 - single.bits)), single.mask);
        if (k >= 63) return k == 63 || single.advance == END_OF_BLOCK ? at : 0;
        window <<= single.bits;
    }
}

/* Copies codes without the zero after each 0xFF, up to the next marker. Returns that, and moves `*in` past it. */
static int unstuff(const uint8_t **in, const uint8_t *end, uint8_t *out, size_t *length) {
    for (*length = 0;;) {
        const uint8_t *mark = memchr(*in, 0xFF, end - *in);
        if (!mark || mark + 1 == end) return 0;
        memcpy(out + *length, *in, mark + 1 - *in);
        *length += mark + 1 - *in, *in = mark + 2;
        if (mark[1]) return --*length, mark[1];
    }
}
