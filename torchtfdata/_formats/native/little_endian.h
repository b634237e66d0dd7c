/* Unaligned little-endian loads. */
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

/* How many of a word's first bytes are zero, where each byte is 0 or 128. */
static inline int low_clear_bytes(uint64_t marks) {
#ifdef __GNUC__
    return marks ? __builtin_ctzll(marks) / 8 : 8;
#else
    return (int)((((marks - 1) & ~marks) >> 7 & 0x0101010101010101u) * 0x0101010101010101u >> 56);
#endif
}

#endif
