/* Decodes the usual JPEG file, or a window of it: gray or YCbCr, at 4:4:4, 4:2:2 or 4:2:0, in one Huffman scan.
 * `pictures/jpeg_usual.py` is the only caller. Any other file, and any damage, is left to libjpeg-turbo; so is every
 * file where the processor lacks AVX2. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>

#include "jpeg_headers.h"

/* A row of the caller's table. The file lies at `start` of a buffer, and the caller owns the memory at `address`. */
typedef struct {
    int64_t start, length, address, top, left, height, width, channels;
} Task;

#if defined(__x86_64__) && defined(__GNUC__)
#define HAS_DECODER (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,bmi,bmi2,movbe"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,bmi,bmi2,movbe")
#endif

#include "jpeg_codes.h"
#include "jpeg_pixels.h"

#define APART __attribute__((noinline)) /* In one large function, the hot loops run out of registers. */

enum { PAIR = 128, SLACK = 128, UNIT_BYTES = 6 * BLOCK_BYTES };

/* What the fast transform leaves out: sqrt(2) cos(k pi / 16). */
static const double SCALES[8] = {1, 1.387039845, 1.306562965, 1.175875602, 1, 0.785694958, 0.541196100, 0.275899379};

static _Thread_local Codes kept_codes[3][2];

typedef struct {
    const Codes *dc, *ac;
    int across, down, level, pairs; /* `pairs` of blocks make a row of the window. */
    int16_t *blocks, steps[PAIR];   /* Those of one row of units. */
    uint8_t *samples;
} Plane;

typedef struct {
    Header header;
    Plane planes[3];
    int wanted, is_fast;          /* How many of the planes are needed. */
    int top, bottom, left, right; /* The window, in units. */
    uint8_t *codes;               /* Up to the next marker. */
    size_t length;
    int marker;
    const uint8_t *next;
} Decoder;

static int load_codes(Decoder *d) {
    d->marker = unstuff(&d->next, d->header.end, d->codes, &d->length);
    memset(d->codes + d->length, 0, UNIT_BYTES + 16);
    return d->marker == END || (d->header.restart_every && (d->marker & ~7) == RESTART);
}

APART static uint64_t skip_unit(Decoder *d, uint64_t at) {
    for (Plane *p = d->planes; p < d->planes + d->header.count; p++)
        for (int n = p->across * p->down; n; n--)
            if (!(at = read_block(p->dc, p->ac, d->codes, at, &p->level, NULL, 0))) return 0;
    return at;
}

APART static uint64_t read_unit(Decoder *d, uint64_t at, int column) {
    for (Plane *p = d->planes; p < d->planes + d->header.count; p++)
        for (int n = 0; n < p->across * p->down; n++) {
            const int x = column * p->across + (n & (p->across - 1)), pair = (n >> 1) * p->pairs + (x >> 1);
            int16_t *block = p->blocks + pair * PAIR + (x & 1) * 8;
            if (!(at = read_block(p->dc, p->ac, d->codes, at, &p->level, block, 1))) return 0;
        }
    return at;
}

APART static void transform_row(const Decoder *d, int row) {
    for (const Plane *p = d->planes; p < d->planes + d->wanted; p++)
        for (int y = 0; y < p->down; y++) {
            const ptrdiff_t stride = 16 * p->pairs;
            uint8_t *out = p->samples + (row * p->down + y) * 8 * stride;
            for (int x = 0; x < p->pairs; x++)
                to_samples(p->blocks + (y * p->pairs + x) * PAIR, p->steps, d->is_fast, out + 16 * x, stride);
        }
}

static int read_scan(Decoder *d) {
    const Header *h = &d->header;
    const int unit_width = 8 * d->planes[0].across, across = (h->width + unit_width - 1) / unit_width;
    int until_restart = h->restart_every ? h->restart_every : -1, restarts = 0;
    uint64_t at = 0;
    if (!load_codes(d)) return 0;
    for (int row = 0; row < d->bottom; row++) {
        for (int column = 0; column < across; column++, until_restart--) {
            if (!until_restart) {
                if ((at + 7) / 8 != d->length || d->marker != RESTART + restarts++ % 8 || !load_codes(d)) return 0;
                at = d->planes[0].level = d->planes[1].level = d->planes[2].level = 0, until_restart = h->restart_every;
            }
            const int is_kept = row >= d->top && column >= d->left && column < d->right;
            at = is_kept ? read_unit(d, at, column - d->left) : skip_unit(d, at);
            if (!at || at > 8 * d->length) return 0;
        }
        if (row >= d->top) transform_row(d, row - d->top);
    }
    while (d->marker != END) /* A file that is cut short is an error, also below the window. */
        if (!load_codes(d)) return 0;
    return 1;
}

/* Row `y` of the picture, from the window's first unit to column `right`, as if the picture ended there. */
static void colour_row(const Decoder *d, int y, int right, int16_t *sums, uint8_t *out) {
    const Plane *luma = d->planes;
    const int is_wide = luma->across == 2, is_tall = luma->down == 2, width = right - d->left * 8 * luma->across;
    const int near = y >> is_tall, beside = near + (is_tall ? y % 2 * 2 - 1 : 0);
    const int far = beside < 0 || (beside << is_tall) >= d->header.height ? near : beside;
    const uint8_t *levels = luma->samples + (ptrdiff_t)(y - d->top * 8 * luma->down) * 16 * luma->pairs, *colours[2];
    int16_t *blended[2] = {sums + 1, sums + width + SLACK / 2};
    for (int c = 0; c < 2; c++) {
        const Plane *p = luma + 1 + c;
        colours[c] = p->samples + (ptrdiff_t)(near - d->top * 8) * 16 * p->pairs;
        if (is_wide) blend_rows(colours[c], colours[c] + (far - near) * 16 * p->pairs, (width + 1) / 2, blended[c]);
    }
    for (int x = 0; x < width; x += 32) {
        Lanes gray[2], blue[2], red[2];
        even_and_odd(levels + x, 0, gray);
        if (is_wide) blend_columns(blended[0] + x / 2, is_tall, blue), blend_columns(blended[1] + x / 2, is_tall, red);
        else even_and_odd(colours[0] + x, 128, blue), even_and_odd(colours[1] + x, 128, red);
        to_rgb(gray, blue, red, out + 3 * x);
    }
}

APART static void write_pixels(const Decoder *d, const Task *t, int16_t *sums, uint8_t *row, uint8_t *out) {
    const Plane *luma = d->planes;
    const int64_t skipped = t->left - d->left * 8 * luma->across, length = t->width * t->channels;
    for (int y = (int)t->top; y < t->top + t->height; y++, out += length) {
        const uint8_t *gray = luma->samples + (ptrdiff_t)(y - d->top * 8 * luma->down) * 16 * luma->pairs + skipped;
        if (d->wanted == 3) {
            const int has_room = !skipped && (t->top + t->height - 1 - y) * length >= 96; /* It writes whole vectors. */
            colour_row(d, y, (int)(t->left + t->width), sums, has_room ? out : row);
            if (!has_room) memcpy(out, row + 3 * skipped, length);
        } else if (t->channels == 1) {
            memcpy(out, gray, length);
        } else {
            for (int64_t x = 0; x < t->width; x++) out[3 * x] = out[3 * x + 1] = out[3 * x + 2] = gray[x];
        }
    }
}

static int prepare_plane(Decoder *d, int n) {
    const Component *c = &d->header.components[n];
    const int like = n == 2 && c->dc == c[-1].dc && c->ac == c[-1].ac ? 1 : n;
    Plane *p = &d->planes[n];
    p->dc = &kept_codes[like][0], p->ac = &kept_codes[like][1], p->across = c->across, p->down = c->down;
    p->pairs = ((d->right - d->left) * c->across + 1) / 2;
    for (int k = 0; k < 64; k++) {
        const int at = PLACES[k], scale = (int)(16384 * SCALES[at >> 4] * SCALES[at & 7] + 0.5);
        p->steps[at] = p->steps[at + 8] = (int16_t)(d->is_fast ? (c->steps[k] * scale + 2048) >> 12 : c->steps[k]);
    }
    return build(&kept_codes[like][0], c->dc, 0) && build(&kept_codes[like][1], c->ac, 1);
}

static int decode_file(const uint8_t *file, const Task *t, int is_fast, uint8_t *out) {
    Decoder d = {.is_fast = is_fast};
    const Header *h = &d.header;
    /* libjpeg smooths the colour of no picture that is only a few columns wide. */
    if (!read_header(file, t->length, &d.header) || t->width <= 4) return 0;
    if (t->top < 0 || t->left < 0 || t->top > h->height - t->height || t->left > h->width - t->width) return 0;
    const int unit_width = 8 * h->components[0].across, unit_height = 8 * h->components[0].down;
    const int margin = unit_height > 8, bottom = (int)(t->top + t->height) + (margin && t->top + t->height < h->height);
    d.top = (int)(t->top - (margin && t->top)) / unit_height, d.bottom = (bottom + unit_height - 1) / unit_height;
    d.left = (int)t->left / unit_width, d.right = (int)(t->left + t->width + unit_width - 1) / unit_width;
    d.wanted = t->channels == 3 ? h->count : 1, d.next = h->scan;
    const size_t columns = (size_t)(d.right - d.left) * unit_width + SLACK;
    size_t coefficients = 0, samples = SLACK;
    for (int n = 0; n < h->count; n++) {
        if (!prepare_plane(&d, n)) return 0;
        coefficients += (size_t)d.planes[n].pairs * d.planes[n].down * PAIR;
    }
    samples += coefficients * (d.bottom - d.top);
    int16_t *const memory = malloc(2 * coefficients + 7 * columns + samples + t->length + UNIT_BYTES + 16);
    if (!memory) return 0;
    int16_t *blocks = memset(memory, 0, 2 * coefficients), *sums = memory + coefficients;
    uint8_t *const row = (uint8_t *)(sums + 2 * columns), *plane = row + 3 * columns;
    d.codes = plane + samples;
    for (Plane *p = d.planes; p < d.planes + h->count; p++) {
        const size_t size = (size_t)p->pairs * p->down * PAIR;
        p->blocks = blocks, p->samples = plane, blocks += size, plane += size * (d.bottom - d.top);
    }
    const int is_sound = read_scan(&d);
    if (is_sound) write_pixels(&d, t, sums, row, out);
    free(memory);
    return is_sound;
}

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#else
#define HAS_DECODER 0
#define decode_file(file, task, is_fast, out) 0
#endif

static int lies_within(int64_t start, int64_t length, const Py_buffer *buffer) {
    return start >= 0 && length >= 0 && start <= buffer->len - length;
}

/* measure(files, tasks): fills in each height, width and number of channels. They stay 0 for an unusual file. */
static PyObject *measure(PyObject *self, PyObject *args) {
    Py_buffer files, tasks;
    Header h;
    if (!PyArg_ParseTuple(args, "y*w*", &files, &tasks)) return NULL;
    for (Task *t = tasks.buf, *end = t + tasks.len / sizeof *t; t < end; t++)
        if (lies_within(t->start, t->length, &files) && read_header((uint8_t *)files.buf + t->start, t->length, &h))
            t->height = h.height, t->width = h.width, t->channels = h.count;
    PyBuffer_Release(&files), PyBuffer_Release(&tasks);
    Py_RETURN_NONE;
}

static int is_possible(const Task *t, const Py_buffer *files) {
    if (t->height < 1 || t->width < 1 || t->height > LONGEST_SIDE || t->width > LONGEST_SIDE) return 0;
    return (t->channels == 1 || t->channels == 3) && lies_within(t->start, t->length, files);
}

/* decode(files, tasks, is_fast): how many it has left undone. Their `channels` become 0. */
static PyObject *decode(PyObject *self, PyObject *args) {
    Py_buffer files, tasks;
    int is_fast;
    long undone = 0;
    if (!PyArg_ParseTuple(args, "y*w*p", &files, &tasks, &is_fast)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    for (Task *t = tasks.buf, *end = t + tasks.len / sizeof *t; t < end; t++)
        if (!HAS_DECODER || !is_possible(t, &files) ||
            !decode_file((uint8_t *)files.buf + t->start, t, is_fast, (uint8_t *)(uintptr_t)t->address))
            t->channels = 0, undone++;
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&files), PyBuffer_Release(&tasks);
    return PyLong_FromLong(undone);
}

static PyMethodDef functions[] = {
    {"measure", measure, METH_VARARGS, NULL},
    {"decode", decode, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_jpeg", NULL, 0, functions, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__jpeg(void) { return PyModule_Create(&module); }
