/* SplitMix64 for many keys at once. `_values/draws.py` and `_ops/random/samplers.py` give the same bits without it. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "wide.h"

#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif

enum { WORTH_RELEASING_BYTES = 1 << 17 };

static inline uint64_t mixed(uint64_t key, uint64_t value) {
    uint64_t z = key + 0x9E3779B97F4A7C15u * (value + 1);
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return z ^ z >> 31;
}

/* A Python int, which stands for every entry, or a contiguous array of 64-bit integers. */
typedef struct {
    Py_buffer buffer;
    uint64_t only;
    const uint64_t *entries;
    Py_ssize_t count, step;
} Words;

/* A converter for PyArg_ParseTuple, which calls it again with NULL if a later argument is refused. */
static int as_words(PyObject *given, void *address) {
    Words *words = address;
    if (!given) {
        if (words->step) PyBuffer_Release(&words->buffer);
        return 1;
    }
    words->step = !PyLong_Check(given);
    if (words->step && PyObject_GetBuffer(given, &words->buffer, PyBUF_SIMPLE)) return 0;
    words->only = words->step ? 0 : PyLong_AsUnsignedLongLongMask(given);
    words->entries = words->step ? words->buffer.buf : &words->only;
    words->count = words->step ? words->buffer.len / 8 : 1;
    return Py_CLEANUP_SUPPORTED;
}

static inline uint64_t word(const Words *words, Py_ssize_t place) { return words->entries[place * words->step]; }
static inline int covers(const Words *words, Py_ssize_t count) { return !words->step || words->count == count; }

static PyThreadState *release_for(const Py_buffer *out) {
    return out->len < WORTH_RELEASING_BYTES ? NULL : PyEval_SaveThread();
}

static PyObject *finish(PyThreadState *released, Py_buffer *out, Words *words, int count, int done) {
    if (released) PyEval_RestoreThread(released);
    PyBuffer_Release(out);
    while (count--) as_words(NULL, &words[count]);
    return PyBool_FromLong(done);
}

static PyObject *fold(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "fold takes a key and a number");
    uint64_t key = PyLong_AsUnsignedLongLongMask(args[0]);
    uint64_t value = PyErr_Occurred() ? 0 : PyLong_AsUnsignedLongLongMask(args[1]);
    return PyErr_Occurred() ? NULL : PyLong_FromUnsignedLongLong(mixed(key, value));
}

static PyObject *fold_each(PyObject *module, PyObject *args) {
    Py_buffer out;
    Words words[2];
    if (!PyArg_ParseTuple(args, "w*O&O&", &out, as_words, &words[0], as_words, &words[1])) return NULL;
    const Py_ssize_t count = out.len / 8;
    const int fits = covers(&words[0], count) && covers(&words[1], count);
    uint64_t *folded = out.buf;
    PyThreadState *released = release_for(&out);
    for (Py_ssize_t i = 0; fits && i < count; i++) folded[i] = mixed(word(&words[0], i), word(&words[1], i));
    return finish(released, &out, words, 2, fits);
}

/* Each function below fills one row of its output for each key. */
static Py_ssize_t row_length(const Py_buffer *out, const Words *keys) {
    return keys->count && out->itemsize ? out->len / out->itemsize / keys->count : 0;
}

WIDE static void fill_bits(uint64_t *row, Py_ssize_t length, uint64_t key) {
    for (Py_ssize_t i = 0; i < length; i++) row[i] = mixed(key, (uint64_t)i);
}

static PyObject *bits(PyObject *module, PyObject *args) {
    Py_buffer out;
    Words keys;
    if (!PyArg_ParseTuple(args, "w*O&", &out, as_words, &keys)) return NULL;
    const Py_ssize_t length = row_length(&out, &keys);
    const int fits = out.itemsize == 8;
    PyThreadState *released = release_for(&out);
    for (Py_ssize_t k = 0; fits && k < keys.count; k++) fill_bits((uint64_t *)out.buf + k * length, length, word(&keys, k));
    return finish(released, &out, &keys, 1, fits);
}

WIDE static void fill_floats(float *row, Py_ssize_t length, uint64_t key, float width, float low) {
    for (Py_ssize_t i = 0; i < length; i++) {
        float scaled = (float)(int32_t)(mixed(key, (uint64_t)i) & 0xFFFFFF) * 0x1p-24f * width;
        row[i] = scaled + low;
    }
}

WIDE static void fill_doubles(double *row, Py_ssize_t length, uint64_t key, double width, double low) {
    for (Py_ssize_t i = 0; i < length; i++) {
        double scaled = (double)(int64_t)(mixed(key, (uint64_t)i) & 0x1FFFFFFFFFFFFF) * 0x1p-53 * width;
        row[i] = scaled + low;
    }
}

static PyObject *reals(PyObject *module, PyObject *args) {
    Py_buffer out;
    Words keys;
    double width, low;
    if (!PyArg_ParseTuple(args, "w*O&dd", &out, as_words, &keys, &width, &low)) return NULL;
    const Py_ssize_t length = row_length(&out, &keys);
    const int fits = out.itemsize == 4 || out.itemsize == 8;
    PyThreadState *released = release_for(&out);
    for (Py_ssize_t k = 0; fits && k < keys.count; k++) {
        if (out.itemsize == 4) fill_floats((float *)out.buf + k * length, length, word(&keys, k), (float)width, (float)low);
        else fill_doubles((double *)out.buf + k * length, length, word(&keys, k), width, low);
    }
    return finish(released, &out, &keys, 1, fits);
}

/* Declines a range that is empty, or 2**63 or more wide. */
static int fill_integers(void *out, Py_ssize_t size, Py_ssize_t first, Py_ssize_t length, uint64_t key, uint64_t low,
                         uint64_t high) {
    if ((int64_t)low >= (int64_t)high || high - low > INT64_MAX) return 0;
    for (Py_ssize_t i = 0; i < length; i++) {
        uint64_t drawn = (mixed(key, (uint64_t)i) & INT64_MAX) % (high - low) + low;
        if (size == 4) ((uint32_t *)out)[first + i] = (uint32_t)drawn;
        else ((uint64_t *)out)[first + i] = drawn;
    }
    return 1;
}

static PyObject *integers(PyObject *module, PyObject *args) {
    Py_buffer out;
    Words words[3], *keys = &words[0], *lows = &words[1], *highs = &words[2];
    if (!PyArg_ParseTuple(args, "w*O&O&O&", &out, as_words, keys, as_words, lows, as_words, highs)) return NULL;
    const Py_ssize_t length = row_length(&out, keys);
    int fits = (out.itemsize == 4 || out.itemsize == 8) && covers(lows, keys->count) && covers(highs, keys->count);
    PyThreadState *released = release_for(&out);
    for (Py_ssize_t k = 0; fits && k < keys->count; k++) {
        fits = fill_integers(out.buf, out.itemsize, k * length, length, word(keys, k), word(lows, k), word(highs, k));
    }
    return finish(released, &out, words, 3, fits);
}

static PyMethodDef methods[] = {
    {"fold", (PyCFunction)(void (*)(void))fold, METH_FASTCALL, "fold(key, number) -> key"},
    {"fold_each", fold_each, METH_VARARGS, "fold_each(out, keys, numbers) -> whether it filled out"},
    {"bits", bits, METH_VARARGS, "bits(out, keys) -> whether it filled out"},
    {"reals", reals, METH_VARARGS, "reals(out, keys, width, low) -> whether it filled out"},
    {"integers", integers, METH_VARARGS, "integers(out, keys, lows, highs) -> whether it filled out"},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_draws", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__draws(void) { return PyModule_Create(&definition); }
