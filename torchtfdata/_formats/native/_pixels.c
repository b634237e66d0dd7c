/* Loops over HWC pictures in host memory. `image/kernels.py` is the only caller: it owns the memory,
 * checks the sizes, and holds the torch form of each function. All of them release the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "wide.h"

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

typedef Py_ssize_t Size;

/* Rows of floats are read and written up to eight at a time, so their buffers end with this many spare entries. */
enum { SLACK = 8 };

/* The pixels of a row are adjacent; rows and pictures are `row_step` and `picture_step` bytes apart. */
typedef struct {
    const char *data;
    Size count, height, width, channels, item, picture_step, row_step;
} Pictures;

static int as_address(PyObject *number, void *address) {
    *(void **)address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static int as_pictures(PyObject *layout, void *out) {
    Pictures *p = out;
    return PyArg_ParseTuple(layout, "O&nnnnnnn", as_address, &p->data, &p->count, &p->height, &p->width,
                            &p->channels, &p->item, &p->picture_step, &p->row_step);
}

static inline const char *row_at(const Pictures *p, Size picture, Size y) {
    return p->data + picture * p->picture_step + y * p->row_step;
}

/* Four floats: a pixel, with what follows it. */
#ifdef __GNUC__
typedef float Quad __attribute__((vector_size(16)));
static inline Quad plus_share(Quad sum, const void *values, float share) {
    Quad pixel;
    memcpy(&pixel, values, sizeof pixel);
    return sum + pixel * share;
}
#else
typedef struct {
    float c[4];
} Quad;
static inline Quad plus_share(Quad sum, const void *values, float share) {
    for (int c = 0; c < 4; c++) sum.c[c] += ((const float *)values)[c] * share;
    return sum;
}
#endif

/* Moving pixels */

/* Runs STATEMENT with `bytes` known to the compiler for the usual pixels, so that it inlines memcpy. */
#define FOR_PIXEL_SIZE(size, STATEMENT)                          \
    switch (size) {                                              \
        case 1: { const Size bytes = 1; STATEMENT; break; }      \
        case 3: { const Size bytes = 3; STATEMENT; break; }      \
        case 4: { const Size bytes = 4; STATEMENT; break; }      \
        case 12: { const Size bytes = 12; STATEMENT; break; }    \
        default: { const Size bytes = size; STATEMENT; }         \
    }

static void copy_window(const Pictures *p, Size picture, Size top, Size left, Size height, Size width, char *out) {
    const Size pixel = p->channels * p->item, row = width * pixel;
    const Size first = GREATER(-left, 0), last = LESSER(width, p->width - left);
    if (top < 0 || first > 0 || last < width || top + height > p->height) memset(out, 0, height * row);
    if (first >= last) return;
    for (Size y = GREATER(-top, 0); y < LESSER(height, p->height - top); y++)
        memcpy(out + y * row + first * pixel, row_at(p, picture, top + y) + (left + first) * pixel,
               (last - first) * pixel);
}

/* window(pictures, out, height, width, tops, lefts): int64 offsets, one per picture; zeros fill what lies outside. */
static PyObject *window(PyObject *self, PyObject *args) {
    Pictures p;
    char *out;
    const int64_t *tops, *lefts;
    Size height, width, unused;
    if (!PyArg_ParseTuple(args, "O&O&nny#y#", as_pictures, &p, as_address, &out, &height, &width, &tops, &unused,
                          &lefts, &unused))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < p.count; i++)
        copy_window(&p, i, tops[i], lefts[i], height, width, out + i * height * width * p.channels * p.item);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static inline void mirror_pixels(const char *restrict in, char *restrict out, Size width, Size bytes) {
    /* Four channels move in one instruction. The next pixel overwrites the spare one, so the ends go alone. */
    const Size spare = bytes == 3 || bytes == 12 ? bytes / 3 : 0, last = width - 1;
    memcpy(out, in + last * bytes, bytes);
    for (Size x = 1; x < last; x++) memcpy(out + x * bytes, in + (last - x) * bytes, bytes + spare);
    memcpy(out + last * bytes, in, bytes);
}

static void mirror_row(const char *in, char *out, Size width, Size pixel) {
    FOR_PIXEL_SIZE(pixel, mirror_pixels(in, out, width, bytes))
}

/* flip(pictures, out, sideways, chosen): `chosen` has a byte per picture; the others are copied as they are. */
static PyObject *flip(PyObject *self, PyObject *args) {
    Pictures p;
    char *out;
    const char *chosen;
    int sideways;
    Size unused;
    if (!PyArg_ParseTuple(args, "O&O&py#", as_pictures, &p, as_address, &out, &sideways, &chosen, &unused)) return NULL;
    const Size pixel = p.channels * p.item, row = p.width * pixel;
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < p.count; i++)
        for (Size y = 0; y < p.height; y++, out += row) {
            if (chosen[i] && sideways) mirror_row(row_at(&p, i, y), out, p.width, pixel);
            else memcpy(out, row_at(&p, i, chosen[i] ? p.height - 1 - y : y), row);
        }
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static void pick_row(const char *in, char *out, const int64_t *places, Size width, Size step, Size pixel) {
    FOR_PIXEL_SIZE(pixel, for (Size x = 0; x < width; x++) memcpy(out + x * bytes, in + places[x] * step, bytes))
}

/* pick(pictures, out, transposed, rows, columns): the pixels where int64 rows and columns cross. */
static PyObject *pick(PyObject *self, PyObject *args) {
    Pictures p;
    char *out;
    const int64_t *rows, *columns;
    int transposed;
    Size height, width;
    if (!PyArg_ParseTuple(args, "O&O&py#y#", as_pictures, &p, as_address, &out, &transposed, &rows, &height, &columns,
                          &width))
        return NULL;
    height /= sizeof *rows;
    width /= sizeof *columns;
    const Size pixel = p.channels * p.item;
    const Size down = transposed ? pixel : p.row_step, across = transposed ? p.row_step : pixel;
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < p.count; i++)
        for (Size y = 0; y < height; y++, out += width * pixel)
            pick_row(row_at(&p, i, 0) + rows[y] * down, out, columns, width, across, pixel);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

/* Levels, of contiguous float32 pictures with up to 4 channels */

/* A run of this many floats holds whole pixels of 1, 2, 3 or 4 channels, and whole vectors. */
enum { RUN = 48, RUNS_PER_SUM = 32 };

/* `out` may be `in`. */
WIDE static void contrast_of(const float *in, Size pixels, Size channels, float factor, float *out) {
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
    float means[RUN];
    for (int k = 0; k < RUN; k++) means[k] = k < channels ? (float)(totals[k] / pixels) : means[k - channels];
    for (Size i = 0; i < whole; i += RUN) {
        float run[RUN];
        memcpy(run, in + i, sizeof run);
        for (int k = 0; k < RUN; k++) out[i + k] = (run[k] - means[k]) * factor + means[k];
    }
    for (Size i = whole; i < length; i++) out[i] = (in[i] - means[i - whole]) * factor + means[i - whole];
}

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, CONTRAST };

/* What is done to a picture: an operation, and its amount for each channel. */
typedef struct {
    float operation, amounts[4];
} Step;

#define IN_RUNS(OPERATOR)                                                    \
    for (Size i = 0; i < whole; i += RUN)                                    \
        for (int k = 0; k < RUN; k++) values[i + k] OPERATOR amounts[k];     \
    for (Size i = whole; i < length; i++) values[i] OPERATOR amounts[i - whole]

WIDE static void take_step(const Step *step, Size pixels, Size channels, float *restrict values) {
    const Size length = pixels * channels, whole = length - length % RUN;
    float amounts[RUN];
    for (int k = 0; k < RUN; k++) amounts[k] = k < channels ? step->amounts[k] : amounts[k - channels];
    switch ((int)step->operation) {
        case ADD: IN_RUNS(+=); break;
        case SUBTRACT: IN_RUNS(-=); break;
        case MULTIPLY: IN_RUNS(*=); break;
        case DIVIDE: IN_RUNS(/=); break;
        case CONTRAST: contrast_of(values, pixels, channels, amounts[0], values);
    }
}

/* Resizing, from uint8 or float32 to float32 */

typedef struct {
    Size low, high;
    float share;
} Between;

static Between between(Size place, float scale, int half_pixel, Size limit) {
    const float at = half_pixel ? ((float)place + 0.5f) * scale - 0.5f : (float)place * scale;
    const Size below = (Size)at - (at < 0), above = below + (at > (float)below);
    return (Between){LESSER(GREATER(below, 0), limit - 1), LESSER(above, limit - 1), at - (float)below};
}

WIDE static void stretch_row(const Pictures *p, const char *in, float *restrict wide, const Between *restrict columns,
                             Size width, float *restrict out) {
    const Size channels = p->channels, length = p->width * channels;
    if (p->item == 1) for (Size i = 0; i < length; i++) wide[i] = (uint8_t)in[i];
    else memcpy(wide, in, length * sizeof(float));
    if (channels <= 4) {
        for (Size x = 0; x < width; x++) {
            float left[4], right[4], mixed[4];
            memcpy(left, wide + columns[x].low, sizeof left);
            memcpy(right, wide + columns[x].high, sizeof right);
            for (int c = 0; c < 4; c++) mixed[c] = left[c] + (right[c] - left[c]) * columns[x].share;
            memcpy(out + x * channels, mixed, sizeof mixed);
        }
        return;
    }
    for (Size x = 0; x < width; x++) {
        const float *left = wide + columns[x].low, *right = wide + columns[x].high;
        for (Size c = 0; c < channels; c++) out[x * channels + c] = left[c] + (right[c] - left[c]) * columns[x].share;
    }
}

/* Eight values of a stretched row of bytes. Each half finds its sources within 16 bytes from `start`. */
typedef struct {
    uint8_t low[32], high[32];
    float share[8];
    Size start[2];
} Shuffle;

#ifdef HAS_SHUFFLES
/* NULL if the processor lacks AVX2, or the picture shrinks so much that the sources lie too far apart. */
static Shuffle *plan_shuffles(const Pictures *p, const Between *columns, Size width) {
    const Size length = width * p->channels, last_start = p->width * p->channels - 16;
    if (p->item != 1 || last_start < 0 || !__builtin_cpu_supports("avx2")) return NULL;
    Shuffle *plan = calloc((length + 7) / 8, sizeof *plan);
    for (Size i = 0, x = 0, c = 0; plan && i < length; i++) {
        Shuffle *s = plan + i / 8;
        if (i % 4 == 0) s->start[i / 4 % 2] = LESSER(columns[x].low, last_start);
        const Size low = columns[x].low + c - s->start[i / 4 % 2], high = low + columns[x].high - columns[x].low;
        if (low < 0 || high > 15) {
            free(plan);
            return NULL;
        }
        const uint32_t zeros = 0x80808000, low_mask = zeros | low, high_mask = zeros | high;
        memcpy(s->low + i % 8 * 4, &low_mask, 4);
        memcpy(s->high + i % 8 * 4, &high_mask, 4);
        s->share[i % 8] = columns[x].share;
        if (++c == p->channels) c = 0, x++;
    }
    return plan;
}

__attribute__((target("avx2"))) static void shuffle_row(const char *in, const Shuffle *s, Size length, float *out) {
    for (Size i = 0; i < length; i += 8, s++) {
        const __m256i bytes = _mm256_inserti128_si256(
            _mm256_castsi128_si256(_mm_loadu_si128((const void *)(in + s->start[0]))),
            _mm_loadu_si128((const void *)(in + s->start[1])), 1);
        const __m256 left = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const void *)s->low)));
        const __m256 right = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const void *)s->high)));
        _mm256_storeu_ps(out + i, left + (right - left) * _mm256_loadu_ps(s->share));
    }
}
#else
#define plan_shuffles(p, columns, width) NULL
#define shuffle_row(in, plan, length, out) (void)0
#endif

WIDE static void mix_rows(const float *top, const float *bottom, float share, Size length, float *restrict out) {
    for (Size i = 0; i < length; i++) out[i] = top[i] + (bottom[i] - top[i]) * share;
}

/* What resizing one picture after another needs. */
typedef struct {
    Between *columns; /* In values, not pixels. */
    Shuffle *plan;
    float *stretched, *mixed, *wide;
    Size width, length, held[2]; /* `held` are the last even and the last odd row that were stretched. */
} Stretcher;

static int begin_stretching(Stretcher *s, const Pictures *p, Size width) {
    const Size length = width * p->channels, padded = length + SLACK;
    const Size floats = 3 * padded + p->width * p->channels + SLACK;
    *s = (Stretcher){calloc(1, width * sizeof(Between) + floats * sizeof(float))};
    if (!s->columns) return 0;
    s->stretched = (float *)(s->columns + width), s->mixed = s->stretched + 2 * padded, s->wide = s->mixed + padded;
    s->width = width, s->length = length;
    return 1;
}

/* After `columns` were filled in, in pixels. */
static void plan_columns(Stretcher *s, const Pictures *p) {
    for (Size x = 0; x < s->width; x++) s->columns[x].low *= p->channels, s->columns[x].high *= p->channels;
    free(s->plan);
    s->plan = plan_shuffles(p, s->columns, s->width);
}

static void resized_row(Stretcher *s, const Pictures *p, Size picture, Between row, float *out) {
    const Size padded = s->length + SLACK;
    for (Size source = row.low; source <= row.high; source++)
        if (s->held[source & 1] != source) {
            s->held[source & 1] = source;
            float *place = s->stretched + (source & 1) * padded;
            if (s->plan) shuffle_row(row_at(p, picture, source), s->plan, s->length, place);
            else stretch_row(p, row_at(p, picture, source), s->wide, s->columns, s->width, place);
        }
    mix_rows(s->stretched + (row.low & 1) * padded, s->stretched + (row.high & 1) * padded, row.share, s->length, out);
}

/* bilinear(pictures, out, height, width, row_scale, column_scale, half_pixel, tops, lefts, mirrored, steps): a window
 * of each resized picture. The last four have an int64, an int64, a byte and some Steps per picture. */
static PyObject *bilinear(PyObject *self, PyObject *args) {
    Pictures p;
    float *out, row_scale, column_scale;
    const int64_t *tops, *lefts;
    const char *mirrored;
    const Step *step;
    Size height, width, unused, step_bytes;
    int half_pixel;
    if (!PyArg_ParseTuple(args, "O&O&nnffpy#y#y#y#", as_pictures, &p, as_address, &out, &height, &width, &row_scale,
                          &column_scale, &half_pixel, &tops, &unused, &lefts, &unused, &mirrored, &unused, &step,
                          &step_bytes))
        return NULL;
    Stretcher s;
    if (!begin_stretching(&s, &p, width)) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < p.count; i++) {
        if (!i || lefts[i] != lefts[i - 1]) {
            for (Size x = 0; x < width; x++) s.columns[x] = between(lefts[i] + x, column_scale, half_pixel, p.width);
            plan_columns(&s, &p);
        }
        s.held[0] = s.held[1] = -1;
        for (Size y = 0; y < height; y++, out += s.length) {
            resized_row(&s, &p, i, between(tops[i] + y, row_scale, half_pixel, p.height), mirrored[i] ? s.mixed : out);
            if (mirrored[i]) mirror_row((const char *)s.mixed, (char *)out, width, p.channels * sizeof(float));
        }
        for (Size left = step_bytes / p.count / (Size)sizeof *step; left; left--) /* While it is in the cache. */
            take_step(step++, height * width, p.channels, out - height * s.length);
    }
    Py_END_ALLOW_THREADS
    free(s.plan), free(s.columns);
    Py_RETURN_NONE;
}

static inline int is_within(float at, Size size) { return at >= 0 && at <= size - 1; }

static Between around(float at, Size size) {
    if (!is_within(at, size)) return (Between){at > 0 ? size - 1 : 0, at > 0 ? size - 1 : 0, 0};
    const Size low = LESSER((Size)at, size - 1);
    return (Between){low, LESSER(low + (at > low), size - 1), at - low};
}

/* regions(pictures, out, which, rows, columns, fill): for each int64 in `which`, that picture where some float32 rows
 * and columns cross; `fill` where they lie outside. */
static PyObject *regions(PyObject *self, PyObject *args) {
    Pictures p;
    float *out, fill;
    const int64_t *which;
    const float *rows, *columns;
    Size count, height, width;
    Stretcher s;
    if (!PyArg_ParseTuple(args, "O&O&y#y#y#f", as_pictures, &p, as_address, &out, &which, &count, &rows, &height,
                          &columns, &width, &fill))
        return NULL;
    count /= sizeof *which, height /= count * sizeof *rows, width /= count * sizeof *columns;
    if (!begin_stretching(&s, &p, width)) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < count; i++, rows += height, columns += width) {
        int leaves = 0;
        for (Size x = 0; x < width; x++) {
            s.columns[x] = around(columns[x], p.width);
            leaves |= !is_within(columns[x], p.width);
        }
        plan_columns(&s, &p);
        s.held[0] = s.held[1] = -1;
        for (Size y = 0; y < height; y++, out += s.length) {
            const int is_outside = !is_within(rows[y], p.height);
            if (!is_outside) resized_row(&s, &p, which[i], around(rows[y], p.height), out);
            for (Size x = 0; (is_outside || leaves) && x < width; x++)
                if (is_outside || !is_within(columns[x], p.width))
                    for (Size c = 0; c < p.channels; c++) out[x * p.channels + c] = fill;
        }
    }
    Py_END_ALLOW_THREADS
    free(s.plan), free(s.columns);
    Py_RETURN_NONE;
}

/* For each of `size` outputs, `span` source places and their weights. */
typedef struct {
    const int64_t *places;
    const float *weights;
    Size size, span;
} Taps;

static int as_taps(PyObject *layout, void *out) {
    Taps *t = out;
    return PyArg_ParseTuple(layout, "O&O&nn", as_address, &t->places, as_address, &t->weights, &t->size, &t->span);
}

WIDE static void add_row(const char *in, Size item, float weight, Size length, float *restrict sum) {
    if (item == 1) for (Size i = 0; i < length; i++) sum[i] += weight * (uint8_t)in[i];
    else for (Size i = 0; i < length; i++) sum[i] += weight * ((const float *)in)[i];
}

static inline void weigh(const float *restrict in, Size channels, const Taps *taps, Size span, float *restrict out) {
    const int64_t *restrict places = taps->places;
    const float *restrict weights = taps->weights;
    for (Size x = 0, size = taps->size; x < size; x++, places += span, weights += span)
        for (Size first = 0; first < channels; first += 4) {
            Quad sum = {0};
            for (Size k = 0; k < span; k++) sum = plus_share(sum, in + places[k] * channels + first, weights[k]);
            memcpy(out + x * channels + first, &sum, sizeof sum);
        }
}

WIDE static void weigh_columns(const float *restrict in, Size channels, const Taps *taps, float *restrict out) {
    if (channels == 3 && taps->span == 4) weigh(in, 3, taps, 4, out);
    else if (channels == 3) weigh(in, 3, taps, taps->span, out);
    else weigh(in, channels, taps, taps->span, out);
}

/* One picture, with the columns summed before the rows. `wide` and `narrow` have room for a row before and after. */
static void sum_columns_first(const Pictures *p, Size i, const Taps *rows, const Taps *columns, float *wide,
                              float *narrow, float *out) {
    const Size before = p->width * p->channels, after = columns->size * p->channels;
    Size held = -1;
    memset(out, 0, rows->size * after * sizeof(float));
    for (Size k = 0; k < rows->size * rows->span; k++) {
        if (rows->weights[k] == 0) continue;
        if (held != rows->places[k]) {
            held = rows->places[k];
            memset(wide, 0, before * sizeof(float));
            add_row(row_at(p, i, held), p->item, 1, before, wide);
            weigh_columns(wide, p->channels, columns, narrow);
        }
        add_row((const char *)narrow, sizeof(float), rows->weights[k], after, out + k / rows->span * after);
    }
}

/* resample(pictures, out, row_taps, column_taps, columns_first) */
static PyObject *resample(PyObject *self, PyObject *args) {
    Pictures p;
    Taps rows, columns;
    float *out;
    int columns_first;
    if (!PyArg_ParseTuple(args, "O&O&O&O&p", as_pictures, &p, as_address, &out, as_taps, &rows, as_taps, &columns,
                          &columns_first))
        return NULL;
    const Size before = p.width * p.channels, after = columns.size * p.channels;
    float *sum = calloc(before + after + 2 * SLACK, sizeof(float));
    if (!sum) return PyErr_NoMemory();
    float *finished = sum + before + SLACK;
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; columns_first && i < p.count; i++)
        sum_columns_first(&p, i, &rows, &columns, sum, finished, out + i * rows.size * after);
    for (Size i = 0; !columns_first && i < p.count; i++)
        for (Size y = 0; y < rows.size; y++, out += after) {
            memset(sum, 0, before * sizeof(float));
            for (Size k = y * rows.span; k < (y + 1) * rows.span; k++)
                add_row(row_at(&p, i, rows.places[k]), p.item, rows.weights[k], before, sum);
            weigh_columns(sum, p.channels, &columns, finished);
            memcpy(out, finished, after * sizeof(float));
        }
    Py_END_ALLOW_THREADS
    free(sum);
    Py_RETURN_NONE;
}

/* Projective warps, of uint8 or float32 pictures */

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
    const float *framed; /* The picture, with one pixel of fill before each side and two after. */
    int32_t *places;
    float *across, *down, *row;
    Size width;
    int mode, nearest;
} Warp;

#define PLACE_PIXELS(MODE)                                                                                    \
    for (int x = 0; x < width; x++) {                                                                         \
        const float depth = t[6] * x + t[7] * y + 1;                                                          \
        const float column = inside((t[0] * x + t[1] * y + t[2]) / depth, columns, MODE);                     \
        const float row = inside((t[3] * x + t[4] * y + t[5]) / depth, rows, MODE);                           \
        const float left = nearest ? truncf(column) + truncf(2 * (column - truncf(column))) : floorf(column); \
        const float top = nearest ? truncf(row) + truncf(2 * (row - truncf(row))) : floorf(row);              \
        places[x] = depth == 0 ? 0 : (((int)top + 1) * stride + (int)left + 1) * channels;                    \
        across[x] = depth == 0 ? 0 : column - left, down[x] = depth == 0 ? 0 : row - top;                     \
    }                                                                                                         \
    break

WIDE static void warp_row(const Warp *w, const Pictures *p, const float *transform, float y) {
    int32_t *restrict places = w->places;
    float *restrict across = w->across, *restrict down = w->down, *restrict out = w->row, t[8];
    const int width = (int)w->width, channels = (int)p->channels, stride = (int)p->width + 3, nearest = w->nearest;
    const float rows = (float)p->height, columns = (float)p->width, *const framed = w->framed;
    const Quad none = {0};
    memcpy(t, transform, sizeof t);
    switch (w->mode) {
        case REFLECT: PLACE_PIXELS(REFLECT);
        case WRAP: PLACE_PIXELS(WRAP);
        case CONSTANT: PLACE_PIXELS(CONSTANT);
        default: PLACE_PIXELS(NEAREST);
    }
    for (Size x = 0; x < width; x++)
        for (int first = 0; first < channels; first += 4) {
            const float *upper = framed + places[x] + first, *lower = upper + stride * channels;
            if (nearest) {
                memcpy(out + x * channels + first, upper, sizeof(Quad));
                continue;
            }
            const Quad a = plus_share(plus_share(none, upper, 1 - across[x]), upper + channels, across[x]);
            const Quad b = plus_share(plus_share(none, lower, 1 - across[x]), lower + channels, across[x]);
            const Quad pixel = plus_share(plus_share(none, &a, 1 - down[x]), &b, down[x]);
            memcpy(out + x * channels + first, &pixel, sizeof pixel);
        }
}

/* Between values of `from` and of `to` bytes. */
WIDE static void copy_row(const char *restrict in, Size from, Size length, char *restrict out, Size to) {
    if (from == to) memcpy(out, in, length * to);
    else if (from == 1) for (Size i = 0; i < length; i++) ((float *)out)[i] = (uint8_t)in[i];
    else for (Size i = 0; i < length; i++) out[i] = (char)(int32_t)((const float *)in)[i];
}

/* warp(pictures, out, height, width, transforms, nearest, mode, fill): 8 float32 for each picture. */
static PyObject *warp(PyObject *self, PyObject *args) {
    Pictures p;
    Warp w;
    char *out;
    const float *transforms;
    float fill;
    Size height, unused;
    if (!PyArg_ParseTuple(args, "O&O&nny#pif", as_pictures, &p, as_address, &out, &height, &w.width, &transforms,
                          &unused, &w.nearest, &w.mode, &fill))
        return NULL;
    const Size stride = (p.width + 3) * p.channels, room = (p.height + 3) * stride + SLACK;
    const Size length = w.width * p.channels;
    float *framed = malloc((room + 3 * w.width + length + SLACK) * sizeof(float));
    if (!framed) return PyErr_NoMemory();
    w.framed = framed, w.places = (int32_t *)(framed + room);
    w.across = framed + room + w.width, w.down = w.across + w.width, w.row = w.down + w.width;
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < room; i++) framed[i] = fill;
    for (Size i = 0; i < p.count; i++) {
        for (Size y = 0; y < p.height; y++)
            copy_row(row_at(&p, i, y), p.item, p.width * p.channels, (char *)(framed + (y + 1) * stride + p.channels), 4);
        for (Size y = 0; y < height; y++, out += length * p.item) {
            warp_row(&w, &p, transforms + 8 * i, (float)y);
            copy_row((const char *)w.row, 4, length, out, p.item);
        }
    }
    Py_END_ALLOW_THREADS
    free(framed);
    Py_RETURN_NONE;
}

/* Colours, on contiguous float32 pictures */

WIDE static void saturation_of(const float *in, Size pixels, Size channels, float factor, float *restrict out) {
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

WIDE static void hue_of(const float *in, Size pixels, Size channels, float turn, float *restrict out) {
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

/* NAME(in, out, pixels, channels, amounts): one float32 amount for each run of `pixels` pixels. */
static PyObject *recolour(PyObject *args, void (*change)(const float *, Size, Size, float, float *restrict)) {
    const float *in, *amounts;
    float *out;
    Size pixels, channels, bytes;
    if (!PyArg_ParseTuple(args, "O&O&nny#", as_address, &in, as_address, &out, &pixels, &channels, &amounts, &bytes))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < bytes / (Size)sizeof(float); i++)
        change(in + i * pixels * channels, pixels, channels, amounts[i], out + i * pixels * channels);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyObject *contrast(PyObject *self, PyObject *args) { return recolour(args, contrast_of); }
static PyObject *saturation(PyObject *self, PyObject *args) { return recolour(args, saturation_of); }
static PyObject *hue(PyObject *self, PyObject *args) { return recolour(args, hue_of); }

static PyMethodDef functions[] = {
    {"window", window, METH_VARARGS, NULL},
    {"flip", flip, METH_VARARGS, NULL},
    {"pick", pick, METH_VARARGS, NULL},
    {"bilinear", bilinear, METH_VARARGS, NULL},
    {"regions", regions, METH_VARARGS, NULL},
    {"warp", warp, METH_VARARGS, NULL},
    {"resample", resample, METH_VARARGS, NULL},
    {"contrast", contrast, METH_VARARGS, NULL},
    {"saturation", saturation, METH_VARARGS, NULL},
    {"hue", hue, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_pixels", NULL, 0, functions, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__pixels(void) { return PyModule_Create(&module); }
