/* The segments before a JPEG file's scan. Only the usual kind of file passes: see `_jpeg.c`. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    int across, down;            /* Its blocks in one unit: the blocks of all components that are coded together. */
    const uint8_t *steps;        /* 64 of quantisation, in zigzag order. */
    const uint8_t *dc, *ac;      /* As in a DHT segment: 16 counts, then the values. */
} Component;

typedef struct {
    int height, width, count, restart_every;
    Component components[3];
    const uint8_t *scan, *end;
} Header;

enum { BASELINE = 0xC0, EXTENDED, HUFFMAN = 0xC4, RESTART = 0xD0, END = 0xD9, SCAN, QUANTISATION, INTERVAL = 0xDD };
enum { JFIF = 0xE0, ADOBE = 0xEE, LAST_NOTE = 0xEF, COMMENT = 0xFE, LONGEST_SIDE = 65500 };

static inline int two_bytes(const uint8_t *at) { return at[0] << 8 | at[1]; }

static inline int symbols_in(const uint8_t *counts) {
    int total = 0;
    for (int length = 0; length < 16; length++) total += counts[length];
    return total;
}

typedef struct {
    const uint8_t *frame, *steps[4], *codes[2][4];
    int names_colours;
} Segments;

static int note_segment(int kind, const uint8_t *at, const uint8_t *end, Segments *s, Header *h) {
    switch (kind) {
        case BASELINE:
        case EXTENDED:
            if (s->frame || end - at < 6 || at[0] != 8 || end - at != 6 + 3 * at[5]) return 0;
            s->frame = at;
            return 1;
        case QUANTISATION:
            for (; end - at >= 65 && at[0] < 4; at += 65) s->steps[at[0]] = at + 1;
            return at == end;
        case HUFFMAN:
            for (int count; end - at >= 17 && !(at[0] & 0xEC); at += 17 + count) {
                if ((count = symbols_in(at + 1)) > 256 || count > end - at - 17) return 0;
                s->codes[at[0] >> 4][at[0] & 3] = at + 1;
            }
            return at == end;
        case INTERVAL:
            return end - at == 2 && (h->restart_every = two_bytes(at), 1);
        case JFIF:
            s->names_colours |= end - at >= 14 && !memcmp(at, "JFIF", 5);
            return 1;
        case ADOBE: /* Its last byte says how colours are stored: 1 is YCbCr. */
            return end - at < 12 || memcmp(at, "Adobe", 5) || (s->names_colours = 1, at[11] == 1);
        default:
            return (kind > JFIF && kind <= LAST_NOTE) || kind == COMMENT;
    }
}

static int note_scan(const uint8_t *at, const uint8_t *end, const Segments *s, Header *h) {
    if (!s->frame) return 0;
    h->height = two_bytes(s->frame + 1), h->width = two_bytes(s->frame + 3), h->count = s->frame[5], h->scan = end;
    if (!h->height || !h->width || h->height > LONGEST_SIDE || h->width > LONGEST_SIDE) return 0;
    if ((h->count != 1 && h->count != 3) || end - at != 4 + 2 * h->count || at[0] != h->count) return 0;
    for (int n = 0; n < h->count; n++) {
        const uint8_t *declared = s->frame + 6 + 3 * n, *chosen = at + 1 + 2 * n;
        if (chosen[0] != declared[0] || declared[2] > 3 || chosen[1] & 0xCC) return 0;
        if (n && (declared[0] <= declared[-3] || (!s->names_colours && (declared[0] != n + 1 || !declared[-3])))) return 0;
        if (declared[1] != 0x11 && (n || (declared[1] != 0x21 && declared[1] != 0x22))) return 0;
        Component *c = &h->components[n];
        *c = (Component){h->count == 1 ? 1 : declared[1] >> 4, h->count == 1 ? 1 : declared[1] & 15,
                         s->steps[declared[2]], s->codes[0][chosen[1] >> 4], s->codes[1][chosen[1] & 15]};
        if (!c->steps || !c->dc || !c->ac) return 0;
    }
    return !memcmp(end - 3, "\0\x3f", 3); /* All the coefficients, at full precision. */
}

static int read_header(const uint8_t *at, size_t size, Header *h) {
    Segments s = {0};
    *h = (Header){.end = at + size};
    if (size < 2 || two_bytes(at) != 0xFFD8) return 0;
    for (at += 2; h->end - at >= 4 && at[0] == 0xFF;) {
        const int kind = at[1], length = two_bytes(at + 2);
        if (length < 2 || length > h->end - at - 2) return 0;
        if (kind == SCAN) return note_scan(at + 4, at + 2 + length, &s, h);
        if (!note_segment(kind, at + 4, at + 2 + length, &s, h)) return 0;
        at += 2 + length;
    }
    return 0;
}
