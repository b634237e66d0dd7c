/* Changes of colour, on runs of float32 pixels. */
#pragma once

#include "pixels.h"

/* A run of this many floats holds whole pixels of 1, 2, 3 or 4 channels, and whole vectors. */
enum { RUN = 48, RUNS_PER_SUM = 32 };

/* Fills a run with the mean of each of up to 4 channels. */
WIDE static void find_means(const float *in, Size pixels, Size channels, float *means) {
    const Size length = pixels * channels, whole = length - length % RUN;
    double totals[4] = {0};
    for (Size start = 0; start < whole; start += RUN * RUNS_PER_SUM) { /* Short float sums lose few digits. */
        float sums[RUN] = {0};
        for (Size i = start; i < LESSER(whole, start + RUN * RUNS_PER_SUM); i += RUN)
            for (int k = 0; k < RUN; k++) sums[k] += in[i + k];
        for (Size c = 0; c < channels; c++)
            for (Size k = c; k < RUN; k += channels) totals[c] += sums[k];
    }
    for (Size i = whole; i < length; i++) totals[i % channels] += in[i];
    for (int k = 0; k < RUN; k++) means[k] = k < channels ? (float)(totals[k] / pixels) : means[k - channels];
}

WIDE static void contrast_of(const float *in, Size length, const float *restrict means, float factor, float *restrict out) {
    const Size whole = length - length % RUN;
    for (Size i = 0; i < whole; i += RUN)
        for (int k = 0; k < RUN; k++) out[i + k] = (in[i + k] - means[k]) * factor + means[k];
    for (Size i = whole; i < length; i++) out[i] = (in[i] - means[i - whole]) * factor + means[i - whole];
}

WIDE static void saturation_of(const float *in, Size pixels, float factor, float *restrict out) {
    for (Size i = 0; i < 3 * pixels; i += 3) {
        const float r = in[i], g = in[i + 1], b = in[i + 2];
        const float most = GREATER(GREATER(r, g), b), range = most - LESSER(LESSER(r, g), b);
        const float wanted = GREATER(LESSER(range * factor, most), 0.0f);
        const float gain = wanted / (range > 0 ? range : 1.0f);
        out[i] = most - (most - r) * gain;
        out[i + 1] = most - (most - g) * gain;
        out[i + 2] = most - (most - b) * gain;
    }
}

/* How far a channel lies below the largest, as a share of the range, `sixths` (0 to 12) along the colour wheel. */
static inline float shortfall(float sixths) {
    const float at = sixths >= 6 ? sixths - 6 : sixths, ramp = LESSER(at, 4 - at);
    return GREATER(LESSER(ramp, 1.0f), 0.0f);
}

WIDE static void hue_of(const float *in, Size pixels, float turn, float *restrict out) {
    for (Size i = 0; i < 3 * pixels; i += 3) {
        const float r = in[i], g = in[i + 1], b = in[i + 2];
        const float most = GREATER(GREATER(r, g), b), range = most - LESSER(LESSER(r, g), b);
        const float rise = r == most ? g - b : g == most ? b - r : r - g, base = r == most ? 0.f : g == most ? 2.f : 4.f;
        float hue = base + rise / (range > 0 ? range : 1.0f) + 6 * turn + 12;
        hue -= 6 * (float)(int)(hue * (1.0f / 6));
        out[i] = most - range * shortfall(hue + 5);
        out[i + 1] = most - range * shortfall(hue + 3);
        out[i + 2] = most - range * shortfall(hue + 1);
    }
}
