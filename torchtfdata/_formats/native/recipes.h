/* Makes pictures by a tree of steps, a line at a time, so that nothing but the result leaves the nearest cache.
 * Each step asks its inputs for just the pixels that it needs. `image/recipes.py` builds the tree. */
#pragma once

#include "colours.h"
#include "moving.h"
#include "stretching.h"

enum { SOURCE, CHOICE, WINDOW, CHANNELS, FORMULA, BILINEAR, REGION, RESAMPLE, CONTRAST, SATURATION, HUE };
enum { HEIGHT, WIDTH, MOST_NUMBERS = 10 };

/* One for all pictures, or one for each. */
typedef struct {
    const char *each;
    union { int64_t whole; double real; };
} Number;

typedef struct Node {
    int kind, is_level; /* The second, if all the lines of `picture` are the one in `buffer`. */
    Size channels, item, count, length; /* `count` of inputs; `length` of the formula, or of each of `rows`. */
    Number numbers[MOST_NUMBERS];
    struct Node *inputs;
    const Instruction *formula;
    /* What has been worked out for one part of one picture, and is used for each of its lines: */
    Size picture, left, width, from, *tags;
    const char *loaded;
    char *buffer;
    float *rows, *wide, means[RUN];
    Across across;
    void *memory;
    size_t room;
} Node;

static inline int64_t whole(const Node *n, int which, Size picture) {
    int64_t value = n->numbers[which].whole;
    if (n->numbers[which].each) memcpy(&value, n->numbers[which].each + 8 * picture, sizeof value);
    return value;
}

static inline float real(const Node *n, int which, Size picture) {
    double value = n->numbers[which].real;
    if (n->numbers[which].each) memcpy(&value, n->numbers[which].each + 8 * picture, sizeof value);
    return (float)value;
}

static inline Size padded(Size bytes) { return (bytes + SLACK * sizeof(float) + LINE - 1) & -LINE; }

/* Gives `buffer` room for at least so many bytes, and its slack. */
static int reserve(Node *n, size_t bytes) {
    if (bytes < n->room) return 1;
    free(n->memory);
    n->room = (n->memory = calloc(1, padded(bytes) + LINE)) ? bytes + 1 : 0;
    n->buffer = aligned(n->memory), n->loaded = NULL;
    return n->memory != NULL;
}

/* `width` pixels of row `y` from column `left` on, which last until the node is asked again; NULL without memory. */
static const char *line(Node *n, Size picture, Size y, Size left, Size width);

/* Numbers: an address in bytes; then the steps to the next picture, row, pixel and channel, in entries. */
static const char *source_line(Node *n, Size i, Size y, Size left, Size width) {
    const Size pixel = whole(n, 5, i), channel = whole(n, 6, i);
    const char *from = (const char *)(uintptr_t)whole(n, 2, i) + (i * whole(n, 3, i) + y * whole(n, 4, i) + left * pixel) * n->item;
    if (pixel == n->channels && (channel == 1 || pixel == 1)) return from;
    if (!reserve(n, width * n->channels * n->item)) return NULL;
    if (from != n->loaded || width != n->width || i != n->picture) /* A broadcast value serves every line. */
        gather(from, n->item, width, n->channels, pixel, channel, n->buffer);
    n->loaded = from, n->picture = i, n->left = left, n->width = width, n->is_level = !whole(n, 4, i);
    return n->buffer;
}

/* Numbers: the top and left in the input, with zeros outside it; and whether the window is then flipped in y and x. */
static const char *window_line(Node *n, Size i, Size y, Size left, Size width) {
    const Size pixel = n->channels * n->item, is_mirrored = whole(n, 5, i);
    const Size row = whole(n, 2, i) + (whole(n, 4, i) ? whole(n, HEIGHT, i) - 1 - y : y);
    const Size start = whole(n, 3, i) + (is_mirrored ? whole(n, WIDTH, i) - left - width : left);
    const Size first = GREATER(start, 0), inside = LESSER(start + width, whole(n->inputs, WIDTH, i)) - first;
    const int is_empty = row < 0 || row >= whole(n->inputs, HEIGHT, i) || inside <= 0;
    const char *in = is_empty ? "" : line(n->inputs, i, row, first, inside);
    if (!in || (!is_empty && inside == width && !is_mirrored)) return in;
    if (!reserve(n, width * pixel)) return NULL;
    if (is_empty || inside < width) memset(n->buffer, 0, width * pixel);
    if (is_empty) return n->buffer;
    char *out = n->buffer + (is_mirrored ? start + width - first - inside : first - start) * pixel;
    if (!is_mirrored) memcpy(out, in, inside * pixel);
    else mirror(in, out, inside, pixel);
    return n->buffer;
}

/* Numbers: the first channel to take, and the step to the next. */
static const char *channels_line(Node *n, Size i, Size y, Size left, Size width) {
    const char *in = line(n->inputs, i, y, left, width);
    if (!in || !reserve(n, width * n->channels * n->item)) return NULL;
    gather(in + whole(n, 2, i) * n->item, n->item, width, n->channels, n->inputs->channels, whole(n, 3, i), n->buffer);
    return n->buffer;
}

static const char *formula_line(Node *n, Size i, Size y, Size left, Size width) {
    const void *registers[MOST_REGISTERS];
    const Size length = width * n->channels, room = padded(length * sizeof(int64_t));
    if (!reserve(n, n->length * room)) return NULL;
    for (Size k = 0; k < n->count; k++) {
        Node *in = n->inputs + k;
        const int is_ready = in->is_level && in->picture == i && in->left == left && in->width == width;
        if (!(registers[k] = is_ready ? in->buffer : line(in, i, y, left, width))) return NULL;
    }
    for (Size k = 0; k < n->length; k++) {
        execute(&n->formula[k], registers, length, n->buffer + k * room);
        registers[n->count + k] = n->buffer + k * room;
    }
    return registers[n->count + n->length - 1];
}

/* Where a row or a column of a region lies in a source of `size`. Its ends run from 0 to 1. */
static float place_in_region(const Node *n, Size i, int axis, Size place, Size size) {
    const float start = real(n, 5 + axis, i), end = real(n, 7 + axis, i), last = (float)(size - 1);
    const Size count = whole(n, axis, i);
    const float at = count == 1 ? 0.5f * (start + end) * last : start * last + place * ((end - start) * last / (float)(count - 1));
    return whole(n, 3, i) && is_within(at, size) ? LESSER(floorf(at + 0.5f), last) : at;
}

/* BILINEAR's numbers: whether corners are aligned, and whether pixels' centres are.
 * REGION's: the input's picture, whether the nearest pixel is taken, the value outside, and top, left, bottom, right. */
static Between taps_at(const Node *n, Size i, int axis, Size place) {
    const Size size = whole(n->inputs, axis, n->kind == REGION ? whole(n, 2, i) : i), count = whole(n, axis, i);
    if (n->kind == REGION) return around(place_in_region(n, i, axis, place, size), size);
    const int ends = whole(n, 2, i) && count > 1;
    return between(place, (float)((double)(size - ends) / (count - ends)), (int)whole(n, 3, i), size);
}

/* RESAMPLE's numbers, for rows and then for columns: the addresses of int64 places and float32 weights, and the span.
 * With a span of 0, that axis stays as it is. */
static inline const int64_t *places_of(const Node *n, Size i, int axis, Size place) {
    return (const int64_t *)(uintptr_t)whole(n, 2 + 3 * axis, i) + place * whole(n, 4 + 3 * axis, i);
}
static inline const float *weights_of(const Node *n, Size i, int axis, Size place) {
    return (const float *)(uintptr_t)whole(n, 3 + 3 * axis, i) + place * whole(n, 4 + 3 * axis, i);
}

/* Makes ready for the lines of a resized picture. `rows` then has room for `kept` of the source's, or of the result's. */
static int plan_resizing(Node *n, Size i, Size left, Size width) {
    if (n->memory && n->picture == i && n->left == left && n->width == width) return 1;
    const int mixes = n->kind != RESAMPLE;
    const Size span = mixes ? 2 : whole(n, 7, i), kept = mixes ? 2 : whole(n, 4, i), length = width * n->channels;
    const Size source = whole(n->inputs, WIDTH, n->kind == REGION ? whole(n, 2, i) : i) * n->channels;
    const Size row = padded(GREATER(length, source) * sizeof(float)), taps = padded(width * span * sizeof(float));
    if (!reserve(n, (2 + kept) * row + 2 * taps + plan_bytes(length, span) + 2 * kept * sizeof(Size))) return 0;
    n->wide = (float *)(n->buffer + row), n->rows = (float *)(n->buffer + 2 * row), n->length = row / sizeof(float);
    char *rest = n->buffer + (2 + kept) * row;
    Across *a = &n->across;
    *a = (Across){(int32_t *)rest, (float *)(rest + taps), width, span, n->channels, 0, mixes, PLAINLY, rest + 2 * taps};
    n->tags = (Size *)(rest + 2 * taps + plan_bytes(length, span));
    for (Size k = 0; k < kept; k++) n->tags[k] = -1;
    for (Size x = 0; mixes && x < width; x++) {
        const Between b = taps_at(n, i, WIDTH, left + x);
        a->places[2 * x] = (int32_t)b.low, a->places[2 * x + 1] = (int32_t)b.high, a->weights[2 * x] = b.share;
    }
    for (Size k = 0; !mixes && k < width * span; k++)
        a->places[k] = (int32_t)places_of(n, i, WIDTH, left)[k], a->weights[k] = weights_of(n, i, WIDTH, left)[k];
    int32_t least = span ? INT32_MAX : (int32_t)left, most = span ? 0 : (int32_t)(left + width - 1);
    for (Size k = 0; k < width * span; k++) least = LESSER(least, a->places[k]), most = GREATER(most, a->places[k]);
    for (Size k = 0; k < width * span; k++) a->places[k] = (a->places[k] - least) * (int32_t)n->channels;
    a->source_length = (most - least + 1) * n->channels;
    if (span) plan_across(a, n->inputs->item == 1);
    n->picture = i, n->left = left, n->width = width, n->from = least;
    return 1;
}

static const char *bilinear_line(Node *n, Size i, Size y, Size left, Size width) {
    if (!plan_resizing(n, i, left, width)) return NULL;
    const Between row = taps_at(n, i, HEIGHT, y);
    for (Size source = row.low; source <= row.high; source++)
        if (n->tags[source & 1] != source) {
            const Size picture = n->kind == REGION ? whole(n, 2, i) : i;
            const char *in = line(n->inputs, picture, source, n->from, n->across.source_length / n->channels);
            if (!in) return NULL;
            stretch(&n->across, in, n->inputs->item, n->wide, n->rows + (source & 1) * n->length);
            n->tags[source & 1] = source;
        }
    const float *top = n->rows + (row.low & 1) * n->length, *bottom = n->rows + (row.high & 1) * n->length;
    mix_rows(top, bottom, row.share, width * n->channels, (float *)n->buffer);
    return n->buffer;
}

static const char *region_line(Node *n, Size i, Size y, Size left, Size width) {
    const Size rows = whole(n->inputs, HEIGHT, whole(n, 2, i)), columns = whole(n->inputs, WIDTH, whole(n, 2, i));
    float *out = (float *)bilinear_line(n, i, y, left, width);
    const int is_inside = is_within(place_in_region(n, i, HEIGHT, y, rows), rows);
    const float fill = real(n, 4, i);
    for (int step = 1; out && step >= -1; step -= 2) /* What lies outside does so at the two ends. */
        for (Size x = step > 0 ? 0 : width - 1; x >= 0 && x < width; x += step) {
            if (is_inside && is_within(place_in_region(n, i, WIDTH, left + x, columns), columns)) break;
            for (Size c = 0; c < n->channels; c++) out[x * n->channels + c] = fill;
        }
    return (const char *)out;
}

/* The rows of one line lie within a span of each other, so each has its own place among those that are kept. */
static const char *resample_line(Node *n, Size i, Size y, Size left, Size width) {
    if (!plan_resizing(n, i, left, width)) return NULL;
    const Size span = whole(n, 4, i), length = n->across.source_length;
    const float **rows = (const float **)(n->tags + span);
    const char *summed = span ? (const char *)n->wide : line(n->inputs, i, y, n->from, length / n->channels);
    for (Size k = 0; k < span; k++) {
        const Size source = places_of(n, i, HEIGHT, y)[k];
        rows[k] = n->rows + source % span * n->length;
        if (n->tags[source % span] == source) continue;
        const char *in = line(n->inputs, i, source, n->from, length / n->channels);
        if (!in) return NULL;
        copy_row(in, n->inputs->item, length, (char *)rows[k], sizeof(float));
        n->tags[source % span] = source;
    }
    if (span) add_rows(rows, weights_of(n, i, HEIGHT, y), span, length, n->wide);
    if (!summed || !n->across.span) return summed;
    stretch(&n->across, summed, span ? (Size)sizeof(float) : n->inputs->item, n->wide, (float *)n->buffer);
    return n->buffer;
}

/* The means need the whole picture, which is kept. Its one number, like that of the two others, is the amount. */
static const char *contrast_line(Node *n, Size i, Size y, Size left, Size width) {
    const Size height = whole(n, HEIGHT, i), length = whole(n, WIDTH, i) * n->channels, row = length * sizeof(float);
    if (!n->memory || n->picture != i) {
        if (!reserve(n, padded(row) + height * row)) return NULL;
        n->rows = (float *)(n->buffer + padded(row)), n->picture = i;
        for (Size at = 0; at < height; at++) {
            const char *in = line(n->inputs, i, at, 0, whole(n, WIDTH, i));
            if (!in) return NULL;
            memcpy(n->rows + at * length, in, row);
        }
        find_means(n->rows, height * whole(n, WIDTH, i), n->channels, n->means);
    }
    contrast_of(n->rows + y * length + left * n->channels, width * n->channels, n->means, real(n, 2, i), (float *)n->buffer);
    return n->buffer;
}

static const char *colour_line(Node *n, Size i, Size y, Size left, Size width) {
    const float *in = (const float *)line(n->inputs, i, y, left, width);
    if (!in || !reserve(n, 3 * width * sizeof(float))) return NULL;
    recolour(in, width, n->kind == HUE, real(n, 2, i), (float *)n->buffer);
    return n->buffer;
}

static const char *line(Node *n, Size i, Size y, Size left, Size width) {
    switch (n->kind) {
        case SOURCE: return source_line(n, i, y, left, width);
        case CHOICE: return line(n->inputs + whole(n, 2, i), whole(n, 3, i), y, left, width); /* An input, and its picture. */
        case WINDOW: return window_line(n, i, y, left, width);
        case CHANNELS: return channels_line(n, i, y, left, width);
        case FORMULA: return formula_line(n, i, y, left, width);
        case BILINEAR: return bilinear_line(n, i, y, left, width);
        case REGION: return region_line(n, i, y, left, width);
        case RESAMPLE: return resample_line(n, i, y, left, width);
        case CONTRAST: return contrast_line(n, i, y, left, width);
        default: return colour_line(n, i, y, left, width);
    }
}

static int read_number(PyObject *given, Number *number) {
    if (PyBytes_Check(given)) number->each = PyBytes_AsString(given);
    else if (PyFloat_Check(given)) number->real = PyFloat_AsDouble(given);
    else number->whole = PyLong_AsLongLong(given);
    return !PyErr_Occurred();
}

/* From (kind, channels, bytes of an entry, numbers, formula, inputs). `n` holds zeros. */
static int read_node(PyObject *given, Node *n) {
    PyObject *numbers, *inputs;
    if (!PyArg_ParseTuple(given, "innO!y#O!", &n->kind, &n->channels, &n->item, &PyTuple_Type, &numbers, &n->formula,
                          &n->length, &PyList_Type, &inputs))
        return 0;
    n->length /= sizeof *n->formula;
    for (Size k = 0; k < LESSER(PyTuple_Size(numbers), MOST_NUMBERS); k++)
        if (!read_number(PyTuple_GetItem(numbers, k), &n->numbers[k])) return 0;
    if (PyList_Size(inputs) && !(n->inputs = calloc(PyList_Size(inputs), sizeof *n))) return PyErr_NoMemory() != NULL;
    while (n->count < PyList_Size(inputs))
        if (n->count++, !read_node(PyList_GetItem(inputs, n->count - 1), n->inputs + n->count - 1)) return 0;
    return 1;
}

static void release(Node *n) {
    for (Size k = 0; k < n->count; k++) release(n->inputs + k);
    free(n->inputs), free(n->memory);
}

/* make(node, count, out): `out` is an address for all the pictures end to end, or an int64 for each. */
static PyObject *make(PyObject *self, PyObject *args) {
    PyObject *tree, *addresses;
    Node root = {0};
    Number places = {0};
    Size count;
    const char *made = "";
    if (PyArg_ParseTuple(args, "OnO", &tree, &count, &addresses) && read_number(addresses, &places) && read_node(tree, &root)) {
        Py_BEGIN_ALLOW_THREADS
        for (Size i = 0; made && i < count; i++) {
            const Size width = whole(&root, WIDTH, i), bytes = width * root.channels * root.item;
            if (places.each) memcpy(&places.whole, places.each + 8 * i, sizeof places.whole);
            for (Size y = 0; y < whole(&root, HEIGHT, i) && (made = line(&root, i, y, 0, width)); y++, places.whole += bytes)
                memcpy((char *)(uintptr_t)places.whole, made, bytes);
        }
        Py_END_ALLOW_THREADS
    }
    release(&root);
    return !made ? PyErr_NoMemory() : PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
