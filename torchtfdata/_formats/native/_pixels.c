/* Loops over HWC pictures in host memory. Their callers in `_ops/image` and `_ops/nn` own the
 * memory, check the sizes, and hold the torch form of each function. All of them release the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "cropping.h"
#include "recipes.h"
#include "warping.h"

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
    w.channels = p.channels, w.source_height = p.height, w.source_width = p.width;
    const Size item = w.nearest ? p.item : 4, stride = (p.width + 3) * p.channels, length = w.width * p.channels;
    const Size room = padded((p.height + 3) * stride * item), each = padded(w.width * sizeof(float));
    void *memory = malloc(LINE + room + 3 * each + padded(length * sizeof(float)));
    if (!memory) return PyErr_NoMemory();
    char *framed = aligned(memory), *rest = framed + room;
    w.framed = framed, w.places = (int32_t *)rest, w.across = (float *)(rest + each);
    w.down = (float *)(rest + 2 * each), w.row = (float *)(rest + 3 * each);
    Py_BEGIN_ALLOW_THREADS
    if (item == 1) memset(framed, (int)fill, room);
    for (Size i = 0; item == 4 && i < room / 4; i++) ((float *)framed)[i] = fill;
    for (Size i = 0; i < p.count; i++) {
        for (Size y = 0; y < p.height; y++)
            copy_row(row_at(&p, i, y), p.item, p.width * p.channels, framed + ((y + 1) * stride + p.channels) * item, item);
        for (Size y = 0; y < height; y++, out += length * p.item) {
            place_row(&w, transforms + 8 * i, (float)y);
            if (w.nearest) nearest_row(&w, item, out);
            else mixed_row(&w), copy_row((const char *)w.row, 4, length, out, p.item);
        }
    }
    Py_END_ALLOW_THREADS
    free(memory);
    Py_RETURN_NONE;
}

/* Adds one tap to a row of sums. TensorFlow and torch round once for each. */
WIDE static void add_tap(const float *restrict in, const float *restrict weights, Size length, float *restrict sums) {
    for (Size i = 0; i < length; i++) sums[i] = fmaf(in[i], weights[i], sums[i]);
}

/* filter(in, weights, out, count, height, width, channels, rows, columns): each channel by itself, with no padding.
 * The three are addresses of contiguous float32, with `rows` by `columns` by `channels` weights for each picture. */
static PyObject *filter(PyObject *self, PyObject *args) {
    const float *in, *weights;
    float *out;
    Size count, height, width, channels, rows, columns;
    if (!PyArg_ParseTuple(args, "O&O&O&nnnnnn", as_address, &in, as_address, &weights, as_address, &out, &count, &height,
                          &width, &channels, &rows, &columns))
        return NULL;
    const Size length = (width - columns + 1) * channels, taps = rows * columns;
    const Size run = LESSER(length, channels * GREATER(LINE / 4, 256 / channels / 16 * 16));
    float *repeated = malloc(taps * run * sizeof(float));
    if (!repeated) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < count; i++, in += height * width * channels, weights += taps * channels) {
        for (Size k = 0; k < taps; k++) gather(weights + k * channels, 4, run / channels, channels, 0, 1, repeated + k * run);
        for (Size y = 0; y + rows <= height; y++, out += length) {
            memset(out, 0, length * sizeof(float));
            for (Size row = 0; row < rows; row++)
                for (Size column = 0; column < columns; column++)
                    for (Size x = 0; x < length; x += run)
                        add_tap(in + ((y + row) * width + column) * channels + x, repeated + (row * columns + column) * run,
                                LESSER(run, length - x), out + x);
        }
    }
    Py_END_ALLOW_THREADS
    free(repeated);
    Py_RETURN_NONE;
}

/* join(addresses, sizes, width, out): `interleave`, with a word for each part in the first two. */
static PyObject *join(PyObject *self, PyObject *args) {
    const char *const *parts;
    const Size *sizes;
    char *out;
    Size bytes, width;
    if (!PyArg_ParseTuple(args, "y#y#nO&", &parts, &bytes, &sizes, &bytes, &width, as_address, &out)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    interleave(parts, sizes, bytes / sizeof *sizes, width, out);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

/* crops(keys, sizes, boxes, splits, search, out): for each key, an int64 height and width, a run of float32 boxes, and
 * four int64 at the address `out`. */
static PyObject *crops(PyObject *self, PyObject *args) {
    const uint64_t *keys;
    const int64_t *sizes, *splits;
    const float *boxes;
    int64_t *out;
    Search s;
    Size bytes, unused;
    if (!PyArg_ParseTuple(args, "y#y#y#y#(d(dd)(dd)L)O&", &keys, &bytes, &sizes, &unused, &boxes, &unused, &splits, &unused,
                          &s.covered, s.aspects, s.aspects + 1, s.areas, s.areas + 1, &s.attempts, as_address, &out))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    for (Size i = 0; i < bytes / (Size)sizeof *keys; i++)
        find_crop(keys[i], sizes[2 * i], sizes[2 * i + 1], boxes + 4 * splits[i], splits[i + 1] - splits[i], &s, out + 4 * i);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

/* use_vectors(bits): for tests, which compare the ways that other processors take. */
static PyObject *use_vectors(PyObject *self, PyObject *args) {
    return PyArg_ParseTuple(args, "i", &vector_bits) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"make", make, METH_VARARGS, NULL},
    {"pick", pick, METH_VARARGS, NULL},
    {"warp", warp, METH_VARARGS, NULL},
    {"filter", filter, METH_VARARGS, NULL},
    {"join", join, METH_VARARGS, NULL},
    {"crops", crops, METH_VARARGS, NULL},
    {"use_vectors", use_vectors, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_pixels", NULL, 0, functions, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__pixels(void) { return PyModule_Create(&module); }
