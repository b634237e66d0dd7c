/* Columns as framed Examples: the twin of the loop in records/serializing.py.

   A protobuf message starts with its length, so everything is written backwards, from the end of the buffer. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "frames.h"

enum { NO_KIND, BYTES, FLOAT, INT64 };
enum { VALUES, OFFSETS, SPLITS, STEPS, PRESENT, KEY, PARTS };
enum { MOST_IN_A_NUMBER = 10, MOST_IN_A_PREFIX = 11, SHORT_KEY = 32 };

typedef struct {
    int kind, is_list;
    uint8_t short_key[SHORT_KEY]; /* It ends where the array does. A copy of a fixed size needs no call. */
    Py_buffer parts[PARTS];
} Column;

static inline const int64_t *numbers(const Column *column, int part) { return column->parts[part].buf; }

static inline uint8_t *put_bytes(uint8_t *out, const void *data, size_t size) {
    return size == 8 ? memcpy(out - 8, data, 8) : size ? memcpy(out - size, data, size) : out;
}

static inline uint8_t *put_number(uint8_t *out, uint64_t number) {
    if (number < 128) return *--out = (uint8_t)number, out;
    for (uint64_t rest = number; --out, rest >>= 7;) continue;
    uint8_t *next = out;
    for (; number > 127; number >>= 7) *next++ = (uint8_t)(number | 128);
    *next = (uint8_t)number;
    return out;
}

/* Makes field `number` of what lies between `out` and `end`. */
static inline uint8_t *put_prefix(uint8_t *out, const uint8_t *end, int number) {
    out = put_number(out, (uint64_t)(end - out));
    *--out = (uint8_t)(number << 3 | 2);
    return out;
}

static inline uint8_t *put_feature(uint8_t *out, const Column *column, int64_t list) {
    const uint8_t *end = out, *values = column->parts[VALUES].buf;
    int64_t first = numbers(column, SPLITS)[list], stop = numbers(column, SPLITS)[list + 1];
    if (column->kind == NO_KIND) return out;
    if (column->kind == BYTES) {
        const int64_t *offsets = numbers(column, OFFSETS);
        for (int64_t i = stop; i-- > first;)
            out = put_prefix(put_bytes(out, values + offsets[i], (size_t)(offsets[i + 1] - offsets[i])), out, 1);
    } else if (first < stop) {
        if (column->kind == INT64) {
            for (int64_t i = stop; i-- > first;) out = put_number(out, load64(values + 8 * i));
        } else {
            for (int64_t i = stop; i-- > first;) out = put_bytes(out, values + 4 * i, 4);
        }
        out = put_prefix(out, end, 1);
    }
    return put_prefix(out, end, column->kind);
}

static inline uint8_t *put_key(uint8_t *out, const Column *column) {
    size_t size = (size_t)column->parts[KEY].len;
    if (size > SHORT_KEY) return put_bytes(out, column->parts[KEY].buf, size);
    memcpy(out - SHORT_KEY, column->short_key, SHORT_KEY);
    return out - size;
}

/* The entries of a Features or a FeatureLists. */
static inline uint8_t *put_entries(uint8_t *out, const Column *columns, size_t count, int64_t row, int lists) {
    for (const Column *column = columns + count; column-- > columns;) {
        if (column->is_list != lists || !((const uint8_t *)column->parts[PRESENT].buf)[row]) continue;
        const uint8_t *end = out;
        if (lists) {
            const int64_t *steps = numbers(column, STEPS);
            for (int64_t i = steps[row + 1]; i-- > steps[row];) out = put_prefix(put_feature(out, column, i), out, 1);
        } else {
            out = put_feature(out, column, row);
        }
        out = put_prefix(out, end, 2);
        out = put_prefix(put_key(out, column), out, 1);
        out = put_prefix(out, end, 1);
    }
    return out;
}

static void put_frames(uint8_t *base, int64_t size, const Column *columns, size_t count, int64_t rows, int64_t *bounds) {
    int has_lists = 0;
    for (size_t i = 0; i < count; i++) has_lists |= columns[i].is_list;
    bounds[rows] = size;
    for (int64_t row = rows; row--;) {
        uint8_t *end = base + bounds[row + 1] - 4, *out = put_entries(end, columns, has_lists ? count : 0, row, 1);
        if (out < end) out = put_prefix(out, end, 2);
        out = put_prefix(put_entries(out, columns, count, row, 0), out, 1);
        uint64_t length = (uint64_t)(end - out);
        uint32_t sums[] = {checksum((const uint8_t *)&length, 8), checksum(out, (size_t)length)};
        memcpy(end, &sums[1], 4);
        bounds[row] = put_bytes(put_bytes(out, &sums[0], 4), &length, 8) - base;
    }
}

/* How many runs an int64 array divides `size` entries into; -1 if it does not. */
static int64_t runs_in(const Py_buffer *splits, int64_t size) {
    const int64_t *at = splits->buf;
    int64_t runs = splits->len / 8 - 1;
    if (size < 0 || runs < 0 || splits->len % 8 || (uintptr_t)at % 8 || at[0] < 0 || at[runs] > size) return -1;
    int falls = 0;
    for (int64_t i = 0; i < runs; i++) falls |= at[i] > at[i + 1];
    return falls ? -1 : runs;
}

/* The most bytes that a column can take; -1 if its parts do not fit together. */
static int64_t room_for(const Column *column, int64_t rows) {
    const Py_buffer *parts = column->parts;
    int64_t size = parts[VALUES].len, values = column->kind == FLOAT ? size / 4 : size / 8;
    if (column->kind == BYTES) values = runs_in(&parts[OFFSETS], size);
    int64_t lists = runs_in(&parts[SPLITS], values);
    if (column->kind < NO_KIND || column->kind > INT64 || parts[PRESENT].len != rows) return -1;
    if ((column->is_list ? runs_in(&parts[STEPS], lists) : lists) != rows) return -1;
    size = column->kind == INT64 ? values * MOST_IN_A_NUMBER : size + (column->kind == BYTES) * values * MOST_IN_A_PREFIX;
    return size + 3 * MOST_IN_A_PREFIX * (lists + rows) + rows * parts[KEY].len;
}

static PyObject *frames_of(const Column *columns, size_t count, int64_t rows) {
    int64_t size = SHORT_KEY + rows * (FRAME_BYTES + 2 * MOST_IN_A_PREFIX);
    for (size_t i = 0; i < count; i++) {
        int64_t room = room_for(&columns[i], rows);
        if (room < 0) return PyErr_Format(PyExc_ValueError, "the parts of column %zu do not fit together", i);
        size += room;
    }
    PyObject *data = PyBytes_FromStringAndSize(NULL, size);
    PyObject *bounds = data ? PyByteArray_FromStringAndSize(NULL, (rows + 1) * 8) : NULL;
    if (bounds) {
        uint8_t *base = (uint8_t *)PyBytes_AsString(data);
        int64_t *places = (int64_t *)PyByteArray_AsString(bounds);
        Py_BEGIN_ALLOW_THREADS
        put_frames(base, size, columns, count, rows, places);
        Py_END_ALLOW_THREADS
    }
    return Py_BuildValue("NN", data, bounds);
}

static PyObject *serialize(PyObject *module, PyObject *args) {
    PyObject *given, *result = NULL;
    int rows;
    if (!PyArg_ParseTuple(args, "O!i", &PyTuple_Type, &given, &rows)) return NULL;
    if (rows < 0) return PyErr_Format(PyExc_ValueError, "the number of rows is negative");
    size_t count = (size_t)PyTuple_Size(given), taken = 0;
    Column *columns = calloc(count + 1, sizeof(Column));
    if (!columns) return PyErr_NoMemory();
    for (; taken < count; taken++) {
        Py_buffer *parts = columns[taken].parts;
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, (Py_ssize_t)taken), "s*iy*y*y*y*y*", &parts[KEY],
                              &columns[taken].kind, &parts[VALUES], &parts[OFFSETS], &parts[SPLITS], &parts[STEPS],
                              &parts[PRESENT]))
            break;
        columns[taken].is_list = parts[STEPS].len > 0;
        if (parts[KEY].len <= SHORT_KEY)
            put_bytes(columns[taken].short_key + SHORT_KEY, parts[KEY].buf, (size_t)parts[KEY].len);
    }
    if (taken == count) result = frames_of(columns, count, rows);
    while (taken--)
        for (int part = 0; part < PARTS; part++) PyBuffer_Release(&columns[taken].parts[part]);
    free(columns);
    return result;
}

static PyMethodDef methods[] = {{"serialize", serialize, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_serializing", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__serializing(void) {
    crc32c_init();
    return PyModule_Create(&definition);
}
