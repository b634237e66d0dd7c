/* Packed varints, a block at a time. With all the ends in a block known, no number waits for the one before. */
#ifndef TORCHTFDATA_VARINTS_H
#define TORCHTFDATA_VARINTS_H

#include "little_endian.h"

/* How far from a block's start words are loaded, and the fewest bytes that pay for finding the ends. */
enum { BLOCK_REACH = BLOCK_BYTES + 16, SHORTEST_BLOCK = 16 };

/* The 7-bit groups of a word whose bytes have no high bits, side by side. */
static inline uint64_t joined_groups(uint64_t word) {
    word = (word & 0x007F007F007F007Fu) | (word & 0x7F007F007F007F00u) >> 1;
    word = (word & 0x00003FFF00003FFFu) | (word & 0x3FFF00003FFF0000u) >> 2;
    return (word & 0x0FFFFFFFu) | (word >> 32) << 28;
}

/* `longest` is a constant, so that each caller has a loop with only the steps that it needs. */
static inline size_t read_marked(const uint8_t *block, uint64_t ends, const int longest, uint8_t *out, size_t *count) {
    const uint64_t groups = 0x7F7F7F7F7F7F7F7Fu;
    const uint64_t heads[] = {groups >> 56, groups >> 48, groups >> 40, groups >> 32, groups >> 24,
                              groups >> 16, groups >> 8,  groups,       groups,       groups};
    static const uint32_t tails[] = {0, 0, 0, 0, 0, 0, 0, 0, 0x7F, 0xFF7F};
    size_t first = 0, found = 0;
    uint64_t all_tails = 0;
    for (; ends; ends &= ends - 1) {
        const size_t last = (size_t)low_clear_bits(ends);
        uint64_t value = load64(block + first) & heads[last - first];
        value = longest > 3 ? joined_groups(value) : (value & 0x7F) | (value >> 1 & 0x3F80) | (value >> 2 & 0x1FC000);
        if (longest > 8) {
            const uint64_t tail = load32(block + first + 8) & tails[last - first];
            value |= tail << 56 | tail >> 8 << 63;
            all_tails |= tail;
        }
        memcpy(out + 8 * found++, &value, 8);
        first = last + 1;
    }
    *count += found;
    return all_tails >> 9 ? 0 : first; /* A tenth byte has room for one bit. */
}

/* Writes the numbers that end in the first `size` bytes of a block to `out`, which has room for `size`, and adds to
   `count`. Returns their bytes; 0 if there are none, or one is malformed. */
static inline size_t read_varint_block(const uint8_t *block, size_t size, uint8_t *out, size_t *count) {
    const uint64_t inside = ~(uint64_t)0 >> (BLOCK_BYTES - size), ones = high_bits_of(block) & inside;
    if (!ones) {
        for (size_t i = 0; i < size; i++) memcpy(out + 8 * i, &(uint64_t){block[i]}, 8);
        *count += size;
        return size;
    }
    const uint64_t twos = ones & ones >> 1, fours = twos & twos >> 2, eights = fours & fours >> 4, ends = inside ^ ones;
    if (!(twos & ones >> 2)) return read_marked(block, ends, 3, out, count);
    if (!eights) return read_marked(block, ends, 8, out, count);
    return eights & twos >> 8 ? 0 : read_marked(block, ends, 10, out, count);
}

#endif
