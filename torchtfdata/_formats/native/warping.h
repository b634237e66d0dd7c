/* Projective warps of uint8 or float32 pictures, a row at a time. */
#pragma once

#include "pixels.h"

enum { REFLECT, WRAP, CONSTANT, NEAREST }; /* As `warping.FILL_MODES`. */

/* Where `at` is read from. The result lies from -1 to `size`, whatever it was. */
static inline float inside(float at, float size, int mode) {
    const float last = size - 1;
    if (mode == CONSTANT) return at > -1 ? LESSER(at, size) : at != at ? 0 : -1;
    if (mode == REFLECT) {
        const float distance = GREATER(at, -1 - at), rest = distance - truncf(distance / (2 * size)) * (2 * size);
        at = LESSER(rest, 2 * size - 1 - rest);
    } else if (mode == WRAP) {
        at = at == last ? at : at - size * (truncf(at / last) - (at < 0));
    }
    return at > 0 ? LESSER(at, last) : 0;
}

typedef struct {
    const char *framed; /* The picture, with one pixel of fill before each side and two after; as floats if it is mixed. */
    int32_t *places;
    float *across, *down, *row;
    Size width, channels, source_height, source_width;
    int mode, nearest;
} Warp;

#define PLACE_PIXELS(MODE, NEAR, DEPTH)                                                                    \
    for (int x = 0; x < width; x++) {                                                                      \
        const float depth = DEPTH;                                                                         \
        const float column = inside((t[0] * x + t[1] * y + t[2]) / depth, columns, MODE);                  \
        const float row = inside((t[3] * x + t[4] * y + t[5]) / depth, rows, MODE);                        \
        const float left = NEAR ? truncf(column) + truncf(2 * (column - truncf(column))) : floorf(column); \
        const float top = NEAR ? truncf(row) + truncf(2 * (row - truncf(row))) : floorf(row);              \
        places[x] = depth == 0 ? 0 : (((int)top + 1) * stride + (int)left + 1) * channels;                 \
        if (!NEAR) across[x] = depth == 0 ? 0 : column - left, down[x] = depth == 0 ? 0 : row - top;       \
    }

/* An affine transform needs no division. */
#define PLACE_BY_KIND(MODE, NEAR)                          \
    if (t[6] == 0 && t[7] == 0) PLACE_PIXELS(MODE, NEAR, 1) \
    else PLACE_PIXELS(MODE, NEAR, t[6] * x + t[7] * y + 1)

#define PLACE(MODE)                         \
    if (w->nearest) { PLACE_BY_KIND(MODE, 1) } \
    else { PLACE_BY_KIND(MODE, 0) }         \
    break

/* Finds where each pixel of row `y` comes from. It fills whole vectors, and so goes into the slack. */
WIDE static void place_row(const Warp *w, const float *transform, float y) {
    int32_t *restrict places = w->places;
    float *restrict across = w->across, *restrict down = w->down, t[8];
    const int width = (int)(w->width + 15) & -16, channels = (int)w->channels, stride = (int)w->source_width + 3;
    const float rows = (float)w->source_height, columns = (float)w->source_width;
    memcpy(t, transform, sizeof t);
    switch (w->mode) {
        case REFLECT: PLACE(REFLECT);
        case WRAP: PLACE(WRAP);
        case CONSTANT: PLACE(CONSTANT);
        default: PLACE(NEAREST);
    }
}

static inline void take_pixels(const char *restrict in, const int32_t *restrict places, Size item, Size width, Size bytes,
                               char *restrict out) {
    const Size spare = bytes == 3 || bytes == 12 ? bytes / 3 : 0; /* The next pixel overwrites it. */
    for (Size x = 0; x < width - 1; x++) memcpy(out + x * bytes, in + places[x] * item, bytes + spare);
    memcpy(out + (width - 1) * bytes, in + places[width - 1] * item, bytes);
}

static void nearest_row(const Warp *w, Size item, char *out) {
    FOR_PIXEL_SIZE(w->channels * item, take_pixels(w->framed, w->places, item, w->width, bytes, out))
}

WIDE static void mixed_row(const Warp *w) {
    const int32_t *restrict places = w->places;
    const float *restrict across = w->across, *restrict down = w->down, *const framed = (const float *)w->framed;
    const Size width = w->width, channels = w->channels, stride = (w->source_width + 3) * channels;
    float *restrict out = w->row;
    const Quad none = {0};
    for (Size x = 0; x < width; x++)
        for (Size first = 0; first < channels; first += 4) {
            const float *upper = framed + places[x] + first, *lower = upper + stride;
            const Quad a = plus_share(plus_share(none, upper, 1 - across[x]), upper + channels, across[x]);
            const Quad b = plus_share(plus_share(none, lower, 1 - across[x]), lower + channels, across[x]);
            const Quad pixel = plus_share(plus_share(none, &a, 1 - down[x]), &b, down[x]);
            memcpy(out + x * channels + first, &pixel, sizeof pixel);
        }
}
