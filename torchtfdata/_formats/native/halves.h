/* Between float32 and the two floats of 16 bits, to the nearest even one. They have no branches, and so vectorise. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float from_bfloat16(uint16_t half) { return float_of_bits((uint32_t)half << 16); }

static inline uint16_t to_bfloat16(float value) {
    const uint32_t bits = bits_of_float(value);
    return (uint16_t)((value != value ? 0x7FC00000u : bits + 0x7FFFu + (bits >> 16 & 1)) >> 16);
}

enum { EXPONENT_GAP = (127 - 15) << 23, LEAST_NORMAL = 113 << 23 }; /* Of float16, in float32's bits. */

static inline float from_float16(uint16_t half) {
    const uint32_t size = half & 0x7FFFu, sign = (uint32_t)(half & 0x8000u) << 16;
    const uint32_t normal = (size << 13) + EXPONENT_GAP * (size >= 0x7C00u ? 2u : 1u);
    return float_of_bits(sign | (size < 0x400u ? bits_of_float((float)(int32_t)size * (1.0f / (1 << 24))) : normal));
}

static inline uint16_t to_float16(float value) {
    const uint32_t size = bits_of_float(value) & 0x7FFFFFFFu, sign = bits_of_float(value) >> 16 & 0x8000u;
    const uint32_t normal = (size - EXPONENT_GAP + 0xFFFu + (size >> 13 & 1)) >> 13;
    /* Beside a half, the last place is worth as much as the smallest float16, so the sum does the rounding. */
    const uint32_t tiny = bits_of_float(float_of_bits(size) + 0.5f) - bits_of_float(0.5f);
    const uint32_t finite = size < LEAST_NORMAL ? tiny : normal < 0x7C00u ? normal : 0x7C00u;
    return (uint16_t)(sign | (value != value ? 0x7E00u : finite));
}
