/* Loops over HWC pictures in host memory. `image/recipes.py` and `image/kernels.py` are the only callers: they own the
 * memory, check the sizes, and hold the torch form of each function. All of them release the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "recipes.h"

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

/* use_vectors(bits): for tests, which compare the ways that other processors take. */
static PyObject *use_vectors(PyObject *self, PyObject *args) {
    return PyArg_ParseTuple(args, "i", &vector_bits) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"make", make, METH_VARARGS, NULL},
    {"pick", pick, METH_VARARGS, NULL},
    {"warp", warp, METH_VARARGS, NULL},
    {"use_vectors", use_vectors, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_pixels", NULL, 0, functions, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__pixels(void) { return PyModule_Create(&module); }
