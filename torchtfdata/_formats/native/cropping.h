/* The search for a random crop that covers an object. `_crop` in `image/boxes.py` defines it. */
#pragma once

#include "pixels.h"

typedef struct {
    double covered, aspects[2], areas[2];
    long long attempts;
} Search;

/* As `draws.fold`. */
static inline uint64_t folded(uint64_t key, uint64_t value) {
    uint64_t z = key + 0x9E3779B97F4A7C15 * (value + 1);
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9, z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

static inline int64_t below(uint64_t key, int64_t limit, int index) { return (int64_t)(folded(key, index) & INT64_MAX) % limit; }

static int propose(uint64_t key, int64_t rows, int64_t columns, const Search *s, int64_t *crop) {
    const double aspect = s->aspects[0] + (s->aspects[1] - s->aspects[0]) * ((folded(key, 0) & 0xFFFFFF) / 16777216.0);
    const double least = s->areas[0] * rows * columns, most = s->areas[1] * rows * columns;
    const int64_t fitting = (int64_t)((columns + 0.4999999) / aspect), largest = llrint(sqrt(most / aspect));
    const int64_t tallest = LESSER(LESSER(largest, fitting), rows), shortest = LESSER(llrint(sqrt(least / aspect)), tallest);
    int64_t height = shortest + below(key, tallest - shortest + 1, 1);
    height += height * llrint(height * aspect) < least;
    height -= height * llrint(height * aspect) > most;
    const int64_t width = llrint(height * aspect);
    if (!(least <= height * width && height * width <= most && height <= rows && width <= columns)) return 0;
    crop[0] = below(key, GREATER(rows - height, 1), 2), crop[1] = below(key, GREATER(columns - width, 1), 3);
    crop[2] = crop[0] + height, crop[3] = crop[1] + width;
    return 1;
}

static int covers(const int64_t *crop, const float *corners, int64_t rows, int64_t columns, double share) {
    int64_t box[4], common = 1;
    for (int k = 0; k < 4; k++) box[k] = (int64_t)(corners[k] * (float)(k % 2 ? columns : rows));
    for (int k = 0; k < 2; k++) common *= GREATER(LESSER(crop[k + 2], box[k + 2]) - GREATER(crop[k], box[k]), 0);
    const int64_t area = (box[2] - box[0]) * (box[3] - box[1]);
    return area >= 1 && common >= share * area;
}

static void find_crop(uint64_t key, int64_t rows, int64_t columns, const float *boxes, Size count, const Search *s, int64_t *crop) {
    static const float whole[4] = {0, 0, 1, 1};
    for (long long attempt = 0; attempt < s->attempts; attempt++)
        if (propose(folded(key, attempt), rows, columns, s, crop))
            for (Size k = 0; k < GREATER(count, 1); k++)
                if (covers(crop, count ? boxes + 4 * k : whole, rows, columns, s->covered)) return;
    crop[0] = crop[1] = 0, crop[2] = rows, crop[3] = columns;
}
