/* Copies many runs of bytes at once. `_values/spans.py` gives the same without it. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdint.h>
#include <string.h>

/* Below this much work, handing the interpreter to another thread and waiting for it costs more than it gives. */
enum { WORTH_RELEASING_BYTES = 1 << 19 };

static inline int is_inside(int64_t start, int64_t length, int64_t size) {
    return start >= 0 && length >= 0 && start <= size && length <= size - start;
}

static int copy_all(const Py_buffer *out, const int64_t *places, const Py_buffer *data, const int64_t *starts,
                    const int64_t *lengths, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++) {
        const int64_t place = places[i], start = starts[i], length = lengths[i];
        if (!length) continue;
        if (!is_inside(place, length, out->len) || !is_inside(start, length, data->len)) return 0;
        memcpy((char *)out->buf + place, (const char *)data->buf + start, (size_t)length);
    }
    return 1;
}

static PyObject *copy(PyObject *module, PyObject *args) {
    Py_buffer out, places, data, starts, lengths;
    if (!PyArg_ParseTuple(args, "w*y*y*y*y*", &out, &places, &data, &starts, &lengths)) return NULL;
    int ok = places.len == lengths.len && starts.len == lengths.len;
    PyThreadState *released = out.len < WORTH_RELEASING_BYTES ? NULL : PyEval_SaveThread();
    ok = ok && copy_all(&out, places.buf, &data, starts.buf, lengths.buf, lengths.len / 8);
    if (released) PyEval_RestoreThread(released);
    Py_buffer *held[] = {&out, &places, &data, &starts, &lengths};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) PyBuffer_Release(held[i]);
    return ok ? Py_BuildValue("") : PyErr_Format(PyExc_ValueError, "a span is out of range");
}

static PyObject *joined(PyObject *list, int64_t *lengths, Py_ssize_t count) {
    Py_ssize_t total = 0;
    for (Py_ssize_t i = 0; i < count; total += (Py_ssize_t)lengths[i++]) {
        PyObject *item = PyList_GetItem(list, i);
        if (!PyBytes_CheckExact(item) || (lengths[i] = PyBytes_Size(item)) > PY_SSIZE_T_MAX - total) Py_RETURN_NONE;
    }
    PyObject *result = PyBytes_FromStringAndSize(NULL, total);
    if (!result) return NULL;
    char *out = PyBytes_AsString(result);
    PyThreadState *released = NULL;
    for (Py_ssize_t i = 0; i < count; out += lengths[i++]) {
        const char *data = PyBytes_AsString(PyList_GetItem(list, i));
        if (lengths[i] >= WORTH_RELEASING_BYTES) released = PyEval_SaveThread();
        memcpy(out, data, (size_t)lengths[i]);
        if (released) PyEval_RestoreThread(released), released = NULL;
    }
    return result;
}

static PyObject *join(PyObject *module, PyObject *args) {
    PyObject *items, *result = NULL;
    Py_buffer lengths;
    if (!PyArg_ParseTuple(args, "Ow*", &items, &lengths)) return NULL;
    PyObject *list = PySequence_List(items); /* No other thread can change this one. */
    if (list) result = PyList_Size(list) == lengths.len / 8 ? joined(list, lengths.buf, lengths.len / 8) : Py_BuildValue("");
    Py_XDECREF(list);
    PyBuffer_Release(&lengths);
    return result;
}

static PyMethodDef methods[] = {
    {"copy", copy, METH_VARARGS, "copy(out, places, data, starts, lengths)"},
    {"join", join, METH_VARARGS, "join(items, lengths) -> the items end to end; None unless they are bytes"},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_spans", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__spans(void) { return PyModule_Create(&definition); }
