/* Unaligned little-endian loads, and places in the words that they give. */
#ifndef TORCHTFDATA_LITTLE_ENDIAN_H
#define TORCHTFDATA_LITTLE_ENDIAN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "This extension is for little-endian machines. The package installs without it."
#endif

static inline uint32_t load32(const uint8_t *data) {
    uint32_t word;
    memcpy(&word, data, 4);
    return word;
}

static inline uint64_t load64(const uint8_t *data) {
    uint64_t word;
    memcpy(&word, data, 8);
    return word;
}

enum { BLOCK_BYTES = 64 };

/* The highest bit of each byte of a block. */
static inline uint64_t high_bits_of(const uint8_t *block) {
    uint64_t bits = 0;
    for (int i = 0; i < BLOCK_BYTES; i += 8) {
        bits |= ((load64(block + i) & 0x8080808080808080u) * 0x0002040810204081u >> 56) << i;
    }
    return bits;
}

/* The zeros below the lowest set bit; 64 if there is none. */
static inline int low_clear_bits(uint64_t word) {
#ifdef __GNUC__
    return word ? __builtin_ctzll(word) : 64;
#else
    word = ~word & (word - 1);
    word -= word >> 1 & 0x5555555555555555u;
    word = (word & 0x3333333333333333u) + (word >> 2 & 0x3333333333333333u);
    return (int)(((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0Fu) * 0x0101010101010101u >> 56);
#endif
}

#endif
