/* CRC32C, by the processor's instruction where it has one. Call crc32c_init() first. */
#ifndef TORCHTFDATA_CRC32C_H
#define TORCHTFDATA_CRC32C_H

#include "little_endian.h"

#if defined(_MSC_VER) && !defined(__clang__) && defined(_M_X64)
#include <intrin.h>
#define CRC_TARGET
#define CRC_WORD(crc, word) ((uint32_t)_mm_crc32_u64(crc, word))
#define CRC_BYTE(crc, byte) _mm_crc32_u8(crc, byte)
static int has_crc_instruction(void) {
    int registers[4];
    __cpuid(registers, 1);
    return registers[2] >> 20 & 1;
}
#elif defined(__GNUC__) && defined(__x86_64__)
#include <cpuid.h>
#include <nmmintrin.h>
#define CRC_TARGET __attribute__((target("sse4.2")))
#define CRC_WORD(crc, word) ((uint32_t)_mm_crc32_u64(crc, word))
#define CRC_BYTE(crc, byte) _mm_crc32_u8(crc, byte)
static int has_crc_instruction(void) {
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_SSE4_2);
}
#elif defined(__ARM_FEATURE_CRC32) && defined(__aarch64__)
#include <arm_acle.h>
#define CRC_TARGET
#define CRC_WORD(crc, word) __crc32cd(crc, word)
#define CRC_BYTE(crc, byte) __crc32cb(crc, byte)
static int has_crc_instruction(void) { return 1; }
#elif defined(__GNUC__) && defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#define CRC_TARGET
/* Assembly, because older compilers hide the intrinsics unless the whole file is built for them. */
static inline uint32_t CRC_WORD(uint32_t crc, uint64_t word) {
    __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
    return crc;
}
static inline uint32_t CRC_BYTE(uint32_t crc, uint8_t byte) {
    __asm__(".arch_extension crc\n\tcrc32cb %w0, %w0, %w1" : "+r"(crc) : "r"(byte));
    return crc;
}
static int has_crc_instruction(void) { return getauxval(AT_HWCAP) >> 7 & 1; }
#endif

/* crc_tables[k][b] is the effect of byte b followed by k zero bytes. */
static uint32_t crc_tables[8][256];

static uint32_t crc_portable(uint32_t crc, const uint8_t *data, size_t size) {
    for (; size >= 8; data += 8, size -= 8) {
        uint64_t word = load64(data) ^ crc;
        crc = 0;
        for (int k = 0; k < 8; k++) crc ^= crc_tables[7 - k][word >> 8 * k & 255];
    }
    for (; size; data++, size--) crc = crc_tables[0][(crc ^ *data) & 255] ^ crc >> 8;
    return crc;
}

static uint32_t (*crc_update)(uint32_t, const uint8_t *, size_t) = crc_portable;

#ifdef CRC_TARGET
/* The instruction takes three cycles but can start every cycle, so three lanes run side by side.
   A lane's table moves a checksum past the bytes of the next lane, which joins the two. */
enum { LONG_LANE = 2048, SHORT_LANE = 64 };
static struct Lane {
    size_t size;
    uint32_t skip[4][256];
} crc_lanes[2] = {{LONG_LANE, {{0}}}, {SHORT_LANE, {{0}}}};

static void fill_lane(struct Lane *lane) {
    static const uint8_t zeros[LONG_LANE] = {0};
    for (int k = 0; k < 4; k++) {
        for (uint32_t bit = 1; bit < 256; bit *= 2) {
            uint32_t moved = crc_portable(bit << 8 * k, zeros, lane->size);
            for (uint32_t rest = 0; rest < bit; rest++) lane->skip[k][bit + rest] = moved ^ lane->skip[k][rest];
        }
    }
}

static inline uint32_t skip_lane(const struct Lane *lane, uint32_t crc) {
    return lane->skip[0][crc & 255] ^ lane->skip[1][crc >> 8 & 255] ^ lane->skip[2][crc >> 16 & 255] ^
           lane->skip[3][crc >> 24];
}

CRC_TARGET static uint32_t crc_hardware(uint32_t crc, const uint8_t *data, size_t size) {
    for (const struct Lane *lane = crc_lanes; lane < crc_lanes + 2; lane++) {
        for (size_t width = lane->size; size >= 3 * width; data += 3 * width, size -= 3 * width) {
            uint32_t second = 0, third = 0;
            for (size_t i = 0; i < width; i += 8) {
                crc = CRC_WORD(crc, load64(data + i));
                second = CRC_WORD(second, load64(data + width + i));
                third = CRC_WORD(third, load64(data + 2 * width + i));
            }
            crc = skip_lane(lane, skip_lane(lane, crc) ^ second) ^ third;
        }
    }
    for (; size >= 8; data += 8, size -= 8) crc = CRC_WORD(crc, load64(data));
    for (; size; data++, size--) crc = CRC_BYTE(crc, *data);
    return crc;
}
#endif

static void crc32c_init(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78u : 0);
            if (bit % 8 == 7) crc_tables[bit / 8][byte] = crc;
        }
    }
#ifdef CRC_TARGET
    if (has_crc_instruction()) {
        fill_lane(&crc_lanes[0]);
        fill_lane(&crc_lanes[1]);
        crc_update = crc_hardware;
    }
#endif
}

#endif
